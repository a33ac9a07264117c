"""This module lets the writes that only report give way to those that people are waiting for."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

# The gap between two reconciles of one transition is shorter than this.
QUIET_PERIOD = 0.5


class WritePriority:
    """This slows Events and other reports to a trickle while urgent writes are under way."""

    def __init__(self) -> None:
        self._urgent = 0
        self._quiet_at = 0.0

    @contextmanager
    def urgent(self) -> Iterator[None]:
        self._urgent += 1
        try:
            yield
        finally:
            self._urgent -= 1
            self._quiet_at = asyncio.get_running_loop().time() + QUIET_PERIOD

    async def give_way(self, *, at_most: float) -> None:
        """Wait until the urgent writes have paused, but no longer than `at_most` seconds."""
        loop = asyncio.get_running_loop()
        latest = loop.time() + at_most
        while loop.time() < (latest if self._urgent else min(self._quiet_at, latest)):  # noqa: ASYNC110
            await asyncio.sleep(QUIET_PERIOD / 5)
