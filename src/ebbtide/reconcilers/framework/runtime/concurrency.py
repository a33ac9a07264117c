"""This module limits how many reconciles use one thing, so a slow cloud cannot take all workers.

A reconcile that finds no free slot raises `Busy` and gives up its worker. Its key then waits in
line, and is enqueued again when a slot has been reserved for it.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ebbtide.watchers.fairqueue import FairQueue
from ebbtide.watchers.resources import Key

WORKERS = 32
RECONCILES_FOR_A_HOST = 4


class Busy(Exception):
    """Every slot of a group is taken. It is no failure, and nothing is reported."""

    def __init__(self, limit: "ConcurrencyLimit", group: Hashable) -> None:
        super().__init__(f"{group} is busy")
        self.limit = limit
        self.group = group


@dataclass
class _Group:
    #: These keys use a slot, or have one reserved.
    admitted: set[Key] = field(default_factory=set)
    waiting: FairQueue = field(default_factory=FairQueue)


class ConcurrencyLimit:
    """A ConcurrencyLimit gives each group, such as a cloud's host, a number of slots.

    It serves one controller, which lists it in `Controller.limits`.
    """

    def __init__(self, slots: int = RECONCILES_FOR_A_HOST) -> None:
        #: This is called with a key when a slot has been reserved for it.
        self.on_admitted: Callable[[Key], None] = lambda _: None
        self._slots = slots
        self._groups: dict[Hashable, _Group] = {}
        #: Each of these keys waits or has a reservation in this group.
        self._queued_in: dict[Key, Hashable] = {}

    @contextmanager
    def slot(self, group: Hashable, key: Key) -> Iterator[None]:
        """Use one of the group's slots during the block, or raise `Busy`."""
        admitted = self._groups.setdefault(group, _Group()).admitted
        if key not in admitted and len(admitted) >= self._slots:
            raise Busy(self, group)
        admitted.add(key)
        try:
            yield
        finally:
            self._leave(group, key)

    def wait(self, group: Hashable, key: Key, *, urgent: bool) -> None:
        """Put a key in line for a slot. If it is in that line already, it keeps its place."""
        if self._queued_in.get(key, group) != group:
            self.withdraw(key)
        self._queued_in[key] = group
        line = self._groups.setdefault(group, _Group())
        if key not in line.admitted:
            line.waiting.add(key, urgent=urgent)
        self._admit(group)

    def withdraw(self, key: Key) -> None:
        """Give up a key's place in line or its reservation, if it has one."""
        if key in self._queued_in:
            self._leave(self._queued_in[key], key)

    def _leave(self, group: Hashable, key: Key) -> None:
        if key in self._queued_in and self._queued_in[key] == group:
            del self._queued_in[key]
        self._groups[group].admitted.discard(key)
        self._groups[group].waiting.discard(key)
        self._admit(group)

    def _admit(self, group: Hashable) -> None:
        line = self._groups[group]
        while line.waiting and len(line.admitted) < self._slots:
            line.admitted.add(key := line.waiting.pop())
            self.on_admitted(key)
        if not line.admitted:
            del self._groups[group]
