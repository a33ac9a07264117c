import asyncio

import pytest

from ebbtide.reconcilers.schedules.execution.writer import WriteSlots

pytestmark = pytest.mark.looptime


async def test_a_first_write_passes_those_that_wait_but_takes_no_extra_slot():
    slots, loop, began = WriteSlots(2), asyncio.get_running_loop(), {}
    start = loop.time()

    async def write(name):
        async with slots.take(first=name == "first"):
            began[name] = round(loop.time() - start)
            await asyncio.sleep(1)

    await asyncio.gather(*map(write, [*"abcdef", "first"]))
    assert began == {"a": 0, "b": 0, "c": 1, "first": 1, "d": 2, "e": 2, "f": 3}
