"""The operator and its Helm die at the worst moments."""

import psutil
import pytest

from ebbtide.reconcilers.addons.api.objects import HELM_LOCK
from tests.support import objects as o
from tests.support.addons.team import RELEASE, deployment, locking
from tests.support.operator import Program
from tests.support.reaper import Reaper

FLAGS = "--controllers=addons", "--no-leader-elect", "--addons-poll-period=100ms"


@pytest.fixture
def short_locks(monkeypatch):
    monkeypatch.setattr("ebbtide.reconcilers.addons.addonrelease.lock.DURATION", 0.2)


@pytest.mark.slow
@pytest.mark.parametrize("during", ["install", "upgrade"])
@pytest.mark.usefixtures("short_locks")
async def test_a_killed_helm_is_recovered_from(addons, remote, kubeconfig_of, tmp_path, during):
    await addons.add_cluster()
    flags = *FLAGS, f"--helm={addons.flags['helm']}"
    kubeconfig, variables = kubeconfig_of(controllers="addons"), {"TMPDIR": str(tmp_path)}
    slow = {"timeoutSeconds": 600, "values": {"color": "s3cret", "extra": [deployment(held=True)]}}
    async with Program.running(
        kubeconfig, tmp_path / "log", *flags, variables=variables
    ) as program:
        if during == "upgrade":
            await addons.edit(obj := await addons.helm_op(), helm=slow, wait=None)
        else:
            obj = await addons.helm_op(helm=slow, wait=None)
        await addons.eventually(lambda: remote.list(addons.there("Pod")))
        [helm] = psutil.Process(program.process.pid).children()
        assert "s3cret" not in str(helm.cmdline())
        assert helm.environ().keys() == {"HOME", "TMPDIR", "KUBECONFIG"}
        program.process.kill()
        helm.kill()
    assert f"pending-{during}" in (await addons.history()).values()
    assert HELM_LOCK in (await addons.release())["metadata"]["annotations"]
    before = await remote.get(web := addons.there("Deployment", "web"))

    await addons.start()
    await remote.release_pods(addons.home())
    await addons.becomes(obj)
    assert (await addons.history())[await addons.revision()] == "deployed"
    assert (await remote.get(web))["metadata"]["uid"] == before["metadata"]["uid"]


@pytest.mark.slow
@pytest.mark.parametrize("cause", ["drift", "atomic"])
async def test_a_killed_rollback_is_recovered_from(addons, remote, monkeypatch, cause):
    monkeypatch.setattr("ebbtide.controlplane.workers.SHUTDOWN_GRACE", 0.1)
    monkeypatch.setattr("ebbtide.reconcilers.helm.program.GRACE", 0.1)
    annotations = {"helm.sh/hook": "pre-rollback", "sandbox.ebbtide.io/hold": "true"}
    spec = {"restartPolicy": "Never", "containers": [{"name": "c", "image": "none"}]}
    hook = o.manifest("v1", "Pod", "", "h", annotations=annotations, spec=spec)
    await addons.add_cluster()
    await addons.start()
    helm = {"values": {"color": "red", "extra": [hook]}, "atomic": cause == "atomic"}
    obj = await addons.helm_op(helm=helm, correctDrift={"enabled": True})
    if cause == "drift":
        await remote.patch(addons.there(), data={"color": "blue"})
    else:
        refused = o.manifest("v1", "ConfigMap", "absent", "c")
        await addons.edit(obj, helm={"values": {"color": "blue", "extra": [refused]}}, wait=None)

    async def latest_status():
        return max((await addons.history()).items())[1]

    await addons.eventually(lambda: remote.list(addons.there("Pod")))
    await addons.operator.stop()
    assert (await latest_status(), await addons.shown()) == ("pending-rollback", "blue")

    await addons.cluster.patch(obj, spec={"helm": helm})
    await addons.start()
    await addons.shows("red")
    await addons.eventually(latest_status, "deployed")
    await addons.becomes(obj)
    assert "pending-rollback" not in (await addons.history()).values()
    records = [each["metadata"]["labels"] for each in await remote.list(addons.there("Secret"))]
    assert [each["ebbtide.io/revision"] for each in records] == [e["version"] for e in records]


@pytest.mark.slow
async def test_a_shutdown_lets_helm_close_its_record(addons, remote, monkeypatch):
    monkeypatch.setattr("ebbtide.controlplane.workers.SHUTDOWN_GRACE", 0.1)
    monkeypatch.setattr("ebbtide.reconcilers.helm.program.GRACE", 60)
    await addons.add_cluster()
    await addons.start()
    slow = {"timeoutSeconds": 600, "values": {"extra": [deployment(held=True)]}}
    obj = await addons.helm_op(helm=slow, wait=None)
    await addons.eventually(lambda: remote.list(addons.there("Pod")))
    await addons.operator.stop()
    assert await addons.history() == {1: "failed"}
    assert "annotations" not in (await addons.release())["metadata"]
    await remote.release_pods(addons.home())
    await addons.start()
    await addons.becomes(obj)


@pytest.mark.slow
@pytest.mark.usefixtures("short_locks")
async def test_dying_after_every_write_makes_no_revision_and_leaves_nothing(
    addons, cluster, proxy, files
):
    await addons.add_cluster()
    await addons.start()
    # As with a Lease, an operator that dies whenever it has taken the lock can do nothing.
    proxy.inject(lambda _, forward: forward(), when=locking)
    reaper = Reaper(addons, lambda _: True)
    async with reaper.watching(proxy, files, lambda _: False):
        obj = await addons.helm_op(helm={"values": {"color": "${ randAlpha 9 }"}})
        color = await addons.shown()
        assert await addons.history() == {1: "deployed"}
        await addons.edit(obj, helm={"releaseName": "new"})
        assert (await addons.history(), await addons.shown(name="new")) == ({}, color)
        await addons.delete(obj)
    assert await addons.history(name="new") == {}
    assert await cluster.list(addons.manifest(RELEASE)) == []
    assert reaper.deaths >= 10
