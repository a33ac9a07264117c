"""This module reads cron expressions in lightsout's dialect, which is that of robfig/cron.

croniter reads several forms differently (`9-9`, `*/90`, `1-31`), so the text is reduced to sets
here and croniter gets only plain lists. It also gets only naive wall times: in a zone it would
fire twice in a repeated hour.
"""

import calendar
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

from croniter import croniter

from ebbtide.reconcilers.schedules.timetable.wallclock import (
    TICK,
    Firing,
    firing_at,
    parse_zone,
    wall_time_reached,
)


class _Field(NamedTuple):
    name: str
    low: int
    high: int
    #: This matches the same range of numbers, for CEL.
    pattern: str
    names: tuple[str, ...] = ()


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELDS = (
    _Field("minute", 0, 59, "[1-5]?[0-9]"),
    _Field("hour", 0, 23, "1?[0-9]|2[0-3]"),
    _Field("day", 1, 31, "[1-9]|[12][0-9]|3[01]"),
    _Field("month", 1, 12, "[1-9]|1[0-2]", _MONTHS),
    _Field("weekday", 0, 6, "[0-6]", ("sun", "mon", "tue", "wed", "thu", "fri", "sat")),
)


def _field_pattern(field: _Field) -> str:
    value = "|".join([f"0*({field.pattern})", *field.names])
    term = f"([*?]|({value})(-({value}))?)(/0*[1-9][0-9]*)?"
    return f",*{term}(,+{term})*,*"


#: This matches every valid expression, and only those invalid ones that take arithmetic to refuse.
PATTERN = r"\s*((CRON_)?TZ=\S+\s+)?(?i:" + r"\s+".join(map(_field_pattern, _FIELDS)) + r")\s*"


@dataclass(frozen=True)
class Cron:
    """This says when one expression fires."""

    zone: tzinfo
    minutes: frozenset[int]
    hours: frozenset[int]
    #: It fires on these (month, day) whatever the weekday, and on these (month, weekday).
    dates: frozenset[tuple[int, int]]
    weekdays: frozenset[tuple[int, int]]

    def latest(self, now: datetime) -> Firing:
        """Return the last firing at or before `now`."""
        start = wall_time_reached(now, self.zone) + TICK  # croniter excludes its start.
        return firing_at(max(it.get_prev(datetime, start) for it in self._iterators), self.zone)

    def next(self, now: datetime) -> Firing:
        """Return the first firing after `now`."""
        start = wall_time_reached(now, self.zone)
        return firing_at(min(it.get_next(datetime, start) for it in self._iterators), self.zone)

    def is_within(self, other: "Cron") -> bool:
        """Return whether `other` fires whenever this expression does."""
        return (
            self.zone == other.zone
            and self.minutes <= other.minutes
            and self.hours <= other.hours
            and self._days <= other._days
        )

    @property
    def _days(self) -> set[tuple[int, int, int]]:
        return {
            (month, day, weekday)
            for (month, day), weekday in product(_ALL_DATES, range(7))
            if (month, day) in self.dates or (month, weekday) in self.weekdays
        }

    @cached_property
    def _iterators(self) -> list[croniter]:
        time = f"{_joined(self.minutes)} {_joined(self.hours)}"
        expressions = []
        if self.dates:
            months, days = zip(*self.dates, strict=True)
            expressions.append(f"{time} {_joined(days)} {_joined(months)} *")
        if self.weekdays:
            months, weekdays = zip(*self.weekdays, strict=True)
            expressions.append(f"{time} * {_joined(months)} {_joined(weekdays)}")
        return [croniter(expression) for expression in expressions]


_LEAP_YEAR = 2000
_ALL_DATES = frozenset(
    (month, day + 1)
    for month in range(1, 13)
    for day in range(calendar.monthrange(_LEAP_YEAR, month)[1])
)


def _joined(values: Iterable[int]) -> str:
    return ",".join(map(str, sorted(set(values))))


@lru_cache(maxsize=512)
def parse_cron(text: str, zone: tzinfo = UTC) -> Cron:
    words = text.split()
    if words and words[0].startswith(("TZ=", "CRON_TZ=")):
        zone = parse_zone(words.pop(0).partition("=")[2])
    if len(words) != len(_FIELDS):
        raise ValueError(
            f"{text!r} needs five fields (minute, hour, day, month, weekday), like '0 7 * * 1-5'"
        )
    minutes, hours, days, months, weekdays = map(_parse_field, words, _FIELDS)
    # Day and weekday are ORed when both are restricted. Otherwise the restricted one decides.
    any_day, any_weekday = _is_unrestricted(words[2]), _is_unrestricted(words[4])
    by_date = not any_day
    by_weekday = any_day or not any_weekday
    cron = Cron(
        zone=zone,
        minutes=minutes,
        hours=hours,
        dates=_ALL_DATES.intersection(product(months, days) if by_date else ()),
        weekdays=frozenset(product(months, weekdays) if by_weekday else ()),
    )
    if not (cron.dates or cron.weekdays):
        raise ValueError(f"{text!r} never fires: that month has no such day")
    return cron


def _is_unrestricted(word: str) -> bool:
    return any(re.fullmatch(r"[*?](/0*1)?", term) for term in word.split(","))


def _parse_field(word: str, field: _Field) -> frozenset[int]:
    values: set[int] = set()
    for term in filter(None, word.split(",")):
        span, has_step, step = term.partition("/")
        if has_step and not re.fullmatch("0*[1-9][0-9]*", step):
            raise ValueError(f"the step in the {field.name} {term!r} must be a number above 0")
        if span in ("*", "?"):
            low, high = field.low, field.high
        else:
            first, has_end, last = span.partition("-")
            low = _parse_value(first, field)
            high = _parse_value(last, field) if has_end else field.high if has_step else low
        if low > high:
            raise ValueError(f"the {field.name} range {span!r} runs backwards: split it in two")
        values.update(range(low, high + 1, int(step or 1)))
    if not values:
        raise ValueError(f"the {field.name} is empty")
    return frozenset(values)


def _parse_value(text: str, field: _Field) -> int:
    if text.lower() in field.names:
        return field.low + field.names.index(text.lower())
    if re.fullmatch("[0-9]+", text) and field.low <= int(text) <= field.high:
        return int(text)
    names = f" or {field.names[0]}-{field.names[-1]}" if field.names else ""
    raise ValueError(f"{text!r} is not a valid {field.name}: use {field.low}-{field.high}{names}")
