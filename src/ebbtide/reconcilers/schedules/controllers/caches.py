"""This module creates the area's informers, and keeps the coverage in step with them."""

from datetime import datetime, timedelta
from functools import partial
from typing import Any

import structlog

from ebbtide.reconcilers.framework.api.objects import is_edit
from ebbtide.reconcilers.framework.reconcile.predecessor import Predecessor
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.api.calendars import Calendar, HolidayCalendar
from ebbtide.reconcilers.schedules.api.channels import CachedChannel, NotificationChannel
from ebbtide.reconcilers.schedules.api.kinds import SCHEDULE_KINDS
from ebbtide.reconcilers.schedules.api.overrides import Override, SleepOverride
from ebbtide.reconcilers.schedules.api.policies import Policy
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.api.schedules import (
    LIGHTSOUT_LEASE,
)
from ebbtide.reconcilers.schedules.api.sleepstatus import SLEEP_STATUSES
from ebbtide.reconcilers.schedules.notifications.subscriptions import CachedSleepStatus
from ebbtide.reconcilers.schedules.planning.budgets import BUDGETS, DisruptionBudget
from ebbtide.reconcilers.schedules.planning.coverage import Coverage
from ebbtide.reconcilers.schedules.planning.inventory import Inventory, UnreadableKind
from ebbtide.reconcilers.schedules.planning.pods import PodSummary
from ebbtide.reconcilers.schedules.planning.stages import Phase
from ebbtide.reconcilers.schedules.planning.target import TargetKind
from ebbtide.reconcilers.schedules.settings import AllowedKind, ScheduleSettings
from ebbtide.reconcilers.schedules.targets.registry import target_kinds
from ebbtide.watchers.informer import CacheState, Informer, State
from ebbtide.watchers.namespaces import NAMESPACES, Namespace
from ebbtide.watchers.resources import Object, Resource

log = structlog.get_logger()


def _kind(resource: Resource) -> tuple[str, str]:
    """Return what identifies a kind without its version, which an informer may change."""
    return resource.group, resource.plural


