from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtide.reconcilers.schedules.timetable.cron import parse_cron
from ebbtide.reconcilers.schedules.timetable.periods import Timetable
from ebbtide.reconcilers.schedules.timetable.wallclock import parse_zone
from tests.support.schedules.crons import INVALID, VALID

MINUTE = timedelta(minutes=1)


def timetable(up, down, zone="UTC"):
    return Timetable(parse_cron(up, ZoneInfo(zone)), parse_cron(down, ZoneInfo(zone)))


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(("expression", "expected"), VALID)
def test_fires_when_robfig_cron_would(expression, expected):
    assert parse_cron(expression).next(utc("2026-06-15T10:00")).at == utc(expected)


@pytest.mark.parametrize(("expression", "complaint", "_"), INVALID)
def test_refuses_with_the_cause(expression, complaint, _):
    with pytest.raises(ValueError, match=complaint):
        parse_cron(expression)


def test_zone_names_are_case_sensitive_and_never_paths():
    with pytest.raises(ValueError, match="write Europe/Berlin"):
        parse_zone("europe/berlin")
    with pytest.raises(ValueError, match="not a time zone"):
        parse_zone("../../etc/passwd")
    assert parse_zone("") == ZoneInfo("UTC")
    assert parse_zone("Local").utcoffset(datetime.now(UTC)) is not None


OFFICE = "0 8 * * 1-5", "0 20 * * 1-5"


@pytest.mark.parametrize(
    ("crons", "zone", "now", "state"),
    [
        (OFFICE, "UTC", "2026-06-15T07:59:59.999999", "Down"),
        (OFFICE, "UTC", "2026-06-15T08:00", "Up"),
        (OFFICE, "UTC", "2026-06-15T20:00", "Down"),
        (OFFICE, "Europe/Berlin", "2026-06-15T06:00", "Up"),
        (("0 8 * * 1-5", "0 20 * * *"), "UTC", "2026-06-20T12:00", "Down"),
        (("0 22 * * *", "0 0 * * *"), "UTC", "2026-06-15T23:59", "Up"),
        # lightsout gave up looking back before it found these.
        (("0 6 1 1 *", "0 18 1 12 *"), "UTC", "2026-06-15T12:00", "Up"),
        (("*/30 8 * * 1", "0 18 * * 5"), "UTC", "2026-06-18T12:00", "Up"),
        (("0 8 * * *", "0 8 * * 1"), "UTC", "2026-06-15T12:00", "Down"),
        # 02:30 does not exist that day, and fires at 03:00.
        (("30 2 * * *", "0 20 * * *"), "America/New_York", "2026-03-08T06:59", "Down"),
        (("30 2 * * *", "0 20 * * *"), "America/New_York", "2026-03-08T07:00", "Up"),
        (("30 2 * * *", "10 2 * * *"), "America/New_York", "2026-03-08T12:00", "Up"),
        (("10 2 * * *", "30 2 * * *"), "America/New_York", "2026-03-08T12:00", "Down"),
        # 02:20 comes twice, and the second time nothing fires again.
        (("10 2 * * *", "40 2 * * *"), "Europe/Berlin", "2026-10-25T00:20", "Up"),
        (("10 2 * * *", "40 2 * * *"), "Europe/Berlin", "2026-10-25T01:20", "Down"),
    ],
)
def test_the_latest_firing_decides(crons, zone, now, state):
    assert timetable(*crons, zone).period(utc(now)).state == state


@pytest.mark.parametrize(
    ("up", "down", "is_same"),
    [
        ("31 * * * *", "31 * * * * ", True),
        ("0 8 * * mon-fri", "0 8 ? * 1,2,3,4,5", True),
        ("0 8 1-31 * 1", "0 8 * * *", True),
        ("0 8 * * *", "TZ=Asia/Tokyo 0 8 * * *", False),
        ("0 0 1 1 *", "* * * * *", False),
    ],
)
def test_expressions_are_compared_by_meaning(up, down, is_same):
    first, second = parse_cron(up, ZoneInfo("UTC")), parse_cron(down, ZoneInfo("UTC"))
    assert (first.is_within(second) and second.is_within(first)) == is_same


