"""A release's life on a real workload cluster."""

import json
from unittest.mock import AsyncMock

import pytest

from ebbtide.reconcilers.addons.addonrelease import runner
from ebbtide.reconcilers.helm.releases import leftovers
from ebbtide.watchers.backoff import Backoff
from tests.support import objects as o
from tests.support.addons import charts
from tests.support.addons.team import RELEASE, deployment
from tests.support.servers.proxy import writes
from tests.support.team import APPROVE

RECONCILE_AT = "ebbtide.io/reconcile-at"


def crd(addons):
    group = f"{addons.ns}.example.com"
    return o.open_crd(o.manifest(f"{group}/v1", "Widget", "x", "x"))


async def test_it_installs_waits_upgrades_and_uninstalls(addons, cluster, remote, proxy):
    await addons.add_cluster()
    await addons.start()
    values = {"color": "red", "extra": [deployment(held=True)]}
    obj = await addons.helm_op(helm={"values": values}, wait=None)
    await addons.reports(
        obj, "NotReady", f"NotReady(1) [Bundle main]; deployment.apps {addons.home()}/web [progr"
    )
    status = await cluster.status(obj)
    assert (status["display"]["readyBundleDeployments"], status["version"]) == ("0/1", "1.0.0")
    assert status["resourceCounts"] == {"desiredReady": 2, "ready": 1, "notReady": 1}
    assert status["resources"][0]["perClusterState"] == {"notReady": [f"{addons.ns}/c1"]}

    await addons.eventually(lambda: remote.list(addons.there("Pod")))
    await remote.release_pods(addons.home())
    assert await addons.becomes(obj) == ""
    assert await cluster.status(obj, "display") == {"readyBundleDeployments": "1/1"}
    proxy.calls.clear()
    await addons.settles()
    assert [call for call in proxy.seen(writes()) if call.plural != "events"] == []
    assert (await addons.runs(), await addons.history()) == (1, {1: "deployed"})

    await addons.edit(obj, helm={"values": None})
    assert await addons.shown("values") == {}
    assert await remote.get(addons.there("Deployment", "web")) is None
    await addons.edit(obj, forceSyncGeneration=1)
    assert await addons.history() == {2: "superseded", 3: "deployed"}

    await addons.delete(obj)
    assert (await addons.shown(), await addons.history()) == (None, {})
    assert await cluster.list(addons.manifest(RELEASE)) == []


async def test_a_restart_or_an_idle_edit_makes_no_revision(addons, cluster):
    await addons.add_cluster()
    await addons.start()
    obj = await addons.helm_op(helm={"values": {"color": "${ randAlpha 20 }"}})
    addons.repository.publish("2.0.0")
    await addons.operator.stop()
    await addons.start()
    await addons.edit(obj, correctDrift={"enabled": True}, namespaceLabels={"a": "b"})
    await addons.annotate(obj, RECONCILE_AT, "1")
    await addons.settles()
    assert await addons.history() == {1: "deployed"}
    assert await addons.operator.metric("ebbtide_helm_runs_total") is None
    assert await cluster.status(obj, "version") == "1.0.0"


async def test_values_from_is_merged_last_and_followed(addons, cluster, remote, capsys):
    await addons.add_cluster()
    await addons.start()
    sources = [{"secretKeyRef": {"name": "s"}, "configMapKeyRef": {"name": "m", "key": "k"}}]
    own = {"color": "green", "nested": {"a": 1, "b": 1}}
    obj = await addons.helm_op(helm={"values": own, "valuesFrom": sources}, wait=None)
    await addons.release_reports(obj, "ReferenceNotFound", f"ConfigMap {addons.home()}/m")
    await remote.create(
        o.namespace(addons.home()),
        addons.there("ConfigMap", "m", data={"k": "\ufeffcolor: grey\r\nnested: {b: y}\r\n"}),
        secret := addons.there("Secret", "s", stringData={"values.yaml": "color: crimson"}),
    )
    await addons.becomes(obj)
    assert await addons.shown("values") == {"color": "crimson", "nested": {"a": 1, "b": True}}

    await remote.patch(secret, metadata={"labels": {"a": "b"}})
    await addons.settles()
    await remote.patch(secret, stringData={"values.yaml": "color: cerulean"})
    await addons.shows("cerulean")
    await addons.settles()
    assert await addons.revision() == 2

    await remote.patch(addons.there(), data={"color": "by hand"})
    await addons.reports(obj, "Modified", 'modified {"data":{"color":"***"}}')
    refused = json.dumps({"extra": [o.manifest("v1", "ConfigMap", "", "Hunter_Two" * 150)]})
    await remote.patch(secret, stringData={"values.yaml": refused})
    await addons.release_reports(obj, "HelmFailed", '***" is invalid')
    release = await addons.release()
    said = [await cluster.get(obj), release, await cluster.events(release), capsys.readouterr()]
    assert not [word for word in ("crimson", "cerulean", "Hunter_Two") if word in str(said)]


