"""This module runs one controller, and turns each result into a requeue, metrics and logs."""

import asyncio
from typing import Any

import structlog
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from ebbtide.controlplane.cachegate import CacheGate
from ebbtide.controlplane.timers import Timers
from ebbtide.reconcilers.framework.api.metadata import DEFAULT_SHARD
from ebbtide.reconcilers.framework.api.objects import AnyObject
from ebbtide.reconcilers.framework.runtime.concurrency import Busy
from ebbtide.reconcilers.framework.runtime.controller import (
    Controller,
    Requeue,
    RetryableError,
    Watch,
)
from ebbtide.watchers.errors import ApiError, Conflict
from ebbtide.watchers.resources import Key, Object
from ebbtide.watchers.workqueue import QueueMetrics, WorkQueue

log = structlog.get_logger()

#: Reconciles get this many seconds to finish when the process stops.
SHUTDOWN_GRACE = 10.0
#: A reconcile that still runs this long after its deadline has ignored its cancellation.
STUCK_AFTER = 30.0
#: Saying in the status that a reconcile has timed out may take this many seconds.
REPORT_TIMEOUT = 10.0


class WorkerMetrics:
    """WorkerMetrics holds the metrics that the workers of all controllers share."""

    def __init__(self, registry: CollectorRegistry | None) -> None:
        prefix, labels = "controller_runtime_", ["controller"]

        def counter(name: str, text: str, *more: str) -> Counter:
            return Counter(prefix + name, text, [*labels, *more], registry=registry)

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(prefix + name, text, labels, registry=registry)

        self.queue = QueueMetrics(registry)
        self.total = counter("reconcile_total", "This counts reconciles, by result.", "result")
        self.errors = counter("reconcile_errors_total", "This counts reconciles that failed.")
        self.terminal = counter(
            "terminal_reconcile_errors_total", "This counts reconciles that ended as Stalled."
        )
        self.timeouts = counter(
            "reconcile_timeouts_total", "This counts reconciles that timed out."
        )
        self.active = gauge("active_workers", "This many workers are in a reconcile.")
        self.limit = gauge("max_concurrent_reconciles", "The controller has this many workers.")
        self.seconds = Histogram(
            prefix + "reconcile_time_seconds",
            "A reconcile took this long.",
            labels,
            buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60),
            registry=registry,
        )


