"""This module applies a load balancer with its listeners, pools, members and health monitors.

Any write makes the whole load balancer busy, so each reconcile makes at most one.
"""

from ebbtide.reconcilers.framework.formats.wording import counted, listing
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing
from ebbtide.reconcilers.openstack.api.load_balancer import (
    Listener,
    ListenerStatus,
    LoadBalancer,
    LoadBalancerSpec,
    LoadBalancerStatus,
    Pool,
    transport_of,
)
from ebbtide.reconcilers.openstack.engine.context import OpenStackContext
from ebbtide.reconcilers.openstack.engine.imports import Import
from ebbtide.reconcilers.openstack.engine.kind import OpenStackKind
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.resource_manager import (
    ResourceManager,
    ResourcePlan,
    constant,
)
from ebbtide.reconcilers.openstack.kinds.load_balancer import members, renames, repairs
from ebbtide.reconcilers.openstack.kinds.port import apply_floating_ip
from ebbtide.reconcilers.openstack.resources.base import omit_none
from ebbtide.reconcilers.openstack.resources.neutron import FLOATING_IP, PORT
from ebbtide.reconcilers.openstack.resources.octavia import (
    HEALTH_MONITOR,
    LISTENER,
    LOAD_BALANCER,
    POOL,
    endpoint,
)
from ebbtide.watchers.resources import Json

#: These fields have the same names in the spec and in Octavia.
BALANCER_FIELDS = {
    *("description", "admin_state_up", "tags", "vip_address"),
    *("vip_qos_policy_id", "flavor_id", "availability_zone"),
}


class LoadBalancerKind(OpenStackKind[LoadBalancerSpec, LoadBalancerStatus]):
    model = LoadBalancer
    types = (FLOATING_IP, LOAD_BALANCER, LISTENER, HEALTH_MONITOR, POOL)
    main_type = LOAD_BALANCER
    referenced_kinds = ("InstanceSet", "SecurityGroup", "Port", "Network")

    def plan(self, name: str, spec: LoadBalancerSpec) -> ResourcePlan:
        only = {"": spec.name or name}
        pools = [(each, pool) for each in spec.listeners for pool in each.pools or ()]
        planned: ResourcePlan = {
            LOAD_BALANCER: only,
            LISTENER: {each.key: each.key for each in spec.listeners},
            POOL: {
                each.pool_key(pool): f"{pool.name or 'the pool'} of {each.key}"
                for each, pool in pools
            },
            HEALTH_MONITOR: {
                each.monitor_key(pool, monitor): f"{monitor.type} behind {each.key}"
                for each, pool in pools
                if (monitor := pool.health_monitor)
            },
        }
        return planned | ({FLOATING_IP: only} if spec.floating_ip else {})

    def parts(self, spec: LoadBalancerSpec) -> dict[str, list[str]]:
        found = [
            f"{m.address or f'each of {m.instance_set}'}, port {m.protocol_port}, behind {each.key}"
            for each in spec.listeners
            for pool in each.pools or ()
            for m in pool.members
        ]
        return {"member": found}

    async def include_parts(self, spec: LoadBalancerSpec, raw: Json, importing: Import) -> None:
        if spec.floating_ip:
            await importing.include_floating_ip("", raw["vip_port_id"])
        present = [await importing.reader.read(LISTENER, each["id"]) for each in raw["listeners"]]
        # The protocol itself is not compared, so that the preview refuses a change of it.
        by_port = {
            (transport_of(each["protocol"]), each["protocol_port"]): each for each in present
        }
        for listener in spec.listeners:
            if found := by_port.get((transport_of(listener.protocol), listener.protocol_port)):
                await _include_listener(listener, found, importing)

    async def apply(
        self,
        ctx: OpenStackContext[LoadBalancerSpec, LoadBalancerStatus],
        resources: ResourceManager,
        look_up: Lookups,
    ) -> str:
        spec = ctx.spec
        planned = self.plan("", spec)
        name = resources.owned.name_for(LOAD_BALANCER, "", spec.name, ctx.obj.key.name)
        balancer = await resources.ensure(LOAD_BALANCER, "", await _wanted(spec, name, look_up))
        ctx.status.id = balancer["id"]
        ctx.status.address = balancer["vip_address"]
        ctx.status.operating_status = balancer["operating_status"]
        with ctx.continue_on_error():
            ctx.status.floating_ip = await apply_floating_ip(
                spec.floating_ip, balancer["vip_port_id"], resources, look_up
            )
        rename, listeners = renames.of_listeners(spec, resources), spec.listeners
        if rename.blocker:
            listeners = [each for each in listeners if each.key not in rename.added]
        # Old listeners and monitors are in the way of their successors, so they go first. An old
        # pool is not, and serves until it has a successor.
        kept_pools = {raw["default_pool_id"] for raw in rename.removed if rename.blocker}
        kept_pools |= {each.default_pool_id for each in spec.listeners}
        for raw in resources.owned.surplus(LISTENER, planned[LISTENER]):
            if not (rename.blocker and raw in rename.removed):
                await resources.remove(LISTENER, raw)
        for raw in resources.owned.surplus(HEALTH_MONITOR, planned[HEALTH_MONITOR]):
            if kept_pools.isdisjoint(pool["id"] for pool in raw["pools"]):
                await resources.remove(HEALTH_MONITOR, raw)
        ctx.status.listeners = [
            await _ensure_listener(each, balancer, resources, look_up) for each in listeners
        ]
        if rename.blocker:
            raise rename.blocker
        for raw in resources.owned.surplus(POOL, planned[POOL]):
            if raw["id"] not in kept_pools:  # Another listener may name it by its ID.
                await resources.remove(POOL, raw)
        return f"It has {counted(len(spec.listeners), 'listener')}."

    async def delete(self, resources: ResourceManager) -> None:
        for type_ in FLOATING_IP, LOAD_BALANCER:  # Deleting a load balancer deletes its parts.
            for raw in resources.owned.of_type(type_):
                await resources.remove(type_, raw)


