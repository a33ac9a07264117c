"""This module switches off the objects that a schedule's `customResources` names."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import ClassVar, Self

from ebbtide.reconcilers.framework.api.metadata import is_true
from ebbtide.reconcilers.framework.api.status import merge_patch
from ebbtide.reconcilers.framework.formats.times import format_time, parse_time
from ebbtide.reconcilers.power.names import ALLOW_DATA_LOSS
from ebbtide.reconcilers.schedules.api.rules import CustomResourceRule
from ebbtide.reconcilers.schedules.planning.context import PlanContext
from ebbtide.reconcilers.schedules.planning.coverage import Scope
from ebbtide.reconcilers.schedules.planning.plan import Topic
from ebbtide.reconcilers.schedules.planning.pods import CLOSE_POLL, PodSummary
from ebbtide.reconcilers.schedules.planning.stages import Barrier, Phase, Stage
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.planning.target import (
    Preview,
    SleepTarget,
    StagePreview,
    TargetKind,
)
from ebbtide.reconcilers.schedules.records import fields, marks
from ebbtide.reconcilers.schedules.records.fieldowners import FieldOwners
from ebbtide.reconcilers.schedules.records.marks import parse_claim
from ebbtide.reconcilers.schedules.settings import AllowedKind
from ebbtide.reconcilers.schedules.targets.workloads import Workload
from ebbtide.watchers.errors import ApiError
from ebbtide.watchers.resources import Json, Key, Resource, identity

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@dataclass(frozen=True, slots=True, kw_only=True)
class CustomObject(SleepTarget):
    """This is an object of a kind that the administrator allows in `--custom-resources`."""

    sleep_phase: ClassVar = Phase.STOP_CUSTOM
    wake_phase: ClassVar = Phase.START_CUSTOM

    #: This is the whole object but for most of its metadata, as a schedule may name any field.
    document: Json
    generation: int
    state: str | None
    warming_up_since: datetime | None
    #: This has the former values of its fields. It is None if somebody has spoilt the annotation.
    record: Json | None
    #: It owned Pods when it was switched off.
    had_pods: bool

    # Reading

    @classmethod
    def kinds(cls, allowed: Sequence[AllowedKind]) -> Iterator[TargetKind]:
        return (TargetKind(each.resource, cls, cls.from_json, has_label=True) for each in allowed)

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        metadata = raw["metadata"]
        labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
        # That annotation is a second copy of the whole object.
        annotations = {key: value for key, value in annotations.items() if key != _LAST_APPLIED}
        managed_by, owner = labels.get(marks.MANAGED_BY), annotations.get(marks.OWNER)
        return cls(
            **identity(resource, raw),
            claim=parse_claim(managed_by, owner, metadata["namespace"]),
            field_owners=FieldOwners.of(raw, [()]),
            document=raw | {"metadata": {"labels": labels, "annotations": annotations}},
            generation=metadata.get("generation", 0),
            is_deleting="deletionTimestamp" in metadata,
            state=labels.get(marks.STATE),
            warming_up_since=parse_time(annotations.get(marks.WARMING_UP_SINCE)),
            record=fields.read_record(annotations.get(marks.ORIGINAL_FIELDS)),
            had_pods=marks.HAD_PODS in annotations,
        )

    @property
    def is_marked(self) -> bool:
        """Return whether it has a claim or a record, as its own operator may rewrite its labels."""
        return self.claim is not None or self.record != {}

    @property
    def labels(self) -> Mapping[str, str]:
        labels: Mapping[str, str] = self.document["metadata"]["labels"]
        return labels

    @property
    def allows_data_loss(self) -> bool:
        return is_true(self.document["metadata"]["annotations"].get(ALLOW_DATA_LOSS))

    @property
    def why_not_ready(self) -> str:
        return {marks.DOWN: "it is asleep", marks.WARMING_UP: "it is starting"}.get(
            self.state or "", ""
        )

    def blocker(self) -> str:
        """Return why it is not ready by its Ready condition or its `observedGeneration`.

        The text is empty if it is ready, and also if it has neither.
        """
        status = self.document.get("status")
        status = status if isinstance(status, dict) else {}
        observed, listed = status.get("observedGeneration"), status.get("conditions")
        conditions = [c for c in listed if isinstance(c, dict)] if isinstance(listed, list) else []
        match [c for c in conditions if c.get("type") == "Ready"]:
            case [ready, *_] if ready.get("status") != "True":
                return str(ready.get("message") or "it is not Ready")[:300]
            case [ready, *_]:
                observed = ready.get("observedGeneration", observed) or self.generation
        is_behind = isinstance(observed, int) and observed < self.generation
        return "its operator has yet to see the change" if is_behind else ""

    # Deciding

    def entries_in(self, scope: Scope) -> list[CustomResourceRule]:
        """Return the entries of a schedule's `customResources` that select the object."""
        if self.key.namespace not in scope.namespaces or scope.rules.excludes(self.labels):
            return []
        return [
            entry
            for entry in scope.entries
            if entry.names(self.resource)
            and entry.name in ("", self.key.name)
            and entry.labels.items() <= self.labels.items()
        ]

    def is_covered_by(self, scope: Scope) -> bool:
        return bool(self.entries_in(scope))

    @classmethod
    def decide_in(cls, ctx: PlanContext, namespace: str, steps: dict[str, Step]) -> None:
        steps |= {step.target.uid: step for step in _CustomPlanner(ctx, namespace).steps()}

    # Writing

    def patch(self, step: Step, now: datetime, by: str) -> Json:
        if step.action is Action.CLAIM:
            return marks.patch(labels=step.managed_by_mark, annotations=step.owner_mark)
        try:
            return self._switching(step, now)
        except fields.MALFORMED as error:
            raise ApiError(f"{marks.ORIGINAL_FIELDS} does not fit it: {error!r}") from None

    def _switching(self, step: Step, now: datetime) -> Json:
        """Return the patch that sets the night's fields, or puts back what they held."""
        if step.action is Action.SLEEP:
            document, record = fields.applied(self.document, step.settings, self.record or {})
        else:
            document, record = fields.restored(self.document, self.record or {}), {}
        state = {Action.SLEEP: marks.DOWN, Action.WARM_UP: marks.WARMING_UP}.get(step.action)
        annotations = step.owner_mark | {
            marks.ORIGINAL_FIELDS: json.dumps(record, separators=(",", ":")) if record else None,
            marks.FIELDS_VERSION: self.resource.version if record else None,
            marks.WARMING_UP_SINCE: format_time(now) if state == marks.WARMING_UP else None,
        }
        annotations |= dict(step.notes) if state else {marks.HAD_PODS: None}
        patch = merge_patch(self.document, document)
        own = patch.get("metadata", {})
        return patch | marks.patch(
            labels=own.get("labels", {}) | step.managed_by_mark | {marks.STATE: state},
            annotations=own.get("annotations", {}) | annotations,
        )

    # Reporting and restoring

    @classmethod
    def preview_stages(cls, preview: Preview) -> Iterator[StagePreview]:
        entries = preview.rules.entries
        for entry in entries:
            what = f"{'Delete' if entry.deletes else 'Switch off'} {entry.kind} {entry.name}"
            yield StagePreview(Stage(cls.sleep_phase, entry.position), what.strip())
        if kinds := sorted({entry.kind for entry in entries if not entry.deletes}):
            objects = [(kind, Key("", "")) for kind in kinds]
            yield StagePreview(Stage(cls.wake_phase), "Custom resources", objects)

    @classmethod
    def read_if_slept(cls, resource: Resource, raw: Json) -> Self | None:
        """Read an object of any kind, if it has a sleep's marks that hold in this API version."""
        annotations = raw["metadata"].get("annotations", {})
        if annotations.get(marks.FIELDS_VERSION, resource.version) != resource.version:
            return None
        obj = cls.from_json(resource, raw)
        has_slept = obj.record != {} or obj.state or obj.field_owners.recorded is not None
        return obj if has_slept else None

    @property
    def needs_restoring(self) -> bool:
        return bool(self.state) or self.is_marked


