"""This module creates the area's informers and controllers."""

from datetime import timedelta
from typing import Any

from ebbtide.reconcilers.clients.openstack.clouds import Clouds
from ebbtide.reconcilers.framework.reconcile.credentials import read_secret
from ebbtide.reconcilers.framework.runtime.concurrency import WORKERS
from ebbtide.reconcilers.framework.runtime.controller import Controller, Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.openstack.api.objects import secret_of
from ebbtide.reconcilers.openstack.controllers.reconciler import OpenStackReconciler
from ebbtide.reconcilers.openstack.engine.caches import OpenStackCaches
from ebbtide.reconcilers.openstack.engine.index import ProjectIndexes
from ebbtide.reconcilers.openstack.engine.kind import OpenStackKind
from ebbtide.reconcilers.openstack.kinds.catalog import KINDS, MODELS
from ebbtide.reconcilers.openstack.settings import OpenStackSettings
from ebbtide.reconcilers.openstack.sleep_targets.cloud import OpenStackTargetCloud, SecretReader
from ebbtide.reconcilers.openstack.sleep_targets.kinds import TARGET_KINDS
from ebbtide.reconcilers.power.targets.setup import TargetCaches
from ebbtide.watchers.backoff import Backoff


def controllers(manager: ManagerContext, settings: OpenStackSettings) -> list[Controller]:
    clouds = Clouds.of(manager, settings)
    targets = TargetCaches(manager, TARGET_KINDS, index=lambda target: [secret_of(target)])

    def targets_controller(read: SecretReader, *watches: Watch[Any]) -> Controller:
        return targets.controller(
            OpenStackTargetCloud(clouds, settings.cluster_name, read),
            *watches,
            poll_period=settings.openstack_poll_period,
            resync_period=settings.openstack_resync_period,
        )

    if manager.dry_run:
        return [targets_controller(lambda key, _: read_secret(manager.client, key))]
    caches = OpenStackCaches(manager, MODELS, targets.targets)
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

    secrets = caches.secrets
    sleep_targets = targets_controller(
        lambda key, to_wake: secrets.read(key, to_clean_up=to_wake),
        secrets.rotations(targets.targets),
    )
    return [*map(controller, KINDS), sleep_targets, secrets.controller()]
