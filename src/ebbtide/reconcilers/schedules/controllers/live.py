"""This module asks the API server in the two cases where absence from a cache is not enough."""

from datetime import datetime

from ebbtide.reconcilers.schedules.api.rules import Schedule, resource_of
from ebbtide.reconcilers.schedules.controllers.caches import ScheduleCaches
from ebbtide.reconcilers.schedules.planning.ownership import ClaimResolver
from ebbtide.reconcilers.schedules.records.marks import MANAGED_BY
from ebbtide.watchers.client import Client
from ebbtide.watchers.discovery import means_not_installed
from ebbtide.watchers.errors import ApiError, Forbidden, NotFound, NotServed
from ebbtide.watchers.formats.selectors import is_label_value
from ebbtide.watchers.resources import Key


async def is_gone(client: Client, key: Key) -> bool:
    """Return whether the API server confirms that a schedule does not exist."""
    try:
        await client.get(resource_of(key), key)
    except NotFound:
        return True
    except NotServed:
        pass  # A proxy that has lost its way says the same as a server without the CRD.
    return False


async def leftovers(
    client: Client, caches: ScheduleCaches, schedule: Schedule, now: datetime
) -> list[str]:
    """Return why a schedule cannot go yet, although the caches show none of its marks."""
    if not is_label_value(schedule.key.name):
        return []  # It can never have marked anything.
    claims, problems = ClaimResolver(schedule.id, caches.coverage, now), []
    for kind, informer in caches.targets.items():
        resource = informer.resource
        namespace = "" if kind.target_type.serves_other_namespaces else schedule.key.namespace
        by_label = {"labelSelector": f"{MANAGED_BY}={schedule.key.name}"}
        query = by_label if kind.has_label else None
        try:
            async for raw in client.items(resource, namespace=namespace, query=query):
                obj = informer.transform(resource, raw)
                if claims.owns(obj) and "deletionTimestamp" not in raw["metadata"]:
                    problems.append(f"{obj} still carries this schedule's marks")
        except ApiError as error:
            if await means_not_installed(client, error, resource):
                continue
            # An operator that was never given rights to Flux must still be able to finish.
            is_refused = isinstance(error, Forbidden) and not informer.has_listed
            rules = schedule.rules
            if not is_refused or (rules and kind.target_type.is_requested(rules, resource)):
                problems.append(f"Cannot list {resource}: {error}")
    return problems
