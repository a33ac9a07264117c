"""The names of versions and releases, which have a dashed and a dotted form."""

import re
from typing import NamedTuple, Self

from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.watchers.selectors import DNS_LABEL

#: A provider, or the name of a stack. A dash would end it.
WORD = r"[a-z0-9]+(?:\.[a-z0-9]+)*"
VERSION = r"v[0-9]+(-[a-z0-9]+\.[a-z0-9]+)?"
_RELEASE = re.compile(
    rf"(?P<family>{WORD}-{WORD}-[0-9]-[0-9]+)-"
    r"v(?P<number>[0-9]{1,64})(-(?P<channel>[a-z0-9]+)[-.](?P<patch>[a-z0-9]{1,64}))?"
)


class ReleaseName(NamedTuple):
    #: Such as openstack-scs-1-30.
    family: str
    number: str
    #: Both are empty in the channel stable.
    channel: str
    patch: str

    def __str__(self) -> str:
        """Of its tag, its folder and its objects."""
        return f"{self.family}-{self.version.replace('.', '-')}"

    @classmethod
    def parse(cls, name: str) -> Self | None:
        """In either form."""
        match = _RELEASE.fullmatch(name)
        return cls(**match.groupdict("")) if match else None

    @property
    def version(self) -> str:
        return f"v{self.number}-{self.channel}.{self.patch}" if self.channel else f"v{self.number}"

    @property
    def dotted(self) -> str:
        """Of its ClusterClass."""
        return f"{self.family}-{self.version}"

    @property
    def is_ordered(self) -> bool:
        """Among those of its channel. A hash is not, even if it happens to have only digits."""
        return not self.channel or (self.channel != "sha" and self.patch.isdecimal())

    @property
    def rank(self) -> tuple[int, str, int, str]:
        patch = int(self.patch) if self.patch.isdecimal() else 0
        return int(self.number), self.channel, patch, self.patch


def node_image_name(family: str, image: str, version: str) -> str:
    """That of cluster-stack-provider-openstack, wherever the API server accepts it."""
    name = f"{family}-{image}-{version.replace('.', '-')}"
    if len(name) <= 253 and re.fullmatch(rf"{DNS_LABEL}(\.{DNS_LABEL})*", name):
        return name
    return f"{re.sub('[^a-z0-9]+', '-', name.lower())[:240].strip('-')}-{digest(name, length=8)}"
