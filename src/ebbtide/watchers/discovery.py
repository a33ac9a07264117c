"""This module asks the API server's discovery whether a kind is installed.

A 404 does not prove that it is not, as a proxy that has lost its way answers the same. Nor does a
403 prove that it is, as RBAC refuses a request before the server looks for the kind. And a server
that is starting answers discovery before it has read the CRDs.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import ApiError, Forbidden, NotServed, Unreachable
from ebbtide.watchers.resources import Resource

T = TypeVar("T")


async def check_complete(client: Client) -> None:
    """Raise `ApiError` if the server is not ready, because its discovery may then lack kinds."""
    try:
        await client.check_ready()
    except (Forbidden, NotServed):
        pass  # A gateway need not pass on /readyz.
    except Unreachable:
        raise
    except ApiError as error:
        raise ApiError("the API server is not ready, so it may not list every kind") from error


async def confirm_if_missing(client: Client, look_up: Callable[[], Awaitable[T]]) -> T:
    """Return what `look_up` finds in discovery. Only a ready server may answer with nothing."""
    if found := await look_up():
        return found
    await check_complete(client)
    return await look_up()  # The server may have become ready since its first answer.


async def is_listed(client: Client, versions: Sequence[Resource]) -> bool:
    """Return whether discovery lists a kind in any of these versions, even if it is incomplete."""
    served = await client.api_versions()
    for resource in versions:
        if resource.api_version in served:
            found = await client.resources(resource.api_version)
            if any(each.plural == resource.plural for each in found):
                return True
    return False


async def is_served(client: Client, versions: Sequence[Resource]) -> bool:
    """Return whether the server has a kind in any of these versions, or raise `ApiError`."""
    return await confirm_if_missing(client, lambda: is_listed(client, versions))


async def means_not_installed(client: Client, error: ApiError, resource: Resource) -> bool:
    """Return whether a request failed because its kind is not installed. In doubt it did not."""
    try:
        return isinstance(error, NotServed | Forbidden) and not await is_served(client, [resource])
    except ApiError:
        return False
