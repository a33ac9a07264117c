"""This module notices that a child process has stopped computing, and only waits."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

#: The process's CPU time is read once in this many seconds.
PERIOD = 1.0
#: A process that used less than this share of a core in one period is idle.
IDLE_SHARE = 0.05
#: After this many periods a process counts as idle anyway, as a template may never end.
MOST_BUSY_PERIODS = 30


@contextmanager
def noticing_idleness(pid: int, on_idle: Callable[[], None]) -> Iterator[None]:
    """Call `on_idle` once, if the process falls idle during the block."""
    loop = asyncio.get_running_loop()
    timer: asyncio.Handle

    def check(periods: int, before: float) -> None:
        nonlocal timer
        used = _cpu_seconds(pid)
        if used - before < IDLE_SHARE * PERIOD or periods >= MOST_BUSY_PERIODS:
            on_idle()
        else:
            timer = loop.call_later(PERIOD, check, periods + 1, used)

    timer = loop.call_later(PERIOD, check, 1, 0.0)
    try:
        yield
    finally:
        timer.cancel()


def _cpu_seconds(pid: int) -> float:
    """Return a process's CPU time. It is 0 without /proc, so one period makes a process idle."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    except (OSError, IndexError, ValueError):
        return 0.0
