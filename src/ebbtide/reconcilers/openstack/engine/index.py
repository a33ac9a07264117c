"""This module remembers which resources of a project carry which owner's marker.

Neutron and Cinder cannot list by owner, because they compare a marker only as a whole, and a marker
includes a UID. So all objects of a project share one list of each type, of which only the IDs are
kept. An index lives in memory and only says what to read. Every decision is made on what the
reconcile has just read.
"""

import asyncio
from collections.abc import Collection, Hashable, Mapping
from datetime import datetime, timedelta

from ebbtide.reconcilers.openstack.engine.owned import LATE_CREATION_WINDOW


class ProjectIndex:
    """This maps each owner to the IDs of its resources of one type in one project."""

    def __init__(self) -> None:
        #: This is locked during a list, so that reconciles which need one at once share it.
        self.lock = asyncio.Lock()
        #: The last list had this many resources, marked or not.
        self.size = 0
        self._listed_at: datetime | None = None
        self._ids: dict[str, set[str]] = {}
        #: For each owner, a creation that got no answer may still land until this time.
        self._pending_until: dict[str, datetime] = {}

    def is_recent(self, now: datetime, max_age: timedelta) -> bool:
        return self._listed_at is not None and abs(now - self._listed_at) < max_age

    def is_complete_for(self, owner: str) -> bool:
        """Return whether the index has everything that this process has created for the owner."""
        return owner not in self._pending_until

    def ids_of(self, owner: str) -> set[str]:
        return set(self._ids.get(owner, ()))

    def all_ids(self) -> set[str]:
        return {id_ for ids in self._ids.values() for id_ in ids}

    def add(self, owner: str, id_: str) -> None:
        self._ids.setdefault(owner, set()).add(id_)

    def discard(self, owner: str, ids: Collection[str]) -> None:
        self._ids.get(owner, set()).difference_update(ids)

    def record_unanswered(self, owner: str, now: datetime) -> None:
        """Record that a creation may have succeeded, or may yet, with an ID that is unknown."""
        self._pending_until[owner] = now + LATE_CREATION_WINDOW

    def refill(
        self, owners: Mapping[str, str], *, size: int, began: datetime, known_before: set[str]
    ) -> None:
        """Take in a whole list, given as the owner of each marked ID.

        An ID that was added while the list was being read may be missing from it, and is kept.
        """
        self._ids = {owner: new for owner, ids in self._ids.items() if (new := ids - known_before)}
        for id_, owner in owners.items():
            self.add(owner, id_)
        self._pending_until = {o: end for o, end in self._pending_until.items() if end > began}
        self._listed_at, self.size = began, size


class ProjectIndexes:
    """This holds all indexes of the process, and drops one that is unused for two periods."""

    def __init__(self, max_age: timedelta) -> None:
        self.max_age = max_age
        #: Each index is kept with the time of its last use, and the oldest comes first.
        self._indexes: dict[Hashable, tuple[ProjectIndex, datetime]] = {}

    def get(self, key: Hashable, now: datetime) -> ProjectIndex:
        index = self._indexes.pop(key)[0] if key in self._indexes else ProjectIndex()
        while self._indexes:
            oldest = next(iter(self._indexes))
            if now - self._indexes[oldest][1] < 2 * max(self.max_age, LATE_CREATION_WINDOW):
                break
            del self._indexes[oldest]
        self._indexes[key] = index, now
        return index
