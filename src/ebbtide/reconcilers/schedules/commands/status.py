"""This module shows the schedules in `ebbtide status`."""

import sys
from collections.abc import Iterator
from datetime import datetime

from rich.console import Console
from rich.table import Table

from ebbtide.reconcilers.framework.api.conditions import READY, find_condition
from ebbtide.reconcilers.framework.commands.cluster import (
    looks_held,
    operator_leases,
)
from ebbtide.reconcilers.framework.commands.failure import Failure, missing_crd
from ebbtide.reconcilers.framework.commands.sections import StatusSection
from ebbtide.reconcilers.framework.commands.status import attention_lines, list_visible
from ebbtide.reconcilers.framework.commands.terminal import escaped
from ebbtide.reconcilers.framework.formats.times import wall_clock
from ebbtide.reconcilers.power.names import ASLEEP
from ebbtide.reconcilers.schedules.api.calendars import HolidayCalendar
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.api.schedules import (
    CLUSTER_SCHEDULES,
    NAMESPACE_SCHEDULES,
    LightsOutNamespaceSchedule,
    LightsOutSchedule,
)
from ebbtide.reconcilers.schedules.api.status import WorkloadStats
from ebbtide.reconcilers.schedules.commands import status_of_namespaces, status_of_orphans
from ebbtide.reconcilers.schedules.reporting.report import UNREMARKABLE
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Forbidden, NotServed
from ebbtide.watchers.resources import Resource


async def section(client: Client, namespace: str) -> StatusSection:
    """Return the area's part of `ebbtide status`."""
    lines = await status_of_namespaces.overrides(client, namespace)
    lines += attention_lines(await list_visible(client, HolidayCalendar, namespace))
    by_kind, refusals = await _read(client, namespace)
    found = [schedule for each in by_kind.values() for schedule in each or ()]
    if NAMESPACE_SCHEDULES in by_kind:
        keys, sees_all = {each.key for each in found}, CLUSTER_SCHEDULES in by_kind
        lines += await status_of_orphans.lines(
            client, namespace, keys, sees_cluster_schedules=sees_all
        )
    missing = (Failure(missing_crd(kind)) for kind, each in by_kind.items() if each is None)
    schedules = [s for s in found if namespace in ("", s.key.namespace, *s.status.namespaces)]
    unattended = await _unattended(client, schedules)

    def print_tables() -> None:
        for kind in refusals:
            print(f"You may not list {kind.kind}s, so none is shown.", file=sys.stderr)
        if schedules:
            _print(schedules, unattended, namespace)
        elif namespace:
            print(f"No schedule that you can see covers {namespace}.")
        else:
            print("There are no schedules.")

    error = refusals.get(NAMESPACE_SCHEDULES) or next(missing, None)
    return StatusSection(print_tables=print_tables, lines=lines, error=error)


def _print(schedules: list[Schedule], unattended: list[str], namespace: str) -> None:
    now = wall_clock()
    table = Table("SCHEDULE", "STATE", "RECONCILED", "ASLEEP", "NEXT", box=None, pad_edge=False)
    for schedule in schedules:
        table.add_row(*_row(schedule, now))
    console = Console(highlight=False, markup=False, width=None if sys.stdout.isatty() else 250)
    console.print(table)
    if rows := sorted(r for s in schedules for r in status_of_namespaces.rows(s, namespace, now)):
        table = Table(*status_of_namespaces.HEADINGS, box=None, pad_edge=False)
        for row in rows:
            table.add_row(*map(escaped, row))
        console.print("", table)
    notes = [f"{s.key}: {note}" for s in schedules for note in _notes(s, now)]
    notes += [
        f"No operator holds the Lease of the shard {shard}. Unless one runs with "
        "--no-leader-elect, this is only what it last saw, and nothing will sleep or wake."
        for shard in unattended
    ]
    if notes:
        console.print("", *map(escaped, notes), sep="\n", soft_wrap=True)


async def _read(
    client: Client, namespace: str
) -> tuple[dict[Resource, list[Schedule] | None], dict[Resource, Forbidden]]:
    """Return each kind's schedules, or None if it is not installed, and the refused lists."""
    found: dict[Resource, list[Schedule] | None] = {}
    refusals: dict[Resource, Forbidden] = {}
    for model in LightsOutSchedule, LightsOutNamespaceSchedule:
        kind = model.resource
        items = client.items(kind, namespace=namespace if kind.namespaced else "")
        try:
            found[kind] = [Schedule.from_json(model, raw) async for raw in items]
        except NotServed:
            found[kind] = None
        except Forbidden as refusal:
            if not namespace:
                raise
            refusals[kind] = refusal
    return found, refusals


async def _unattended(client: Client, schedules: list[Schedule]) -> list[str]:
    """Return those of the schedules' shards that seem to have no operator."""
    leases = await operator_leases(client, "schedules")
    shards = sorted({schedule.shard for schedule in schedules}) if leases else []
    return [shard for shard in shards if not any(map(looks_held, leases.get(shard, [])))]


def _row(schedule: Schedule, now: datetime) -> list[str]:
    status, stats = schedule.status, schedule.status.workload_stats or WorkloadStats()
    ready = find_condition(status.conditions, READY)
    asleep = stats.deployments_scaled + stats.statefulsets_scaled + stats.cronjobs_suspended
    managed = stats.deployments_managed + stats.statefulsets_managed + stats.cronjobs_managed
    at = status.next_downscale_time if status.state == "Up" else status.next_upscale_time
    coming = status_of_namespaces.next_change(schedule, status.state, at, now)
    if schedule.is_deleting:
        coming = "being deleted"
    elif schedule.rules and schedule.rules.is_suspended:
        coming = "suspended"
    name = str(schedule.key)
    return [
        name,
        status.state or "-",
        ready.status if ready else "-",
        f"{asleep}/{managed}",
        coming,
    ]


def _notes(schedule: Schedule, now: datetime) -> Iterator[str]:
    status, rules = schedule.status, schedule.rules
    remarkable = [c.message for c in status.conditions if c.reason not in UNREMARKABLE]
    yield from dict.fromkeys(remarkable)
    # The first sentence repeats the table. Any more say what is taken over, missing or frozen.
    ready = find_condition(status.conditions, READY)
    if ready and ready.status == "True" and (more := ready.message.partition(". ")[2]):
        yield more
    if ready and ready.message.startswith("Covers 0 "):
        yield "It covers no workload. Check its namespaces and selectors."
    if remarkable and not find_condition(status.conditions, ASLEEP):
        return  # The operator has said why it is not following the timetable.
    due = status.next_downscale_time if status.state == "Up" else status.next_upscale_time
    is_behind = rules and not rules.is_suspended and (due is None or due <= now)
    if rules and not (rules.is_suspended or rules.options.calendars):
        is_behind = rules.timetable.state(now) != status.state
    if is_behind or status.observed_generation != schedule.generation:
        yield "This status is out of date. Is the operator running?"
