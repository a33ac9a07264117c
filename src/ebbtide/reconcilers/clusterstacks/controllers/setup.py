"""This module builds the area's controllers from its caches and reconcilers."""

import asyncio
from typing import Any

from ebbtide.reconcilers.clients.web import Web
from ebbtide.reconcilers.clusterstacks.controllers.caches import ProviderCaches, StackCaches
from ebbtide.reconcilers.clusterstacks.controllers.node_image import NodeImageReconciler
from ebbtide.reconcilers.clusterstacks.controllers.provider_release import ProviderReleaseReconciler
from ebbtide.reconcilers.clusterstacks.controllers.release import ClusterStackReleaseReconciler
from ebbtide.reconcilers.clusterstacks.controllers.stack import ClusterStackReconciler
from ebbtide.reconcilers.clusterstacks.releases.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.runtime.concurrency import WORKERS
from ebbtide.reconcilers.framework.runtime.controller import Controller
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.backoff import Backoff

BACKOFF = Backoff(0.25, 30)
#: A reconcile may wait for another one's download before it starts its own.
DEADLINE = 300.0


def controllers(manager: ManagerContext, settings: ClusterStackSettings) -> list[Controller]:
    """Return the provider's controllers, and the other two unless --provider-only is given."""
    downloads, transfers = Downloads(settings, Web.of(manager)), asyncio.TaskGroup()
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

    caches = StackCaches(manager, provider)
    stacks = ClusterStackReconciler(manager, settings, caches, downloads)
    releases = ClusterStackReleaseReconciler(manager, settings, caches, downloads)
    return [
        *of_provider,
        stacks.controller(*caches.stack_watches(), **options),
        releases.controller(*caches.release_watches(), **options),
    ]
