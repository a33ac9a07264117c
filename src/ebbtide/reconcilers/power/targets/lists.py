"""This module shares each list among all sleep targets, so that no target adds to the reads."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable
from dataclasses import dataclass, field
from math import inf
from typing import Any, TypeVar, cast

from ebbtide.reconcilers.framework.runtime.errors import ClientError
from ebbtide.reconcilers.power.drivers.base import CloudResource
from ebbtide.reconcilers.power.names import OPT_IN_TAG
from ebbtide.reconcilers.power.nodes import Node
from ebbtide.reconcilers.power.targets.records import SavedResource
from ebbtide.watchers.errors import ApiError

T = TypeVar("T")


@dataclass
class _Entry:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    began: float = -inf
    result: Any = None


class SharedLists:
    """This keeps the latest result of each list. Its times are on the event loop's clock."""

    def __init__(self, keep_for: float = inf) -> None:
        self._keep_for = keep_for
        self._entries: dict[Hashable, _Entry] = {}

    async def get(self, key: Hashable, read: Callable[[], Awaitable[T]], *, since: float) -> T:
        """Return the result of a list that began no earlier than `since`, or raise its error.

        All who wait while one list is being read are served by the next.
        """
        now = asyncio.get_running_loop().time
        self._entries = {
            name: entry
            for name, entry in self._entries.items()
            if entry.lock.locked() or entry.began > now() - self._keep_for
        }
        entry = self._entries.setdefault(key, _Entry())
        async with entry.lock:
            if entry.began < since:
                began = now()
                try:
                    entry.result = await read()
                except (ClientError, ApiError) as error:
                    entry.result = error
                entry.began = began
            if isinstance(entry.result, Exception):
                raise entry.result.with_traceback(None)
            return cast(T, entry.result)


class ResourceList:
    """This indexes the resources of one type."""

    def __init__(self, resources: Iterable[CloudResource]) -> None:
        self._by_owner = defaultdict[str | None, list[CloudResource]](list)
        self._by_uid = defaultdict[str, dict[str, CloudResource]](dict)
        for each in resources:
            self._by_owner[each.tags.get(OPT_IN_TAG)].append(each)
            self._by_uid[each.uid][each.id] = each

    def tagged(self, owner: str) -> list[CloudResource]:
        return self._by_owner.get(owner, [])

    def find(self, saved: SavedResource) -> CloudResource | None:
        """Return a recorded resource, even if it has been renamed. A namesake does not count."""
        found = self._by_uid.get(saved.uid, {})
        return next(iter(found.values())) if len(found) == 1 else found.get(saved.id)


class NodeList:
    """This indexes the cluster's Nodes."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._nodes = list(nodes)
        self._by_machine = {node.machine: node for node in self._nodes}

    def of(self, resource: CloudResource) -> list[Node]:
        if resource.node_label:
            return [node for node in self._nodes if resource.node_label in node.labels.items()]
        return [
            self._by_machine[id_] for id_ in sorted(resource.machines) if id_ in self._by_machine
        ]
