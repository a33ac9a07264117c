"""The gauges of what is asleep, and of the requests that this releases."""

import pytest

from ebbtide.reconcilers.schedules.targets.workload_parts.switches import CRON_JOBS
from ebbtide.reconcilers.schedules.targets.workloads import DEPLOYMENTS, Workload
from tests.support import objects as o
from tests.support.schedules.world import merged
from tests.support.waiting import eventually


def container(cpu=None, *, limit=None, **rest):
    resources = {"requests": {"cpu": cpu}, "limits": {"cpu": limit}}
    return merged({}, {"resources": resources, **rest})


def sidecar(cpu):
    return container(cpu, restartPolicy="Always")


def released(resource, manifest):
    given = {"uid": "1", "resourceVersion": "1", "creationTimestamp": "2099-01-01T00:00:00Z"}
    return Workload.from_json(resource, merged(manifest, {"metadata": given})).released


def with_pod(workload, **pod):
    return merged(workload, {"spec": {"template": {"spec": pod}}})


PODS = {
    "no requests": ({"containers": [{}]}, 0),
    "containers add up": ({"containers": [container("100m"), container("1"), {}]}, 1100),
    "a limit stands in": ({"containers": [container(limit="2")]}, 2000),
    "a request beats its limit": ({"containers": [container("1", limit="2")]}, 1000),
    "so does a request of zero": ({"containers": [container("0", limit="2")]}, 0),
    "a small init container is free": ({"initContainers": [container("50m")]}, 100),
    "the largest init container": ({"initContainers": [container("2"), container("1")]}, 2000),
    "a sidecar adds": ({"initContainers": [sidecar("1")]}, 1100),
    "init after a sidecar": ({"initContainers": [sidecar("1"), container("2")]}, 3000),
    "init before a sidecar": ({"initContainers": [container("2"), sidecar("1")]}, 2000),
    "the Pod's request wins": (container("4"), 4000),
    "the Pod's limit yields to containers": (container(limit="4"), 100),
    "the Pod's limit stands in": ({"containers": [{}], **container(limit="4")}, 4000),
}


@pytest.mark.parametrize(("pod", "millicores"), PODS.values(), ids=PODS)
def test_each_saved_replica_releases_what_the_scheduler_would_set_aside(pod, millicores):
    web = o.deployment("shop", replicas=0, **o.slept_by_lightsout("office", 3))
    web = with_pod(web, **{"containers": [container("100m")]} | pod)
    assert released(DEPLOYMENTS, web) == (3 * millicores, 0)


@pytest.mark.parametrize(
    "workload",
    [
        o.deployment("shop", replicas=0),
        o.deployment("shop", replicas=1, **o.slept_by_lightsout("office", 3)),
    ],
    ids=["at zero by hand", "scaled up at night"],
)
def test_a_workload_that_is_not_asleep_releases_nothing(workload):
    assert released(DEPLOYMENTS, with_pod(workload, containers=[container("1")])) == (0, 0)


def test_a_suspended_cron_job_releases_nothing():
    marks = o.slept_by_lightsout("office", "lightsout", o.ORIGINAL_SUSPEND)
    job = o.cron_job("shop", suspend=True, **marks)
    job["spec"]["jobTemplate"] = with_pod({}, containers=[container("1")])
    assert released(CRON_JOBS, job) == (0, 0)


async def test_the_gauges_follow_each_namespace_through_a_night(cluster, start, set_clock):
    def sized(workload, **resources):
        workload["spec"]["template"]["spec"]["containers"][0]["resources"] = resources
        return workload

    set_clock("Mon 22:00")
    shop, empty = await cluster.namespace(), await cluster.namespace()
    await cluster.create(
        sized(o.deployment(shop, replicas=3), requests={"cpu": 0.1, "memory": "0.5Gi"}),
        sized(o.stateful_set(shop, replicas=2), limits={"cpu": 1, "memory": "1e9"}),
        o.cron_job(shop),
        o.schedule(namespaces=[shop, empty]),
    )
    operator = await start()

    async def gauges(namespace):
        return [
            await operator.metric(f"ebbtide_namespace_{n}", schedule="office", namespace=namespace)
            for n in ("asleep_workloads", "released_cpu_cores", "released_memory_bytes")
        ]

    await eventually(lambda: gauges(shop), [3, 2.3, 3 * 2**29 + 2e9], timeout=90)
    assert await gauges(empty) == [0, 0, 0]
    set_clock("Tue 08:00")
    await eventually(lambda: gauges(shop), [0, 0, 0], timeout=90)


@pytest.mark.parametrize("change", [{"suspend": True}, {"upscale": "0 0 30 2 *"}])
async def test_a_schedule_that_stops_acting_has_nothing_due_awake(cluster, ns, start, change):
    await cluster.create(o.deployment(ns, held=True), office := o.schedule(namespaces=[ns]))
    operator = await start()
    await eventually(lambda: operator.metric("ebbtide_namespace_unready_workloads"), 1)
    await cluster.patch(office, spec=change)
    await eventually(lambda: operator.metric("ebbtide_namespace_unready_workloads"), None)


async def test_hours_saved_grow_with_the_night_and_stop_in_the_morning(
    cluster, ns, start, set_clock
):
    pod = {
        "containers": [
            {
                "name": "main",
                "image": "x",
                "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}},
            }
        ]
    }
    web = with_pod(o.deployment(ns, replicas=5, annotations={o.SLEEP_REPLICAS: "1"}), **pod)
    await cluster.create(web, schedule := o.schedule(namespaces=[ns]))
    set_clock("Mon 22:00")
    operator = await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")

    async def saved():
        hours = [
            await operator.metric("ebbtide_namespace_saved_hours_total", unit=unit)
            for unit in ("cpu", "memory_gib")
        ]
        return [round(each) for each in hours]

    set_clock("Tue 08:00")
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")
    assert await saved() == [20, 40]
    set_clock("Tue 18:00")
    assert await saved() == [20, 40]
