"""What a night could destroy, block or leave running, on the real API server and controllers."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.schedules.planning.steps import Step
from tests.support import objects as o
from tests.support.clock import at
from tests.support.commands import ebbtide
from tests.support.schedules.world import merged
from tests.support.servers.proxy import answer, writes
from tests.support.waiting import eventually

BROKERS = "example.com/v1/brokers/Broker"
HELD = {"sandbox.ebbtide.io/hold": "true"}


def forgetful(ns, name, **annotations):
    """A StatefulSet that deletes the claims of the Pods that it scales away."""
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    spec = {
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    }
    return merged(o.stateful_set(ns, name, annotations=annotations), {"spec": spec})


def owned_by(owner, obj):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    return merged(obj, {"metadata": {"ownerReferences": [reference]}})


async def test_no_claim_is_deleted_unless_somebody_allows_it(cluster, ns, start, set_clock):
    kept, floored = forgetful(ns, "kept"), forgetful(ns, "floored", **{o.SLEEP_REPLICAS: "1"})
    scratch = forgetful(ns, "scratch", **{"ebbtide.io/allow-data-loss": "true"})
    await cluster.create(kept, floored, scratch, schedule := o.schedule(namespaces=[ns]))

    async def claims():
        found = await cluster.list(o.manifest("v1", "PersistentVolumeClaim", ns, ""))
        return sorted(each["metadata"]["name"].split("-")[1] for each in found)

    await eventually(claims, ["floored", "floored", "kept", "kept", "scratch", "scratch"])
    await start()
    await eventually(lambda: cluster.condition(schedule, "SleepSkipped"), "DataLoss")
    set_clock("Mon 22:00")
    await eventually(claims, ["floored", "floored", "kept", "kept"])
    await eventually(lambda: cluster.condition(schedule, "Asleep"), "KeptAwake")
    assert [await cluster.replicas(each) for each in (kept, floored, scratch)] == [2, 2, 0]
    assert f"StatefulSet {ns}/kept" in await cluster.condition(schedule, "SleepSkipped", "message")
    await eventually(lambda: cluster.reasons(kept), ["DataLoss"])
    assert (await cluster.reasons(schedule)).count("DataLoss") == 1

    policy = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Retain"}}
    await cluster.patch(kept, spec=policy)
    await eventually(lambda: cluster.mark(kept, o.AWAKE_SINCE))
    set_clock("Mon 23:00")
    await eventually(lambda: cluster.status(kept, "replicas"), 0)
    assert await claims() == ["floored", "floored", "kept", "kept"]


async def test_a_custom_resource_stays_awake_if_its_stateful_set_would_lose_claims(
    crds, cluster, ns, start, set_clock, admin_kubeconfig
):
    broker = await cluster.create(o.broker(ns))
    await cluster.create(owned_by(broker, forgetful(ns, "data")))
    await cluster.create(schedule := o.schedule(namespaces=[ns], customResources=[o.brokers()]))
    set_clock("Mon 22:00")
    await start(kubeconfig=admin_kubeconfig, custom_resources=BROKERS)
    await eventually(lambda: cluster.condition(schedule, "Asleep"), "KeptAwake")
    assert f"Broker {ns}/queue" in await cluster.condition(schedule, "SleepSkipped", "message")
    assert await cluster.spec(broker, "pools") == broker["spec"]["pools"]

    await cluster.patch(broker, metadata={"annotations": {"ebbtide.io/allow-data-loss": "true"}})
    await eventually(lambda: cluster.spec(broker, "pools"), [{"count": 0}] * 2)


async def test_workloads_wait_for_the_pods_that_a_custom_resource_owns(
    crds, cluster, ns, start, set_clock, admin_kubeconfig
):
    await eventually(lambda: cluster.get(o.manifest("v1", "ServiceAccount", ns, "default")))
    broker = await cluster.create(o.broker(ns))
    schedule = o.schedule(namespaces=[ns], customResources=[o.brokers()])
    await cluster.create(pod := owned_by(broker, o.pod(ns)), web := o.deployment(ns), schedule)
    set_clock("Mon 22:00")
    await start(kubeconfig=admin_kubeconfig, custom_resources=BROKERS)
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    await cluster.delete(pod)

    async def waits_for(words):
        return words in await cluster.condition(schedule, "WorkloadsReady", "message")

    set_clock("Tue 08:00")
    await eventually(lambda: waits_for("has yet to create its Pods"))
    await cluster.create(merged(pod, {"metadata": {"annotations": HELD}}))
    await eventually(lambda: waits_for("its Pod debug is not Ready"))
    assert await cluster.replicas(web) == 0
    await cluster.release_pods(ns)
    await eventually(lambda: cluster.replicas(web), 3)
    await eventually(lambda: cluster.marks(broker), {})


async def test_what_a_custom_resource_owns_wakes_with_it(
    crds, cluster, ns, start, set_clock, admin_kubeconfig
):
    broker = await cluster.create(o.broker(ns))
    own, scaler = (
        owned_by(broker, o.deployment(ns, "own", 1, held=True)),
        o.scaled_object(ns, "own"),
    )
    entry = o.brokers(readyWhen=[{"path": "/status/ready", "value": True}])
    schedule = o.schedule(namespaces=[ns], customResources=[entry], includeOwnedWorkloads=True)
    await cluster.create(own, scaler, web := o.deployment(ns), schedule)
    set_clock("Mon 22:00")
    await start(kubeconfig=admin_kubeconfig, custom_resources=BROKERS)
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    await eventually(lambda: cluster.list(o.pod(ns)), [])

    set_clock("Tue 08:00")
    await eventually(lambda: cluster.list(o.pod(ns)))
    await eventually(lambda: cluster.marks(scaler), {})
    await cluster.patch(broker, status={"ready": True})

    async def waits_for_its_deployment():
        message = await cluster.condition(schedule, "WorkloadsReady", "message")
        return f"Broker {ns}/queue: Deployment {ns}/own" in message

    await eventually(waits_for_its_deployment)
    assert await cluster.replicas(web) == 0
    await cluster.release_pods(ns)
    await eventually(lambda: cluster.replicas(web), 3)


async def test_a_scaled_job_is_paused_unless_a_person_has_paused_it(
    crds, cluster, ns, start, set_clock
):
    jobs = [o.scaled_job(ns, f"job{n}", paused=p) for n, p in enumerate([None, "false", "true"])]
    await cluster.create(*jobs, schedule := o.schedule(namespaces=[ns]))

    async def pauses():
        stored = [await cluster.get(job) for job in jobs]
        return [each["metadata"].get("annotations", {}).get(o.PAUSED) for each in stored]

    set_clock("Mon 22:00")
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    assert await pauses() == ["true"] * 3
    set_clock("Tue 08:00")
    await eventually(pauses, [None, "false", "true"])


async def test_a_daemon_set_that_opts_in_lets_the_database_sleep(cluster, ns, start, set_clock):
    await cluster.create(node := o.manifest("v1", "Node", "", ns), agent := o.daemon_set(ns))
    await cluster.patch(node, spec={"taints": None})
    await cluster.create(database := o.postgres(ns), schedule := o.schedule(namespaces=[ns]))
    await eventually(lambda: cluster.status(agent, "numberReady"))
    set_clock("Mon 22:00")
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep"), "KeptAwake")
    assert await cluster.marks(agent) == {}

    await cluster.patch(agent, metadata={"annotations": {o.SLEEP_REPLICAS: "0"}})
    power = await eventually(lambda: cluster.mark(database, o.POWER))
    assert (power.split()[0], await cluster.list(o.pod(ns))) == ("asleep", [])

    set_clock("Tue 08:00")
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "NotReady")
    assert await cluster.list(o.pod(ns)) == []
    await cluster.patch_status(database, power=await cluster.mark(database, o.POWER))
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")
    assert await cluster.list(o.pod(ns))


async def test_a_floor_that_blocks_evictions_is_named(cluster, ns, start, set_clock):
    web, budget = o.deployment(ns, annotations={o.SLEEP_REPLICAS: "1"}), o.budget(ns, 2)
    await cluster.create(web, budget, schedule := o.schedule(namespaces=[ns]))
    set_clock("Mon 22:00")
    await start()
    message = await eventually(lambda: cluster.condition(schedule, "EvictionBlocked", "message"))
    assert f"PodDisruptionBudget {ns}/web" in message
    await cluster.patch(budget, spec={"minAvailable": None, "maxUnavailable": 1})
    await eventually(lambda: cluster.condition(schedule, "EvictionBlocked"), None)


@pytest.mark.parametrize("missed", ["Run", "Skip"])
async def test_a_missed_job_starts_at_the_wake_up_unless_it_is_skipped(
    cluster, ns, start, set_clock, proxy, missed
):
    set_clock(None)  # The CronJob controller has the real time.
    now = datetime.now(UTC)
    due, stamp = now - timedelta(hours=3), "%Y-%m-%dT%H:%M:%SZ"
    times = {"schedule": f"{due.minute} {due.hour} * * *", "timeZone": "UTC"}
    marks = o.slept_by_lightsout("office", "lightsout", o.ORIGINAL_SUSPEND)
    await cluster.create(reset := merged(o.cron_job(ns, suspend=True, **marks), {"spec": times}))
    await cluster.patch_status(reset, lastScheduleTime=f"{due - timedelta(days=1):{stamp}}")
    options = {"ebbtide.io/missed-jobs": missed}
    await cluster.create(o.schedule(namespaces=[ns], annotations=options, **o.ALWAYS_UP))
    proxy.inject(
        answer(500), when=lambda call: writes("cronjobs")(call) and call.subresource, times=1
    )
    await start()
    await eventually(lambda: cluster.spec(reset, "suspend"), False)

    # The controller takes CronJobs in turn, so by this one's Job it has seen to the other.
    await cluster.create(later := merged(o.cron_job(ns, "later"), {"spec": times}))
    await cluster.patch_status(later, lastScheduleTime=f"{due - timedelta(days=1):{stamp}}")

    async def jobs():
        found = await cluster.list(o.manifest("batch/v1", "Job", ns, ""))
        return {job["metadata"]["ownerReferences"][0]["name"] for job in found}

    await eventually(jobs, {"later", "report"} if missed == "Run" else {"later"})


async def test_jobs_are_skipped_too_if_the_override_that_suspended_them_is_deleted(
    cluster, ns, start, set_clock
):
    options = {"ebbtide.io/missed-jobs": "Skip"}
    await cluster.create(report := o.cron_job(ns), o.schedule(namespaces=[ns], annotations=options))
    set_clock("Mon 10:00")
    await start()
    await cluster.create(nap := o.override(ns, "Down", format_time(at("Mon 18:00"))))
    await eventually(lambda: cluster.spec(report, "suspend"))
    set_clock("Mon 14:00")
    await cluster.delete(nap)
    await eventually(lambda: cluster.marks(report), {})
    assert await cluster.status(report, "lastScheduleTime") > format_time(at("Mon 13:59"))


async def test_a_flux_object_that_is_deleted_at_night_names_what_it_leaves(
    cluster, ns, start, set_clock
):
    labels = {f"kustomize.toolkit.fluxcd.io/{k}": v for k, v in (("name", "pr"), ("namespace", ns))}
    preview, unpruned = (
        o.kustomization(ns, "pr"),
        o.kustomization(ns, "kept", deletionPolicy="Orphan"),
    )
    await cluster.create(preview, unpruned, web := o.deployment(ns, labels=labels))
    await cluster.create(schedule := o.schedule(namespaces=[ns], fluxCD={}))
    set_clock("Mon 22:00")
    await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    await cluster.delete(unpruned)
    await cluster.delete(preview)

    async def warnings(obj):
        events = await cluster.events(obj)
        return [each["note"] for each in events if each["reason"] == "DeletedWhileSuspended"]

    [note] = await eventually(lambda: warnings(schedule))
    assert f"Kustomization {ns}/pr" in note
    assert f"Deployment {ns}/web" in note
    await eventually(lambda: warnings(web), [note])


async def test_a_write_that_raises_fails_its_object_alone(
    cluster, ns, start, set_clock, monkeypatch
):
    def patch(step, *arguments, real=Step.patch):
        return 1 / 0 if step.target.key.name == "odd" else real(step, *arguments)

    monkeypatch.setattr(Step, "patch", patch)
    await cluster.create(o.deployment(ns, "odd"), web := o.deployment(ns))
    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    set_clock("Mon 22:00")
    await start()
    await eventually(lambda: cluster.condition(schedule, "Reconciling"), "WriteFailed")
    assert f"{ns}/odd" in await cluster.condition(schedule, "Reconciling", "message")
    assert await cluster.replicas(web) == 0


async def test_plan_names_what_a_night_would_keep_awake_block_or_run_late():
    def nightly(name, **spec):
        return merged(o.cron_job("a", name), {"spec": {"schedule": "0 2 * * *"} | spec})

    asleep = o.slept_by_lightsout("office", "lightsout", o.ORIGINAL_SUSPEND)
    manifests = [
        o.schedule(namespace="a"),
        forgetful("a", "db"),
        o.deployment("a", annotations={o.SLEEP_REPLICAS: "1"}),
        o.budget("a", "50%"),
        o.deployment("a", "api", annotations={o.SLEEP_REPLICAS: "1"}),
        merged(o.hpa("a", "api"), {"spec": {"minReplicas": 2}}),
        o.budget("a", 1, name="api"),
        merged(o.daemon_set("a"), {"metadata": {"annotations": {o.SLEEP_REPLICAS: "1"}}}),
        forgetful("a", "idle", **{"ebbtide.io/allow-data-loss": "yes", o.SLEEP_REPLICAS: "2"}),
        merged(nightly("reset", suspend=True), {"metadata": asleep}),
        nightly("strict", startingDeadlineSeconds=60),
        nightly("noon", schedule="0 12 * * 1-5"),
    ]
    words = "plan", "-f", "-", "--at", "2027-01-04T12:00:00Z"
    stdin = "\n---\n".join(map(json.dumps, manifests)).encode()
    [summary] = json.loads((await ebbtide(*words, "-o", "json", stdin=stdin)).out)
    floor, misspelt, claims, evictions, late, skipped = summary["warnings"]
    assert "must be 0 on a DaemonSet" in floor
    assert "allow-data-loss is neither true nor false" in misspelt
    assert "DaemonSet" not in "".join(summary["stages"]["sleep"])
    assert claims.startswith("StatefulSet a/db stays awake")
    assert "PodDisruptionBudget a/web" in evictions
    assert "a/reset is due at Tue 02:00" in late
    assert "starts at Tue 08:00" in late
    assert skipped.startswith("CronJob a/strict")
    assert skipped.endswith("is skipped.")
    assert f"Warning: {claims}" in (await ebbtide(*words, stdin=stdin)).out


async def test_plan_says_which_workloads_it_has_not_checked():
    manifests = o.schedule(namespace="a"), o.deployment("a"), forgetful("elsewhere", "db")
    stdin = "\n---\n".join(map(json.dumps, manifests)).encode()
    result = await ebbtide("plan", "-f", "-", stdin=stdin)
    assert "No schedule in the files covers the workloads in elsewhere, so" in result.err
