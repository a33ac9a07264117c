"""These tests run all four reconciled kinds together, with the real Glance."""

import json

import pytest

from tests.support import objects as o
from tests.support.clusterstacks import releases
from tests.support.clusterstacks.team import (
    CLASS,
    IMAGE,
    PROVIDER_RELEASE,
    RELEASE,
    TEMPLATE,
    identity,
)
from tests.support.openstack.wire import writes


@pytest.fixture
def node(files):
    return releases.image(files.put("node.raw", b"a node image"))


def image_of(stacks):
    return stacks.manifest(IMAGE, f"{releases.FAMILY}-node-v1")


async def second_secret(stacks, project):
    data = {"clouds.yaml": json.dumps(project.clouds)}
    await stacks.cluster.create(o.manifest("v1", "Secret", stacks.ns, "other", stringData=data))
    return identity("other")


async def test_an_image_is_imported_for_a_class_and_its_loss_shows_at_every_level(
    stacks, project, node, cluster
):
    stacks.publish(images=[node])
    await stacks.start(clusterstacks_resync_period="500ms")
    stack = await stacks.stack("v1", provider=True)
    (image,) = await project.images()
    assert (image["status"], await stacks.names(CLASS)) == ("active", ["v1"])
    levels = [image_of(stacks), stacks.of(PROVIDER_RELEASE), stacks.of(RELEASE)]

    await project.post("image", f"/images/{image['id']}/actions/deactivate")
    await stacks.reports(levels[0], "IssueWithOpenStackImage", image["id"], "deactivated")
    for obj in *levels[1:], stack:
        await stacks.reports(obj, "ProcessOngoing", image["id"], "deactivated")
    assert [await cluster.status(obj, "ready") for obj in levels] == [False] * 3
    assert await cluster.status(stack, "usableVersions") is None
    assert (await cluster.status(stack, "summary"))[0]["phase"] == "provider-specific work"
    assert await stacks.names(CLASS) == ["v1"]

    await project.post("image", f"/images/{image['id']}/actions/reactivate")
    await stacks.becomes(stack)
    assert await project.image_states() == ["active"]


@pytest.mark.slow
async def test_no_class_is_handed_out_before_its_image(stacks, project, files):
    stacks.publish(images=[releases.image(f"{files.url}/absent.raw")])
    await stacks.start()
    stack = await stacks.stack("v1", provider=True, wait=None)
    await stacks.passes_up(stack, "ProcessOngoing", f"{files.url}/absent.raw")
    assert await stacks.names(CLASS) == []


@pytest.mark.slow
async def test_releases_share_an_image_and_move_to_another_secret(stacks, project, node, cluster):
    for version in "v1", "v2":
        stacks.publish(version, images=[node])
    await stacks.start()
    stack = await stacks.stack("v1", "v2", provider=True)
    assert await stacks.names(IMAGE) == ["node-v1"]
    owners = (await cluster.get(image_of(stacks)))["metadata"]["ownerReferences"]
    assert [owner.get("controller") for owner in owners] == [None, None]

    other = await second_secret(stacks, project)
    await cluster.patch(
        stacks.manifest(TEMPLATE), spec={"template": {"spec": {"identityRef": other}}}
    )
    await stacks.eventually(lambda: cluster.spec(image_of(stacks), "identityRef"), other)
    await stacks.edit(stack, versions=["v2"])
    await stacks.has(PROVIDER_RELEASE, "v2")
    assert await stacks.names(IMAGE) == ["node-v1"]
    await stacks.delete(stack)
    await stacks.has(IMAGE)
    assert await project.image_states() == ["active"]


@pytest.mark.slow
async def test_releases_that_disagree_on_an_image_say_so(stacks, project, node, cluster):
    for version in "v1", "v2":
        stacks.publish(version, images=[node])
    stacks.publish("v3", images=[node | {"url": node["url"] + ".new"}])
    await stacks.start(provider_only=True)
    first = await stacks.create(PROVIDER_RELEASE, releases.tag("v1"))
    await stacks.create(PROVIDER_RELEASE, releases.tag("v3"), wait="ImageConflict")
    other = await second_secret(stacks, project)
    second = await stacks.create(
        PROVIDER_RELEASE, releases.tag("v2"), identityRef=other, wait="IdentityConflict"
    )
    assert await cluster.spec(image_of(stacks), "identityRef") == identity()
    await stacks.edit(first, identityRef=other)
    await stacks.becomes(second)


