"""These stories are about the Clusters: which ones get add-ons and when, and their upgrades."""

import pytest

from ebbtide.reconcilers.clusterstacks.api.objects import UPGRADE_HOLD
from tests.support import objects
from tests.support.addons.team import INITIALIZED
from tests.support.clusterstacks import releases
from tests.support.clusterstacks.releases import chart, single_chart, stage, stages
from tests.support.clusterstacks.team import ADDON, RELEASE
from tests.support.clusterstacks.workloads import topology
from tests.support.servers.proxy import answer, readiness, writes

slow = pytest.mark.slow
CONNECTION = "ebbtide.reconcilers.clusterstacks.clusteraddons.connection"
NAMED = "values: |\n  name: {{ .Cluster.metadata.name }}"


def for_each_cluster(team):
    return single_chart("v1", team.config("{{ .Values.name }}"), values=NAMED)


async def test_nothing_is_installed_until_it_is_switched_on(workloads, cluster):
    team = workloads
    team.publish(addons=for_each_cluster(team))
    await team.add_cluster()
    await team.add_cluster("other", spec={"topology": {"class": "quick-start"}})
    await team.start(cluster_addons=False)
    stack = await team.stack("v1")
    for obj in stack, team.of(RELEASE):
        await team.reports(obj, "Ready", "add-ons, such as the CNI, are not installed")
    assert await cluster.condition(team.of(RELEASE), "ClusterAddonsAvailable", "status") == "False"
    assert (await team.names(ADDON), team.wire.calls) == ([], [])

    await team.operator.stop()
    await team.start()
    await team.becomes(team.addon)
    assert (await team.names(ADDON), await team.present()) == (["cluster-addon-c"], ["c"])
    await team.eventually(lambda: team.becomes(stack), "Clusters can use v1.")


async def test_a_cluster_gets_its_addons_once_it_answers_and_keeps_them(workloads, cluster):
    team = workloads
    await team.offer("v1", for_each_cluster(team))
    await team.start()
    workload = await team.add_cluster(status=None)
    await team.reports(team.addon, "ControlPlaneNotReady", "not initialized")
    starting = team.wire.inject(answer(500), when=readiness)
    await cluster.patch_status(workload, **INITIALIZED)
    await team.reports(team.addon, "ControlPlaneNotReady", "injected 500", type_="ClusterReady")
    await cluster.patch(workload, spec={"paused": True})
    await team.becomes(team.addon, "ClusterPaused")
    starting.end()
    await team.annotate(team.addon, "cluster.x-k8s.io/paused", "")
    await cluster.patch(workload, spec={"paused": False})
    await team.becomes(team.addon, "Paused")
    assert team.written() == []
    await team.annotate(team.addon, "cluster.x-k8s.io/paused", None)
    await team.becomes(team.addon)

    await cluster.delete(team.addon)
    await team.becomes(team.addon, "InUse")
    await cluster.delete(workload)
    await team.has(ADDON)
    assert team.written() == [("PATCH", "c")]


@slow
async def test_a_new_cluster_of_the_same_name_gets_its_addons_anew(workloads, cluster, remote):
    team = workloads
    await team.install(for_each_cluster(team))
    await team.operator.kill()
    for each in (
        team.manifest("Cluster", "c"),
        objects.manifest("v1", "Secret", team.ns, "c-kubeconfig"),
    ):
        await cluster.delete(each)
    await remote.delete(team.there("c"))
    await team.add_cluster()
    await team.start()
    await team.eventually(team.present, ["c"])


@slow
async def test_clusters_that_hang_delay_no_other(workloads, relay, monkeypatch):
    monkeypatch.setattr("ebbtide.reconcilers.clusterstacks.controllers.setup.ADDON_WORKERS", 3)
    monkeypatch.setattr(f"{CONNECTION}.MOST_PROBES", 2)
    monkeypatch.setattr(f"{CONNECTION}.PROBE_TIMEOUT", 3600)
    monkeypatch.setattr("ebbtide.reconcilers.clients.workload.CONNECT_TIMEOUT", 3600)
    team, dead = workloads, [f"dead{number}" for number in range(5)]
    await team.offer("v1", for_each_cluster(team))
    relay.cut()
    for name in dead:
        await team.add_cluster(name, server=relay.url)
    await team.start()
    for name in dead:
        await team.becomes(team.addon_of(name), "ControlPlaneNotReady")
    relay.stall()
    await team.eventually(lambda: relay.stalled >= 2)

    await team.add_cluster()
    await team.becomes(team.addon)
    assert await team.present() == ["c"]
    relay.cut()
    relay.heal()
    await team.eventually(team.present, ["c", *dead])


async def test_values_read_the_control_plane_and_the_infrastructure(workloads, cluster):
    team = workloads
    infra = objects.manifest(
        "infrastructure.cluster.x-k8s.io/v1beta1", "DockerCluster", team.ns, "c", spec={}
    )
    plane = await control_plane(team, "v1.33.4")
    values = """values: |
      text: {{ printf "%s %d" .ControlPlane.spec.version .InfraCluster.status.port }}"""
    await team.offer(
        "v1", single_chart("v1", team.config("a", text="{{ .Values.text }}"), values=values)
    )
    await team.add_cluster(
        spec={"controlPlaneRef": reference(plane), "infrastructureRef": reference(infra)}
    )
    await team.start(clusterstacks_resync_period="500ms")
    await team.reports(team.addon, "TemplateNewClusterStackOverwriteFailed", "DockerCluster c")
    await cluster.create(infra)
    await cluster.patch_status(infra, port=1000000)
    await team.eventually(lambda: team.data("a"), {"text": "v1.33.4 1000000"})


