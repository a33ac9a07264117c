"""This module reconciles an object of any of the area's kinds."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from ebbtide.reconcilers.clients.openstack import logins
from ebbtide.reconcilers.clients.openstack.clouds import Clouds
from ebbtide.reconcilers.clients.openstack.logins import Login
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled
from ebbtide.reconcilers.framework.reconcile.reconciler import FINALIZER, ObjectReconciler
from ebbtide.reconcilers.framework.runtime.concurrency import ConcurrencyLimit
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.openstack.api.objects import AnyOpenStackObject
from ebbtide.reconcilers.openstack.engine.caches import OpenStackCaches
from ebbtide.reconcilers.openstack.engine.context import (
    AnyOpenStackContext,
    CloudWorking,
    OpenStackContext,
)
from ebbtide.reconcilers.openstack.engine.index import ProjectIndexes
from ebbtide.reconcilers.openstack.engine.kind import OpenStackKind
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.resource_manager import ResourceManager
from ebbtide.reconcilers.openstack.resources.base import ResourceType
from ebbtide.reconcilers.openstack.settings import OpenStackSettings


class OpenStackReconciler(ObjectReconciler[AnyOpenStackContext]):
    """This logs in, reads an object's resources, and then lets its kind apply or delete them."""

    finalizer = FINALIZER

    def __init__(
        self,
        manager: ManagerContext,
        settings: OpenStackSettings,
        caches: OpenStackCaches,
        clouds: Clouds,
        indexes: ProjectIndexes,
        kind: OpenStackKind[Any, Any],
    ) -> None:
        super().__init__(
            manager,
            caches.informers[kind.model.resource.kind],
            poll_period=settings.openstack_poll_period,
            resync_period=settings.openstack_resync_period,
        )
        #: This limits the reconciles for each Keystone, so that a slow cloud starves no other.
        self.per_host = ConcurrencyLimit()
        self._installation = settings.cluster_name
        self._caches = caches
        self._clouds = clouds
        self._indexes = indexes
        self._kind = kind

    def new_context(self, obj: AnyOpenStackObject) -> AnyOpenStackContext:
        return OpenStackContext(self.options, obj, self._caches.informers.values())

    async def apply(self, ctx: AnyOpenStackContext) -> str:
        _ = ctx.spec  # An invalid spec is reported before the cloud is called.
        async with self._connected(ctx) as login:
            resources, types = await self._observe(ctx, login)
            resources.owned.take_ownership()
            # No write to the cloud may come before the finalizer and the record of where to look.
            ctx.status.types = [type_.name for type_ in types]
            await ctx.add_finalizer()
            stored = ctx.obj.status
            if (ctx.status.project, ctx.status.types) != (stored.project, stored.types):
                await ctx.patch_status()
            with ctx.continue_on_error():
                await resources.remove_duplicates()
            ctx.status.pending_import = None
            return await self._kind.reconcile(ctx, resources, Lookups(resources, self._caches))

    async def cleanup(self, ctx: AnyOpenStackContext) -> None:
        if ctx.obj.deletion_policy == "Retain":
            await self._release_imported(ctx)
            return
        async with self._connected(ctx) as login:
            resources, _ = await self._observe(ctx, login)
            resources.owned.exclude_previous_owners()
            await resources.remove_duplicates()
            await self._kind.cleanup(ctx.obj.spec, resources)

    async def _release_imported(self, ctx: AnyOpenStackContext) -> None:
        """Take the markers off what the object imported, if the cloud allows that now."""
        records = ctx.status.resources.values()
        if not (ctx.obj.retains_imported and any(record.imported for record in records)):
            return
        try:
            async with self._connected(ctx) as login:
                resources, _ = await self._observe(ctx, login)
                resources.owned.exclude_previous_owners()
                await self._kind.release_imported(resources)
        except CloudWorking:
            raise
        except NotReady as outcome:  # Retain has to work even when the cloud is out of reach.
            ctx.record_event("MarkersLeft", f"The markers stay. {outcome.message}", warning=True)

    @asynccontextmanager
    async def _connected(self, ctx: AnyOpenStackContext) -> AsyncIterator[Login]:
        """Read the object's credentials, and take one of their host's slots for the block."""
        obj = ctx.obj
        data = await self._caches.secrets.read(obj.secret, to_clean_up=obj.is_deleting)
        if data is None:
            message = f"There is no Secret {obj.secret.name} with a clouds.yaml in this namespace."
            raise Progressing("CredentialsNotFound", message, after=ctx.slow_poll)
        with ctx.translate_errors("Cannot read the cloud"):
            login = logins.read(data, cloud=obj.cloud_name, region=obj.region)
            with self.per_host.slot(login.host, obj.key):
                yield login

    async def _observe(
        self, ctx: AnyOpenStackContext, login: Login
    ) -> tuple[ResourceManager, list[ResourceType]]:
        """Read the object's resources. Also return the types that it has or is about to have."""
        obj, all_types = ctx.obj, self._kind.types
        cloud = self._clouds.open(login)
        project = await cloud.project()
        if obj.spec and obj.spec.tenant_id not in (None, project):
            raise Stalled(
                "WrongProject", f"The credentials are for the project {project}, not spec.tenantId."
            )
        # With another cluster name, project or region, nothing would be found, so everything would
        # be made again or left behind.
        place = f"{self._installation} {project} {login.region or ''}".strip()
        if (obj.status.types or obj.status.resources) and obj.status.project not in ("", place):
            raise Stalled(
                "WrongProject",
                f"Its resources are in ({obj.status.project}), but the cluster name, project and "
                f"region are now ({place}). Put that back, or delete it with the policy Retain.",
            )
        marker = Marker(self._installation, obj.resource.kind, *obj.key, obj.uid)
        resources = ResourceManager(ctx, cloud, project, marker, self._indexes)

        planned = self._kind.plan(obj.key.name, obj.spec) if obj.spec else {}
        recorded = {*obj.status.types, *(each.type for each in obj.status.resources.values())}
        wanted = () if obj.is_deleting else planned
        known = [type_ for type_ in all_types if type_ in wanted or type_.name in recorded]
        # The finalizer says that something may have been made, and the status does not say what.
        is_unknown = FINALIZER in obj.finalizers and not obj.status.types
        await resources.observe(known, planned, if_offered=all_types if is_unknown else ())
        if not obj.status.project and resources.owned.misses_all_recorded():
            raise Stalled(
                "WrongProject",
                "Its status has lost the project, and none of the resources that it records is in "
                f"({place}). Correct the credentials, or delete it with the policy Retain.",
            )
        ctx.status.project = place
        return resources, [t for t in all_types if t in known or resources.owned.of_type(t)]
