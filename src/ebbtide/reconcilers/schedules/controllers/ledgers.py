"""This module keeps the SleepLedger of each namespace in which something has slept."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import structlog
from prometheus_client import Counter, Gauge

from ebbtide.reconcilers.framework.api.reports import CachedReport, write_report
from ebbtide.reconcilers.framework.formats.times import parse_time
from ebbtide.reconcilers.framework.runtime import handlers
from ebbtide.reconcilers.framework.runtime.controller import Channel, Controller, Requeue, Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.api.ledgers import LEDGERS, LedgerStatus
from ebbtide.reconcilers.schedules.controllers.caches import ScheduleCaches
from ebbtide.reconcilers.schedules.controllers.sleepstatuses import LONGEST_DEFERRAL, RETRY_SECONDS
from ebbtide.reconcilers.schedules.reporting.sleeping import asleep_among, is_saving
from ebbtide.reconcilers.schedules.savings.ledger import Reading, recorded
from ebbtide.reconcilers.schedules.savings.months import kept_months
from ebbtide.reconcilers.schedules.settings import ScheduleSettings
from ebbtide.reconcilers.schedules.targets.cloud import CloudTarget
from ebbtide.reconcilers.schedules.targets.workloads import Workload
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.errors import NotFound
from ebbtide.watchers.informer import CacheState
from ebbtide.watchers.resources import Json, Key

log = structlog.get_logger()

#: A ledger is written this many seconds after a change, so that a transition costs few writes.
DELAY = 5.0
#: This many readings of one namespace are kept in memory while its ledger cannot be written.
MOST_UNWRITTEN = 100
SWEEP_PERIOD = timedelta(hours=1)
#: This key names no ledger. Its reconcile deletes those that are too old or too many.
SWEEP = Key("", "")


@dataclass(frozen=True, slots=True, kw_only=True)
class CachedLedger(CachedReport):
    #: Nothing has been asleep since this time. It is None while something is.
    awake_since: datetime | None

    @classmethod
    def uncompressed_fields(cls, raw: Json) -> dict[str, Any]:
        status = raw.get("status") or {}
        return {"awake_since": None if "sleeping" in status else parse_time(status.get("since"))}


class LedgerReconciler:
    """This writes one namespace's ledger. No decision reads a ledger.

    Objects of a kind that cannot be read count as awake, so that no saving is invented.
    """

    def __init__(
        self, manager: ManagerContext, caches: ScheduleCaches, settings: ScheduleSettings
    ) -> None:
        self._manager = manager
        self._caches = caches
        self._most_of_deleted = settings.max_ledgers_of_deleted_namespaces
        self._informer = manager.informer(LEDGERS, CachedLedger.from_json, optional=True)
        self._sources = [
            informer
            for kind, informer in caches.targets.items()
            if issubclass(kind.target_type, Workload | CloudTarget)
        ]
        self._channel = Channel()
        #: A write may be put off for minutes, so the time of each change is noted as it arrives.
        self._changed_at: dict[str, datetime] = {}
        self._unwritten: dict[str, list[Reading]] = {}
        for informer in (self._informer, *self._sources):
            informer.on_cache_state(self._enqueue_all)
        self._dropped = Counter(
            "ebbtide_ledgers_dropped_total",
            "This counts the ledgers of deleted namespaces that were deleted for being too many.",
            registry=manager.registry,
        )
        Gauge(
            "ebbtide_ledgers_unwritten",
            "This many ledgers lack a change that the operator has seen.",
            registry=manager.registry,
        ).set_function(lambda: len(self._unwritten))

    def controller(self) -> Controller:
        namespaces = self._caches.namespaces
        return Controller(
            name="schedules-sleepledgers",
            reconciler=self,
            needs=[*self._caches.informers, self._informer],
            watches=[
                *(Watch(each, self._note_change, DELAY) for each in self._sources),
                *(
                    handlers.map_objects(each, lambda obj: [obj.key, SWEEP], delay=DELAY)
                    for each in (namespaces, self._informer)
                ),
            ],
            channels=[self._channel],
            workers=2,
            backoff=Backoff(0.1, 60),
        )

    def _note_change(
        self, old: Workload | CloudTarget | None, new: Workload | CloudTarget | None
    ) -> list[Key]:
        saving = [each for each in (old, new) if each and is_saving(each)]
        if len(saving) == 2 and _amount(saving[0]) == _amount(saving[1]):
            return []
        for each in saving:
            self._changed_at[each.namespace] = self._manager.clock()
        return [Key("", each.namespace) for each in saving]

    def _enqueue_all(self) -> None:
        for each in (*self._caches.namespaces.store, *self._informer.store):
            self._channel.send(each.key)

    async def reconcile(self, key: Key) -> Requeue | None:
        changed_at = self._changed_at.pop(key.name, None)
        if self._informer.cache_state is CacheState.ABSENT:
            self._unwritten.pop(key.name, None)
            return None
        if self._caches.lightsout.live_lease():
            return Requeue(after=RETRY_SECONDS)
        if key == SWEEP:
            return await self._sweep()
        governor, cached = self._caches.coverage.governor(key.name), self._informer.store.get(key)
        # Once no schedule covers the namespace, the shard that last wrote its ledger goes on.
        owner = governor or cached
        is_ours = owner.shard == self._manager.shard if owner else key.name in self._unwritten
        if not is_ours:
            self._unwritten.pop(key.name, None)
            return None
        self._take_reading(key.name, changed_at or self._manager.clock())
        if self._informer.cache_state is not CacheState.FILLED:
            return None
        if self._updated(key) is not None:
            await self._manager.events.priority.give_way(at_most=LONGEST_DEFERRAL)
            if (status := self._updated(key)) is not None:
                cached = self._informer.store.get(key)
                await write_report(self._informer, key, cached, status, self._manager.shard)
        self._unwritten.pop(key.name, None)
        return None

    def _take_reading(self, name: str, time: datetime) -> None:
        inventory = self._caches.inventory
        sleeping, labels = None, None
        if (namespace := inventory.namespaces.get(Key("", name))) and not namespace.is_deleting:
            targets: list[Workload | CloudTarget] = [*inventory.targets_in(Workload, name)]
            targets += inventory.targets_in(CloudTarget, name)
            sleeping, labels = asleep_among(targets), namespace.labels
        readings = self._unwritten.setdefault(name, [])
        if not readings or (readings[-1].sleeping, readings[-1].labels) != (sleeping, labels):
            readings[MOST_UNWRITTEN - 1 :] = [Reading(time, sleeping, labels)]

    def _updated(self, key: Key) -> LedgerStatus | None:
        """Return the ledger with the unwritten readings, or None if they change nothing."""
        cached = self._informer.store.get(key)
        status = stored = cached.read(LedgerStatus) if cached else LedgerStatus()
        for reading in self._unwritten[key.name]:
            status = recorded(status, reading)
        has_moved = cached is not None and cached.shard != self._manager.shard
        return status if status is not stored or has_moved else None

    async def _sweep(self) -> Requeue:
        """Delete the ledgers that have no month left, and the oldest past the limit."""
        now, namespaces = self._manager.clock(), self._caches.namespaces.store
        oldest = kept_months(now)[0].start
        closed = [
            (each.awake_since, each)
            for each in self._informer.store
            if each.awake_since and each.shard == self._manager.shard
        ]
        of_deleted = 0
        for since, ledger in sorted(closed, key=lambda each: each[0], reverse=True):
            is_deleted = namespaces.get(ledger.key) is None
            of_deleted += is_deleted
            if since <= oldest or (is_deleted and of_deleted > self._most_of_deleted):
                with suppress(NotFound):
                    await self._informer.delete(ledger)
                if since > oldest:
                    log.warning("ledger dropped", namespace=ledger.key.name)
                    self._dropped.inc()
        return Requeue(at=now.replace(minute=0, second=0, microsecond=0) + SWEEP_PERIOD)


def _amount(target: Workload | CloudTarget) -> object:
    """Return what a sleeping target gives up, in a form that is only good for comparing."""
    if isinstance(target, Workload):
        return target.released, target.replicas, target.saved, target.is_deleting
    return target.contents.stopped, target.namespace, target.is_deleting
