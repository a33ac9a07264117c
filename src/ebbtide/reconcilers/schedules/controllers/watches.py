"""This module says which schedules to reconcile when an object changes."""

from collections.abc import Iterator
from typing import Any

from ebbtide.reconcilers.framework.api.objects import is_edit
from ebbtide.reconcilers.framework.runtime import handlers
from ebbtide.reconcilers.framework.runtime.controller import Watch
from ebbtide.reconcilers.schedules.api.calendars import Calendar
from ebbtide.reconcilers.schedules.api.overrides import Override
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.controllers.caches import ScheduleCaches
from ebbtide.reconcilers.schedules.planning.budgets import DisruptionBudget
from ebbtide.reconcilers.schedules.planning.ownership import owner_of
from ebbtide.reconcilers.schedules.planning.target import SleepTarget
from ebbtide.watchers.namespaces import Namespace
from ebbtide.watchers.resources import Key

#: Each kind has its own watch. This delay lets what was applied along with a schedule arrive too.
SCHEDULE_DELAY = 0.1
#: Pods that start change their workload's status many times a second.
OBJECT_DELAY = 0.5


class ScheduleWatches:
    """This maps the changes in the area's caches to the keys of schedules."""

    def __init__(self, caches: ScheduleCaches) -> None:
        self._caches = caches
        self._coverage = caches.coverage
        self._inventory = caches.inventory

    def all(self) -> list[Watch[Any]]:
        caches = self._caches
        return [
            *(Watch(each, self._map_schedule, SCHEDULE_DELAY) for each in caches.schedules),
            *(Watch(each, self._map_target, OBJECT_DELAY) for each in caches.targets.values()),
            Watch(caches.overrides, self._map_override, SCHEDULE_DELAY),
            handlers.map_objects(caches.calendars, self._map_calendar, delay=SCHEDULE_DELAY),
            handlers.map_objects(caches.namespaces, self._map_namespace, delay=OBJECT_DELAY),
            handlers.map_objects(caches.budgets, self._map_budget, delay=OBJECT_DELAY),
            *(handlers.for_all(caches.lightsout.leases, each) for each in caches.schedules),
        ]

    def _map_schedule(self, old: Schedule | None, new: Schedule | None) -> Iterator[Key]:
        """Yield the schedule, and after an edit also those that compete for its namespaces."""
        for schedule in filter(None, (old, new)):
            yield schedule.key
            if not is_edit(old, new):
                continue
            if namespace := schedule.key.namespace:
                rivals = self._inventory.namespace_schedules.in_namespace(namespace)
                yield from (rival.key for rival in rivals)
                yield from self._coverage.choosers(namespace)
            elif schedule.rules:
                for namespace in self._coverage.chosen_by(schedule.rules):
                    yield from self._coverage.choosers(namespace)

    def _map_target(self, old: SleepTarget | None, new: SleepTarget | None) -> set[Key]:
        """Return the schedules that have claimed a target, and those that may cover it."""
        # This runs for every write, so both versions share one look-up for each namespace.
        keys: set[Key] = set()
        namespaces: set[str] = set()
        for target in filter(None, (old, new)):
            if owner := owner_of(target, self._inventory):
                keys.add(owner)
            namespaces |= target.affected_namespaces(self._inventory)
        return keys.union(*map(self._covering, namespaces))

    def _map_override(self, old: Override | None, new: Override | None) -> list[Key]:
        namespace = self._caches.namespace_if_moved(old, new)
        return self._covering(namespace) if namespace else []

    def _map_budget(self, budget: DisruptionBudget) -> list[Key]:
        return self._covering(budget.key.namespace)

    def _map_calendar(self, calendar: Calendar) -> Iterator[Key]:
        for schedule in (*self._inventory.cluster_schedules, *self._inventory.namespace_schedules):
            if schedule.rules and calendar.key.name in schedule.rules.options.calendars:
                yield schedule.key

    def _map_namespace(self, namespace: Namespace) -> Iterator[Key]:
        name, labels = namespace.key.name, namespace.labels
        for schedule in self._inventory.cluster_schedules:
            if schedule.rules and schedule.rules.namespaces.includes(name, labels):
                yield schedule.key

    def _covering(self, namespace: str) -> list[Key]:
        return [scope.claim.key for scope in self._coverage.scopes_in(namespace)]