async def _include_listener(listener: Listener, raw: Json, importing: Import) -> None:
    """Add a listener to an import, with its pool and health monitor if the spec has them too."""
    importing.include(LISTENER, listener.key, raw)
    if not raw["default_pool_id"]:
        return
    for pool in listener.pools or ():
        its_pool = await importing.reader.read(POOL, raw["default_pool_id"])
        importing.include(POOL, listener.pool_key(pool), its_pool)
        if pool.health_monitor and its_pool["healthmonitor_id"]:
            monitor = await importing.reader.read(HEALTH_MONITOR, its_pool["healthmonitor_id"])
            key = listener.monitor_key(pool, pool.health_monitor)
            importing.include(HEALTH_MONITOR, key, monitor)


async def _wanted(spec: LoadBalancerSpec, name: str, look_up: Lookups) -> Json:
    """Return the fields that the load balancer itself should have."""
    network = await look_up.network(spec.vip_network_id, spec.vip_network)
    return spec.model_dump(include=BALANCER_FIELDS, exclude_none=True) | omit_none(
        name=name,
        vip_network_id=network,
        vip_subnet_id=await look_up.subnet(spec.vip_subnet_id, spec.vip_subnet, network),
        vip_port_id=await look_up.reference(PORT, spec.vip_port)
        if spec.vip_port
        else spec.vip_port_id,
        provider=spec.loadbalancer_provider,
        vip_sg_ids=await look_up.groups(spec.security_group_ids, spec.security_groups),
    )


