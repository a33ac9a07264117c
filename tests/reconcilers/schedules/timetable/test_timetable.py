"""Holidays and overrides, laid over the two expressions."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.reconcilers.schedules.api.overrides import OverrideSpec, ranked
from ebbtide.reconcilers.schedules.timetable.cron import parse_cron
from ebbtide.reconcilers.schedules.timetable.periods import Timetable
from ebbtide.reconcilers.schedules.timetable.windows import DueState, Reason, Window
from tests.support.clock import at, stamp

HOUR = timedelta(hours=1)
OFFICE = Timetable(parse_cron("0 8 * * 1-5"), parse_cron("0 20 * * 1-5"))
ALL_WEEK = Timetable(parse_cron("0 8 * * 1"), parse_cron("0 20 * * 5"))


def window(state, start, end, name=""):
    return Window(DueState(state), at(start), at(end), Reason.OVERRIDE, name)


TUESDAY = window("Down", "Tue 00:00", "Wed 00:00")


@pytest.mark.parametrize(
    ("timetable", "windows", "when", "state", "change"),
    [
        (OFFICE, [TUESDAY], "Mon 21:00", "Down", "Wed 08:00"),
        (OFFICE, [TUESDAY], "Tue 12:00", "Down", "Wed 08:00"),
        (ALL_WEEK, [TUESDAY], "Mon 12:00", "Up", "Tue 00:00"),
        (ALL_WEEK, [TUESDAY], "Tue 12:00", "Down", "Wed 00:00"),
        # A holiday on the only day with an upscale does not cancel the week.
        (ALL_WEEK, [window("Down", "Mon 00:00", "Tue 00:00")], "Mon 12:00", "Down", "Tue 00:00"),
        (OFFICE, [window("Up", "Mon 18:00", "Mon 23:00")], "Mon 12:00", "Up", "Mon 23:00"),
        (OFFICE, [window("Up", "Mon 22:00", "Tue 09:00")], "Mon 22:00", "Up", "Tue 20:00"),
        (
            OFFICE,
            [window("Up", "Tue 10:00", "Tue 11:00"), TUESDAY],
            "Tue 01:00",
            "Down",
            "Tue 10:00",
        ),
        (OFFICE, [window("Up", "Tue 10:00", "Tue 11:00"), TUESDAY], "Tue 10:59", "Up", "Tue 11:00"),
    ],
)
def test_a_window_decides_while_it_lasts(timetable, windows, when, state, change):
    period = timetable.under(windows).period(at(when))
    assert (period.state, period.next_opposite) == (state, at(change))


def hours(start, length, state):
    begin = at("Mon 00:00") + start * HOUR
    return Window(state, begin, begin + length * HOUR, Reason.HOLIDAY, "")


@given(
    windows=st.lists(
        st.builds(hours, st.integers(0, 96), st.integers(1, 40), st.sampled_from(DueState)),
        max_size=4,
    ),
    hour=st.integers(0, 100),
)
def test_the_changes_are_those_that_looking_at_every_hour_finds(windows, hour):
    def state(time):
        usual = DueState.UP if time.weekday() < 5 and 8 <= time.hour < 20 else DueState.DOWN
        return next((w.state for w in windows if w.start <= time < w.end), usual)

    now = at("Mon 00:00") + hour * HOUR
    period = OFFICE.under(windows).period(now)
    later = (now + n * HOUR for n in range(400))
    assert period.state == state(now)
    assert period.next_opposite == next(time for time in later if state(time) != state(now))
    assert (period.last_upscale > period.last_downscale) == (period.state is DueState.UP)


def test_the_override_that_began_last_wins_and_a_tie_wakes():
    windows = [
        window("Down", "Mon 10:00", "Mon 20:00", "tie"),
        window("Up", "Mon 09:00", "Mon 20:00", "first"),
        window("Up", "Mon 10:00", "Mon 11:00", "second"),
    ]
    assert [each.name for each in ranked(windows)] == ["second", "tie", "first"]


@pytest.mark.parametrize(
    ("since", "end"), [(None, "Mon 14:00"), ("Mon 01:00", "Mon 14:00"), ("Tue 10:00", "Tue 12:00")]
)
def test_the_cap_counts_from_when_an_override_first_has_effect(since, end):
    given = {"state": "Up", "until": stamp("Fri 00:00"), "from": since and stamp(since)}
    assert OverrideSpec.model_validate(given).window("", at("Mon 12:00"), 2 * HOUR).end == at(end)