async def test_drift_is_reported_can_be_hidden_and_is_corrected(addons, remote):
    web = deployment()
    web["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": {"cpu": 0.5}}
    secret = o.manifest("v1", "Secret", "", "s", stringData={"a": "b"})
    await addons.add_cluster()
    await addons.start()
    obj = await addons.helm_op(helm={"values": {"color": "red", "extra": [web, secret]}})

    await remote.patch(addons.there(), data={"color": "blue", "added": "stays"})
    await remote.delete(addons.there("Secret", "s"))
    home = addons.home()
    expected = (
        "Modified(1) [Bundle main]; "
        f'configmap.v1 {home}/main modified {{"data":{{"color":"red"}}}}; '
        f"secret.v1 {home}/s missing"
    )
    await addons.reports(obj, "Modified", expected)
    patches = [
        {"kind": "ConfigMap", "operations": [{"op": "remove", "path": "/data/color"}]},
        {"kind": "Secret", "name": "^s.*", "operations": [{"op": "ignore"}]},
    ]
    await addons.edit(obj, diff={"comparePatches": patches}, wait=None)
    await addons.becomes(obj)
    assert await addons.revision() == 1

    await addons.edit(obj, diff=None, correctDrift={"enabled": True}, wait=None)
    await addons.shows("red")
    await addons.eventually(lambda: remote.get(addons.there("Secret", "s")))
    await addons.settles()
    await addons.becomes(obj)
    assert (await addons.revision(), await addons.runs()) == (2, 1)


@pytest.mark.slow
@pytest.mark.parametrize("keeps", [False, True])
async def test_a_correction_that_fails_is_reported(addons, remote, keeps):
    await addons.add_cluster()
    await addons.start()
    how = {"enabled": True, "keepFailHistory": keeps}
    obj = await addons.helm_op(helm={"values": {"color": "red"}})
    await remote.patch(addons.there(), data={"color": "blue"}, immutable=True)
    await addons.edit(obj, correctDrift=how, wait=None)
    await addons.reports(await addons.release(), "CorrectionFailed", "immutable")

    async def has_failed():
        return "failed" in (await addons.history()).values()

    await addons.eventually(has_failed, keeps)
    await remote.delete(addons.there())
    await addons.annotate(obj, RECONCILE_AT, "1")
    await addons.shows("red")
    await addons.becomes(obj)


@pytest.mark.slow
async def test_an_edit_by_hand_does_not_fail_the_next_upgrade(addons, remote):
    await addons.add_cluster()
    await addons.start()
    obj = await addons.helm_op(helm={"values": {"color": "red"}})
    await remote.patch(addons.there(), data={"color": "blue"})
    await addons.edit(obj, helm={"values": {"color": "green"}})
    await addons.edit(obj, helm={"values": {"color": "black"}, "force": True})
    await addons.edit(obj, helm={"values": {"color": "white"}, "force": False, "maxHistory": 3})
    assert (await addons.shown(), len(await addons.history())) == ("white", 3)


