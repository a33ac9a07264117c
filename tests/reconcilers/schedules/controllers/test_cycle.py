"""Nights and mornings on the real API server."""

import itertools
from datetime import timedelta
from unittest.mock import ANY

import pytest
import structlog

from tests.support import objects as o
from tests.support.clock import at, stamp
from tests.support.servers.proxy import answer, lists, writes
from tests.support.waiting import eventually


@pytest.mark.parametrize("namespaced", [False, True])
async def test_workloads_sleep_and_wake_as_they_were(cluster, ns, start, set_clock, namespaced):
    web, db, report = things = o.deployment(ns), o.stateful_set(ns), o.cron_job(ns)
    schedule = o.schedule(namespace=ns) if namespaced else o.schedule(namespaces=[ns])
    specs = [(await cluster.create(thing))["spec"] for thing in things]
    uid = (await cluster.create(schedule))["metadata"]["uid"]
    await start()
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")
    assert (await cluster.get(schedule))["metadata"]["finalizers"] == [o.FINALIZER]

    set_clock("Mon 20:00:10")
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    owner = f"{schedule['kind']}/{ns + '/' if namespaced else ''}office/{uid}"
    claim = {o.MANAGED_BY: "office", o.OWNER: owner, o.FIELD_OWNERS: ANY}
    assert await cluster.marks(web) == claim | {o.ORIGINAL_REPLICAS: "3"}
    assert await cluster.marks(db) == claim | {o.ORIGINAL_REPLICAS: "2"}
    assert await cluster.marks(report) == claim | {o.ORIGINAL_SUSPEND: "lightsout"}
    metadata = (await cluster.get(web))["metadata"]
    assert metadata["labels"][o.MANAGED_BY] == metadata["annotations"][o.MANAGED_BY] == "office"
    assert await cluster.spec(report, "suspend") is True
    await eventually(lambda: cluster.list(o.manifest("v1", "Pod", ns, "")), [])
    status = await cluster.status(schedule)
    assert status.pop("namespaces", None) == (None if namespaced else [ns])
    assert status.pop("conditions")[0]["reason"] == "ReconcileSucceeded"
    assert status.pop("lastUpscaleTime") < stamp("Mon 12:01")
    assert status == {
        "state": "Down",
        "observedGeneration": 1,
        "outlook": {},
        "lastDownscaleTime": stamp("Mon 20:00"),
        "nextUpscaleTime": stamp("Tue 08:00"),
        "nextDownscaleTime": stamp("Tue 20:00"),
        "workloadStats": {
            "deploymentsManaged": 1,
            "deploymentsScaled": 1,
            "statefulsetsManaged": 1,
            "statefulsetsScaled": 1,
            "cronjobsManaged": 1,
            "cronjobsSuspended": 1,
        },
    }

    set_clock("Tue 08:00:10")
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")
    assert [(await cluster.get(thing))["spec"] for thing in things] == specs
    assert [await cluster.marks(thing) for thing in things] == [{}, {}, {}]
    assert await cluster.status(web, "readyReplicas") == 3

    await eventually(lambda: cluster.reasons(schedule), ["ScaledDown", "ScaledUp"])
    await eventually(lambda: cluster.reasons(report), ["Suspended", "Resumed"])
    await eventually(lambda: cluster.reasons(web), ["ScaledDown", "ScaledUp"])
    event = next(e for e in await cluster.events(web) if e["reason"] == "ScaledDown")
    assert (event["action"], event["type"]) == ("ScaleDown", "Normal")
    assert "3 → 0" in event["note"]
    assert "office" in event["note"]
    reporter = "lightsout-namespace-controller" if namespaced else "lightsout-controller"
    assert event["reportingController"] == reporter


async def test_the_timer_starts_a_transition(cluster, ns, start, set_clock):
    await cluster.create(web := o.deployment(ns), schedule := o.schedule(namespaces=[ns]))
    await start()
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")
    set_clock("Mon 19:59:59.3")
    await eventually(lambda: cluster.replicas(web), 0)


async def test_a_missed_morning_is_made_up_at_once(cluster, ns, start, set_clock):
    set_clock("Mon 20:05")
    await cluster.create(web := o.deployment(ns), o.schedule(namespaces=[ns]))
    for _ in range(2):
        operator = await start()
        await eventually(operator.passes)
        await eventually(lambda: cluster.replicas(web), 0)
        await operator.stop()
    set_clock("Tue 08:05")
    await start()
    await eventually(lambda: cluster.replicas(web), 3)


