import asyncio

from ebbtide.controlplane.timers import Timers
from ebbtide.reconcilers.framework.formats.times import wall_clock
from ebbtide.watchers.resources import Key
from tests.support.waiting import eventually


async def test_a_timer_that_is_due_while_its_last_firing_ends_is_not_dropped():
    timers, fired = Timers(), []

    def enqueue(key):
        fired.append(key)
        if len(fired) == 1:
            timers.set("test", key, wall_clock(), enqueue)

    timers.set("test", Key("ns", "a"), wall_clock(), enqueue)
    async with asyncio.TaskGroup() as tasks:
        running = tasks.create_task(timers.run())
        await eventually(lambda: len(fired), 2, timeout=10)
        running.cancel()