@pytest.mark.parametrize(
    ("color", "revision"), [("red", 1), pytest.param("blue", 2, marks=pytest.mark.slow)]
)
async def test_a_release_that_exists_is_adopted(addons, cluster, tmp_path, color, revision):
    (file := tmp_path / "demo.tgz").write_bytes(charts.chart())
    await addons.helm("install", "main", file, "--create-namespace", f"--set=color={color}")
    await addons.add_cluster()
    await addons.start()
    obj = await addons.helm_op(helm={"values": {"color": "red"}})
    assert (await addons.shown(), await addons.revision()) == ("red", revision)

    await cluster.delete(first := await addons.release())

    async def is_back():
        found = await addons.release()
        return found and found["metadata"]["uid"] != first["metadata"]["uid"]

    await addons.eventually(is_back)
    await addons.becomes(first)
    assert await addons.revision() == revision

    await addons.helm("upgrade", "main", file, "--set=color=by-hand")
    await addons.eventually(addons.revision, revision + 2)
    await addons.shows("red")
    await addons.delete(obj)
    assert await addons.history() == {}


@pytest.mark.slow
async def test_a_release_has_one_owner_and_the_other_takes_over(addons):
    await addons.add_cluster()
    await addons.start()
    first = await addons.helm_op(helm={"values": {"color": "red"}})
    helm = {"releaseName": "main", "values": {"color": "blue"}}
    second, third = [await addons.helm_op(name, helm=helm, wait=None) for name in ("b", "c")]
    for each in second, third:
        await addons.release_reports(each, "ReleaseConflict", f"{addons.ns}/main-c1-")
    await addons.delete(third)
    assert await addons.shown() == "red"
    await addons.delete(first)
    await addons.becomes(second)
    assert await addons.shown() == "blue"


@pytest.mark.slow
async def test_a_new_name_uninstalls_the_old_release(addons):
    await addons.add_cluster()
    await addons.start()
    obj = await addons.helm_op(helm={"values": {"color": "red"}})
    await addons.edit(obj, helm={"releaseName": "new"})
    assert (await addons.history(), await addons.shown(name="new")) == ({}, "red")


@pytest.mark.slow
async def test_an_install_adopts_objects_only_if_asked(addons, remote):
    await remote.create(o.namespace(addons.home()), addons.there(data={"color": "theirs"}))
    await addons.add_cluster()
    await addons.start()
    obj = await addons.helm_op(helm={"values": {"color": "red"}}, wait=None)
    await addons.release_reports(obj, "HelmFailed", "cannot be imported into the current release")
    await addons.edit(obj, helm={"takeOwnership": True})
    assert await addons.shown() == "red"


@pytest.mark.slow
@pytest.mark.parametrize("deletes", [False, True])
async def test_templated_crds_outlive_an_uninstall_by_default(addons, remote, deletes):
    await addons.add_cluster()
    await addons.start()
    values = {"extra": [definition := crd(addons)], "color": "y"}
    obj = await addons.helm_op(helm={"values": values}, deleteCRDResources=deletes)
    assert await addons.shown() == "y"
    await addons.delete(obj)
    assert await addons.shown() is None
    if deletes:
        await addons.eventually(lambda: remote.get(definition), None)
    else:
        assert "deletionTimestamp" not in (await remote.get(definition))["metadata"]
        await remote.delete(definition)


@pytest.mark.slow
@pytest.mark.parametrize("keeps", [False, True])
async def test_namespace_confines_and_is_deleted_only_over_there(addons, cluster, remote, keeps):
    await cluster.create(namespace := o.namespace(addons.home()))
    await addons.add_cluster()
    await addons.start()
    stray = o.manifest("v1", "ConfigMap", "kube-system", "stray")
    options = {"namespace": addons.home(), "deleteNamespace": True, "keepResources": keeps}
    obj = await addons.helm_op(helm={"values": {"extra": [stray]}}, **options)
    assert await remote.get(addons.there(name="stray"))
    assert await remote.get(stray) is None

    await addons.edit(obj, helm={"values": {"extra": [crd(addons)]}}, wait=None)
    await addons.release_reports(obj, "HelmFailed", "CustomResourceDefinition", "spec.namespace")
    await addons.delete(obj)
    there = await remote.get(namespace)
    assert (there is not None and there["status"]["phase"] == "Active") is keeps
    assert await addons.history() == ({1: "deployed"} if keeps else {})
    assert (await cluster.get(namespace))["status"]["phase"] == "Active"


