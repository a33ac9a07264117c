"""In virtual time."""

import asyncio
from contextlib import asynccontextmanager, suppress
from itertools import pairwise
from types import SimpleNamespace

import pytest
import structlog
from prometheus_client import CollectorRegistry

from ebbtide.controlplane.timers import Timers
from ebbtide.controlplane.workers import WorkerMetrics, Workers
from ebbtide.reconcilers.framework.runtime.concurrency import ConcurrencyLimit
from ebbtide.reconcilers.framework.runtime.controller import (
    Controller,
    Requeue,
    RetryableError,
    Watch,
)
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.errors import Conflict, Throttled
from ebbtide.watchers.resources import Key

pytestmark = pytest.mark.looptime


@asynccontextmanager
async def running(reconcile, *names, **fields):
    source = SimpleNamespace(subscribe=lambda handler: handler(None, None))
    controller = Controller(
        name="test",
        reconciler=SimpleNamespace(reconcile=reconcile),
        watches=[Watch(source, lambda *_: [Key("ns", name) for name in names])],
        backoff=Backoff(1, 30),
        deadline=60,
        **{"workers": 2, "needs": []} | fields,
    )
    registry, stopping = CollectorRegistry(), asyncio.Event()
    workers = Workers(controller, WorkerMetrics(registry), Timers())

    def metric(name, **labels):
        return registry.get_sample_value(
            f"controller_runtime_{name}", {"controller": "test"} | labels
        )

    task = asyncio.create_task(workers.run(stopping))
    yield SimpleNamespace(workers=workers, metric=metric, task=task)
    stopping.set()
    if not task.cancelled():
        await task


def now():
    return round(asyncio.get_running_loop().time())


async def test_each_outcome_has_its_requeue_and_its_metric():
    outcomes = [
        ValueError("a bug"),
        Conflict("stale"),
        Throttled("slow down", retry_after=20),
        RetryableError("so says the cloud", retry_after=40),
        Requeue(after=100),
        ValueError("a bug"),
        Requeue(is_stalled=True),
    ]
    started, times = now(), []

    async def reconcile(key):
        times.append(now() - started)
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    async with running(reconcile, "a") as run:
        await asyncio.sleep(500)
    assert times == [0, 1, 3, 23, 63, 163, 164]
    results = [
        run.metric("reconcile_total", result=r) for r in ("error", "requeue", "requeue_after")
    ]
    assert results == [5, 1, 1]
    assert run.metric("terminal_reconcile_errors_total") == 1


async def test_a_reconcile_that_hangs_is_cancelled_and_holds_up_no_other_key():
    started, reconciles = now(), []

    async def reconcile(key):
        reconciles.append((key.name, now() - started))
        if reconciles == [("a", 0)]:
            await asyncio.Event().wait()

    async with running(reconcile, "a", "b", "c") as run:
        await asyncio.sleep(100)
        assert not run.workers.is_stuck
    assert reconciles == [("a", 0), ("b", 0), ("c", 0), ("a", 61)]
    assert run.metric("reconcile_timeouts_total") == 1


@pytest.mark.parametrize("unwinding", [None, Conflict("stale"), Throttled("slow down")])
async def test_a_timeout_is_reported_however_it_unwinds_and_even_if_the_report_hangs(unwinding):
    started, reports, obj = now(), [], SimpleNamespace(shard="default", is_urgent=False)

    async def reconcile(key):
        try:
            await asyncio.Event().wait()
        finally:
            if unwinding:
                raise unwinding

    async def on_timeout(*arguments):
        reports.append((now() - started, *arguments))
        await asyncio.Event().wait()

    async with running(reconcile, "a", object_of=lambda _: obj, on_timeout=on_timeout) as run:
        await asyncio.sleep(142)
        assert not run.workers.is_stuck
    assert reports == [(60, obj, 60), (131, obj, 60)]
    assert run.metric("reconcile_timeouts_total") == 2


async def test_a_stalled_reconcile_keeps_its_requeue_and_counts_each_time():
    async def reconcile(key):
        return Requeue(after=20, is_stalled=True)

    async with running(reconcile, "a") as run:
        await asyncio.sleep(50)
    assert run.metric("terminal_reconcile_errors_total") == 3