async def test_a_clock_that_jumps_back_is_followed(cluster, ns, start, set_clock):
    set_clock("Mon 22:00")
    await cluster.create(web := o.deployment(ns), o.schedule(namespaces=[ns]))
    await start()
    await eventually(lambda: cluster.replicas(web), 0)
    set_clock("Mon 15:00")
    await eventually(lambda: cluster.replicas(web), 3)


async def test_each_status_comes_from_one_reading_of_the_clock(
    cluster, ns, start, proxy, set_clock
):
    set_clock("Mon 08:00")
    readings = (at("Mon 07:59:59.996") + timedelta(milliseconds=n) for n in itertools.count())
    now = next(readings)

    def clock():  # The readings of other controllers must not use up the night.
        nonlocal now
        if structlog.contextvars.get_contextvars().get("controller") == "schedules":
            now = next(readings)
        return now

    await cluster.create(web := o.deployment(ns), schedule := o.schedule(namespaces=[ns]))
    await start(clock=clock)
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")

    statuses = [c.reply["status"] for c in proxy.calls if c.subresource and c.status == 200]
    seen = [
        pair for pair, _ in itertools.groupby((s["state"], s["nextUpscaleTime"]) for s in statuses)
    ]
    assert seen == [("Down", stamp("Mon 08:00")), ("Up", stamp("Tue 08:00"))]
    assert await cluster.replicas(web) == 3


@pytest.mark.parametrize(
    ("when", "settled"), [("Mon 12:00", "WorkloadsReady"), ("Mon 22:00", "Asleep")]
)
async def test_a_settled_cluster_sees_no_writes(
    cluster, ns, start, proxy, set_clock, when, settled
):
    set_clock(when)
    schedule = o.schedule(namespaces=[ns], fluxCD={})
    broken = o.schedule("broken", namespaces=[ns], upscale="0 8 30 2 *")
    await cluster.create(o.deployment(ns), o.hpa(ns), o.cron_job(ns, suspend=True))
    await cluster.create(o.kustomization(ns, "apps"), schedule, broken)
    operator = await start()
    await eventually(lambda: cluster.condition(schedule, settled, "status"), "True")
    await eventually(lambda: cluster.reasons(broken), ["InvalidSpec"])
    if settled == "Asleep":
        await eventually(lambda: cluster.get(o.ledger(ns)))
    await operator.stop()

    proxy.calls.clear()
    operator = await start(watch_timeout="1s")
    for minutes in range(10, 40, 10):
        reconciles = await operator.passes()
        set_clock(f"{when[:-2]}{minutes}")
        await eventually(lambda p=reconciles: has_more_reconciles(operator, p))
    assert proxy.seen(writes()) == []
    assert len(proxy.seen(lists("deployments"))) == 1


async def has_more_reconciles(operator, than):
    return await operator.passes() > than


async def test_an_hpa_is_disabled_first_and_restored_exactly(cluster, ns, start, proxy, set_clock):
    plain, tuned = o.hpa(ns), o.hpa(ns, "api", policy="Min")
    specs = [(await cluster.create(hpa))["spec"] for hpa in (plain, tuned)]
    await cluster.create(o.deployment(ns), o.deployment(ns, "api"))
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    set_clock("Mon 22:00")
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    for hpa, saved in (plain, ""), (tuned, "Min"):
        assert (await cluster.spec(hpa, "behavior"))["scaleUp"]["selectPolicy"] == "Disabled"
        assert await cluster.mark(hpa, o.ORIGINAL_POLICY) == saved

    set_clock("Tue 08:00")
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")
    assert [(await cluster.get(hpa))["spec"] for hpa in (plain, tuned)] == specs
    assert [await cluster.marks(hpa) for hpa in (plain, tuned)] == [{}, {}]
    order = [c.plural[0] for c in proxy.seen(writes()) if c.name == "web" and c.status == 200]
    assert order == ["h", "d", "d", "h"]


