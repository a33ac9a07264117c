"""Puts the area together."""

from ebbtide.reconcilers.addons import models
from ebbtide.reconcilers.addons.caches import FLEET_LEASE, Caches
from ebbtide.reconcilers.addons.charts import Charts
from ebbtide.reconcilers.addons.groups import GroupReconciler
from ebbtide.reconcilers.addons.helmops import HelmOpReconciler
from ebbtide.reconcilers.addons.models import GROUPS, HELMOPS
from ebbtide.reconcilers.addons.operations import PHASES
from ebbtide.reconcilers.addons.options import LONGEST_TIMEOUT
from ebbtide.reconcilers.addons.references import TO_READ
from ebbtide.reconcilers.addons.release_models import RELEASES, AddonRelease
from ebbtide.reconcilers.addons.releases import ReleaseReconciler
from ebbtide.reconcilers.addons.settings import AddonSettings
from ebbtide.reconcilers.clients.clusterapi import CLASSES, CLUSTERS
from ebbtide.reconcilers.framework.api.permissions import WATCH, Permission, to_reconcile
from ebbtide.reconcilers.framework.reconcile.children import SECRETS
from ebbtide.reconcilers.framework.reconcile.predecessor import to_notice
from ebbtide.reconcilers.framework.runtime.concurrency import WORKERS
from ebbtide.reconcilers.framework.runtime.controller import Area, Controller, ManagerContext
from ebbtide.reconcilers.framework.runtime.events import TO_RECORD
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.kinds import CONFIG_MAPS

_BACKOFF = Backoff(0.1, 30)


def _controllers(manager: ManagerContext, settings: AddonSettings) -> list[Controller]:
    caches, charts = Caches(manager, settings.addons_poll_period), Charts(manager, settings)
    of_helm_ops = HelmOpReconciler(manager, settings, caches, charts)
    of_releases = ReleaseReconciler(manager, settings, caches, charts)
    return [
        Controller(
            name="addons-helmops",
            reconciler=of_helm_ops,
            primary=[caches.helm_ops],
            needs=manager.informers,
            limits=[of_helm_ops.per_namespace],
            on_shard_change=of_helm_ops.forget,
            watches=caches.helm_op_watches(),
            workers=WORKERS,
            backoff=_BACKOFF,
            deadline=900,  # Rendering waits for its turn at Helm, like an install.
        ),
        Controller(
            name="addons-addonreleases",
            reconciler=of_releases,
            primary=[caches.releases],
            needs=manager.informers,
            limits=of_releases.limits,
            on_shard_change=of_releases.forget,
            watches=caches.release_watches(),
            workers=of_releases.workers,
            backoff=_BACKOFF,
            deadline=2 * PHASES * LONGEST_TIMEOUT,  # Each request and run has its own limit.
        ),
        Controller(
            name="addons-clustergroups",
            reconciler=GroupReconciler(manager, caches),
            primary=[caches.groups],
            needs=manager.informers,
            watches=caches.group_watches(),
            workers=2,
            backoff=_BACKOFF,
        ),
    ]


AREA = Area(
    name="addons",
    kinds=[models.HelmOp, models.ClusterGroup, AddonRelease],
    settings=AddonSettings,
    controllers=_controllers,
    permissions=[
        *to_reconcile(HELMOPS),
        *to_reconcile(GROUPS),
        *to_reconcile(RELEASES),
        Permission(RELEASES, ("create", "delete")),
        *(Permission(each, WATCH) for each in (CLUSTERS, CLASSES)),
        *(Permission(each, ("get",)) for each in (SECRETS, CONFIG_MAPS)),
        *TO_READ,
        TO_RECORD,
        to_notice(FLEET_LEASE),
    ],
    # Whoever writes these is the administrator of every Cluster in the namespace.
    for_trusted_editors=[HELMOPS, GROUPS],
)
