"""Looks at a running operator as its kubelet, its Prometheus and its standby would."""

import asyncio
import time
from collections import defaultdict
from contextlib import asynccontextmanager
from datetime import datetime

import psutil

from tests.support import objects as o

PROBE_PERIOD = 1
SCRAPE_PERIOD = 30
#: The kubelet's timeout in the chart, and the time after which a leader gives up.
MOST_SECONDS = {"/healthz": 10, "/readyz": 5, "a Lease's age": 10}


class Vitals:
    def __init__(self, program, cluster):
        self._program, self._cluster = program, cluster
        self._process = psutil.Process(program.process.pid)
        #: In seconds, by what was asked.
        self.worst = defaultdict(float)
        self.failures = []

    @asynccontextmanager
    async def watched(self):
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(self._ask("/healthz", PROBE_PERIOD)),
                group.create_task(self._ask("/readyz", PROBE_PERIOD)),
                group.create_task(self._ask("/metrics", SCRAPE_PERIOD)),
                group.create_task(self._follow_leases()),
            ]
            yield self
            for task in tasks:
                task.cancel()

    def summary(self):
        return "At worst: " + ", ".join(f"{what} {s:.2f} s" for what, s in self.worst.items())

    def missed(self):
        slow = [f"{w} took over {s} s" for w, s in MOST_SECONDS.items() if self.worst[w] > s]
        return self.failures + slow

    def cpu_seconds(self):
        times = self._process.cpu_times()
        return times.user + times.system

    def mib(self):
        return self._process.memory_info().rss / 2**20

    async def _ask(self, path, period):
        while True:
            asked = time.monotonic()
            status, text = await self._program.probe(path)
            self._note(path, time.monotonic() - asked)
            if status != 200:
                self.failures.append(f"{path} answered {status}: {text}")
            await asyncio.sleep(period)

    async def _follow_leases(self):
        """An operator that loses one exits, so their age is all that there is to see."""
        example = o.manifest("coordination.k8s.io/v1", "Lease", "default", "")
        while True:
            assert self._program.process.returncode is None, self._program.last_words()
            asked = time.time()
            for lease in await self._cluster.list(example):
                renewed = datetime.fromisoformat(lease["spec"]["renewTime"])
                self._note("a Lease's age", asked - renewed.timestamp())
            await asyncio.sleep(PROBE_PERIOD)

    def _note(self, what, seconds):
        self.worst[what] = max(self.worst[what], seconds)
