"""A team gets a warning of one planned sleep after another, while its other namespace sleeps on."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager
from datetime import timedelta

from ebbtide.reconcilers.framework.formats.times import format_time, wall_clock
from tests.support import objects as o
from tests.support.chaos.team import PATIENCE
from tests.support.waiting import eventually


class Listener:
    def __init__(self, installation):
        self._it, self._cluster = installation, installation.cluster
        self._receiver = installation.receiver
        #: A warning is due for a sleep at each of these times.
        self._planned = []

    async def arrive(self):
        cluster = self._cluster
        self._awake, self._asleep = await cluster.namespace("l"), await cluster.namespace("l")
        notify = {"channel": "chaos", "before": "12h"}
        self._objects = [
            self._receiver.secret("default", chaos=self._receiver.address()),
            o.channel("chaos"),
            o.policy(namespace=self._awake, awake=["Daily 00:00-24:00"], notify=notify),
            o.policy(namespace=self._asleep, awake=[], gracePeriod="0s"),
        ]
        await cluster.create(o.sized(o.deployment(self._asleep, replicas=1)), *self._objects)
        await eventually(lambda: cluster.get(o.ledger(self._asleep)), timeout=PATIENCE)
        self._ledger = await cluster.status(o.ledger(self._asleep))

    @asynccontextmanager
    async def listening(self):
        is_over = asyncio.Event()

        async def listen():
            while not is_over.is_set():
                await self._plan_a_sleep_and_wait_for_the_warning()

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(listen())
            yield
            is_over.set()

    async def _plan_a_sleep_and_wait_for_the_warning(self):
        time = wall_clock() + timedelta(hours=6, minutes=len(self._planned))
        self._planned.append(clock := f"{time:%H:%M}")
        override = o.override(self._awake, "Down", "2099-01-01T00:00:00Z", since=format_time(time))
        async with self._it.api_server_lock:
            await self._cluster.apply(override)
        await eventually(lambda: clock in self.warnings, timeout=PATIENCE)

    @property
    def warnings(self):
        """Count the warnings by the time of day that they name."""
        return Counter(each["message"].split(" at ")[1][:5] for each in self._receiver.messages)

    async def leave(self):
        """A warning comes twice only if the leader dies before recording it."""
        assert (list(self.warnings), max(self.warnings.values()) <= 2) == (self._planned, True)
        ledger = o.ledger(self._asleep)
        assert await self._cluster.status(ledger) == self._ledger
        for each in self._objects:
            await self._cluster.delete(each)
        months = await eventually(lambda: self._cluster.status(ledger, "months"), timeout=PATIENCE)
        assert all(e["millicoreSeconds"] == 500 * e["asleepSeconds"] for e in months.values())
