"""This module delays sleep or waking while a cache that could change the plan is unreadable."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from ebbtide.reconcilers.schedules.planning.context import PlanContext
from ebbtide.reconcilers.schedules.planning.plan import Topic
from ebbtide.reconcilers.schedules.planning.stages import Barrier, Phase, Stage
from ebbtide.watchers.resources import Key

#: No event tells that a failing watch has recovered, so the schedule looks this often.
POLL = timedelta(seconds=2)
#: A wake-up waits this long for a new HolidayCalendar to list its holidays.
NEW_CALENDAR_TIMEOUT = timedelta(minutes=1)


def add_cache_barriers(ctx: PlanContext) -> None:
    """Add barriers to the plan, ahead of every stage of the steps that must not be taken yet.

    Nothing goes to sleep while a kind that could keep it awake cannot be read. Nothing wakes,
    for up to the wake timeout, while a kind that could come first is still unknown.
    """
    plan, unreadable = ctx.plan, ctx.inventory.unreadable()
    against_sleep = [each for each in unreadable if each.can_keep_awake]
    against_waking = list(_not_yet_known(ctx))
    if not (against_sleep or against_waking):
        return
    for namespace in plan.namespaces_with_steps(is_waking=False) if against_sleep else ():
        what = f"Nothing is put to sleep while {against_sleep[0].cause}"
        plan.barriers.append(Barrier(namespace, Stage(Phase.READ_BEFORE_SLEEP), what))
    if plan.barriers and any(each.is_out_of_date for each in against_sleep):
        plan.deadlines.append(ctx.now + POLL)
    for cause, since, timeout in against_waking:
        is_waiting = ctx.is_within(since, timeout)
        for namespace in plan.namespaces_with_steps(is_waking=True) if is_waiting else ():
            what = f"Nothing is woken yet because {cause}"
            plan.barriers.append(Barrier(namespace, Stage(Phase.READ_BEFORE_WAKING), what))
            if namespace in plan.up:
                plan.add_notice(Topic.UNREADY, namespace, what)


def _not_yet_known(ctx: PlanContext) -> Iterator[tuple[str, datetime, timedelta]]:
    """Yield the cause, the start and the longest length of each wait for a cache or a calendar."""
    inventory, options = ctx.inventory, ctx.options
    entries = ctx.rules.entries if ctx.rules else ()
    for each in inventory.unreadable():
        is_named = any(entry.names(each.resource) for entry in entries)
        is_named |= each.lists_holidays and bool(options.calendars)
        if each.unknown_since and (each.precedes_workloads or is_named):
            yield each.cause, each.unknown_since, options.wake_timeout
    for name in options.calendars:
        calendar = inventory.calendars.get(Key("", name))
        if calendar and not calendar.status.conditions:
            yield f"{calendar} has yet to list its holidays", calendar.created, NEW_CALENDAR_TIMEOUT
