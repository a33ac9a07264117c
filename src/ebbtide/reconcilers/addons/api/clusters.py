"""This module defines what the area caches of Cluster API's objects."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from ebbtide.reconcilers.clients.clusterapi import (
    class_of,
    is_initialized,
    is_paused,
    without_volatile,
)
from ebbtide.watchers.resources import Json, Key, Object, Resource, identity

CLASS_NAME = "clusterclass-name.fleet.addons.cluster.x-k8s.io"
CLASS_NAMESPACE = "clusterclass-namespace.fleet.addons.cluster.x-k8s.io"


@dataclass(frozen=True, slots=True, kw_only=True)
class Cluster(Object):
    #: These include the two labels that Fleet adds to name the ClusterClass.
    labels: Mapping[str, str]
    cluster_class: Key | None
    #: This is True if the spec gives the namespace of the ClusterClass.
    names_class_namespace: bool
    is_initialized: bool
    is_paused: bool
    is_deleting: bool
    #: This is the object as templates see it.
    document: Json

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        metadata, spec = raw["metadata"], raw.get("spec") or {}
        labels, topology = metadata.get("labels") or {}, spec.get("topology") or {}
        if key := class_of(raw):
            labels = labels | {CLASS_NAME: key.name, CLASS_NAMESPACE: key.namespace}
        return cls(
            **identity(resource, raw),
            labels=labels,
            cluster_class=key,
            names_class_namespace=bool(
                (topology.get("classRef") or {}).get("namespace") or topology.get("classNamespace")
            ),
            is_initialized=is_initialized(raw),
            is_paused=is_paused(raw),
            is_deleting="deletionTimestamp" in metadata,
            document=for_templates(raw),
        )


def for_templates(raw: Json) -> Json:
    """Return an object without its status and the metadata that changes with every write."""
    return {name: value for name, value in without_volatile(raw).items() if name != "status"}


@dataclass(frozen=True, slots=True, kw_only=True)
class ClusterClass(Object):
    labels: Mapping[str, str]

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        return cls(**identity(resource, raw), labels=raw["metadata"].get("labels") or {})
