"""An error that no reconciler expects is shown on the object, without its text."""

import asyncio
from functools import partial

import pytest

from ebbtide.reconcilers.schedules.controllers import schedules, setup
from tests.support import objects as o
from tests.support.servers.proxy import answer, writes
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def broken(*_):
    raise KeyError("hush")


async def test_an_unexpected_error_shows_on_a_schedule_until_it_ends(
    cluster, ns, start, monkeypatch
):
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    with monkeypatch.context() as patch:
        patch.setattr(schedules, "decide", broken)
        await start()
        await eventually(lambda: cluster.condition(schedule, "Stalled"), "InternalError")
        assert "hush" not in await cluster.condition(schedule, "Ready", "message")
    await eventually(lambda: cluster.condition(schedule, "Ready", "status"), "True")
    assert await cluster.condition(schedule, "Stalled") is None


async def test_a_refusal_by_admission_shows_on_a_schedule(cluster, ns, start, proxy):
    proxy.inject(answer(422), when=lambda c: writes("lightsoutschedules")(c) and not c.subresource)
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    await start()
    await eventually(lambda: cluster.condition(schedule, "Stalled"), "RequestRefused")
    assert await cluster.status(schedule, "observedGeneration") == 1


async def test_a_status_that_is_refused_gives_way_to_one_that_says_so(cluster, ns, start, proxy):
    def has_a_state(call):
        return writes("lightsoutschedules")(call) and "state" in call.body.get("status", {})

    proxy.inject(answer(422), when=has_a_state)
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    await start()
    await eventually(lambda: cluster.condition(schedule, "Stalled"), "RequestRefused")
    assert await cluster.condition(schedule, "Asleep") is None


async def test_a_deadline_shows_in_the_status_an_event_and_the_metrics(
    cluster, ns, start, monkeypatch
):
    async def hang(*_):
        await asyncio.Event().wait()

    async def has_a_warning():
        events = await cluster.events(schedule)
        return ("Warning", "DeadlineExceeded") in [(e["type"], e["reason"]) for e in events]

    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    with monkeypatch.context() as patch:
        patch.setattr(setup, "Controller", partial(setup.Controller, deadline=1))
        patch.setattr(schedules.ScheduleReconciler, "apply", hang)
        operator = await start()
        await eventually(lambda: cluster.condition(schedule, "TimedOut"), "DeadlineExceeded")
        await eventually(has_a_warning)
        timeouts = "controller_runtime_reconcile_timeouts_total"
        assert await operator.metric(timeouts, controller="schedules")
        assert await operator.metric("ebbtide_object_condition", type="TimedOut")
    await eventually(lambda: cluster.condition(schedule, "Ready", "status"), "True")
    assert await cluster.condition(schedule, "TimedOut") is None
