"""This module stops and starts other areas' cloud objects, the last to sleep and first to wake.

A schedule asks by setting the power annotation, and the object's own area answers in the status.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any, ClassVar, Self

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.api.metadata import PAUSED, is_true
from ebbtide.reconcilers.framework.formats.numbers import parse_int32
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.runtime.events import Event
from ebbtide.reconcilers.power.kinds import SleepingKind
from ebbtide.reconcilers.power.names import POWER, WAKE_ORDER
from ebbtide.reconcilers.power.requests import ASLEEP, AWAKE, PowerRequest
from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.reconcilers.schedules.planning.context import PlanContext
from ebbtide.reconcilers.schedules.planning.coverage import Scope
from ebbtide.reconcilers.schedules.planning.stages import Phase, Stage
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.planning.target import (
    Preview,
    SleepTarget,
    StagePreview,
    TargetKind,
)
from ebbtide.reconcilers.schedules.records import marks
from ebbtide.reconcilers.schedules.records.fieldowners import FieldOwners
from ebbtide.reconcilers.schedules.records.marks import parse_claim
from ebbtide.reconcilers.schedules.settings import AllowedKind
from ebbtide.reconcilers.schedules.targets.cloud_parts.contents import Contents
from ebbtide.reconcilers.schedules.targets.cloud_parts.order import stage_of_request, stage_of_wait
from ebbtide.reconcilers.schedules.targets.cloud_parts.planner import CloudPlanner
from ebbtide.watchers.formats.managedfields import field_path
from ebbtide.watchers.resources import Json, Key, Resource, identity

_REQUESTS = {Action.SLEEP: ASLEEP, Action.WAKE: AWAKE}
_EVENTS = {Action.SLEEP: ("SleepRequested", "sleep"), Action.WAKE: ("WakeRequested", "wake")}


@dataclass(frozen=True, slots=True, kw_only=True)
class CloudTarget(SleepTarget):
    """This is an object of another area that follows the power annotation."""

    sleep_phase: ClassVar = Phase.STOP_CLOUD
    wake_phase: ClassVar = Phase.START_CLOUD

    labels: Mapping[str, str]
    may_sleep: bool
    is_paused: bool
    #: This is the text of its annotation `wake-order`, if it has one.
    written_order: str | None
    #: This is the latest request.
    request: PowerRequest
    #: Its area has copied that request to the status.
    has_arrived: bool
    #: This says why it is not Ready, and is empty if it is.
    trouble: str = ""
    contents: Contents
    #: It is a sleep target, so `ebbtide restore` can wake its resources from their record.
    has_record: bool = False

    # Reading

    @classmethod
    def kinds(cls, allowed: Sequence[AllowedKind]) -> Iterator[TargetKind]:
        for kind in areas.sleeping_kinds():
            yield TargetKind(kind.resource, cls, partial(cls.from_json, kind))

    @classmethod
    def from_json(cls, kind: SleepingKind, resource: Resource, raw: Json) -> Self:
        metadata, status = raw["metadata"], raw.get("status", {})
        annotations = metadata.get("annotations", {})
        power = annotations.get(POWER, "")
        request, has_arrived = PowerRequest.parse(power), status.get("power") == power
        faults = (
            c.get("message", "")[:300].rstrip(".")
            for c in status.get("conditions", ())
            if (c["type"], c["status"]) == ("Ready", "False")
        )
        return cls(
            **identity(resource, raw),
            claim=parse_claim(None, annotations.get(marks.OWNER), metadata["namespace"]),
            field_owners=FieldOwners.of(raw, [field_path("metadata", "annotations", POWER)]),
            labels=metadata.get("labels", {}),
            may_sleep=kind.is_sleep_target or bool(raw["spec"].get("sleep")),
            is_paused=is_true(annotations.get(PAUSED)),
            is_deleting="deletionTimestamp" in metadata,
            written_order=annotations.get(WAKE_ORDER),
            request=request,
            has_arrived=has_arrived,
            trouble=next(faults, ""),
            contents=Contents.read(kind, raw, is_asleep=has_arrived and request.word == ASLEEP),
            has_record=kind.is_sleep_target,
        )

    @property
    def wake_order(self) -> int:
        return parse_int32(self.written_order) or 0

    @property
    def mistake(self) -> str:
        """Return a clause about an annotation that cannot be followed, or else ""."""
        is_invalid = self.written_order is not None and parse_int32(self.written_order) is None
        return f"{WAKE_ORDER} is not a whole number, and has no effect" if is_invalid else ""

    @property
    def is_asleep_by_schedule(self) -> bool:
        """Return whether a schedule put it to sleep. No schedule wakes what a person did."""
        return self.request.word == ASLEEP and self.request.at is not None

    @property
    def has_stages_left(self) -> bool:
        """Return whether a schedule's latest request was for only some of its stages."""
        return bool(self.request.only) and self.request.at is not None

    @property
    def needs_waking(self) -> bool:
        """Return whether a schedule has yet to ask for all of it to wake."""
        return self.is_asleep_by_schedule or self.has_stages_left

    @property
    def is_waking(self) -> bool:
        """Return whether a schedule has asked it to wake, and its area has yet to answer."""
        is_asked = self.request.word == AWAKE and self.request.at is not None
        return is_asked and self.may_sleep and not (self.has_arrived or self.is_deleting)

    @property
    def why_not_ready(self) -> str:
        if self.is_waking:
            return self.trouble or "it is still starting"
        return "it is asleep" if self.needs_waking else ""

    @property
    def node_label(self) -> str:
        """Return the label, as KEY=VALUE, of the Nodes whose Pods keep it awake, or else ""."""
        return ""

    @property
    def times_undone(self) -> int:
        """Return how often something has undone tonight's sleep, if it is undone now, or else 0."""
        return 0

    def pending(self, what: str) -> str:
        """Return a clause that says what it is still doing, with any trouble that it has."""
        return f"{self} is {what}" + (f" ({self.trouble})" if self.trouble else "")

    def awaited_stage(self, *, is_waking: bool) -> Stage:
        """Return the stage that cannot end before the latest request has been answered."""
        contents = self.contents
        asked = contents.stages & self.request.only or contents.stages
        behind = asked & (contents.not_awake if is_waking else contents.not_asleep)
        stages = [stage_of_wait(s, self.wake_order, is_waking=is_waking) for s in behind or asked]
        return min(stages) if behind else max(stages)

    # Deciding

    def is_covered_by(self, scope: Scope) -> bool:
        is_here = self.namespace in scope.namespaces
        return is_here and self.may_sleep and not scope.rules.excludes(self.labels)

    @classmethod
    def decide_in(cls, ctx: PlanContext, namespace: str, steps: dict[str, Step]) -> None:
        if not (objects := ctx.inventory.targets_in(CloudTarget, namespace)):
            return
        planner = CloudPlanner(ctx, namespace, objects)
        steps |= {step.target.uid: step for step in planner.steps(steps.values())}
        # The namespace is no longer covered or due awake, so no condition would tell of this.
        if planner.overdue and namespace not in ctx.plan.up:
            warning = "WakeTimeout", f"Woken although {listing(planner.overdue)}."
            waking = (step for step in steps.values() if step.is_scaling and step.is_waking)
            steps |= {step.target.uid: replace(step, warning=warning) for step in waking}

    # Writing

    def patch(self, step: Step, now: datetime, by: str) -> Json:
        request = {}
        if word := _REQUESTS.get(step.action):
            request[POWER] = (step.request or PowerRequest(word, now)).format(by)
        return marks.patch(annotations=step.owner_mark | request)

    # Reporting and restoring

    def phases(self, *, is_waking: bool) -> Iterable[Phase]:
        stages = self.contents.stages
        return [stage_of_wait(each, self.wake_order, is_waking=is_waking).phase for each in stages]

    def current_phase(self, *, is_waking: bool) -> Phase:
        return self.awaited_stage(is_waking=is_waking).phase

    def event(self, step: Step, schedule: Key) -> Event | None:
        # Each later stage of one transition would only repeat the Event.
        is_repeat = self.has_stages_left and self.request.word == _REQUESTS.get(step.action)
        if step.action not in _EVENTS or is_repeat:
            return None
        reason, verb = _EVENTS[step.action]
        return Event(reason, "Power", f"Asked to {verb} by schedule {schedule}")

    @classmethod
    def preview_stages(cls, preview: Preview) -> Iterator[StagePreview]:
        rules = preview.rules
        pods = "whatever Pods remain" if rules.options.ignores_pods else "once the Pods are gone"
        minutes = rules.options.lead_time.total_seconds() / 60
        early = f", {minutes:g} min early" if minutes else ""
        groups = _in_manifests(preview) or {(0, CloudStage.DATABASES): []}
        for (order, stage), names in groups.items():
            what = f"Cloud {stage.lower()}" if names else "Any cloud resources that may sleep"
            what += f" of order {order}" if order else ""
            down, up = (stage_of_request(stage, order, is_waking=up) for up in (False, True))
            yield StagePreview(down, f"{what}, {pods}", names)
            yield StagePreview(up, what + early, names)

    @property
    def needs_restoring(self) -> bool:
        return self.is_marked or self._is_woken_by_restore

    def restore_step(self) -> Step:
        return Step(Action.WAKE if self._is_woken_by_restore else Action.UNMARK, self)

    @property
    def _is_woken_by_restore(self) -> bool:
        """Return whether it is to be asked to wake. Every record is emptied, whoever caused it."""
        return self.needs_waking or (self.has_record and self.request.word == ASLEEP)

    @property
    def unfinished_wake(self) -> str:
        return f"{self.pending('asked to wake, but has not')}." if self.is_waking else ""


def _in_manifests(preview: Preview) -> dict[tuple[int, CloudStage], list[tuple[str, Key]]]:
    """Return the cloud objects that a schedule covers, by their wake order and their stage."""
    kinds = {kind.resource: kind for kind in areas.sleeping_kinds()}
    found = defaultdict[tuple[int, CloudStage], list[tuple[str, Key]]](list)
    for obj in preview.objects:
        metadata, kind = obj.metadata, kinds.get(obj.resource)
        if (
            kind
            and preview.covers(metadata.namespace)
            and not preview.rules.excludes(metadata.labels)
        ):
            spec: Any = dict(obj)["spec"]
            order = parse_int32(metadata.annotations.get(WAKE_ORDER)) or 0
            stages = spec.stages if kind.stage is None else [kind.stage] if spec.sleep else []
            for stage in sorted(stages):
                key = Key(metadata.namespace or "default", metadata.name)
                found[order, stage].append((obj.kind, key))
    return found
