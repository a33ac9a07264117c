"""These tests run ClusterStacks and their releases with --local, the real Helm and no cloud."""

import pytest

from ebbtide.reconcilers.framework.api.metadata import RECONCILE_AT
from tests.support import objects as o
from tests.support.clusterstacks import releases
from tests.support.clusterstacks.releases import FAMILY
from tests.support.clusterstacks.team import (
    CLASS,
    IMAGE,
    MACHINES,
    PROVIDER,
    PROVIDER_RELEASE,
    QUICK_POLL,
    RELEASE,
    TEMPLATE,
    identity,
)
from tests.support.servers.proxy import answer, writes

SHARED = """---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackMachineTemplate
metadata: {name: common}
spec: {}
"""


async def test_a_release_becomes_a_class_and_then_costs_no_write(stacks, cluster, proxy):
    stacks.publish()
    await stacks.start(clusterstacks_resync_period="100ms")
    stack = await stacks.stack("v1")
    status = await cluster.status(stack)
    assert status["latestRelease"] == f"{FAMILY}-v1 | v1.33.4"
    assert status["usableVersions"] == "v1"
    assert status["summary"] == [{"name": "v1", "ready": True, "phase": "done"}]
    release = await cluster.get(stacks.of(RELEASE))
    assert release["metadata"]["finalizers"] == ["clusterstackrelease.clusterstack.x-k8s.io"]
    assert [(r["kind"], r["namespace"], r["status"]) for r in release["status"]["resources"]] == [
        (MACHINES, stacks.ns, "synced"),
        (CLASS, stacks.ns, "synced"),
    ]
    machines = await cluster.get(stacks.of(MACHINES))
    assert machines["spec"] == {"flavor": "small"}
    assert machines["metadata"]["labels"] == {"clusterstack.x-k8s.io/instance": "owned"}

    await stacks.passes_again(release, 2)
    proxy.calls.clear()
    await stacks.passes_again(release)
    assert [c for c in proxy.seen(writes(namespace=stacks.ns)) if c.plural != "events"] == []


async def test_the_class_is_repaired_and_follows_its_chart(stacks, cluster):
    stacks.publish(templates=releases.CLASS + SHARED)
    await stacks.start()
    stack = await stacks.stack("v1")
    await cluster.patch(stacks.of(MACHINES), spec={"flavor": "huge"})
    await cluster.delete(stacks.of(CLASS))
    await stacks.has(CLASS, "v1")
    await stacks.eventually(lambda: cluster.spec(stacks.of(MACHINES), "flavor"), "small")

    stacks.publish(templates=releases.CLASS.replace("{workers: ", "{other: "))
    await stacks.annotate(stack, RECONCILE_AT, "1")
    await stacks.has(MACHINES, "v1")
    await stacks.eventually(lambda: cluster.spec(stacks.of(CLASS), "workers"), None)


async def test_a_subscription_moves_on_and_keeps_what_is_in_use(stacks, cluster):
    for version in "v8", "v9", "v11-alpha.1":
        stacks.publish(version, templates=releases.CLASS + SHARED)
    await stacks.start(clusterstacks_resync_period="200ms")
    stack = await stacks.stack()
    assert await stacks.names(RELEASE) == ["v9"]
    workload = await stacks.workload("v9")
    stacks.publish("v10", templates=releases.CLASS + SHARED)
    await stacks.eventually(lambda: cluster.status(stack, "usableVersions"), "v9, v10")

    await cluster.delete(workload)
    await stacks.has(RELEASE, "v10")
    assert await stacks.names(CLASS) == ["v10"]
    assert await stacks.names(MACHINES) == ["common", "v10"]
    await stacks.delete(stack)
    await stacks.has(RELEASE)
    assert await stacks.names(CLASS) == await stacks.names(MACHINES) == []


async def test_the_newest_ready_release_stays_until_a_newer_one_is_ready(stacks, cluster):
    stacks.publish("v0-sha.fff0000")
    await stacks.start(**QUICK_POLL)
    stack = await stacks.stack("v0-sha.fff0000", channel="custom")
    message = await stacks.edit(stack, "ProcessOngoing", versions=["v0-sha.fff1111"])
    assert await stacks.names(RELEASE) == ["v0-sha-fff0000", "v0-sha-fff1111"], message
    assert await cluster.condition(stack, "ClusterStackReleaseAvailable", "status") == "True"
    stacks.publish("v0-sha.fff1111")
    await stacks.has(CLASS, "v0-sha.fff1111")


