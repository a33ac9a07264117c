"""This module defines the marker that says who owns a cloud resource.

Clouds store the marker, so its format may only be added to.
"""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

_PREFIX = "ebbtide.io/"
_VERSION = {_PREFIX + "marker": "1"}


class Ownership(Enum):
    OURS = auto()
    #: The marker has this object's name and another UID, as after a restore from a backup, or when
    #: the resource was retained.
    PREVIOUS_OWNER = auto()
    FOREIGN = auto()


class Marker(NamedTuple):
    installation: str
    kind: str
    namespace: str
    name: str
    uid: str

    def tags(self) -> dict[str, str]:
        return _VERSION | {_PREFIX + field: value for field, value in self._asdict().items()}

    @classmethod
    def read(cls, tags: Mapping[str, str]) -> "Marker | None":
        """Return the marker in these tags, or None if there is none or its version is unknown."""
        values = [tags.get(_PREFIX + field, "") for field in cls._fields]
        return cls(*values) if _VERSION.items() <= tags.items() and all(values) else None

    def ownership_of(self, tags: Mapping[str, str]) -> Ownership:
        theirs = Marker.read(tags)
        if theirs is None or theirs._replace(uid=self.uid) != self:
            return Ownership.FOREIGN
        return Ownership.OURS if theirs.uid == self.uid else Ownership.PREVIOUS_OWNER
