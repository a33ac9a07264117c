"""This module creates the area's informers and controllers."""

from datetime import timedelta

from ebbtide.reconcilers.clients.openstack.clouds import Clouds
from ebbtide.reconcilers.framework.runtime.concurrency import WORKERS
from ebbtide.reconcilers.framework.runtime.controller import Controller
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.openstack.controllers.reconciler import OpenStackReconciler
from ebbtide.reconcilers.openstack.engine.caches import OpenStackCaches
from ebbtide.reconcilers.openstack.engine.index import ProjectIndexes
from ebbtide.reconcilers.openstack.kinds.catalog import KINDS, MODELS
from ebbtide.reconcilers.openstack.settings import OpenStackSettings
from ebbtide.watchers.backoff import Backoff


def controllers(manager: ManagerContext, settings: OpenStackSettings) -> list[Controller]:
    clouds = Clouds.of(manager, settings)
    caches = OpenStackCaches(manager, MODELS)
    indexes = ProjectIndexes(max_age=timedelta(seconds=settings.openstack_resync_period))
    reconcilers = [
        OpenStackReconciler(manager, settings, caches, clouds, indexes, kind) for kind in KINDS
    ]
    resources = [
        Controller(
            name=f"openstack-{kind.model.resource.plural}",
            reconciler=reconciler,
            needs=manager.informers,
            limits=[reconciler.per_host],
            primary=[caches.objects[kind.model.resource.kind]],
            watches=caches.watches(kind.model.resource.kind, kind.follows),
            workers=WORKERS,
            backoff=Backoff(0.25, 30),
            deadline=300,  # One pass may create a hundred servers.
        )
        for kind, reconciler in zip(KINDS, reconcilers, strict=True)
    ]
    return [*resources, caches.secrets.controller()]
