import asyncio

import pytest
from prometheus_client import CollectorRegistry

from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.resources import Key
from ebbtide.watchers.workqueue import QueueMetrics, WorkQueue

pytestmark = pytest.mark.looptime

A, B = Key("", "a"), Key("", "b")


@pytest.fixture
def registry():
    return CollectorRegistry()


@pytest.fixture
async def queue(registry):
    return WorkQueue("test", Backoff(1, 8), QueueMetrics(registry))


async def take(queue, seconds=1000):
    """The next key and how long it took, or None."""
    loop = asyncio.get_running_loop()
    started = loop.time()
    try:
        key = await asyncio.wait_for(queue.get(), seconds)
    except TimeoutError:
        return None
    return key, round(loop.time() - started)


async def test_a_key_waits_once_and_in_order(queue):
    for key in A, B, A:
        queue.add(key)
    assert [await take(queue) for _ in range(3)] == [(A, 0), (B, 0), None]


@pytest.mark.parametrize("waiting", [[A], [A, B]])
async def test_a_key_that_is_due_now_passes_those_that_wait(queue, waiting):
    for key in waiting:
        queue.add(key)
    queue.add_first(B)
    assert [await take(queue) for _ in range(3)] == [(B, 0), (A, 0), None]
    queue.add_first(B)
    assert await take(queue) is None


@pytest.mark.parametrize("namespace_of", [str, lambda _: ""], ids=["namespaced", "cluster-scoped"])
async def test_a_key_that_is_due_now_passes_a_crowd_that_was_due_earlier(queue, namespace_of):
    for number in range(100):
        queue.add_first(Key(namespace_of(number), f"early-{number}"))
    queue.add_first(latest := Key(namespace_of(100), "latest"))
    assert await take(queue) == (latest, 0)


async def test_a_namespace_with_many_timers_takes_turns(queue):
    queue.add_first(Key("noisy", "first"))
    queue.add_first(quiet := Key("quiet", "a"))
    for number in range(100):
        queue.add_first(Key("noisy", str(number)))
    assert await take(queue) == (quiet, 0)


async def test_a_key_that_is_added_while_it_runs_runs_once_more_afterwards(queue):
    queue.add(A)
    await take(queue)
    queue.add(A)
    queue.add(A)
    assert await take(queue) is None
    queue.done(A)
    assert await take(queue) == (A, 0)
    queue.done(A)
    assert await take(queue) is None


async def test_the_earliest_delay_counts(queue):
    for seconds in 30, 10, 20:
        queue.add_after(A, seconds)
    assert await take(queue) == (A, 10)
    queue.done(A)
    assert await take(queue) is None


async def test_failures_back_off_for_each_key_until_forgotten(queue):
    async def fail(key):
        queue.retry(key)
        _, waited = await take(queue)
        queue.done(key)
        return waited

    assert [await fail(A) for _ in range(6)] == [1, 2, 4, 8, 8, 8]
    assert await fail(B) == 1
    queue.forget(A)
    assert await fail(A) == 1


async def test_backoff_does_not_overflow():
    assert Backoff(0.005, 1000).delay(5000) == 1000


async def test_closing_releases_every_worker(queue):
    workers = [asyncio.create_task(queue.get()) for _ in range(3)]
    await asyncio.sleep(1)
    queue.close()
    assert await asyncio.gather(*workers) == [None] * 3


async def test_gauges_show_depth_and_work_in_progress(queue, registry):
    def sample(name):
        return registry.get_sample_value(
            f"workqueue_{name}", {"name": "test", "controller": "test"}
        )

    queue.add(A)
    queue.add(B)
    await take(queue)
    await asyncio.sleep(7)
    assert (sample("depth"), sample("adds_total")) == (1, 2)
    assert sample("longest_running_processor_seconds") == pytest.approx(7)
