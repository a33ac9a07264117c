"""This module runs a long-lived process, such as the operator, until a signal comes."""

import asyncio
import gc
import signal
from collections.abc import Awaitable, Callable

import prometheus_client
import structlog
import uvloop

from ebbtide.controlplane import logs
from ebbtide.controlplane.settings import LogSettings

log = structlog.get_logger()

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

#: This runs until the event that it is given is set.
Main = Callable[[asyncio.Event], Awaitable[None]]


def run_until_signalled(settings: LogSettings, main: Main) -> None:
    logs.configure(settings.log_level, settings.log_format)
    # The `_created` series would be a fifth of all, and the loop stands still while a scrape is
    # written.
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    # Imported objects are never freed, and decoded JSON has no cycles, so the garbage collector
    # would scan both for nothing.
    gc.freeze()
    gc.set_threshold(20_000)
    uvloop.run(_until_signalled(main))


def run_server(settings: LogSettings, main: Main) -> None:
    """Run the waker or the portal, and log the error of a task that has died."""
    try:
        run_until_signalled(settings, main)
    except ExceptionGroup as crashed:
        log.error("crashed", exc_info=crashed)
        raise SystemExit(1) from None


async def _until_signalled(main: Main) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()

    def stop() -> None:
        log.info("stopping")
        stopping.set()
        for number in STOP_SIGNALS:  # A second signal ends the process at once.
            signal.signal(number, signal.SIG_DFL)

    for number in STOP_SIGNALS:
        loop.add_signal_handler(number, stop)
    await main(stopping)
