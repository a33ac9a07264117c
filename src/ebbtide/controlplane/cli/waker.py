"""This module runs the waker until a signal stops it."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

import structlog
from prometheus_client import CollectorRegistry, ProcessCollector

from ebbtide import __version__
from ebbtide.controlplane.process import run_server
from ebbtide.controlplane.server import serving
from ebbtide.controlplane.settings import WakerProcessSettings
from ebbtide.reconcilers.framework.commands.settings import read_settings
from ebbtide.watchers.client import Client
from ebbtide.watchers.transport.connection import Connection
from ebbtide.watchers.transport.credentials import Credentials
from ebbtide.web import PAGE_SIZE
from ebbtide.web.waker.server import Waker

log = structlog.get_logger()


def run(flags: dict[str, Any]) -> None:
    settings = read_settings(WakerProcessSettings, flags)
    run_server(settings, partial(serve, settings))


async def serve(settings: WakerProcessSettings, stopping: asyncio.Event) -> None:
    """Run the waker until `stopping` is set."""
    credentials, registry = await Credentials.load(settings.kubeconfig), CollectorRegistry()
    ProcessCollector(registry=registry)
    async with Connection(credentials) as connection, AsyncExitStack() as stack:
        waker = Waker(settings, Client(connection, page_size=PAGE_SIZE), registry)
        if address := settings.http_address:
            probes = serving(address, health=waker.dead, readiness=waker.unready, registry=registry)
            await stack.enter_async_context(probes)
        async with waker.running(), asyncio.TaskGroup() as tasks:
            log.info(
                "listening",
                version=__version__,
                server=credentials.server,
                address=",".join(settings.address),
                ports=f"{settings.ports[0]}-{settings.ports[-1]}",
            )
            renewal = tasks.create_task(credentials.run())
            await stopping.wait()
            renewal.cancel()