class ScheduleCaches:
    """This holds the area's informers, and the inventory and the coverage that read them."""

    def __init__(self, manager: ManagerContext, settings: ScheduleSettings) -> None:
        # The policies are optional, because an upgrade need not install their CRDs.
        self.schedules = [
            manager.informer_for(
                model,
                Schedule,
                index=Schedule.index,
                optional=issubclass(model, Policy),
                fails_readiness=True,
            )
            for model in SCHEDULE_KINDS
        ]
        self.calendars = manager.informer_for(
            HolidayCalendar, Calendar, optional=True, fails_readiness=True
        )
        self.overrides = manager.informer_for(
            SleepOverride, Override, optional=True, fails_readiness=True
        )
        self.namespaces = manager.informer(NAMESPACES, Namespace.from_json)
        self.budgets = manager.informer(BUDGETS, DisruptionBudget.from_json, optional=True)
        allowed = _allowed_kinds(manager, settings)
        self.targets: dict[TargetKind, Informer[Any]] = {
            kind: manager.informer(
                kind.resource,
                kind.transform,
                index=kind.target_type.index,
                optional=not kind.is_required,
            )
            for kind in target_kinds(allowed)
        }
        self.lightsout = Predecessor(manager, name="lightsout", lease=LIGHTSOUT_LEASE)
        #: A decision reads these caches.
        self.informers = list(manager.informers)
        if not manager.dry_run:
            self.statuses = manager.informer(
                SLEEP_STATUSES,
                CachedSleepStatus.from_json,
                index=CachedSleepStatus.index,
                optional=True,
            )
            self.channels = manager.informer_for(NotificationChannel, CachedChannel, optional=True)
        self.pods: dict[str, PodSummary] = {}
        self._by_kind = {_kind(i.resource): i for i in (*self.schedules, *self.targets.values())}

        self._clock = manager.clock
        self._can_keep_awake: list[Informer[Any]] = [
            *self.schedules,
            self.namespaces,
            self.overrides,
        ]
        cloud, custom = map(self._waking_in, (Phase.START_CLOUD, Phase.START_CUSTOM))
        self._precede_workloads: list[Informer[Any]] = [*self.schedules, self.overrides, *cloud]
        self._state_since: dict[Informer[Any], tuple[CacheState, datetime]] = {}
        started = self._clock()
        for each in (*self._can_keep_awake, self.calendars, *cloud, *custom):
            self._state_since[each] = each.cache_state, started
            each.on_cache_state(partial(self._note_cache_state, each))

        self.inventory = Inventory(
            schedules={informer.resource: informer.store for informer in self.schedules},
            namespaces=self.namespaces.store,
            targets={kind: informer.store for kind, informer in self.targets.items()},
            calendars=self.calendars.store,
            overrides=self.overrides.store,
            pods=self.pods,
            budgets=self.budgets.store,
            unreadable=self._unreadable,
        )
        self.coverage = Coverage(
            self.inventory,
            operator_namespace=manager.operator_namespace,
            gitops_namespaces=settings.gitops_namespaces,
            allowed_kinds=allowed,
            longest_override=timedelta(seconds=settings.longest_override) or None,
            has_waker=settings.waker_service is not None,
            has_prometheus=settings.prometheus_url is not None,
        )
        # These are subscribed before the controllers' watches, which ask the coverage.
        self.namespaces.subscribe(self._reset_namespace)
        self.calendars.subscribe(lambda *_: self.coverage.reset())
        self.overrides.subscribe(self._forget_overrides)
        for informer in self.schedules:
            informer.subscribe(self._reset_if_edited)

    def informer_of(self, obj: Object) -> Informer[Any]:
        return self._by_kind[_kind(obj.resource)]

    def unwatched(self) -> dict[Resource, str]:
        """Return each optional kind that may be installed but is unreadable, with the reason."""
        return {
            informer.resource: informer.describe()
            for informer in (*self.targets.values(), self.calendars, self.overrides, self.budgets)
            if informer.optional and informer.state in (State.FORBIDDEN, State.FAILING)
        }

    def _waking_in(self, phase: Phase) -> list[Informer[Any]]:
        return [i for kind, i in self.targets.items() if kind.target_type.wake_phase is phase]

    def _unreadable(self) -> list[UnreadableKind]:
        return [
            UnreadableKind(
                informer.resource,
                informer.describe(),
                unknown_since=since if state is CacheState.UNKNOWN else None,
                is_out_of_date=state is CacheState.FILLED,
                can_keep_awake=informer in self._can_keep_awake,
                precedes_workloads=informer in self._precede_workloads,
            )
            for informer, (state, since) in self._state_since.items()
            if not state.is_known
            or (state is CacheState.FILLED and informer.state is State.FAILING)
        ]

    def _note_cache_state(self, informer: Informer[Any]) -> None:
        state, since = self._state_since[informer]
        if state is not informer.cache_state:
            is_unknown = informer.cache_state is CacheState.UNKNOWN
            self._state_since[informer] = (
                informer.cache_state,
                self._clock() if is_unknown else since,
            )
            self.coverage.reset()

    def _forget_overrides(self, old: Override | None, new: Override | None) -> None:
        if namespace := self.namespace_if_moved(old, new):
            self.coverage.forget_overrides(namespace)

    def namespace_if_moved(self, old: Override | None, new: Override | None) -> str:
        """Return an override's namespace if the change alters what it does, or when."""
        longest = self.coverage.overrides.longest
        before, after = (each.window(longest) if each else None for each in (old, new))
        return override.key.namespace if (override := new or old) and before != after else ""

    def _reset_if_edited(self, old: Schedule | None, new: Schedule | None) -> None:
        if (schedule := new or old) and is_edit(old, new):
            self.coverage.reset(schedule.key.namespace)

    def _reset_namespace(self, old: Namespace | None, new: Namespace | None) -> None:
        if namespace := new or old:
            self.coverage.reset(namespace.key.name)


def _allowed_kinds(manager: ManagerContext, settings: ScheduleSettings) -> list[AllowedKind]:
    """Return the kinds of `--custom-resources`, without those that the area watches anyway."""
    # Two informers of one kind would each take the other's marks for their own.
    watched = [
        *(each.resource for each in manager.informers),
        *(k.resource for k in target_kinds()),
    ]
    built_in, allowed = set(map(str, watched)), []
    for kind in settings.custom_resources:
        if str(kind.resource) in built_in:
            log.warning("custom resource ignored", kind=str(kind.resource), reason="it is built in")
        else:
            allowed.append(kind)
    return allowed