@pytest.mark.parametrize("shape", ["v1beta1", "v1beta2"])
async def test_a_cluster_of_another_namespace_keeps_a_deleted_release(stacks, cluster, shape):
    stacks.publish("v0-sha.abc1234")
    await stacks.start()
    stack = await stacks.stack("v0-sha.abc1234", channel="custom")
    name, other = f"{FAMILY}-v0-sha.abc1234", await cluster.namespace()
    topology = {
        "v1beta1": {"class": name, "classNamespace": stacks.ns},
        "v1beta2": {"classRef": {"name": name, "namespace": stacks.ns}},
    }
    workload = await stacks.workload(namespace=other, **topology[shape])
    await stacks.delete(stack)
    await stacks.reports(stacks.of(RELEASE, "v0-sha.abc1234"), "InUse", f"{other}/c")
    await cluster.delete(stacks.of(CLASS, "v0-sha.abc1234"))
    await stacks.has(CLASS, "v0-sha.abc1234")
    await cluster.delete(workload)
    await stacks.has(RELEASE)
    assert await stacks.names(CLASS) == []


async def test_a_cluster_that_the_cache_has_not_seen_keeps_it_too(stacks, cluster, proxy):
    stacks.publish()
    await stacks.start()
    stack = await stacks.stack("v1")
    proxy.delay_watches("clusters", float("inf"))
    await stacks.workload()
    await stacks.delete(stack)
    await stacks.becomes(stacks.of(RELEASE), "InUse")
    assert await stacks.names(CLASS) == ["v1"]


async def test_a_release_that_does_not_exist_is_named_and_leaves_nothing(stacks, cluster):
    await stacks.start()
    stack = await stacks.stack("v99", provider=True, wait=None)
    folder = f"{stacks.directory}/cluster-stacks/{FAMILY}-v99"
    await stacks.passes_up(stack, "IssueWithReleaseAssets", folder, version="v99")
    assert await cluster.condition(stack, "ClusterStackReleaseAvailable", "status") == "False"
    assert await cluster.status(stack, "summary") == [
        {
            "name": "v99",
            "ready": False,
            "phase": "downloading release assets",
            "message": "IssueWithReleaseAssets",
        }
    ]
    assert await stacks.names(PROVIDER_RELEASE) == ["v99"]
    await stacks.edit(stack, "NoRelease", versions=[])
    await stacks.has(RELEASE)
    await stacks.has(PROVIDER_RELEASE)


async def test_deletion_needs_no_assets(stacks):
    folder = stacks.publish()
    await stacks.start()
    stack = await stacks.stack("v1")
    folder.rename(stacks.directory / "gone")
    await stacks.delete(stack)
    await stacks.has(RELEASE)
    assert await stacks.names(CLASS) == await stacks.names(MACHINES) == []


async def test_a_stack_that_is_being_deleted_creates_no_release(stacks, cluster):
    await stacks.start()
    stack = await stacks.stack("v1", wait="ProcessOngoing")
    await cluster.patch(stack, metadata={"finalizers": ["example.test/keep"]})
    await cluster.delete(stack)
    await cluster.patch(stack, spec={"versions": ["v1", "v2"]})
    await stacks.stack("v3", name="later", wait=None)
    await stacks.becomes(stacks.of(RELEASE, "v3"), "IssueWithReleaseAssets")
    assert await stacks.names(RELEASE) == ["v1", "v3"]


async def test_a_failed_listing_is_reported_and_prunes_nothing(stacks, cluster):
    stacks.publish(templates='{{ fail "unfinished" }}')
    await stacks.start()
    stack = await stacks.stack(wait=None)
    await stacks.passes_up(stack, "FailedToApplyObjects", "unfinished")
    (stacks.directory / "cluster-stacks").rename(stacks.directory / "gone")
    await stacks.annotate(stack, RECONCILE_AT, "1")
    await stacks.reports(stack, "FailedToSync", str(stacks.directory))
    assert await cluster.condition(stack, "ReleasesSynced", "status") == "False"
    assert "deletionTimestamp" not in (await cluster.get(stacks.of(RELEASE)))["metadata"]


async def test_hashes_cannot_be_subscribed_to(stacks):
    stacks.publish("v0-sha.1234567")
    await stacks.start()
    stack = await stacks.stack(channel="custom", wait="NoRelease")
    await stacks.reports(stack, "HashesNotSubscribed", type_="ReleasesSynced")
    await stacks.reports(stack, "NoRelease", "Hash")


@pytest.mark.parametrize("images", [None, []], ids=["no-file", "empty-list"])
async def test_a_release_without_images_is_ready_without_a_cloud(stacks, cluster, images):
    stacks.publish(images=images, node_image=None)
    await stacks.start()
    await stacks.stack("v1", provider=True)
    await stacks.reports(stacks.of(PROVIDER_RELEASE), "Ready", "no node images")
    assert await cluster.status(stacks.of(PROVIDER_RELEASE), "ready") is True
    assert await stacks.names(IMAGE) == []


