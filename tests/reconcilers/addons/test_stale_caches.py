"""Nothing is deleted or uninstalled because of a cache that lags, or of a stray 404."""

import json
from math import inf

import pytest
from aiohttp import web

from ebbtide.watchers.backoff import Backoff
from tests.support import objects as o
from tests.support.addons.team import GROUP, RELEASE
from tests.support.servers.proxy import answer, lists, watches, writes

pytestmark = pytest.mark.slow

STRAY = answer(404, text="default backend - 404")


@pytest.fixture(autouse=True)
def quick_relists(monkeypatch):
    for name in "BACKOFF", "ABSENT_BACKOFF":
        monkeypatch.setattr(f"ebbtide.watchers.informer.{name}", Backoff(0.1, 0.2))


def deletions(proxy):
    return [call for call in proxy.seen(writes("addonreleases")) if call.method == "DELETE"]


async def test_an_addon_release_goes_only_once_its_cluster_is_certainly_gone(
    addons, cluster, proxy
):
    c1 = await addons.add_cluster()
    await addons.start()
    obj = await addons.helm_op()

    rule = proxy.inject(STRAY, when=watches("clusters"), times=1)
    proxy.cut_watches("clusters")
    await addons.eventually(lambda: rule.hits)
    await addons.passes_again(obj, 2)

    await cluster.patch(c1, spec={"topology": "not a mapping"})
    await addons.reports(obj, "ClustersUnknown", f"Cluster {addons.ns}/c1")

    rule = proxy.inject(STRAY, when=lists("clusters"))
    await cluster.delete(c1)
    await addons.reports(obj, "ClustersUnknown", "default backend")
    assert deletions(proxy) == []
    rule.end()
    await addons.eventually(addons.release, None)


@pytest.mark.parametrize("otherwise", ["uninstalled", "moved"])
async def test_a_group_that_the_cache_has_not_seen_keeps_its_release(
    addons, cluster, proxy, otherwise
):
    await addons.add_cluster()
    await addons.start()
    obj = await addons.helm_op()
    proxy.delay_watches("clustergroups", inf)
    await addons.create(GROUP, "new", selector={}, wait=None)
    others = [addons.target(helm={"releaseName": "other"})] if otherwise == "moved" else []
    await addons.edit(obj, targets=[addons.target(clusterGroup="new"), *others], wait=None)
    await addons.reports(obj, "ClustersUnknown", "Cluster c1, its groups")
    assert (await addons.release())["metadata"]["generation"] == 1
    proxy.heal()
    await addons.becomes(obj)
    assert (await addons.history(), await addons.runs()) == ({1: "deployed"}, 1)


async def test_a_stray_404_takes_nothing_out_of_the_values(addons, cluster, proxy):
    group, kind = "controlplane.cluster.x-k8s.io", "KubeadmControlPlane"
    await cluster.create(o.manifest(f"{group}/v1beta2", kind, addons.ns, "cp", spec={}))
    await addons.add_cluster(controlPlaneRef={"apiGroup": group, "kind": kind, "name": "cp"})
    await addons.start()
    obj = await addons.helm_op(helm={"values": {"has": "${ keys .ClusterValues | len }"}})
    proxy.inject(STRAY, when=lambda call: call.plural == "kubeadmcontrolplanes")
    await addons.reports(obj, "ErrApplied", "cluster c1: ", "default backend")
    assert await addons.shown("values") == {"has": 2}


async def test_a_release_is_not_taken_from_an_owner_that_is_not_cached(addons, cluster, proxy):
    await addons.add_cluster()
    await addons.start()
    await addons.helm_op(helm={"values": {"color": "red"}})
    owner = (await addons.release())["metadata"]["name"]
    await addons.operator.stop()

    async def without_the_owner(call, forward):
        return answer_with(await forward(), lambda item: item["metadata"]["name"] != owner)

    await addons.annotate(addons.manifest("HelmOp"), "ebbtide.io/paused", "true")
    proxy.inject(without_the_owner, when=lists("addonreleases"), times=1)
    await addons.start()
    second = await addons.helm_op("second", helm={"releaseName": "main"}, wait=None)
    await addons.release_reports(second, "ReleaseConflict", f"{addons.ns}/{owner}")
    assert await addons.shown() == "red"
    assert len(await cluster.list(addons.manifest(RELEASE))) == 2


async def test_nothing_changes_while_clusters_are_forbidden(addons, cluster, proxy):
    await addons.add_cluster()
    await addons.start()
    obj = await addons.helm_op()
    rule = proxy.inject(answer(403), when=lambda call: call.plural == "clusters")
    proxy.cut_watches("clusters")
    await addons.becomes(obj, "ClustersUnknown")
    await cluster.delete(obj)
    await addons.becomes(obj, "ClustersUnknown")
    assert (await addons.history(), deletions(proxy)) == ({1: "deployed"}, [])
    rule.end()
    await addons.eventually(addons.history, {})


def answer_with(response, is_kept):
    body = json.loads(response.body)
    return web.json_response(body | {"items": list(filter(is_kept, body["items"]))})
