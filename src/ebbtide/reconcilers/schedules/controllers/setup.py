"""This module creates the area's informers and controllers."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter

from ebbtide.reconcilers.framework.runtime import handlers
from ebbtide.reconcilers.framework.runtime.controller import Controller, Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.api.channels import CachedChannel
from ebbtide.reconcilers.schedules.api.prices import PriceList, Prices
from ebbtide.reconcilers.schedules.controllers import deletions
from ebbtide.reconcilers.schedules.controllers.caches import ScheduleCaches
from ebbtide.reconcilers.schedules.controllers.calendars import RESYNC_SECONDS, CalendarReconciler
from ebbtide.reconcilers.schedules.controllers.channels import ChannelReconciler
from ebbtide.reconcilers.schedules.controllers.dry_run import DryRun
from ebbtide.reconcilers.schedules.controllers.fieldowners import FieldOwnerReconciler
from ebbtide.reconcilers.schedules.controllers.ledgers import LedgerReconciler
from ebbtide.reconcilers.schedules.controllers.ondemand.exposure import ExposureCaches
from ebbtide.reconcilers.schedules.controllers.ondemand.slices import SliceReconciler
from ebbtide.reconcilers.schedules.controllers.ondemand.traffic import TrafficReconciler
from ebbtide.reconcilers.schedules.controllers.ondemand.wakes import OnDemandReconciler
from ebbtide.reconcilers.schedules.controllers.overrides import OverrideReconciler
from ebbtide.reconcilers.schedules.controllers.prices import PriceListReconciler
from ebbtide.reconcilers.schedules.controllers.schedules import ScheduleReconciler
from ebbtide.reconcilers.schedules.controllers.sleepstatuses import SleepStatusReconciler
from ebbtide.reconcilers.schedules.controllers.watches import ScheduleWatches
from ebbtide.reconcilers.schedules.reporting.metrics import ScheduleMetrics
from ebbtide.reconcilers.schedules.settings import ScheduleSettings
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.namespaces import Namespace
from ebbtide.watchers.resources import Key


def controllers(manager: ManagerContext, settings: ScheduleSettings) -> list[Controller]:
    caches = ScheduleCaches(manager, settings)
    if manager.dry_run:
        return [_schedules(manager, caches, None)]
    calendars = CalendarReconciler(manager, caches.calendars, resync_period=RESYNC_SECONDS)
    statuses = SleepStatusReconciler(manager, caches)
    prices = manager.informer_for(PriceList, Prices, optional=True)
    return [
        _schedules(manager, caches, statuses),
        statuses.controller(),
        calendars.controller(needs=[caches.calendars]),
        _overrides(manager, caches),
        _field_owners(manager, caches),
        *_on_demand(manager, caches, statuses, settings),
        LedgerReconciler(manager, caches, settings).controller(),
        ChannelReconciler(manager, caches, settings.portal_url).channel_controller(),
        PriceListReconciler(manager, prices).controller(needs=[prices]),
    ]


def _on_demand(
    manager: ManagerContext,
    caches: ScheduleCaches,
    statuses: SleepStatusReconciler,
    settings: ScheduleSettings,
) -> Iterator[Controller]:
    """Yield the controllers for requests and idleness. Only a feature that is on has informers."""
    traffic = None
    if settings.waker_service or settings.prometheus_url:
        exposure = ExposureCaches(manager)
        if settings.waker_service:
            yield SliceReconciler(manager, caches, exposure, statuses, settings).controller()
        if settings.prometheus_url:
            traffic = TrafficReconciler(manager, exposure, settings)
            yield traffic.controller(caches)
    # This one always runs, as it also deletes the overrides of a feature that is now off.
    activity = traffic.activity if traffic else None
    reconciler = OnDemandReconciler(manager, caches, statuses, settings, activity)
    if traffic:
        traffic.on_polled = reconciler.enqueue_all
    yield reconciler.controller()


def _schedules(
    manager: ManagerContext, caches: ScheduleCaches, statuses: SleepStatusReconciler | None
) -> Controller:
    """Return the one controller of all four kinds of schedule, which share their targets' watches.

    Without `statuses` it is a dry run.
    """
    metrics, tasks = ScheduleMetrics(manager.registry, manager.clock), asyncio.TaskGroup()

    def forget_deleted(old: Namespace | None, new: Namespace | None) -> None:
        if old and not new:
            metrics.forget_namespace(old.key.name)

    caches.namespaces.subscribe(forget_deleted)
    watches = ScheduleWatches(caches).all()
    reconciler: DryRun | ScheduleReconciler
    if statuses is None:
        reconciler = DryRun(manager, caches)
    else:
        reconciler = ScheduleReconciler(manager, caches, metrics, statuses, tasks)
        watches += [*deletions.watches(manager, caches), _channel_watch(caches)]
    return Controller(
        name="schedules",
        reconciler=reconciler,
        primary=caches.schedules,
        key_of=attrgetter("id"),
        object_of=caches.inventory.schedule,
        on_shard_change=reconciler.forget,
        on_timeout=None if isinstance(reconciler, DryRun) else reconciler.report_timeout,
        needs=caches.informers,
        watches=watches,
        workers=16,
        # The limit is low because a wake-up may be waiting behind the error.
        backoff=Backoff(0.005, 15),
        tasks=tasks,
    )


def _channel_watch(caches: ScheduleCaches) -> Watch[CachedChannel]:
    """Enqueue the policies that name a channel when it comes, goes, fails or recovers."""

    def policies(channel: CachedChannel) -> Iterator[Key]:
        for schedule in (each for informer in caches.schedules for each in informer.store):
            notify = schedule.rules.options.notify if schedule.rules else None
            if notify and notify.channel == channel.key.name:
                yield schedule.id

    def has_changed(old: CachedChannel, new: CachedChannel) -> bool:
        return old.is_stalled != new.is_stalled

    return handlers.map_objects(caches.channels, policies, when=has_changed)


def _overrides(manager: ManagerContext, caches: ScheduleCaches) -> Controller:
    reconciler = OverrideReconciler(manager, caches)
    return replace(
        reconciler.controller(workers=4, needs=caches.informers),
        key_of=lambda override: Key(override.key.namespace, ""),
        watches=reconciler.watches(),
    )


def _field_owners(manager: ManagerContext, caches: ScheduleCaches) -> Controller:
    reconciler = FieldOwnerReconciler(manager, caches)
    return Controller(
        name="schedules-fieldowners",
        reconciler=reconciler,
        needs=caches.informers,
        watches=reconciler.watches(),
        workers=2,
        backoff=Backoff(0.5, 60),
    )
