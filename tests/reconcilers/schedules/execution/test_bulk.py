"""A transition with many steps asks only for metadata in reply, and relies on the watch."""

import pytest

from ebbtide.reconcilers.framework.runtime.controller import DEADLINE
from ebbtide.reconcilers.schedules.controllers.schedules import longest_reconcile
from ebbtide.reconcilers.schedules.execution import writer
from ebbtide.watchers import informer
from ebbtide.watchers.client import REQUEST_TIMEOUT
from tests.support import objects as o
from tests.support.servers.proxy import answer, writes
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def small_bulk(monkeypatch):
    monkeypatch.setattr(writer, "FEWEST_FOR_BULK", 3)


async def owners_of_suspend(cluster, job):
    entries = (await cluster.get(job))["metadata"]["managedFields"]
    return {e["manager"] for e in entries if "f:suspend" in e["fieldsV1"].get("f:spec", {})}


@pytest.mark.parametrize("watch", ["live", "silent"])
async def test_a_cycle_ends_the_same_whether_or_not_the_watch_delivers(
    cluster, ns, start, proxy, set_clock, monkeypatch, watch
):
    set_clock("Mon 22:00")
    await cluster.create(*(jobs := [o.cron_job(ns, f"job-{n}") for n in range(3)]))
    applied = o.cron_job(ns, "applied")
    applied["spec"]["suspend"] = False
    await cluster.apply(applied)
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    owners = [await owners_of_suspend(cluster, job) for job in (*jobs, applied)]
    if watch == "silent":
        monkeypatch.setattr(informer, "LONGEST_WAIT_FOR_WATCH", 0.1)
        proxy.delay_watches("cronjobs", float("inf"))

    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    assert [await cluster.spec(job, "suspend") for job in (*jobs, applied)] == [True] * 4
    assert await owners_of_suspend(cluster, applied) == {"deployer"}
    replies = [c.reply["kind"] for c in proxy.seen(writes("cronjobs")) if c.status == 200]
    assert sorted(replies) == ["CronJob"] * 2 + ["PartialObjectMetadata"] * 3

    set_clock("Tue 08:00")
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")
    assert [await cluster.spec(job, "suspend") for job in (*jobs, applied)] == [False] * 4
    assert [await owners_of_suspend(cluster, job) for job in (*jobs, applied)] == owners
    assert [await cluster.marks(job) for job in (*jobs, applied)] == [{}] * 4


async def test_a_batch_that_the_watch_never_showed_is_still_woken(
    cluster, ns, start, proxy, set_clock, monkeypatch
):
    set_clock("Mon 22:00")
    await cluster.create(*(jobs := [o.cron_job(ns, f"job-{n}") for n in range(4)]))
    limit = {"batchSize": 3, "delayBetweenBatches": "24h"}
    await cluster.create(o.schedule(namespaces=[ns], downscaleRateLimit=limit))
    monkeypatch.setattr(informer, "LONGEST_WAIT_FOR_WATCH", 0.1)
    proxy.delay_watches("cronjobs", float("inf"))

    async def suspended():
        return [await cluster.spec(job, "suspend") for job in jobs].count(True)

    await start()
    await eventually(suspended, 3)
    set_clock("Tue 08:00")
    await eventually(suspended, 0)


async def test_a_reply_that_is_no_object_is_a_failed_write(cluster, ns, start, proxy, set_clock):
    set_clock("Mon 22:00")
    await cluster.create(*(o.cron_job(ns, f"job-{n}") for n in range(3)))
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    proxy.inject(answer(200, text="<html>"), when=writes("cronjobs"))
    await start()
    await eventually(lambda: cluster.condition(schedule, "Reconciling"), "WriteFailed")


@pytest.mark.parametrize(("steps", "seconds"), [(1, 10), (10_000, 10), (40_000, 40)])
def test_a_larger_plan_gets_a_longer_reconcile(steps, seconds):
    assert longest_reconcile(steps) == seconds


def test_even_the_longest_reconcile_reports_before_its_deadline():
    assert longest_reconcile(10**9) + REQUEST_TIMEOUT < DEADLINE
