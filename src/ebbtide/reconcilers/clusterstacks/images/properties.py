"""This module reads and builds the properties of an image in Glance. It does no I/O.

The progress of an import is recorded on the image itself, so that it survives a restart. The
names and values of these properties are a stored format: only add to it.
"""

import uuid
from collections.abc import Iterator, Sequence
from datetime import datetime

from ebbtide.reconcilers.clients.web import shown
from ebbtide.reconcilers.clusterstacks.api.hashes import HASH_PROPERTIES, wanted_hash
from ebbtide.reconcilers.clusterstacks.api.provider_models import CreateOpts, NodeImage
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.times import format_time, parse_time
from ebbtide.reconcilers.framework.reconcile.retries import RetryState
from ebbtide.watchers.resources import Json, Key

#: This shows people the image's URL, without the parts that may be secret.
SOURCE_URL = "ebbtide.io/source-url"
#: This is a digest of the whole URL.
SOURCE = "ebbtide.io/source"
#: This marks an image that stays hidden, and so out of use, until its hash has matched.
UNVERIFIED = "ebbtide.io/unverified"
#: This prefix and an algorithm name a hash that the operator computed, as Glance does not.
HASH = "ebbtide.io/hash-"
#: This says why the latest attempt failed, if the failure was not in a task of Glance.
FAILURE = "ebbtide.io/failure"
#: This prefix and a digest of an object's key name the record of that object's attempts.
_ATTEMPTS = "ebbtide.io/import-"

#: Glance never accepts an ID again, even once its image is deleted, so several are derived.
MOST_DERIVED_IDS = 50


def known_hash(image: Json, algorithm: str) -> str | None:
    """Return the image's hash in this algorithm, if Glance or the operator has computed it."""
    own = image.get("os_hash_value") if image.get("os_hash_algo") == algorithm else None
    md5 = image.get("checksum") if algorithm == "md5" else None
    return own or md5 or image.get(HASH + algorithm)


def candidates(
    images: Sequence[Json], options: CreateOpts, *, project: str, marker: Marker, remembered: str
) -> list[Json]:
    """Return the images, of those with the right name, that an object may mean.

    Another project's image counts only if the object's project has none. Of several images, the
    one whose ID is `remembered` wins, and then those with the object's marker.
    """

    def is_ours(image: Json) -> bool:
        theirs = Marker.read(image)
        return theirs is not None and theirs._replace(uid=marker.uid) == marker

    fitting = [i for i in images if set(options.tags) <= set(i.get("tags", ())) or is_ours(i)]
    own = [image for image in fitting if image.get("owner") == project]
    pool = own or [i for i in fitting if i["status"] == "active" and not i.get("os_hidden")]
    return [i for i in pool if i["id"] == remembered] or list(filter(is_ours, pool)) or pool


def ids_to_try(options: CreateOpts, project: str) -> Iterator[str]:
    """Yield IDs for a new image. They are the same each time, so Glance refuses a duplicate."""
    if options.id:
        yield options.id
        return
    for turn in range(MOST_DERIVED_IDS):
        seed = digest(project, options.name, sorted(options.tags), turn, length=32)
        yield str(uuid.UUID(seed, version=4))
    yield str(uuid.uuid4())


def creation_body(image: NodeImage, marker: Marker) -> Json:
    """Return the request that creates the image, which is hidden if it has a hash to match."""
    options = image.create_opts
    fields = options.model_dump(exclude_defaults=True, exclude={"id", "properties"})
    extras = {k: v for k, v in options.properties.items() if k not in HASH_PROPERTIES}
    hidden = {"os_hidden": True, UNVERIFIED: "true"} if wanted_hash(options) else {}
    return extras | fields | marker.tags() | source(image.url) | hidden


def source(url: str) -> dict[str, str]:
    """Return the properties that record where an image comes from."""
    return {SOURCE_URL: shown(url), SOURCE: digest(url)}


def has_other_source(image: Json, url: str) -> bool:
    """Return whether the image is known to come from another URL."""
    return image.get(SOURCE) not in (None, digest(url))


def read_attempts(image: Json, key: Key) -> RetryState:
    """Return one object's attempts to import the image, which several objects may share."""
    return _parse_attempts(image.get(_attempts_property(key))) or RetryState("")


def attempts_record(key: Key, attempts: RetryState) -> dict[str, str]:
    """Return the property that stores an object's attempts, of which there is at least one."""
    assert attempts.last_tried
    value = f"{attempts.tries} {format_time(attempts.last_tried)} {attempts.request}"
    return {_attempts_property(key): value}


def latest_attempt(image: Json) -> datetime | None:
    """Return when any object last tried to import the image."""
    records = (_parse_attempts(v) for name, v in image.items() if name.startswith(_ATTEMPTS))
    return max((each.last_tried for each in records if each and each.last_tried), default=None)


def _attempts_property(key: Key) -> str:
    return _ATTEMPTS + digest(*key, length=12)


def _parse_attempts(value: object) -> RetryState | None:
    match str(value).split():
        case [tries, time, request] if tries.isdecimal() and (last_tried := parse_time(time)):
            return RetryState(request, int(tries), last_tried)
    return None
