"""This module works out when the overrides end for which a user gives no time."""

from datetime import UTC, datetime, time, timedelta

from ebbtide.reconcilers.schedules.api.sleepstatus import NamespaceStatus
from ebbtide.reconcilers.schedules.timetable.wallclock import zone_or_utc

#: A night ends at this time in the policy's zone, unless the namespace is due awake that morning.
DAWN = time(6)
MORNING = timedelta(hours=6)


def next_dawn(status: NamespaceStatus, now: datetime) -> datetime:
    zone = zone_or_utc(status.timezone)
    today = now.astimezone(zone).date()
    dawns = (datetime.combine(day, DAWN, zone) for day in (today, today + timedelta(days=1)))
    return next(each.astimezone(UTC) for each in dawns if each > now)


def end_of_night(status: NamespaceStatus, now: datetime) -> datetime:
    """Return until when a namespace stays up tonight. A Friday's night is not the whole weekend."""
    dawn = next_dawn(status, now)
    wakes = [each.time for each in status.planned_changes if each.state == "Awake"]
    # A wake before midnight, such as a colleague's override brings, does not end the night.
    morning = [each for each in wakes if max(now, dawn - MORNING) < each <= dawn + MORNING]
    return morning[0] if morning else dawn


def end_of_sleep(status: NamespaceStatus, now: datetime) -> datetime:
    """Return until when an early sleep is forced. From then on the usual hours apply again."""
    sleeps = (e.time for e in status.planned_changes if e.state == "Asleep" and e.time > now)
    return min([next_dawn(status, now), *sleeps])


def sleeps_tonight(status: NamespaceStatus, now: datetime) -> bool:
    change = status.next_change
    is_due = (
        change is not None and change.state == "Asleep" and change.time < next_dawn(status, now)
    )
    return status.goal == "Asleep" or is_due