class _CustomPlanner:
    """This decides about the custom resources of one namespace."""

    def __init__(self, ctx: PlanContext, namespace: str) -> None:
        self._ctx = ctx
        self._plan = ctx.plan
        self._claims = ctx.claims
        self._namespace = namespace

    def steps(self) -> list[Step]:
        steps = []
        for obj in self._ctx.inventory.targets_in(CustomObject, self._namespace):
            try:
                steps.append(self._step(obj))
            except fields.MALFORMED as error:
                self._give_up(obj, f"{obj} cannot be read: {error!r}")
        return list(filter(None, steps))

    def _give_up(self, obj: CustomObject, text: str) -> None:
        self._plan.add_notice(Topic.MISTAKE, self._namespace, text)
        if self._namespace in self._plan.up:
            self._plan.add_notice(Topic.UNREADY, self._namespace, text, obj)

    def _step(self, obj: CustomObject) -> Step | None:
        scope = self._ctx.scope
        entries = obj.entries_in(scope) if scope else []
        is_ours = self._claims.may_change(obj) if entries else self._claims.owns(obj)
        if not is_ours:
            return None
        if obj.record is None:
            self._give_up(
                obj, f"{obj}: {marks.ORIGINAL_FIELDS} cannot be read, so nothing is changed"
            )
            return None
        if scope is None or not entries:
            successor = self._claims.successor(obj)
            return Step(Action.CLAIM if successor else Action.WAKE, obj, successor)
        if obj.is_marked and self._claims.needs_new_claim(obj, scope.claim):
            return Step(Action.CLAIM, obj, scope.claim)
        is_night = self._namespace in self._plan.down
        if loss := self._data_loss(obj, entries):
            self._plan.add_notice(Topic.DATA_LOSS, self._namespace, loss, obj)
            if is_night:
                self._plan.add_notice(Topic.KEPT_AWAKE, self._namespace, loss, obj)
                return None
        if is_night:
            return self._at_night(scope, obj, entries)
        return self._by_day(scope, obj, entries) if obj.is_marked else None

    def _data_loss(self, obj: CustomObject, entries: list[CustomResourceRule]) -> str:
        """Say which claims would be deleted if the object's operator scaled down what it owns."""
        is_allowed = obj.allows_data_loss or any(entry.deletes for entry in entries)
        if is_allowed or obj.state == marks.DOWN or obj.uid not in self._losing_claims:
            return ""
        return f"{obj} stays awake to keep the volume claims of its {self._losing_claims[obj.uid]}"

    @cached_property
    def _losing_claims(self) -> dict[str, Workload]:
        """Return, by its owner's UID, a StatefulSet that deletes claims when it is scaled down."""
        workloads = self._ctx.inventory.targets_in(Workload, self._namespace)
        at_risk = (each for each in workloads if each.would_lose_data and each.replicas)
        return {uid: each for each in at_risk for uid in each.owner_uids}

    def _at_night(
        self, scope: Scope, obj: CustomObject, entries: list[CustomResourceRule]
    ) -> Step | None:
        settings = tuple(setting for entry in entries for setting in entry.settings)
        for setting in settings:
            if not fields.is_reachable(obj.document, setting.path):
                text = f"{obj}: {fields.pointer(setting.path)} matches nothing"
                self._plan.add_notice(Topic.MISTAKE, self._namespace, text)
        if lost := fields.lost(obj.document, settings, obj.record or {}):
            text = f"{obj}: {lost[0]} does not stay. Its CRD lacks it, or something removes it"
            self._plan.add_notice(Topic.MISTAKE, self._namespace, text)
            self._plan.add_notice(Topic.KEPT_AWAKE, self._namespace, text, obj)
            return None
        # One that is off already was switched off by somebody else, and is left so in the morning.
        is_changed = fields.applied(obj.document, settings, {})[0] != obj.document
        if is_changed or (obj.is_marked and obj.state != marks.DOWN):
            summary = None if obj.is_marked else self._pod_summary()
            notes = ((marks.HAD_PODS, "true"),) if summary and obj.uid in summary.by_owner else ()
            rank = entries[0].position
            return Step(Action.SLEEP, obj, scope.claim, rank=rank, settings=settings, notes=notes)
        deleting = next((entry for entry in entries if entry.deletes), None)
        return Step(Action.DELETE, obj, rank=deleting.position) if deleting else None

    def _by_day(
        self, scope: Scope, obj: CustomObject, entries: list[CustomResourceRule]
    ) -> Step | None:
        since, timeout = obj.warming_up_since, scope.rules.custom_timeout
        if obj.state != marks.WARMING_UP or since is None:
            if self._namespace in self._plan.left_alone:
                return None
            return Step(Action.WARM_UP, obj, scope.claim, wait=timeout)
        if not (blocker := self._blocker(obj, entries)):
            return Step(Action.UNMARK, obj)
        what = f"{obj}: {blocker}"
        if not self._ctx.is_within(since, timeout):
            warning = "CustomResourceWarmupTimeout", f"{what}. Workloads no longer wait for it."
            return Step(Action.UNMARK, obj, warning=warning)
        self._plan.barriers.append(Barrier(self._namespace, Stage(Phase.START_CUSTOM), what, obj))
        self._plan.add_notice(Topic.UNREADY, self._namespace, what, obj)
        return None

    def _blocker(self, obj: CustomObject, entries: list[CustomResourceRule]) -> str:
        if tests := [test for entry in entries for test in entry.ready_when]:
            failing = (test for test in tests if not fields.holds(obj.document, test))
            own = next((f"{fields.pointer(t.path)} is not {t.value}" for t in failing), "")
        else:
            own = obj.blocker()
        unready = self._unready_workloads
        own = own or unready.get(obj.uid) or unready.get("", "")
        return own or self._unready_pod(obj, expects_some=obj.had_pods and not tests)

    def _unready_pod(self, obj: CustomObject, *, expects_some: bool) -> str:
        if (summary := self._pod_summary()) is None:
            return "its Pods have yet to be looked at"
        if summary.error:
            return "" if summary.is_forbidden else f"its Pods cannot be listed: {summary.error}"
        if expects_some and obj.uid not in summary.by_owner:
            return "its operator has yet to create its Pods"
        pods = summary.by_owner.get(obj.uid, ())
        return next((f"its Pod {pod.name} is not Ready" for pod in pods if not pod.is_ready), "")

    def _pod_summary(self) -> PodSummary | None:
        self._plan.needs_pods(self._namespace, CLOSE_POLL)
        return self._ctx.inventory.pods.get(self._namespace)

    @cached_property
    def _unready_workloads(self) -> dict[str, str]:
        """Describe one unready workload for each owner's UID, and under "" one for them all.

        An operator may own its workloads through objects that are not watched, so every custom
        resource waits for each running workload that has a controller.
        """
        found: dict[str, str] = {}
        for workload in self._ctx.inventory.targets_in(Workload, self._namespace):
            if workload.is_asleep:
                found |= dict.fromkeys(workload.owner_uids, f"{workload} is still asleep")
            elif workload.blocker:
                owners = (
                    (*workload.owner_uids, "") if workload.is_controlled else workload.owner_uids
                )
                found |= dict.fromkeys(owners, f"{workload}: {workload.blocker}")
        return found
