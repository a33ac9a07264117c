"""This module turns times on a wall clock into instants, also where the clocks change."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from typing import NamedTuple, Protocol
from zoneinfo import ZoneInfo, available_timezones

import tzlocal

TICK = timedelta(microseconds=1)
#: These stand for the last time of what has never happened, and the next time of what never will.
LONG_AGO, NEVER = datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)


class Firing(NamedTuple):
    """A schedule wakes or sleeps at this time. Firings sort in the order of their effect."""

    at: datetime
    #: This equals `at`, unless the clocks skipped the time. Two skipped times both fire when the
    #: gap ends, and this keeps them in the order that they have on any other day.
    rank: datetime


class Firings(Protocol):
    """This says when a schedule wakes, or when it goes to sleep."""

    def latest(self, now: datetime) -> Firing:
        """Return the last firing at or before `now`."""

    def next(self, now: datetime) -> Firing:
        """Return the first firing after `now`."""


def unless_never(instant: datetime) -> datetime | None:
    """Return an instant, or None if it only stands for one that does not exist."""
    return instant if LONG_AGO < instant < NEVER else None


_zone_names = cache(available_timezones)


def parse_zone(name: str) -> tzinfo:
    if name == "Local":
        return tzlocal.get_localzone()
    if name and name not in _zone_names():
        meant = next((zone for zone in _zone_names() if zone.lower() == name.lower()), None)
        hint = f"write {meant}" if meant else "use an IANA name such as Europe/Berlin"
        raise ValueError(f"{name!r} is not a time zone: {hint}")
    return ZoneInfo(name or "UTC")


def wall_time_reached(now: datetime, zone: tzinfo) -> datetime:
    """Return the latest time that the clocks have shown. It stands still while an hour repeats."""
    local = now.astimezone(zone)
    if local.fold:
        first_time_round = local.replace(fold=0).astimezone(UTC)
        local = (_clock_change(first_time_round, now, zone) - TICK).astimezone(zone)
    return local.replace(tzinfo=None, fold=0)


def firing_at(wall: datetime, zone: tzinfo) -> Firing:
    """Return when the clocks first reach a time, which they may skip or repeat."""
    by_old_offset, by_new_offset = (
        wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)
    )
    if by_old_offset > by_new_offset:  # Only so for a time that the clocks skip.
        return Firing(_clock_change(by_new_offset, by_old_offset, zone), by_new_offset)
    return Firing(by_old_offset, by_old_offset)


def _clock_change(before: datetime, after: datetime, zone: tzinfo) -> datetime:
    """Return the instant between the two at which the zone's offset changes."""
    offset = after.astimezone(zone).utcoffset()
    seconds = range(int(before.timestamp()), int(after.timestamp()) + 1)
    index = bisect_left(
        seconds, True, key=lambda second: datetime.fromtimestamp(second, zone).utcoffset() == offset
    )
    return datetime.fromtimestamp(seconds[index], UTC)


def zone_or_utc(name: str) -> tzinfo:
    """Return the zone in which to show a time. A name that is not a zone's stands for UTC."""
    try:
        return parse_zone(name)
    except ValueError:
        return UTC
