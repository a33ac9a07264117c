"""This module says which schedules to reconcile when an object changes."""

from collections.abc import Iterable, Iterator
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
        self._dependencies = caches.coverage.dependencies
        self._inventory = caches.inventory

    def all(self) -> list[Watch[Any]]:
        caches = self._caches
        return [
            *(Watch(each, self._map_schedule, SCHEDULE_DELAY) for each in caches.schedules),
            # A dependency looks at all its dependants, so a burst of their edits gets longer.
            *(Watch(each, self._map_to_dependencies, OBJECT_DELAY) for each in caches.schedules),
            *(Watch(each, self._map_target, OBJECT_DELAY) for each in caches.targets.values()),
            Watch(caches.overrides, self._map_override, SCHEDULE_DELAY),
            handlers.map_objects(caches.calendars, self._map_calendar, delay=SCHEDULE_DELAY),
            handlers.map_objects(caches.namespaces, self._map_namespace, delay=OBJECT_DELAY),
            handlers.map_objects(caches.budgets, self._map_budget, delay=OBJECT_DELAY),
            handlers.map_objects(caches.lightsout.leases, lambda _: (s.id for s in self._every())),
        ]

    def _map_schedule(self, old: Schedule | None, new: Schedule | None) -> set[Key]:
        """Return the schedule, and after an edit also those that compete for its namespaces."""
        versions = list(filter(None, (old, new)))
        return {
            each.id for each in (self._with_rivals(versions) if is_edit(old, new) else versions)
        }

    def _map_to_dependencies(self, old: Schedule | None, new: Schedule | None) -> set[Key]:
        if not is_edit(old, new):
            return set()
        return self._of_dependencies(self._with_rivals(filter(None, (old, new))))

    def _map_target(self, old: SleepTarget | None, new: SleepTarget | None) -> set[Key]:
        """Return the schedules that have claimed a target, may cover it, or may wait for it."""
        # This runs for every write, so both versions share one look-up for each namespace.
        keys: set[Key] = set()
        namespaces: set[str] = set()
        for target in filter(None, (old, new)):
            if owner := owner_of(target, self._inventory):
                keys.add(owner)
            namespaces |= target.affected_namespaces(self._inventory)
            namespaces |= self._dependencies.required_by(target.namespace)
        if old and old.why_not_ready and not (new and new.why_not_ready):
            home = old.namespace
            is_named = self._inventory.schedules_depending_on(home)
            if is_named and not self._dependencies.why_not_ready(home):
                namespaces.update(self._dependencies.dependants_of(home))
        return keys.union(*map(self._covering, namespaces))

    def _map_override(self, old: Override | None, new: Override | None) -> set[Key]:
        if not (namespace := self._caches.namespace_if_moved(old, new)):
            return set()
        names = namespace, *self._dependencies.required_by(namespace)
        return {key for name in names for key in self._covering(name)}

    def _map_budget(self, budget: DisruptionBudget) -> list[Key]:
        return self._covering(budget.key.namespace)

    def _map_calendar(self, calendar: Calendar) -> set[Key]:
        name = calendar.key.name
        following = [s for s in self._every() if s.rules and name in s.rules.options.calendars]
        return {each.id for each in following} | self._of_dependencies(following)

    def _map_namespace(self, namespace: Namespace) -> set[Key]:
        name, labels = namespace.key.name, namespace.labels
        cluster_wide = self._inventory.schedules_in("")
        schedules = [
            *(s for s in cluster_wide if s.rules and s.rules.namespaces.includes(name, labels)),
            *self._inventory.schedules_in(name),
            *self._inventory.schedules_depending_on(name),
        ]
        return {each.id for each in schedules} | self._of_dependencies(schedules)

    def _every(self) -> Iterator[Schedule]:
        return (each for store in self._inventory.schedules.values() for each in store)

    def _with_rivals(self, schedules: Iterable[Schedule]) -> Iterator[Schedule]:
        for schedule in schedules:
            yield schedule
            if namespace := schedule.key.namespace:
                yield from self._inventory.schedules_in(namespace)
                yield from self._coverage.choosers(namespace)
            elif schedule.rules:
                for namespace in self._coverage.chosen_by(schedule.rules):
                    yield from self._coverage.choosers(namespace)

    def _of_dependencies(self, schedules: Iterable[Schedule]) -> set[Key]:
        """Return the schedules of the namespaces that these depend on, directly or not."""
        named = {name for schedule in schedules for name in schedule.depends_on}
        required = named.union(*map(self._dependencies.required_by, named))
        return {key for name in required for key in self._covering(name)}

    def _covering(self, namespace: str) -> list[Key]:
        return [each.id for each in self._coverage.governing(namespace)]