@pytest.mark.slow
async def test_only_our_own_keys_of_the_namespace_are_touched(addons, remote):
    namespace = o.namespace(addons.home(), labels={"theirs": "x"})
    await addons.add_cluster()
    await addons.start()
    level = {"pod-security.kubernetes.io/enforce": "privileged"}
    obj = await addons.helm_op(createNamespace=False, namespaceLabels=level | {"a": "1"}, wait=None)
    await addons.release_reports(obj, "NamespaceRefused", f"no namespace {addons.home()}")
    await remote.create(namespace)
    await addons.edit(obj, allowedTargetNamespaceSelector={"matchLabels": {"b": "1"}}, wait=None)
    await addons.release_reports(obj, "NamespaceRefused", "allowedTargetNamespaceSelector")
    await remote.patch(namespace, metadata={"labels": {"b": "1"}})
    await addons.becomes(obj)
    await addons.edit(obj, namespaceLabels={"a": None}, namespaceAnnotations={"note": "hi"})
    metadata = (await remote.get(namespace))["metadata"]
    del metadata["labels"]["kubernetes.io/metadata.name"]
    assert metadata["labels"] == level | {"theirs": "x", "b": "1"}
    assert metadata["annotations"] == {"note": "hi"}


async def test_downstream_resources_are_copied_followed_and_removed(addons, cluster, remote):
    await cluster.create(source := addons.secret("s", **{"values.yaml": "color: red"}))
    await cluster.create(o.manifest("v1", "ConfigMap", addons.ns, "m", data={"a": "b"}))
    await addons.add_cluster()
    await addons.start()
    copies = [{"kind": "Secret", "name": "s"}, {"kind": "ConfigMap", "name": "m"}]
    helm = {"valuesFrom": [{"secretKeyRef": {"name": "s", "namespace": "ignored"}}]}
    obj = await addons.helm_op(helm=helm, downstreamResources=copies)
    assert (await remote.get(addons.there(name="m")))["data"] == {"a": "b"}
    await cluster.patch(source, stringData={"values.yaml": "color: blue"})
    await addons.shows("blue")
    await addons.edit(obj, downstreamResources=copies[:1])
    assert await remote.get(addons.there(name="m")) is None
    await addons.delete(obj)
    assert await remote.list(addons.there("Secret")) == []


@pytest.mark.slow
async def test_atomic_undoes_an_upgrade_that_does_not_become_ready(addons):
    await addons.add_cluster()
    await addons.start(addons_poll_period="30s")
    obj = await addons.helm_op(helm={"values": {"color": "red"}})
    values = {"color": "blue", "extra": [deployment(held=True)]}
    await addons.edit(obj, helm={"values": values, "atomic": True, "timeoutSeconds": 1}, wait=None)
    await addons.release_reports(obj, "HelmFailed")
    await addons.reports(
        obj, "ErrApplied", "ErrApplied(1) [Bundle main: cluster c1: UPGRADE FAILED"
    )
    assert await addons.shown() == "red"
    await addons.settles()
    assert await addons.runs() == 2


@pytest.mark.slow
async def test_a_hook_that_fails_blocks_the_uninstall_until_consent(addons, cluster):
    hook = o.manifest("v1", "ConfigMap", "absent", "h", annotations={"helm.sh/hook": "pre-delete"})
    await addons.add_cluster()
    await addons.start()
    obj = await addons.helm_op(helm={"values": {"color": "red", "extra": [hook]}})
    await cluster.delete(obj)
    await addons.release_reports(obj, "HelmFailed", APPROVE)
    assert await addons.shown() == "red"
    await addons.approve(await addons.release(), await cluster.condition(obj, "Ready", "message"))
    await addons.eventually(lambda: cluster.get(obj), None)
    assert (await addons.shown(), await addons.history()) == (None, {})