async def _ensure_listener(
    listener: Listener, balancer: Json, resources: ResourceManager, look_up: Lookups
) -> ListenerStatus:
    """Ensure a listener. Its pool is filled first, so that it never answers with no members."""
    wanted, serving = listener.model_dump(exclude={"pools"}, exclude_none=True), []
    name_for = resources.owned.name_for
    wanted["name"] = name_for(LISTENER, listener.key, listener.name, listener.key)
    in_balancer = constant({"loadbalancer_id": balancer["id"]})
    for pool in listener.pools or ():
        key = listener.pool_key(pool)
        apart = {"members", "health_monitor", "lb_method", "persistence"}
        persistence = pool.persistence and pool.persistence.model_dump(exclude_none=True)
        fields = pool.model_dump(exclude=apart, exclude_none=True)
        fields["name"] = pool_name = name_for(POOL, key, pool.name, listener.key)
        raw = await repairs.ensure_part(
            POOL,
            key,
            fields | omit_none(lb_algorithm=pool.lb_method, session_persistence=persistence),
            in_balancer,
            resources,
        )
        serving = await _ensure_members(pool, raw, resources, look_up)
        if monitor := pool.health_monitor:
            key = listener.monitor_key(pool, monitor)
            fields = monitor.model_dump(exclude_none=True)
            fields["name"] = name_for(HEALTH_MONITOR, key, None, pool_name)
            old = resources.owned.get(HEALTH_MONITOR, key)
            if old and resources.owned.is_imported(HEALTH_MONITOR, old):  # The spec has no tags.
                fields["tags"] = HEALTH_MONITOR.without_marker(old)["tags"]
            in_pool = constant({"pool_id": raw["id"]})
            await repairs.ensure_part(HEALTH_MONITOR, key, fields, in_pool, resources)
        wanted["default_pool_id"] = raw["id"]
    made = await repairs.ensure_part(LISTENER, listener.key, wanted, in_balancer, resources)
    return ListenerStatus(
        name=wanted["name"], id=made["id"], pool_id=made["default_pool_id"], members=serving
    )


async def _ensure_members(
    pool: Pool, raw: Json, resources: ResourceManager, look_up: Lookups
) -> list[str]:
    """Ensure a pool's members. Return the endpoints of those that are not in ERROR."""
    present = await resources.members_of(raw)
    wanted = []
    for member in pool.members:
        fields = member.model_dump(
            exclude={"instance_set", "subnet", "subnet_id"}, exclude_none=True
        )
        fields |= omit_none(subnet_id=await look_up.subnet(member.subnet_id, member.subnet, None))
        if (name := member.instance_set) is None:
            wanted.append({"name": ""} | fields)
            continue
        source = look_up.cached_object("InstanceSet", name)
        wanted += members.of_set(name, source, fields, present)
        if source is None:
            message = f"There is no InstanceSet {name} in this namespace."
            resources.ctx.defer_error(Progressing("ReferenceNotFound", message))
        elif not members.is_complete(source):
            message = f"Not every instance of the InstanceSet {name} has a server yet."
            resources.ctx.defer_error(Progressing("ReferenceNotReady", message))
    would_empty_pool = not wanted and any(member.instance_set for member in pool.members)
    if not would_empty_pool:
        await _send_members(raw, wanted, present, resources)
    return sorted(endpoint(each) for each in present if not POOL.fault(each))


async def _send_members(
    pool: Json, wanted: list[Json], present: list[Json], resources: ResourceManager
) -> None:
    """Send the pool's list of members if it differs, or if a member needs a repair."""
    body = {"members": members.batch(wanted, present)}
    request = POOL.request("set the members of", "PUT", pool, "members", body=body)
    if members.differ(wanted, present):
        await resources.start(POOL, pool | {"members": present}, request)
    elif failed := sorted(endpoint(each) for each in present if POOL.fault(each)):
        names = listing(failed, separator=", ")
        problem = f"Octavia reports ERROR for the member {names} of {POOL.describe(pool)}."
        await repairs.resend(POOL, pool, "members", request, resources, problem=problem)
    elif not any(map(POOL.busy, present)):
        repairs.reset_backoff(POOL, pool, "members", resources)
