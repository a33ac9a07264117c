"""This module creates the area's informers and controllers."""

import asyncio

from ebbtide.reconcilers.framework.reconcile.legacy import edits
from ebbtide.reconcilers.framework.runtime.controller import Controller
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.controllers import deletions
from ebbtide.reconcilers.schedules.controllers.caches import ScheduleCaches
from ebbtide.reconcilers.schedules.controllers.calendars import CalendarReconciler
from ebbtide.reconcilers.schedules.controllers.dry_run import DryRun
from ebbtide.reconcilers.schedules.controllers.overrides import OverrideReconciler
from ebbtide.reconcilers.schedules.controllers.schedules import ScheduleReconciler
from ebbtide.reconcilers.schedules.execution.giveback import FieldOwnerReconciler
from ebbtide.reconcilers.schedules.reporting.metrics import ScheduleMetrics
from ebbtide.reconcilers.schedules.settings import ScheduleSettings
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.namespaces import Namespace
from ebbtide.watchers.resources import Key


def controllers(manager: ManagerContext, settings: ScheduleSettings) -> list[Controller]:
    caches, tasks = ScheduleCaches(manager, settings), asyncio.TaskGroup()
    metrics = ScheduleMetrics(manager.registry, manager.clock)

    def forget_deleted(old: Namespace | None, new: Namespace | None) -> None:
        if old and not new:
            metrics.forget_namespace(old.key.name)

    caches.namespaces.subscribe(forget_deleted)
    reconciler = (
        DryRun(manager, caches)
        if manager.dry_run
        else ScheduleReconciler(manager, caches, metrics, tasks)
    )
    # One controller serves both kinds: a key with no namespace names a LightsOutSchedule.
    controller = Controller(
        name="schedules",
        reconciler=reconciler,
        primary=caches.schedules,
        on_shard_change=reconciler.forget,
        needs=manager.informers,
        watches=caches.watches() + ([] if manager.dry_run else deletions.watches(manager, caches)),
        workers=16,
        # The limit is low because a wake-up may be waiting behind the error.
        backoff=Backoff(0.005, 15),
        tasks=tasks,
    )
    if manager.dry_run:
        return [controller]
    calendars = Controller(
        name="schedules-holidaycalendars",
        reconciler=CalendarReconciler(manager, caches.calendars),
        primary=[caches.calendars],
        needs=[caches.calendars],
        watches=[edits(caches.calendars)],
        workers=1,
        backoff=Backoff(0.05, 30),
    )
    overrides = Controller(
        name="schedules-sleepoverrides",
        reconciler=OverrideReconciler(manager, caches),
        primary=[caches.overrides],
        key_of=lambda override: Key(override.key.namespace, ""),
        needs=manager.informers,
        watches=caches.override_watches(),
        workers=4,
        backoff=Backoff(0.05, 30),
    )
    of_field_owners = FieldOwnerReconciler(manager, caches)
    field_owners = Controller(
        name="schedules-fieldowners",
        reconciler=of_field_owners,
        needs=manager.informers,
        watches=of_field_owners.watches(),
        workers=2,
        backoff=Backoff(0.5, 60),
    )
    return [controller, calendars, overrides, field_owners]
