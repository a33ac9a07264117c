"""This module finds the maintenance and backup windows through which a database always sleeps."""

from datetime import datetime, timedelta
from functools import lru_cache

from ebbtide.reconcilers.power.windows import RecurringWindow
from ebbtide.reconcilers.schedules.timetable.periods import Timetable
from ebbtide.reconcilers.schedules.timetable.windows import DueState

_WEEK = timedelta(days=7)


def is_slept_through(hours: str, timetable: Timetable, now: datetime) -> bool:
    """Return whether the namespace is due asleep during all of a window, for the next week."""
    return _is_slept_through(hours, timetable, now.replace(minute=0, second=0, microsecond=0))


@lru_cache(maxsize=1024)
def _is_slept_through(hours: str, timetable: Timetable, since: datetime) -> bool:
    if (window := RecurringWindow.parse(hours)) is None:
        return False
    spans = (
        window.current_or_next(since + n * window.period) for n in range(_WEEK // window.period)
    )
    return all(
        timetable.state(start) is DueState.DOWN
        and timetable.next_change_from(DueState.DOWN, start) >= end
        for start, end in spans
    )
