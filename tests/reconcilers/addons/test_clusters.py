"""Clusters that come, go, pause, change and cannot be reached."""

import pytest

from tests.support import objects as o
from tests.support.addons.team import GROUP, RELEASE, deployment, kubeconfig
from tests.support.commands import ebbtide
from tests.support.servers.proxy import answer

CIDR = "${ .ClusterValues.Cluster.spec.clusterNetwork.pods.cidrBlocks | first }"


def network(cidr):
    return {"pods": {"cidrBlocks": [cidr]}}


async def test_each_cluster_gets_its_own_values_and_its_own_errors(addons, cluster):
    first = await addons.add_cluster("c1", clusterNetwork=network("10.1.0.0/16"))
    second = await addons.add_cluster("c2", clusterNetwork=network("10.2.0.0/16"))
    await addons.start()
    obj = await addons.helm_op(on=["c1", "c2"], helm={"templateValues": {"color": CIDR}})
    assert [await addons.shown(cluster=c) for c in ("c1", "c2")] == ["10.1.0.0/16", "10.2.0.0/16"]
    assert (len(addons.repository.downloads), await addons.runs("template")) == (1, 2)

    await cluster.patch(second, spec={"clusterNetwork": None})
    await cluster.patch(first, spec={"clusterNetwork": network("10.9.0.0/16")})
    error = 'cluster c2: templateValues.color, line 1: map has no entry for key "clusterNetwork"'
    await addons.reports(obj, "ErrApplied", f"ErrApplied(1) [Bundle main: {error}]")
    await addons.shows("10.9.0.0/16")
    assert await addons.shown(cluster="c2") == "10.2.0.0/16"


async def test_templates_see_the_objects_that_a_cluster_refers_to(addons, cluster, proxy):
    group, kind = "controlplane.cluster.x-k8s.io", "KubeadmControlPlane"
    plane = o.manifest(f"{group}/v1beta2", kind, addons.ns, "cp", spec={"version": "v1.33.0"})
    await cluster.create(plane)
    await addons.add_cluster(controlPlaneRef={"apiGroup": group, "kind": kind, "name": "cp"})
    await addons.start()
    values = {"color": "${ .ClusterValues.ControlPlane.spec.version }"}
    await addons.helm_op(helm={"values": values | {"has": "${ keys .ClusterValues | len }"}})
    assert await addons.shown("values") == {"color": "v1.33.0", "has": 2}
    await cluster.patch(plane, spec={"version": "v1.34.0"})
    await addons.shows("v1.34.0")
    proxy.inject(answer(500), when=lambda call: call.plural == "kubeadmcontrolplanes")
    await addons.reports(addons.manifest("HelmOp"), "ErrApplied", "cluster c1: ", "injected 500")


async def test_nothing_is_contacted_before_initialization_or_in_a_pause(addons, cluster, relay):
    config = kubeconfig(addons.workload, server=relay.url)
    c1 = await addons.add_cluster(config=config, status=None)
    await addons.start()
    obj = await addons.helm_op(helm={"values": {"color": "red"}}, wait=None)
    await addons.reports(obj, "Pending", "Pending(1)", "control plane of the Cluster c1")
    assert relay.connections == 0
    await cluster.patch_status(
        c1, conditions=[{"type": "ControlPlaneInitialized", "status": "True"}]
    )
    await addons.becomes(obj)

    await addons.annotate(c1, "cluster.x-k8s.io/paused", "")
    await addons.passes_again(obj)
    await addons.edit(obj, helm={"values": {"color": "blue"}}, wait="OutOfSync")
    await cluster.delete(obj)
    await addons.release_reports(obj, "ClusterPaused")
    await addons.reports(obj, "Uninstalling", "from c1: cluster c1: ", "paused")
    assert await addons.shown() == "red"
    await addons.annotate(c1, "cluster.x-k8s.io/paused", None)
    await addons.eventually(lambda: cluster.get(obj), None)
    assert await addons.shown() is None


async def test_a_paused_helm_op_changes_no_cluster(addons):
    await addons.add_cluster()
    await addons.start()
    obj = await addons.helm_op(helm={"values": {"color": "red"}})
    await addons.edit(obj, paused=True, helm={"values": {"color": "blue"}}, wait="OutOfSync")
    await addons.edit(obj, targets=[addons.target("c2")], wait="RemovalPaused")
    assert await addons.shown() == "red"
    await addons.edit(obj, paused=False, targets=[addons.target()])
    assert await addons.history() == {1: "superseded", 2: "deployed"}


@pytest.mark.slow
async def test_an_unreachable_cluster_delays_no_other_and_blocks_a_deletion(addons, cluster, relay):
    for name in "c1", "c2":
        await addons.add_cluster(name, config=kubeconfig(addons.workload, server=relay.url))
    await addons.add_cluster("c3")
    await addons.start()
    obj = await addons.helm_op(on=["c1", "c2", "c3"], helm={"values": {"color": "red"}})
    relay.cut()
    await addons.edit(obj, helm={"values": {"color": "blue"}}, wait=None)
    await addons.shows("blue", cluster="c3")
    await addons.reports(obj, "ErrApplied", "ErrApplied(2) [Bundle main: cluster c1: ")

    await cluster.delete(obj)
    await addons.shows(None, cluster="c3")
    await addons.reports(obj, "Uninstalling", "from c1, c2: cluster c1: ")
    await cluster.delete(addons.manifest("Cluster", "c1"))
    await addons.reports(obj, "Uninstalling", "from c2: ")
    relay.heal()
    await addons.eventually(lambda: cluster.get(obj), None)
    assert [await addons.shown(cluster=each) for each in ("c1", "c2")] == ["red", None]


