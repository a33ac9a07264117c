"""This module shows each namespace, and what moves its timetable, in `ebbtide status`."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from ebbtide.reconcilers.framework.api.conditions import READY, find_condition
from ebbtide.reconcilers.power.names import ASLEEP
from ebbtide.reconcilers.schedules.api.overrides import OVERRIDES, Override, SleepOverride
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.api.status import OVERRIDDEN
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Forbidden, NotServed

HEADINGS = "NAMESPACE", "STATE", "REASON", "NEXT", "WAITING FOR"


def rows(schedule: Schedule, only: str, now: datetime) -> Iterator[list[str]]:
    """Yield a row for each namespace of a schedule, or for `only` that one if it is given."""
    status = schedule.status
    if not (status.state and find_condition(status.conditions, ASLEEP)):
        return  # It is not following its timetable, and says why.
    outlook = status.outlook
    exceptions = {each.name: each for each in outlook.exceptions} if outlook else {}
    usual = (
        f"holiday {outlook.holiday}"
        if outlook and outlook.holiday
        else f"schedule {schedule.key.name}"
    )
    for name in [schedule.key.namespace] if schedule.key.namespace else status.namespaces:
        if only not in ("", name):
            continue
        if own := exceptions.get(name):
            reason = f"{own.reason.lower()} {own.cause or schedule.key.name}"
            change = next_change(schedule, own.state, own.next_change_time, now)
            yield [name, own.state, reason, change, own.waiting_for or "-"]
        elif outlook or not find_condition(status.conditions, OVERRIDDEN):
            at = status.next_downscale_time if status.state == "Up" else status.next_upscale_time
            waiting = "-" if outlook else "?"  # lightsout's CRD drops the outlook.
            yield [name, status.state, usual, next_change(schedule, status.state, at, now), waiting]


def next_change(schedule: Schedule, state: str | None, at: datetime | None, now: datetime) -> str:
    if not (schedule.rules and at):
        return "-"
    local = at.astimezone(schedule.rules.timetable.upscale.zone)
    verb = "sleeps" if state == "Up" else "wakes"
    return f"{verb} {local:%a %d %b %H:%M %Z} ({_countdown(at, now)})"


def _countdown(at: datetime, now: datetime) -> str:
    if at < now:
        return "overdue"
    hours, minutes = divmod(int((at - now).total_seconds()) // 60, 60)
    if not (hours or minutes):
        return "in under a minute"
    return f"in {hours // 24}d" if hours >= 48 else f"in {hours}h{minutes:02}m"


async def overrides(client: Client, namespace: str) -> list[str]:
    """Return each override's own message, which a team can read without the schedule."""
    lines = []
    with suppress(NotServed, Forbidden):
        async for raw in client.items(OVERRIDES, namespace=namespace):
            override = Override.from_json(SleepOverride, raw)
            ready = find_condition(override.status.conditions, READY)
            if override.status.phase != "Expired":
                why = f" ({override.spec.reason})" if override.spec and override.spec.reason else ""
                lines.append(
                    f"{override}{why}: {ready.message if ready else 'No operator has seen it yet.'}"
                )
    return lines
