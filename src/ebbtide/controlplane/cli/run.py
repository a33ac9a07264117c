"""This module runs the operator until a signal stops it."""

import asyncio
import gc
import signal
from typing import Any

import prometheus_client
import structlog
import uvloop

from ebbtide.controlplane import logs, manager
from ebbtide.controlplane.leader import LeadershipLost
from ebbtide.controlplane.settings import ManagerSettings, read_all
from ebbtide.reconcilers.framework.api.settings import Settings

log = structlog.get_logger()

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run(flags: dict[str, Any]) -> None:
    settings, area_settings = read_all(flags)
    logs.configure(settings.log_level, settings.log_format)
    # The `_created` series would be a fifth of all, and the loop stands still while a scrape is
    # written.
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    # Imported objects are never freed, and decoded JSON has no cycles, so the garbage collector
    # would scan both for nothing.
    gc.freeze()
    gc.set_threshold(20_000)
    try:
        uvloop.run(_until_signalled(settings, area_settings))
    except ExceptionGroup as group:
        lost, crashed = group.split(LeadershipLost)
        if crashed:
            log.error("crashed", exc_info=crashed)
        elif lost:
            log.error("leadership lost", reason=_first_message(lost))
        raise SystemExit(1) from None


async def _until_signalled(settings: ManagerSettings, area_settings: dict[str, Settings]) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()

    def stop() -> None:
        log.info("stopping")
        stopping.set()
        for number in STOP_SIGNALS:  # A second signal ends the process at once.
            signal.signal(number, signal.SIG_DFL)

    for number in STOP_SIGNALS:
        loop.add_signal_handler(number, stop)
    await manager.run(settings, area_settings, stopping)


def _first_message(error: Exception) -> str:
    return _first_message(error.exceptions[0]) if isinstance(error, ExceptionGroup) else str(error)
