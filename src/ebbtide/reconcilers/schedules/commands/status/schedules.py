"""This module shows each schedule in `ebbtide status`."""

from collections.abc import Iterator, Set
from datetime import datetime

from ebbtide.reconcilers.framework.api.conditions import READY, find_condition
from ebbtide.reconcilers.framework.commands.status import as_data
from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.power.names import ASLEEP
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.api.status import WorkloadStats
from ebbtide.reconcilers.schedules.commands.status.namespaces import next_change
from ebbtide.watchers.resources import Json

HEADINGS = "SCHEDULE", "STATE", "READY", "ASLEEP", "NEXT"
#: These reasons say no more than the states of the schedule and its namespaces do.
_UNREMARKABLE = frozenset(
    {
        "ReconcileSucceeded",
        "Asleep",
        "Ready",
        "DueAwake",
        "DueAsleep",
        "SleepOverride",
        "DependantAwake",
        "NoAutoWake",
        "LeftRunning",
    }
)
#: What these reasons say is in the SleepStatus of each namespace too.
_OF_NAMESPACES = frozenset(
    {
        "NotReady",
        "GoingToSleep",
        "GracePeriod",
        "KeptAwake",
        "WaitingForDependency",
        "DownscalerAnnotation",
        "InvalidAnnotation",
        "DependencyTimeout",
    }
)


def row(schedule: Schedule, now: datetime) -> list[str]:
    status, (asleep, managed) = schedule.status, _counts(schedule)
    ready, coming = find_condition(status.conditions, READY), "-"
    if schedule.is_deleting:
        coming = "being deleted"
    elif schedule.rules and schedule.rules.is_suspended:
        coming = "suspended"
    elif schedule.rules and status.state:
        coming = next_change(_next_time(schedule), now, is_awake=status.state == "Up")
    return [
        str(schedule.id),
        status.state or "-",
        ready.status if ready else "-",
        f"{asleep}/{managed}",
        coming,
    ]


def entry(schedule: Schedule) -> Json:
    """Return a schedule's entry in the JSON output."""
    (asleep, managed), at = _counts(schedule), _next_time(schedule)
    return as_data(schedule) | {
        "state": schedule.status.state,
        "suspended": bool(schedule.rules and schedule.rules.is_suspended),
        "nextChangeTime": format_time(at) if at else None,
        "workloads": managed,
        "workloadsAsleep": asleep,
        "namespaces": [schedule.key.namespace]
        if schedule.key.namespace
        else schedule.status.namespaces,
        "takenOverNamespaces": schedule.status.taken_over_namespaces,
    }


def notes(
    schedule: Schedule, existing: Set[str] | None, shown: Set[str], now: datetime
) -> Iterator[str]:
    """Yield what needs attention, without what the SleepStatuses of the `shown` namespaces say.

    `existing` has every namespace, if the user may list them.
    """
    status, rules = schedule.status, schedule.rules
    is_shown = not shown.isdisjoint([schedule.key.namespace, *status.namespaces])
    skipped = _UNREMARKABLE | _OF_NAMESPACES if is_shown else _UNREMARKABLE
    remarkable = [c.message for c in status.conditions if c.reason not in skipped]
    yield from dict.fromkeys(remarkable)
    if remarkable and not find_condition(status.conditions, ASLEEP):
        return  # The operator has said why it is not following the timetable.
    if rules:
        yield from (f"{warning}." for warning in rules.warnings)
    if missing := [name for name in status.namespaces if existing and name not in existing]:
        yield f"No such namespace: {listing(missing, separator=', ')}."
    if find_condition(status.conditions, ASLEEP) and not _counts(schedule)[1]:
        yield "It covers no workload. Check its namespaces and selectors."
    if status.observed_generation != schedule.generation or _is_behind(schedule, now):
        yield "This status is out of date. Is the operator running?"


def _is_behind(schedule: Schedule, now: datetime) -> bool:
    if (rules := schedule.rules) is None or rules.is_suspended:
        return False
    if not rules.options.calendars:
        return rules.timetable.state(now) != schedule.status.state
    due = _next_time(schedule)
    return due is not None and due <= now


def _next_time(schedule: Schedule) -> datetime | None:
    status = schedule.status
    return status.next_downscale_time if status.state == "Up" else status.next_upscale_time


def _counts(schedule: Schedule) -> tuple[int, int]:
    """Return how many of a schedule's workloads are asleep, and how many it covers."""
    stats = schedule.status.workload_stats or WorkloadStats()
    return (
        stats.deployments_scaled + stats.statefulsets_scaled + stats.cronjobs_suspended,
        stats.deployments_managed + stats.statefulsets_managed + stats.cronjobs_managed,
    )
