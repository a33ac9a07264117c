"""No tenant's objects or words hurt another tenant. `make bench-load` has the timings."""

import json
import logging
from datetime import timedelta

import pytest
import structlog

from ebbtide.controlplane import logs
from ebbtide.reconcilers.schedules.planning import overrides
from ebbtide.reconcilers.schedules.timetable.cron import Cron
from tests.support import objects as o
from tests.support.clock import at, stamp
from tests.support.commands import ebbtide
from tests.support.schedules.world import World
from tests.support.servers.proxy import before, writes
from tests.support.waiting import eventually

FORGERY = "x\x1b[2J\x9b2J\nshop is awake\u202e"


def brief(number, *, created="Mon 12:00", day="Mon"):
    """An override of one second, with a second of nothing after it."""
    start = at(f"{day} 21:00") + timedelta(seconds=2 * number)
    times = [f"{each:%Y-%m-%dT%H:%M:%SZ}" for each in (start + timedelta(seconds=1), start)]
    override = o.override(
        "noisy", "Down", times[0], since=times[1], name=f"{day.lower()}-{number:04}"
    )
    override["metadata"]["creationTimestamp"] = stamp(created)
    return override


def test_the_cost_of_a_period_does_not_grow_with_the_overrides(monkeypatch):
    calls = []
    for name in "latest", "next":
        real = getattr(Cron, name)
        monkeypatch.setattr(Cron, name, lambda *a, real=real: calls.append(1) or real(*a))

    def cost(count):
        world = World(schedule := o.schedule(namespaces=["noisy"]), *map(brief, range(count)))
        calls.clear()
        assert world.plan(schedule, "Mon 20:30").periods["noisy"].next_upscale == at("Tue 08:00")
        return len(calls)

    assert cost(2000) == cost(20)


def test_only_overrides_that_have_yet_to_end_count_towards_the_limit():
    tonight = [brief(number) for number in range(overrides.MOST_OVERRIDES + 2)]
    world = World(*tonight, tomorrow := brief(0, created="Tue 12:00", day="Tue"))

    def refused():
        every = (each for each in (*tonight, tomorrow) if world.trimmed(each))
        return [each for each in every if world.coverage.overrides.is_refused(world.trimmed(each))]

    assert refused() == tonight[-2:]
    world.remove(tonight[0])
    assert refused() == tonight[-1:]


async def test_an_override_past_the_limit_says_so_and_has_no_effect(
    cluster, ns, start, set_clock, monkeypatch
):
    monkeypatch.setattr(overrides, "MOST_OVERRIDES", 1)
    first = o.override(ns, "Up", stamp("Fri 01:00"), since=stamp("Fri 00:00"), name="first")
    second = o.override(ns, "Up", stamp("Fri 00:00"), name="second")
    await cluster.create(first, second, web := o.deployment(ns), o.schedule(namespaces=[ns]))
    set_clock("Mon 22:00")
    await start()
    await eventually(lambda: cluster.condition(second, "Stalled"), "TooManyOverrides")
    await eventually(lambda: cluster.replicas(web), 0)
    await cluster.delete(first)
    await eventually(lambda: cluster.status(second, "phase"), "Active")
    await eventually(lambda: cluster.replicas(web), 3)


async def test_an_override_outdates_the_plan_of_its_own_namespace_alone(
    cluster, ns, start, set_clock, proxy, monkeypatch
):
    monkeypatch.setattr("ebbtide.reconcilers.schedules.execution.writer.CONCURRENCY", 1)
    monkeypatch.setattr("ebbtide.reconcilers.schedules.execution.writer.SLOW_WRITE_SECONDS", 60)
    monkeypatch.setattr(
        "ebbtide.reconcilers.schedules.controllers.schedules.LONGEST_RECONCILE_IF_OVERRIDDEN", 60
    )
    late = await cluster.namespace("a")
    quiet = [o.cron_job(ns, name) for name in "ab"]
    await cluster.create(*quiet, *(o.cron_job(late, name) for name in "abc"))
    await cluster.create(schedule := o.schedule(namespaces=[ns, late]))

    async def work_late(call):
        await cluster.create(override := o.override(late, "Up", stamp("Fri 00:00")))
        await eventually(lambda: cluster.status(override, "phase"))

    proxy.inject(before(work_late), when=writes("cronjobs"), times=1)
    set_clock("Mon 22:00")
    operator = await start()
    await eventually(lambda: cluster.condition(schedule, "Overridden"))
    assert [call.namespace for call in proxy.seen(writes("cronjobs"))] == [ns, ns]
    assert await operator.metric("lightsout_scaling_batches_total") == 1


def is_plain(text):
    return "\\x1b[2J" in text and not any(
        each in text for each in ("\x1b", "\x9b", "\nshop", "\u202e")
    )


async def test_a_users_words_stay_text_in_status(cluster, ns, admin_kubeconfig):
    override = o.override(ns, "Up", stamp("Fri 00:00"))
    override["spec"]["reason"] = FORGERY
    await cluster.create(override, schedule := o.schedule(namespace=ns), database := o.postgres(ns))
    condition = {"type": "Ready", "status": "False", "reason": "Odd", "message": FORGERY}
    conditions = [condition | {"lastTransitionTime": stamp("Mon 12:00")}]
    for each in schedule, database:
        await cluster.patch_status(each, conditions=conditions)
    shown = (await ebbtide("status", "-n", ns, KUBECONFIG=str(admin_kubeconfig))).out
    assert (is_plain(shown), shown.count("shop is awake")) == (True, 3)


@pytest.mark.parametrize(
    ("command", "manifest"),
    [
        ("plan", o.calendar(dates=[{"from": "2027-01-05", "name": FORGERY}])),
        ("plan", o.deployment("a", FORGERY)),
        ("validate", o.schedule("other", namespace="a", **{FORGERY: 1})),
        ("validate", o.schedule("other", namespace="a", annotations={f"ebbtide.io/{FORGERY}": ""})),
    ],
)
async def test_a_files_words_stay_text(command, manifest):
    schedule = o.schedule(namespace="a", annotations={"ebbtide.io/holidays": "closed"})
    stdin = f"{json.dumps(schedule)}\n---\n{json.dumps(manifest)}".encode()
    when = ["--at", "2027-01-04T12:00:00Z"] * (command == "plan")
    result = await ebbtide(command, "-f", "-", *when, stdin=stdin)
    assert is_plain(result.out + result.err)


def test_a_users_words_stay_text_in_the_console_log(capsys, monkeypatch):
    monkeypatch.setattr(logging, "basicConfig", lambda **_: None)
    configuration = structlog.get_config()
    try:
        logs.configure("info", "console")
        structlog.get_logger().info("event recorded", note="\x1b[2J")
    finally:
        structlog.configure(**configuration)
    assert is_plain(capsys.readouterr().err)
