"""This module decides which install, upgrade or uninstall gets the next Helm process.

A Helm that waits for readiness or for a hook gives up its slot, as what it waits for may be the
next in line: a CNI, for example. Its process still needs memory, so only so many may wait, and no
namespace or cluster gets all the processes.
"""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import NamedTuple

from ebbtide.reconcilers.framework.runtime.concurrency import Busy, ConcurrencyLimit
from ebbtide.watchers.resources import Key

#: This many reconciles wait for their turn in their worker. Any further one raises `Busy` and keeps
#: its place, which costs it a second reconcile.
MOST_QUEUED_WORKERS = 48
#: This many processes of each share are kept for runs whose options do not make them wait.
RESERVED = 2


class _Line(NamedTuple):
    namespace: str
    #: This is True if the options of the line's runs tell Helm to wait for readiness.
    will_wait: bool


@dataclass
class _Run:
    key: Key
    cluster: Key
    line: _Line
    admitted: asyncio.Event = field(default_factory=asyncio.Event)
    is_idle: bool = False


class HelmQueue(ConcurrencyLimit):
    """This allows `slots` working processes and `most_idle` waiting ones. Namespaces take turns."""

    def __init__(self, slots: int, most_idle: int) -> None:
        super().__init__(slots)
        self._most_idle = most_idle
        self.most_processes = slots + most_idle
        self._runs: dict[Key, _Run] = {}
        #: These runs have a process, or one is reserved for them. The oldest comes first.
        self._admitted: dict[Key, _Run] = {}
        #: The other runs wait here, by line, then by cluster, then by key.
        self._lines: OrderedDict[_Line, OrderedDict[Key, OrderedDict[Key, _Run]]] = OrderedDict()
        self._in_workers: set[Key] = set()

    @asynccontextmanager
    async def turn(
        self, key: Key, cluster: Key, *, will_wait: bool
    ) -> AsyncIterator[Callable[[], None]]:
        """Wait for a turn, or raise `Busy`. The block gets a function to call once Helm is idle."""
        if (run := self._runs.get(key)) is None:
            run = self._runs[key] = _Run(key, cluster, _Line(key.namespace, will_wait))
            clusters = self._lines.setdefault(run.line, OrderedDict())
            clusters.setdefault(cluster, OrderedDict())[key] = run
        self._in_workers.add(key)
        self._admit_all()
        if key not in self._admitted and len(self._in_workers) > MOST_QUEUED_WORKERS:
            self._in_workers.remove(key)
            raise Busy(self, cluster)
        try:
            await run.admitted.wait()
            self._in_workers.discard(key)
            yield partial(self._note_idle, run)
        finally:
            self.withdraw(key)

    def wait(self, group: Hashable, key: Key, *, urgent: bool) -> None:
        """Do nothing, as `turn` has put the key in line already."""

    def withdraw(self, key: Key) -> None:
        self._in_workers.discard(key)
        if run := self._runs.pop(key, None):
            if self._admitted.pop(key, None) is None:
                self._leave_line(run)
            self._admit_all()

    def _note_idle(self, run: _Run) -> None:
        run.is_idle = True
        self._admit_all()

    def _admit_all(self) -> None:
        while self._has_free_slot() and (run := self._next()):
            self._lines.move_to_end(run.line)
            self._lines[run.line].move_to_end(run.cluster)
            self._leave_line(run)
            self._admitted[run.key] = run
            run.admitted.set()
            if run.key not in self._in_workers:
                self.on_admitted(run.key)

    def _has_free_slot(self) -> bool:
        idle = sum(run.is_idle for run in self._admitted.values())
        return len(self._admitted) - min(idle, self._most_idle) < self._slots

    def _next(self) -> _Run | None:
        """Return the waiting run whose turn it is, if its namespace and its cluster have room."""
        for line, clusters in self._lines.items():
            own = [run for run in self._admitted.values() if run.line.namespace == line.namespace]
            left_by_others = self.most_processes - (len(self._admitted) - len(own))
            if len(own) >= self._share(left_by_others * 3 // 4, line):
                continue
            # A cluster that has idle runs goes first, so that their processes end soon. Otherwise
            # many new clusters would fill the share before any of them had its CNI.
            begun = (run.cluster for run in own if run.is_idle and run.cluster in clusters)
            for cluster in chain(begun, clusters):
                count = sum(run.cluster == cluster for run in own)
                if count < self._share(self.most_processes // 2, line):
                    return next(iter(clusters[cluster].values()))
        return None

    def _share(self, processes: int, line: _Line) -> int:
        """Return how many of a share's processes a line may use, which is at least `slots`."""
        return max(processes - RESERVED, self._slots) + (0 if line.will_wait else RESERVED)

    def _leave_line(self, run: _Run) -> None:
        clusters = self._lines[run.line]
        del clusters[run.cluster][run.key]
        if not clusters[run.cluster]:
            del clusters[run.cluster]
        if not clusters:
            del self._lines[run.line]
