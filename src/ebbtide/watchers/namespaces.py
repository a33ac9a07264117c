"""This module defines the cached form of a Namespace."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from ebbtide.watchers.resources import Json, Object, Resource, identity

NAMESPACES = Resource("", "v1", "namespaces", "Namespace", namespaced=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Namespace(Object):
    labels: Mapping[str, str]
    is_deleting: bool

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        metadata = raw["metadata"]
        return cls(
            **identity(resource, raw),
            labels=metadata.get("labels", {}),
            is_deleting="deletionTimestamp" in metadata,
        )
