"""This module stops and starts other areas' cloud objects, the last to sleep and first to wake.

A schedule asks by setting the power annotation, and the object's own area answers in the status.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import ClassVar, Self

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.api.metadata import PAUSED, is_true
from ebbtide.reconcilers.framework.formats.times import format_time, parse_time
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.runtime.events import Event
from ebbtide.reconcilers.power.kinds import SleepingKind
from ebbtide.reconcilers.power.names import POWER
from ebbtide.reconcilers.schedules.planning.context import PlanContext
from ebbtide.reconcilers.schedules.planning.coverage import Scope
from ebbtide.reconcilers.schedules.planning.night import Night
from ebbtide.reconcilers.schedules.planning.plan import StoppedResource, Topic
from ebbtide.reconcilers.schedules.planning.pods import CLOSE_POLL, IDLE_POLL, OPEN_POLL
from ebbtide.reconcilers.schedules.planning.stages import Barrier, Phase, Stage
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
from ebbtide.reconcilers.schedules.targets.workloads import Workload
from ebbtide.reconcilers.schedules.timetable.periods import Period
from ebbtide.reconcilers.schedules.timetable.windows import DueState
from ebbtide.watchers.formats.managedfields import field_path
from ebbtide.watchers.resources import Json, Key, Resource, identity

ASLEEP, AWAKE = "asleep", "awake"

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
    #: This is the first word of the latest request, or empty.
    word: str
    #: A schedule made that request at this time. It is None if a person wrote the bare word.
    asked_at: datetime | None
    #: Its area has copied that request to the status.
    has_arrived: bool
    #: This says why it is not Ready, and is empty if it is.
    trouble: str
    #: Its savings are counted in this unit, and it stands for `size` of them.
    unit: str
    size: int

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
            may_sleep=bool(raw["spec"].get("sleep")),
            is_paused=is_true(annotations.get(PAUSED)),
            is_deleting="deletionTimestamp" in metadata,
            word=power.partition(" ")[0],
            asked_at=parse_time(power.rpartition(" ")[2]),
            has_arrived=status.get("power") == power,
            trouble=next(faults, ""),
            unit=kind.unit,
            size=len(status.get(kind.listed_in, ())) if kind.listed_in else 1,
        )

    @property
    def is_asleep_by_schedule(self) -> bool:
        """Return whether a schedule put it to sleep. No schedule wakes what a person did."""
        return self.word == ASLEEP and self.asked_at is not None

    @property
    def is_waking(self) -> bool:
        """Return whether a schedule has asked it to wake, and its area has yet to answer."""
        is_asked = self.word == AWAKE and self.asked_at is not None
        return is_asked and self.may_sleep and not (self.has_arrived or self.is_deleting)

    @property
    def why_not_ready(self) -> str:
        if self.is_waking:
            return self.trouble or "it is still starting"
        return "it is asleep" if self.is_asleep_by_schedule else ""

    def pending(self, what: str) -> str:
        """Return a clause that says what it is still doing, with any trouble that it has."""
        return f"{self} is {what}" + (f" ({self.trouble})" if self.trouble else "")

    # Deciding

    def is_covered_by(self, scope: Scope) -> bool:
        is_here = self.key.namespace in scope.namespaces
        return is_here and self.may_sleep and not scope.rules.excludes(self.labels)

    @classmethod
    def decide_in(cls, ctx: PlanContext, namespace: str, steps: dict[str, Step]) -> None:
        planner = _CloudPlanner(ctx, namespace)
        steps |= {step.target.uid: step for step in planner.steps(steps.values())}
        # The namespace is no longer covered or due awake, so no condition would tell of this.
        if planner.overdue and namespace not in ctx.plan.up:
            warning = "WakeTimeout", f"Woken although {listing(planner.overdue)}."
            waking = (step for step in steps.values() if step.is_scaling and step.is_waking)
            steps |= {step.target.uid: replace(step, warning=warning) for step in waking}

    # Writing

    def patch(self, step: Step, now: datetime, by: str) -> Json:
        word = _REQUESTS.get(step.action)
        request = {POWER: f"{word} {by} {format_time(now)}"} if word else {}
        return marks.patch(annotations=step.owner_mark | request)

    # Reporting and restoring

    def event(self, step: Step, schedule: Key) -> Event | None:
        if step.action not in _EVENTS:
            return None
        reason, verb = _EVENTS[step.action]
        return Event(reason, "Power", f"Asked to {verb} by schedule {schedule}")

    @classmethod
    def preview_stages(cls, preview: Preview) -> Iterator[StagePreview]:
        rules, kinds = preview.rules, {kind.resource for kind in areas.sleeping_kinds()}
        names = [
            (obj.kind, Key(obj.metadata.namespace or "default", obj.metadata.name))
            for obj in preview.objects
            if obj.resource in kinds
            and obj.model_dump(include={"spec": {"sleep"}})["spec"]["sleep"]
            and preview.covers(obj.metadata.namespace)
            and not rules.excludes(obj.metadata.labels)
        ]
        what = "Cloud resources" if names else "Any cloud resources with spec.sleep"
        pods = "whatever Pods remain" if rules.options.ignores_pods else "once the Pods are gone"
        yield StagePreview(Stage(cls.sleep_phase), f"{what}, {pods}", names)
        if minutes := rules.options.lead_time.total_seconds() / 60:
            what += f", {minutes:g} min early"
        yield StagePreview(Stage(cls.wake_phase), what, names)

    @property
    def needs_restoring(self) -> bool:
        return self.is_marked or self.is_asleep_by_schedule

    def restore_step(self) -> Step:
        return Step(Action.WAKE if self.is_asleep_by_schedule else Action.UNMARK, self)

    @property
    def unfinished_wake(self) -> str:
        return f"{self.pending('asked to wake, but has not')}." if self.is_waking else ""


class _CloudPlanner:
    """This decides about the cloud objects of one namespace."""

    def __init__(self, ctx: PlanContext, namespace: str) -> None:
        self._ctx = ctx
        self._plan = ctx.plan
        self._namespace = namespace
        self._has_barrier = False
        #: These clauses describe the objects that workloads no longer wait for.
        self.overdue: list[str] = []
        self._all = ctx.inventory.targets_in(CloudTarget, namespace)
        self._covered = [
            each for each in self._all if ctx.covers(each) and ctx.claims.may_change(each)
        ]

    def steps(self, earlier: Iterable[Step]) -> list[Step]:
        """Return the steps. `earlier` is what has been decided about the rest of the namespace."""
        ctx = self._ctx
        covered = {each.uid for each in self._covered}
        steps = [self._wake_or_hand_over(each) for each in self._all if each.uid not in covered]
        period, night = ctx.period_in(self._namespace), ctx.night_in(self._namespace)
        if ctx.scope and period and self._covered:
            steps += self._follow(ctx.scope, night, earlier)
        for each in self._all:
            if each.is_waking:
                self._await(each, period)
            elif period and not night and each.is_asleep_by_schedule and each.may_sleep:
                self._await_another(each, period)
        return list(filter(None, steps))

    def _wake_or_hand_over(self, resource: CloudTarget) -> Step | None:
        if not self._ctx.claims.owns(resource):
            return None
        successor = self._ctx.claims.successor(resource)
        return Step(Action.CLAIM, resource, successor) if successor else self._wake(resource)

    def _follow(
        self, scope: Scope, night: Night | None, earlier: Iterable[Step]
    ) -> list[Step | None]:
        lead_time = self._ctx.options.lead_time
        if self._namespace in self._plan.left_alone and not self._is_woken_by_hand():
            return []
        if night is None:
            return [self._by_day(each) for each in self._covered]
        if not self._ctx.is_before(scope.next_wake(self._namespace, self._ctx.now) - lead_time):
            for each in self._covered:
                self._add_notice(Topic.LEAD_TIME, f"{each} is started ahead of the upscale")
            return [self._wake(each) for each in self._covered]

        users = self._users(earlier) + self._other_schedules(scope)
        if not users:
            steps = [self._at_night(scope, night, each) for each in self._covered]
            is_stopping = any(step and step.action is Action.SLEEP for step in steps)
            if is_stopping and not self._has_barrier and self._namespace in self._plan.scaled_down:
                self._plan.needs_pods(self._namespace, CLOSE_POLL)
            return steps
        names = listing(self._covered, separator=", ")
        verb = "is" if len(self._covered) == 1 else "are"
        self._add_notice(
            Topic.KEPT_AWAKE,
            f"{names} {verb} kept awake by {listing(users, separator=', ')}",
            self._covered[0],
        )
        return [self._wake(each) if each.is_asleep_by_schedule else None for each in self._covered]

    def _is_woken_by_hand(self) -> bool:
        """Return whether somebody has scaled up a workload that may need the cloud resources."""
        workloads = self._ctx.inventory.targets_in(Workload, self._namespace)
        return any(each.is_yet_to_sleep and self._ctx.covers(each) for each in workloads)

    def _by_day(self, resource: CloudTarget) -> Step | None:
        if resource.word == ASLEEP and not resource.is_asleep_by_schedule:
            text = f"{resource} was put to sleep by hand, and stays so until {POWER} is changed"
            self._add_notice(Topic.UNREADY, text, resource)
        return self._wake(resource)

    def _wake(self, resource: CloudTarget) -> Step | None:
        if resource.is_asleep_by_schedule:
            return Step(Action.WAKE, resource, wait=self._ctx.options.wake_timeout)
        return Step(Action.UNMARK, resource) if resource.is_marked else None

    def _at_night(self, scope: Scope, night: Night, resource: CloudTarget) -> Step | None:
        ctx = self._ctx
        if resource.word == ASLEEP:
            if resource.is_asleep_by_schedule and ctx.claims.needs_new_claim(resource, scope.claim):
                return Step(Action.CLAIM, resource, scope.claim)
            if not resource.has_arrived:
                self._add_notice(Topic.STOPPING, resource.pending("still stopping"), resource)
            elif resource.is_asleep_by_schedule:
                stopped = StoppedResource(self._namespace, resource.unit, resource.size)
                self._plan.stopped.append(stopped)
            return None
        if resource.is_paused:
            self._add_notice(Topic.KEPT_AWAKE, f"{resource} is paused", resource)
            return None
        if resource.is_marked and resource.word == AWAKE:
            self._add_notice(Topic.KEPT_AWAKE, f"{resource} was woken by hand", resource)
            return None
        # Otherwise a Job that runs every few minutes would stop and start it all night.
        woken, grace = resource.asked_at, ctx.options.grace_period
        if woken and night.began < woken and ctx.is_within(woken, grace):
            text = f"{resource} was needed tonight, and runs until {format_time(woken + grace)}"
            self._add_notice(Topic.KEPT_AWAKE, text, resource)
            return None
        return Step(Action.SLEEP, resource, scope.claim)

    def _users(self, earlier: Iterable[Step]) -> list[str]:
        """Name the Pods that keep the cloud resources up or bring them back, or their workloads."""
        scaling = {step.target.uid: step.action for step in earlier if step.is_scaling}
        heeds_pods = not self._ctx.options.ignores_pods
        running = [
            str(workload)
            for workload in self._ctx.inventory.targets_in(Workload, self._namespace)
            if heeds_pods and workload.has_pods and _will_run(workload, scaling.get(workload.uid))
        ]
        if self._namespace in self._plan.scaled_down:
            return self._remaining_pods(is_explained=bool(running)) or running
        # A sleep that fails keeps no stage waiting by itself, but its Pods are still there.
        if heeds_pods and Action.SLEEP in scaling.values():
            self._add_barrier("The workloads are going to sleep")
        return running

    def _remaining_pods(self, *, is_explained: bool) -> list[str]:
        """Name the Pods that still run, and add a barrier for those that are only ending."""
        ctx, namespace = self._ctx, self._namespace
        self._plan.needs_pods(namespace, IDLE_POLL)
        is_up = any(each.word != ASLEEP for each in self._covered)
        if (summary := ctx.inventory.pods.get(namespace)) is None:
            if is_up:
                self._add_barrier("The Pods have yet to be looked at")
            return []
        stuck = set(summary.stuck(ctx.now))
        remaining, ending, error = (
            summary.running,
            [name for name, _ in summary.ending],
            summary.error,
        )
        if ctx.options.ignores_pods:
            remaining, ending, error = (), [name for name in ending if name not in stuck], ""
        if is_up and error:
            self._add_barrier(f"The Pods in {namespace} cannot be listed: {error}")
        elif is_up and ending:
            self._add_barrier(f"Pods are ending in {namespace}: {listing(ending, separator=', ')}")
        if is_up and not is_explained and (remaining or ending or error):
            self._plan.needs_pods(
                namespace, OPEN_POLL if remaining or stuck or error else CLOSE_POLL
            )
        return [f"Pod {namespace}/{name}" for name in remaining]

    def _other_schedules(self, scope: Scope) -> list[str]:
        """Name the schedules that share the namespace and are Up, as their workloads need it."""
        ctx, found = self._ctx, []
        for other in ctx.coverage.scopes_in(self._namespace):
            if other.claim != scope.claim and other.is_acting:
                period = other.timetable_in(self._namespace, ctx.now).period(ctx.now)
                start = period.next_upscale - other.rules.options.lead_time
                self._plan.deadlines.append(period.next_firing)
                if period.state is DueState.UP or not ctx.is_before(start):
                    found.append(f"the schedule {other.claim.key}")
        return found

    def _await(self, resource: CloudTarget, period: Period | None) -> None:
        assert resource.asked_at is not None
        since = resource.asked_at
        if period and self._namespace in self._plan.up and since < period.last_upscale:
            # The lead time comes on top of the timeout.
            since = min(period.last_upscale, since + self._ctx.options.lead_time)
        self._wait(resource, resource.pending("still starting"), since)

    def _await_another(self, resource: CloudTarget, period: Period) -> None:
        if resource.claim and not self._ctx.claims.may_change(resource):
            self._wait(
                resource,
                f"{resource} belongs to schedule {resource.claim.key}",
                period.last_upscale,
            )

    def _wait(self, resource: CloudTarget, what: str, since: datetime) -> None:
        """Keep the workloads waiting for a cloud resource, until the wake timeout has passed."""
        is_due = self._namespace in self._plan.up
        if is_due:
            self._add_notice(Topic.UNREADY, what, resource)
        if self._ctx.is_within(since, self._ctx.options.wake_timeout):
            self._plan.barriers.append(
                Barrier(self._namespace, Stage(Phase.START_CLOUD), what, resource)
            )
            return
        self.overdue.append(what)
        if is_due:
            self._add_notice(Topic.OVERDUE, what)

    def _add_barrier(self, what: str) -> None:
        self._has_barrier = True
        self._plan.barriers.append(Barrier(self._namespace, Stage(Phase.AWAIT_PODS), what))

    def _add_notice(self, topic: Topic, text: str, regarding: CloudTarget | None = None) -> None:
        self._plan.add_notice(topic, self._namespace, text, regarding)


def _will_run(workload: Workload, action: Action | None) -> bool:
    return action is Action.WAKE or (action is None and workload.replicas > 0)
