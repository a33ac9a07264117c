"""This module builds the area's controllers from its caches and reconcilers."""

import asyncio
from contextlib import closing
from typing import Any

from ebbtide.reconcilers.clients.web import Web
from ebbtide.reconcilers.clusterstacks.controllers.addon import ClusterAddonReconciler
from ebbtide.reconcilers.clusterstacks.controllers.caches import (
    AddonCaches,
    ProviderCaches,
    StackCaches,
)
from ebbtide.reconcilers.clusterstacks.controllers.cluster import ClusterReconciler
from ebbtide.reconcilers.clusterstacks.controllers.node_image import NodeImageReconciler
from ebbtide.reconcilers.clusterstacks.controllers.provider_release import ProviderReleaseReconciler
from ebbtide.reconcilers.clusterstacks.controllers.release import ClusterStackReleaseReconciler
from ebbtide.reconcilers.clusterstacks.controllers.stack import ClusterStackReconciler
from ebbtide.reconcilers.clusterstacks.releases.addons import AddonReader
from ebbtide.reconcilers.clusterstacks.releases.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.runtime.concurrency import WORKERS
from ebbtide.reconcilers.framework.runtime.controller import Controller
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.backoff import Backoff

BACKOFF = Backoff(0.25, 30)
#: A reconcile may wait for another one's download before it starts its own.
DEADLINE = 300.0
#: Each of a cluster's stages may wait for its turn at Helm behind those of many other clusters.
ADDON_DEADLINE = 1800.0
#: After a restart, each cluster that is down holds one of these workers until its probe times out.
ADDON_WORKERS = 128


def controllers(manager: ManagerContext, settings: ClusterStackSettings) -> list[Controller]:
    """Return the provider's controllers, and those of the other kinds that are switched on."""
    reader = manager.exit_stack.enter_context(closing(AddonReader()))
    downloads, transfers = Downloads(settings, Web.of(manager), reader), asyncio.TaskGroup()
    options: dict[str, Any] = {"workers": WORKERS, "backoff": BACKOFF, "deadline": DEADLINE}

    provider = ProviderCaches(manager, deletes_images=settings.delete_unused_images)
    # The provider's controllers do not wait for the informers that are created further down.
    needs = list(manager.informers)
    provider_releases = ProviderReleaseReconciler(manager, settings, provider, downloads)
    images = NodeImageReconciler(manager, settings, provider, downloads, transfers)
    of_provider = [
        provider_releases.controller(*provider.release_watches(), needs=needs, **options),
        images.controller(
            *provider.image_watches(),
            needs=needs,
            limits=[images.per_host],
            tasks=transfers,
            **options,
        ),
        provider.secrets.controller(),
    ]
    if settings.provider_only:
        return of_provider

    caches = StackCaches(manager, provider, with_addons=settings.cluster_addons)
    stacks = ClusterStackReconciler(manager, settings, caches, downloads)
    releases = ClusterStackReleaseReconciler(manager, settings, caches, downloads)
    return [
        *of_provider,
        stacks.controller(*caches.stack_watches(), **options),
        releases.controller(*caches.release_watches(), **options),
        *_of_addons(manager, settings, caches, downloads),
    ]


def _of_addons(
    manager: ManagerContext,
    settings: ClusterStackSettings,
    stacks: StackCaches,
    downloads: Downloads,
) -> list[Controller]:
    if stacks.addons is None:
        return []
    caches = AddonCaches(stacks.addons, stacks)
    addons = ClusterAddonReconciler(manager, settings, caches, downloads)
    return [
        Controller(
            name=f"{manager.area}-clusters",
            reconciler=ClusterReconciler(manager, caches),
            needs=manager.informers,
            watches=caches.cluster_watches(),
            workers=4,
            backoff=BACKOFF,
        ),
        addons.controller(
            *caches.addon_watches(),
            workers=ADDON_WORKERS,
            limits=[addons.connections.probing],
            backoff=BACKOFF,
            deadline=ADDON_DEADLINE,
        ),
    ]
