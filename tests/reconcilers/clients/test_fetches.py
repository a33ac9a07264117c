"""Many objects share one request to a source, and its failure too."""

import asyncio
from unittest.mock import AsyncMock

import pytest

from ebbtide.reconcilers.clients.fetches import CachedFetch, FetchError, as_fetch_error
from ebbtide.reconcilers.clients.web import Throttled
from ebbtide.watchers.backoff import Backoff

pytestmark = pytest.mark.looptime


async def test_a_result_is_shared_until_it_expires_or_a_new_reconcile_is_asked_for():
    cached, fetch = CachedFetch(Backoff(10, 100), lifetime=60), AsyncMock(side_effect=[1, 2, 3])
    assert [await cached.get(fetch, at) for at in (None, None, "a", "a", None)] == [1, 1, 2, 2, 2]
    await asyncio.sleep(60)
    assert await cached.get(fetch, "a") == 3


async def test_a_failure_is_shared_for_its_backoff_or_for_as_long_as_the_source_asks():
    causes = TimeoutError(), TimeoutError(), Throttled("slow down", 900)
    cached = CachedFetch(Backoff(10, 100))
    fetch = AsyncMock(side_effect=[as_fetch_error("Cannot list", cause) for cause in causes])
    for calls, wait in enumerate([10, 20, 900], 1):
        for left in wait, wait / 2:
            with pytest.raises(FetchError) as raised:
                await cached.get(fetch, None)
            assert (fetch.await_count, raised.value.retry_after) == (calls, left)
            await asyncio.sleep(wait / 2)
