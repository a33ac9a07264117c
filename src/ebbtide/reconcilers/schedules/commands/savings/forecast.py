"""This module works out what some policies would put to sleep in a cluster, and for how long."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from ebbtide.reconcilers.power.machines import machine
from ebbtide.reconcilers.schedules.api.ledgers import LedgerMonth
from ebbtide.reconcilers.schedules.api.rules import ScheduleRules
from ebbtide.reconcilers.schedules.planning.coverage import SYSTEM_NAMESPACES, Coverage, Scope
from ebbtide.reconcilers.schedules.savings.ledger import plus, sleeping_of
from ebbtide.reconcilers.schedules.savings.months import Month
from ebbtide.reconcilers.schedules.targets.cloud import CloudTarget
from ebbtide.reconcilers.schedules.targets.workload_parts.requests import ResourceRequests
from ebbtide.reconcilers.schedules.targets.workloads import Workload
from ebbtide.reconcilers.schedules.timetable.periods import Timetable
from ebbtide.reconcilers.schedules.timetable.windows import DueState
from ebbtide.watchers.namespaces import Namespace
from ebbtide.watchers.resources import Object

#: The needs of dependants are known only a little further ahead than this.
STEP = timedelta(days=7)


class Candidate(NamedTuple):
    """A Candidate is a workload, with what each of its Pods requests and its HPA's minimum."""

    workload: Workload
    requests: ResourceRequests
    hpa_minimum: int = 0


class LeftOut(NamedTuple):
    obj: Object
    reason: str


@dataclass
class Forecast:
    """A Forecast says what would happen to one namespace in a month."""

    namespace: Namespace
    scope: Scope | None = None
    #: This says why nothing in the namespace would sleep, if that is so.
    reason: str = ""
    sleeping: list[Object] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    entry: LedgerMonth | None = None


def forecast(
    namespace: Namespace,
    candidates: Sequence[Candidate],
    cloud: Sequence[CloudTarget],
    coverage: Coverage,
    month: Month,
) -> Forecast:
    name = namespace.key.name
    if (scope := next(iter(coverage.scopes_in(name)), None)) is None:
        is_system = name in SYSTEM_NAMESPACES
        reason = "it is a system namespace" if is_system else "no policy in the files chooses it"
        return Forecast(namespace, reason=reason)
    if not scope.is_acting:
        return Forecast(namespace, scope, "its policy is suspended or paused")
    if not (candidates or cloud):
        return Forecast(namespace, scope, "it has no workloads")
    if not (seconds := _seconds_asleep(scope, name, month)):
        return Forecast(namespace, scope, "its hours or its dependants keep it awake all month")

    found = Forecast(namespace, scope)
    millicores, millibytes, machines = 0, 0, Counter[str]()
    for workload, requests, hpa_minimum in candidates:
        fewer = workload.daytime_replicas - workload.floor_under(hpa_minimum)
        reason = workload.why_left_out(scope.rules)
        if reason or fewer <= 0:
            found.left_out.append(LeftOut(workload, reason or "its HPA keeps its replicas"))
            continue
        found.sleeping.append(workload)
        millicores += fewer * requests.millicores
        millibytes += fewer * requests.millibytes
        machines[machine("node", None)] += fewer * workload.is_machines
    for each in cloud:
        if reason := _why_left_out(each, scope.rules):
            found.left_out.append(LeftOut(each, reason))
        else:
            found.sleeping.append(each)
    if found.sleeping:
        found.entry = plus(
            LedgerMonth(), sleeping_of(millicores, millibytes, machines), seconds, namespace.labels
        )
        found.entry = _with_cloud(found, found.entry, scope, month)
    return found


def _why_left_out(target: CloudTarget, rules: ScheduleRules) -> str:
    if not target.may_sleep:
        return "it has no spec.sleep, or is off already"
    return "excludeLabels matches it" if rules.excludes(target.labels) else ""


def _with_cloud(found: Forecast, entry: LedgerMonth, scope: Scope, month: Month) -> LedgerMonth:
    """Add the cloud's machines, each of whose nights is shorter by the lead time."""
    seconds = _seconds_asleep(scope, found.namespace.key.name, month, scope.rules.options.lead_time)
    machines = Counter(entry.machine_seconds)
    for each in found.sleeping:
        if isinstance(each, CloudTarget):
            machines.update({key: n * seconds for key, n in each.contents.machines.items()})
    return entry.model_copy(update={"machine_seconds": dict(machines)})


def _seconds_asleep(
    scope: Scope, namespace: str, month: Month, lead_time: timedelta = timedelta()
) -> int:
    return sum(
        _asleep(
            scope.timetable_in(namespace, start), start, min(start + STEP, month.end), lead_time
        )
        for start in _steps(month)
    )


def _steps(month: Month) -> Iterator[datetime]:
    start = month.start
    while start < month.end:
        yield start
        start += STEP


@lru_cache(maxsize=1024)  # Most namespaces of one policy have the same timetable.
def _asleep(timetable: Timetable, start: datetime, end: datetime, lead_time: timedelta) -> int:
    nights = (s for s in timetable.spans(start, end + lead_time) if s.state is DueState.DOWN)
    return sum(max(0, int((each.end - lead_time - each.start).total_seconds())) for each in nights)
