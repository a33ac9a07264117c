"""Writes that fail, hang or race, and wake-ups that do not end in Ready."""

import itertools

import pytest

from tests.support import objects as o
from tests.support.servers.proxy import answer, before, drop_reply, hang, lists, writes
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def sleeping(ns, name="web"):
    return o.deployment(ns, name, 0, **o.slept_by_lightsout("office", 1))


async def test_a_count_that_changes_under_our_write_is_the_one_saved(
    cluster, ns, start, proxy, set_clock
):
    set_clock("Mon 22:00")
    await cluster.create(web := o.deployment(ns), o.schedule(namespaces=[ns]))
    scale = before(lambda call: cluster.patch(web, spec={"replicas": 4}))
    proxy.inject(scale, when=writes("deployments"), times=1)
    proxy.delay_watches("deployments", float("inf"))
    await start()
    await eventually(lambda: cluster.replicas(web), 0)
    assert await cluster.mark(web, o.ORIGINAL_REPLICAS) == "4"


async def test_a_whole_cycle_survives_lost_replies_and_a_late_watch(
    cluster, ns, start, proxy, set_clock
):
    set_clock("Mon 22:00")
    await cluster.create(web := o.deployment(ns), schedule := o.schedule(namespaces=[ns]))
    turn = itertools.cycle([True, False])
    proxy.inject(drop_reply, when=lambda call: writes()(call) and next(turn))
    proxy.delay_watches("deployments", 0.5)
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    assert await cluster.mark(web, o.ORIGINAL_REPLICAS) == "3"
    set_clock("Tue 08:00")
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")
    assert (await cluster.replicas(web), await cluster.marks(web)) == (3, {})


async def test_throttled_writes_wait_as_told_and_all_arrive(cluster, ns, start, proxy, set_clock):
    set_clock("Mon 22:00")
    await cluster.create(*(o.cron_job(ns, f"job-{n}") for n in range(100)))
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    turn = itertools.cycle([False, False, True])
    throttle = answer(429, retry_after=1)
    proxy.inject(throttle, when=lambda c: writes("cronjobs")(c) and next(turn), times=33)
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True", timeout=60)

    assert all(job["spec"]["suspend"] for job in await cluster.list(o.cron_job(ns)))
    calls = sorted(proxy.seen(writes("cronjobs")), key=lambda call: call.name)
    waits = [b.time - a.time for a, b in itertools.pairwise(calls) if a.status is None]
    assert len(waits) >= 33
    assert min(waits) >= 1
    assert len(proxy.seen(lists("cronjobs"))) == 1


async def test_a_refused_wake_up_is_named_retried_and_holds_up_nobody(cluster, start):
    blocked, free = await cluster.namespace("a"), await cluster.namespace("b")
    limit = {"batchSize": 1, "delayBetweenBatches": "100ms"}
    schedule = o.schedule(namespaces=[blocked, free], upscaleRateLimit=limit)
    await cluster.create(sleeping(blocked), sleeping(free), schedule)

    async with cluster.denying_updates(sleeping(blocked), "frozen for the audit"):
        operator = await start()

        async def unready():
            name = "ebbtide_namespace_unready_workloads"
            return [await operator.metric(name, namespace=ns) for ns in (blocked, free)]

        await eventually(unready, [1, 0])
        assert await cluster.replicas(sleeping(free)) == 1
        assert await cluster.status(schedule, "state") == "Up"
        assert await cluster.condition(schedule, "Ready") == "ReconcileFailed"
        for condition in "Ready", "WorkloadsReady":
            message = await cluster.condition(schedule, condition, "message")
            assert f"Deployment {blocked}/web" in message
            assert "frozen for the audit" in message
        await eventually(lambda: reasons(cluster, schedule), {"WriteFailed", "ScaledUp"})

    await eventually(lambda: cluster.replicas(sleeping(blocked)), 1)
    await eventually(unready, [0, 0])
    await eventually(lambda: cluster.condition(schedule, "Ready"), "ReconcileSucceeded")


async def reasons(cluster, obj):
    return set(await cluster.reasons(obj))


async def test_a_namespace_whose_writes_hang_holds_up_nobody(cluster, start, proxy, monkeypatch):
    monkeypatch.setattr("ebbtide.reconcilers.schedules.execution.writer.SLOW_WRITE_SECONDS", 0.3)
    stuck, free = await cluster.namespace("a"), await cluster.namespace("b")
    flux = o.kustomization(
        free, "apps", suspend=True, labels={o.MANAGED_BY: "office", o.STATE: "down"}
    )
    await cluster.create(*(sleeping(stuck, f"web-{n}") for n in range(40)), sleeping(free), flux)
    await cluster.create(o.schedule(namespaces=[stuck, free], fluxCD={}))
    hung = proxy.inject(hang, when=writes("deployments", namespace=stuck))
    await start()
    await eventually(lambda: cluster.spec(flux, "suspend"), False)
    assert await cluster.status(sleeping(free), "readyReplicas") == 1
    # Not one of them has timed out and been tried again, so all this happened while they hung.
    assert hung.hits == len({call.name for call in proxy.seen(hung.when)}) <= 32


