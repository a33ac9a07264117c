"""Puts the area together."""

from datetime import timedelta
from typing import Any

from ebbtide.reconcilers.clients.openstack.clouds import Clouds
from ebbtide.reconcilers.framework.api.permissions import to_reconcile
from ebbtide.reconcilers.framework.reconcile.credentials import TO_HOLD
from ebbtide.reconcilers.framework.runtime.concurrency import WORKERS
from ebbtide.reconcilers.framework.runtime.controller import Area, Controller, ManagerContext
from ebbtide.reconcilers.framework.runtime.events import TO_RECORD
from ebbtide.reconcilers.openstack.caches import Caches
from ebbtide.reconcilers.openstack.index import Indexes
from ebbtide.reconcilers.openstack.kind import Kind
from ebbtide.reconcilers.openstack.kinds.instance_set import InstanceSetKind
from ebbtide.reconcilers.openstack.kinds.load_balancer import LoadBalancerKind
from ebbtide.reconcilers.openstack.kinds.port import PortKind
from ebbtide.reconcilers.openstack.kinds.security_group import SecurityGroupKind
from ebbtide.reconcilers.openstack.kinds.volume import VolumeKind
from ebbtide.reconcilers.openstack.reconciler import OpenStackReconciler
from ebbtide.reconcilers.openstack.settings import OpenStackSettings
from ebbtide.watchers.backoff import Backoff

KINDS: tuple[Kind[Any], ...] = (
    SecurityGroupKind(),
    InstanceSetKind(),
    LoadBalancerKind(),
    PortKind(),
    VolumeKind(),
)
_MODELS = [kind.model for kind in KINDS]


def _controllers(manager: ManagerContext, settings: OpenStackSettings) -> list[Controller]:
    clouds = Clouds.of(manager, settings)
    caches = Caches(manager, _MODELS)
    indexes = Indexes(max_age=timedelta(seconds=settings.openstack_resync_period))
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


AREA = Area(
    name="openstack",
    kinds=_MODELS,
    settings=OpenStackSettings,
    controllers=_controllers,
    permissions=[
        *(each for model in _MODELS for each in to_reconcile(model.resource)),
        TO_HOLD,
        TO_RECORD,
    ],
    # They act with the namespace's own credentials, which its editors can read anyway.
    for_editors=[model.resource for model in _MODELS],
)
