"""This module finds an edit that replaces one instance, or one port, with another."""

from collections.abc import Sequence

from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady
from ebbtide.reconcilers.openstack.api.instance_set import (
    InstanceConfig,
    InstanceSetSpec,
    InstanceSetStatus,
)
from ebbtide.reconcilers.openstack.engine.context import OpenStackContext
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.resource_manager import ResourceManager
from ebbtide.reconcilers.openstack.kinds.instance_set import server_bodies
from ebbtide.reconcilers.openstack.kinds.renames import (
    Rename,
    missing_rename_approval,
    sorted_names,
)
from ebbtide.reconcilers.openstack.resources.neutron import PORT
from ebbtide.reconcilers.openstack.resources.nova import SERVER
from ebbtide.watchers.resources import Json


async def of_instances(
    ctx: OpenStackContext[InstanceSetSpec, InstanceSetStatus],
    resources: ResourceManager,
    look_up: Lookups,
) -> Rename:
    """Return the instances that the spec adds and removes, and whether that is blocked."""
    owned, configs = resources.owned, ctx.spec.instances()
    added = [
        config.name
        for config in configs
        if owned.is_new(SERVER, config.name)
        and all(owned.is_new(PORT, key) for key in config.ports())
    ]
    removed = [
        server
        for server in owned.surplus(SERVER, [config.name for config in configs])
        if (added or server["name"] in ctx.status.leaving)
        and not owned.record(SERVER, server).doomed
        and not (owned.is_retained(SERVER, server) or SERVER.is_soft_deleted(server))
        and not (SERVER.fault(server) and SERVER.never_ready(server) and not SERVER.volumes(server))
    ]
    if not (added and removed):
        return Rename(added, removed)
    old = [raw["name"] for raw in removed]
    message = (
        f"The spec adds {sorted_names(added)} and removes {sorted_names(old)}. "
        "A server cannot be renamed: the old one would be deleted with its ports and what is on "
        "its boot disk, and the new one would start empty."
    )
    if blocker := missing_rename_approval(ctx, "instances", message):
        return Rename(added, removed, blocker)
    try:  # No old server is deleted unless the look-ups of the new ones work.
        await resources.gather(
            server_bodies.at_creation(config, [], look_up)
            for config in configs
            if config.name in added
        )
    except NotReady as outcome:
        return Rename(added, removed, outcome)
    return Rename(added, removed)


def check_ports(
    config: InstanceConfig, dropped: Sequence[Json], resources: ResourceManager
) -> None:
    """Raise `NotReady` unless the instance's `dropped` ports may be detached and deleted."""
    own = {key: entry for key, (_, entry) in config.ports().items() if not entry.port}
    added = [entry for key, entry in own.items() if resources.owned.is_new(PORT, key)]
    kept = {ip.ip_address for entry in added for ip in entry.fixed_ips or ()}
    lost = sorted({ip["ip_address"] for port in dropped for ip in port["fixed_ips"]} - kept)
    message = (
        f"The spec removes a port of {config.name} and adds another, which would lose the address "
        f"{sorted_names(lost)}. To keep the address, put it in the new port's fixedIps."
    )
    what = f"ports of {config.name}"
    if added and lost and (blocker := missing_rename_approval(resources.ctx, what, message)):
        raise blocker
