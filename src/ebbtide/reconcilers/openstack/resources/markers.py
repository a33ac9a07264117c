"""The ownership marker as one line of text, which is all that Neutron stores at creation.

It is a stored format: only add to it.
"""

import re
from typing import NamedTuple, Self

from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.formats.digests import digest

#: Of our own keys in a server's or volume's metadata. Nova allows no slash.
OWN_KEYS = "ebbtide.io:"

_LINE = re.compile(r"\[ebbtide\.io:1 ([0-9a-f]{16}) (\S+) ([0-9a-f]{12})\]$")


class MarkerLine(NamedTuple):
    #: A digest of the installation, kind, namespace and name.
    owner: str
    uid: str
    #: Which of its owner's resources this is.
    slot: str

    def __str__(self) -> str:
        return f"[ebbtide.io:1 {self.owner} {self.uid} {self.slot}]"

    @classmethod
    def read(cls, text: object) -> Self | None:
        match = _LINE.search(text) if isinstance(text, str) else None
        return cls(*match.groups()) if match else None


def owner_of(marker: Marker) -> str:
    return digest(marker.installation, marker.kind, marker.namespace, marker.name)


def tag_of(owner: str) -> str:
    """For the services that can list by a tag which was given at creation."""
    return f"ebbtide-{owner}"


def slot_of(type_name: str, key: str) -> str:
    return digest(type_name, key, length=12)
