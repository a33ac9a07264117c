"""This module defines what a kind declares: the resources that its spec stands for."""

from abc import ABC, abstractmethod
from typing import ClassVar, Generic, TypeVar

from ebbtide.reconcilers.openstack.api.common import (
    OpenStackResource,
    OpenStackSpec,
    OpenStackStatus,
)
from ebbtide.reconcilers.openstack.engine.context import OpenStackContext
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.resource_manager import ResourceManager, ResourcePlan
from ebbtide.reconcilers.openstack.resources.base import ResourceType

SpecT = TypeVar("SpecT", bound=OpenStackSpec)
StatusT = TypeVar("StatusT", bound=OpenStackStatus)


class OpenStackKind(ABC, Generic[SpecT, StatusT]):
    """This says which resources an object of one kind has, and in what order they are made."""

    model: ClassVar[type[OpenStackResource]]
    #: These are all the types of resource that an object can have, in the order of deletion.
    types: ClassVar[tuple[ResourceType, ...]]
    #: An object is reconciled when an object of these kinds that it refers to changes.
    referenced_kinds: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def plan(self, name: str, spec: SpecT) -> ResourcePlan:
        """Return the resources that the spec asks for, without any I/O.

        Only these types are listed, so a cloud need not have a service that the spec does not use.
        """

    def parts(self, spec: SpecT) -> dict[str, list[str]]:
        """Return the parts of those resources that carry no marker of their own, such as rules."""
        return {}

    def outline(self, name: str, spec: SpecT) -> dict[str, list[str]]:
        """Return the names of the resources and their parts by type, for `ebbtide plan`."""
        marked = {type_.name: [*each.values()] for type_, each in self.plan(name, spec).items()}
        return {noun: names for noun, names in (marked | self.parts(spec)).items() if names}

    @abstractmethod
    async def apply(
        self, ctx: OpenStackContext[SpecT, StatusT], resources: ResourceManager, look_up: Lookups
    ) -> str:
        """Make the resources match the spec. Return Ready's message, or raise `NotReady`."""

    async def cleanup(self, spec: SpecT | None, resources: ResourceManager) -> None:
        """Delete the resources, and raise `NotReady` until they are gone.

        `spec` is None if the object is invalid.
        """
        for type_ in self.types:
            owned = resources.owned.of_type(type_)
            await resources.gather(resources.remove(type_, raw) for raw in owned)
