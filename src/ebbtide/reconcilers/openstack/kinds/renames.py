"""Holds an edit that removes one resource and adds another, as it may be meant as a rename.

The addition is held too. Otherwise the next pass would see only a removal, and undoing the edit
would leave the new resource behind. An approval is for one generation, so that it lasts while the
resources go one by one, and covers no later edit.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Stalled
from ebbtide.reconcilers.openstack.api.instance_set import (
    InstanceConfig,
    InstanceSetSpec,
    InstanceSetStatus,
)
from ebbtide.reconcilers.openstack.api.load_balancer import Listener, LoadBalancerSpec
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.manager import Estate
from ebbtide.reconcilers.openstack.kinds.instance_set import server_bodies
from ebbtide.reconcilers.openstack.resources.neutron import PORT
from ebbtide.reconcilers.openstack.resources.nova import SERVER
from ebbtide.reconcilers.openstack.resources.octavia import LISTENER, POOL
from ebbtide.watchers.resources import Json


class Rename(NamedTuple):
    #: The keys of the new entries.
    added: list[str]
    #: The resources that give way to them.
    removed: list[Json]
    #: Why both have to wait, if they do.
    hold: NotReady | None = None


async def of_instances(spec: InstanceSetSpec, estate: Estate, look_up: Lookups) -> Rename:
    holdings, status, configs = estate.holdings, estate.ctx.status, spec.instances()
    assert isinstance(status, InstanceSetStatus)
    added = [
        config.name
        for config in configs
        if holdings.is_new(SERVER, config.name)
        and all(holdings.is_new(PORT, key) for key in config.ports())
    ]
    removed = [
        server
        for server in holdings.surplus(SERVER, [config.name for config in configs])
        if (added or server["name"] in status.leaving)
        and not holdings.record(SERVER, server).doomed
        and not (SERVER.fault(server) and SERVER.is_unborn(server) and not SERVER.volumes(server))
    ]
    message = (
        f"The spec adds {_names(added)} and removes {_names([raw['name'] for raw in removed])}. "
        "A server cannot be renamed: the old one would be deleted with its ports and what is on "
        "its boot disk, and the new one would start empty."
    )
    if not (added and removed):
        return Rename(added, removed)
    if hold := _hold(estate, "instances", message):
        return Rename(added, removed, hold)
    try:  # No old server is deleted unless the look-ups of the new ones work.
        await estate.gather(
            server_bodies.at_creation(config, [], look_up)
            for config in configs
            if config.name in added
        )
    except NotReady as verdict:
        return Rename(added, removed, verdict)
    return Rename(added, removed)


def check_ports(config: InstanceConfig, dropped: Sequence[Json], estate: Estate) -> None:
    """Return only if the instance's `dropped` ports may be detached and deleted."""
    own = {key: entry for key, (_, entry) in config.ports().items() if not entry.port}
    added = [entry for key, entry in own.items() if estate.holdings.is_new(PORT, key)]
    kept = {ip.ip_address for entry in added for ip in entry.fixed_ips or ()}
    lost = sorted({ip["ip_address"] for port in dropped for ip in port["fixed_ips"]} - kept)
    message = (
        f"The spec removes a port of {config.name} and adds another, which would lose the address "
        f"{_names(lost)}. To keep the address, put it in the new port's fixedIps."
    )
    if added and lost and (hold := _hold(estate, f"ports of {config.name}", message)):
        raise hold


def of_listeners(spec: LoadBalancerSpec, estate: Estate) -> Rename:
    holdings = estate.holdings

    def is_new(listener: Listener) -> bool:
        pools = (holdings.is_new(POOL, listener.pool_key(pool)) for pool in listener.pools or ())
        return holdings.is_new(LISTENER, listener.key) and all(pools)

    added = [each.key for each in spec.listeners if is_new(each)]
    removed = [
        raw
        for raw in holdings.surplus(LISTENER, [each.key for each in spec.listeners])
        if not holdings.record(LISTENER, raw).doomed
    ]
    old = [f"{raw['protocol']}/{raw['protocol_port']}" for raw in removed]
    message = (
        f"The spec adds the listener {_names(added)} and removes {_names(old)}. A listener cannot "
        "change its protocol or port: the old one would be deleted, which drops its connections."
    )
    return Rename(
        added, removed, _hold(estate, "listeners", message) if added and removed else None
    )


def _hold(estate: Estate, what: str, message: str) -> Stalled | None:
    how = estate.ctx.lacks_consent("rename", what, estate.ctx.obj.generation)
    return (
        Stalled("ConsentRequired", f"{message} Undo the edit, or approve it. {how}")
        if how
        else None
    )


def _names(names: Sequence[str]) -> str:
    return listing(sorted(names), separator=", ")
