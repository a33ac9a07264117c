"""What happens when something changes while a namespace sleeps."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from tests.support import objects as o
from tests.support.servers.proxy import writes
from tests.support.waiting import eventually


@pytest.fixture
async def schedule(cluster, ns, start, set_clock):
    """Down, with `web` asleep at 3 and `idle` at zero."""
    set_clock("Mon 22:00")
    schedule = o.schedule(namespaces=[ns], namespaceSelector={"matchLabels": {"like": ns}})
    await cluster.create(o.deployment(ns), o.deployment(ns, "idle", 0), schedule)
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    return schedule


async def test_a_workload_that_is_scaled_up_sleeps_after_its_grace_and_wakes_at_its_newest_count(
    cluster, ns, schedule, set_clock
):
    workloads = [o.deployment(ns), o.deployment(ns, "idle")]
    for workload in workloads:
        await cluster.patch(workload, spec={"replicas": 5})
        await eventually(lambda w=workload: cluster.mark(w, o.AWAKE_SINCE))
    await eventually(lambda: cluster.condition(schedule, "Asleep"), "GracePeriod")
    assert "until 2099-06-15T22:15" in await cluster.condition(schedule, "Asleep", "message")
    assert await cluster.status(schedule, "workloadStats") == {"deploymentsManaged": 2}
    assert [await cluster.replicas(workload) for workload in workloads] == [5, 5]

    await cluster.patch(workloads[0], spec={"replicas": 6})
    set_clock("Mon 22:16")
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    assert [await cluster.replicas(workload) for workload in workloads] == [0, 0]
    set_clock("Tue 08:00")
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")
    assert [await cluster.replicas(workload) for workload in workloads] == [6, 5]
    assert [await cluster.marks(workload) for workload in workloads] == [{}, {}]


async def test_a_new_workload_gets_the_grace_period_of_the_annotation(
    cluster, ns, start, set_clock
):
    # The server dates a new object by the real clock, so this test has to live by it too.
    set_clock(None)
    await cluster.create(schedule := o.schedule(namespaces=[ns], grace="1h", **o.ALWAYS_DOWN))
    await start()
    await eventually(lambda: cluster.status(schedule, "state"), "Down")
    await cluster.create(late := o.deployment(ns, "late", 2))
    await eventually(lambda: cluster.condition(schedule, "Asleep"), "GracePeriod")
    assert await cluster.replicas(late) == 2

    await cluster.patch(schedule, metadata={"annotations": {o.GRACE_PERIOD: "1s"}})
    await eventually(lambda: cluster.replicas(late), 0)
    assert await cluster.mark(late, o.ORIGINAL_REPLICAS) == "2"


async def test_a_namespace_that_joins_sleeps_and_one_that_leaves_wakes(cluster, ns, schedule):
    other = await cluster.namespace()
    await cluster.create(web := o.deployment(other))
    await cluster.patch(o.namespace(other), metadata={"labels": {"like": ns}})
    await eventually(lambda: cluster.replicas(web), 0)
    await cluster.patch(o.namespace(other), metadata={"labels": {"like": None}})
    await eventually(lambda: cluster.replicas(web), 3)
    await eventually(lambda: cluster.status(schedule, "namespaces"), [ns])


@pytest.mark.parametrize(
    "edit",
    [{"workloadTypes": ["CronJob"]}, {"excludeLabels": {}}, {"namespaces": ["elsewhere"]}],
    ids=str,
)
async def test_what_leaves_the_scope_is_restored(cluster, ns, schedule, edit):
    await cluster.create(hpa := o.hpa(ns))
    await eventually(lambda: cluster.marks(hpa))
    await cluster.patch(schedule, spec=edit)
    await eventually(lambda: cluster.replicas(o.deployment(ns)), 3)
    await eventually(lambda: cluster.marks(hpa), {})


@asynccontextmanager
async def undoing(cluster, workload, *, strips_marks):
    """A stand-in for Argo CD's self-heal."""

    async def heal():
        while True:
            obj = await cluster.get(workload)
            if obj["spec"]["replicas"] == 0:
                wiped = dict.fromkeys(o.marks_of(obj)) if strips_marks else {}
                metadata = {"annotations": wiped, "labels": wiped}
                await cluster.patch(workload, spec={"replicas": 3}, metadata=metadata)
            await asyncio.sleep(0.02)

    async with asyncio.TaskGroup() as tasks:
        task = tasks.create_task(heal())
        yield
        task.cancel()


@pytest.mark.parametrize(("strips_marks", "sleeps"), [(False, 3), (True, 5)])
async def test_it_does_not_fight_whatever_keeps_undoing_the_sleep(
    cluster, ns, schedule, proxy, set_clock, strips_marks, sleeps
):
    web = o.deployment(ns)
    await cluster.patch(schedule, metadata={"annotations": {o.GRACE_PERIOD: "0s"}})
    async with undoing(cluster, web, strips_marks=strips_marks):
        await eventually(lambda: cluster.condition(schedule, "Asleep"), "SleepUndone")
        assert f"Deployment {ns}/web" in await cluster.condition(schedule, "Asleep", "message")
        assert "deploymentsScaled" not in await cluster.status(schedule, "workloadStats")

        set_clock("Tue 08:00")
        await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")
    written = [call.reply for call in proxy.seen(writes("deployments")) if call.status == 200]
    assert sum(reply["spec"]["replicas"] == 0 for reply in written) == sleeps
    assert (await cluster.replicas(web), await cluster.marks(web)) == (3, {})
    await eventually(lambda: has_reason(cluster, schedule, "SleepUndone"))


async def has_reason(cluster, obj, reason):
    return reason in await cluster.reasons(obj)
