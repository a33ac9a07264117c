"""This module keeps the SleepStatus of each covered namespace.

A schedule's reconciler only leaves its observations here. Other workers write them once the scaling
has paused, and no decision ever reads them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from datetime import datetime
from typing import TypedDict, Unpack

from ebbtide.reconcilers.framework.api.reports import write_report
from ebbtide.reconcilers.framework.runtime import handlers
from ebbtide.reconcilers.framework.runtime.controller import Channel, Controller, Requeue
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.api.overrides import Override
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.api.sleepstatus import (
    MOST_TRANSITIONS,
    NAME,
    Inactivity,
    NamespaceStatus,
    Traffic,
    UncoveredService,
    WakeOnRequestStatus,
)
from ebbtide.reconcilers.schedules.controllers.caches import ScheduleCaches
from ebbtide.reconcilers.schedules.reporting import observations
from ebbtide.reconcilers.schedules.reporting.history import advanced
from ebbtide.reconcilers.schedules.reporting.observations import Observation, Sighting
from ebbtide.reconcilers.schedules.timetable.windows import Reason
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.errors import ApiError, NotFound
from ebbtide.watchers.informer import CacheState
from ebbtide.watchers.resources import Key

RETRY_SECONDS = 60.0
#: While scaling goes on, a worker writes once in this many seconds. With a full history, one write
#: costs the API server as much as scaling ten Deployments.
LONGEST_DEFERRAL = 10.0


class OnDemandFields(TypedDict, total=False):
    """Other controllers than the schedules' report these fields of a SleepStatus."""

    wake_on_request: WakeOnRequestStatus | None
    uncovered_services: list[UncoveredService]
    traffic: Traffic | None