@pytest.mark.slow
async def test_a_cluster_that_is_made_anew_gets_the_add_on(addons, cluster, sandbox, relay):
    c1 = await addons.add_cluster(config=kubeconfig(addons.workload, server=relay.url))
    await addons.start()
    obj = await addons.helm_op()
    relay.cut()
    await cluster.delete(c1)
    # The management cluster's own server stands in for a new, empty one.
    await addons.add_cluster(config=kubeconfig(sandbox))
    await addons.eventually(lambda: addons.history(remote=cluster), {1: "deployed"})

    await addons.operator.stop()
    await addons.helm("uninstall", "main")
    await cluster.delete(c1)
    await addons.add_cluster()
    await addons.start()
    await addons.eventually(addons.history, {1: "deployed"})
    await addons.becomes(obj)
    assert await addons.history(remote=cluster) == {1: "deployed"}
    await cluster.delete(o.namespace(addons.home()))


@pytest.mark.slow
async def test_a_rotated_token_counts_at_once_and_makes_no_revision(addons, remote):
    everything = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}
    (old, first), (new, second) = [
        await remote.service_account("default", f"{addons.ns}-{each}") for each in "ab"
    ]
    await remote.grant(old, everything)
    await remote.grant(new, everything)
    await addons.add_cluster(config=kubeconfig(addons.workload, {"token": first}))
    await addons.start()
    obj = await addons.helm_op(helm={"values": {"color": "red"}})

    await addons.set_kubeconfig("c1", kubeconfig(addons.workload, {"token": "revoked"}))
    await addons.release_reports(obj, "InvalidCredentials", "c1-kubeconfig")
    await remote.delete(old)
    await addons.set_kubeconfig("c1", kubeconfig(addons.workload, {"token": second}))
    await addons.becomes(obj)
    await addons.edit(obj, helm={"values": {"color": "blue"}})
    assert (await addons.shown(), await addons.revision()) == ("blue", 2)


async def test_a_kubeconfig_runs_nothing_and_skips_tls_only_if_allowed(addons, tmp_path):
    plugin = {"command": "/bin/touch", "args": [str(tmp_path / "ran")]}
    await addons.add_cluster(config=kubeconfig(addons.workload, {"exec": plugin}))
    await addons.start()
    obj = await addons.helm_op(wait=None)
    await addons.release_reports(obj, "InvalidCredentials", "c1-kubeconfig", "exec")
    assert not (tmp_path / "ran").exists()

    trusting = {"insecure-skip-tls-verify": True, "certificate-authority-data": None}
    await addons.set_kubeconfig("c1", kubeconfig(addons.workload, **trusting))
    await addons.release_reports(obj, "InvalidCredentials", "--allow-kubeconfig-keys")
    await addons.operator.stop()
    await addons.start(allow_kubeconfig_keys="insecure-skip-tls-verify")
    await addons.becomes(obj)


async def test_a_typo_in_a_group_waits_for_consent(addons, cluster):
    names = ["c1", "c2", "c3"]
    for name in names:
        await addons.add_cluster(name, labels={"cni": "calico"})
    group = await addons.create(GROUP, selector={"matchLabels": {"cni": "calico"}}, wait=None)
    await addons.start(addons_removal_limit=1)
    obj = await addons.helm_op(targets=[addons.target(n, clusterGroup="main") for n in names])
    display = {"readyClusters": "3/3", "readyBundles": "3/3"}
    await addons.eventually(lambda: cluster.status(group, "display"), display)

    await cluster.patch(addons.manifest("Cluster", "c3"), metadata={"labels": None})
    await addons.eventually(lambda: addons.release("c3"), None)
    assert await addons.history("c3") == {}

    for selected, reason in (
        ("calcio", "ConsentRequired"),
        ("calico", "Ready"),
        ("x", "ConsentRequired"),
    ):
        await cluster.patch(group, spec={"selector": {"matchLabels": {"cni": selected}}})
        message = await addons.becomes(obj, reason)
        await addons.settles()
        assert [await addons.history(each) for each in names[:2]] == [{1: "deployed"}] * 2
    assert "2 clusters" in message
    assert "no longer match: c1, c2" in message
    await addons.approve(obj, message)
    await addons.becomes(obj)
    assert [await addons.history(each) for each in names] == [{}] * 3
    assert await cluster.condition(obj, "Targeted") == "NoMatch"
    assert "No Cluster" in (await cluster.status(obj, "display"))["message"]


