"""This module converts kube-green's SleepInfos, and reads the counts in their Secrets."""

import base64
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from typing import Any

from pydantic import ConfigDict, Field, ValidationError

from ebbtide.reconcilers.framework.api.models import LabelKey, LabelValue, Model, mistakes
from ebbtide.reconcilers.framework.formats.wording import joined, listing
from ebbtide.reconcilers.schedules.migration import marks, policies
from ebbtide.reconcilers.schedules.migration.conversion import (
    Behaviour,
    Conversion,
    Hours,
    Sleeper,
    Unconvertible,
)
from ebbtide.reconcilers.schedules.migration.objects import WORKLOAD_TYPES, Found, Snapshot
from ebbtide.reconcilers.schedules.records.fields import MALFORMED
from ebbtide.reconcilers.schedules.records.marks import Claim
from ebbtide.reconcilers.schedules.targets.workload_parts.switches import CRON_JOBS
from ebbtide.reconcilers.schedules.targets.workloads import DEPLOYMENTS, STATEFUL_SETS
from ebbtide.reconcilers.schedules.timetable.cron import parse_cron
from ebbtide.reconcilers.schedules.timetable.weekly import DAY, DAYS, Week
from ebbtide.watchers.kinds import SECRETS
from ebbtide.watchers.resources import Json, Key, Resource

SLEEP_INFOS = Resource("kube-green.com", "v1alpha1", "sleepinfos", "SleepInfo")
#: kube-green's Secrets have this label, and no other Secret is read.
SECRET_SELECTOR = "app.kubernetes.io/managed-by=kube-green"
_KINDS = {f"{each.kind}.{each.group}": each for each in (DEPLOYMENTS, STATEFUL_SETS, CRON_JOBS)}


class _Lenient(Model):
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)


class _Reference(_Lenient):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    match_labels: dict[LabelKey, LabelValue] = Field(default_factory=dict)

    def names_kind_of(self, workload: Found) -> bool:
        kind = self.api_version.rpartition("/")[0], self.kind
        return bool(self.name) and kind == (workload.resource.group, workload.resource.kind)


class _Target(_Lenient):
    group: str = ""
    kind: str


class _Patch(_Lenient):
    target: _Target


class _Spec(_Lenient):
    weekdays: str = Field(max_length=200)
    sleep_at: str = Field(max_length=400)
    wake_up_at: str = Field("", max_length=400)
    time_zone: str = ""
    suspend_deployments: bool = True
    suspend_stateful_sets: bool = True
    suspend_cron_jobs: bool = False
    exclude_ref: list[_Reference] = Field(default_factory=list)
    include_ref: list[_Reference] = Field(default_factory=list)
    patches: list[_Patch] = Field(default_factory=list)

    @property
    def patched(self) -> list[str]:
        return sorted({f"{each.target.kind}.{each.target.group}" for each in self.patches})

    @property
    def kinds(self) -> list[Resource]:
        switches = self.suspend_deployments, self.suspend_stateful_sets, self.suspend_cron_jobs
        pairs = zip(_KINDS.items(), switches, strict=True)
        return [kind for (name, kind), is_on in pairs if is_on or name in self.patched]

    def selects(self, workload: Found) -> bool:
        labels, name = workload.labels.items(), workload.key.name
        is_excluded = any(
            (ref.names_kind_of(workload) and ref.name == name) or labels & ref.match_labels.items()
            for ref in self.exclude_ref
        )
        is_included = all(
            (ref.name == name or not ref.names_kind_of(workload))
            and ref.match_labels.items() <= labels
            for ref in self.include_ref
        )
        is_its_kind = workload.resource in self.kinds and not workload.is_controlled
        return is_its_kind and is_included and not is_excluded

    @property
    def selector(self) -> Json | None:
        """Return the `excludeLabels` that means the same as the references, if there is one."""
        excluded, included = (
            sorted({pair for ref in refs for pair in ref.match_labels.items()})
            for refs in (self.exclude_ref, self.include_ref)
        )
        if any(ref.name for ref in (*self.exclude_ref, *self.include_ref)):
            return None
        if len({key for key, _ in excluded}) == 1 and not self.include_ref:
            operator, pairs = "In", excluded
        elif len(included) == 1 and not excluded:
            operator, pairs = "NotIn", included
        else:
            return None
        test = {"key": pairs[0][0], "operator": operator, "values": [value for _, value in pairs]}
        return {"matchExpressions": [test]}

    def absent(self, workloads: Iterable[Found]) -> Iterator[tuple[_Reference, bool]]:
        """Yield each reference by name that matches no workload, and whether it includes one."""
        known = {(each.resource.kind, each.key.name) for each in workloads}
        kinds = {each.kind for each in self.kinds}
        for refs, includes in (self.exclude_ref, False), (self.include_ref, True):
            for ref in refs:
                if ref.name and ref.kind in kinds and (ref.kind, ref.name) not in known:
                    yield ref, includes

    def hours(self) -> Hours:
        if not self.wake_up_at:
            raise Unconvertible(
                "it has no wakeUpAt, so nothing says when to wake. A policy with autoWake: false "
                "comes closest"
            )
        down, up = self._times(self.sleep_at), self._times(self.wake_up_at)
        if up & down:
            raise Unconvertible(
                "sleepAt and wakeUpAt share a time, so its state follows from its history and not "
                "from the clock"
            )
        return policies.hours_of(policies.held(up, down), self.time_zone or "UTC")

    def _times(self, text: str) -> Week:
        hour, _, minute = text.partition(":")
        try:
            cron = parse_cron(f"{minute or '?:'} {hour} * * {self.weekdays}")
        except ValueError as error:
            raise Unconvertible(
                f"{text!r} on the weekdays {self.weekdays!r} cannot be read: {error}"
            ) from None
        days = {(weekday - 1) % 7 for _, weekday in cron.weekdays}
        minutes = (d * DAY + h * 60 + m for d, h, m in product(days, cron.hours, cron.minutes))
        return Week(sum(1 << each for each in minutes))


