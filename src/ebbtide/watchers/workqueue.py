"""This module queues keys as client-go does: a key waits once, and never has two workers."""

import asyncio
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.fairqueue import FairQueue
from ebbtide.watchers.resources import Key


class QueueMetrics:
    def __init__(self, registry: CollectorRegistry | None) -> None:
        labels = ["name", "controller"]
        buckets = [10.0**exponent for exponent in range(-4, 4)]

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(f"workqueue_{name}", text, labels, registry=registry)

        def counter(name: str, text: str) -> Counter:
            return Counter(f"workqueue_{name}", text, labels, registry=registry)

        def histogram(name: str, text: str) -> Histogram:
            return Histogram(f"workqueue_{name}", text, labels, buckets=buckets, registry=registry)

        self.depth = gauge("depth", "This many keys wait for a worker.")
        self.adds = counter("adds_total", "This counts the keys that were added.")
        self.retries = counter("retries_total", "This counts the keys put back after a failure.")
        self.waited = histogram("queue_duration_seconds", "A key waited this long for a worker.")
        self.worked = histogram("work_duration_seconds", "A key was with a worker this long.")
        self.unfinished = gauge(
            "unfinished_work_seconds", "The running reconciles sum to this age."
        )
        self.longest = gauge(
            "longest_running_processor_seconds", "The oldest reconcile is this old."
        )


class WorkQueue:
    """This queue hands out keys in the order of a `FairQueue`."""

    def __init__(
        self,
        name: str,
        backoff: Backoff,
        metrics: QueueMetrics,
        is_urgent: Callable[[Key], bool] = lambda _: False,
    ) -> None:
        self._is_urgent = is_urgent
        self._backoff = backoff
        self._loop = asyncio.get_running_loop()
        self._ready = FairQueue()
        #: These keys were added as urgent, and have not been handed out since.
        self._urgent: set[Key] = set()
        #: These keys have needed a reconcile since this time. A running key gets it afterwards.
        self._dirty: dict[Key, float] = {}
        self._running: dict[Key, float] = {}
        self._delayed: dict[Key, tuple[float, asyncio.Handle]] = {}
        self._failures: dict[Key, int] = {}
        self._changed = asyncio.Event()
        self._closed = False

        self._adds = metrics.adds.labels(name, name)
        self._retries = metrics.retries.labels(name, name)
        self._waited = metrics.waited.labels(name, name)
        self._worked = metrics.worked.labels(name, name)
        metrics.depth.labels(name, name).set_function(lambda: len(self._ready))
        metrics.unfinished.labels(name, name).set_function(lambda: sum(self.running_for()))
        metrics.longest.labels(name, name).set_function(lambda: max(self.running_for(), default=0))

    def add(self, key: Key) -> None:
        if self._closed:
            return
        if key not in self._dirty:
            self._adds.inc()
            self._dirty[key] = self._loop.time()
        if key not in self._running:
            self._offer(key)

    def add_urgent(self, key: Key) -> None:
        """Add a key ahead of those that are not urgent."""
        self._urgent.add(key)
        self.add(key)

    def add_first(self, key: Key) -> None:
        """Add a key that is due at this very moment, ahead of those that are late already."""
        self.add_urgent(key)
        self._ready.move_to_front(key)

    def add_after(self, key: Key, seconds: float) -> None:
        """Add a key after a delay. Of several delays for one key, the first to end counts."""
        if seconds <= 0 or self._closed:
            self.add(key)
            return
        when = self._loop.time() + seconds
        if key not in self._delayed or when < self._delayed[key][0]:
            self._cancel_delay(key)
            self._delayed[key] = when, self._loop.call_at(when, self._add_delayed, key)

    def retry(self, key: Key, *, at_least: float = 0) -> None:
        """Add the key again, later with every failure in a row."""
        self._retries.inc()
        self._failures[key] = self._failures.get(key, 0) + 1
        self.add_after(key, max(at_least, self._backoff.delay(self._failures[key])))

    def forget(self, key: Key) -> None:
        """Clear the key's count of failures."""
        self._failures.pop(key, None)

    async def get(self) -> Key | None:
        """Wait for a key, to be handed back with `done`. None means that the queue is closed."""
        while not (self._ready or self._closed):
            self._changed.clear()
            await self._changed.wait()
        if self._closed:
            return None
        key = self._ready.pop()
        self._urgent.discard(key)
        # The reconcile that starts now says for itself when the next one is due.
        self._cancel_delay(key)
        self._running[key] = self._loop.time()
        self._waited.observe(self._running[key] - self._dirty.pop(key))
        return key

    def done(self, key: Key) -> None:
        self._worked.observe(self._loop.time() - self._running.pop(key))
        if key in self._dirty:
            self._offer(key)

    def running_for(self) -> list[float]:
        now = self._loop.time()
        return [now - started for started in self._running.values()]

    def close(self) -> None:
        """Hand out no more keys. Those that wait are dropped: a restart lists everything anew."""
        self._closed = True
        self._changed.set()
        for key in list(self._delayed):
            self._cancel_delay(key)

    def _offer(self, key: Key) -> None:
        self._ready.add(key, urgent=key in self._urgent or self._is_urgent(key))
        self._changed.set()

    def _cancel_delay(self, key: Key) -> None:
        if key in self._delayed:
            _, timer = self._delayed.pop(key)
            timer.cancel()

    def _add_delayed(self, key: Key) -> None:
        del self._delayed[key]
        self.add(key)
