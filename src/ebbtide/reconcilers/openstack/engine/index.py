"""Remembers which resources of a project carry which owner's marker.

Neutron and Cinder cannot list by owner, because they compare a marker only as a whole, and a marker
includes a UID. So all objects of a project share one list of it, and keep only the IDs. An index is
held in memory, and only says what to read: every decision is made on what a pass has just read.
"""

import asyncio
from collections.abc import Collection, Hashable, Mapping
from datetime import datetime, timedelta

from ebbtide.reconcilers.openstack.engine.owned import LATE_CREATION_WINDOW


class ProjectIndex:
    """The IDs of the marked resources of one type in one project, by owner."""

    def __init__(self) -> None:
        #: Held during a list, so that passes which need one at the same time share it.
        self.lock = asyncio.Lock()
        #: How many resources the last list had, marked or not.
        self.size = 0
        self._listed_at: datetime | None = None
        self._ids: dict[str, set[str]] = {}
        #: For each owner, the time until which a creation that got no answer may still land.
        self._unsettled_until: dict[str, datetime] = {}

    def is_recent(self, now: datetime, max_age: timedelta) -> bool:
        return self._listed_at is not None and abs(now - self._listed_at) < max_age

    def is_complete_for(self, owner: str) -> bool:
        """Whether it has the ID of everything that this process has created for the owner."""
        return owner not in self._unsettled_until

    def ids_of(self, owner: str) -> set[str]:
        return set(self._ids.get(owner, ()))

    def all_ids(self) -> set[str]:
        return {id_ for ids in self._ids.values() for id_ in ids}

    def add(self, owner: str, id_: str) -> None:
        self._ids.setdefault(owner, set()).add(id_)

    def discard(self, owner: str, ids: Collection[str]) -> None:
        self._ids.get(owner, set()).difference_update(ids)

    def note_unanswered(self, owner: str, now: datetime) -> None:
        """Record that a creation may have succeeded, or may yet, with an ID that is unknown."""
        self._unsettled_until[owner] = now + LATE_CREATION_WINDOW

    def refill(
        self, owners: Mapping[str, str], *, size: int, began: datetime, known_before: set[str]
    ) -> None:
        """Take in a whole list, given as the owner of each marked ID.

        An ID that was added while the list was being read may be missing from it, and is kept.
        """
        self._ids = {owner: new for owner, ids in self._ids.items() if (new := ids - known_before)}
        for id_, owner in owners.items():
            self.add(owner, id_)
        self._unsettled_until = {o: end for o, end in self._unsettled_until.items() if end > began}
        self._listed_at, self.size = began, size


class ProjectIndexes:
    """All indexes of the process. One that no pass has used for two periods is dropped."""

    def __init__(self, max_age: timedelta) -> None:
        self.max_age = max_age
        #: Each with its last use, the oldest first.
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
