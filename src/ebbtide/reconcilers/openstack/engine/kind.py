"""What a kind declares: which resources its spec stands for."""

from abc import ABC, abstractmethod
from typing import ClassVar, Generic, TypeVar

from ebbtide.reconcilers.openstack.api.common import OpenStackResource, OpenStackSpec
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.manager import ResourceManager, ResourcePlan
from ebbtide.reconcilers.openstack.resources.base import ResourceType

S = TypeVar("S", bound=OpenStackSpec)


class OpenStackKind(ABC, Generic[S]):
    model: ClassVar[type[OpenStackResource]]
    #: All that it can have, in the order of deletion.
    types: ClassVar[tuple[ResourceType, ...]]
    #: The kinds that it can refer to.
    follows: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def plan(self, name: str, spec: S) -> ResourcePlan:
        """Its resources. A pure function of the spec.

        Only these types are listed, so a cloud need not have a service that the spec does not use.
        """

    def parts(self, spec: S) -> dict[str, list[str]]:
        """What it has besides, with no marker of its own."""
        return {}

    def outline(self, name: str, spec: S) -> dict[str, list[str]]:
        """For `ebbtide plan`."""
        marked = {type_.name: [*each.values()] for type_, each in self.plan(name, spec).items()}
        return {noun: names for noun, names in (marked | self.parts(spec)).items() if names}

    @abstractmethod
    async def apply(self, spec: S, resources: ResourceManager, look_up: Lookups) -> str:
        """Returns the message of Ready, or raises a verdict."""

    async def cleanup(self, spec: S | None, resources: ResourceManager) -> None:
        """Returns once all is gone that is to go."""
        for type_ in self.types:
            await resources.gather(
                resources.remove(type_, raw) for raw in resources.owned.of_type(type_)
            )
