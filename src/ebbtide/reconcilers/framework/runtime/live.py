"""This module reads from the API server, because a cache cannot prove that an object is absent.

A cache lacks an object that its watch has yet to deliver, and one that it could not read.
"""

from collections.abc import AsyncIterator
from typing import Any

from ebbtide.watchers.client import Client
from ebbtide.watchers.discovery import means_not_installed
from ebbtide.watchers.errors import ApiError, Forbidden, NotFound, NotServed
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Json, Key, Resource, key_of
from ebbtide.watchers.store import T


class UnreadableObject(ApiError):
    """An object exists, but does not have the shape of its kind."""


async def find(client: Client, resource: Resource, key: Key) -> Json | None:
    """Return the object, or None if it or its kind is certainly absent. Raises `ApiError`."""
    try:
        return await client.get(resource, key)
    except NotFound:
        return None
    except NotServed as error:
        if await means_not_installed(client, error, resource):
            return None
        raise


async def items(
    client: Client, resource: Resource, namespace: str = "", name: str = ""
) -> AsyncIterator[Json]:
    """Yield the objects, or those of a namespace or name. A kind that is not installed has none."""
    query = {"fieldSelector": f"metadata.name={name}"} if name else {}
    for version in resource.versions():
        try:
            async for raw in client.items(version, namespace=namespace, query=query):
                yield raw
        except (NotServed, Forbidden) as error:
            if not await means_not_installed(client, error, version):
                raise
        else:
            return


async def objects(
    client: Client, informer: Informer[T], namespace: str = "", name: str = ""
) -> list[T]:
    """Return what the informer would hold if it were up to date, or raise `ApiError`."""
    return [
        _transform(informer, raw) async for raw in items(client, informer.resource, namespace, name)
    ]


def _transform(informer: Informer[Any], raw: Json) -> Any:
    try:
        return informer.transform(informer.resource, raw)
    except Exception as error:  # The informer skips an object on any error too.
        message = f"the {informer.resource.kind} {key_of(raw)} cannot be read"
        raise UnreadableObject(message) from error
