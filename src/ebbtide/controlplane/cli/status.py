"""The part of `ebbtide status` about the kinds that are not schedules."""

from collections.abc import Iterator
from contextlib import suppress

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.api.conditions import ASLEEP, HOLDING_OFF, READY, find_condition
from ebbtide.reconcilers.framework.api.objects import Reconciled, lifecycle
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.reconcilers.framework.commands.cluster import looks_held, operator_leases
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.power.objects import UPDATE_HELD
from ebbtide.reconcilers.schedules.calendars.models import CALENDARS
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Forbidden, NotServed
from ebbtide.watchers.resources import Resource


async def lines(client: Client, namespace: str) -> list[str]:
    found = []
    for area in areas.AREAS:
        if area == "schedules":  # Its other kinds have tables of their own.
            calendars = await _read(client, CALENDARS, namespace)
            found += [f"{obj}: {note}" for obj in calendars for note in _notes(obj)]
            continue
        resources = [kind.resource for kind in areas.kinds([area]) if kind.is_reconciled()]
        objects = [obj for each in resources for obj in await _read(client, each, namespace)]
        if not objects:
            continue
        ready, asleep = (sum(_holds(obj, type_) for obj in objects) for type_ in (READY, ASLEEP))
        found.append(f"{area}: {counted(len(objects), 'object')}, {ready} Ready, {asleep} asleep.")
        found += [f"{obj}: {note}" for obj in objects for note in _notes(obj)]
        if leases := await operator_leases(client, area):
            for shard in sorted({obj.shard for obj in objects}):
                if not any(map(looks_held, leases.get(shard, []))):
                    found.append(f"No operator holds the {area} Lease of the shard {shard}.")
    return found


async def _read(client: Client, resource: Resource, namespace: str) -> list[Reconciled]:
    if resource.namespaced or not namespace:
        with suppress(NotServed, Forbidden):
            return [
                Reconciled(**lifecycle(resource, raw), status=Status.read(raw))
                async for raw in client.items(resource, namespace=namespace)
            ]
    return []


def _holds(obj: Reconciled, type_: str) -> bool:
    condition = find_condition(obj.status.conditions, type_)
    return condition is not None and condition.status == "True"


def _notes(obj: Reconciled) -> Iterator[str]:
    if not obj.status.conditions:
        yield "No operator has seen it yet."
    if held := find_condition(obj.status.conditions, HOLDING_OFF):
        yield f"{held.reason}: {held.message}"
        return
    for c in obj.status.conditions:
        if (c.type, c.status) in [(READY, "False"), (UPDATE_HELD, "True"), ("Drifted", "True")]:
            yield f"{c.reason}: {c.message}"
