"""This module reads Helm's record of a release, which is a Secret for each revision.

It also defines the labels that the operator puts on a revision. Helm carries labels from one
revision to the next, whoever makes that one.
"""

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

from ebbtide.reconcilers.framework.formats.documents import (
    ManifestLoader,
    Unreadable,
    flatten,
    parse,
)
from ebbtide.reconcilers.framework.formats.wording import size
from ebbtide.watchers.resources import Json, Key, Object, Resource, identity

#: These labels name the owner. They hold no UID, because `clusterctl move` changes every UID.
OWNER = "ebbtide.io/addon-release"
OWNER_NAMESPACE = "ebbtide.io/addon-release-namespace"
#: This label holds a digest of the chart, the values and the options.
DIGEST = "ebbtide.io/digest"
#: This label holds the number of the revision that the operator made. Any other revision has only
#: inherited the labels.
REVISION = "ebbtide.io/revision"
#: Helm marks each object of a release with these annotations.
RELEASE_NAME = "meta.helm.sh/release-name"
RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"

LARGEST_RECORD = 64 * 2**20
KEEP = "helm.sh/resource-policy", "keep"


def owner_labels(owner: Key, digest: str, revision: int) -> dict[str, str]:
    """Return the labels that say who made a revision, and from which inputs."""
    return {
        OWNER_NAMESPACE: owner.namespace,
        OWNER: owner.name,
        DIGEST: digest,
        REVISION: str(revision),
    }


@dataclass(frozen=True, slots=True, kw_only=True)
class HelmRevision(Object):
    number: int
    #: This is Helm's word, such as deployed, failed, pending-install or uninstalling.
    status: str
    created: datetime
    labels: Mapping[str, str]
    encoded: str

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        labels = raw["metadata"]["labels"]
        return cls(
            **identity(resource, raw),
            number=int(labels["version"]),
            status=labels["status"],
            created=datetime.fromisoformat(raw["metadata"]["creationTimestamp"]),
            labels=labels,
            encoded=raw["data"]["release"],
        )

    @property
    def owner(self) -> Key | None:
        name = self.labels.get(OWNER)
        return Key(self.labels.get(OWNER_NAMESPACE, ""), name) if name else None

    @property
    def digest(self) -> str:
        return self.labels.get(DIGEST, "")

    @property
    def is_made_by_operator(self) -> bool:
        return self.labels.get(REVISION) == str(self.number)


class ReleaseContents(NamedTuple):
    #: These are the chart's name and version.
    chart: tuple[str, str]
    values: Json
    objects: list[Json]
    #: This is the length of the values and the objects as JSON.
    size: int
    #: The release has hooks for these events, such as pre-delete.
    hooks: frozenset[str] = frozenset()

    @property
    def keeps_crds(self) -> bool:
        """Return whether an uninstall would leave every CRD of the release in place."""
        crds = (each for each in self.objects if each["kind"] == "CustomResourceDefinition")
        return all(map(is_kept, crds))


def is_kept(manifest: Json) -> bool:
    """Return whether Helm leaves an object in place when its release is uninstalled."""
    key, keep = KEEP
    return str((manifest["metadata"].get("annotations") or {}).get(key)).strip().lower() == keep


def release_of(obj: Json) -> tuple[str | None, str | None]:
    """Return the name and the namespace of the release that Helm has marked an object with."""
    annotations = obj["metadata"].get("annotations") or {}
    return annotations.get(RELEASE_NAME), annotations.get(RELEASE_NAMESPACE)


def contents(revision: HelmRevision) -> ReleaseContents:
    """Unpack a revision's record, or raise `Unreadable`. This blocks."""
    try:
        packed = base64.b64decode(base64.b64decode(revision.encoded))
        stream = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
        text = stream.decompress(packed, LARGEST_RECORD)
        if stream.unconsumed_tail:
            raise Unreadable(f"unpacks to more than {size(LARGEST_RECORD)}")
        record = json.loads(text)
        chart = record["chart"]["metadata"]
        documents = flatten(parse(record.get("manifest") or "", ManifestLoader))
        # They go through JSON, so that the aliases of a value become copies of it.
        kept = json.dumps([record.get("config") or {}, list(filter(_is_object, documents))])
        values, objects = json.loads(kept)
        hooks = frozenset(e for hook in record.get("hooks") or () for e in hook.get("events") or ())
        return ReleaseContents((chart["name"], chart["version"]), values, objects, len(kept), hooks)
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError, zlib.error):
        raise Unreadable("is not in Helm's format") from None


def _is_object(document: object) -> bool:
    match document:
        case {"apiVersion": str(), "kind": str(), "metadata": {"name": str()}}:
            return True
    return False
