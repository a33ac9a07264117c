"""Puts the area together."""

import asyncio

from ebbtide.reconcilers.framework.api.permissions import (
    WATCH,
    WATCH_AND_PATCH,
    Permission,
    to_reconcile,
)
from ebbtide.reconcilers.framework.reconcile.predecessor import to_notice
from ebbtide.reconcilers.framework.runtime.controller import Area, Controller, ManagerContext, edits
from ebbtide.reconcilers.framework.runtime.events import TO_RECORD
from ebbtide.reconcilers.schedules import fluxdeletions
from ebbtide.reconcilers.schedules.autoscalers import AUTOSCALERS, SCALED_OBJECTS
from ebbtide.reconcilers.schedules.budgets import BUDGETS
from ebbtide.reconcilers.schedules.caches import LIGHTSOUT_LEASE, Caches
from ebbtide.reconcilers.schedules.calendars.models import CALENDARS, HolidayCalendar
from ebbtide.reconcilers.schedules.calendars.reconciler import CalendarReconciler
from ebbtide.reconcilers.schedules.dry_run import DryRun
from ebbtide.reconcilers.schedules.gitops import GITOPS_KINDS
from ebbtide.reconcilers.schedules.giveback import FieldOwnerReconciler
from ebbtide.reconcilers.schedules.metrics import Metrics
from ebbtide.reconcilers.schedules.models import (
    CLUSTER_SCHEDULES,
    NAMESPACE_SCHEDULES,
    LightsOutNamespaceSchedule,
    LightsOutSchedule,
)
from ebbtide.reconcilers.schedules.overrides.models import OVERRIDES, SleepOverride
from ebbtide.reconcilers.schedules.overrides.reconciler import OverrideReconciler
from ebbtide.reconcilers.schedules.reconciler import ScheduleReconciler
from ebbtide.reconcilers.schedules.settings import ScheduleSettings
from ebbtide.reconcilers.schedules.switches import CRON_JOBS
from ebbtide.reconcilers.schedules.workloads import WORKLOAD_KINDS
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.kinds import CONFIG_MAPS, PODS
from ebbtide.watchers.namespaces import NAMESPACES, Namespace
from ebbtide.watchers.resources import Key


def _controllers(manager: ManagerContext, settings: ScheduleSettings) -> list[Controller]:
    caches, tasks = Caches(manager, settings), asyncio.TaskGroup()
    metrics = Metrics(manager.registry, manager.clock)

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
        watches=caches.watches()
        + ([] if manager.dry_run else fluxdeletions.watches(manager, caches)),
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


_SCALED = (*WORKLOAD_KINDS, AUTOSCALERS, SCALED_OBJECTS, *GITOPS_KINDS)


AREA = Area(
    name="schedules",
    kinds=[LightsOutSchedule, LightsOutNamespaceSchedule, SleepOverride, HolidayCalendar],
    settings=ScheduleSettings,
    controllers=_controllers,
    can_dry_run=True,
    permissions=[
        *to_reconcile(CLUSTER_SCHEDULES),
        *to_reconcile(NAMESPACE_SCHEDULES),
        *to_reconcile(OVERRIDES),
        *to_reconcile(CALENDARS),
        Permission(NAMESPACES, WATCH),
        Permission(PODS, ("list",)),
        Permission(BUDGETS, WATCH),
        Permission(CRON_JOBS, ("patch",), "status"),
        *(Permission(kind, WATCH_AND_PATCH) for kind in _SCALED),
        to_notice(LIGHTSOUT_LEASE),
        TO_RECORD,
    ],
    permissions_at_home=[Permission(CONFIG_MAPS, ("get",))],
    verbs_on_sleeping_kinds=WATCH_AND_PATCH,
    for_editors=[OVERRIDES],
    # One of these takes its namespace out of every cluster schedule.
    for_trusted_editors=[NAMESPACE_SCHEDULES],
)
