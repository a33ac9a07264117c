"""SleepStatus, and the commands that read it."""

import asyncio
import json
from datetime import timedelta

import pytest

from ebbtide.reconcilers.framework.commands.manifests import as_stored
from ebbtide.reconcilers.schedules.api.sleepstatus import (
    SLEEP_STATUSES,
    NamespaceStatus,
)
from ebbtide.reconcilers.schedules.notifications.subscriptions import CachedSleepStatus
from ebbtide.reconcilers.schedules.planning.stages import Phase
from ebbtide.reconcilers.schedules.records.marks import Claim
from ebbtide.reconcilers.schedules.reporting.history import advanced
from ebbtide.reconcilers.schedules.reporting.observations import Observation, ObservedWait, Sighting
from tests.support import objects as o
from tests.support.clock import at, stamp
from tests.support.commands import ebbtide
from tests.support.servers.proxy import answer, writes
from tests.support.sleepstatuses import with_full_history
from tests.support.waiting import eventually


def after(*sightings):
    status = NamespaceStatus()
    for when, goal, waits, more in sightings:
        seen = Observation(
            claim=Claim("office", is_policy=True),
            goal=goal,
            is_settled=not waits,
            waits=tuple(ObservedWait(text, phase) for text, phase in waits),
            current=min((phase for _, phase in waits), default=None),
            **more,
        )
        instant = at(when) if isinstance(when, str) else when
        status = advanced(status, Sighting(seen, instant, instant), None)
        assert advanced(status, Sighting(seen, instant, instant + timedelta(1)), None) == status
    return status


NIGHT = "Mon 22:00", "Asleep", [], {"next_change": at("Tue 08:00")}
DATABASE, WEB = ("database", Phase.START_CLOUD), ("web", Phase.START_WORKLOADS)


def test_a_transition_has_its_length_and_its_longest_waits():
    status = after(
        NIGHT,
        ("Tue 08:10", "Awake", [DATABASE], {}),
        ("Tue 08:30", "Awake", [WEB], {}),
        ("Tue 08:31", "Awake", [], {}),
        ("Tue 12:00", "Awake", [WEB], {}),
    )
    [morning] = status.history
    assert (morning.due_time, morning.start_time) == (at("Tue 08:00"), at("Tue 08:10"))
    assert (status.state, morning.duration_seconds) == ("Awake", 31 * 60)
    waits = [(each.message, each.duration_seconds) for each in morning.held_up_by]
    assert waits == [("database", 1200), ("web", 60)]


def test_a_change_that_nobody_foresaw_is_due_at_once_and_may_be_interrupted():
    status = after(NIGHT, ("Mon 23:00", "Awake", [WEB], {}), ("Mon 23:05", "Asleep", [], {}))
    found = [(t.state, t.due_time, t.duration_seconds, t.interrupted) for t in status.history]
    assert found == [("Asleep", at("Mon 23:05"), 0, False), ("Awake", at("Mon 23:00"), 300, True)]


def test_the_history_keeps_the_newest_thirty():
    times = [at("Mon 00:00") + timedelta(hours=n) for n in range(50)]
    status = after(*((t, ["Awake", "Asleep"][n % 2], [], {}) for n, t in enumerate(times)))
    assert [each.due_time for each in status.history] == times[:19:-1]


def test_a_full_history_is_cached_whole_in_a_tenth_of_its_size():
    raw = as_stored(with_full_history("team"))
    cached = CachedSleepStatus.from_json(SLEEP_STATUSES, raw)
    assert cached.stored() == raw["status"]
    assert len(cached.compressed) < len(json.dumps(raw["status"])) / 10


@pytest.fixture
def command(admin_kubeconfig):
    return lambda *words, **more: ebbtide(*words, KUBECONFIG=str(admin_kubeconfig), **more)