async def test_a_rollout_stops_at_a_cluster_that_does_not_become_ready(addons, cluster, remote):
    for name in "c1", "c2":
        await addons.add_cluster(name)
    group = await addons.create(GROUP, selector={}, wait=None)
    await addons.start()
    obj = await addons.helm_op(on=["c1", "c2"], rolloutStrategy={"maxUnavailable": 1})
    values = {"color": "blue", "extra": [deployment(held=True)]}
    await addons.edit(obj, helm={"values": values}, wait=None)
    await addons.reports(
        obj, "OutOfSync", "NotReady(1) [Bundle main]; OutOfSync(1)", "rolloutStrategy"
    )
    await addons.reports(group, "OutOfSync", "OutOfSync(1)")
    assert (await cluster.status(group, "display"))["readyClusters"] == "0/2 (c1,c2)"
    assert await addons.revision("c2") == 1
    await addons.eventually(lambda: remote.list(addons.there("Pod")))
    await remote.release_pods(addons.home())
    await addons.shows("blue", cluster="c2")


async def test_a_dependency_is_judged_on_each_cluster(addons, remote):
    for name in "c1", "c2":
        await addons.add_cluster(name)
    await addons.start()
    needs = [{"selector": {"matchLabels": {"role": "cni"}}}]
    obj = await addons.helm_op(on=["c1", "c2"], dependsOn=needs, wait=None)
    await addons.release_reports(obj, "DependenciesNotReady", "[a selector (no match")
    slow = addons.target("c2", helm={"values": {"extra": [deployment(held=True)]}})
    await addons.helm_op("cni", labels=None, targets=[addons.target(), slow], wait=None)
    await addons.cluster.patch(addons.manifest("HelmOp", "cni"), spec={"labels": {"role": "cni"}})
    await addons.eventually(addons.history, {1: "deployed"})
    await addons.release_reports(obj, "DependenciesNotReady", "[cni]", cluster="c2")
    assert await addons.history("c2") == {}
    await addons.edit(obj, dependsOn=[{"name": "cni", "acceptedStates": ["Ready", "NotReady"]}])


@pytest.mark.slow
async def test_without_its_finalizer_a_helm_op_leaves_the_release_running(addons, cluster):
    await addons.add_cluster()
    await addons.start()
    obj = await addons.helm_op()
    await addons.operator.stop()
    await cluster.patch(obj, metadata={"finalizers": None})
    await cluster.delete(obj)
    await addons.start()
    await addons.eventually(lambda: cluster.list(addons.manifest(RELEASE)), [])
    await addons.helm_op("successor", helm={"releaseName": "main"})
    assert await addons.history() == {1: "deployed"}


async def test_it_holds_off_while_fleet_runs(addons, cluster, admin_kubeconfig):
    spec = {"holderIdentity": "fleet", "leaseDurationSeconds": 60}
    version, name = "coordination.k8s.io/v1", "fleet-helmops-leader-election-shard"
    await cluster.create(lease := o.manifest(version, "Lease", addons.ns, name, spec=spec))
    await addons.add_cluster()
    obj = await addons.helm_op(wait=None)
    theirs = {"type": "Ready", "status": "True", "reason": "", "message": ""}
    await cluster.patch_status(
        obj, conditions=[theirs | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]
    )
    await addons.start()
    await addons.reports(obj, "HoldingOff", "Fleet", name, type_="HoldingOff")
    shown = await ebbtide("status", "-n", addons.ns, KUBECONFIG=str(admin_kubeconfig))
    assert f"HelmOp {addons.ns}/main: HoldingOff: " in shown.out
    assert (await cluster.condition(obj, "Ready", "status"), await addons.release()) == (
        "True",
        None,
    )
    await cluster.delete(lease)
    await addons.eventually(addons.history, {1: "deployed"})


@pytest.mark.slow
async def test_moving_many_releases_waits_for_consent_too(addons):
    for name in "c1", "c2":
        await addons.add_cluster(name)
    await addons.start(addons_removal_limit=0)
    obj = await addons.helm_op(on=["c1", "c2"], rolloutStrategy={"maxUnavailable": 1})
    message = await addons.edit(obj, helm={"releaseName": "typo"}, wait="ConsentRequired")
    await addons.settles()
    assert [await addons.revision(each) for each in ("c1", "c2")] == [1, 1]
    await addons.approve(obj, message)
    await addons.becomes(obj)
    assert [await addons.revision("c2", name) for name in ("main", "typo")] == [None, 1]


@pytest.mark.slow
async def test_a_cluster_that_waits_for_a_dependency_stops_the_rollout(addons):
    for name in "c1", "c2":
        await addons.add_cluster(name)
    await addons.start()
    obj = await addons.helm_op(on=["c1", "c2"], rolloutStrategy={"maxUnavailable": 1})
    change = {"helm": {"values": {"color": "blue"}}, "dependsOn": [{"name": "absent"}]}
    await addons.edit(obj, **change, wait=None)
    await addons.release_reports(obj, "WaitApplied", "[absent")
    await addons.reports(obj, "WaitApplied", "WaitApplied(1)")
    await addons.settles(4)
    assert (await addons.release("c2"))["spec"]["deployment"]["values"] == "{}"