@dataclass(frozen=True)
class _SleepInfo:
    found: Found
    #: This is None if the SleepInfo cannot be read.
    spec: _Spec | None
    hours: Hours | Unconvertible

    def behaviour(self, workload: Found) -> Behaviour:
        if self.spec is None:
            return self.hours
        if not self.spec.selects(workload):
            return None
        if f"{workload.resource.kind}.{workload.resource.group}" in self.spec.patched:
            return Unconvertible(f"{self.found} has a patch of its own for that kind")
        return self.hours


def convert(snapshot: Snapshot, now: datetime) -> Conversion:
    conversion = Conversion()
    if not snapshot.all(SLEEP_INFOS):
        conversion.remark("kube-green", "No SleepInfo was found.")
    for namespace in sorted({each.key.namespace for each in snapshot.all(SLEEP_INFOS)}):
        infos = [_read(each) for each in snapshot.in_namespace(namespace, SLEEP_INFOS)]
        workloads = snapshot.in_namespace(namespace, *WORKLOAD_TYPES)
        behaviours = {w: _together([each.behaviour(w) for each in infos]) for w in workloads}
        _convert_namespace(conversion, infos, behaviours, now)
        recorded, is_converted = set[Found](), namespace in conversion.governing
        for info in infos:
            # A SleepInfo owns its Secret, so it stays while it has anything that is not carried
            # over.
            is_adopted = _add_sleepers(conversion, snapshot, info, recorded)
            if is_adopted and is_converted and _is_whole(info, behaviours, conversion):
                conversion.obsolete.append(info.found)
        for workload, behaviour in behaviours.items():
            if behaviour and marks.is_at(workload, 0) and workload not in recorded:
                conversion.remark(workload, marks.without_record(workload))
    return conversion


def _read(found: Found) -> _SleepInfo:
    try:
        spec = _Spec.model_validate(found.get("spec", default={}))
    except ValidationError as error:
        return _SleepInfo(
            found, None, Unconvertible(f"its spec is invalid: {listing(mistakes(error))}")
        )
    try:
        return _SleepInfo(found, spec, spec.hours())
    except Unconvertible as reason:
        return _SleepInfo(found, spec, reason)


def _together(behaviours: list[Behaviour]) -> Behaviour:
    """Return what several SleepInfos, which know nothing of each other, do with one workload."""
    acting = list(dict.fromkeys(each for each in behaviours if each is not None))
    if len(acting) > 1:
        return Unconvertible("several SleepInfos with different times act on it")
    return acting[0] if acting else None


def _convert_namespace(
    conversion: Conversion,
    infos: list[_SleepInfo],
    behaviours: dict[Found, Behaviour],
    now: datetime,
) -> None:
    specs = [each.spec for each in infos if each.spec]
    for info in infos:
        for text in _remarks(info, now):
            conversion.remark(info.found, text)
        for ref, includes in info.spec.absent(behaviours) if info.spec else ():
            conversion.remark(
                info.found,
                f"It {'includes' if includes else 'excludes'} {ref.kind} {ref.name}, which was not "
                "found. Convert again with that workload, or give it the label "
                f"{policies.LABEL}={json.dumps(includes)}.",
            )
    general = [each.hours for each in infos if not (each.spec and each.spec.include_ref)]
    usual, selector = _together([*general]), specs[0].selector if len(specs) == 1 else None
    is_idle = not any(behaviours.values())
    if len(infos) == 1 and ((selector and is_idle) or isinstance(infos[0].hours, Unconvertible)):
        usual = infos[0].hours
    kinds = [kind.kind for kind in _KINDS.values() if any(kind in each.kinds for each in specs)]
    key = Key(infos[0].found.key.namespace, infos[0].found.key.name[:63].rstrip("-."))
    if isinstance(usual, Unconvertible) and len(infos) > 1:
        conversion.remark(f"Namespace {key.namespace}", policies.not_converted(usual))
    spec = policies.spec_for(
        conversion, usual, behaviours, {"workloadTypes": kinds}, selector=selector
    )
    if spec is None or not kinds:
        return
    conversion.manifests.append(policy := policies.manifest(key, spec))
    conversion.governing[key.namespace] = policy
    has_labels = any(ref.match_labels for s in specs for ref in (*s.exclude_ref, *s.include_ref))
    if spec["excludeLabels"] != selector and (has_labels or policies.is_opt_in(spec)):
        conversion.remark(
            f"Namespace {key.namespace}",
            "No selector chooses the same workloads as its SleepInfos, so the policy chooses them "
            f"by the label {policies.LABEL}. A new workload may need that label too.",
        )