async def test_a_cluster_that_lightsout_put_to_sleep_wakes(cluster, ns, start):
    web = o.deployment(ns, replicas=0, **o.slept_by_lightsout("office", 4))
    owned = o.stateful_set(ns, replicas=0, **o.slept_by_lightsout("office", 2))
    owner = await cluster.create(o.manifest("v1", "ConfigMap", ns, "owner"))
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "controller": True}
    owned["metadata"]["ownerReferences"] = [reference | {"uid": owner["metadata"]["uid"]}]
    marks = o.slept_by_lightsout("office", "lightsout", o.ORIGINAL_SUSPEND)
    report = o.cron_job(ns, suspend=True, **marks)
    hpa = o.hpa(ns, policy="Disabled", annotations={o.MANAGED_BY: "office", o.ORIGINAL_POLICY: ""})
    labels = {o.MANAGED_BY: "office", o.STATE: "down"}
    flux = o.kustomization(ns, "apps", suspend=True, labels=labels)
    app = o.application(ns, "app", ns, labels=labels)
    await cluster.create(*(things := [web, owned, report, hpa, flux, app]))
    await cluster.create(o.schedule(namespaces=[ns], fluxCD={}, argoCD={"namespace": ns}))
    await start()

    for thing in things:
        await eventually(lambda t=thing: cluster.marks(t), {})
    assert [await cluster.replicas(web), await cluster.replicas(owned)] == [4, 2]
    assert [await cluster.spec(thing, "suspend") for thing in (report, flux)] == [False, False]
    assert await cluster.spec(hpa, "behavior") is None


async def test_batches_keep_their_size_order_and_pause(cluster, start, proxy, set_clock):
    first, second = await cluster.namespace("a"), await cluster.namespace("b")
    await cluster.create(o.deployment(second), o.cron_job(first), o.stateful_set(first))
    await cluster.create(o.deployment(first), hpa := o.hpa(second))
    limit = {"batchSize": 2, "delayBetweenBatches": "1h"}
    schedule = o.schedule(namespaces=[second, first], downscaleRateLimit=limit)
    await cluster.create(schedule)
    set_clock("Mon 22:00")
    operator = await start()

    progress = {"total": 4, "completed": 2, "failed": 0, "inProgress": True}
    await eventually(lambda: cluster.status(schedule, "scalingProgress"), progress)
    reconciles = await operator.passes()
    await cluster.patch(o.deployment(second), metadata={"labels": {"poked": "yes"}})
    await eventually(lambda: has_more_reconciles(operator, reconciles))
    scaled = proxy.seen(writes("deployments", "statefulsets", "cronjobs"))
    assert {(call.namespace, call.name) for call in scaled} == {(first, "web"), (first, "db")}
    assert await cluster.marks(hpa) == {}
    assert await cluster.condition(schedule, "Reconciling") == "Scaling"

    # The period flips between two batches.
    set_clock("Tue 08:00")
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")
    assert await cluster.status(schedule, "scalingProgress") is None
    assert await cluster.replicas(o.deployment(first)) == 3


@pytest.mark.parametrize("delay", [None, "300ms"])
async def test_every_batch_comes(cluster, ns, start, set_clock, proxy, delay):
    await cluster.create(*(o.deployment(ns, f"web-{n}", 1) for n in range(5)))
    limit = {"batchSize": 2, "delayBetweenBatches": delay}
    await cluster.create(schedule := o.schedule(namespaces=[ns], downscaleRateLimit=limit))
    set_clock("Mon 22:00")
    operator = await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    assert await operator.metric("lightsout_scaling_batches_total", direction="down") == 3
    times = [call.time for call in proxy.seen(writes("deployments")) if call.status == 200]
    assert times[4] - times[0] >= (0.6 if delay else 0)
    await eventually(lambda: cluster.reasons(schedule), ["ScaledDown"])


async def test_a_suspended_schedule_freezes_but_can_be_deleted(cluster, ns, start, set_clock):
    set_clock("Mon 22:00")
    await cluster.create(web := o.deployment(ns), schedule := o.schedule(namespaces=[ns]))
    await start()
    await eventually(lambda: cluster.status(schedule, "state"), "Down")
    await cluster.patch(schedule, spec={"suspend": True} | o.ALWAYS_UP)
    await eventually(lambda: cluster.status(schedule, "observedGeneration"), 2)
    assert (await cluster.status(schedule, "state"), await cluster.replicas(web)) == ("Down", 0)

    await cluster.delete(schedule)
    await eventually(lambda: cluster.get(schedule), None)
    assert await cluster.replicas(web) == 3


