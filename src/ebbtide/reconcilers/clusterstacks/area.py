"""Puts the area together."""

import asyncio
from collections.abc import Sequence
from typing import Any

from ebbtide.reconcilers.clients.clusterapi import CLASSES, CLUSTERS
from ebbtide.reconcilers.clients.web import Web
from ebbtide.reconcilers.clusterstacks import models, provider_models
from ebbtide.reconcilers.clusterstacks.caches import (
    OPERATOR_LEASE,
    PROVIDER_LEASE,
    ProviderCaches,
    StackCaches,
)
from ebbtide.reconcilers.clusterstacks.classes import ALLOWED
from ebbtide.reconcilers.clusterstacks.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.images import NodeImageReconciler
from ebbtide.reconcilers.clusterstacks.models import RELEASES, STACKS
from ebbtide.reconcilers.clusterstacks.provider import ProviderReleaseReconciler
from ebbtide.reconcilers.clusterstacks.provider_models import (
    NODE_IMAGES,
    PROVIDER_RELEASES,
    TEMPLATES,
)
from ebbtide.reconcilers.clusterstacks.releases import ReleaseReconciler
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.clusterstacks.stacks import ClusterStackReconciler
from ebbtide.reconcilers.clusterstacks.visit import StackReconciler
from ebbtide.reconcilers.framework.api.permissions import WATCH, Permission, to_reconcile
from ebbtide.reconcilers.framework.reconcile.credentials import TO_HOLD
from ebbtide.reconcilers.framework.reconcile.predecessor import to_notice
from ebbtide.reconcilers.framework.runtime.concurrency import WORKERS, ConcurrencyLimit
from ebbtide.reconcilers.framework.runtime.controller import Area, Controller, ManagerContext, Watch
from ebbtide.reconcilers.framework.runtime.events import TO_RECORD
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.informer import Informer


def _controller(
    reconciler: StackReconciler[Any, Any],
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


def _controllers(manager: ManagerContext, settings: ClusterStackSettings) -> list[Controller]:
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
        of_releases = ReleaseReconciler(manager, settings, caches, downloads)
        controllers += [
            _controller(of_stacks, caches.stack_watches(), manager.informers),
            _controller(of_releases, caches.release_watches(), manager.informers),
        ]
    return controllers


_AS_PROVIDER = [
    *to_reconcile(PROVIDER_RELEASES),
    *to_reconcile(NODE_IMAGES),
    Permission(NODE_IMAGES, ("create", "delete")),
    TO_HOLD,
    TO_RECORD,
    to_notice(PROVIDER_LEASE),
]

AREA = Area(
    name="clusterstacks",
    kinds=[
        models.ClusterStack,
        models.ClusterStackRelease,
        provider_models.OpenStackClusterStackReleaseTemplate,
        provider_models.OpenStackClusterStackRelease,
        provider_models.OpenStackNodeImageRelease,
    ],
    settings=ClusterStackSettings,
    controllers=_controllers,
    permissions=[
        *_AS_PROVIDER,
        *to_reconcile(STACKS),
        *to_reconcile(RELEASES),
        *(Permission(each, ("create", "delete")) for each in (RELEASES, PROVIDER_RELEASES)),
        *(Permission(each, WATCH) for each in (TEMPLATES, CLUSTERS, CLASSES)),
        *(Permission(each, ("get", "create", "patch", "delete")) for each in ALLOWED.values()),
        to_notice(OPERATOR_LEASE),
    ],
    permissions_if={"providerOnly": _AS_PROVIDER},
    # With these an editor has ClusterClasses written, which their own role may not allow.
    for_trusted_editors=[STACKS, RELEASES, TEMPLATES, PROVIDER_RELEASES, NODE_IMAGES],
)
