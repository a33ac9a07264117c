"""A port, on its own or as a part of an instance, and the floating IP that may lead to it."""

from collections.abc import Sequence
from contextlib import suppress
from math import inf

from ebbtide.reconcilers.clients.openstack.errors import BadLogin, Refused
from ebbtide.reconcilers.openstack.api.common import (
    FloatingIp,
    Reference,
)
from ebbtide.reconcilers.openstack.api.port import (
    Port,
    PortConfig,
    PortSpec,
)
from ebbtide.reconcilers.openstack.engine.kind import OpenStackKind
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.manager import BeforeOutage, ResourceManager, ResourcePlan
from ebbtide.reconcilers.openstack.resources.base import omit_none
from ebbtide.reconcilers.openstack.resources.neutron import FLOATING_IP, PORT
from ebbtide.reconcilers.openstack.resources.octavia import LOAD_BALANCER
from ebbtide.watchers.resources import Json


async def ensure_port(
    config: PortConfig,
    key: str,
    name: str,
    resources: ResourceManager,
    look_up: Lookups,
    groups: Sequence[Reference] | None = None,
    before_outage: BeforeOutage | None = None,
) -> Json:
    """`groups` are its instance's."""
    network = await look_up.network(config.network_id, config.network)
    addresses: list[Json] | None = [] if config.no_fixed_ip else None
    if config.fixed_ips is not None:
        addresses = [
            omit_none(
                subnet_id=await look_up.subnet(ip.subnet_id, ip.subnet, network),
                ip_address=ip.ip_address,
            )
            for ip in config.fixed_ips
        ]
    ids = await look_up.groups(config.security_group_ids, config.security_groups)
    if config.no_security_groups or config.port_security_enabled is False:
        ids = []
    pairs, options = config.allowed_address_pairs, config.extra_dhcp_options
    wanted = omit_none(
        name=config.name or name,
        network_id=network,
        fixed_ips=addresses,
        security_groups=await look_up.groups(None, groups) if ids is None else ids,
        allowed_address_pairs=pairs and [pair.model_dump(exclude_none=True) for pair in pairs],
        extra_dhcp_opts=options
        and [
            {"opt_name": o.name, "opt_value": o.value, "ip_version": o.ip_version} for o in options
        ],
    )
    same = {
        "description",
        "admin_state_up",
        "port_security_enabled",
        "mac_address",
        "dns_name",
        "qos_policy_id",
        "tags",
    }
    wanted |= config.model_dump(include=same, exclude_none=True)

    async def at_creation() -> Json:
        binding = config.binding.model_dump(exclude_none=True) if config.binding else {}
        device = omit_none(device_id=config.device_id, device_owner=config.device_owner)
        return {
            **(config.value_specs or {}),
            **device,
            **{f"binding:{k}": v for k, v in binding.items()},
        }

    return await resources.ensure(PORT, key, wanted, at_creation, before_outage=before_outage)


async def ensure_floating_ip(
    config: FloatingIp,
    key: str,
    port_id: str,
    resources: ResourceManager,
    look_up: Lookups,
    before_outage: BeforeOutage | None = None,
) -> Json:
    network = await look_up.network(None, config.network.model_copy(update={"external": True}))
    wanted = omit_none(
        floating_network_id=network, floating_ip_address=config.address, port_id=port_id
    )
    return await resources.ensure(FLOATING_IP, key, wanted, before_outage=before_outage)


async def follow_floating_ip(
    config: FloatingIp | None, port_id: str, resources: ResourceManager, look_up: Lookups
) -> None:
    """For a kind that has at most one."""
    for raw in resources.owned.surplus(FLOATING_IP, [""] if config else []):
        await resources.remove(FLOATING_IP, raw)
    made = await ensure_floating_ip(config, "", port_id, resources, look_up) if config else {}
    resources.ctx.note(floating_ip=made.get("floating_ip_address"))


class PortKind(OpenStackKind[PortSpec]):
    model = Port
    types = (FLOATING_IP, PORT)
    follows = ("SecurityGroup",)

    def plan(self, name: str, spec: PortSpec) -> ResourcePlan:
        only = {"": spec.name or name}
        return {PORT: only} | ({FLOATING_IP: only} if spec.floating_ip else {})

    async def apply(self, spec: PortSpec, resources: ResourceManager, look_up: Lookups) -> str:
        port = await ensure_port(spec, "", resources.ctx.obj.key.name, resources, look_up)
        addresses = [each["ip_address"] for each in port["fixed_ips"]]
        resources.ctx.note(id=port["id"], addresses=addresses, mac_address=port["mac_address"])
        await follow_floating_ip(spec.floating_ip, port["id"], resources, look_up)
        return "The port is ready."

    async def cleanup(self, spec: PortSpec | None, resources: ResourceManager) -> None:
        for port in resources.owned.of_type(PORT):  # What still has it keeps its floating IP too.
            resources.wait_if_used(PORT, port)
            await _wait_if_vip(port, resources)
        await super().cleanup(spec, resources)


async def _wait_if_vip(port: Json, resources: ResourceManager) -> None:
    """Octavia leaves no sign on a port that it was given, and Neutron would delete it."""
    balancers: list[Json] = []
    with suppress(BadLogin, Refused):  # The cloud has no Octavia, or none for this login.
        balancers = await resources.cloud.list(
            LOAD_BALANCER.service, LOAD_BALANCER.path, "loadbalancers", vip_port_id=port["id"]
        )
    for raw in balancers:  # A cloud may be set up to ignore filters.
        if raw["vip_port_id"] == port["id"] and not LOAD_BALANCER.is_gone(raw):
            holder = resources.ctx.with_owner(LOAD_BALANCER.describe(raw), raw["id"])
            raise resources.ctx.waiting("InUse", f"The port is the VIP of {holder}.", age=inf)
