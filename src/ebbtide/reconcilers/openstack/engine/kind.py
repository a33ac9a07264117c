"""What a kind declares: which resources its spec stands for."""

from abc import ABC, abstractmethod
from typing import ClassVar, Generic, TypeVar

from ebbtide.reconcilers.openstack.api.common import OpenStackResource, Spec
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.manager import Estate, Plan
from ebbtide.reconcilers.openstack.resources.base import Type

S = TypeVar("S", bound=Spec)


class Kind(ABC, Generic[S]):
    model: ClassVar[type[OpenStackResource]]
    #: All that it can have, in the order of deletion.
    types: ClassVar[tuple[Type, ...]]
    #: The kinds that it can refer to.
    follows: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def plan(self, name: str, spec: S) -> Plan:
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
    async def converge(self, spec: S, estate: Estate, look_up: Lookups) -> str:
        """Returns the message of Ready, or raises a verdict."""

    async def tear_down(self, spec: S | None, estate: Estate) -> None:
        """Returns once all is gone that is to go."""
        for type_ in self.types:
            await estate.gather(estate.remove(type_, raw) for raw in estate.holdings.owned(type_))
