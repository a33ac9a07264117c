"""This module applies a network and its subnets."""

from functools import partial

from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.openstack.api.network import (
    Network,
    NetworkSpec,
    NetworkStatus,
    Subnet,
    SubnetStatus,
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
from ebbtide.reconcilers.openstack.kinds.port import wait_for_ports
from ebbtide.reconcilers.openstack.kinds.renames import missing_rename_approval, sorted_names
from ebbtide.reconcilers.openstack.resources.base import omit_none
from ebbtide.reconcilers.openstack.resources.neutron import (
    NETWORK,
    PORT,
    ROUTER_INTERFACES,
    SERVICE_PORTS,
    SUBNET,
)
from ebbtide.watchers.resources import Json

NetworkContext = OpenStackContext[NetworkSpec, NetworkStatus]

#: These fields have the same names in the spec and in Neutron.
NETWORK_FIELDS = {
    *("description", "admin_state_up", "mtu", "port_security_enabled"),
    *("dns_domain", "qos_policy_id", "tags"),
}
SUBNET_FIELDS = {
    *("description", "cidr", "gateway_ip", "enable_dhcp", "allocation_pools"),
    *("dns_nameservers", "ipv6_address_mode", "ipv6_ra_mode", "tags"),
}


class NetworkKind(OpenStackKind[NetworkSpec, NetworkStatus]):
    model = Network
    types = (NETWORK, SUBNET)
    main_type = NETWORK

    def plan(self, name: str, spec: NetworkSpec) -> ResourcePlan:
        return {
            NETWORK: {"": spec.name or name},
            SUBNET: {each.key: each.name or name for each in spec.subnets},
        }

    async def include_parts(self, spec: NetworkSpec, raw: Json, importing: Import) -> None:
        present = await importing.reader.matching(SUBNET, network_id=raw["id"])
        for subnet in spec.subnets:
            field, value = ("cidr", subnet.cidr) if subnet.cidr else ("name", subnet.name)
            if found := next((each for each in present if each[field] == value), None):
                importing.include(SUBNET, subnet.key, found)

    async def apply(self, ctx: NetworkContext, resources: ResourceManager, look_up: Lookups) -> str:
        spec = ctx.spec
        wanted = spec.model_dump(include=NETWORK_FIELDS, exclude_none=True)
        wanted["name"] = resources.owned.name_for(NETWORK, "", spec.name, ctx.obj.key.name)
        zones = constant(omit_none(availability_zone_hints=spec.availability_zone_hints))
        network = await resources.ensure(NETWORK, "", wanted, zones)
        subnets = spec.subnets
        # An old subnet goes first, because a new one may overlap it.
        if not await _remove_old_subnets(ctx, resources):
            subnets = [each for each in subnets if not resources.owned.is_new(SUBNET, each.key)]
        for subnet in subnets:
            await _ensure_subnet(subnet, network, ctx, resources)
        # The ID is published only now, so that no port is made before it can get its addresses.
        ctx.status.id = network["id"]
        return f"It has {counted(len(spec.subnets), 'subnet')}."

    async def delete(self, resources: ResourceManager) -> None:
        for network in resources.owned.of_type(NETWORK):  # Its subnets are deleted with it.
            wait_for_ports("The network", await _ports_on(network["id"], resources), resources)
            await resources.remove(NETWORK, network)


async def _ensure_subnet(
    subnet: Subnet, network: Json, ctx: NetworkContext, resources: ResourceManager
) -> None:
    owned, pool = resources.owned, subnet.from_pool
    wanted = subnet.model_dump(include=SUBNET_FIELDS, exclude_none=True) | omit_none(
        name=owned.name_for(SUBNET, subnet.key, subnet.name, ctx.obj.key.name),
        network_id=network["id"],
        ip_version=subnet.ip_version,
        subnetpool_id=pool and pool.id,
        host_routes=subnet.host_routes and [route.body() for route in subnet.host_routes],
    )
    if subnet.no_gateway:
        wanted["gateway_ip"] = None
    allocation = omit_none(
        use_default_subnetpool=True if pool and not pool.id else None,
        prefixlen=pool and pool.prefix_length,
    )
    vacate = partial(_vacate, owned.get(SUBNET, subnet.key) or {}, ctx, resources)
    raw = await resources.ensure(
        SUBNET, subnet.key, wanted, constant(allocation), before_outage=vacate
    )
    seen = SubnetStatus(
        name=raw["name"], id=raw["id"], cidr=raw["cidr"], gateway_ip=raw["gateway_ip"]
    )
    existing = {each["id"] for each in owned.of_type(SUBNET)}
    published = {each.id: each for each in ctx.status.subnets if each.id in existing}
    ctx.status.subnets = list((published | {seen.id: seen}).values())


async def _remove_old_subnets(ctx: NetworkContext, resources: ResourceManager) -> bool:
    """Delete the subnets that the spec no longer has. Return whether new ones may be made now."""
    owned, keys = resources.owned, [each.key for each in ctx.spec.subnets]
    old = owned.surplus(SUBNET, keys)
    added = [key.removeprefix("=") for key in keys if owned.is_new(SUBNET, key)]
    with ctx.continue_on_error():
        if old and added:
            message = (
                f"The spec adds the subnet {sorted_names(added)} and removes "
                f"{sorted_names([raw['cidr'] for raw in old])}. A subnet cannot change its range: "
                "the old one would be deleted, with every address in it."
            )
            if blocker := missing_rename_approval(ctx, "subnets", message):
                raise blocker
        for raw in old:
            resources.require_approval_if_retained(SUBNET, raw)
            await _vacate(raw, ctx, resources)
            await resources.remove(SUBNET, raw)
        return True
    return False


async def _vacate(subnet: Json, ctx: NetworkContext, resources: ResourceManager) -> None:
    """Raise `Progressing` until no port keeps a subnet from being deleted."""
    ports = [
        port
        for port in await _ports_on(subnet["network_id"], resources)
        if any(ip["subnet_id"] == subnet["id"] for ip in port["fixed_ips"])
    ]
    routers = [port for port in ports if port["device_owner"] in ROUTER_INTERFACES]
    if not SUBNET.assigns_addresses(subnet):  # Neutron itself takes back what SLAAC gave out.
        wait_for_ports(SUBNET.subject(subnet), (p for p in ports if p not in routers), resources)
    # A Router leaves a subnet that the status no longer lists, so that comes after the servers.
    ctx.status.subnets = [each for each in ctx.status.subnets if each.id != subnet["id"]]
    if routers:
        ctx.requeue_after(ctx.poll(age=ctx.slow_poll / 2))
    wait_for_ports(SUBNET.subject(subnet), routers, resources)


async def _ports_on(network_id: str, resources: ResourceManager) -> list[Json]:
    ports = await resources.reader.matching(PORT, network_id=network_id)
    return [port for port in ports if port["device_owner"] not in SERVICE_PORTS]
