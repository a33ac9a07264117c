"""This module creates the area's informers and controllers."""

from datetime import timedelta
from typing import Any

from ebbtide.reconcilers.clients.openstack.clouds import Clouds
from ebbtide.reconcilers.framework.runtime.concurrency import WORKERS
from ebbtide.reconcilers.framework.runtime.controller import Controller
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.openstack.controllers.reconciler import OpenStackReconciler
from ebbtide.reconcilers.openstack.engine.caches import OpenStackCaches
from ebbtide.reconcilers.openstack.engine.index import ProjectIndexes
from ebbtide.reconcilers.openstack.engine.kind import OpenStackKind
from ebbtide.reconcilers.openstack.kinds.catalog import KINDS, MODELS
from ebbtide.reconcilers.openstack.settings import OpenStackSettings
from ebbtide.watchers.backoff import Backoff


def controllers(manager: ManagerContext, settings: OpenStackSettings) -> list[Controller]:
    clouds = Clouds.of(manager, settings)
    caches = OpenStackCaches(manager, MODELS)
    indexes = ProjectIndexes(max_age=timedelta(seconds=settings.openstack_resync_period))

    def controller(kind: OpenStackKind[Any, Any]) -> Controller:
        reconciler = OpenStackReconciler(manager, settings, caches, clouds, indexes, kind)
        return reconciler.controller(
            *caches.watches(kind.model.resource.kind, kind.referenced_kinds),
            workers=WORKERS,
            limits=[reconciler.per_host],
            backoff=Backoff(0.25, 30),
            deadline=300,  # One reconcile may create a hundred servers.
        )

    return [*map(controller, KINDS), caches.secrets.controller()]
