"""Waves, custom resources and Pods that do not end, on the real API server."""

import json

from ebbtide.reconcilers.schedules.execution import podlister
from tests.support import chart
from tests.support import objects as o
from tests.support.commands import ebbtide
from tests.support.operator import write_kubeconfig
from tests.support.servers.proxy import before, writes
from tests.support.waiting import eventually

BROKERS = {"group": "example.com", "version": "v1", "plural": "brokers", "kind": "Broker"}


async def test_a_wave_starts_only_once_the_one_before_is_ready(
    cluster, ns, start, set_clock, proxy
):
    cache = o.stateful_set(ns, replicas=1, held=True, annotations={o.WAKE_ORDER: "-1"})
    await cluster.create(cache, web := o.deployment(ns), schedule := o.schedule(namespaces=[ns]))
    await eventually(lambda: cluster.status(web, "readyReplicas"), 3)
    left = []

    async def count_the_webs_pods(call):
        left.append(await cluster.status(web, "replicas"))

    proxy.inject(before(count_the_webs_pods), when=writes("statefulsets"), times=1)
    set_clock("Mon 22:00")
    operator = await start()
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    await eventually(lambda: cluster.list(o.pod(ns)), [])
    assert left == [None]

    set_clock("Tue 08:00")
    assert (await eventually(lambda: cluster.status(schedule, "waveProgress")))["wave"] == -1
    await operator.kill()
    operator = await start()
    await eventually(operator.passes)
    await eventually(lambda: cluster.list(o.pod(ns)))
    assert await cluster.replicas(web) == 0
    await cluster.release_pods(ns)
    await eventually(lambda: cluster.condition(schedule, "WorkloadsReady"), "Ready")
    await eventually(lambda: cluster.marks(cache), {o.WAKE_ORDER: "-1"})
    assert await cluster.status(schedule, "waveProgress") is None


async def test_the_allow_list_gives_the_flag_and_exactly_its_rights(
    crds, sandbox, cluster, ns, start, set_clock, proxy, tmp_path
):
    values = {
        "schedules": {"customResources": [BROKERS | {"delete": True}]},
        "rbac": {"aggregate": False},
    }
    release = chart.render("brokers", ns, **values)
    await cluster.create(*chart.of_kind(release, *chart.ACCESS))
    [deployment] = chart.of_kind(release, "Deployment")
    arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    [allowed] = [each.partition("=")[2] for each in arguments if each.startswith("--custom-res")]
    token = sandbox.kubectl("create", "token", "brokers-ebbtide", "-n", ns).strip()
    kubeconfig = write_kubeconfig(tmp_path / "brokers", proxy.url, {"token": token})
    await eventually(
        lambda: cluster.may(
            f"system:serviceaccount:{ns}:brokers-ebbtide", "delete", "example.com", "brokers"
        )
    )

    queue, pods = o.broker(ns), o.broker(ns, "pods")
    hibernate = [
        {"path": "/metadata/annotations/example.com~1off", "value": "on"},
        {"path": "/spec/off/since", "value": 1},
    ]
    entries = [
        o.brokers(name="queue"),
        o.brokers(name="queue", setFields=hibernate),
        o.brokers(name="pods", delete=True),
    ]
    await cluster.create(
        queue, pods, schedule := o.schedule(namespaces=[ns], customResources=entries)
    )
    set_clock("Mon 22:00")
    await start(kubeconfig=kubeconfig, custom_resources=allowed)
    await eventually(lambda: cluster.condition(schedule, "Asleep", "status"), "True")
    assert (await cluster.get(queue))["spec"] == {"pools": [{"count": 0}] * 2, "off": {"since": 1}}
    assert await cluster.get(pods) is None

    await cluster.delete(schedule)
    await eventually(lambda: cluster.get(schedule), None)
    stored = await cluster.get(queue)
    assert (stored["spec"], stored["metadata"].get("annotations"), o.marks_of(stored)) == (
        queue["spec"],
        None,
        {},
    )


async def test_restore_finds_custom_resources_by_itself_and_lists_the_cloud(
    crds, cluster, ns, admin_kubeconfig
):
    record = json.dumps({"/spec/pools/0/count": {"present": True, "value": 7}})
    marks = {"annotations": {o.LIGHTSOUT + "original-fields": record}}
    database = o.postgres(ns, annotations={o.POWER: "asleep gone 2026-01-01T00:00:00Z"})
    rollout = o.rollout(ns, replicas=0, **o.slept_by_lightsout("gone", 4))
    await cluster.create(queue := o.broker(ns, **marks), database, rollout)
    for _ in range(2):
        result = await ebbtide(
            "restore", "-n", ns, "--timeout", "0s", KUBECONFIG=str(admin_kubeconfig)
        )
        assert (result.code, f"Postgres {ns}/db is asked to wake, but has not" in result.err) == (
            1,
            True,
        )
    assert (await cluster.mark(database, o.POWER)).startswith("awake restore ")
    assert (await cluster.spec(queue, "pools"), await cluster.marks(queue)) == (
        [{"count": 7}, {"count": 2}],
        {},
    )
    assert await cluster.replicas(rollout) == 4


async def test_a_pod_that_does_not_end_is_reported_until_it_does(
    cluster, ns, start, set_clock, monkeypatch
):
    monkeypatch.setattr(podlister, "FIRST_LOOK", 0)
    monkeypatch.setattr(podlister, "STUCK_POLL", 0.2)
    await eventually(lambda: cluster.get(o.manifest("v1", "ServiceAccount", ns, "default")))
    await cluster.create(
        pod := o.pod(ns, finalizers=["example.com/hold"]), schedule := o.schedule(namespaces=[ns])
    )
    await cluster.delete(pod)
    set_clock("Mon 22:00")
    operator = await start()
    await eventually(lambda: cluster.status(schedule, "stuckTerminatingPods"), 1)
    assert f"{ns}/debug" in await cluster.condition(schedule, "PodsStuck", "message")
    assert await operator.metric("lightsout_stuck_terminating_pods", namespace=ns) == 1
    await eventually(lambda: cluster.reasons(schedule), ["PodsStuckTerminating"])
    await cluster.patch(pod, metadata={"finalizers": None})
    await eventually(lambda: cluster.condition(schedule, "PodsStuck"), None)
