"""This module enqueues keys at instants on the wall clock.

A timer only asks for a reconcile. That reconcile works out from the clock what is due, so a timer
that fires late, early or twice does no harm.
"""

import asyncio
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import structlog
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.asyncio import AsyncIOScheduler

from ebbtide.watchers.resources import Key

log = structlog.get_logger()

JUMP_CHECK_PERIOD = 1.0
SMALLEST_JUMP = 2.0


class _Timer(NamedTuple):
    at: datetime
    key: Key
    enqueue: Callable[[Key], None]


class Timers:
    """This keeps the timers of the whole process, at most one for each key of each controller."""

    def __init__(self) -> None:
        self._timers: dict[str, _Timer] = {}
        # By default APScheduler drops a job that is more than a second late, and also one that
        # is due before it has noted the end of the last job of that name.
        defaults = {"misfire_grace_time": None, "max_instances": sys.maxsize}
        self._scheduler = AsyncIOScheduler(timezone=UTC, job_defaults=defaults)

    def set(
        self, controller: str, key: Key, at: datetime | None, enqueue: Callable[[Key], None]
    ) -> None:
        """Call `enqueue` with the key at this instant. None removes the key's timer."""
        name = f"{controller} {key}"
        if (timer.at if (timer := self._timers.get(name)) else None) == at:
            return
        if at is None:
            del self._timers[name]
            with suppress(JobLookupError):  # It is firing at this moment.
                self._scheduler.remove_job(name)
        else:
            timer = self._timers[name] = _Timer(at, key, enqueue)
            self._scheduler.add_job(
                self._fire, "date", [name, timer], id=name, run_date=at, replace_existing=True
            )

    async def run(self) -> None:
        """Fire the timers when they are due, and all of them when the wall clock jumps."""
        loop = asyncio.get_running_loop()
        self._scheduler.start()
        try:
            # APScheduler sleeps on the monotonic clock, so it does not notice a jump.
            while True:
                offset = time.time() - loop.time()
                await asyncio.sleep(JUMP_CHECK_PERIOD)
                if abs(jump := time.time() - loop.time() - offset) >= SMALLEST_JUMP:
                    log.warning("clock jumped", seconds=round(jump))
                    self._scheduler.wakeup()
                    for timer in self._timers.values():
                        timer.enqueue(timer.key)
        finally:
            self._scheduler.shutdown(wait=False)

    async def _fire(self, name: str, timer: _Timer) -> None:
        # This is a coroutine, or APScheduler would call it in a thread.
        self._timers.pop(name, None)
        timer.enqueue(timer.key)
