"""The marker that says whose a cloud resource is. It is a stored format: only add to it."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

_PREFIX = "ebbtide.io/"
_VERSION = {_PREFIX + "marker": "1"}


class Ownership(Enum):
    OURS = auto()
    #: Of an object with our name and another UID: we are a restored backup, or it was retained.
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
        """None also for a version that we do not know: what we cannot read is not ours."""
        values = [tags.get(_PREFIX + field, "") for field in cls._fields]
        return cls(*values) if _VERSION.items() <= tags.items() and all(values) else None

    def ownership_of(self, tags: Mapping[str, str]) -> Ownership:
        theirs = Marker.read(tags)
        if theirs is None or theirs._replace(uid=self.uid) != self:
            return Ownership.FOREIGN
        return Ownership.OURS if theirs.uid == self.uid else Ownership.PREVIOUS_OWNER
