"""This module names a Helm release on a cluster."""

from typing import Annotated

from pydantic import Field

from ebbtide.reconcilers.framework.api.models import Like, Model, NamespaceName
from ebbtide.watchers.formats.selectors import DNS_LABEL
from ebbtide.watchers.resources import Json, Key

LONGEST_RELEASE_NAME = 53

#: A release's name may be empty, which Fleet reads as absent.
ReleaseName = Annotated[
    str,
    Field(max_length=LONGEST_RELEASE_NAME),
    Like(rf"({DNS_LABEL}(\.{DNS_LABEL})*)?", "a release name, made of a-z, 0-9, '-' and '.'"),
]


class ReleaseRef(Model):
    namespace: NamespaceName
    """The release is in this namespace of the workload cluster."""
    name: ReleaseName
    """Helm knows the release by this name."""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    def key_of(self, manifest: Json, *, is_namespaced: bool) -> Key:
        """Return the key that one of the release's objects has on the cluster."""
        metadata = manifest["metadata"]
        namespace = str(metadata.get("namespace") or self.namespace) if is_namespaced else ""
        return Key(namespace, metadata["name"])