@pytest.mark.slow
async def test_it_takes_over_from_the_provider_without_importing(stacks, project, node, cluster):
    stacks.publish(images=[node])
    await project.publish_image("node")
    release = await cluster.create(stacks.of(PROVIDER_RELEASE))
    owner = {"apiVersion": release["apiVersion"], "kind": PROVIDER_RELEASE}
    owner |= {name: release["metadata"][name] for name in ("name", "uid")}
    theirs = image_of(stacks) | {"spec": {"identityRef": identity(), "image": node}}
    theirs["metadata"]["ownerReferences"] = [owner]
    stored = await cluster.create(theirs)
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": "2025-01-01T00:00:00Z"}
    await cluster.patch_status(theirs, ready=True, conditions=[ready])
    spec = {"holderIdentity": "cspo", "leaseDurationSeconds": 60}
    version, name = "coordination.k8s.io/v1", "26a5dd7c.clusterstack.x-k8s.io"
    await cluster.create(lease := o.manifest(version, "Lease", stacks.ns, name, spec=spec))

    await stacks.start(provider_only=True)
    await stacks.reports(
        theirs, "HoldingOff", "cluster-stack-provider-openstack", name, type_="HoldingOff"
    )
    status = await cluster.status(theirs)
    assert (status["ready"], status["conditions"][0]) == (True, ready)
    assert project.wire.calls == []

    await cluster.delete(lease)
    await stacks.becomes(theirs)
    await stacks.becomes(release)
    after = await cluster.get(theirs)
    assert after["spec"] == stored["spec"]
    assert after["metadata"]["ownerReferences"] == [owner]
    assert after["status"]["conditions"][0]["lastTransitionTime"] == ready["lastTransitionTime"]
    assert project.wire.seen(writes) == []


@pytest.mark.slow
async def test_deleting_an_images_object_by_hand_keeps_the_image(stacks, project, node, cluster):
    stacks.publish(images=[node])
    await stacks.start(provider_only=True, cluster_name="test", delete_unused_images=True)
    await stacks.create(PROVIDER_RELEASE, releases.tag())
    (before,), uid = (
        await project.images(),
        (await cluster.get(image_of(stacks)))["metadata"]["uid"],
    )
    await cluster.delete(image_of(stacks))

    async def is_new():
        return ((await cluster.get(image_of(stacks))) or {}).get("metadata", {}).get(
            "uid", uid
        ) != uid

    await stacks.eventually(is_new)
    await stacks.becomes(image_of(stacks))
    assert [image["id"] for image in await project.images()] == [before["id"]]


@pytest.mark.slow
async def test_a_later_releases_hash_counts_for_the_shared_image(stacks, project, node):
    stacks.publish("v1", images=[node])
    stacks.publish("v2", images=[releases.image(node["url"], properties={"checksum": "0" * 32})])
    await stacks.start(provider_only=True)
    await stacks.create(PROVIDER_RELEASE, releases.tag("v1"))
    second = await stacks.create(PROVIDER_RELEASE, releases.tag("v2"), wait=None)
    await stacks.reports(image_of(stacks), "HashMismatch", "0" * 32)
    await stacks.reports(second, "ProcessOngoing", "0" * 32)


@pytest.mark.slow
async def test_a_file_that_has_only_moved_is_shared_with_consent(stacks, project, node, cluster):
    stacks.publish("v1", images=[node])
    stacks.publish("v2", images=[node | {"url": node["url"] + ".moved"}])
    await stacks.start(provider_only=True)
    first = await stacks.create(PROVIDER_RELEASE, releases.tag("v1"))
    second = await stacks.create(PROVIDER_RELEASE, releases.tag("v2"), wait="ImageConflict")
    await stacks.annotate(second, "ebbtide.io/adopt", "true")
    await stacks.becomes(second)
    await stacks.delete(first)
    moved = node | {"url": node["url"] + ".moved"}
    await stacks.eventually(lambda: cluster.spec(image_of(stacks), "image"), moved)
    await stacks.becomes(image_of(stacks))
    assert await project.image_states() == ["active"]
