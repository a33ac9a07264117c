"""This module makes the second write of a step, which gives fields back to their owners."""

from contextlib import suppress

from ebbtide.reconcilers.schedules.planning.target import Transform
from ebbtide.reconcilers.schedules.records.fieldowners import second_write
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Conflict, NotFound
from ebbtide.watchers.resources import Json, Resource

#: A workload's controller writes its status several times just after it has been scaled.
TRIES = 8


async def give_back(client: Client, resource: Resource, transform: Transform, raw: Json) -> None:
    """Give back the fields of an object as it was just read or written, if any are due."""
    with suppress(NotFound):
        for tries_left in reversed(range(TRIES)):
            if not (obj := transform(resource, raw)).needs_second_write:
                return
            patch = second_write(obj.field_owners, raw, is_marked=obj.is_marked)
            try:
                await client.patch(resource, obj.key, patch, version=obj.resource_version)
                return
            except Conflict:
                if not tries_left:
                    raise
            raw = await client.get(resource, obj.key)