async def test_the_history_says_why_a_namespace_woke_late_and_survives_a_restart(
    cluster, ns, start, set_clock, command, sandbox, proxy
):
    await cluster.create(web := o.deployment(ns), o.schedule(namespaces=[ns]))
    set_clock("Mon 20:00")
    operator = await start()
    await eventually(lambda: cluster.state(ns), "Asleep")
    await operator.kill()

    async def is_refusal_shown():
        return "frozen for the audit" in str((await cluster.sleep_status(ns)).get("waitingFor"))

    set_clock("Tue 08:10")
    async with cluster.denying_updates(web):
        operator = await start()
        await eventually(is_refusal_shown)
        table = sandbox.kubectl("get", "sleepstatus", "-A")
        assert f"{ns} current Waking office Schedule {stamp('Tue 20:00')} web" in " ".join(
            table.split()
        )
        set_clock("Tue 08:30")
    await eventually(lambda: cluster.state(ns), "Awake")
    await operator.kill()

    proxy.calls.clear()
    operator = await start()
    controller = {"controller": "schedules-sleepstatuses"}
    await eventually(lambda: operator.metric("controller_runtime_reconcile_total", **controller))
    evening, morning = json.loads((await command("history", "-n", ns, "-o", "json")).out)
    assert (evening["state"], morning["state"], morning["cause"]["reason"]) == (
        "Asleep",
        "Awake",
        "Schedule",
    )
    assert 1800 <= morning["durationSeconds"] < 1900
    assert (morning["heldUpBy"][0]["kind"], morning["heldUpBy"][0]["name"]) == ("Deployment", "web")
    said = (await command("history", ns, TZ="Asia/Kolkata")).out
    assert "Tue 16 Jun 2099 13:30 IST" in said
    assert "The operator began 10m" in said
    assert proxy.seen(writes("sleepstatuses")) == []


async def test_it_follows_the_schedule_that_governs_and_decides_nothing(
    cluster, ns, start, set_clock
):
    policy, status = o.policy(namespace=ns), o.sleep_status(ns)
    await cluster.create(web := o.deployment(ns), policy)
    set_clock("Mon 22:00")
    await start()
    await eventually(lambda: cluster.state(ns), "Asleep")
    await cluster.patch(status, status={"state": "Awake", "nextChange": None})
    await eventually(lambda: cluster.state(ns), "Asleep")
    await cluster.delete(status)
    await eventually(lambda: cluster.state(ns), "Asleep")
    assert await cluster.replicas(web) == 0

    async def inactive():
        found = await cluster.sleep_status(ns)
        return found["state"], found.get("inactiveReason"), "nextChange" in found

    await cluster.patch(policy, spec={"suspend": True})
    await eventually(inactive, ("Asleep", "Suspended", False))
    await cluster.patch(web, spec={"replicas": 1})
    await eventually(inactive, ("Awake", "Suspended", False))
    await cluster.patch(policy, metadata={"annotations": {"ebbtide.io/paused": "true"}})
    await eventually(inactive, ("Awake", "Paused", False))


@pytest.mark.parametrize("fault", ["hang", "refuse"])
async def test_writes_that_fail_delay_no_scaling_and_lose_no_transition(
    cluster, ns, start, set_clock, proxy, fault
):
    await cluster.create(web := o.deployment(ns), policy := o.policy(namespace=ns))
    await start()
    await eventually(lambda: cluster.state(ns), "Awake")
    released = asyncio.Event()

    async def until_released(call, forward):
        if fault == "hang":
            await released.wait()
            return await forward()
        return await answer(500)(call, forward)

    proxy.inject(until_released, when=writes("sleepstatuses"))
    for when, replicas, condition in ("Mon 20:00", 0, "Asleep"), ("Tue 08:00", 3, "WorkloadsReady"):
        set_clock(when)
        await eventually(lambda: cluster.replicas(web), replicas)
        await eventually(lambda c=condition: cluster.condition(policy, c, "status"), "True")
    proxy.heal()
    released.set()

    async def history():
        found = (await cluster.sleep_status(ns)).get("history", ())
        return [each["state"] for each in found if "endTime" in each]

    await eventually(history, ["Awake", "Asleep"])


async def test_the_status_has_the_coming_week_and_time_alone_causes_no_write(
    cluster, ns, start, proxy, set_clock
):
    await cluster.create(
        o.calendar(dates=[{"from": "2099-06-17"}]),
        o.policy(namespace=ns, awake=["Mon-Wed 08:00-20:00"], holidays=["closed"]),
        o.override(ns, "Up", stamp("Sat 12:00"), since=stamp("Sat 10:00")),
    )
    operator = await start()

    async def planned():
        status = await cluster.sleep_status(ns)
        return [(each["state"], each["time"][8:13]) for each in status.get("laterChanges", ())]

    hours = "16T08", "16T20", "20T10", "20T12", "22T08", "22T20"
    await eventually(planned, list(zip(["Awake", "Asleep"] * 3, hours, strict=True)))
    proxy.calls.clear()
    passes = await operator.passes()
    set_clock("Mon 19:00")

    async def has_looked_again():
        return await operator.passes() > passes + 2

    await eventually(has_looked_again)
    assert proxy.seen(writes("sleepstatuses")) == []
