"""This module listens for HTTP, and serves `/healthz`, `/readyz` and `/metrics`."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry
from prometheus_client.aiohttp import make_aiohttp_handler

from ebbtide.controlplane.settings import Address
from ebbtide.reconcilers.framework.commands.failure import Failure

log = structlog.get_logger()

#: A check returns one line for each thing that is wrong.
Check = Callable[[], list[str]]


@asynccontextmanager
async def serving(
    address: Address,
    *,
    health: Check,
    readiness: Check,
    registry: CollectorRegistry,
    flag: str = "--http-address",
) -> AsyncIterator[None]:
    """Serve the probes and the metrics during the block."""
    app = web.Application()
    app.router.add_get("/healthz", _probe(health))
    app.router.add_get("/readyz", _probe(readiness))
    app.router.add_get("/metrics", make_aiohttp_handler(registry))
    async with listening(app, address, flag):
        yield


@asynccontextmanager
async def listening(app: web.Application, address: Address, flag: str) -> AsyncIterator[Address]:
    """Serve an application during the block, and yield its address with the port that it got."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *address).start()
        except OSError as error:
            raise Failure(
                f"Cannot listen on {address.host or ''}:{address.port} ({error.strerror}). "
                f"Choose another address with {flag}."
            ) from error
        host, port, *_ = runner.addresses[0]
        log.info("serving", address=f"{host}:{port}")
        yield Address(host, port)
    finally:
        await runner.cleanup()


def _probe(check: Check) -> Handler:
    async def handle(_: web.Request) -> web.Response:
        problems = check()
        text = "".join(f"{line}\n" for line in problems or ["ok"])
        return web.Response(status=503 if problems else 200, text=text)

    return handle
