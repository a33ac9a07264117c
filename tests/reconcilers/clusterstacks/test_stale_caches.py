"""Nothing is deleted because of a cache that lags, or of a stray 404."""

from math import inf

import pytest

from tests.support import objects as o
from tests.support.clusterstacks.team import CLASS, IMAGE, MACHINES, QUICK_POLL, RELEASE
from tests.support.openstack.wire import calls
from tests.support.servers.proxy import answer, before, lists

pytestmark = pytest.mark.slow

STRAY = answer(404, text="default backend - 404")


async def test_a_release_stays_for_a_cluster_that_the_cache_has_not_seen(stacks, cluster, proxy):
    for version in "v1", "v2":
        stacks.publish(version)
    await stacks.start(**QUICK_POLL)
    stack = await stacks.stack("v1", "v2")
    proxy.delay_watches("clusters", inf)
    await stacks.workload("v1")

    rule = proxy.inject(STRAY, when=lists("clusters"))
    assert "default backend" in await stacks.edit(stack, "FailedToSync", versions=["v2"])
    rule.end()
    await stacks.becomes(stack)
    assert await cluster.status(stack, "usableVersions") == "v1, v2"
    assert "deletionTimestamp" not in (await cluster.get(stacks.of(RELEASE)))["metadata"]


async def test_no_release_goes_while_clusters_are_forbidden(stacks, cluster, proxy):
    for version in "v1", "v2":
        stacks.publish(version)
    proxy.inject(answer(403), when=lambda call: call.plural == "clusters")
    await stacks.start()
    stack = await stacks.stack("v1", "v2")
    message = await stacks.edit(stack, versions=["v2"])
    assert "clusters.cluster.x-k8s.io is forbidden" in message
    await cluster.delete(stacks.of(RELEASE))
    await stacks.becomes(stacks.of(RELEASE), "RequestRefused")
    assert await stacks.names(CLASS) == ["v1", "v2"]


async def test_a_stray_404_leaves_no_object_of_a_deleted_release_behind(stacks, proxy):
    stacks.publish()
    await stacks.start()
    stack = await stacks.stack("v1")
    rule = proxy.inject(STRAY, when=lambda call: call.plural == "openstackmachinetemplates")
    await stacks.delete(stack)
    await stacks.becomes(stacks.of(RELEASE), "FailedToDeleteObjects")
    rule.end()
    await stacks.has(RELEASE)
    assert await stacks.names(CLASS) == await stacks.names(MACHINES) == []


async def test_a_secret_stays_marked_for_a_user_that_the_cache_has_not_seen(stacks, cluster, proxy):
    in_use = "clusterstacks.ebbtide.io/credentials"
    await stacks.start()
    proxy.delay_watches("openstacknodeimagereleases", inf)
    await stacks.image("http://127.0.0.1:1/unused", wait=None)
    secrets = [
        o.manifest("v1", "Secret", stacks.ns, name, labels={in_use: "true"})
        for name in ("openstack", "unused")
    ]
    for secret in secrets:
        await cluster.create(secret)

    async def is_marked(secret):
        return in_use in (await cluster.get(secret))["metadata"].get("labels", {})

    # One worker takes them in this order.
    await stacks.eventually(lambda: is_marked(secrets[1]), False)
    assert await is_marked(secrets[0])


async def test_an_image_stays_for_an_object_that_the_cache_has_not_seen(
    stacks, project, files, proxy
):
    url = files.put("node.raw", b"a node image")
    await stacks.start(cluster_name="test", delete_unused_images=True)
    obj = await stacks.image(url)

    async def create_another(call):
        proxy.delay_watches("openstacknodeimagereleases", inf)
        await stacks.image(url, "another", wait=None)

    project.wire.inject(before(create_another), when=calls("GET", "/images"), times=1)
    await stacks.delete(obj)
    assert await stacks.names(IMAGE) == ["another"]
    assert await project.image_states() == ["active"]
