"""When an override without a time ends, and how a week is drawn."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from ebbtide.reconcilers.schedules.api.sleepstatus import NamespaceStatus
from ebbtide.web.portal.rendering import Viewer
from ebbtide.web.portal.services import endings
from ebbtide.web.portal.week import week
from tests.support.clock import at


def status(state, *changes, **more):
    states = ["Asleep", "Awake"] if state == "Awake" else ["Awake", "Asleep"]
    times = [at(each) if isinstance(each, str) else each for each in changes]
    planned = [{"state": states[n % 2], "time": time} for n, time in enumerate(times)]
    return NamespaceStatus(
        state=state, next_change=planned[0] if planned else None, later_changes=planned[1:], **more
    )


@pytest.mark.parametrize(
    ("now", "seen", "night_ends", "sleep_ends", "is_offered"),
    [
        ("Mon 18:50", status("Awake", "Mon 19:00", "Tue 08:00"), "Tue 08:00", "Mon 19:00", True),
        ("Fri 18:50", status("Awake", "Fri 19:00"), "Sat 06:00", "Fri 19:00", True),
        ("Tue 01:00", status("Asleep", "Tue 08:00", "Tue 19:00"), "Tue 08:00", "Tue 06:00", True),
        ("Mon 20:00", status("Asleep", "Tue 05:00"), "Tue 05:00", "Tue 05:00", True),
        ("Tue 06:18", status("Asleep", "Tue 08:00", "Tue 19:00"), "Tue 08:00", "Tue 19:00", True),
        ("Tue 09:00", status("Awake", "Tue 19:00", "Wed 08:00"), "Wed 08:00", "Tue 19:00", True),
        ("Mon 23:18", status("Awake", "Tue 19:00", "Wed 05:00"), "Tue 06:00", "Tue 05:00", False),
        ("Mon 20:00", status("Asleep", "Tue 14:00"), "Tue 06:00", "Tue 06:00", True),
        (
            "Mon 20:00",
            status("Asleep", "Mon 21:00", "Mon 22:00", "Tue 08:00"),
            "Tue 08:00",
            "Mon 22:00",
            True,
        ),
        ("Mon 20:00", status("Awake", "Tue 19:00", "Wed 08:00"), "Tue 06:00", "Tue 06:00", False),
        ("Mon 20:00", status("Awake"), "Tue 06:00", "Tue 06:00", False),
        ("Mon 20:00", status("Asleep", timezone="Asia/Tokyo"), "Mon 21:00", "Mon 21:00", True),
        ("Mon 20:00", status("Awake", "Mon 19:00", "Tue 08:00"), "Tue 08:00", "Tue 06:00", True),
    ],
)
def test_when_tonight_and_an_early_sleep_end(now, seen, night_ends, sleep_ends, is_offered):
    assert endings.end_of_night(seen, at(now)) == at(night_ends)
    assert endings.end_of_sleep(seen, at(now)) == at(sleep_ends)
    assert endings.sleeps_tonight(seen, at(now)) == is_offered


def test_today_comes_from_the_history_and_the_rest_from_the_plan_in_the_viewers_zone():
    def transition(state, start, end):
        times = {"dueTime": at(start), "startTime": at(start), "endTime": at(end)}
        return {
            "state": state,
            "policy": {"kind": "", "name": ""},
            "cause": {"reason": "Schedule"},
        } | times

    history = [
        transition("Awake", "Tue 08:00", "Tue 08:30"),
        transition("Asleep", "Mon 19:00", "Mon 19:01"),
    ]
    seen = status("Awake", "Tue 19:00", "Wed 08:00", "Wed 19:00", history=history)

    days = week(seen, at("Tue 12:00"), ZoneInfo("Asia/Tokyo"))
    assert [day.summary.replace("\N{EN DASH}", "-") for day in days[:4]] == [
        "17:00-24:00",
        "00:00-04:00, 17:00-24:00",
        "00:00-04:00",
        "Asleep",
    ]
    assert days[0].bars[:2] == [("Asleep", 16.67, 54.17), ("Waking", 70.83, 2.08)]
    assert [day.now for day in days[:2]] == [87.5, None]


def test_the_hours_line_up_on_the_day_that_the_clocks_change():
    berlin = ZoneInfo("Europe/Berlin")
    changes = [datetime(2027, 3, day, hour, tzinfo=berlin) for day in (27, 28) for hour in (6, 18)]
    days = week(status("Asleep", *changes), changes[0] - timedelta(hours=1), berlin)
    assert [day.bars[1] for day in days[:2]] == [("Awake", 25, 50)] * 2


def test_nothing_is_drawn_past_a_plan_that_has_been_cut_short():
    changes = [at("Mon 13:00") + timedelta(minutes=30 * n) for n in range(41)]
    days = week(status("Awake", *changes), at("Mon 12:00"), UTC)
    assert [day.summary for day in days[2:]] == ["Not known"] * 5


def test_times_read_as_people_say_them():
    viewer = Viewer(ZoneInfo("Europe/Berlin"), at("Tue 21:30"))
    times = [at(each) for each in ("Mon 10:00", "Tue 21:45", "Tue 23:31", "Fri 06:00")]
    assert [(viewer.when(each), viewer.within(each)) for each in times] == [
        ("yesterday 12:00", ""),
        ("today 23:45", "in 15 min"),
        ("tomorrow 01:31", "in 2 h 1 min"),
        ("Fri 19 Jun 08:00", ""),
    ]
    assert viewer.text("It runs until 2099-06-16T22:00:00Z") == "It runs until tomorrow 00:00"
