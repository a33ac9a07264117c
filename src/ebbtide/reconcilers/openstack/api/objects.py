"""One of the area's objects as it is cached, and a pass over one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel

from ebbtide.reconcilers.framework.api.metadata import is_true
from ebbtide.reconcilers.framework.api.objects import contents
from ebbtide.reconcilers.openstack.api.common import (
    IdentityRef,
    OpenStackResource,
    OpenStackSpec,
    OpenStackStatus,
)
from ebbtide.reconcilers.power.legacy_objects import CloudObject, requests
from ebbtide.reconcilers.power.names import ALLOW_DATA_LOSS
from ebbtide.watchers.resources import Json, Key, Resource


@dataclass(frozen=True, slots=True, kw_only=True)
class OpenStackObject(CloudObject):
    #: None when it is invalid.
    spec: OpenStackSpec | None
    problem: str
    #: Apart from the spec, as even an invalid object must be able to clean up.
    identity: IdentityRef
    region: str | None
    #: The names of the objects of this area that it refers to.
    references: frozenset[str]
    allows_data_loss: bool
    status: OpenStackStatus

    @classmethod
    def from_json(cls, model: type[OpenStackResource], resource: Resource, raw: Json) -> Self:
        found = contents(model, raw)
        return cls(
            **requests(resource, raw),
            **found,
            identity=IdentityRef.model_validate(raw["spec"].get("identityRef", {})),
            region=raw["spec"].get("region"),
            references=frozenset(_references(found["spec"])),
            allows_data_loss=is_true(raw["metadata"].get("annotations", {}).get(ALLOW_DATA_LOSS)),
        )

    @property
    def secret(self) -> Key:
        return Key(self.key.namespace, self.identity.name)


def _references(node: object) -> Iterator[str]:
    if isinstance(node, BaseModel):
        for name, value in node:
            yield from [value] if value and name in ("ref", "instance_set") else _references(value)
    elif isinstance(node, list):
        for item in node:
            yield from _references(item)
