"""Kills a team's operator just after a write has landed, before it hears of that."""

import asyncio
from contextlib import asynccontextmanager

from tests.support.servers import proxy as kube


class Reaper:
    def __init__(self, team, strikes, *plurals):
        """`strikes` is given the number of each write that lands, from 1.

        Writes to the cluster-scoped `plurals` count besides those in the team's namespace.
        """
        self._plurals = plurals
        self.count = self.deaths = 0
        self._team, self._strikes = team, strikes
        self._struck, self._alive = asyncio.Event(), asyncio.Event()
        self._alive.set()
        self._one_at_a_time = asyncio.Lock()

    @asynccontextmanager
    async def watching(self, proxy, wire, is_write):
        """Without `proxy`, only writes to the cloud count."""
        rules = [wire.inject(self._count, when=is_write)]
        if proxy:
            ours = kube.writes(namespace=self._team.ns)
            rules.append(proxy.inject(self._count, when=lambda c: ours(c) and c.plural != "events"))
            if self._plurals:
                rules.append(proxy.inject(self._count, when=kube.writes(*self._plurals)))
        async with asyncio.TaskGroup() as tasks:
            reviving = tasks.create_task(self._revive())
            yield self
            for rule in rules:
                rule.times = 0
            await self._alive.wait()
            reviving.cancel()

    async def _count(self, call, forward):
        # A second write in flight at a death would land with no count and no crash of its own.
        async with self._one_at_a_time:
            if self._struck.is_set():
                return None
            reply = await forward()
            self.count += 1
            if not self._strikes(self.count):
                return reply
            self.deaths += 1
            self._alive.clear()
            self._struck.set()
            self._team.operator.task.cancel()
            return None

    async def _revive(self):
        while await self._struck.wait():
            await self._team.operator.kill()
            self._struck.clear()
            await self._team.start(wait=False)
            if not self._struck.is_set():
                self._alive.set()
