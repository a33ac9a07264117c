"""These stories take over a cluster that is set up as cluster-stack-operator would have left it."""

import pytest

from ebbtide.reconcilers.clusterstacks.api.inventory import INVENTORY
from tests.support import objects
from tests.support.cluster import path
from tests.support.clusterstacks.releases import FAMILY, chart, single_chart, stages
from tests.support.clusterstacks.team import ADDON
from tests.support.clusterstacks.workloads import COLOR, OWNED

slow = pytest.mark.slow


async def as_cso_leaves_it(team, *manifests, status=(), **spec):
    for each in manifests:
        body = each | {"metadata": each["metadata"] | {"labels": OWNED}}
        if each["kind"] == "Deployment":
            template = each["spec"]["template"]
            metadata = template["metadata"] | {"labels": template["metadata"]["labels"] | OWNED}
            body["spec"] = each["spec"] | {"template": template | {"metadata": metadata}}
        await team.remote.request("PATCH", path(each), body, fieldManager="kubectl", force="true")
    ref = {"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Cluster", "name": "c", "uid": "old"}
    spec = {"clusterRef": ref, "clusterStack": f"{FAMILY}-v1", "version": "v1"} | spec
    await team.create(ADDON, "cluster-addon-c", wait=None, **spec)
    conditions = [condition("HookServerReady", "True")]
    await team.cluster.patch_status(team.addon, **{"conditions": conditions} | dict(status))


def condition(type_, status):
    return {"type": type_, "status": status, "lastTransitionTime": "2026-01-01T00:00:00Z"}


async def test_a_takeover_writes_nothing_and_the_next_upgrade_restarts_no_pod(
    workloads, cluster, remote
):
    team, agent = workloads, workloads.deployment()
    await as_cso_leaves_it(team, agent, team.config("ca", key="old", gone="x"), team.config("b"))
    a = chart(agent, team.config("ca", key="{{ randAlpha 9 }}", gone="x"), overwrite=COLOR)
    await team.offer("v1", stages("v1", a=a, b=chart(team.config("b"))))
    workload = await team.add_cluster()
    lease = objects.manifest("coordination.k8s.io/v1", "Lease", team.ns, "clusterstack.x-k8s.io")
    await cluster.create(lease | {"spec": {"holderIdentity": "cso", "leaseDurationSeconds": 60}})
    await team.start(predecessor_namespaces=team.ns)
    await team.becomes(team.addon, "HoldingOff")
    assert team.wire.calls == []
    await cluster.delete(lease)
    await team.becomes(team.addon)

    async def once_owned():
        stored = await cluster.get(team.addon)
        return "ownerReferences" in stored["metadata"] and stored

    addon = await team.eventually(once_owned)
    assert (team.written(), len(addon["status"]["resources"])) == ([], 3)
    assert not {"HookServerReady", "Drifted"} & {c["type"] for c in addon["status"]["conditions"]}
    uid = workload["metadata"]["uid"]
    assert (
        addon["spec"]["clusterRef"]["uid"] == addon["metadata"]["ownerReferences"][0]["uid"] == uid
    )

    await team.offer("v2", stages("v2", a=chart(agent, team.config("ca", key="new"))))
    await team.move_to("v2")
    assert (await team.present(), await team.data("ca")) == (["ca"], {"key": "new"})
    assert (await remote.get(agent))["metadata"]["generation"] == 1


@slow
@pytest.mark.parametrize("knows", ["the old release", "only the status", "values that now fail"])
async def test_a_class_that_changed_before_the_takeover_is_upgraded_and_pruned(workloads, knows):
    team = workloads
    listed = {"version": "v1", "kind": "ConfigMap", "name": f"{team.ns}-old", "status": "synced"}
    status = {"resources": [listed]} if knows != "the old release" else {}
    await as_cso_leaves_it(team, team.config("old"), status=status)
    if knows != "only the status":
        values = "{{ .Cluster.gone.away }}" if "fail" in knows else ""
        team.publish("v1", addons=single_chart("v1", team.config("old"), values=values))
    await team.offer("v2", stages("v2", a=chart(team.config("new"))))
    await team.add_cluster(version="v2")
    await team.start()
    await team.has_applied("v2")
    assert team.written() == [("PATCH", "new"), ("DELETE", "old")]


@slow
async def test_what_cso_failed_to_apply_is_applied(workloads):
    team = workloads
    await as_cso_leaves_it(team, status={"conditions": [condition("HelmChartApplied", "False")]})
    await team.install(single_chart("v1", team.config("a")))
    assert await team.present() == ["a"]


@slow
async def test_a_damaged_inventory_stops_all_work_until_it_is_removed(workloads):
    team = workloads
    await team.install(stages("v1", a=chart(team.config("{{ .Values.color }}"), overwrite=COLOR)))
    await team.annotate(team.addon, INVENTORY, '{"version": 2}')
    await team.reports(team.addon, "InvalidInventory", "$.version")
    await team.annotate(team.addon, INVENTORY, None)
    await team.becomes(team.addon)
    assert team.written() == [("PATCH", "red")]
    await team.move_to("v1", color="blue")
    await team.eventually(team.present, ["blue"])
