"""This module defines what a kind declares: the resources that its spec stands for."""

from abc import ABC, abstractmethod
from typing import ClassVar, Generic, TypeVar, cast

from ebbtide.reconcilers.openstack.api.common import (
    OpenStackResource,
    OpenStackSpec,
    OpenStackStatus,
)
from ebbtide.reconcilers.openstack.engine import imports
from ebbtide.reconcilers.openstack.engine.context import OpenStackContext
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.resource_manager import ResourceManager, ResourcePlan
from ebbtide.reconcilers.openstack.resources.base import ResourceType
from ebbtide.watchers.resources import Json

SpecT = TypeVar("SpecT", bound=OpenStackSpec)
StatusT = TypeVar("StatusT", bound=OpenStackStatus)


class OpenStackKind(ABC, Generic[SpecT, StatusT]):
    """This says which resources an object of one kind has, and in what order they are made."""

    model: ClassVar[type[OpenStackResource]]
    #: These are all the types of resource that an object can have, in the order of deletion.
    types: ClassVar[tuple[ResourceType, ...]]
    #: An `importId` names a resource of this type.
    main_type: ClassVar[ResourceType]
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

    async def reconcile(
        self, ctx: OpenStackContext[SpecT, StatusT], resources: ResourceManager, look_up: Lookups
    ) -> str:
        """Import the main resource if the spec asks for that, and otherwise call `apply`."""
        type_, id_ = self.main_type, ctx.obj.import_id
        planned = self.plan(ctx.obj.key.name, ctx.spec)
        await imports.refuse_other_id(type_, "", id_, resources)
        if await imports.is_due(type_, "", id_, resources):
            importing = imports.Import(resources, look_up)
            raw = await importing.include_by_id(type_, "", id_ or "")
            await self.include_parts(ctx.spec, raw, importing)
            await importing.preview.observe(planned, planned)
            preview_ctx = cast(OpenStackContext[SpecT, StatusT], importing.preview.ctx)
            await self.apply(preview_ctx, importing.preview, importing.look_up)
            await importing.finish()
        await imports.refuse_namesakes(type_, [*planned[type_].values()], resources)
        return await self.apply(ctx, resources, look_up)

    async def include_parts(self, spec: SpecT, raw: Json, importing: imports.Import) -> None:
        """Add to an import those parts of the main resource that the spec has too."""

    @abstractmethod
    async def apply(
        self, ctx: OpenStackContext[SpecT, StatusT], resources: ResourceManager, look_up: Lookups
    ) -> str:
        """Make the resources match the spec. Return Ready's message, or raise `NotReady`."""

    async def cleanup(self, spec: SpecT | None, resources: ResourceManager) -> None:
        """Delete the resources that are not retained, and raise `NotReady` until they are gone.

        `spec` is None if the object is invalid.
        """
        await self.release_imported(resources)
        await self.delete(resources)

    async def release_imported(self, resources: ResourceManager) -> None:
        """Let go of all resources if the main one was imported and is retained."""
        owned = resources.owned
        main = owned.get(self.main_type, "")
        if not (main and owned.is_retained(self.main_type, main)):
            return
        # The main resource comes last, because its marker says that the others are to stay.
        for type_ in sorted(self.types, key=lambda each: each is self.main_type):
            for raw in owned.of_type(type_):
                if type_.is_asynchronous and type_ is not self.main_type:
                    resources.wait_if_busy(self.main_type, main)
                    await resources.release(type_, raw)
                    raise resources.ctx.in_progress("The markers are being removed.")
                await resources.release(type_, raw)

    async def delete(self, resources: ResourceManager) -> None:
        """Delete the resources in order, each once nothing uses it."""
        for type_ in self.types:
            owned = resources.owned.of_type(type_)
            await resources.gather(resources.remove(type_, raw) for raw in owned)
