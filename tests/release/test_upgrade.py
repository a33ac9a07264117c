"""The released operator builds its examples and puts them to sleep. The present one wakes them."""

import json
import re
from collections import Counter
from contextlib import asynccontextmanager

import pytest

from tests.support import objects as o
from tests.support.aws import wire as aws
from tests.support.cluster import collection
from tests.support.openstack import wire as openstack
from tests.support.operator import Program
from tests.support.release import checkout, interfaces
from tests.support.release.examples import Examples
from tests.support.release.survey import Survey
from tests.support.servers import sandboxes
from tests.support.waiting import eventually

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not checkout.has_history(), reason="the released commit is not in this tree's git history"
    ),
]

PATIENCE = 180
SIZES = {
    "Deployment shop/api": 5,
    "Deployment shop/vpn": 1,
    "Deployment shop/web": 3,
    "StatefulSet shop/db": 2,
    "CronJob shop/report": True,
    "Deployment team/api": 2,
    "Deployment team/web": 3,
    "Deployment team/applied": 2,
}
AWAKE = {"workloads": SIZES, "databases": ["available"] * 2, "servers": ["ACTIVE"] * 5}
ASLEEP = {
    "workloads": dict.fromkeys(SIZES, 0) | {"Deployment shop/vpn": 1},
    "databases": ["stopped"] * 2,
    "servers": ["SHELVED_OFFLOADED"] * 3 + ["SHUTOFF"] * 2,
}
STARTS = {
    "StartDBCluster": 2,
    "os-start": 2,
    "unshelve": 3,
    # The record that Ebbtide stopped a server, which a wake-up removes.
    "DELETE /servers/ID/metadata/ebbtide.io:slept": 5,
}


@pytest.fixture
def release(tmp_path_factory):
    return checkout.released(tmp_path_factory.mktemp("release"))


@pytest.fixture
def sandbox(release, tmp_path):
    """In the place of the shared control plane, which has the present CRDs."""
    crds = interfaces.crd_manifests(release)
    with sandboxes.running(tmp_path / "sandbox", extras=["cluster-api"], crds=crds) as sandbox:
        yield sandbox


@pytest.fixture
def operator_of(sandbox, account, wire, tmp_path):
    """Both versions get the same flags and variables."""
    polled = "aws", "openstack", "clusterstacks", "addons"
    flags = [
        *(f"--controllers={interfaces.AREAS}", "--operator-namespace=default"),
        *(f"--helm={sandbox.bin / 'helm'}", "--local", f"--release-dir={tmp_path / 'stacks'}"),
        "--aws-rate-limit=1000",
        *(f"--{area}-poll-period=500ms" for area in polled),
    ]

    @asynccontextmanager
    async def operator_of(tree, kubeconfig, resync):
        async with Program.running(
            kubeconfig,
            tmp_path / f"{'present' if tree is checkout.PRESENT else 'released'}.log",
            *flags,
            *(f"--{area}-resync-period={resync}" for area in polled),
            variables=account | {"AWS_ENDPOINT_URL": wire.url} | tree.variables,
        ) as operator:
            try:
                await operator.ready()
                yield operator
            finally:
                print(operator.last_words())
            operator.process.terminate()
            assert await operator.process.wait() == 0

    return operator_of


def apply_as_helm(sandbox, manifest):
    """Without --force-conflicts, so it fails if another manager owns a field that it changes."""
    apply = "apply", "--server-side", "--field-manager=helm", "-f", "-"
    sandbox.kubectl(*apply, stdin=json.dumps(manifest))


async def ebbtide_owns_replicas(cluster, workload):
    return any(
        entry["manager"] == "ebbtide" and "f:replicas" in entry["fieldsV1"].get("f:spec", {})
        for entry in (await cluster.get(workload))["metadata"]["managedFields"]
    )


async def all_become(cluster, manifests, condition):
    async def behind():
        found = {}
        for manifest in manifests:
            stored = await cluster.get(manifest)
            conditions = stored.get("status", {}).get("conditions", [])
            seen = next((each for each in conditions if each["type"] == condition), {})
            is_current = seen.get("observedGeneration") in (None, stored["metadata"]["generation"])
            if seen.get("status") != "True" or not is_current:
                found[stored["kind"], stored["metadata"]["name"]] = seen.get("message")
        return found

    await eventually(behind, {}, timeout=PATIENCE)


