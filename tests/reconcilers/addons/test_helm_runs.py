"""Helm runs for many releases at once, and never twice for one."""

import pytest

from ebbtide.reconcilers.addons.api.objects import HELM_LOCK
from ebbtide.reconcilers.addons.helmop.reconciler import RECONCILES_FOR_A_NAMESPACE
from ebbtide.reconcilers.framework.runtime.concurrency import WORKERS
from tests.support.addons.team import deployment, kubeconfig, locking
from tests.support.servers.proxy import answer, hang

pytestmark = pytest.mark.slow


def waiting_for(name):
    return {"timeoutSeconds": 600, "values": {"extra": [deployment(name, held=True)]}}


async def count_pods(addons):
    return len(await addons.remote.list(addons.there("Pod")))


@pytest.fixture
def quick_locks(monkeypatch):
    monkeypatch.setattr("ebbtide.reconcilers.addons.addonrelease.lock.RENEW_PERIOD", 0.2)


async def test_a_cni_is_installed_while_four_add_ons_wait_for_it(addons, remote, monkeypatch):
    monkeypatch.setattr("ebbtide.reconcilers.helm.idleness.PERIOD", 0.25)
    await addons.add_cluster()
    await addons.start()
    waiting = [await addons.helm_op(name, helm=waiting_for(name), wait=None) for name in "abcd"]
    await addons.eventually(lambda: count_pods(addons), 4)
    await addons.helm_op("cni", helm={"timeoutSeconds": 600})
    assert [await addons.history(name=name) for name in "abcd"] == [{1: "pending-install"}] * 4
    await remote.release_pods(addons.home())
    for obj in waiting:
        await addons.becomes(obj)
    assert [await addons.history(name=name) for name in "abcd"] == [{1: "deployed"}] * 4


async def test_a_run_that_gave_up_its_worker_gets_its_turn(addons, monkeypatch):
    monkeypatch.setattr("ebbtide.reconcilers.helm.releases.queue.MOST_QUEUED_WORKERS", 0)
    names = ["c1", "c2", "c3"]
    for name in names:
        await addons.add_cluster(name)
    await addons.start(helm_concurrency=1, helm_waiting_limit=0, addons_resync_period="1h")
    await addons.helm_op(on=names)
    assert [await addons.history(name) for name in names] == [{1: "deployed"}] * 3


@pytest.mark.usefixtures("quick_locks")
async def test_a_new_shard_waits_for_the_helm_of_the_old_one(addons, cluster, remote, proxy):
    await addons.add_cluster()
    old, new = await addons.start(), await addons.start(shard="blue")
    obj = await addons.helm_op()
    await addons.edit(obj, helm=waiting_for("web"), wait=None)
    await addons.eventually(lambda: count_pods(addons), 1)
    record = addons.there("Secret", "sh.helm.release.v1.main.v2")
    uid = (await remote.get(record))["metadata"]["uid"]

    await cluster.patch(obj, metadata={"labels": {"ebbtide.io/shard": "blue"}})
    await addons.release_reports(obj, "OperationPending", "shard default")
    proxy.calls.clear()
    await addons.eventually(lambda: len(proxy.seen(locking)) >= 3)
    await remote.release_pods(addons.home())
    await addons.becomes(obj)
    assert await addons.history() == {1: "superseded", 2: "deployed"}
    assert (await remote.get(record))["metadata"]["uid"] == uid
    assert [
        await each.metric("ebbtide_helm_runs_total", command="upgrade") for each in (old, new)
    ] == [2, None]
    assert HELM_LOCK not in (await addons.release())["metadata"].get("annotations", {})
    await old.stop()


@pytest.mark.usefixtures("quick_locks")
async def test_a_helm_whose_lock_cannot_be_renewed_is_stopped(addons, proxy, monkeypatch):
    monkeypatch.setattr("ebbtide.reconcilers.addons.addonrelease.lock.RENEW_DEADLINE", 2)
    monkeypatch.setattr("ebbtide.reconcilers.helm.program.GRACE", 60)
    await addons.add_cluster()
    await addons.start()
    await addons.helm_op(helm=waiting_for("web"), wait=None)
    await addons.eventually(lambda: count_pods(addons), 1)
    proxy.inject(answer(500), when=locking)
    await addons.reports(await addons.release(), "OperationPending", HELM_LOCK)
    assert "pending-install" not in (await addons.history()).values()


async def test_a_silent_cluster_takes_only_two_workers(addons, relay):
    relay.cut()
    await addons.add_cluster("dead", config=kubeconfig(addons.workload, server=relay.url))
    await addons.add_cluster()
    await addons.start()
    for name in "abcd":
        await addons.helm_op(name, on=["dead"], wait=None)
    for name in "abcd":
        await addons.reports(addons.manifest("HelmOp", name), "ErrApplied", "ErrApplied(1)")
    relay.stall()
    await addons.eventually(lambda: relay.stalled >= 2)
    await addons.helm_op()
    await addons.settles()
    busy = {"controller": "addons-addonreleases"}
    await addons.eventually(
        lambda: addons.operator.metric("controller_runtime_active_workers", **busy), 2
    )


async def test_a_namespace_whose_charts_never_come_takes_only_some_workers(addons, files, cluster):
    rule = files.inject(hang, when=lambda call: "slow" in call.path)
    await addons.add_cluster()
    slow, helm = await cluster.namespace(), {"repo": f"{files.url}/slow", "chart": "demo"}
    others = [addons.manifest("HelmOp", f"n{i}", helm=helm) for i in range(WORKERS)]
    for obj in others:
        obj["metadata"]["namespace"] = slow
    await cluster.create(*others)
    await addons.start()
    await addons.eventually(lambda: rule.hits >= RECONCILES_FOR_A_NAMESPACE)
    await addons.helm_op()
    assert rule.hits == RECONCILES_FOR_A_NAMESPACE
    await addons.operator.kill()
    for obj in others:
        await cluster.patch(obj, metadata={"finalizers": None})
        await cluster.delete(obj)
