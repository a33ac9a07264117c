"""This module works out the members that a pool should have, without any I/O."""

from collections.abc import Sequence

from ebbtide.reconcilers.openstack.api.instance_set import (
    InstanceSetSpec,
    InstanceSetStatus,
    InstanceStatus,
)
from ebbtide.reconcilers.openstack.api.objects import AnyOpenStackObject
from ebbtide.reconcilers.openstack.resources.base import covers, omit_none
from ebbtide.watchers.resources import Json

#: A member has these values unless the spec says otherwise.
DEFAULTS = {
    "weight": 1,
    "backup": False,
    "admin_state_up": True,
    "monitor_address": None,
    "monitor_port": None,
}
_FIELDS = ("name", "address", "protocol_port", "subnet_id", *DEFAULTS)


def of_set(
    name: str, source: AnyOpenStackObject | None, template: Json, present: Sequence[Json]
) -> list[Json]:
    """Return the members that an InstanceSet gives to a pool.

    A member leaves when its instance leaves the spec, but the last members never leave. If the same
    edit added an instance, the member stays until its server is deleted.
    """
    had = {
        raw["name"]: {field: raw.get(field) for field in _FIELDS}
        for raw in present
        if raw["name"].startswith(f"{name}/") and raw["protocol_port"] == template["protocol_port"]
    }
    if not (
        source
        and isinstance(source.spec, InstanceSetSpec)
        and isinstance(source.status, InstanceSetStatus)
    ):
        return list(had.values())
    seen, members = {each.name: each for each in source.status.instances}, []
    names = [config.name for config in source.spec.instance_config]
    # Until the set has seen a new instance, it has not said which of the old ones are leaving.
    staying = [*source.status.leaving, *(seen if set(names) - seen.keys() else ())]
    for instance in dict.fromkeys([*names, *staying]):
        status, label = seen.get(instance), f"{name}/{instance}"[-255:]
        if status and _can_serve(status):
            where = omit_none(name=label, address=status.address, subnet_id=status.subnet_id)
            members.append(where | template | {"name": label})
        elif label in had:
            members.append(had[label])
    return members or list(had.values())


def is_complete(source: AnyOpenStackObject) -> bool:
    """Return whether every instance of an InstanceSet can be a member."""
    if not (
        isinstance(source.spec, InstanceSetSpec) and isinstance(source.status, InstanceSetStatus)
    ):
        return False
    serving = {each.name for each in source.status.instances if _can_serve(each)}
    return all(config.name in serving for config in source.spec.instance_config)


def _can_serve(instance: InstanceStatus) -> bool:
    """Return whether an instance can be a member.

    One that is asleep can, because a health monitor will notice when it wakes.
    """
    return instance.address is not None and instance.state not in (None, "BUILD", "ERROR")


def differ(wanted: Sequence[Json], present: Sequence[Json]) -> bool:
    """Return whether the list has to be sent. Octavia counts even an equal list as an update."""
    return not covers(list(_by_endpoint(wanted).values()), present)


def _by_endpoint(wanted: Sequence[Json]) -> dict[tuple[str, int], Json]:
    return {(each["address"], each["protocol_port"]): DEFAULTS | each for each in wanted}


def batch(wanted: Sequence[Json], present: Sequence[Json]) -> list[Json]:
    """Return the list of members to send in one batch update."""
    members = _by_endpoint(wanted)
    # A member's subnet cannot change, so such a member is removed now and added in the next batch.
    for raw in present:
        key = raw["address"], raw["protocol_port"]
        if members.get(key, {}).get("subnet_id") not in (None, raw["subnet_id"]):
            del members[key]
    return [
        {k: v for k, v in each.items() if v is not None or k in DEFAULTS}
        for each in members.values()
    ]
