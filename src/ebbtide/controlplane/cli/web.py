"""This module runs the portal until a signal stops it."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector
from yarl import URL

from ebbtide.controlplane.process import run_server
from ebbtide.controlplane.server import listening, serving
from ebbtide.controlplane.settings import PortalProcessSettings
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.settings import read_settings
from ebbtide.reconcilers.framework.commands.terminal import say
from ebbtide.watchers.client import Client
from ebbtide.watchers.transport.connection import Connection
from ebbtide.watchers.transport.credentials import Credentials
from ebbtide.web import PAGE_SIZE
from ebbtide.web.portal.auth.guards import is_loopback
from ebbtide.web.portal.server import Portal


def run(flags: dict[str, Any]) -> None:
    settings = read_settings(PortalProcessSettings, flags)
    if not (settings.public_url or is_loopback(settings.http_address.host)):
        raise Failure(
            "--http-address: must be on loopback, because nobody has to sign in. "
            "To serve other people, give --public-url."
        )
    run_server(settings, partial(serve, settings))


async def serve(settings: PortalProcessSettings, stopping: asyncio.Event) -> None:
    """Run the portal until `stopping` is set."""
    credentials, registry = await Credentials.load(settings.kubeconfig), CollectorRegistry()
    if credentials.pod_namespace and not settings.public_url:
        raise Failure("In a Pod, give --public-url. Otherwise every visitor would act as the Pod.")
    ProcessCollector(registry=registry)
    async with Connection(credentials) as connection, AsyncExitStack() as stack:
        client = Client(connection, page_size=PAGE_SIZE)
        portal = Portal(settings, client, registry)
        owner = "" if settings.public_url else await client.user_name()
        if address := settings.metrics_address:
            await stack.enter_async_context(
                serving(
                    address,
                    health=portal.dead,
                    readiness=portal.unready,
                    registry=registry,
                    flag="--metrics-address",
                )
            )
        site = listening(portal.app, settings.http_address, "--http-address")
        host, port = await stack.enter_async_context(site)
        if owner:
            url = URL.build(scheme="http", host=host or "", port=port, path="/")
            say(f"The portal is at {url} and acts as {owner}. Ctrl-C stops it.")
        async with portal.running(), asyncio.TaskGroup() as tasks:
            renewal = tasks.create_task(credentials.run())
            await stopping.wait()
            renewal.cancel()
