"""These stories use real add-ons, the CRDs of cluster-stack-operator, and Cluster API's own."""

import shutil

import pytest

from tests.support.clusterstacks import releases
from tests.support.clusterstacks.team import RELEASE
from tests.support.commands import ebbtide
from tests.support.objects import manifest
from tests.support.servers import sandboxes
from tests.support.servers.proxy import writes

pytestmark = pytest.mark.slow

ENDPOINT = {"controlPlaneEndpoint": {"host": "192.0.2.7", "port": 6443}}
INITIALIZED = {
    "conditions": [
        {
            "type": "ControlPlaneInitialized",
            "status": "True",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }
    ]
}


@pytest.fixture(scope="module")
def sandbox(upstream, tmp_path_factory):
    with sandboxes.with_upstream_stack_crds(
        upstream, tmp_path_factory.mktemp("upstream")
    ) as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def workload_sandbox(tmp_path_factory):
    """These charts register an API that never answers, which other tests would trip over."""
    with sandboxes.running(tmp_path_factory.mktemp("workload"), crds=()) as sandbox:
        yield sandbox


def system(kind, name):
    return manifest(
        "apps/v1" if kind in ("DaemonSet", "Deployment") else "v1", kind, "kube-system", name
    )


async def stays_silent(team, proxy):
    """The sandbox runs no container, so the metrics API stays unavailable and is polled."""
    await team.reports(team.addon, "AddonsNotReady", "APIService v1beta1.metrics.k8s.io")

    async def writes_in_three_reconciles():
        for each in proxy, team.wire:
            each.calls.clear()
        await team.passes_again(team.addon)
        return [*team.written(), *proxy.seen(writes("clusteraddons"))]

    await team.eventually(writes_in_three_reconciles, [])
    assert await team.cluster.condition(team.addon, "Drifted", "message") is None


async def test_ferrol_from_v1_to_v2_to_v3(workloads, upstream, cluster, remote, proxy):
    team = workloads
    for folder in "cluster-stacks", "cluster-addons":
        shutil.copytree(
            upstream / folder / "releases", team.directory / "cluster-stacks", dirs_exist_ok=True
        )
    for number in "123":
        await team.create(RELEASE, f"docker-ferrol-1-27-v{number}", wait=None)
    await team.start()

    async def move_to(version):
        topology = {"class": f"docker-ferrol-1-27-{version}", "version": "v1.27.3"}
        if version == "v1":
            await team.add_cluster(status=INITIALIZED, spec=ENDPOINT | {"topology": topology})
        await cluster.patch(team.manifest("Cluster", "c"), spec={"topology": topology})
        await team.eventually(lambda: cluster.get(team.addon))
        await team.eventually(lambda: cluster.spec(team.addon, "clusterStack"), topology["class"])
        [server] = await remote.list(system("Deployment", ""), labelSelector="domain=192.0.2.7")
        return server["metadata"]["labels"]["clusterAddonVersion"], await cluster.spec(
            team.addon, "version"
        )

    assert await move_to("v1") == ("v1", "v1")
    assert await remote.get(system("DaemonSet", "kindnet"))
    assert await move_to("v2") == ("v2", "v2")
    team.wire.calls.clear()
    assert await move_to("v3") == ("v2", "v2")
    assert team.written() == []
    await stays_silent(team, proxy)


def scs_addons(upstream, version):
    source = upstream / "cluster-addons/stacks/openstack-scs-add-ons"
    charts = source / "cluster-addon"
    files = {str(f.relative_to(charts)): f.read_bytes() for f in charts.rglob("*") if f.is_file()}
    config = (source / "clusteraddon.yaml").read_bytes()
    return version, {
        releases.addon_name(version): releases.archive(files),
        "clusteraddon.yaml": config,
    }


async def test_the_four_charts_of_scs(workloads, upstream, cluster, remote, proxy):
    team = workloads
    await team.offer("v1", scs_addons(upstream, "v1"))
    checked = await ebbtide("validate", "-f", team.directory, EBBTIDE_HELM=team.flags["helm"])
    assert (checked.code, checked.err, "4 charts" in checked.out) == (0, "", True)
    await team.add_cluster(status=INITIALIZED, spec=ENDPOINT)
    await team.start()
    await team.has_applied("v1")

    agents = "cilium", "openstack-cinder-csi-nodeplugin", "openstack-cloud-controller-manager"
    workloads = [
        *(system("DaemonSet", name) for name in agents),
        system("Deployment", "metrics-server"),
    ]
    *_, controller, metrics = before = [await remote.get(each) for each in workloads]
    assert all(before)
    assert metrics["metadata"]["labels"]["domain"] == "192.0.2.7"
    [container] = controller["spec"]["template"]["spec"]["containers"]
    assert {"name": "CLUSTER_NAME", "value": "c"} in container["env"]
    await stays_silent(team, proxy)
    assert len(await cluster.status(team.addon, "resources")) == 53

    # Without its inventory, the cluster is as cluster-stack-operator leaves it.
    authority = await remote.get(system("Secret", "cilium-ca"))
    await team.operator.kill()
    await cluster.patch_status(team.addon, resources=None)
    await team.annotate(team.addon, "ebbtide.io/inventory", None)
    team.wire.calls.clear()
    await team.start()
    await team.eventually(lambda: cluster.status(team.addon, "resources"))
    assert (team.written(), await remote.get(system("Secret", "cilium-ca"))) == ([], authority)

    await team.offer("v2", scs_addons(upstream, "v2"))
    await team.move_to("v2", wait=None)
    await team.has_applied("v2")
    after = [await remote.get(each) for each in workloads]
    assert [each["metadata"]["generation"] for each in after] == [
        each["metadata"]["generation"] for each in before
    ]
    assert {method for method, _ in team.written()} == {"PATCH"}
    await stays_silent(team, proxy)