async def turn(cluster, schedules, hours, condition):
    for schedule in schedules:
        await cluster.patch(schedule, spec=hours)
    await all_become(cluster, schedules, condition)


async def schedules_reconciled(operator):
    return len(await operator.samples("lightsout_last_reconcile_timestamp_seconds"))


async def reconciles_again(operator, manifests):
    """Waits for two more passes for each object that has something in a cloud or a cluster."""
    wanted = Counter(["addons-addonreleases"] * 2)
    for kind in "clusterstackreleases", "openstacknodeimagereleases":
        wanted[f"clusterstacks-{kind}"] += 2
    for manifest in manifests:
        if (area := manifest["apiVersion"].partition(".")[0]) in ("aws", "openstack"):
            wanted[f"{area}-{collection(manifest).rpartition('/')[2]}"] += 2

    async def passes():
        found = Counter()
        for sample in await operator.samples("controller_runtime_reconcile_total"):
            found[sample.labels["controller"]] += sample.value
        return found

    async def missing():
        return wanted - (await passes() - before)

    before = await passes()
    await eventually(missing, {}, timeout=PATIENCE)


def cloud_writes(wire, project):
    """Nova's actions go by their names, and its other writes by their paths without the IDs."""
    found = Counter(wire.operations(aws.writes))
    for call in project.wire.seen(openstack.writes):
        path = re.sub("[-0-9a-f]{36}", "ID", call.path)
        found[next(iter(call.body)) if path.endswith("/action") else f"{call.method} {path}"] += 1
    return dict(found)


async def test_an_upgrade_at_night_changes_nothing_and_the_morning_only_starts_things(
    release,
    sandbox,
    operator_of,
    cluster,
    ns,
    cloud,
    wire,
    project,
    files,
    admin_kubeconfig,
    kubeconfig_of,
    tmp_path,
):
    examples, survey = Examples(release, ns), Survey(cluster, ns, cloud, project)
    examples.publish_chart(files)
    examples.publish_cluster_stack(files, tmp_path / "stacks")
    await project.add_network()
    await examples.create(cluster, sandbox)
    await cluster.create(o.hpa("shop", "api", policy="Min"))
    apply_as_helm(sandbox, applied := o.deployment(ns, "applied", 2))
    reconciled = [
        manifest
        for manifest in examples.manifests
        if "ebbtide.io/" in manifest["apiVersion"] or manifest["kind"] in ("HelmOp", "ClusterStack")
    ]

    async with operator_of(release, admin_kubeconfig, resync="5m"):
        await all_become(cluster, reconciled, "Ready")
        await all_become(cluster, examples.schedules, "WorkloadsReady")
        await eventually(survey.power, AWAKE, timeout=PATIENCE)
        by_day = await survey.everything()
        await turn(cluster, examples.schedules, o.ALWAYS_DOWN, "Asleep")
        await eventually(survey.power, ASLEEP, timeout=PATIENCE)
    assert await ebbtide_owns_replicas(cluster, applied)
    at_night = await survey.everything()
    wire.calls.clear()
    project.wire.calls.clear()

    sandbox.install(interfaces.crd_manifests(checkout.PRESENT))
    kubeconfig = kubeconfig_of(controllers=interfaces.AREAS)
    async with operator_of(checkout.PRESENT, kubeconfig, resync="2s") as operator:
        await eventually(lambda: schedules_reconciled(operator), 3, timeout=PATIENCE)
        await reconciles_again(operator, reconciled)
        assert cloud_writes(wire, project) == {}
        assert await survey.changes_since(at_night) == {}

        await turn(cluster, examples.schedules, o.ALWAYS_UP, "WorkloadsReady")
        await eventually(survey.power, AWAKE, timeout=PATIENCE)
        await reconciles_again(operator, reconciled)
        await all_become(cluster, reconciled, "Ready")
        assert cloud_writes(wire, project) == STARTS
        assert await survey.changes_since(by_day) == {}
        for command in "upgrade", "rollback", "uninstall":
            assert not await operator.metric("ebbtide_helm_runs_total", command=command)

        # The release took this field from Helm at dusk.
        await eventually(lambda: ebbtide_owns_replicas(cluster, applied), False)
        apply_as_helm(sandbox, o.deployment(ns, "applied", 4))
        assert await cluster.replicas(applied) == 4
