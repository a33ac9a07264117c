"""Copies of `ebbtide run` that come back when they end, as the containers of a Deployment do."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from itertools import count

import psutil

from tests.support.operator import Program
from tests.support.waiting import eventually


class Replicas:
    def __init__(self, kubeconfig, directory, flags, variables):
        self._kubeconfig, self._directory = kubeconfig, directory
        self._flags, self._variables = flags, variables
        self._running = {}
        self._may_run = asyncio.Event()
        self._may_run.set()

    @asynccontextmanager
    async def running(self, size=2):
        async with asyncio.TaskGroup() as tasks:
            keepers = [tasks.create_task(self._keep(number)) for number in range(size)]
            await eventually(lambda: len(self._running), size)
            yield self
            for keeper in keepers:
                keeper.cancel()

    async def _keep(self, number):
        for life in count():
            await self._may_run.wait()
            log = self._directory / f"replica-{number}-{life}.log"
            async with Program.running(
                self._kubeconfig, log, *self._flags, variables=self._variables
            ) as program:
                self._running[number] = program
                await program.process.wait()

    @asynccontextmanager
    async def stopped(self):
        """They end as in a rolling update, and so release their Leases."""
        self._may_run.clear()
        for program in list(self._running.values()):
            with suppress(ProcessLookupError):
                program.process.terminate()
            await program.process.wait()
        try:
            yield
        finally:
            self._may_run.set()

    def leaders(self):
        """Each area has a Lease of its own, so there may be two. One that loses any exits."""
        return [
            program
            for program in self._running.values()
            if program.process.returncode is None and program.logged("lease acquired")
        ]

    async def kill(self, program):
        """With its Helm, as the end of a container takes every process."""
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(program.process.pid)
            for each in process, *process.children(recursive=True):
                each.kill()
        await program.process.wait()

    async def total(self, metric, **labels):
        return sum([await p.metric(metric, **labels) or 0 for p in self._running.values()])

    async def are_ready(self):
        return all([(await p.probe("/readyz"))[0] == 200 for p in self._running.values()])

    def logs(self):
        """Of every life so far."""
        return "".join(path.read_text() for path in sorted(self._directory.glob("replica-*.log")))

    def surprises(self):
        """The lines about an exception that nothing expected."""
        entries = [json.loads(line) for line in self.logs().split("\n") if line.endswith("}")]
        return [entry for entry in entries if "exception" in entry]
