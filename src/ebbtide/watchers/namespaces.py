"""This module defines the cached form of a Namespace."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from ebbtide.watchers.resources import Json, Object, Resource, identity

NAMESPACES = Resource("", "v1", "namespaces", "Namespace", namespaced=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Namespace(Object):
    labels: Mapping[str, str]

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        return cls(**identity(resource, raw), labels=raw["metadata"].get("labels", {}))
