"""The merge patch for each step.

A change and the record of how to undo it are always one patch. So no workload is ever at zero
without its saved count, whenever the process dies.
"""

import json
from datetime import datetime

from ebbtide.reconcilers.framework.api.status import merge_patch
from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.power.names import POWER
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.records import fields, marks
from ebbtide.reconcilers.schedules.targets import cloud
from ebbtide.reconcilers.schedules.targets.autoscalers import (
    DISABLED,
    PAUSED_REPLICAS,
    Autoscaler,
    ScaledObject,
)
from ebbtide.reconcilers.schedules.targets.cloud import CloudTarget
from ebbtide.reconcilers.schedules.targets.custom import CustomObject
from ebbtide.reconcilers.schedules.targets.gitops import GitOpsObject
from ebbtide.reconcilers.schedules.targets.workload_parts.switches import SWITCHES
from ebbtide.reconcilers.schedules.targets.workloads import Workload
from ebbtide.watchers.errors import ApiError
from ebbtide.watchers.resources import Json


def patch_for(step: Step, now: datetime, by: str = "restore") -> Json:
    """`by` is who a cloud resource is told has asked."""
    # Without a claim both are null, which removes the marks.
    managed_by = {marks.MANAGED_BY: step.claim.name if step.claim else None}
    owner = {marks.OWNER: step.claim.annotation if step.claim else None}
    match step.target:
        case Workload():
            return _workload(step, step.target, managed_by, owner, now)
        case Autoscaler():
            return _autoscaler(step.action, step.target, managed_by | owner)
        case ScaledObject():
            return _scaled_object(step, step.target, owner)
        case CustomObject():
            try:
                return _custom(step, step.target, managed_by, owner, now)
            except fields.MALFORMED as error:
                raise ApiError(f"{marks.ORIGINAL_FIELDS} does not fit it: {error!r}") from None
        case CloudTarget():
            word = {Action.SLEEP: cloud.ASLEEP, Action.WAKE: cloud.AWAKE}.get(step.action)
            request = {POWER: cloud.request(word, by, now)} if word else {}
            return _patch(annotations=owner | request)
    assert isinstance(step.target, GitOpsObject)
    return _gitops(step, step.target, managed_by, owner, now)


def _patch(*, labels: Json | None = None, annotations: Json, spec: Json | None = None) -> Json:
    metadata = {"annotations": annotations} | ({"labels": labels} if labels else {})
    return {"metadata": metadata} | ({"spec": spec} if spec else {})


def _workload(step: Step, workload: Workload, managed_by: Json, owner: Json, now: datetime) -> Json:
    action, record = step.action, _record_of(workload)
    awaited = {marks.AWAITED_SINCE: format_time(now) if step.wait else None}
    if action is Action.WAKE:
        managed_by = dict.fromkeys(managed_by)  # An awaited one keeps only our own mark.

    def marking(annotations: Json, *, replicas: int | None = None) -> Json:
        change = {} if replicas is None else _scaling(workload, replicas, action)
        annotations = change.get("metadata", {}).get("annotations", {}) | annotations
        return _patch(
            labels=managed_by, annotations=managed_by | owner | annotations, spec=change.get("spec")
        )

    match action:
        case Action.SLEEP:
            undone = workload.times_undone + (not workload.is_asleep)
            record |= {
                marks.AWAKE_SINCE: None,
                marks.SLEEP_UNDONE: str(undone) if undone and workload.saved is not None else None,
                marks.SLEPT_AT: str(step.replicas) if step.replicas else None,
            }
            return marking(record | awaited | dict(step.notes), replicas=step.replicas)
        case Action.WAKE | Action.UNMARK:
            record = dict.fromkeys([*record, marks.AWAKE_SINCE, marks.SLEEP_UNDONE, marks.SLEPT_AT])
            record |= {marks.SUSPENDED_AT: None} if workload.suspended_at else {}
            replicas = workload.saved if action is Action.WAKE else None
            return marking(record | awaited, replicas=replicas)
        case Action.CLAIM:
            return marking({marks.AWAKE_SINCE: None} if workload.is_asleep else {})
        case Action.STOP_WAITING:
            return _patch(annotations=awaited)
        case Action.START_GRACE:
            # Not `managed-by`: lightsout would take that for a sleeping workload.
            return _patch(annotations=owner | {marks.AWAKE_SINCE: format_time(now)})
        case Action.SKIP_MISSED_JOBS:
            # The CronJob controller looks for missed times only after this one.
            return {"status": {"lastScheduleTime": format_time(step.until or now)}}
        case Action.NOTE_USER_SUSPEND:
            return _patch(annotations={marks.ORIGINAL_SUSPEND: marks.SUSPENDED_BY_USER})
    assert action is Action.FORGET_USER_SUSPEND
    return _patch(annotations={marks.ORIGINAL_SUSPEND: None})


