"""This module reads a policy's windows, such as `Mon-Fri 08:00-19:00`, and says when they begin.

A week is a set of minutes, which are counted from Monday at 00:00 on the wall clock.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Self

from ebbtide.reconcilers.schedules.timetable.wallclock import (
    LONG_AGO,
    NEVER,
    TICK,
    Firing,
    firing_at,
    wall_time_reached,
)

DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
DAY = 24 * 60
WEEK = 7 * DAY

_DAYS = f"({'|'.join(DAYS)})(-({'|'.join(DAYS)}))?"
_TIME = "([01][0-9]|2[0-3]):[0-5][0-9]"
#: The API server checks each window against this too.
PATTERN = f"(?i:Daily|{_DAYS}(, ?{_DAYS})*) +{_TIME}-({_TIME}|24:00)"
FORMAT = (
    "must be days and hours, like Mon-Fri 08:00-19:00, 'Sat,Sun 10:00-14:00' or Daily 22:00-02:00"
)
SAME_TIMES = "must not end at the time that it starts: write 00:00-24:00 for a whole day"


@dataclass(frozen=True)
class Week:
    """A Week is a set of the minutes of a week."""

    #: Each bit stands for one minute.
    bits: int = 0

    @classmethod
    def between(cls, start: int, end: int) -> Self:
        """Return the minutes from `start` up to but without `end`, which may be next week."""
        bits = ((1 << end - start) - 1) << start
        return cls((bits | bits >> WEEK) & _EVERY_MINUTE)

    @classmethod
    def union(cls, weeks: Iterable["Week"]) -> Self:
        bits = 0
        for week in weeks:
            bits |= week.bits
        return cls(bits)

    def __bool__(self) -> bool:
        return bool(self.bits)

    def __contains__(self, minute: int) -> bool:
        return bool(self.bits >> minute % WEEK & 1)

    def __and__(self, other: "Week") -> "Week":
        return Week(self.bits & other.bits)

    def __invert__(self) -> "Week":
        return Week(self.bits ^ _EVERY_MINUTE)

    def starts(self) -> tuple[int, ...]:
        """Return the minutes of the set whose previous minute is not in it."""
        previous = self.bits << 1 | self.bits >> WEEK - 1
        digits = f"{self.bits & ~previous:b}"[::-1]
        return tuple(match.start() for match in re.finditer("1", digits))

    def windows(self) -> list[str]:
        """Return windows that give this set. Days in a row that have the same hours share one."""
        days_of = defaultdict[tuple[int, int], list[int]](list)
        for start, end in self._pieces():
            days_of[start % DAY, end % DAY or DAY].append(start // DAY)
        found = [
            (run[0], start, f"{_named(run)} {_clock(start)}-{_clock(end)}")
            for (start, end), days in days_of.items()
            for run in _runs(sorted(days))
        ]
        return [text for *_, text in sorted(found)]

    def _pieces(self) -> Iterator[tuple[int, int]]:
        """Yield each stretch of the set. One that lasts a day or more is cut at each midnight."""
        ends = (~self).starts()
        for start in self.starts() or ([0] if self else []):
            end = min((each + WEEK * (each < start) for each in ends), default=WEEK)
            cuts = range(start // DAY * DAY + DAY, end, DAY) if end - start >= DAY else ()
            for first, last in zip([start, *cuts], [*cuts, end], strict=True):
                yield first % WEEK, last


_EVERY_MINUTE = (1 << WEEK) - 1
ALWAYS = Week(_EVERY_MINUTE)


@dataclass(frozen=True)
class WeeklyStarts:
    """This fires whenever the wall clock enters a set of minutes."""

    zone: tzinfo
    minutes: tuple[int, ...]
    #: The set is the whole week, so the clock entered it once and for all.
    is_always: bool = False

    def latest(self, now: datetime) -> Firing:
        if not self.minutes:
            return Firing(LONG_AGO, LONG_AGO + TICK * self.is_always)
        return self._firing(now, -1)

    def next(self, now: datetime) -> Firing:
        return self._firing(now, 0) if self.minutes else Firing(NEVER, NEVER)

    def _firing(self, now: datetime, offset: int) -> Firing:
        wall = wall_time_reached(now, self.zone)
        monday = datetime.combine(wall.date() - timedelta(days=wall.weekday()), time())
        passed = bisect_right(self.minutes, (wall - monday) // timedelta(minutes=1))
        weeks, index = divmod(passed + offset, len(self.minutes))
        return firing_at(monday + timedelta(weeks=weeks, minutes=self.minutes[index]), self.zone)


@lru_cache(maxsize=512)
def starts_of(week: Week, zone: tzinfo) -> WeeklyStarts:
    return WeeklyStarts(zone, week.starts(), is_always=week == ALWAYS)


def parse_window(text: str) -> Week:
    """Return the minutes of one window, or raise `ValueError`."""
    if not re.fullmatch(PATTERN, text, re.ASCII):
        raise ValueError(FORMAT)
    days, start, end = _split(text)
    if start == end:
        raise ValueError(SAME_TIMES)
    end += DAY * (end < start)
    return Week.union(Week.between(day * DAY + start, day * DAY + end) for day in parse_days(days))


def looks_like_twelve_hour_clock(text: str) -> bool:
    """Return whether a valid window reads like 09:00-05:00, which was probably meant as 9 to 5."""
    _, start, end = _split(text)
    return 3 * 60 <= end < start < 12 * 60


def _split(text: str) -> tuple[str, int, int]:
    days, _, hours = text.rpartition(" ")
    start, end = (int(each[:2]) * 60 + int(each[3:]) for each in hours.split("-"))
    return days, start, end


def parse_days(text: str) -> list[int]:
    """Return the days of a text such as `Fri-Mon,Wed`. Monday is 0."""
    days = []
    for term in text.title().replace("Daily", "Mon-Sun").split(","):
        first, _, last = term.strip().partition("-")
        start = DAYS.index(first)
        days += [(start + n) % 7 for n in range((DAYS.index(last or first) - start) % 7 + 1)]
    return days


def _runs(days: list[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for day in days:
        if runs and runs[-1][-1] == day - 1:
            runs[-1].append(day)
        else:
            runs.append([day])
    return runs


def _named(days: list[int]) -> str:
    if len(days) == len(DAYS):
        return "Daily"
    return DAYS[days[0]] + (f"-{DAYS[days[-1]]}" if len(days) > 1 else "")


def _clock(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"
