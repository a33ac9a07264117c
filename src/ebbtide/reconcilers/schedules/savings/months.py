"""This module divides time into the calendar months of UTC."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple, Self

from ebbtide.reconcilers.schedules.api.ledgers import PAST_MONTHS


class Month(NamedTuple):
    year: int
    number: int

    @classmethod
    def of(cls, instant: datetime) -> Self:
        return cls(*instant.astimezone(UTC).timetuple()[:2])

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a month that is written as YYYY-MM, or raise `ValueError`."""
        if not (match := re.fullmatch("([2-8][0-9]{3})-(0[1-9]|1[0-2])", text)):
            raise ValueError(f"{text[:64]!r} is not a month: write it like 2027-01")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.year:04}-{self.number:02}"

    def plus(self, months: int) -> "Month":
        years, index = divmod(self.number - 1 + months, 12)
        return Month(self.year + years, index + 1)

    @property
    def start(self) -> datetime:
        return datetime(self.year, self.number, 1, tzinfo=UTC)

    @property
    def end(self) -> datetime:
        return self.plus(1).start


def kept_months(now: datetime) -> list[Month]:
    """Return the months that a ledger keeps, with the oldest first."""
    present = Month.of(now)
    return [present.plus(offset) for offset in range(-PAST_MONTHS, 1)]


def kept_month(text: str, now: datetime) -> Month:
    """Read a month, or raise `ValueError` if the ledgers do not cover it."""
    month, kept = Month.parse(text), kept_months(now)
    if month not in kept:
        raise ValueError(f"the ledgers cover only the months from {kept[0]} to {kept[-1]}")
    return month


def seconds_by_month(start: datetime, end: datetime) -> Iterator[tuple[Month, int]]:
    """Yield each month that a span of time touches, with the seconds that fall into it."""
    while start < end:
        month = Month.of(start)
        yield month, int((min(month.end, end) - start).total_seconds())
        start = month.end