@pytest.mark.slow
async def test_an_object_that_cannot_be_deleted_is_named_and_can_be_left(
    addons, cluster, remote, monkeypatch
):
    monkeypatch.setattr(leftovers, "delete", deletions := AsyncMock(wraps=leftovers.delete))
    monkeypatch.setattr(runner, "Backoff", lambda _, longest: Backoff(longest, longest))
    system = o.manifest("v1", "Namespace", "", "kube-system")
    # This is what a CNI's chart has, and the sandbox must allow it as kubeadm does.
    agent = deployment("agent") | {"kind": "DaemonSet"}
    del agent["spec"]["replicas"]
    agent["spec"]["template"]["spec"]["containers"][0]["securityContext"] = {"privileged": True}
    await addons.add_cluster()
    await addons.start()
    helm = {"takeOwnership": True, "values": {"color": "red", "extra": [system, agent]}}
    obj = await addons.helm_op(helm=helm, wait=None)
    agent["metadata"]["namespace"] = addons.home()
    await addons.eventually(addons.history, {1: "deployed"})
    assert await remote.get(agent)

    await cluster.delete(obj)
    cause = "the Namespace kube-system cannot be deleted", "this namespace may not be deleted"
    await addons.release_reports(obj, "HelmFailed", *cause, APPROVE)
    message = await cluster.condition(obj, "Ready", "message")
    assert "hook" not in message
    release = await addons.release()
    before = await addons.passes(release)
    await addons.annotate(release, "test.ebbtide.io/edit", "1")

    async def has_passed_again():
        return await addons.passes(release) > before

    await addons.eventually(has_passed_again)
    assert (deletions.await_count, await cluster.condition(obj, "Ready", "message")) == (1, message)
    await addons.approve(await addons.release(), message)
    await addons.eventually(lambda: cluster.get(obj), None)
    assert (await addons.shown(), await remote.get(agent), await addons.history()) == (
        None,
        None,
        {},
    )
    assert (await remote.get(system))["status"]["phase"] == "Active"


@pytest.mark.slow
async def test_a_label_that_is_read_as_a_number_gets_one_warning(addons, cluster):
    await addons.add_cluster(labels={"release": "1.30"})
    await addons.start()
    obj = await addons.helm_op(helm={"values": {"release": "${ .ClusterLabels.release }"}})
    await addons.settles(1)
    assert await addons.shown("values") == {"release": 1.3}
    [event] = [each for each in await cluster.events(obj) if each["reason"] == "SuspiciousValue"]
    assert event["type"] == "Warning"
    assert "cluster c1: values.release: 1.30 is read as 1.3: add `| quote`" in event["note"]


@pytest.mark.slow
async def test_a_chart_may_render_nothing(addons):
    addons.repository.publish("2.0.0", data=charts.chart("2.0.0", **{"templates/all.yaml": ""}))
    await addons.add_cluster()
    await addons.start()
    await addons.helm_op()
    assert await addons.history() == {1: "deployed"}


@pytest.mark.slow
async def test_a_release_of_another_chart_is_left_alone(addons, tmp_path):
    (file := tmp_path / "other.tgz").write_bytes(charts.chart(name="other"))
    await addons.helm("install", "main", file, "--create-namespace")
    await addons.add_cluster()
    await addons.start()
    obj = await addons.helm_op(wait=None)
    await addons.release_reports(obj, "ReleaseConflict", "chart other")
    assert await addons.revision() == 1
    await addons.edit(obj, helm={"takeOwnership": True})


@pytest.mark.slow
async def test_rules_that_a_controller_aggregates_are_no_drift(addons, remote):
    selector = {"matchLabels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}}
    aggregated = {"rules": [], "aggregationRule": {"clusterRoleSelectors": [selector]}}
    role = o.manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "", addons.ns, **aggregated)
    await addons.add_cluster()
    await addons.start()
    obj = await addons.helm_op(helm={"values": {"extra": [role]}}, correctDrift={"enabled": True})

    async def rules():
        return (await remote.get(role))["rules"]

    await addons.eventually(rules)
    await addons.settles()
    await addons.becomes(obj)
    assert await addons.revision() == 1
