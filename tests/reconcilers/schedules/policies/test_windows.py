"""A policy's windows, held to an oracle that reads the wall clock minute by minute."""

from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ebbtide.reconcilers.schedules.api.policies import SleepPolicy
from ebbtide.reconcilers.schedules.timetable.periods import Timetable
from ebbtide.reconcilers.schedules.timetable.wallclock import LONG_AGO, NEVER, unless_never
from ebbtide.reconcilers.schedules.timetable.weekly import Week, parse_window
from ebbtide.reconcilers.schedules.timetable.windows import DueState, Reason, Window
from tests.support import objects as o

MINUTE = timedelta(minutes=1)
NAMES = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
CLOCK_CHANGES = [
    ("Europe/Berlin", "2027-03-28T01:00"),
    ("Europe/Berlin", "2027-10-31T01:00"),
    ("America/New_York", "2027-03-14T07:00"),
    ("America/New_York", "2027-11-07T06:00"),
    ("America/Santiago", "2026-09-06T04:00"),  # It skips midnight.
    ("America/Havana", "2026-11-01T05:00"),  # It has midnight twice.
    ("Australia/Lord_Howe", "2026-10-03T15:30"),  # It moves by half an hour.
    ("Pacific/Apia", "2011-12-30T10:00"),  # It skips a Friday.
    ("Asia/Kolkata", "2027-01-03T18:30"),  # It only begins a new week.
]


def week(*windows):
    return Week.union(map(parse_window, windows))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["mon-FRI 08:00-19:00"], ["Mon-Fri 08:00-19:00"]),
        (["Fri-Mon 10:00-11:00"], ["Mon 10:00-11:00", "Fri-Sun 10:00-11:00"]),
        (["Sat,Sun 10:00-11:00"], ["Sat-Sun 10:00-11:00"]),
        (["Mon, Wed-Thu  10:00-11:00"], ["Mon 10:00-11:00", "Wed-Thu 10:00-11:00"]),
        (["daily 22:00-02:00"], ["Daily 22:00-02:00"]),
        (["Sun 20:00-00:00"], ["Sun 20:00-24:00"]),
        (["Mon 08:00-12:00", "Mon 12:00-13:00", "Mon 09:00-10:00"], ["Mon 08:00-13:00"]),
        (["Sun 22:00-24:00", "Mon 00:00-06:00"], ["Sun 22:00-06:00"]),
        (["Daily 06:00-18:00", "Daily 18:00-06:00"], ["Daily 00:00-24:00"]),
        ([], []),
    ],
)
def test_windows_that_touch_or_overlap_are_one(written, meant):
    assert week(*written).windows() == meant


@pytest.mark.parametrize(
    ("hours", "is_suspect"),
    [("09:00-05:00", True), ("08:30-06:00", True), ("09:00-01:00", False), ("22:00-06:00", False)],
)
def test_nine_to_five_on_a_twelve_hour_clock_gets_a_warning(hours, is_suspect):
    policy = SleepPolicy.model_validate(o.policy(namespace="a", awake=[f"Mon-Fri {hours}"]))
    assert any("into the next day" in each for each in policy.warnings()) == is_suspect


@pytest.mark.parametrize("windows", [[], ["Daily 00:00-24:00"]])
def test_no_window_and_the_whole_week_never_change(windows):
    period = Timetable.weekly(week(*windows), UTC).period(datetime(2027, 1, 4, tzinfo=UTC))
    assert (period.state, period.next_firing) == ("Up" if windows else "Down", NEVER)


@pytest.mark.parametrize("state", DueState)
@pytest.mark.parametrize("windows", [[], ["Daily 00:00-24:00"], ["Mon 08:00-09:00"]])
def test_an_exception_without_beginning_or_end_never_changes(windows, state):
    endless = Window(state, LONG_AGO - MINUTE, NEVER + MINUTE, Reason.DEPENDANT, "a")
    timetable = Timetable.weekly(week(*windows), UTC).under([endless])
    period = timetable.period(now := datetime(2027, 1, 4, tzinfo=UTC))
    assert period.state == state
    assert (unless_never(timetable.since(now)), unless_never(period.next_opposite)) == (None, None)


# Most times are near the hours at which clocks change.
times = st.integers(0, 16).map(lambda n: n * 15) | st.integers(0, 1439)
windows = st.tuples(st.integers(0, 6), st.integers(0, 6), times, times | st.just(1440)).filter(
    lambda window: window[2] != window[3]
)


def written(window):
    first, last, start, end = window
    hours = "-".join(f"{minute // 60:02}:{minute % 60:02}" for minute in (start, end))
    return f"{NAMES[first]}-{NAMES[last]} {hours}"


def is_inside(window, wall):
    first, last, start, end = window

    def is_listed(day):
        return (day - first) % 7 <= (last - first) % 7

    minute = wall.hour * 60 + wall.minute
    if start < end:
        return is_listed(wall.weekday()) and start <= minute < end
    began_yesterday = is_listed(wall.weekday() - 1) and minute < end
    return began_yesterday or (is_listed(wall.weekday()) and start <= minute)


@cache
def minutes_around(zone, change):
    """Each instant with the latest time that the clocks have shown, as no hour happens twice."""
    middle, latest, found = datetime.fromisoformat(change + "Z"), datetime.min, []  # noqa: DTZ901
    for offset in range(-26 * 60, 26 * 60):
        instant = middle + offset * MINUTE
        latest = max(latest, instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None, fold=0))
        found.append((instant, latest))
    return found


@pytest.mark.parametrize(("zone", "change"), CLOCK_CHANGES)
@settings(max_examples=15)
@given(given_windows=st.lists(windows, max_size=4))
@example(given_windows=[(0, 6, 90, 195)])
@example(given_windows=[(0, 6, 130, 160)])
@example(given_windows=[(0, 6, 160, 130)])
def test_every_minute_across_a_change_of_the_clocks(zone, change, given_windows):
    timetable = Timetable.weekly(week(*map(written, given_windows)), ZoneInfo(zone))
    minutes = minutes_around(zone, change)
    expected = [any(is_inside(each, wall) for each in given_windows) for _, wall in minutes]
    assert [timetable.state(instant) == "Up" for instant, _ in minutes] == expected

    # The operator sleeps until the next change, so those must lead through the same minutes.
    spans = timetable.spans(minutes[0][0], minutes[-1][0] + MINUTE)
    assert [s.state == "Up" for s in spans for _ in range((s.end - s.start) // MINUTE)] == expected


@given(st.lists(windows, max_size=5))
def test_any_week_can_be_written_as_windows(given_windows):
    awake = week(*map(written, given_windows))
    assert (week(*awake.windows()), week(*(~awake).windows())) == (awake, ~awake)
