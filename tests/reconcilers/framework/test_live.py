import pytest

from ebbtide.reconcilers.clients.clusterapi import CLUSTERS
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.watchers.errors import Forbidden, NotServed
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


async def test_an_api_server_that_is_starting_does_not_prove_that_there_are_none(client, proxy, ns):
    proxy.start_up()
    with pytest.raises(Forbidden):
        await anext(live.items(client, CLUSTERS, ns), None)