async def test_the_template_is_copied_and_followed(stacks, cluster):
    stacks.publish()
    await stacks.start()
    reference = {"apiVersion": PROVIDER, "kind": TEMPLATE, "name": "late"}
    stack = await stacks.stack(
        "v1", noProvider=False, providerRef=reference, wait="ProviderTemplateNotFound"
    )
    await cluster.patch(stack, metadata={"labels": {"team": "a"}, "annotations": {"note": "b"}})
    template = await stacks.create(TEMPLATE, "late", wait=None, template={"spec": {}})
    await stacks.becomes(stack)
    metadata = (await cluster.get(provider := stacks.of(PROVIDER_RELEASE)))["metadata"]
    assert (metadata["labels"]["team"], metadata["annotations"]) == ("a", {"note": "b"})
    assert [(r["kind"], r["controller"]) for r in metadata["ownerReferences"]] == [(RELEASE, True)]

    await cluster.patch(template, spec={"template": {"spec": {"identityRef": identity("other")}}})
    await stacks.eventually(lambda: cluster.spec(provider, "identityRef"), identity("other"))
    foreign = await stacks.edit(stack, "InvalidSpec", providerRef={"namespace": "default"})
    assert foreign == f"spec.providerRef.namespace: must be {stacks.ns}"
    await stacks.edit(stack, noProvider=True)
    await stacks.has(PROVIDER_RELEASE)


async def test_two_stacks_share_a_release(stacks, cluster):
    stacks.publish()
    await stacks.start()
    first, second = await stacks.stack("v1", name="a"), await stacks.stack("v1", name="b")
    uid = (await cluster.get(stacks.of(CLASS)))["metadata"]["uid"]
    await stacks.delete(first)

    async def owners():
        metadata = (await cluster.get(stacks.of(RELEASE)))["metadata"]
        return [owner["name"] for owner in metadata["ownerReferences"]]

    await stacks.eventually(owners, ["b"])
    await stacks.becomes(second)
    assert (await cluster.get(stacks.of(CLASS)))["metadata"]["uid"] == uid


async def test_a_chart_with_a_kind_that_is_not_allowed_creates_nothing(stacks):
    binding = (
        "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: x}}"
    )
    stacks.publish(templates=releases.CLASS + binding)
    await stacks.start()
    stack = await stacks.stack("v1", wait=None)
    await stacks.passes_up(stack, "FailedToApplyObjects", "ClusterRole x")
    assert await stacks.names(MACHINES) == []


async def test_somebody_elses_object_is_neither_changed_nor_deleted(stacks, cluster):
    stacks.publish()
    await cluster.create(theirs := stacks.of(MACHINES) | {"spec": {"flavor": "mine"}})
    await stacks.start()
    stack = await stacks.stack("v1", wait=None)
    await stacks.passes_up(stack, "FailedToApplyObjects", MACHINES, "ebbtide.io/adopt=true")
    await stacks.delete(stack)
    await stacks.has(RELEASE)
    assert await cluster.spec(theirs, "flavor") == "mine"

    stack = await stacks.stack("v1", wait="ProcessOngoing")
    await stacks.has(RELEASE, "v1")
    await stacks.annotate(stacks.of(RELEASE), "ebbtide.io/adopt", "true")
    await stacks.becomes(stack)
    assert await cluster.spec(theirs, "flavor") == "small"


async def test_a_refused_object_is_named_and_tried_again(stacks, cluster, proxy):
    stacks.publish()
    rule = proxy.inject(answer(422), when=writes("clusterclasses"))
    await stacks.start(**QUICK_POLL)
    stack = await stacks.stack("v1", wait=None)
    await stacks.passes_up(stack, "FailedToApplyObjects", f"{CLASS} {FAMILY}-v1", "injected 422")
    resources = await cluster.status(stacks.of(RELEASE), "resources")
    assert [each["status"] for each in resources] == ["synced", "not-synced"]
    rule.times = 0
    await stacks.becomes(stack)


async def test_it_holds_off_beside_cluster_stack_operator(stacks, cluster):
    stacks.publish()
    spec = {"holderIdentity": "cso", "leaseDurationSeconds": 60}
    version, name = "coordination.k8s.io/v1", "clusterstack.x-k8s.io"
    await cluster.create(lease := o.manifest(version, "Lease", stacks.ns, name, spec=spec))
    await stacks.start()
    stack = await stacks.stack("v1", wait="HoldingOff")
    assert await stacks.names(RELEASE) == []
    await cluster.delete(lease)
    await stacks.becomes(stack)
    assert await cluster.condition(stack, "HoldingOff") is None


async def test_without_a_source_the_cure_is_named(stacks):
    await stacks.start(local=False)
    stack = await stacks.stack(wait=None)
    await stacks.reports(stack, "FailedCreateAssetsClient", "GIT_ORG_NAME", "GIT_REPOSITORY_NAME")
