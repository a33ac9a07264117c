"""Brings one object's resources to the state that it asks for, whatever its kind."""

from functools import partial
from math import inf
from typing import Any

from ebbtide.reconcilers.clients.openstack import logins
from ebbtide.reconcilers.clients.openstack.clouds import Clouds
from ebbtide.reconcilers.clients.openstack.errors import OpenStackError
from ebbtide.reconcilers.clients.openstack.logins import Login
from ebbtide.reconcilers.core.concurrency import ConcurrencyLimit
from ebbtide.reconcilers.core.contract import Context, Requeue
from ebbtide.reconcilers.core.markers import Marker
from ebbtide.reconcilers.core.verdicts import Blocked
from ebbtide.reconcilers.core.visit import FINALIZER
from ebbtide.reconcilers.openstack.caches import Caches
from ebbtide.reconcilers.openstack.estate import Estate, verdict_on
from ebbtide.reconcilers.openstack.kind import Kind
from ebbtide.reconcilers.openstack.lookups import Lookups
from ebbtide.reconcilers.openstack.objects import OpenStackVisit
from ebbtide.reconcilers.openstack.settings import OpenStackFlags
from ebbtide.watchers.backoff import jittered
from ebbtide.watchers.resources import Key


class OpenStackReconciler:
    def __init__(
        self,
        context: Context,
        flags: OpenStackFlags,
        caches: Caches,
        clouds: Clouds,
        kind: Kind[Any],
    ) -> None:
        self._caches = caches
        self._clouds = clouds
        self._kind = kind
        self._informer = caches.objects[kind.model.resource.kind]
        self._visit = partial(
            OpenStackVisit, context, self._informer, flags=flags, area=caches.objects.values()
        )
        self.per_host = ConcurrencyLimit()

    async def reconcile(self, key: Key) -> Requeue | None:
        obj = self._informer.store.get(key)
        if obj is None or (obj.is_deleting and FINALIZER not in obj.finalizers):
            return None
        visit = self._visit(obj)
        visit.look_again(jittered(visit.flags.openstack_resync_period, 0.1))
        return await visit.run(partial(self._work, visit))

    async def _work(self, visit: OpenStackVisit) -> str:
        obj = visit.obj
        if obj.is_deleting and (obj.deletion_policy == "Retain" or not obj.status.types):
            await visit.release()
            return ""
        if obj.spec is None and not obj.is_deleting:
            raise Blocked("InvalidSpec", obj.problem)
        try:
            login = await self._login(visit)
            with self.per_host.slot(login.host, obj.key):
                estate = await self._enter(visit, login)
                return await (self._finalize if obj.is_deleting else self._converge)(estate)
        except OpenStackError as error:
            raise verdict_on(error, visit, "Cannot read the cloud") from None

    async def _login(self, visit: OpenStackVisit) -> Login:
        obj = visit.obj
        data = await self._caches.secrets.read(obj.secret, to_clean_up=obj.is_deleting)
        if data is None:
            message = (
                f"There is no Secret {obj.identity.name} with a clouds.yaml in this namespace."
            )
            raise visit.waiting("CredentialsNotFound", message, age=inf)
        return logins.read(data, cloud=obj.identity.cloud_name, region=obj.region)

    async def _enter(self, visit: OpenStackVisit, login: Login) -> Estate:
        obj, installation = visit.obj, visit.flags.cluster_name
        cloud = self._clouds.open(login)
        project = await cloud.project()
        if obj.spec and obj.spec.tenant_id not in (None, project):
            raise Blocked(
                "WrongProject", f"The credentials are for the project {project}, not spec.tenantId."
            )
        # Elsewhere nothing would be found, and all would be made again or left behind.
        place = f"{installation} {project} {login.region or ''}".strip()
        if obj.status.types and obj.status.project != place:  # Without types it has made nothing.
            raise Blocked(
                "WrongProject",
                f"Its resources are in ({obj.status.project}), but the cluster name, project and "
                f"region are now ({place}). Put that back, or delete it with the policy Retain.",
            )
        visit.note(project=place)
        return Estate(
            visit, cloud, project, Marker(installation, obj.resource.kind, *obj.key, obj.uid)
        )

    async def _converge(self, estate: Estate) -> str:
        visit, spec = estate.visit, estate.visit.obj.spec
        planned = self._kind.plan(visit.obj.key.name, spec)
        types = [t for t in self._kind.types if t in planned or t.name in visit.status.types]
        await estate.observe(types)
        estate.holdings.claim()
        # The finalizer and the record of where to look come first: no write may outrun them.
        visit.note(types=[type_.name for type_ in types])
        await visit.hold()
        if (visit.status.project, visit.status.types) != (
            visit.obj.status.project,
            visit.obj.status.types,
        ):
            await visit.save()
        with visit.carrying_on():
            await estate.remove_twins()
        return await self._kind.converge(spec, estate, Lookups(estate, self._caches))

    async def _finalize(self, estate: Estate) -> str:
        visit = estate.visit
        await estate.observe(t for t in self._kind.types if t.name in visit.status.types)
        estate.holdings.disown_namesakes()
        await estate.remove_twins()
        await self._kind.tear_down(visit.obj.spec, estate)
        await visit.release()
        return ""
