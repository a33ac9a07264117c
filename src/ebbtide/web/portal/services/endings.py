"""This module works out when the overrides of "Stay up tonight" and "Sleep now" end."""

from datetime import UTC, datetime, time, timedelta

from ebbtide.reconcilers.schedules.api.sleepstatus import NamespaceStatus
from ebbtide.reconcilers.schedules.timetable.wallclock import zone_or_utc

#: A night ends at this time in the policy's zone, unless the namespace is due awake that morning.
DAWN = time(6)
MORNING = timedelta(hours=6)


def next_dawn(status: NamespaceStatus, now: datetime, dawn: time = DAWN) -> datetime:
    zone = zone_or_utc(status.timezone)
    today = now.astimezone(zone).date()
    dawns = (datetime.combine(day, dawn, zone) for day in (today, today + timedelta(days=1)))
    return next(each.astimezone(UTC) for each in dawns if each > now)


def end_of_night(status: NamespaceStatus, now: datetime) -> datetime:
    """Return until when a namespace stays up tonight. A Friday's night is not the whole weekend."""
    dawn = next_dawn(status, now)
    # Until noon, today's wake may still be ahead. One between noon and midnight, such as a
    # colleague's override brings, does not end the night.
    mornings = (
        wake
        for wake in _wakes(status)
        for each in (next_dawn(status, now - MORNING), dawn)
        if max(now, each - MORNING) < wake <= each + MORNING
    )
    return next(mornings, dawn)


def end_of_sleep(status: NamespaceStatus, now: datetime) -> datetime:
    """Return until when an early sleep is forced. From then on the usual hours apply again."""
    sleeps = (e.time for e in status.planned_changes if e.state == "Asleep" and e.time > now)
    # An override may hide the next wake, so the rest of the week says how early that can be.
    zone = zone_or_utc(status.timezone)
    earliest = min([DAWN, *(each.astimezone(zone).time() for each in _wakes(status))])
    return min([next_dawn(status, now, earliest), next_dawn(status, now), *sleeps])


def _wakes(status: NamespaceStatus) -> list[datetime]:
    return [each.time for each in status.planned_changes if each.state == "Awake"]


def sleeps_tonight(status: NamespaceStatus, now: datetime) -> bool:
    change = status.next_change
    is_due = (
        change is not None and change.state == "Asleep" and change.time < next_dawn(status, now)
    )
    return status.goal == "Asleep" or is_due
