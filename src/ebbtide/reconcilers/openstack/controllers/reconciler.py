"""Brings one object's resources to the state that it asks for, whatever its kind."""

from functools import partial
from math import inf
from typing import Any

from ebbtide.reconcilers.clients.openstack import logins
from ebbtide.reconcilers.clients.openstack.clouds import Clouds
from ebbtide.reconcilers.clients.openstack.errors import OpenStackError
from ebbtide.reconcilers.clients.openstack.logins import Login
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.reconcile.legacy import FINALIZER
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.framework.runtime.concurrency import ConcurrencyLimit
from ebbtide.reconcilers.framework.runtime.controller import Requeue
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.openstack.engine.caches import OpenStackCaches
from ebbtide.reconcilers.openstack.engine.context import OpenStackContext
from ebbtide.reconcilers.openstack.engine.index import ProjectIndexes
from ebbtide.reconcilers.openstack.engine.kind import OpenStackKind
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.manager import ResourceManager, verdict_on
from ebbtide.reconcilers.openstack.resources.base import ResourceType
from ebbtide.reconcilers.openstack.settings import OpenStackSettings
from ebbtide.watchers.backoff import jittered
from ebbtide.watchers.resources import Key


class OpenStackReconciler:
    def __init__(
        self,
        manager: ManagerContext,
        settings: OpenStackSettings,
        caches: OpenStackCaches,
        clouds: Clouds,
        indexes: ProjectIndexes,
        kind: OpenStackKind[Any],
    ) -> None:
        self._caches = caches
        self._clouds = clouds
        self._indexes = indexes
        self._kind = kind
        self._informer = caches.objects[kind.model.resource.kind]
        self._ctx = partial(
            OpenStackContext,
            manager,
            self._informer,
            settings=settings,
            area=caches.objects.values(),
        )
        self.per_host = ConcurrencyLimit()

    async def reconcile(self, key: Key) -> Requeue | None:
        obj = self._informer.store.get(key)
        if obj is None or (obj.is_deleting and FINALIZER not in obj.finalizers):
            return None
        ctx = self._ctx(obj)
        ctx.requeue_after(jittered(ctx.settings.openstack_resync_period, 0.1))
        return await ctx.run(partial(self._work, ctx))

    async def _work(self, ctx: OpenStackContext) -> str:
        obj = ctx.obj
        if obj.is_deleting and obj.deletion_policy == "Retain":
            await ctx.remove_finalizer()
            return ""
        if obj.spec is None and not obj.is_deleting:
            raise Stalled("InvalidSpec", obj.problem)
        try:
            login = await self._login(ctx)
            with self.per_host.slot(login.host, obj.key):
                resources, types = await self._observe(ctx, login)
                if obj.is_deleting:
                    return await self._finalize(resources)
                return await self._apply(resources, types)
        except OpenStackError as error:
            raise verdict_on(error, ctx, "Cannot read the cloud") from None

    async def _login(self, ctx: OpenStackContext) -> Login:
        obj = ctx.obj
        data = await self._caches.secrets.read(obj.secret, to_clean_up=obj.is_deleting)
        if data is None:
            message = (
                f"There is no Secret {obj.identity.name} with a clouds.yaml in this namespace."
            )
            raise ctx.waiting("CredentialsNotFound", message, age=inf)
        return logins.read(data, cloud=obj.identity.cloud_name, region=obj.region)

    async def _observe(
        self, ctx: OpenStackContext, login: Login
    ) -> tuple[ResourceManager, list[ResourceType]]:
        """Read the object's resources. Also return the types that it has or is about to have."""
        obj, installation = ctx.obj, ctx.settings.cluster_name
        cloud = self._clouds.open(login)
        project = await cloud.project()
        if obj.spec and obj.spec.tenant_id not in (None, project):
            raise Stalled(
                "WrongProject", f"The credentials are for the project {project}, not spec.tenantId."
            )
        # Elsewhere nothing would be found, and all would be made again or left behind.
        place = f"{installation} {project} {login.region or ''}".strip()
        if (obj.status.types or obj.status.resources) and obj.status.project not in ("", place):
            raise Stalled(
                "WrongProject",
                f"Its resources are in ({obj.status.project}), but the cluster name, project and "
                f"region are now ({place}). Put that back, or delete it with the policy Retain.",
            )
        marker = Marker(installation, obj.resource.kind, *obj.key, obj.uid)
        resources = ResourceManager(ctx, cloud, project, marker, self._indexes)

        planned = self._kind.plan(obj.key.name, obj.spec) if obj.spec else {}
        recorded = {*obj.status.types, *(each.type for each in obj.status.resources.values())}
        wanted = () if obj.is_deleting else planned
        known = [t for t in self._kind.types if t in wanted or t.name in recorded]
        # The finalizer says that it may have made something, and the status does not say what.
        is_unknown = FINALIZER in obj.finalizers and not obj.status.types
        await resources.observe(known, planned, if_offered=self._kind.types if is_unknown else ())
        if not obj.status.project and resources.owned.misses_all_recorded():
            raise Stalled(
                "WrongProject",
                "Its status has lost the project, and none of the resources that it records is in "
                f"({place}). Correct the credentials, or delete it with the policy Retain.",
            )
        ctx.note(project=place)
        return resources, [t for t in self._kind.types if t in known or resources.owned.of_type(t)]

    async def _apply(self, resources: ResourceManager, types: list[ResourceType]) -> str:
        ctx, spec = resources.ctx, resources.ctx.obj.spec
        resources.owned.claim()
        # The finalizer and the record of where to look come first: no write may outrun them.
        ctx.note(types=[type_.name for type_ in types])
        await ctx.add_finalizer()
        if (ctx.status.project, ctx.status.types) != (
            ctx.obj.status.project,
            ctx.obj.status.types,
        ):
            await ctx.patch_status()
        with ctx.continue_on_error():
            await resources.remove_twins()
        return await self._kind.apply(spec, resources, Lookups(resources, self._caches))

    async def _finalize(self, resources: ResourceManager) -> str:
        ctx = resources.ctx
        resources.owned.disown_namesakes()
        await resources.remove_twins()
        await self._kind.cleanup(ctx.obj.spec, resources)
        await ctx.remove_finalizer()
        return ""
