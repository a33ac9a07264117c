"""This module finds renamed listeners."""

from ebbtide.reconcilers.openstack.api.load_balancer import Listener, LoadBalancerSpec
from ebbtide.reconcilers.openstack.engine.manager import Estate
from ebbtide.reconcilers.openstack.kinds.renames import (
    Rename,
    missing_rename_approval,
    sorted_names,
)
from ebbtide.reconcilers.openstack.resources.octavia import LISTENER, POOL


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
        f"The spec adds the listener {sorted_names(added)} and removes {sorted_names(old)}. A listener cannot "
        "change its protocol or port: the old one would be deleted, which drops its connections."
    )
    return Rename(
        added,
        removed,
        missing_rename_approval(estate, "listeners", message) if added and removed else None,
    )
