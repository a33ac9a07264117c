"""This module parses and builds the names of releases and of their images' objects.

A release's name has a dashed form, `openstack-scs-1-30-v2-alpha-3`, and a dotted form,
`openstack-scs-1-30-v2-alpha.3`. The two are the same in the stable channel.
"""

import re
from typing import NamedTuple, Self

from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.watchers.formats.selectors import is_object_name

#: A provider and a stack's name match this. They have no dash, as dashes separate a name's parts.
WORD = r"[a-z0-9]+(?:\.[a-z0-9]+)*"
VERSION = r"v[0-9]+(-[a-z0-9]+\.[a-z0-9]+)?"
_RELEASE = re.compile(
    rf"(?P<family>{WORD}-{WORD}-[0-9]-[0-9]+)-"
    r"v(?P<number>[0-9]{1,64})(-(?P<channel>[a-z0-9]+)[-.](?P<patch>[a-z0-9]{1,64}))?"
)


class ReleaseName(NamedTuple):
    """This names one release of a cluster stack."""

    #: The family is all that comes before the version, such as `openstack-scs-1-30`.
    family: str
    number: str
    #: The channel and the patch are both empty for a stable release.
    channel: str
    patch: str

    def __str__(self) -> str:
        """Return the dashed form, which names the release's tag, folder and objects."""
        return f"{self.family}-{self.version.replace('.', '-')}"

    @classmethod
    def parse(cls, name: str) -> Self | None:
        """Parse a name in either form, or return None if it is not the name of a release."""
        match = _RELEASE.fullmatch(name)
        return cls(**match.groupdict("")) if match else None

    @property
    def version(self) -> str:
        return f"v{self.number}-{self.channel}.{self.patch}" if self.channel else f"v{self.number}"

    @property
    def dotted(self) -> str:
        """Return the dotted form, which usually names the release's ClusterClass."""
        return f"{self.family}-{self.version}"

    @property
    def is_ordered(self) -> bool:
        """Return whether the release can be compared with the others of its channel."""
        # A commit's hash has no order, even if it happens to have only digits.
        return not self.channel or (self.channel != "sha" and self.patch.isdecimal())

    @property
    def rank(self) -> tuple[int, str, int, str]:
        """Return a key that sorts releases from the oldest version to the newest."""
        patch = int(self.patch) if self.patch.isdecimal() else 0
        return int(self.number), self.channel, patch, self.patch


def node_image_name(family: str, image: str, version: str) -> str:
    """Return the name of an image's OpenStackNodeImageRelease.

    It is the name that cluster-stack-provider-openstack gives, if the API server accepts that.
    """
    name = f"{family}-{image}-{version.replace('.', '-')}"
    if is_object_name(name):
        return name
    return f"{re.sub('[^a-z0-9]+', '-', name.lower())[:240].strip('-')}-{digest(name, length=8)}"
