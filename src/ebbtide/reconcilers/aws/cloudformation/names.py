"""This module names stacks and their resources. Stacks are found by name, so none may change."""

import re

from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.formats.digests import digest

HASH_LENGTH = 12


def name_of(marker: Marker, limit: int) -> str:
    """Return an object's name in AWS. It has at most `limit` characters, and suits every service.

    It ends in a hash, because the readable part is ambiguous (a-b/c and a/b-c) and may be cut.
    """
    owner = marker.installation, marker.kind, marker.namespace, marker.name
    readable = re.sub("[^a-z0-9]+", "-", "-".join(["ebbtide", *owner]).lower())
    return f"{readable[: limit - HASH_LENGTH - 1].rstrip('-')}-{digest(*owner, length=HASH_LENGTH)}"


def stack_name(marker: Marker) -> str:
    return name_of(marker, 128)
