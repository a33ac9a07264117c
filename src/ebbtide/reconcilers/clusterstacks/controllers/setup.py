"""This module creates the area's informers and controllers."""

import asyncio
from collections.abc import Sequence
from typing import Any

from ebbtide.reconcilers.clients.web import Web
from ebbtide.reconcilers.clusterstacks.controllers.base import ClusterStackBaseReconciler
from ebbtide.reconcilers.clusterstacks.controllers.caches import (
    ProviderCaches,
    StackCaches,
)
from ebbtide.reconcilers.clusterstacks.controllers.node_image import NodeImageReconciler
from ebbtide.reconcilers.clusterstacks.controllers.provider_release import ProviderReleaseReconciler
from ebbtide.reconcilers.clusterstacks.controllers.release import ClusterStackReleaseReconciler
from ebbtide.reconcilers.clusterstacks.controllers.stack import ClusterStackReconciler
from ebbtide.reconcilers.clusterstacks.releases.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.runtime.concurrency import WORKERS, ConcurrencyLimit
from ebbtide.reconcilers.framework.runtime.controller import Controller, Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.informer import Informer


def _controller(
    reconciler: ClusterStackBaseReconciler[Any, Any],
    watches: Sequence[Watch[Any]],
    needs: Sequence[Informer[Any]],
    tasks: asyncio.TaskGroup | None = None,
    limits: Sequence[ConcurrencyLimit] = (),
) -> Controller:
    return Controller(
        name=f"clusterstacks-{reconciler.informer.resource.plural}",
        reconciler=reconciler,
        primary=[reconciler.informer],
        needs=needs,
        watches=watches,
        limits=limits,
        backoff=Backoff(0.25, 30),
        deadline=300,  # It may wait for another's download before its own.
        workers=WORKERS,
        tasks=tasks or asyncio.TaskGroup(),
    )


def controllers(manager: ManagerContext, settings: ClusterStackSettings) -> list[Controller]:
    downloads = Downloads(settings, Web.of(manager))
    provider = ProviderCaches(manager, holds_secrets=settings.delete_unused_images)
    of_provider, tasks = list(manager.informers), asyncio.TaskGroup()
    of_provider_releases = ProviderReleaseReconciler(manager, settings, provider, downloads)
    of_images = NodeImageReconciler(manager, settings, provider, downloads, tasks)
    controllers = [
        _controller(of_provider_releases, provider.release_watches(), of_provider),
        _controller(of_images, provider.image_watches(), of_provider, tasks, [of_images.per_host]),
        provider.secrets.controller(),
    ]
    if not settings.provider_only:
        caches = StackCaches(manager, provider)
        of_stacks = ClusterStackReconciler(manager, settings, caches, downloads)
        of_releases = ClusterStackReleaseReconciler(manager, settings, caches, downloads)
        controllers += [
            _controller(of_stacks, caches.stack_watches(), manager.informers),
            _controller(of_releases, caches.release_watches(), manager.informers),
        ]
    return controllers
