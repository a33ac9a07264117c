"""This module finds an edit that replaces one listener with another."""

from ebbtide.reconcilers.openstack.api.load_balancer import Listener, LoadBalancerSpec
from ebbtide.reconcilers.openstack.engine.resource_manager import ResourceManager
from ebbtide.reconcilers.openstack.kinds.renames import (
    Rename,
    missing_rename_approval,
    sorted_names,
)
from ebbtide.reconcilers.openstack.resources.octavia import LISTENER, POOL


def of_listeners(spec: LoadBalancerSpec, resources: ResourceManager) -> Rename:
    """Return the listeners that the spec adds and removes, and whether that is blocked."""
    owned = resources.owned

    def is_new(listener: Listener) -> bool:
        pools = (owned.is_new(POOL, listener.pool_key(pool)) for pool in listener.pools or ())
        return owned.is_new(LISTENER, listener.key) and all(pools)

    added = [each.key for each in spec.listeners if is_new(each)]
    removed = [
        raw
        for raw in owned.surplus(LISTENER, [each.key for each in spec.listeners])
        if not owned.record(LISTENER, raw).doomed
    ]
    if not (added and removed):
        return Rename(added, removed)
    old = [f"{raw['protocol']}/{raw['protocol_port']}" for raw in removed]
    message = (
        f"The spec adds the listener {sorted_names(added)} and removes {sorted_names(old)}. "
        "A listener cannot change its protocol or port: the old one would be deleted, which drops "
        "its connections."
    )
    return Rename(added, removed, missing_rename_approval(resources.ctx, "listeners", message))
