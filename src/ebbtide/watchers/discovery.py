"""This module asks the API server's discovery whether a kind is installed.

A 404 does not prove that it is not, as a proxy that has lost its way answers the same. Nor does a
403 prove that it is, as RBAC refuses a request before the server looks for the kind.
"""

from collections.abc import Iterable

from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import ApiError, Forbidden, NotServed
from ebbtide.watchers.resources import Resource


async def is_served(client: Client, versions: Iterable[Resource]) -> bool:
    """Return whether the server has a kind in any of these versions, or raise `ApiError`."""
    served = await client.api_versions()
    for resource in versions:
        if resource.api_version in served:
            found = await client.resources(resource.api_version)
            if any(each.plural == resource.plural for each in found):
                return True
    return False


async def means_not_installed(client: Client, error: ApiError, resource: Resource) -> bool:
    """Return whether a request failed because its kind is not installed. In doubt it did not."""
    try:
        return isinstance(error, NotServed | Forbidden) and not await is_served(client, [resource])
    except ApiError:
        return False
