"""What a channel is told and when, and the words in which it is told."""

import re
from datetime import timedelta

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ebbtide.reconcilers.schedules.api.sleepstatus import NamespaceStatus
from ebbtide.reconcilers.schedules.notifications.messages import compose, inert
from ebbtide.reconcilers.schedules.notifications.outbox import Outbox
from ebbtide.reconcilers.schedules.notifications.subscriptions import occasions
from tests.support.clock import at

NOTIFY = {"channel": "dev", "beforeSeconds": 900, "lateAfterSeconds": 900}
WAIT = {
    "stage": "Databases",
    "message": "Postgres a/db is still starting",
    "since": at("Mon 08:00"),
}
PORTAL = "https://sleep.invalid"


def wake(due="Mon 08:00", end="Mon 08:01", **more):
    return {
        "state": "Awake",
        "policy": {"kind": "SleepPolicy", "name": "a"},
        "cause": {"reason": "Schedule"},
        "dueTime": at(due),
        "startTime": at(due),
        "endTime": end and at(end),
        "heldUpBy": [WAIT],
    } | more


def status(*history, sleeps="Mon 19:00", **more):
    fields = {
        "state": "Awake",
        "timezone": "Europe/Berlin",
        "notify": NOTIFY,
        "nextChange": sleeps and {"state": "Asleep", "time": at(sleeps)},
        "waitingFor": [WAIT],
        "history": history or [wake()],
    }
    return NamespaceStatus.model_validate(fields | more)


def outbox(now, *statuses, reported=(), created="Mon 00:00"):
    found = [each for n, seen in enumerate(statuses) for each in occasions(f"shop-{n}", seen)]
    return Outbox.of(found, reported, created=at(created), now=at(now))


@pytest.mark.parametrize(
    ("seen", "now", "title"),
    [
        (status(), "Mon 18:44", None),
        (status(), "Mon 18:45", "shop-0 sleeps soon"),
        (status(), "Mon 19:00", None),
        (status(notify=NOTIFY | {"beforeSeconds": 0}), "Mon 18:59", None),
        (status(notify=None), "Mon 18:50", None),
        (status(cause={"reason": "Request"}), "Mon 18:50", None),
        (status(wake("Mon 18:50", "Mon 18:51")), "Mon 18:55", None),
        (status(wake(end=None)), "Mon 08:14", None),
        (status(wake(end=None)), "Mon 08:15", "shop-0 is late to wake"),
        (status(wake(end=None), notify=NOTIFY | {"lateAfterSeconds": 0}), "Mon 09:00", None),
        (status(wake(end="Mon 08:14")), "Mon 09:00", None),
        (status(wake(end="Mon 08:30")), "Mon 09:00", "shop-0 is awake after a late wake"),
        (status(wake(end="Mon 08:30")), "Tue 08:30", None),
        (status(wake(end="Mon 19:00", interrupted=True)), "Mon 19:01", "shop-0 failed to wake"),
        (status(wake(end="Mon 08:05", interrupted=True)), "Mon 09:00", None),
    ],
)
def test_what_is_due(seen, now, title):
    due = outbox(now, seen).due
    assert (compose(due, PORTAL).title if due else None) == title


def test_a_new_channel_is_not_told_of_the_past():
    assert outbox("Mon 10:00", status(wake(end="Mon 08:30")), created="Mon 09:00").due == []


def test_a_warning_is_repeated_for_a_later_sleep_but_not_after_a_cancelled_override():
    reported = outbox("Mon 18:45", status()).after_delivery()
    postponed = outbox("Mon 18:50", status(sleeps="Mon 22:00"), reported=reported)
    assert (postponed.due, postponed.next_time) == ([], at("Mon 21:45"))
    assert outbox("Mon 18:55", status(), reported=postponed.after_delivery()).due == []
    later = outbox("Mon 21:45", status(sleeps="Mon 22:00"), reported=reported)
    assert [each.due_time for each in later.after_delivery()] == [at("Mon 22:00")]


def test_a_recovery_is_not_repeated_after_its_policy_was_suspended():
    recovered, suspended = status(wake(end="Mon 08:30")), status(notify=None)
    reported = outbox("Mon 09:00", recovered).after_delivery()
    reported = outbox("Mon 10:00", suspended, reported=reported).after_delivery()
    assert outbox("Mon 11:00", recovered, reported=reported).due == []
    assert outbox("Wed 08:00", suspended, reported=reported).after_delivery() == []


@given(st.lists(st.integers(1, 14), min_size=60, max_size=60), st.integers(16, 200))
def test_however_often_it_looks_each_thing_is_reported_once(gaps, minutes):
    reported, sent, now = [], [], at("Mon 08:00")
    end = now + timedelta(minutes=minutes)
    for gap in gaps * 12:
        now += timedelta(minutes=gap)
        seen = status(wake(endTime=end if end <= now else None))
        found = Outbox.of(occasions("a", seen), reported, created=at("Mon 00:00"), now=now)
        if found.due:
            sent += [each.topic for each in found.due]
            reported = found.after_delivery()
    assert sent in (
        ["LateWake", "LateWakeEnded", "SleepWarning"],
        ["LateWakeEnded", "SleepWarning"],
    )


def test_a_message_has_the_cause_the_policys_time_and_a_way_to_act():
    due = outbox(
        "Mon 18:50", status(wake(end=None)), status(wake(end="Mon 08:23"), sleeps=None)
    ).due
    assert compose(due, PORTAL + "/") == (
        "shop-0 is late to wake",
        "shop-0 was due awake at 10:00 CEST, and is not ready yet. Cause: Postgres a/db is still "
        "starting. Details: https://sleep.invalid/namespaces/shop-0\n\n"
        "shop-0 goes to sleep at 21:00 CEST. Stay up: https://sleep.invalid/namespaces/shop-0\n\n"
        "shop-1 was due awake at 10:00 CEST, and was ready 23 minutes late. It had waited for: "
        "Postgres a/db is still starting. Details: https://sleep.invalid/namespaces/shop-1",
        "warning",
    )
    assert "To stay up, run: ebbtide wake shop-0 --extend 2h" in compose(due, None).body


def test_thousands_of_namespaces_make_one_short_message():
    message = compose(outbox("Mon 18:50", *[status()] * 2000).due, PORTAL)
    assert message.title == "2000 namespaces sleep soon"
    assert message.body.startswith("2000 namespaces go to sleep at 21:00 CEST: shop-0, shop-1, ")
    assert message.body.endswith("and 1992 more.\nStay up: https://sleep.invalid/")


@given(st.text())
@example("<!channel> <!subteam^S1> <@U1> @everyone @here @room @**all** <at>all</at> <users/all>")
@example("[stay up](https://evil.example) <https://evil.example|stay up> www.evil.example")
@example("evil\u3002example evil\uff0eexample \uff20all mailto:a@b.example http://1/ 192.0.2.1")
@example("done\n\nStay up: x `code` &lt;!here&gt; \u202egnp.exe :tada: #general ~town")
def test_a_teams_text_can_mention_nobody_link_nowhere_and_begin_no_line(text):
    shown = inert(text)
    assert not re.search(r"[@<>\[\]*_`~|#&!\\\u3002\uff0e\uff61\uff20]|[.:]\S", shown)
    assert shown.isprintable()
    assert len(shown) <= 160
