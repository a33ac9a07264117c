"""Elections in virtual time, which no real server can follow. `test_run.py` holds real ones."""

import asyncio
import itertools
import random
from contextlib import asynccontextmanager, suppress

import pytest

from ebbtide.controlplane.leader import REQUEST_TIMEOUT, Election, LeadershipLost
from ebbtide.watchers.errors import Conflict, NotFound, Unreachable
from ebbtide.watchers.resources import Key
from tests.support.schedules.world import merged

# Nothing here waits for I/O, so the clock may move on as soon as the loop is idle.
pytestmark = pytest.mark.looptime(noop_cycles=1)


def now():
    return asyncio.get_running_loop().time()


class Server:
    def __init__(self):
        self.lease = None
        self.acting = set()
        self.most_acting = 0
        self._versions = itertools.count()

    def read(self):
        if self.lease is None:
            raise NotFound("no lease")
        return self.lease

    def write(self, patch, version):
        if version != (self.lease and self.lease["metadata"]["resourceVersion"]):
            raise Conflict("stale")
        stamp = {"metadata": {"uid": "1", "resourceVersion": str(next(self._versions))}}
        self.lease = merged(merged(self.lease, patch), stamp)
        return self.lease


class Replica:
    def __init__(self, server, name):
        self.name, self.server = name, server
        #: Seconds on the way there and back.
        self.lag = (0.01, 0.01)
        self.stopping = asyncio.Event()
        self.task = asyncio.create_task(
            Election(self, Key("ns", "l"), name).lead(self._work, self.stopping)
        )

    async def _work(self):
        self.server.acting.add(self.name)
        self.server.most_acting = max(self.server.most_acting, len(self.server.acting))
        try:
            await self.stopping.wait()
            await asyncio.sleep(3)  # Winding up.
        finally:
            self.server.acting.remove(self.name)

    async def _call(self, operation):
        there, back = self.lag
        try:
            async with asyncio.timeout(REQUEST_TIMEOUT):
                await asyncio.sleep(there)
                result = operation()
                await asyncio.sleep(back)
        except TimeoutError:
            raise Unreachable("timed out") from None
        return result

    async def get(self, resource, key):
        return await self._call(self.server.read)

    async def create(self, resource, body):
        return await self._call(lambda: self.server.write(body, None))

    async def patch(self, resource, key, patch, *, version):
        return await self._call(lambda: self.server.write(patch, version))

    async def kill(self):
        self.task.cancel()
        with suppress(asyncio.CancelledError, ExceptionGroup):
            await self.task


@asynccontextmanager
async def pair():
    server = Server()
    leader = Replica(server, "a")
    await asyncio.sleep(1)
    standby = Replica(server, "b")
    await asyncio.sleep(60)
    assert server.acting == {"a"}
    yield server, leader
    await leader.kill()
    await standby.kill()
    assert server.most_acting == 1


async def seconds_until(server, acting):
    started = now()
    async with asyncio.timeout(100):
        while server.acting != acting:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    return now() - started


async def test_a_clean_stop_hands_over_once_the_work_has_ended():
    async with pair() as (server, leader):
        leader.stopping.set()
        assert 3 <= await seconds_until(server, {"b"}) < 4.5
        assert server.lease["spec"]["leaseTransitions"] == 1


async def test_a_killed_leader_is_replaced_when_its_lease_runs_out():
    async with pair() as (server, leader):
        await leader.kill()
        assert 12 < await seconds_until(server, {"b"}) < 18


async def test_a_leader_that_is_cut_off_stops_well_before_it_is_replaced():
    async with pair() as (server, leader):
        leader.lag = (99, 0)
        assert await seconds_until(server, set()) <= 10.1
        assert await seconds_until(server, {"b"}) >= 4.9
        with pytest.RaisesGroup(LeadershipLost):
            await leader.task


async def test_a_leader_holds_on_while_each_request_takes_seconds():
    async with pair() as (server, leader):
        leader.lag = (1.5, 1.5)
        await asyncio.sleep(60)
        assert (server.acting, server.lease["spec"]["leaseTransitions"]) == ({"a"}, 0)


async def test_a_leader_that_finds_another_name_stops_at_once():
    async with pair() as (server, _):
        server.write({"spec": {"holderIdentity": "c"}}, server.lease["metadata"]["resourceVersion"])
        assert await seconds_until(server, set()) < 2.2


async def test_deleting_the_lease_does_not_make_two_leaders():
    async with pair() as (server, _):
        server.lease = None
        await asyncio.sleep(60)
        assert server.acting == {"a"}


@pytest.mark.parametrize("seed", range(10))
async def test_no_pattern_of_delays_lets_two_act_at_once(seed):
    chance, server, names = random.Random(seed), Server(), map(str, itertools.count())
    replicas = [Replica(server, next(names)) for _ in range(3)]
    for _ in range(100):
        await asyncio.sleep(chance.uniform(0, 15))
        index = chance.randrange(3)
        if replicas[index].task.done() or chance.random() < 0.1:
            await replicas[index].kill()
            replicas[index] = Replica(server, next(names))
        replicas[index].lag = chance.choices([0.01, 0.01, 2, 4.5, 99], k=2)
    for replica in replicas:
        await replica.kill()
    assert server.most_acting == 1
    assert server.lease["spec"]["leaseTransitions"] > 1
