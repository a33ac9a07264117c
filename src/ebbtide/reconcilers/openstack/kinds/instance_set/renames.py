"""This module finds renamed instances and ports."""

from collections.abc import Sequence

from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady
from ebbtide.reconcilers.openstack.api.instance_set import (
    InstanceConfig,
    InstanceSetSpec,
    InstanceSetStatus,
)
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.manager import ResourceManager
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
    spec: InstanceSetSpec, resources: ResourceManager, look_up: Lookups
) -> Rename:
    owned, status, configs = resources.owned, resources.ctx.status, spec.instances()
    assert isinstance(status, InstanceSetStatus)
    added = [
        config.name
        for config in configs
        if owned.is_new(SERVER, config.name)
        and all(owned.is_new(PORT, key) for key in config.ports())
    ]
    removed = [
        server
        for server in owned.surplus(SERVER, [config.name for config in configs])
        if (added or server["name"] in status.leaving)
        and not owned.record(SERVER, server).doomed
        and not (SERVER.fault(server) and SERVER.never_ready(server) and not SERVER.volumes(server))
    ]
    message = (
        f"The spec adds {sorted_names(added)} and removes {sorted_names([raw['name'] for raw in removed])}. "
        "A server cannot be renamed: the old one would be deleted with its ports and what is on "
        "its boot disk, and the new one would start empty."
    )
    if not (added and removed):
        return Rename(added, removed)
    if hold := missing_rename_approval(resources, "instances", message):
        return Rename(added, removed, hold)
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
    """Return only if the instance's `dropped` ports may be detached and deleted."""
    own = {key: entry for key, (_, entry) in config.ports().items() if not entry.port}
    added = [entry for key, entry in own.items() if resources.owned.is_new(PORT, key)]
    kept = {ip.ip_address for entry in added for ip in entry.fixed_ips or ()}
    lost = sorted({ip["ip_address"] for port in dropped for ip in port["fixed_ips"]} - kept)
    message = (
        f"The spec removes a port of {config.name} and adds another, which would lose the address "
        f"{sorted_names(lost)}. To keep the address, put it in the new port's fixedIps."
    )
    if (
        added
        and lost
        and (hold := missing_rename_approval(resources, f"ports of {config.name}", message))
    ):
        raise hold
