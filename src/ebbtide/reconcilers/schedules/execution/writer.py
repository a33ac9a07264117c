"""This module carries out steps, sixteen at a time across all schedules."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Set
from contextlib import asynccontextmanager, nullcontext
from datetime import datetime
from typing import Any

import structlog

from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.execution.giveback import give_back
from ebbtide.reconcilers.schedules.execution.ratelimiter import RateLimiter
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.records.fieldowners import first_write
from ebbtide.watchers.errors import ApiError, Conflict, NotFound
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key, Object

CONCURRENCY = 16
#: A write that takes longer than this gives up its slot and goes on alone. Otherwise a namespace
#: with a dead admission webhook would fill every slot, and delay all the others.
SLOW_WRITE_SECONDS = 1.5
#: From this many steps on, it is cheaper to skip the replies and wait once for the watch.
FEWEST_FOR_BULK = 50

#: These informers have written objects whose new versions only their watches will bring.
Uncached = set[Informer[Any]]


class WriteSlots:
    """This limits the writes that are under way.

    A schedule's first write goes ahead of those that wait, so that its transition begins on time.
    """

    def __init__(self, size: int) -> None:
        self._free = asyncio.Semaphore(size)
        self._line = asyncio.Lock()

    @asynccontextmanager
    async def take(self, *, first: bool) -> AsyncIterator[None]:
        async with nullcontext() if first else self._line:
            await self._free.acquire()
        try:
            yield
        finally:
            self._free.release()


class Writer:
    """This sends the patches of all schedules, and records how each has fared."""

    def __init__(
        self,
        manager: ManagerContext,
        tasks: asyncio.TaskGroup,
        *,
        informer_of: Callable[[Object], Informer[Any]],
        on_success: Callable[[Key, Step], None],
        on_failure: Callable[[Key, Step], None],
    ) -> None:
        """`on_success` and `on_failure` are called with the schedule's key after each write."""
        self._manager = manager
        self._informer_of = informer_of
        self._on_success = on_success
        self._on_failure = on_failure
        self._tasks = tasks
        self._slots = WriteSlots(CONCURRENCY)
        # A logger that is not bound builds a new one for each line, even for one that it drops.
        self._logger = structlog.get_logger().bind()

    async def write(
        self,
        key: Key,
        steps: list[Step],
        limiter: RateLimiter,
        *,
        now: datetime,
        must_stop: Callable[[], bool],
        outdated: Callable[[], Set[str]],
    ) -> None:
        """Start steps until `must_stop`, except in the namespaces for which the plan is `outdated`.

        Each step is taken out of the list, so that the version of the object that it was decided
        from can be freed. The limiter is told the result of each.
        """
        # A namespace with thousands of workloads must not make the small ones wait.
        sizes = Counter(step.target.key.namespace for step in steps)
        steps.sort(key=lambda step: sizes[step.target.key.namespace])
        steps.reverse()
        first = steps[-1]
        uncached: Uncached | None = set() if len(steps) >= FEWEST_FOR_BULK else None

        async def work_through() -> None:
            while steps:
                step = steps.pop()
                if limiter.attempts.has_too_many_slow_writes(step):
                    continue
                async with self._slots.take(first=step is first):
                    if must_stop():
                        return
                    if not outdated().isdisjoint(step.namespaces):
                        continue
                    write = self._tasks.create_task(self._write(key, step, limiter, now, uncached))
                    await asyncio.wait([write], timeout=SLOW_WRITE_SECONDS)
                if not write.done():
                    limiter.attempts.slow.add(step.id)

        with self._manager.events.priority.urgent():
            async with asyncio.TaskGroup() as group:
                for _ in range(min(CONCURRENCY, len(steps))):
                    group.create_task(work_through())
            async with asyncio.TaskGroup() as group:
                for informer in uncached or ():
                    group.create_task(informer.catch_up())

    async def _write(
        self, key: Key, step: Step, limiter: RateLimiter, now: datetime, uncached: Uncached | None
    ) -> None:
        loop, attempts = asyncio.get_running_loop(), limiter.attempts
        started = loop.time()
        try:
            await self._send(key, step, now, uncached)
            if uncached and step.id in attempts.slow:  # Its reconcile has gone on without it.
                await self._informer_of(step.target).catch_up()
        except ApiError as error:
            # After these the informer has read the object anew, and the next plan starts there.
            if isinstance(error, NotFound | Conflict) and attempts.is_routine_conflict(step):
                return
            self._logger.warning("write failed", step=str(step), error=str(error))
            not_before = loop.time() + (error.retry_after or 0)
            attempts.failed(step, str(error), tried_at=started, not_before=not_before)
            self._on_failure(key, step)
        except Exception as error:
            # This runs in a task of its own, where an error would end the process.
            self._logger.exception("write failed", step=str(step))
            cause = (
                f"the operator met an unexpected {type(error).__name__}, which its log describes"
            )
            attempts.failed(step, cause, tried_at=started, not_before=started)
            self._on_failure(key, step)
        else:
            self._logger.debug("written", step=str(step))
            limiter.succeeded(step, loop.time())
            self._on_success(key, step)
        finally:
            attempts.slow.discard(step.id)

    async def _send(self, key: Key, step: Step, now: datetime, uncached: Uncached | None) -> None:
        """Send a step's writes. With `uncached`, the result may be left to the watch."""
        target, informer = step.target, self._informer_of(step.target)
        if step.action is Action.DELETE:
            await informer.delete(target)
            return
        patch = step.patch(now, str(key))
        if step.action is Action.SKIP_MISSED_JOBS:
            await informer.patch(target, patch, subresource="status")
            return
        patch, manager = first_write(target.field_owners, patch, is_waking=step.is_waking)
        # A sleep keeps the field unless the object is applied, and `manager` takes it back at once.
        is_only_write = manager or (
            step.action is Action.SLEEP and not target.field_owners.is_applied
        )
        if uncached is not None and is_only_write and not informer.is_lagging:
            await informer.patch_without_caching(target, patch, manager=manager)
            uncached.add(informer)
            return
        raw = await informer.patch(target, patch, manager=manager)
        cached = informer.store.get(target.key)
        # A watch that lags behind may have kept the reply out of the cache.
        is_cached = cached and cached.resource_version == raw["metadata"]["resourceVersion"]
        if cached and (cached.needs_second_write or not is_cached):
            try:
                await give_back(self._manager.client, informer.resource, informer.transform, raw)
            except ApiError as error:  # The step is done, and another controller tries this again.
                self._logger.warning("fields not given back", object=str(target), error=str(error))