async def test_a_quota_that_blocks_pods_is_named(cluster, ns, start):
    quota = o.manifest("v1", "ResourceQuota", ns, "tight", spec={"hard": {"pods": "0"}})
    await cluster.create(quota)
    await eventually(lambda: cluster.status(quota, "used"))
    await cluster.create(sleeping(ns), schedule := o.schedule(namespaces=[ns]))
    await start()

    async def names_the_quota():
        message = await cluster.condition(schedule, "WorkloadsReady", "message") or ""
        return f"Deployment {ns}/web: 0 of 1" in message and "exceeded quota: tight" in message

    await eventually(names_the_quota)
    assert await cluster.condition(schedule, "Ready", "status") == "True"


async def test_events_wait_for_the_scaling_and_never_fail_it(cluster, ns, start, proxy, set_clock):
    set_clock("Mon 22:00")
    await cluster.create(*(o.cron_job(ns, f"job-{n}") for n in range(60)))
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    proxy.inject(answer(403), when=writes("events"))
    operator = await start()
    await eventually(lambda: operator.metric("ebbtide_events_dropped_total"), 61)
    order = [call.plural for call in proxy.seen(writes("events", "cronjobs"))]
    assert order[:60].count("events") <= 8
    assert await cluster.condition(schedule, "Ready", "status") == "True"


BAD_SPECS = {
    "spec.upscale": {"upscale": "0 8 30 2 *"},
    "spec.downscale": {"upscale": "31 * * * *", "downscale": "31 * * * * "},
    "spec.excludeLabels.matchLabels": {"excludeLabels": {"matchLabels": {"not a key": "x"}}},
    "spec.customResources[0].setFields": {
        "customResources": [o.brokers(setFields=[{"path": "/status/x", "value": 1}])]
    },
}


async def test_a_bad_schedule_names_its_field_and_affects_no_other(cluster, ns, start, set_clock):
    set_clock("Mon 22:00")
    other = await cluster.namespace()
    bad = {
        field: o.schedule(f"bad-{number}", namespaces=[other], **spec)
        for number, (field, spec) in enumerate(BAD_SPECS.items())
    }
    await cluster.create(o.deployment(ns), o.deployment(other), o.schedule(namespaces=[ns]))
    await cluster.create(*bad.values())
    await start()
    for field, schedule in bad.items():
        await eventually(lambda s=schedule: cluster.condition(s, "Ready", "status"), "False")
        assert await cluster.condition(schedule, "Stalled") == "InvalidSpec"
        assert (await cluster.condition(schedule, "Stalled", "message")).startswith(f"{field}: ")
    await eventually(lambda: cluster.replicas(o.deployment(ns)), 0)
    assert await cluster.replicas(o.deployment(other)) == 3
    for schedule in bad.values():
        await cluster.delete(schedule)
        await eventually(lambda s=schedule: cluster.get(s), None)


async def test_a_typo_in_the_grace_period_does_not_cancel_the_morning(cluster, ns, start):
    await cluster.create(sleeping(ns), schedule := o.schedule(namespaces=[ns], grace="1d"))
    await start()
    await eventually(lambda: cluster.condition(schedule, "Ready", "status"), "False")
    assert o.GRACE_PERIOD in await cluster.condition(schedule, "Ready", "message")
    assert await cluster.replicas(sleeping(ns)) == 1


async def test_a_failure_at_dusk_earns_no_grace_and_costs_no_other_namespace_its_own(
    cluster, ns, start, proxy, set_clock
):
    set_clock("Mon 22:00")
    other = await cluster.namespace()
    await cluster.create(
        web := o.deployment(ns, replicas=1), idle := o.deployment(other, replicas=0)
    )
    await cluster.patch(web, spec={"replicas": 2})
    await cluster.create(schedule := o.schedule(namespaces=[ns, other]))
    proxy.inject(answer(500), when=writes("deployments", namespace=ns))
    operator = await start()
    await eventually(lambda: cluster.condition(schedule, "Reconciling"), "WriteFailed")
    await cluster.patch(idle, spec={"replicas": 1})
    await eventually(lambda: cluster.mark(idle, o.AWAKE_SINCE))

    await operator.kill()
    proxy.heal()
    await start()
    await eventually(lambda: cluster.replicas(web), 0)
    assert await cluster.replicas(idle) == 1


async def test_a_proxys_404_wakes_nothing(cluster, start, proxy, set_clock):
    set_clock("Mon 22:00")
    ns = await cluster.namespace(lost="yes")
    schedule = o.schedule(namespaceSelector={"matchLabels": {"lost": "yes"}})
    await cluster.create(web := o.deployment(ns), schedule)
    operator = await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    proxy.inject(answer(404, text="default backend"), when=lambda call: call.method == "GET")
    proxy.cut_watches()
    await eventually(lambda: [c for c in proxy.seen(lists("lightsoutschedules")) if not c.status])
    proxy.heal()
    await operator.ready()
    assert len([call for call in proxy.seen(writes("deployments")) if call.status == 200]) == 1
    assert await cluster.replicas(web) == 0
