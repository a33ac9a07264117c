"""This module records Events in the background. They never fail or delay a reconcile."""

import asyncio
import secrets
from collections import deque
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import structlog
from prometheus_client import CollectorRegistry, Counter

from ebbtide.reconcilers.framework.api.permissions import Permission
from ebbtide.reconcilers.framework.formats.times import Clock
from ebbtide.reconcilers.framework.runtime.priority import WritePriority
from ebbtide.watchers.client import Client
from ebbtide.watchers.resources import Json, Key, Object, Resource

log = structlog.get_logger()

EVENTS = Resource("events.k8s.io", "v1", "events", "Event")
EVENT_PERMISSION = Permission(EVENTS, ("create",))

# The buffer has room for 10,000 workloads to sleep and wake before a single Event is sent.
BUFFER = 25_000
SENDERS = 4
#: While urgent writes go on, a few Events are sent every this many seconds.
LONGEST_DEFERRAL = 2.0
LONGEST_NOTE = 1024


class Event(NamedTuple):
    reason: str
    action: str
    note: str
    warning: bool = False


@lru_cache(maxsize=256)
def _shared(event: Event) -> Event:
    """Return one shared copy of equal Events, as a transition queues thousands of the same few."""
    return event


class _Queued(NamedTuple):
    resource: Resource
    key: Key
    uid: str
    reporter: str
    event: Event
    time: datetime


class EventRecorder:
    def __init__(
        self, client: Client, *, instance: str, clock: Clock, registry: CollectorRegistry | None
    ) -> None:
        self._client = client
        self._instance = instance[-128:]
        self._clock = clock
        self._queue: deque[_Queued] = deque()
        self._arrived = asyncio.Event()
        self._drained = asyncio.Event()
        self._drained.set()
        #: Events give way to the writes that this marks as urgent.
        self.priority = WritePriority()
        self._last_error = ""
        self._dropped = Counter(
            "ebbtide_events_dropped_total",
            "This counts the Events that were refused, or did not fit the buffer.",
            registry=registry,
        )

    def emit(self, regarding: Object, event: Event, *, reporter: str) -> None:
        if len(self._queue) >= BUFFER:
            self._dropped.inc()
            if not event.warning:
                return
            self._queue.pop()
        queued = _Queued(
            regarding.resource,
            regarding.key,
            regarding.uid,
            reporter,
            _shared(event),
            self._clock(),
        )
        if event.warning:
            self._queue.appendleft(queued)
        else:
            self._queue.append(queued)
        self._drained.clear()
        self._arrived.set()

    async def run(self) -> None:
        while True:
            await self._arrived.wait()
            await self.priority.give_way(at_most=LONGEST_DEFERRAL)
            batch = [self._queue.popleft() for _ in range(min(SENDERS, len(self._queue)))]
            async with asyncio.TaskGroup() as tasks:
                for queued in batch:
                    tasks.create_task(self._send(queued))
            if not self._queue:
                self._arrived.clear()
                self._drained.set()

    async def flush(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._drained.wait()

    async def _send(self, queued: _Queued) -> None:
        try:
            await self._client.create(EVENTS, self._body(queued))
        except Exception as error:  # noqa: BLE001 - any error of this task would end the process.
            self._dropped.inc()
            # One cause, such as a missing permission, would otherwise log once per workload.
            if self._last_error != type(error).__name__:
                log.warning("event dropped", object=str(queued.key), error=str(error))
            self._last_error = type(error).__name__
        else:
            self._last_error = ""

    def _body(self, queued: _Queued) -> Json:
        resource, key, uid, reporter, event, time = queued
        return {
            "apiVersion": EVENTS.api_version,
            "kind": EVENTS.kind,
            "metadata": {
                "name": f"{key.name[:200].rstrip('.-')}.{secrets.token_hex(8)}",
                "namespace": key.namespace or "default",
            },
            "regarding": {
                "apiVersion": resource.api_version,
                "kind": resource.kind,
                "namespace": key.namespace,
                "name": key.name,
                "uid": uid,
            },
            "eventTime": time.isoformat(timespec="microseconds"),
            "type": "Warning" if event.warning else "Normal",
            "reason": event.reason,
            "action": event.action,
            # The server counts bytes. Half a surrogate pair may come from another server's JSON.
            "note": event.note.encode(errors="replace")[:LONGEST_NOTE].decode(errors="ignore"),
            "reportingController": reporter,
            "reportingInstance": self._instance,
        }