async def test_a_paused_schedule_changes_nothing(cluster, ns, start, set_clock):
    set_clock("Mon 22:00")
    schedule = o.schedule(namespaces=[ns], annotations={"ebbtide.io/paused": "true"})
    await cluster.create(web := o.deployment(ns), schedule)
    await start()
    await eventually(lambda: cluster.condition(schedule, "Stalled"), "Paused")
    assert await cluster.replicas(web) == 3
    await cluster.patch(schedule, metadata={"annotations": None})
    await eventually(lambda: cluster.replicas(web), 0)


async def test_it_holds_off_while_lightsout_runs(cluster, ns, start, set_clock):
    set_clock("Mon 22:00")
    spec = {"holderIdentity": "lightsout-0", "leaseDurationSeconds": 3600}
    lease = o.manifest("coordination.k8s.io/v1", "Lease", ns, "249a88bc.techsupport.mk", spec=spec)
    await cluster.create(lease, web := o.deployment(ns), schedule := o.schedule(namespaces=[ns]))
    await cluster.create(override := o.override(ns, "Down", stamp("Mon 23:00")))
    await start()
    for obj in schedule, override:
        await eventually(lambda obj=obj: cluster.condition(obj, "Stalled"), "HoldingOff")
    assert f"{ns}/249a88bc.techsupport.mk" in await cluster.condition(schedule, "Ready", "message")
    assert await cluster.replicas(web) == 3

    # lightsout was killed, and leaves its name in a Lease that nobody renews.
    await cluster.patch(lease, spec={"leaseDurationSeconds": 1})
    await eventually(lambda: cluster.replicas(web), 0)
    await eventually(lambda: cluster.condition(override, "Stalled"), None)


async def test_a_lease_outside_the_administrators_namespaces_holds_nothing_off(cluster, ns, start):
    spec = {"holderIdentity": "a tenant", "leaseDurationSeconds": 2**31 - 1}
    lease = o.manifest("coordination.k8s.io/v1", "Lease", ns, "249a88bc.techsupport.mk", spec=spec)
    await cluster.create(lease, schedule := o.schedule(namespaces=[ns]))
    operator = await start()
    assert "within 60 s" in await eventually(
        lambda: cluster.condition(schedule, "Ready", "message")
    )
    await operator.stop()
    await start(predecessor_namespaces="lightsout-system")
    await eventually(lambda: cluster.condition(schedule, "Ready", "status"), "True")


async def test_metrics_have_lightsouts_names_and_go_with_their_schedule(
    cluster, ns, start, set_clock, proxy
):
    set_clock("Mon 22:00")
    await cluster.create(o.deployment(ns), o.cron_job(ns), schedule := o.schedule(namespace=ns))
    proxy.inject(answer(500), when=writes("deployments"), times=1)
    operator = await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")

    async def metric(name, **labels):
        return await operator.metric(f"lightsout_{name}", schedule=f"{ns}/office", **labels)

    deployment = {"namespace": ns, "workload_type": "Deployment"}
    assert await metric("schedule_state") == 0
    assert await metric("managed_workloads", workload_type="cronjob") == 1
    assert await metric("managed_workloads", workload_type="statefulset") == 0
    assert await metric("scaling_operations_total", operation="downscale", **deployment) == 1
    assert await metric("scaling_errors_total", **deployment) == 1
    assert await metric("scaling_batches_total", direction="down") >= 1
    assert (
        await metric("scaling_workloads_processed_total", direction="down", result="success") == 2
    )
    assert await metric("scaling_workloads_processed_total", result="failure") == 1
    assert await metric("scaling_duration_seconds_bucket", direction="down", le="600.0") >= 1
    assert await metric("last_reconcile_timestamp_seconds") >= at("Mon 22:00").timestamp()
    countdown = await metric("next_transition_seconds", transition_type="upscale")
    assert countdown == pytest.approx(10 * 3600, abs=120)
    assert await metric("next_transition_seconds", transition_type="upscale") < countdown

    async def series_left():
        return [sample for sample in await operator.samples() if "schedule" in sample.labels]

    await cluster.delete(schedule)
    await eventually(series_left, [])
