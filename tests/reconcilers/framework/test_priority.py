import asyncio

import pytest

from ebbtide.reconcilers.framework.runtime.priority import QUIET_PERIOD, WritePriority

pytestmark = pytest.mark.looptime


@pytest.mark.parametrize(
    ("urgent_for", "at_most", "expected"),
    [(0, 10, 0), (3, 10, 3 + QUIET_PERIOD), (60, 10, 10), (60, 2, 2)],
)
async def test_a_report_waits_for_a_pause_but_not_for_ever(urgent_for, at_most, expected):
    loop, priority = asyncio.get_running_loop(), WritePriority()

    async def scale():
        if urgent_for:
            with priority.urgent():
                await asyncio.sleep(urgent_for)

    scaling, started = asyncio.create_task(scale()), loop.time()
    await asyncio.sleep(0)
    await priority.give_way(at_most=at_most)
    assert loop.time() - started == pytest.approx(expected, abs=0.11)
    await scaling
