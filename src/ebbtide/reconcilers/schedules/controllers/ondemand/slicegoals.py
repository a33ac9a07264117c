"""This module says, from a namespace's state, whether its Services should lead to the wakers."""

from datetime import datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

from ebbtide.reconcilers.schedules.controllers.caches import ScheduleCaches
from ebbtide.reconcilers.schedules.controllers.sleepstatuses import SleepStatusReconciler
from ebbtide.reconcilers.schedules.targets.workloads import Workload
from ebbtide.watchers.resources import Key

#: A workload is Ready a moment before its Service has the endpoint. So a slice outlasts the wake
#: by this long, unless that endpoint comes sooner.
LINGER = timedelta(seconds=10)


class Action(Enum):
    """This says what happens to the slices of the Services that have no ready Pod."""

    ADD = auto()
    KEEP = auto()
    REMOVE = auto()


class Goal(NamedTuple):
    action: Action
    #: The goal changes at this time, even if nothing else does.
    until: datetime | None = None
    #: Everything that can sleep is asleep, so a Pod that is still ready will stay so.
    is_asleep: bool = False


class SliceGoals:
    def __init__(self, caches: ScheduleCaches, statuses: SleepStatusReconciler, shard: str) -> None:
        self._caches = caches
        self._statuses = statuses
        self._shard = shard
        #: These namespaces have slept, and have not been Ready since. A workload that breaks
        #: later in the day is no reason for a slice.
        self._unready_since_sleep: set[str] = set()

    def may_take_over(self, namespace: str) -> bool:
        """Return whether it is certain that no other shard governs a namespace."""
        governor = self._caches.coverage.governor(namespace)
        is_free = governor is None or governor.shard == self._shard
        return is_free and not self._caches.inventory.may_be_incomplete()

    def of(self, namespace: str, now: datetime, *, has_slices: bool) -> Goal | None:
        """Return a namespace's goal, or None if this shard does not wake it on request."""
        was_unready = has_slices or namespace in self._unready_since_sleep
        self._unready_since_sleep.discard(namespace)
        if not self._wakes_on_request(namespace):
            # A schedule that cannot be read may govern the namespace.
            return Goal(Action.KEEP) if self._caches.inventory.may_be_incomplete() else None
        sighting = self._statuses.latest(namespace)
        existing = self._caches.namespaces.store.get(Key("", namespace))
        if sighting is None or existing is None or existing.is_deleting:
            return Goal(Action.KEEP)
        seen = sighting.observation
        is_down = seen.goal == "Asleep"
        # With `autoWake: false`, somebody may have scaled up only a part of the namespace.
        is_partly_asleep = seen.is_manual and self._has_sleeping_workload(namespace)
        if is_down or is_partly_asleep or (was_unready and not seen.is_settled):
            self._unready_since_sleep.add(namespace)
            return Goal(Action.ADD, is_asleep=is_down and seen.is_settled)
        end = sighting.ended + LINGER
        return Goal(Action.KEEP, end) if now < end else Goal(Action.REMOVE)

    def _wakes_on_request(self, namespace: str) -> bool:
        governor = self._caches.coverage.governor(namespace)
        if governor is None or governor.shard != self._shard:
            return False
        scope = self._caches.coverage.scope(governor.id)
        return bool(scope and scope.is_acting and scope.rules.options.wake_on_request)

    def _has_sleeping_workload(self, namespace: str) -> bool:
        workloads = self._caches.inventory.targets_in(Workload, namespace)
        return any(each.is_asleep and each.has_pods for each in workloads)
