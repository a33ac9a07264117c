import pytest

from ebbtide.reconcilers.clients.clusterapi import CLUSTERS
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.helm.releases.cluster import WorkloadCache, WorkloadCluster
from ebbtide.watchers.errors import NotServed
from ebbtide.watchers.resources import Key
from tests.support.servers.proxy import answer


async def test_a_404_means_absence_only_if_discovery_agrees(client, proxy, ns):
    async def listed():
        return [raw async for raw in live.items(client, CLUSTERS, ns)] or None

    readers = listed, lambda: live.find(client, CLUSTERS, Key(ns, "c"))
    proxy.inject(answer(404, text="default backend"), when=lambda call: call.plural == "clusters")
    for read in readers:
        with pytest.raises(NotServed):
            await read()
    proxy.hide("clusters")
    assert [await read() for read in readers] == [None, None]


async def test_a_404_from_discovery_does_not_make_a_releases_objects_missing(client, proxy):
    workload = WorkloadCluster(client, "uid", WorkloadCache())
    assert await workload.resource("absent.example.com/v1", "Widget") is None
    proxy.inject(answer(404, text="default backend"), when=lambda c: c.path == "/apis/apps/v1")
    with pytest.raises(NotServed):
        await workload.resource("apps/v1", "Deployment")