def reference(obj):
    return {"apiGroup": obj["apiVersion"].partition("/")[0], "kind": obj["kind"], "name": "c"}


async def control_plane(team, version):
    api_version, spec = "controlplane.cluster.x-k8s.io/v1beta2", {"version": version}
    plane = objects.manifest(api_version, "KubeadmControlPlane", team.ns, "c", spec=spec)
    await team.cluster.create(plane)
    return plane


async def test_an_upgrade_is_held_until_its_addons_are_applied(workloads, cluster, remote, proxy):
    team = workloads
    plane = await control_plane(team, "v1.33.4")
    workload = await team.add_cluster(spec={"controlPlaneRef": reference(plane)})
    a = chart(team.config("a", kubernetes="{{ .Capabilities.KubeVersion }}"))
    gate = {"key": "gate", "apiVersion": "v1", "kind": "ConfigMap", "name": f"{team.ns}-gate"}
    addons = stages(
        "v1", upgrade=[stage("a", after={"objects": [gate], "conditions": "true"})], a=a
    )
    await team.offer("v1", addons)
    await team.offer("v2", addons, kubernetes="v1.33.5")
    await team.start(hold_upgrades=True)

    async def is_held():
        return UPGRADE_HOLD in (await cluster.get(workload))["metadata"].get("annotations", {})

    await team.becomes(team.addon)
    assert await is_held()
    await team.move_to("v2", kubernetes="v1.33.5", wait="FailedToEvaluatePostCondition")
    await team.reports(team.addon, "AddonsNotApplied", "v1.33.4 to v1.33.5", type_="UpgradeHeld")
    assert await team.data("a") == {"kubernetes": "v1.33.5"}
    assert all(
        c.body["metadata"]["annotations"][UPGRADE_HOLD] for c in proxy.seen(writes("clusters"))
    )

    await remote.create(team.config("gate"))
    await team.eventually(is_held, False)
    await cluster.patch(plane, spec={"version": "v1.33.5"})
    await team.eventually(is_held)

    # Another minor version waits for its class, and another patch version has nothing to wait for.
    await cluster.patch(workload, spec={"topology": topology("v2", kubernetes="v1.34.0")})
    await team.says(team.addon, "waits for a class for that minor version", type_="UpgradeHeld")
    reason = "KubernetesVersionMismatch"
    await team.reports(team.addon, reason, "v1.34.0", "v1.33.5", type_="KubernetesVersionMatches")
    for obj in team.addon, workload:

        async def warnings(obj=obj):
            return {e["reason"] for e in await cluster.events(obj) if e["type"] == "Warning"}

        await team.eventually(warnings, {reason})
    assert await is_held()
    await cluster.patch(workload, spec={"topology": topology("v2", kubernetes="v1.33.6")})
    await team.eventually(is_held, False)
    await cluster.patch(plane, spec={"version": "v1.33.6"})
    await team.eventually(is_held)

    await team.operator.stop()
    await team.start()
    await team.eventually(is_held, False)

    await cluster.patch(workload, spec={"topology": {"class": "quick-start"}})
    await team.says(team.addon, "left alone")
    assert [each["type"] for each in await cluster.status(team.addon, "conditions")] == ["Ready"]


@slow
async def test_addons_join_a_release_that_was_downloaded_without_them(workloads, github):
    team = workloads
    files = releases.release(addons=for_each_cluster(team))
    github.publish(releases.tag(), {k: v for k, v in files.items() if k != releases.addon_name()})
    team.flags |= github.flags | {"clusterstacks_resync_period": "200ms"}
    await team.start(cluster_addons=False)
    await team.create(RELEASE, releases.tag())
    await team.operator.stop()
    folder = team.directory / "cluster-stacks" / releases.tag()
    assert {file.name for file in folder.iterdir()} == {"metadata.yaml", releases.chart_name()}

    await team.add_cluster()
    await team.start()
    for obj in team.addon, team.of(RELEASE):
        await team.reports(obj, "IssueWithReleaseAssets", f"{releases.addon_name()} is missing")
    github.publish(releases.tag(), files)
    await team.eventually(team.present, ["c"])


@slow
async def test_a_clusteraddon_is_in_the_shard_of_its_release(workloads, cluster):
    team = workloads
    await team.offer("v1", for_each_cluster(team))
    await cluster.patch(team.of(RELEASE), metadata={"labels": {"ebbtide.io/shard": "blue"}})
    await team.add_cluster()
    await team.start(shard="blue")
    await team.becomes(team.addon)
    assert (await cluster.get(team.addon))["metadata"]["labels"] == {"ebbtide.io/shard": "blue"}


@slow
async def test_a_missing_crd_switches_off_only_the_addons(workloads, proxy, monkeypatch):
    monkeypatch.setattr("ebbtide.reconcilers.clusterstacks.controllers.cluster.CRD_POLL", 0.1)
    team = workloads
    proxy.hide("clusteraddons")
    await team.offer("v1", for_each_cluster(team))
    await team.add_cluster()
    await team.start()
    await team.reports(
        team.of(RELEASE), "Ready", "clusteraddons.clusterstack.x-k8s.io is not installed"
    )
    proxy.heal()
    await team.eventually(team.present, ["c"])


async def test_a_second_clusteraddon_for_a_cluster_is_refused(workloads):
    team = workloads
    assert "kind Cluster" in await team.cluster.try_create(
        team.manifest(ADDON, clusterRef={"kind": "Pod"})
    )
    await team.start()
    twin = await team.create(ADDON, "twin", wait=None, clusterRef={"kind": "Cluster", "name": "c"})
    assert "metadata.name: must be cluster-addon-c" in await team.becomes(twin, "InvalidSpec")
