"""This module writes the specs of load balancers."""

from ebbtide.reconcilers.openstack.api.load_balancer import (
    HealthMonitor,
    Listener,
    LoadBalancerSpec,
    Pool,
    PoolMember,
    SessionPersistence,
)
from ebbtide.reconcilers.openstack.commands.export.export import Export, copied, fields
from ebbtide.reconcilers.openstack.kinds.load_balancer import members
from ebbtide.reconcilers.openstack.kinds.load_balancer.kind import BALANCER_FIELDS
from ebbtide.reconcilers.openstack.resources.neutron import PORT, SECURITY_GROUP
from ebbtide.reconcilers.openstack.resources.octavia import (
    HEALTH_MONITOR,
    LISTENER,
    LOAD_BALANCER,
    POOL,
    endpoint,
)
from ebbtide.watchers.resources import Json

#: Octavia shows these values for the HSTS options of a listener that has none.
_NO_HSTS = {"hsts_include_subdomains": False, "hsts_preload": False}


def load_balancer(raw: Json, export: Export) -> Json:
    found = filter(None, (export.project.get(LISTENER, each["id"]) for each in raw["listeners"]))
    listeners, described = [], set[str]()
    for listener in sorted(found, key=lambda each: (each["protocol_port"], each["protocol"])):
        listeners.append(
            _listener(listener, export, has_pool=listener["default_pool_id"] not in described)
        )
        described.add(listener["default_pool_id"])
    port = raw["vip_port_id"]
    if export.has(PORT, port):  # The Port has the address and the floating IP.
        place = {"vipPort": export.reference(PORT, port)}
    else:
        place = fields(
            vipNetwork=export.network(raw["vip_network_id"]),
            vipSubnetId=raw["vip_subnet_id"],
            floatingIP=export.floating_ip(port),
        )
    groups = [export.reference(SECURITY_GROUP, id_) for id_ in raw.get("vip_sg_ids") or ()]
    return {
        "importId": raw["id"],
        **copied(LoadBalancerSpec, raw, {"name", *BALANCER_FIELDS}, LOAD_BALANCER.resets),
        **place,
        **fields(loadbalancerProvider=raw["provider"], securityGroups=groups),
        "listeners": listeners,
    }


def _listener(raw: Json, export: Export, *, has_pool: bool) -> Json:
    """Describe a listener. Of those that share a pool, one has it and the others give its ID."""
    listener = copied(Listener, raw, Listener.model_fields, {**LISTENER.resets, **_NO_HSTS})
    if has_pool and (pool := export.project.get(POOL, raw["default_pool_id"])):
        del listener["defaultPoolId"]
        listener["pools"] = [_pool(pool, export)]
    return listener


def _pool(raw: Json, export: Export) -> Json:
    monitor = export.project.get(HEALTH_MONITOR, raw["healthmonitor_id"]) or {}
    persistence = raw["session_persistence"] or {}
    return {
        **copied(Pool, raw, Pool.model_fields.keys() - {"members"}, POOL.resets),
        **fields(
            lbMethod=raw["lb_algorithm"],
            persistence=copied(SessionPersistence, persistence, SessionPersistence.model_fields),
            healthMonitor=copied(HealthMonitor, monitor, HealthMonitor.model_fields),
        ),
        "members": [
            copied(PoolMember, each, PoolMember.model_fields, members.DEFAULTS)
            for each in sorted(export.project.members[raw["id"]], key=endpoint)
        ],
    }
