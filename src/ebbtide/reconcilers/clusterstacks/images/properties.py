"""Decides about an image in Glance. What an import has come to is recorded on the image itself.

The names and values of these properties are a stored format: only add to it.
"""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from ebbtide.reconcilers.clients.web import shown
from ebbtide.reconcilers.clusterstacks.api.hashes import HASH_PROPERTIES, wanted_hash
from ebbtide.reconcilers.clusterstacks.api.provider_models import CreateOpts, NodeImage
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.times import format_time, parse_time
from ebbtide.watchers.resources import Json, Key

#: The URL for people, without what may be secret, and a digest of all of it.
SOURCE_URL, SOURCE = "ebbtide.io/source-url", "ebbtide.io/source"
#: On an image that we keep hidden, and so out of use, until its hash has been compared.
UNVERIFIED = "ebbtide.io/unverified"
#: Followed by an algorithm that Glance does not use: the hash of the data, as we read it.
HASH = "ebbtide.io/hash-"
#: Why the latest attempt failed, if that happened on our side of Glance.
FAILURE = "ebbtide.io/failure"
_ATTEMPTS = "ebbtide.io/import-"

#: An ID cannot be used again, even once its image is deleted.
MOST_DERIVED_IDS = 50


def known_hash(image: Json, algorithm: str) -> str | None:
    own = image.get("os_hash_value") if image.get("os_hash_algo") == algorithm else None
    md5 = image.get("checksum") if algorithm == "md5" else None
    return own or md5 or image.get(HASH + algorithm)


def candidates(
    images: Sequence[Json], options: CreateOpts, *, project: str, marker: Marker, remembered: str
) -> list[Json]:
    """More than one is ambiguous. Another project's image counts only if ours has none."""

    def is_ours(image: Json) -> bool:
        theirs = Marker.read(image)
        return theirs is not None and theirs._replace(uid=marker.uid) == marker

    fitting = [i for i in images if set(options.tags) <= set(i.get("tags", ())) or is_ours(i)]
    own = [image for image in fitting if image.get("owner") == project]
    pool = own or [i for i in fitting if i["status"] == "active" and not i.get("os_hidden")]
    return [i for i in pool if i["id"] == remembered] or list(filter(is_ours, pool)) or pool


def ids(options: CreateOpts, project: str) -> Iterator[str]:
    """Whoever creates the image tries the same IDs in turn, so Glance itself refuses a twin."""
    if options.id:
        yield options.id
        return
    for turn in range(MOST_DERIVED_IDS):
        seed = digest(project, options.name, sorted(options.tags), turn, length=32)
        yield str(uuid.UUID(seed, version=4))
    yield str(uuid.uuid4())


def creation(image: NodeImage, marker: Marker) -> Json:
    options = image.create_opts
    fields = options.model_dump(exclude_defaults=True, exclude={"id", "properties"})
    extras = {k: v for k, v in options.properties.items() if k not in HASH_PROPERTIES}
    held = {"os_hidden": True, UNVERIFIED: "true"} if wanted_hash(options) else {}
    return extras | fields | marker.tags() | source(image.url) | held


def source(url: str) -> dict[str, str]:
    return {SOURCE_URL: shown(url), SOURCE: digest(url)}


def has_other_source(image: Json, url: str) -> bool:
    return image.get(SOURCE) not in (None, digest(url))


@dataclass(frozen=True)
class Attempts:
    """Of one object, as several may share the image."""

    count: int
    at: datetime
    #: A digest of what they were made for. A new URL or `reconcile-at` counts anew.
    request: str

    @staticmethod
    def property(key: Key) -> str:
        return _ATTEMPTS + digest(*key, length=12)

    @classmethod
    def read(cls, image: Json, key: Key) -> Self | None:
        match str(image.get(cls.property(key))).split():
            case [count, time, request] if count.isdecimal() and (at := parse_time(time)):
                return cls(int(count), at, request)
        return None

    @classmethod
    def latest(cls, image: Json) -> datetime | None:
        """Anybody's."""
        values = (str(v).split() for name, v in image.items() if name.startswith(_ATTEMPTS))
        times = (parse_time(words[1]) for words in values if len(words) == 3)
        return max(filter(None, times), default=None)

    def __str__(self) -> str:
        return f"{self.count} {format_time(self.at)} {self.request}"
