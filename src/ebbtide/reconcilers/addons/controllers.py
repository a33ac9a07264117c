"""This module creates the area's informers and controllers."""

from ebbtide.reconcilers.addons.addonrelease.reconciler import AddonReleaseReconciler
from ebbtide.reconcilers.addons.api.options import LONGEST_TIMEOUT
from ebbtide.reconcilers.addons.cache.caches import AddonCaches
from ebbtide.reconcilers.addons.clustergroup.reconciler import ClusterGroupReconciler
from ebbtide.reconcilers.addons.helmop.reconciler import HelmOpReconciler
from ebbtide.reconcilers.addons.settings import AddonSettings
from ebbtide.reconcilers.framework.runtime.concurrency import WORKERS
from ebbtide.reconcilers.framework.runtime.controller import Controller
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.helm.charts.store import ChartStore
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.reconcilers.helm.releases.commands import PHASES
from ebbtide.watchers.backoff import Backoff

_BACKOFF = Backoff(0.1, 30)


def controllers(manager: ManagerContext, settings: AddonSettings) -> list[Controller]:
    caches, charts = (
        AddonCaches(manager, settings.addons_poll_period),
        ChartStore(
            manager,
            Helm.of(manager, settings),
            hosts=settings.chart_hosts,
            backoff=Backoff(settings.addons_poll_period, settings.addons_resync_period),
        ),
    )
    of_helm_ops = HelmOpReconciler(manager, settings, caches, charts)
    of_releases = AddonReleaseReconciler(manager, settings, caches, charts)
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
            reconciler=ClusterGroupReconciler(manager, caches),
            primary=[caches.groups],
            needs=manager.informers,
            watches=caches.group_watches(),
            workers=2,
            backoff=_BACKOFF,
        ),
    ]
