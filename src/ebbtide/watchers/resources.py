"""This module defines how kinds and objects are named, and what every cached object has."""

import sys
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, TypedDict
from urllib.parse import quote

Json = dict[str, Any]

# A name that ends in k8s.io proves nothing: the Gateway API and volume snapshots are CRDs.
_BUILT_IN_GROUPS = frozenset(
    ["", "apps", "autoscaling", "batch", "policy"]
    + [
        f"{name}.k8s.io"
        for name in (
            "admissionregistration",
            "apiextensions",
            "apiregistration",
            "authentication",
            "authorization",
            "certificates",
            "coordination",
            "discovery",
            "events",
            "flowcontrol.apiserver",
            "networking",
            "node",
            "rbac.authorization",
            "resource",
            "scheduling",
            "storage",
        )
    ]
)


class Key(NamedTuple):
    """This names one object of a known kind. A cluster-scoped object has an empty namespace."""

    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class Resource(NamedTuple):
    """This names a kind, and says where the API serves it."""

    group: str
    version: str
    plural: str
    kind: str
    namespaced: bool = True
    #: These versions are tried in turn, if the server does not have `version`.
    older_versions: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def is_custom(self) -> bool:
        """Return whether the kind is outside Kubernetes' own groups, so a cluster may lack it."""
        return self.group not in _BUILT_IN_GROUPS

    def versions(self) -> list["Resource"]:
        """Return the kind in each version that may be served, with the newest first."""
        older = (self._replace(version=each, older_versions=()) for each in self.older_versions)
        return [self, *older]

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        return _collection_path(self, namespace) + _joined(name, subresource)


@lru_cache(maxsize=1024)
def _collection_path(resource: Resource, namespace: str) -> str:
    group = ("apis", resource.group) if resource.group else ("api",)
    scope = ("namespaces", namespace) if namespace and resource.namespaced else ()
    return _joined(*group, resource.version, *scope, resource.plural)


def _joined(*parts: str) -> str:
    return "".join(f"/{quote(part, safe='')}" for part in parts if part)


CRDS = Resource(
    "apiextensions.k8s.io", "v1", "customresourcedefinitions", "CustomResourceDefinition", False
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Object:
    """This is the base of every cached object. A subclass keeps only the fields that are needed.

    Two objects are equal when those fields are, so a change to anything else starts no reconcile.
    """

    resource: Resource
    key: Key
    uid: str
    resource_version: str = field(compare=False)

    def __str__(self) -> str:
        return f"{self.resource.kind} {self.key}"

    def share_identity_with(self, older: "Object") -> None:
        """Use the key and the UID of an older version, in place of this version's equal copies.

        Queued Events and records of writes keep the older ones in memory anyway.
        """
        if older.uid == self.uid:
            object.__setattr__(self, "key", older.key)
            object.__setattr__(self, "uid", older.uid)


class Identity(TypedDict):
    resource: Resource
    key: Key
    uid: str
    resource_version: str


def key_of(raw: Json) -> Key:
    metadata = raw["metadata"]
    return Key(sys.intern(metadata.get("namespace", "")), metadata["name"])


def identity(resource: Resource, raw: Json) -> Identity:
    """Return the fields of `Object`, for a subclass's constructor."""
    metadata = raw["metadata"]
    return {
        "resource": resource,
        "key": key_of(raw),
        "uid": metadata["uid"],
        "resource_version": metadata["resourceVersion"],
    }
