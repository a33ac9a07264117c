"""The area's informers, and which schedules each change concerns."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import structlog

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.api.objects import Reconciled, is_edit
from ebbtide.reconcilers.framework.reconcile.predecessor import Predecessor
from ebbtide.reconcilers.framework.runtime.controller import Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.api.calendars import CALENDARS, Calendar
from ebbtide.reconcilers.schedules.api.overrides import OVERRIDES, Override
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.api.schedules import CLUSTER_SCHEDULES, NAMESPACE_SCHEDULES
from ebbtide.reconcilers.schedules.planning.budgets import BUDGETS, DisruptionBudget
from ebbtide.reconcilers.schedules.planning.coverage import Coverage
from ebbtide.reconcilers.schedules.planning.inventory import Inventory, UnreadableKind
from ebbtide.reconcilers.schedules.planning.ownership import owner_of
from ebbtide.reconcilers.schedules.planning.pods import PodSummary
from ebbtide.reconcilers.schedules.records.marks import SleepTarget
from ebbtide.reconcilers.schedules.settings import ScheduleSettings
from ebbtide.reconcilers.schedules.targets.autoscalers import (
    AUTOSCALERS,
    SCALED_OBJECTS,
    Autoscaler,
    ScaledObject,
)
from ebbtide.reconcilers.schedules.targets.cloud import CloudTarget
from ebbtide.reconcilers.schedules.targets.custom import CustomObject
from ebbtide.reconcilers.schedules.targets.gitops import GITOPS_KINDS, GitOpsObject
from ebbtide.reconcilers.schedules.targets.workloads import (
    LIGHTSOUT_KINDS,
    WORKLOAD_KINDS,
    Workload,
)
from ebbtide.watchers.informer import CacheState, Informer, State
from ebbtide.watchers.leases import Lease
from ebbtide.watchers.namespaces import NAMESPACES, Namespace
from ebbtide.watchers.resources import Json, Key, Object, Resource
from ebbtide.watchers.store import Index, T

log = structlog.get_logger()

LIGHTSOUT_LEASE = "249a88bc.techsupport.mk"

# Each kind has its own watch. This lets what was applied along with a schedule arrive too.
SCHEDULE_DELAY = 0.1
# Pods that start change their workload's status many times a second.
OBJECT_DELAY = 0.5


def _kind(resource: Resource) -> tuple[str, str]:
    """Without the version, which an informer may change."""
    return resource.group, resource.plural


class ScheduleCaches:
    def __init__(self, manager: ManagerContext, settings: ScheduleSettings) -> None:
        def if_installed(
            resource: Resource,
            transform: Callable[[Resource, Json], T],
            index: Index[T] | None = None,
        ) -> Informer[T]:
            return manager.informer(resource, transform, index=index, optional=True)

        self.schedules = [
            manager.informer(kind, Schedule.from_json)
            for kind in (CLUSTER_SCHEDULES, NAMESPACE_SCHEDULES)
        ]
        own = partial(manager.informer, optional=True, fails_readiness=True)
        self.calendars: Informer[Calendar] = own(CALENDARS, Calendar.from_json)
        self.overrides: Informer[Override] = own(OVERRIDES, Override.from_json)
        self.namespaces = manager.informer(NAMESPACES, Namespace.from_json)
        workloads = [
            if_installed(kind, Workload.from_json, Workload.index)
            if kind not in LIGHTSOUT_KINDS
            else manager.informer(kind, Workload.from_json, index=Workload.index)
            for kind in WORKLOAD_KINDS
        ]
        autoscalers = if_installed(AUTOSCALERS, Autoscaler.from_json, Autoscaler.index)
        scaled_objects = if_installed(SCALED_OBJECTS, ScaledObject.from_json, ScaledObject.index)
        gitops = [if_installed(k, GitOpsObject.from_json, GitOpsObject.index) for k in GITOPS_KINDS]
        self._budgets = if_installed(BUDGETS, DisruptionBudget.from_json)
        cloud = [
            if_installed(kind.resource, partial(CloudTarget.from_json, kind), CloudTarget.index)
            for kind in areas.sleeping_kinds()
        ]
        # Two informers of one kind would each take the other's marks for their own.
        known = {str(informer.resource) for informer in manager.informers}
        allowed = [kind for kind in settings.custom_resources if str(kind.resource) not in known]
        for kind in set(settings.custom_resources).difference(allowed):
            log.warning("custom resource ignored", kind=str(kind.resource), reason="it is built in")
        custom = [
            if_installed(k.resource, CustomObject.from_json, CustomObject.index) for k in allowed
        ]

        self.gitops = gitops
        #: The markable kinds whose marks include a label.
        self.labelled: list[Informer[Any]] = [*workloads, *gitops, *custom]
        self.markable = [*self.labelled, autoscalers, scaled_objects, *cloud]
        self.lightsout = Predecessor(manager, name="lightsout", lease=LIGHTSOUT_LEASE)
        self.pods: dict[str, PodSummary] = {}
        self._by_kind = {_kind(i.resource): i for i in (*self.schedules, *self.markable)}

        self._clock = manager.clock
        self._can_keep_awake: list[Informer[Any]] = [
            *self.schedules,
            self.namespaces,
            self.overrides,
        ]
        self._precede_workloads: list[Informer[Any]] = [self.overrides, *cloud]
        self._state_since: dict[Informer[Any], tuple[CacheState, datetime]] = {}
        started = self._clock()
        for each in (*self._can_keep_awake, self.calendars, *cloud, *custom):
            self._state_since[each] = each.cache_state, started
            each.on_cache_state(partial(self._note_cache_state, each))

        self.inventory = Inventory(
            cluster_schedules=self.schedules[0].store,
            namespace_schedules=self.schedules[1].store,
            namespaces=self.namespaces.store,
            workloads={informer.resource.kind: informer.store for informer in workloads},
            autoscalers=autoscalers.store,
            scaled_objects=scaled_objects.store,
            gitops={informer.resource.kind: informer.store for informer in gitops},
            custom=[informer.store for informer in custom],
            cloud=[informer.store for informer in cloud],
            calendars=self.calendars.store,
            overrides=self.overrides.store,
            pods=self.pods,
            budgets=self._budgets.store,
            unreadable=self._unreadable,
        )
        self.coverage = Coverage(
            self.inventory,
            operator_namespace=manager.operator_namespace,
            gitops_namespaces=settings.gitops_namespaces,
            allowed_kinds=allowed,
            longest_override=timedelta(seconds=settings.longest_override) or None,
        )
        # Subscribed before the watches below, which ask the coverage.
        self.namespaces.subscribe(lambda *_: self.coverage.reset())
        self.calendars.subscribe(lambda *_: self.coverage.reset())
        self.overrides.subscribe(self._forget_overrides)
        for informer in self.schedules:
            informer.subscribe(self._reset_if_edited)

    def informer_of(self, obj: Object) -> Informer[Any]:
        return self._by_kind[_kind(obj.resource)]

    def unwatched(self) -> dict[Resource, str]:
        """The optional kinds that may be installed but cannot be read, each with the reason."""
        return {
            informer.resource: informer.describe()
            for informer in (*self.markable, self.calendars, self.overrides, self._budgets)
            if informer.optional and informer.state in (State.FORBIDDEN, State.FAILING)
        }

    def watches(self) -> list[Watch[Any]]:
        return [
            *(Watch(i, self._concerned_by_schedule, SCHEDULE_DELAY) for i in self.schedules),
            *(Watch(i, self._concerned_by_object, OBJECT_DELAY) for i in self.markable),
            Watch(self.overrides, self._concerned_by_override, SCHEDULE_DELAY),
            Watch(self.calendars, self._concerned_by_calendar, SCHEDULE_DELAY),
            Watch(self.namespaces, self._concerned_by_namespace, OBJECT_DELAY),
            Watch(self._budgets, self._concerned_by_budget, OBJECT_DELAY),
            Watch(self.lightsout.leases, self._concerned_by_lease),
        ]

    def override_watches(self) -> list[Watch[Any]]:
        """Return the watches of the controller whose keys name namespaces that have overrides."""

        def namespaces(old: Reconciled | None, new: Reconciled | None) -> list[Key]:
            if not ((obj := new or old) and is_edit(old, new)):
                return []
            names = [obj.key.namespace] if obj.key.namespace else self.overrides.store.namespaces()
            return [Key(name, "") for name in names]

        informers: list[Informer[Any]] = [self.overrides, *self.schedules]
        return [Watch(informer, namespaces, SCHEDULE_DELAY) for informer in informers]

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
        if namespace := self._namespace_if_moved(old, new):
            self.coverage.overrides.forget(namespace)

    def _namespace_if_moved(self, old: Override | None, new: Override | None) -> str:
        """Return an override's namespace if the change alters what it does, or when."""
        longest = self.coverage.overrides.longest
        before, after = (each.window(longest) if each else None for each in (old, new))
        return override.key.namespace if (override := new or old) and before != after else ""

    def _reset_if_edited(self, old: Reconciled | None, new: Reconciled | None) -> None:
        if is_edit(old, new):
            self.coverage.reset()

    def _concerned_by_override(self, old: Override | None, new: Override | None) -> Iterator[Key]:
        if namespace := self._namespace_if_moved(old, new):
            yield from (scope.claim.key for scope in self.coverage.scopes_in(namespace))

    def _concerned_by_budget(
        self, old: DisruptionBudget | None, new: DisruptionBudget | None
    ) -> Iterator[Key]:
        if budget := new or old:
            yield from (scope.claim.key for scope in self.coverage.scopes_in(budget.key.namespace))

    def _concerned_by_calendar(self, old: Calendar | None, new: Calendar | None) -> Iterator[Key]:
        name = next(calendar.key.name for calendar in (old, new) if calendar)
        for informer in self.schedules:
            yield from (
                s.key for s in informer.store if s.rules and name in s.rules.options.calendars
            )

    def _concerned_by_schedule(self, old: Schedule | None, new: Schedule | None) -> Iterator[Key]:
        for schedule in filter(None, (old, new)):
            yield schedule.key
            if not is_edit(old, new):
                continue
            if namespace := schedule.key.namespace:
                rivals = self.inventory.namespace_schedules.in_namespace(namespace)
                yield from (rival.key for rival in rivals)
                yield from self.coverage.choosers(namespace)
            elif schedule.rules:
                for namespace in self.coverage.chosen_by(schedule.rules):
                    yield from self.coverage.choosers(namespace)

    def _concerned_by_namespace(
        self, old: Namespace | None, new: Namespace | None
    ) -> Iterator[Key]:
        for schedule in self.inventory.cluster_schedules:
            if schedule.rules and any(
                schedule.rules.namespaces.includes(n.key.name, n.labels) for n in (old, new) if n
            ):
                yield schedule.key

    def _concerned_by_object(
        self, old: SleepTarget | None, new: SleepTarget | None
    ) -> Iterator[Key]:
        namespaces: set[str] = set()
        for obj in filter(None, (old, new)):
            if owner := owner_of(obj, self.inventory):
                yield owner
            namespaces |= self.inventory.namespaces_of(obj)
        for namespace in namespaces:
            yield from (scope.claim.key for scope in self.coverage.scopes_in(namespace))

    def _concerned_by_lease(self, old: Lease | None, new: Lease | None) -> Iterator[Key]:
        for informer in self.schedules:
            yield from (schedule.key for schedule in informer.store)