class SleepStatusReconciler:
    """This writes the SleepStatus of the namespace that a key names."""

    def __init__(self, manager: ManagerContext, caches: ScheduleCaches) -> None:
        self._manager = manager
        self._caches = caches
        self._coverage = caches.coverage
        self._informer = caches.statuses
        self._informer.on_cache_state(self._enqueue_all)
        self._channel = Channel()
        self._latest: dict[str, Sighting] = {}
        #: The latest sightings are kept until written, so that a short transition is not missed.
        self._unwritten: dict[str, list[Sighting]] = {}
        self._published = defaultdict[Key, set[str]](set)
        self._on_demand: dict[str, OnDemandFields] = {}
        self._listeners: list[Callable[[str], None]] = []

    def controller(self) -> Controller:
        return Controller(
            name="schedules-sleepstatuses",
            reconciler=self,
            needs=[*self._caches.informers, self._informer],
            watches=[
                handlers.map_objects(self._informer, lambda obj: [Key(obj.key.namespace, NAME)]),
                handlers.map_objects(
                    self._caches.namespaces, lambda obj: [Key(obj.key.name, NAME)]
                ),
            ],
            channels=[self._channel],
            workers=2,
            backoff=Backoff(0.1, 60),
        )

    # What the schedules' reconciler calls

    def publish(
        self,
        key: Key,
        observed: Iterable[tuple[str, Observation]],
        began: datetime,
        *,
        acted_in: Set[str] = frozenset(),
    ) -> None:
        """Take note of all that a schedule has observed in the reconcile that `began`."""
        began, ended = (each.replace(microsecond=0) for each in (began, self._manager.clock()))
        before, self._published[key] = self._published[key], set()
        for namespace, observation in observed:
            if (reporter := self._reporter(namespace)) is None or reporter.id != key:
                continue
            self._published[key].add(namespace)
            latest = self._latest.get(namespace)
            if latest is None or latest.observation != observation:
                sighting = Sighting(observation, began, ended, namespace in acted_in)
                self._latest[namespace] = sighting
                self._queue(namespace, [*self._unwritten.get(namespace, ()), sighting])
                self._note_change(namespace, latest)
        for namespace in before - self._published[key]:
            self._note_change(namespace, self._latest.get(namespace))

    def publish_inactive(self, schedule: Schedule, inactivity: Inactivity) -> None:
        """Take note of the namespaces of a schedule that is suspended, paused or invalid."""
        scope, inventory = self._coverage.scope(schedule.id), self._caches.inventory
        names = scope.namespaces if scope else {schedule.key.namespace, *schedule.status.namespaces}
        observed = [
            (name, observations.of_inactive(schedule, inactivity, name, inventory))
            for name in names - {""}
        ]
        self.publish(schedule.id, observed, self._manager.clock())

    def forget(self, key: Key) -> None:
        for namespace in self._published.pop(key, ()):
            self._note_change(namespace, self._latest.get(namespace))

    def _note_change(self, namespace: str, before: Sighting | None) -> None:
        self._channel.send(Key(namespace, NAME))
        sightings = before, self._latest.get(namespace)
        if any(each and each.observation.on_demand for each in sightings):
            for listener in self._listeners:
                listener(namespace)

    # What the controllers for requests and idleness call

    def subscribe(self, listener: Callable[[str], None]) -> None:
        """Call `listener` when a namespace changes whose policy is, or was, on demand."""
        self._listeners.append(listener)

    def latest(self, namespace: str) -> Sighting | None:
        """Return what the namespace's schedule has last seen of it, in this process."""
        return self._latest.get(namespace)

    def report(self, namespace: str, **fields: Unpack[OnDemandFields]) -> None:
        """Set some fields of a SleepStatus. The others keep the value that is stored."""
        if namespace in self._latest:
            before = self._on_demand.get(namespace, OnDemandFields())
            self._on_demand[namespace] = before | fields
            if self._on_demand[namespace] != before:
                self._channel.send(Key(namespace, NAME))

    # Writing

    async def reconcile(self, key: Key) -> Requeue | None:
        namespace = key.namespace
        if namespace not in self._latest and self._informer.store.get(key) is None:
            return None
        if namespace in self._unwritten:
            await self._manager.events.priority.give_way(at_most=LONGEST_DEFERRAL)
        reporter = self._reporter(namespace)
        if reporter is None or reporter.shard != self._manager.shard:
            self._latest.pop(namespace, None)
            self._on_demand.pop(namespace, None)
            self._unwritten.pop(namespace, None)
        existing = self._caches.namespaces.store.get(Key("", namespace))
        if (
            not existing
            or existing.is_deleting
            or self._informer.cache_state is not CacheState.FILLED
        ):
            self._unwritten.pop(namespace, None)
            return None
        if self._caches.lightsout.live_lease():
            return Requeue(after=RETRY_SECONDS)
        if reporter is None:
            return await self._delete(key)
        if latest := self._latest.get(namespace):
            sightings = self._unwritten.pop(namespace, [latest])
            try:
                await self._write(key, sightings)
            except ApiError:
                self._queue(namespace, [*sightings, *self._unwritten.get(namespace, ())])
                raise
        return None

    async def _write(self, key: Key, sightings: list[Sighting]) -> None:
        cached = self._informer.store.get(key)
        status = cached.read(NamespaceStatus) if cached else NamespaceStatus()
        status = status.model_copy(update=self._on_demand.get(key.namespace))
        for sighting in sightings:
            status = advanced(status, sighting, self._override(key.namespace, sighting))
        await write_report(self._informer, key, cached, status, self._manager.shard)

    async def _delete(self, key: Key) -> Requeue | None:
        cached = self._informer.store.get(key)
        if cached is None or cached.shard != self._manager.shard:
            return None
        if self._caches.inventory.may_be_incomplete():
            return Requeue(after=RETRY_SECONDS)  # The schedule may be of the kind that is unread.
        with suppress(NotFound):
            await self._informer.delete(cached)
        return None

    def _reporter(self, namespace: str) -> Schedule | None:
        """Return the one schedule whose observations of a namespace count."""
        if namespace == self._coverage.operator_namespace:
            return None
        if governor := self._coverage.governor(namespace):
            return governor
        # An invalid schedule chooses nothing, but what it has put to sleep stays asleep.
        invalid = (each for each in self._caches.inventory.schedules_in("") if each.rules is None)
        return next((each for each in invalid if namespace in each.status.namespaces), None)

    def _override(self, namespace: str, sighting: Sighting) -> Override | None:
        window = sighting.observation.window
        if window and window.reason is Reason.OVERRIDE:
            return self._caches.overrides.store.get(Key(namespace, window.name))
        return None

    def _queue(self, namespace: str, sightings: list[Sighting]) -> None:
        self._unwritten[namespace] = sightings[-MOST_TRANSITIONS:]

    def _enqueue_all(self) -> None:
        for namespace in self._latest:
            self._channel.send(Key(namespace, NAME))
