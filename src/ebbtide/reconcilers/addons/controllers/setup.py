"""This module builds the area's controllers."""

from ebbtide.reconcilers.addons.addonrelease.reconciler import AddonReleaseReconciler
from ebbtide.reconcilers.addons.api.options import LONGEST_TIMEOUT
from ebbtide.reconcilers.addons.cache import watches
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
    caches = AddonCaches(manager)
    charts = ChartStore(
        manager,
        Helm.of(manager, settings),
        hosts=settings.chart_hosts,
        backoff=Backoff(settings.addons_poll_period, settings.addons_resync_period),
    )
    helm_ops = HelmOpReconciler(manager, settings, caches, charts)
    releases = AddonReleaseReconciler(manager, settings, caches, charts)
    delay = settings.addons_poll_period / 2
    return [
        helm_ops.controller(
            *watches.for_helm_ops(caches, delay=delay),
            workers=WORKERS,
            limits=[helm_ops.per_namespace],
            backoff=_BACKOFF,
            deadline=900,  # Rendering waits for its turn at Helm, like an install.
        ),
        releases.controller(
            *watches.for_addon_releases(caches),
            workers=releases.workers,
            limits=releases.limits,
            backoff=_BACKOFF,
            deadline=2 * PHASES * LONGEST_TIMEOUT,  # Each request and run has its own limit.
        ),
        ClusterGroupReconciler(manager, caches).controller(
            *watches.for_cluster_groups(caches, delay=delay), workers=2, backoff=_BACKOFF
        ),
    ]