CLOCK_CHANGES = [
    ("Europe/Berlin", "2026-03-29T01:00"),
    ("Europe/Berlin", "2026-10-25T01:00"),
    ("America/New_York", "2026-03-08T07:00"),
    ("America/New_York", "2026-11-01T06:00"),
    ("Australia/Lord_Howe", "2026-10-03T15:30"),
    ("Australia/Lord_Howe", "2026-04-04T15:00"),
    ("America/Santiago", "2026-09-06T04:00"),
    ("America/Santiago", "2026-04-05T03:00"),
    ("Europe/Dublin", "2026-10-25T01:00"),
    ("Pacific/Apia", "2011-12-30T10:00"),  # A whole day is skipped.
]

# Minutes, hours, days and weekdays. None stands for `*`.
patterns = st.tuples(
    st.none() | st.sets(st.sampled_from([0, 1, 15, 29, 30, 45, 59]), min_size=1),
    st.none() | st.sets(st.sampled_from([0, 1, 2, 3, 4, 12, 23]), min_size=1),
    st.none() | st.sets(st.integers(1, 31), min_size=1),
    st.none() | st.sets(st.integers(0, 6), min_size=1),
).filter(lambda pattern: pattern[2] is None or pattern[3] is not None)  # It fires every week.


def written(pattern):
    minutes, hours, days, weekdays = (",".join(map(str, p)) if p else "*" for p in pattern)
    return f"{minutes} {hours} {days} * {weekdays}"


def fires(pattern, wall):
    minutes, hours, days, weekdays = pattern
    return (
        (minutes is None or wall.minute in minutes)
        and (hours is None or wall.hour in hours)
        and (weekdays is None or wall.isoweekday() % 7 in weekdays or wall.day in (days or ()))
    )


@lru_cache(maxsize=1)
def wall_clock(zone, start, end):
    """Watched minute by minute. Each time on its face counts once, on being passed."""
    passed, now, seen = start.astimezone(zone).replace(tzinfo=None), start, []
    while now < end:
        now += MINUTE
        while passed < now.astimezone(zone).replace(tzinfo=None):
            passed += MINUTE
            seen.append((now, passed))
    return seen


def oracle(up, down, zone, start, end):
    """Every firing, in order, with the state that it brings."""
    return [
        (now, state)
        for now, wall in wall_clock(zone, start, end)
        for state, pattern in (("Up", up), ("Down", down))
        if fires(pattern, wall)
    ]


@pytest.mark.parametrize(("zone", "change"), CLOCK_CHANGES)
@settings(max_examples=15)
@given(up=patterns, down=patterns, seconds=st.sampled_from([0, 0.000001, 30, 59.999999]))
def test_periods_agree_with_a_minute_by_minute_oracle(zone, change, up, down, seconds):
    change, margin = utc(change), timedelta(days=9)
    firings = oracle(up, down, ZoneInfo(zone), change - margin, change + margin)
    times = {name: [at for at, state in firings if state == name] for name in ("Up", "Down")}
    subject = timetable(written(up), written(down), zone)

    # Each minute at which these can fire near the change, and the minute before it.
    near = {quarter + step for quarter in range(-75, 76, 15) for step in (-2, -1, 0, 1)}
    for offset in sorted(near.union(range(-1440, 1441, 180))):
        minute = change + offset * MINUTE
        period = subject.period(minute + timedelta(seconds=seconds))
        past = bisect_right(firings, minute, key=lambda firing: firing[0])
        assert period.state == firings[past - 1][1], minute
        assert period.next_upscale == times["Up"][bisect_right(times["Up"], minute)]
        assert period.next_downscale == times["Down"][bisect_right(times["Down"], minute)]
