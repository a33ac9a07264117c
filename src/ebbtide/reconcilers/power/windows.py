"""This module reads the maintenance and backup windows of AWS's databases, which are in UTC."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Self

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_EDGE = rf"(?:({'|'.join(_DAYS)}):)?([01][0-9]|2[0-3]):([0-5][0-9])"
_A_MONDAY = datetime(2001, 1, 1, tzinfo=UTC)


class RecurringWindow(NamedTuple):
    """This window comes back every day or every week, and may cross midnight."""

    #: The window opens this long after the start of the day or of the week.
    offset: timedelta
    length: timedelta
    period: timedelta

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Read `03:00-04:00` or `sun:23:30-mon:00:30`. Return None for anything else."""
        if not (match := re.fullmatch(f"{_EDGE}-{_EDGE}", text.lower())):
            return None
        start, end = (
            timedelta(days=_DAYS.index(day or "mon"), hours=int(hour), minutes=int(minute))
            for day, hour, minute in (match.groups()[:3], match.groups()[3:])
        )
        period = timedelta(days=7 if match[1] else 1)
        return cls(start, (end - start) % period, period)

    def opening_early(self, lead: timedelta) -> Self:
        return self._replace(offset=self.offset - lead, length=self.length + lead)

    def current_or_next(self, now: datetime) -> tuple[datetime, datetime]:
        """Return the start and the end of the first window that has yet to close."""
        start = now - (now - _A_MONDAY - self.offset) % self.period
        if start + self.length <= now:
            start += self.period
        return start, start + self.length

    def is_open(self, now: datetime) -> bool:
        return self.current_or_next(now)[0] <= now

    def next_edge(self, now: datetime) -> datetime:
        """Return when the window next opens or closes."""
        start, end = self.current_or_next(now)
        return start if now < start else end
