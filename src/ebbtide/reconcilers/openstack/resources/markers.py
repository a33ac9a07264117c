"""This module writes the ownership marker as one line of text.

One line is all that Neutron stores at creation. The line is a stored format, so only add to it.
"""

import re
from typing import NamedTuple, Self

from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.formats.digests import digest

#: Ebbtide's keys in a server's or a volume's metadata begin with this. Nova allows no slash.
RESERVED_PREFIX = "ebbtide.io:"

_LINE = re.compile(r"\[ebbtide\.io:1 ([0-9a-f]{16}) (\S+) ([0-9a-f]{12})( imported)?\]$")

_TAG = re.compile("ebbtide-[0-9a-f]{16}")


class MarkerLine(NamedTuple):
    """This is the form that a `Marker` takes on an OpenStack resource."""

    #: This is a digest of the installation, kind, namespace and name.
    owner: str
    uid: str
    #: This says which of its owner's resources this one is.
    slot: str
    #: This is true if something else made the resource, and the object imported it.
    is_imported: bool = False

    def __str__(self) -> str:
        origin = " imported" if self.is_imported else ""
        return f"[ebbtide.io:1 {self.owner} {self.uid} {self.slot}{origin}]"

    @classmethod
    def read(cls, text: object) -> Self | None:
        """Return the marker at the end of a text, or None if there is none."""
        match = _LINE.search(text) if isinstance(text, str) else None
        return cls(match[1], match[2], match[3], bool(match[4])) if match else None


def without_line(text: str | None) -> str:
    """Return a text without the marker at its end."""
    before, found = _LINE.subn("", text or "")
    return before.removesuffix(" ") if found else before


def owner_of(marker: Marker) -> str:
    """Return the digest that stands for an object's name, whatever its UID."""
    return digest(marker.installation, marker.kind, marker.namespace, marker.name)


def tag_of(owner: str) -> str:
    """Return the tag by which Nova and Octavia can list an owner's resources."""
    return f"ebbtide-{owner}"


def is_own_tag(tag: str) -> bool:
    """Return whether a tag is one that Ebbtide adds."""
    return bool(_TAG.fullmatch(tag) or _LINE.fullmatch(tag))


def slot_of(type_name: str, key: str) -> str:
    """Return the slot of the resource that has this key in the spec."""
    return digest(type_name, key, length=12)