class Workers:
    """The Workers of a controller take keys from its work queue, and reconcile them."""

    def __init__(
        self,
        controller: Controller,
        metrics: WorkerMetrics,
        timers: Timers,
        shard: str = DEFAULT_SHARD,
    ) -> None:
        name = self.name = controller.name
        self._controller = controller
        self._shard = shard
        self._queue = WorkQueue(name, controller.backoff, metrics.queue, self._is_urgent)
        self._gate = CacheGate(controller.needs, self._enqueue_all)
        for limit in controller.limits:
            limit.on_admitted = self._queue.add_urgent
        self._timers = timers
        self._dead = 0
        self._is_running = False

        results = ("success", "error", "requeue", "requeue_after")
        self._results = {result: metrics.total.labels(name, result) for result in results}
        self._errors = metrics.errors.labels(name)
        self._terminal = metrics.terminal.labels(name)
        self._timeouts = metrics.timeouts.labels(name)
        self._active = metrics.active.labels(name)
        self._seconds = metrics.seconds.labels(name)
        metrics.limit.labels(name).set(controller.workers)

    @property
    def is_stuck(self) -> bool:
        """Return whether a worker has died, or a reconcile has run far past its deadline."""
        longest = max(self._queue.running_for(), default=0)
        return self._dead > 0 or longest > self._controller.deadline + STUCK_AFTER

    def objects(self) -> list[AnyObject]:
        """Return the controller's primary objects that are in this shard."""
        informers = self._controller.primary
        return [obj for informer in informers for obj in informer.store if obj.shard == self._shard]

    async def run(self, stopping: asyncio.Event) -> None:
        """Run the workers until `stopping` is set and every reconcile has ended."""
        for watch in self._controller.watches:
            self._subscribe(watch)
        for channel in self._controller.channels:
            channel.send = self._queue.add
        self._is_running = True
        log.info("workers started", controller=self.name, workers=self._controller.workers)
        try:
            async with asyncio.timeout(None) as grace, self._controller.tasks as tasks:
                for _ in range(self._controller.workers):
                    tasks.create_task(self._work())
                try:
                    await stopping.wait()
                finally:
                    # This also runs on cancellation. An error that a reconcile raises as it unwinds
                    # takes the place of its cancellation, and the worker would go on to the next
                    # key.
                    stopping.set()
                    self._queue.close()
                    self._gate.release()
                grace.reschedule(asyncio.get_running_loop().time() + SHUTDOWN_GRACE)
        except TimeoutError:
            log.warning("reconciles cancelled at shutdown", controller=self.name)

    def _subscribe(self, watch: Watch[Any]) -> None:
        def enqueue(old: Object | None, new: Object | None) -> None:
            try:
                for key in watch.map_func(old, new):
                    self._queue.add_after(key, watch.delay)
            except Exception:
                # Crashing would not help, as the same object would stop the process again after a
                # restart.
                log.exception("watch handler failed", controller=self.name, object=str(new or old))
                self._errors.inc()

        watch.informer.subscribe(enqueue)

    def _enqueue_all(self) -> None:
        """Enqueue every object, because a cache that it needs has changed its `cache_state`."""
        if self._is_running:
            for obj in self.objects():
                self._queue.add(self._controller.key_of(obj))

    def _is_urgent(self, key: Key) -> bool:
        obj = self._controller.find(key)
        return obj is not None and obj.is_urgent

    async def _work(self) -> None:
        try:
            while (key := await self._queue.get()) is not None:
                if self._gate.is_open:
                    await self._process(key)
                else:
                    self._queue.add(key)
                self._queue.done(key)
                await self._gate.wait()
                # A reconcile with nothing to write never waits. A thousand in a row would starve
                # the probes and the Lease.
                await asyncio.sleep(0)
        except asyncio.CancelledError:
            # A task group ignores a cancelled task, so `/healthz` has to report the dead worker.
            self._dead += 1
            raise

    async def _process(self, key: Key) -> None:
        # The shard is read now, as the label may change while the key waits. An object that is gone
        # has no shard, so every shard looks for what it left behind.
        if (obj := self._controller.find(key)) and obj.shard != self._shard:
            self._controller.on_shard_change(key)
            self._schedule(key, Requeue())
            self._update_limits(key, None)
            return
        with (
            structlog.contextvars.bound_contextvars(controller=self.name, object=str(key)),
            self._active.track_inprogress(),
            self._seconds.time(),
        ):
            try:
                self._results[await self._reconcile(key)].inc()
            except Busy as busy:
                self._results["requeue"].inc()
                self._update_limits(key, busy)
            else:
                self._update_limits(key, None)

    def _update_limits(self, key: Key, busy: Busy | None) -> None:
        """Put the key in line at the limit that turned it away, and withdraw it from the others."""
        for limit in self._controller.limits:
            if busy and busy.limit is limit:
                limit.wait(busy.group, key, urgent=self._is_urgent(key))
            else:
                limit.withdraw(key)

    async def _reconcile(self, key: Key) -> str:
        deadline = asyncio.timeout(self._controller.deadline)
        try:
            async with deadline:
                requeue = await self._controller.reconciler.reconcile(key)
        except Busy:
            raise
        except Exception as error:
            # An error that a reconcile raises as it unwinds takes the place of the timeout.
            wait = 0.0
            if deadline.expired():
                await self._report_timeout(key)
            elif isinstance(error, Conflict):
                log.debug("object changed meanwhile")
                self._queue.retry(key)
                return "requeue"
            elif isinstance(error, ApiError | RetryableError):
                log.warning("reconcile failed", error=str(error))
                wait = error.retry_after or 0
            else:
                log.exception("reconcile failed")
            # The key's timer stays, so no backoff can make it miss a transition.
            self._errors.inc()
            self._queue.retry(key, at_least=wait)
            return "error"
        self._schedule(key, requeue or Requeue())
        if requeue and requeue.is_stalled:
            self._errors.inc()
            self._terminal.inc()
            return "error"
        return "requeue_after" if requeue else "success"

    async def _report_timeout(self, key: Key) -> None:
        controller = self._controller
        log.warning("reconcile timed out", seconds=controller.deadline)
        self._timeouts.inc()
        obj = controller.find(key)
        if controller.on_timeout and obj and obj.shard == self._shard:
            try:
                async with asyncio.timeout(REPORT_TIMEOUT):
                    await controller.on_timeout(obj, controller.deadline)
            except (ApiError, TimeoutError) as error:  # The API server may be the one that hangs.
                log.warning("timeout not reported", error=str(error))
            except Exception:
                log.exception("timeout not reported")

    def _schedule(self, key: Key, requeue: Requeue) -> None:
        self._queue.forget(key)
        self._timers.set(self.name, key, requeue.at, self._queue.add_first)
        if requeue.after is not None:
            self._queue.add_after(key, requeue.after)