async def test_reconciles_that_never_wait_let_other_tasks_run():
    reconciles = []

    async def reconcile(key):
        reconciles.append(key)

    async with running(reconcile, *map(str, range(100))):
        seen = [0]
        while seen[-1] < 100:
            await asyncio.sleep(0)
            seen.append(len(reconciles))
    assert max(later - earlier for earlier, later in pairwise(seen)) == 2


async def swallow_the_cancellation(key):
    with suppress(asyncio.CancelledError):
        await asyncio.Event().wait()
    await asyncio.Event().wait()


async def leak_a_cancellation(key):
    raise asyncio.CancelledError


@pytest.mark.parametrize("reconcile", [swallow_the_cancellation, leak_a_cancellation])
async def test_a_dead_worker_shows(reconcile):
    async with running(reconcile, "a") as run:
        await asyncio.sleep(100)
        assert run.workers.is_stuck


async def test_at_shutdown_a_short_reconcile_finishes_and_a_long_one_is_cancelled():
    started, finished = now(), []

    async def reconcile(key):
        await asyncio.sleep(int(key.name))
        finished.append(key.name)

    async with running(reconcile, "5", "50", "2"):
        await asyncio.sleep(1)
    assert (finished, now() - started) == (["5"], 11)


async def test_no_worker_outlives_a_cancellation_that_its_reconcile_turned_into_an_error():
    reconciles = []

    async def reconcile(key):
        reconciles.append(key.name)
        try:
            await asyncio.Event().wait()
        finally:
            raise RuntimeError("failed while unwinding")

    async with running(reconcile, "a", "b", "c") as run:
        await asyncio.sleep(1)
        run.task.cancel()
        await asyncio.sleep(1)
        assert run.task.cancelled()
    assert reconciles == ["a", "b"]


async def test_log_lines_carry_controller_and_object():
    async def reconcile(key):
        structlog.get_logger().info("hello")

    with structlog.testing.capture_logs([structlog.contextvars.merge_contextvars]) as lines:
        async with running(reconcile, "a"):
            await asyncio.sleep(1)
    (line,) = (line for line in lines if line["event"] == "hello")
    assert (line["controller"], line["object"]) == ("test", "ns/a")


async def test_no_reconcile_starts_while_a_needed_cache_is_unusable():
    handlers, times, started = [], [], now()
    cache = SimpleNamespace(is_usable=False, on_cache_state=handlers.append)

    async def reconcile(key):
        times.append(now() - started)
        return Requeue(after=20)

    async with running(reconcile, "a", needs=[cache]):
        for seconds, is_usable in (10, True), (30, False), (100, True), (5, False):
            await asyncio.sleep(seconds)
            cache.is_usable = is_usable
            handlers[0]()
        await asyncio.sleep(100)
    assert (times, now() - started) == ([10, 30, 140], 245)


@pytest.mark.parametrize("count", [100, 400])
async def test_keys_wait_for_a_slot_in_order_and_are_tried_at_most_twice(count):
    limit, tries, admitted = ConcurrencyLimit(4), [], []

    async def reconcile(key):
        tries.append(key)
        with limit.slot("cloud", key):
            admitted.append((key.name, now() - started))
            await asyncio.sleep(1)

    names, started = list(map(str, range(count))), now()
    async with running(reconcile, *names, workers=32, limits=[limit]):
        await asyncio.sleep(count)
    assert admitted == [(name, int(name) // 4) for name in names]
    assert len(tries) == 2 * count - 4


async def test_a_reserved_slot_that_is_not_taken_goes_to_the_next_in_line():
    limit, tries, admitted = ConcurrencyLimit(1), [], []

    async def reconcile(key):
        tries.append(key.name)
        if key.name == "deleted" and tries.count("deleted") > 1:
            return
        with limit.slot("cloud", key):
            admitted.append(key.name)
            await asyncio.sleep(1)

    async with running(reconcile, "first", "deleted", "last", limits=[limit]):
        await asyncio.sleep(10)
    assert admitted == ["first", "last"]
