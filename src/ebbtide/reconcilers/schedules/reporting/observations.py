"""This module sums up what one reconcile of a schedule has seen of each of its namespaces.

An observation is made for every namespace in every reconcile, so it is cheap to build and compare.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import NamedTuple, Self

from ebbtide.reconcilers.schedules.api.rules import Schedule, ScheduleRules
from ebbtide.reconcilers.schedules.api.sleepstatus import (
    MOST_BLOCKERS,
    MOST_LISTED,
    CloudObjectCounts,
    CloudResourceCounts,
    Goal,
    Inactivity,
)
from ebbtide.reconcilers.schedules.planning.coverage import Scope
from ebbtide.reconcilers.schedules.planning.inventory import Inventory
from ebbtide.reconcilers.schedules.planning.plan import Plan, Topic
from ebbtide.reconcilers.schedules.planning.stages import Phase
from ebbtide.reconcilers.schedules.records.marks import Claim
from ebbtide.reconcilers.schedules.reporting.progress import NamespaceProgress, Wait
from ebbtide.reconcilers.schedules.targets.cloud import CloudTarget
from ebbtide.reconcilers.schedules.targets.workloads import Workload, WorkloadSummary
from ebbtide.reconcilers.schedules.timetable.periods import Period, Timetable
from ebbtide.reconcilers.schedules.timetable.wallclock import LONG_AGO, NEVER
from ebbtide.reconcilers.schedules.timetable.windows import DueState, Window

#: A team can act on notices with these topics.
_WARNINGS = (
    Topic.MISTAKE,
    Topic.UNMIGRATED,
    Topic.DATA_LOSS,
    Topic.EVICTION_BLOCKED,
    Topic.DEPENDENCY_OVERDUE,
    Topic.CLOUD_WARNING,
)


class ObservedWait(NamedTuple):
    """This is a Wait that only names its object, so that an old version of it can be freed."""

    message: str
    phase: Phase
    kind: str = ""
    name: str = ""
    is_queued: bool = False

    @classmethod
    def of(cls, wait: Wait) -> Self:
        obj = wait.regarding
        kind, name = (obj.resource.kind, obj.key.name) if obj else ("", "")
        return cls(str(wait), wait.phase, kind, name, wait.is_queued)


@dataclass(frozen=True, slots=True, kw_only=True)
class Observation:
    """An Observation is one namespace as one reconcile has left it."""

    claim: Claim
    #: The namespace is in this state or on its way there. None means that nothing tells.
    goal: Goal | None
    is_settled: bool = True
    #: This holiday, override or dependant decides the state, if any does.
    window: Window | None = None
    #: The state follows from what people have scaled, and not from the schedule.
    is_manual: bool = False
    inactivity: Inactivity | None = None
    next_change: datetime = NEVER
    #: The namespace goes through these phases on its way to that state.
    phases: frozenset[Phase] = frozenset()
    #: The earliest phase with something left to do is this one.
    current: Phase | None = None
    waits: tuple[ObservedWait, ...] = ()
    warnings: tuple[str, ...] = ()
    cloud_resources: CloudResourceCounts | None = None
    depends_on: frozenset[str] = frozenset()
    #: These two are None for a schedule that changes nothing. The timetable includes the holidays,
    #: the overrides and the needs of dependants.
    rules: ScheduleRules | None = None
    timetable: Timetable | None = None
    #: By the timetable, the state has been due since this time.
    due: datetime = field(default=LONG_AGO, compare=False)

    @property
    def on_demand(self) -> ScheduleRules | None:
        """Return the policy's rules, if requests or idleness can change the namespace's state."""
        return self.rules if self.rules and self.rules.options.is_on_demand else None


class Sighting(NamedTuple):
    """A Sighting is an observation with the times of the reconcile that made it."""

    observation: Observation
    began: datetime
    ended: datetime
    #: The schedule has put something in the namespace to sleep, or woken it, since the last one.
    has_acted: bool = False


def of_active(
    scope: Scope, period: Period, plan: Plan, progress: NamespaceProgress, now: datetime
) -> Iterator[tuple[str, Observation]]:
    """Yield each namespace of a schedule that follows its timetable, with its observation."""
    warnings = defaultdict[str, list[str]](list)
    for notice in plan.notices:
        if notice.topic in _WARNINGS:
            warnings[notice.namespace].append(notice.text)
    for namespace in scope.namespaces:
        own, waits = plan.periods.get(namespace, period), progress.waiting.get(namespace, [])
        is_awake, is_manual = own.state is DueState.UP, False
        if namespace in plan.left_alone:
            managed = plan.summary(WorkloadSummary).managed_in[namespace]
            is_awake = is_manual = any(each.is_yet_to_sleep for each in managed)
        next_change = own.next_opposite
        if not (is_awake or scope.rules.options.wakes_by_hours):
            next_change = scope.next_wake(namespace, now)
        pending = (progress.unready if is_awake else progress.scaling_down).get(namespace, ())
        causes = [each for each in waits if not each.is_queued]
        yield (
            namespace,
            Observation(
                claim=scope.claim,
                goal="Awake" if is_awake else "Asleep",
                is_settled=not pending,
                window=own.window,
                is_manual=is_manual,
                next_change=next_change,
                phases=_phases(scope, namespace, is_waking=is_awake),
                current=min((each.phase for each in pending), default=None),
                waits=tuple(map(ObservedWait.of, (causes or waits)[:MOST_BLOCKERS])),
                warnings=tuple(warnings.get(namespace, ())[:MOST_BLOCKERS]),
                cloud_resources=_count_cloud_resources(scope, namespace),
                depends_on=scope.dependencies.required_by(namespace),
                rules=scope.rules,
                timetable=scope.timetable_in(namespace, now),
                due=own.last_upscale if is_awake else own.last_downscale,
            ),
        )


def of_inactive(
    schedule: Schedule, inactivity: Inactivity, namespace: str, inventory: Inventory
) -> Observation:
    """Return the observation of a namespace whose schedule changes nothing, from the marks."""
    workloads = inventory.targets_in(Workload, namespace)
    goal: Goal | None = None
    if any(each.is_asleep for each in workloads):
        goal = "Asleep"
    elif any(each.is_running for each in workloads):
        goal = "Awake"
    return Observation(claim=schedule.claim, goal=goal, is_manual=True, inactivity=inactivity)


def _phases(scope: Scope, namespace: str, *, is_waking: bool) -> frozenset[Phase]:
    """Return the phases in which a namespace has something to change or to wait for."""
    inventory, dependencies = scope.inventory, scope.dependencies
    phases = {Phase.START_WORKLOADS if is_waking else Phase.STOP_WORKLOADS}
    if scope.rules.argo_cd or scope.rules.flux_cd:
        phases.add(Phase.RESUME_GITOPS if is_waking else Phase.SUSPEND_GITOPS)
    for phase in Phase.STOP_CUSTOM, Phase.STOP_CLOUD:
        for target in inventory.sleeping_in_phase(phase, namespace):
            if target.is_covered_by(scope):
                phases.update(target.phases(is_waking=is_waking))
    if is_waking and dependencies.required_by(namespace):
        phases.add(Phase.AWAIT_DEPENDENCIES)
    if not is_waking and dependencies.dependants_of(namespace):
        phases.add(Phase.AWAIT_DEPENDANTS)
    return frozenset(phases)


def _count_cloud_resources(scope: Scope, namespace: str) -> CloudResourceCounts | None:
    objects = scope.inventory.targets_in(CloudTarget, namespace)
    if not (covered := [each for each in objects if each.is_covered_by(scope)]):
        return None
    covered.sort(key=str)
    contents = [each.contents for each in covered]
    return CloudResourceCounts(
        total=sum(each.total for each in contents),
        asleep=sum(each.asleep for each in contents),
        skipped=sum(each.skipped for each in contents),
        objects=[
            CloudObjectCounts(
                kind=each.resource.kind,
                name=each.key.name,
                total=each.contents.total,
                asleep=each.contents.asleep,
                skipped=each.contents.skipped,
                machines=dict(islice(each.contents.machines.items(), MOST_LISTED)),
            )
            for each in covered[:MOST_LISTED]
        ],
    )
