"""Who gets the next Helm process, in virtual time."""

import asyncio
import random
from collections import Counter

import pytest

from ebbtide.reconcilers.framework.runtime.concurrency import Busy
from ebbtide.reconcilers.helm.releases.queue import HelmQueue
from ebbtide.watchers.resources import Key

pytestmark = pytest.mark.looptime

TIMEOUT = 300


class Fleet:
    """Each run works for a second. Then it may wait for its cluster's CNI, until it times out."""

    def __init__(self, slots=4, most_idle=16):
        self.queue = HelmQueue(slots, most_idle)
        self.queue.on_admitted = lambda key: self._admitted[key].set()
        self.running, self.most, self.timeouts = Counter(), Counter(), 0
        self._admitted, self._has_cni = {}, {}

    async def run(self, namespace, cluster, name, *, will_wait=True):
        key, cluster = Key(namespace, f"{name}-{cluster}"), Key(namespace, cluster)
        self._admitted[key] = asyncio.Event()
        while True:
            try:
                async with self.queue.turn(key, cluster, will_wait=will_wait) as on_idle:
                    return await self._helm(cluster, name, on_idle)
            except Busy:
                await self._admitted[key].wait()

    async def _helm(self, cluster, name, on_idle):
        has_cni = self._has_cni.setdefault(cluster, asyncio.Event())
        groups = Counter(["all", cluster.namespace, cluster])
        self.running += groups
        self.most |= self.running
        try:
            await asyncio.sleep(1)
            if name == "cni":
                has_cni.set()
            elif not has_cni.is_set():
                on_idle()
                await asyncio.wait_for(has_cni.wait(), TIMEOUT)
        except TimeoutError:
            self.timeouts += 1
        finally:
            self.running -= groups


@pytest.mark.parametrize("seed", range(5))
async def test_fifty_new_clusters_get_their_add_ons_with_no_timeout(seed):
    fleet, names = Fleet(), ["a", "b", "c", "d", "cni"]
    random.Random(seed).shuffle(names)
    await asyncio.gather(*(fleet.run("ns", str(c), name) for name in names for c in range(50)))
    assert fleet.timeouts == 0


@pytest.mark.parametrize("will_wait", [True, False], ids=["readiness", "hooks"])
@pytest.mark.parametrize(("clusters", "namespace"), [(1, "stuck"), (30, "other")])
async def test_a_dead_cluster_or_a_stuck_namespace_starves_no_other(clusters, namespace, will_wait):
    fleet = Fleet()
    async with asyncio.TaskGroup() as tasks:
        for i in range(120):
            tasks.create_task(fleet.run("stuck", str(i % clusters), str(i), will_wait=will_wait))
        await asyncio.sleep(30)
        await fleet.run(namespace, "new", "cni")
        assert fleet.timeouts == 0
    assert fleet.most["stuck", "0"] <= 10
    assert fleet.most["stuck"] <= 15


async def test_runs_that_wait_for_readiness_leave_room_for_a_late_cni():
    fleet = Fleet()
    async with asyncio.TaskGroup() as tasks:
        for i in range(100):
            tasks.create_task(fleet.run("ns", str(i % 10), str(i)))
        await asyncio.sleep(30)
        await asyncio.gather(*(fleet.run("ns", str(c), "cni", will_wait=False) for c in range(10)))
    assert fleet.timeouts == 0


@pytest.mark.parametrize(("slots", "most_idle"), [(4, 16), (4, 0), (1, 0), (64, 16)])
async def test_the_processes_are_bounded_and_every_run_gets_its_turn(slots, most_idle):
    fleet = Fleet(slots, most_idle)
    await asyncio.gather(*(fleet.run(f"ns{i % 7}", str(i % 3), str(i)) for i in range(200)))
    assert (fleet.most["all"], fleet.timeouts) == (slots + most_idle, 200)
