"""This module holds what the commands that talk to a cluster share."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from pathlib import Path

from ebbtide.reconcilers.framework.api.metadata import lease_name
from ebbtide.reconcilers.framework.commands.failure import Failure, no_such_namespace
from ebbtide.reconcilers.framework.formats.times import parse_long_duration, parse_time, wall_clock
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import ApiError, Forbidden, NotFound
from ebbtide.watchers.formats.selectors import DNS_LABEL
from ebbtide.watchers.leases import LEASES, Lease
from ebbtide.watchers.namespaces import NAMESPACES
from ebbtide.watchers.resources import Key
from ebbtide.watchers.transport.connection import Connection
from ebbtide.watchers.transport.credentials import Credentials


@asynccontextmanager
async def connect(kubeconfig: Path | None) -> AsyncIterator[Client]:
    async with Connection(await Credentials.load(kubeconfig)) as connection:
        client = Client(connection)
        await client.version()  # Fail once, and not once for every kind.
        yield client


def check_namespace(name: str | None, given_as: str = "--namespace") -> str:
    """Return a valid namespace name, or an empty string for None.

    An empty name is refused, so that an unset shell variable does not mean "everywhere".
    """
    if name is not None and not re.fullmatch(DNS_LABEL, name):
        raise Failure(f"{given_as}: {name!r} is not a namespace name.")
    return name or ""


def duration(flag: str, text: str) -> timedelta:
    """Read a flag's duration. Unlike one in a manifest, it may begin with days."""
    try:
        return parse_long_duration(text)
    except ValueError as error:
        raise Failure(f"{flag}: {error}.") from None


async def check_that_it_exists(client: Client, namespace: str) -> None:
    """Fail if there is no such namespace. Do nothing if the user may not ask."""
    try:
        with suppress(Forbidden):
            await client.get(NAMESPACES, Key("", namespace))
    except NotFound:
        raise Failure(no_such_namespace(namespace)) from None


async def operator_leases(client: Client, area: str) -> dict[str, list[Lease]]:
    """Return an area's Leases by shard.

    There are none with --no-leader-elect, or if the user may not list them.
    """
    prefix, found = lease_name(area, ""), dict[str, list[Lease]]()
    # A cluster has a Lease for each node.
    query = {"fieldSelector": "metadata.namespace!=kube-node-lease"}
    with suppress(ApiError):
        async for raw in client.items(LEASES, query=query):
            if (lease := Lease.from_json(LEASES, raw)).key.name.startswith(prefix):
                found.setdefault(lease.key.name.removeprefix(prefix), []).append(lease)
    return found


def looks_held(lease: Lease) -> bool:
    """Return whether a Lease was renewed lately.

    This compares two clocks, so it is good enough for advice but not for an election.
    """
    renewed = parse_time(lease.renew_time)
    return bool(lease.holder and renewed and wall_clock() - renewed < timedelta(minutes=2))