def _record_of(workload: Workload) -> Json:
    """Return the annotations that say how to wake a workload."""
    if switch := SWITCHES.get(workload.resource):
        return switch.record(workload.original)
    record: Json = {marks.ORIGINAL_REPLICAS: str(workload.daytime_replicas)}
    # Only a custom kind can lack a count.
    return record | (
        {marks.ORIGINAL_VALUE: workload.original} if workload.resource.is_custom else {}
    )


def _scaling(workload: Workload, replicas: int, action: Action) -> Json:
    if switch := SWITCHES.get(workload.resource):
        return switch.patch(workload.original, on=bool(replicas))
    was_unset = action is Action.WAKE and workload.original == marks.UNSET
    return {"spec": {"replicas": None if was_unset else replicas}}


def _autoscaler(action: Action, autoscaler: Autoscaler, claim: Json) -> Json:
    def selecting(policy: str | None) -> Json:
        return {"behavior": {"scaleUp": {"selectPolicy": policy}}}

    match action:
        case Action.SLEEP:
            record = {marks.ORIGINAL_POLICY: autoscaler.policy}
            return _patch(annotations=claim | record, spec=selecting(DISABLED))
        case Action.CLAIM:
            return _patch(annotations=claim)
    assert action is Action.WAKE
    spec: Json | None = None  # A policy that somebody set meanwhile is newer than ours.
    if autoscaler.is_behavior_ours:
        spec = {"behavior": None}
    elif autoscaler.policy == DISABLED and autoscaler.saved_policy is not None:
        spec = selecting(autoscaler.saved_policy or None)
    return _patch(annotations=claim | {marks.ORIGINAL_POLICY: None}, spec=spec)


def _scaled_object(step: Step, scaler: ScaledObject, owner: Json) -> Json:
    changes: Json = {}
    if step.action is Action.SLEEP:
        changes[PAUSED_REPLICAS] = str(step.replicas)
        if not scaler.has_record:
            changes[marks.ORIGINAL_PAUSE] = json.dumps(scaler.paused_at)
    elif step.action is Action.WAKE and scaler.has_record:
        changes = {PAUSED_REPLICAS: scaler.saved_pause, marks.ORIGINAL_PAUSE: None}
    return _patch(annotations=owner | changes)


def _custom(step: Step, obj: CustomObject, managed_by: Json, owner: Json, now: datetime) -> Json:
    if step.action is Action.CLAIM:
        return _patch(labels=managed_by, annotations=owner)
    if step.action is Action.SLEEP:
        document, record = fields.applied(obj.document, step.settings, obj.record or {})
    else:
        document, record = fields.restored(obj.document, obj.record or {}), {}
    state = {Action.SLEEP: marks.DOWN, Action.WARM_UP: marks.WARMING_UP}.get(step.action)
    annotations = owner | {
        marks.ORIGINAL_FIELDS: json.dumps(record, separators=(",", ":")) if record else None,
        marks.FIELDS_VERSION: obj.resource.version if record else None,
        marks.WARMING_UP_SINCE: format_time(now) if state == marks.WARMING_UP else None,
    }
    annotations |= dict(step.notes) if state else {marks.HAD_PODS: None}
    patch = merge_patch(obj.document, document)
    own = patch.get("metadata", {})
    return patch | _patch(
        labels=own.get("labels", {}) | managed_by | {marks.STATE: state},
        annotations=own.get("annotations", {}) | annotations,
    )


def _gitops(step: Step, source: GitOpsObject, managed_by: Json, owner: Json, now: datetime) -> Json:
    def marking(state: str | None, annotations: Json, spec: Json | None = None) -> Json:
        since = {marks.WARMING_UP_SINCE: format_time(now) if state == marks.WARMING_UP else None}
        labels = managed_by | {marks.STATE: state}
        return _patch(labels=labels, annotations=owner | since | annotations, spec=spec)

    def self_healing(is_on: bool) -> Json:
        return {"syncPolicy": {"automated": {"selfHeal": is_on}}}

    match step.action:
        case Action.PAUSE_SELF_HEAL:
            return _patch(annotations={marks.ORIGINAL_SELF_HEAL: "true"}, spec=self_healing(False))
        case Action.SLEEP if source.is_flux:
            original = {marks.ORIGINAL_VALUE: marks.UNSET if source.is_suspend_unset else None}
            return marking(marks.DOWN, dict(step.notes) | original, {"suspend": True})
        case Action.SLEEP:
            return marking(marks.DOWN, dict(step.notes))
        case Action.RECORD_WORKLOADS:
            return _patch(annotations=dict(step.notes))
        case Action.WARM_UP:
            return marking(marks.WARMING_UP, {})
        case Action.CLAIM:
            return _patch(labels=managed_by, annotations=owner)
    assert step.action is Action.WAKE
    record = dict.fromkeys([marks.ORIGINAL_VALUE, marks.ORIGINAL_SELF_HEAL, marks.SLEPT_WORKLOADS])
    if source.is_flux:
        return marking(None, record, {"suspend": None if source.is_suspend_unset else False})
    # If somebody has switched automatic syncs off meanwhile, this would switch them on.
    is_paused = source.was_self_heal_paused and source.self_heals is not None
    return marking(None, record, self_healing(True) if is_paused else None)
