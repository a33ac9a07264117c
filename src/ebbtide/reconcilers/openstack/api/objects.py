"""This module defines the cached form of the area's objects."""

from collections.abc import Iterator
from functools import cached_property

from pydantic import BaseModel

from ebbtide.reconcilers.framework.api.objects import AnyObject, Spec_co, Status_co
from ebbtide.reconcilers.openstack.api.common import DEFAULT_SECRET, OpenStackSpec, OpenStackStatus
from ebbtide.reconcilers.power.objects import CloudObject
from ebbtide.watchers.resources import Key

_NAMES_AN_OBJECT = ("ref", "instance_set", "key_pair_ref")


class OpenStackObject(CloudObject[Spec_co, Status_co]):
    """This is an object of any of the area's kinds, as an informer keeps it.

    What a login needs is read from the raw spec, because an invalid object must still clean up.
    """

    @property
    def secret(self) -> Key:
        """Return the key of the Secret that has the object's credentials."""
        return secret_of(self)

    @property
    def cloud_name(self) -> str | None:
        name: str | None = self.raw_spec.get("identityRef", {}).get("cloudName")
        return name

    @property
    def region(self) -> str | None:
        return self.raw_spec.get("region")

    @property
    def retains_imported(self) -> bool:
        return self.raw_spec.get("importedDeletionPolicy") != "Delete"

    @property
    def import_id(self) -> str | None:
        """Return the ID of the main resource, if the spec says that it is to be imported."""
        return self.raw_spec.get("importId")

    @property
    def import_ids(self) -> set[str]:
        """Return every `importId` in the spec, including those of a set's instances."""
        entries = self.raw_spec, *self.raw_spec.get("instanceConfig", ())
        return {entry["importId"] for entry in entries if "importId" in entry}

    @cached_property
    def references(self) -> frozenset[str]:
        """Return the names of the area's objects that the spec refers to."""
        return frozenset(_references(self.spec))


AnyOpenStackObject = OpenStackObject[OpenStackSpec, OpenStackStatus]


def secret_of(obj: AnyObject) -> Key:
    """Return the key of the Secret that an object of the area names, even if it is invalid."""
    return Key(obj.key.namespace, obj.raw_spec.get("identityRef", {}).get("name", DEFAULT_SECRET))


def _references(node: object) -> Iterator[str]:
    if isinstance(node, BaseModel):
        for name, value in node:
            yield from [value] if value and name in _NAMES_AN_OBJECT else _references(value)
    elif isinstance(node, list):
        for item in node:
            yield from _references(item)
