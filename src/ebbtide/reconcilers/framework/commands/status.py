"""This module sums up objects by their conditions, for `ebbtide status`."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from ebbtide.reconcilers.framework.api.conditions import (
    DRIFTED,
    HOLDING_OFF,
    READY,
    TIMED_OUT,
    UPDATE_HELD,
    find_condition,
    is_condition_true,
)
from ebbtide.reconcilers.framework.api.models import CustomResource
from ebbtide.reconcilers.framework.api.objects import AnyObject, CachedObject
from ebbtide.reconcilers.framework.commands.cluster import looks_held, operator_leases
from ebbtide.reconcilers.framework.commands.sections import StatusSection
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Forbidden, NotServed
from ebbtide.watchers.resources import Json

#: A condition with one of these types and statuses needs a person's attention.
_NOTEWORTHY = ((READY, "False"), (UPDATE_HELD, "True"), (DRIFTED, "True"), (TIMED_OUT, "True"))


async def summarize_area(
    client: Client,
    area: str,
    kinds: Iterable[type[CustomResource]],
    namespace: str,
    *,
    also_count: Mapping[str, str],
) -> StatusSection:
    """Count an area's objects, and name those that need attention or have no operator.

    `also_count` maps each condition to count, besides Ready, to the word that follows its count.
    """
    reconciled = [kind for kind in kinds if kind.is_reconciled()]
    objects = [obj for kind in reconciled for obj in await list_visible(client, kind, namespace)]
    if not objects:
        return StatusSection()
    counts = [
        f"{sum(is_condition_true(obj.status.conditions, type_) for obj in objects)} {word}"
        for type_, word in {READY: READY, **also_count}.items()
    ]
    lines = [f"{area}: {counted(len(objects), 'object')}, {', '.join(counts)}."]
    lines += attention_lines(objects)
    if leases := await operator_leases(client, area):
        for shard in sorted({obj.shard for obj in objects}):
            if not any(map(looks_held, leases.get(shard, []))):
                lines.append(f"No operator holds the {area} Lease of the shard {shard}.")
    return StatusSection(lines=lines, data={"objects": [*map(as_data, objects)]})


def as_data(obj: AnyObject) -> Json:
    """Return an object's entry in the JSON output."""
    return {
        "kind": obj.resource.kind,
        "namespace": obj.key.namespace or None,
        "name": obj.key.name,
        "ready": obj.is_ready,
        "conditions": obj.status.to_json().get("conditions", []),
    }


async def list_visible(
    client: Client, kind: type[CustomResource], namespace: str
) -> list[AnyObject]:
    """Return the objects of a kind, or none if it is not installed or the user may not list it."""
    if kind.resource.namespaced or not namespace:
        with suppress(NotServed, Forbidden):
            items = client.items(kind.resource, namespace=namespace)
            return [CachedObject.from_json(kind, raw) async for raw in items]
    return []


def attention_lines(objects: Iterable[AnyObject], *warnings: str) -> list[str]:
    """Return one line for each condition of these objects that a person should read.

    `warnings` are the kind's own conditions that are worth reading while they are true.
    """
    noteworthy = {*_NOTEWORTHY, *((type_, "True") for type_ in warnings)}
    return [f"{obj}: {note}" for obj in objects for note in dict.fromkeys(_notes(obj, noteworthy))]


def _notes(obj: AnyObject, noteworthy: set[tuple[str, str]]) -> Iterator[str]:
    if not obj.status.conditions:
        yield "No operator has seen it yet."
    if holding_off := find_condition(obj.status.conditions, HOLDING_OFF):
        yield f"{holding_off.reason}: {holding_off.message}"
        return
    for condition in obj.status.conditions:
        if (condition.type, condition.status) in noteworthy:
            yield f"{condition.reason}: {condition.message}"