def _remarks(info: _SleepInfo, now: datetime) -> Iterator[str]:
    if info.spec and (others := [name for name in info.spec.patched if name not in _KINDS]):
        yield (
            f"Its patches for {joined(others)} are not converted, because they name no API version "
            "and may do more than set a field. Write them as customResources."
        )
    if isinstance(info.hours, Unconvertible):
        yield policies.not_converted(info.hours)
        return
    asleep = ~info.hours.awake
    if days := [
        day for n, day in enumerate(DAYS) if not asleep & Week.between(n * DAY, (n + 1) * DAY)
    ]:
        yield (
            f"It is awake for all of {joined(days)}, and so is the policy. Check that you "
            "mean that."
        )
    if policies.clock_changes(info.hours, now)[0]:
        yield (
            "Once a year the clocks skip one of its times. kube-green may then do nothing, whereas "
            "the policy acts when the gap ends."
        )


def _is_whole(info: _SleepInfo, behaviours: dict[Found, Behaviour], conversion: Conversion) -> bool:
    """Return whether the namespace's policy does all that a SleepInfo does."""
    if not isinstance(hours := info.hours, Hours) or info.spec is None or info.spec.patches:
        return False
    spec = conversion.governing[info.found.key.namespace]["spec"]
    is_the_policy = (spec["awake"], spec["timezone"]) == (hours.awake.windows(), hours.zone)
    return is_the_policy and all(
        each == hours for w, each in behaviours.items() if info.spec.selects(w)
    )


def _add_sleepers(
    conversion: Conversion, snapshot: Snapshot, info: _SleepInfo, recorded: set[Found]
) -> bool:
    """Add what a SleepInfo's Secret says is asleep. Return whether a take-over adopts all of it."""
    namespace, name = info.found.key
    if (secret := snapshot.get(SECRETS, Key(namespace, f"sleepinfo-{name}"))) is None:
        return True
    try:
        entries = list(_entries(secret))
    except MALFORMED:
        conversion.remark(secret, "Its record cannot be read, so no count is taken from it.")
        return False
    is_adopted = True
    for kind, name, undo in entries:
        workload = snapshot.get(_KINDS[kind], Key(namespace, name)) if kind in _KINDS else None
        if (saved := _saved_count(kind, undo)) is None:
            subject = f"{kind.partition('.')[0]} {namespace}/{name}"
            conversion.remark(
                subject, f"It stays asleep. To wake it, apply the merge patch {json.dumps(undo)}."
            )
            is_adopted = False
        elif workload is None or workload in recorded:
            continue
        elif marks.is_at(workload, 0):
            is_adopted &= conversion.add_sleeper(_sleeper(workload, saved))
        elif not marks.is_ours(workload):
            conversion.remark(
                workload, f"It is running, so its record in {secret} is stale, and is not used."
            )
        recorded.update([workload] if workload else [])
    return is_adopted


def _sleeper(workload: Found, saved: int) -> Sleeper:
    def patch(latest: Found, claim: Claim) -> Json | None:
        return (
            marks.adopting(claim, marks.record_of(latest, saved, 0))
            if marks.is_at(latest, 0)
            else None
        )

    return Sleeper(workload, marks.how_to_wake(workload, saved), patch)


def _entries(secret: Found) -> Iterator[tuple[str, str, Any]]:
    """Yield the kind, the name and the undoing patch of each object that a Secret records."""
    data = {key: base64.b64decode(text) for key, text in secret.get("data", default={}).items()}
    data |= secret.get("stringData", default={})
    by_kind = {
        kind: {name: json.loads(patch) for name, patch in patches.items()}
        for kind, patches in (json.loads(data.get("original-resource-info") or "{}") or {}).items()
    }
    # Versions up to 0.5 wrote these two, which win over the newer key.
    for key, kind, field in (
        ("deployment-replicas", "Deployment.apps", "replicas"),
        ("cronjobs-info", "CronJob.batch", "suspend"),
    ):
        if listed := json.loads(data.get(key) or "[]"):
            by_kind[kind] = {
                str(each["name"]): {"spec": {field: each.get(field)}} for each in listed
            }
    return (
        (kind, name, undo) for kind, patches in by_kind.items() for name, undo in patches.items()
    )


def _saved_count(kind: str, undo: Any) -> int | None:
    """Return the count that a patch restores, or None unless that is all that the patch does."""
    if kind == "CronJob.batch":
        return 1 if undo in ({"spec": {"suspend": False}}, {"spec": {"suspend": None}}) else None
    match undo:
        case {"spec": {"replicas": int(count)}} if undo == {"spec": {"replicas": count}}:
            return count if kind in _KINDS and 0 < count < 2**31 else None
    return None
