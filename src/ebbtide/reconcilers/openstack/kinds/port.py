"""This module applies a port and its floating IP, for a Port object or for an instance."""

from collections.abc import Sequence
from contextlib import suppress

from ebbtide.reconcilers.clients.openstack.errors import BadLogin, Refused
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing
from ebbtide.reconcilers.openstack.api.common import (
    FloatingIp,
    ResourceReference,
)
from ebbtide.reconcilers.openstack.api.port import (
    Port,
    PortConfig,
    PortSpec,
    PortStatus,
)
from ebbtide.reconcilers.openstack.engine.context import OpenStackContext
from ebbtide.reconcilers.openstack.engine.kind import OpenStackKind
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.resource_manager import (
    BeforeOutage,
    ResourceManager,
    ResourcePlan,
)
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
    groups: Sequence[ResourceReference] | None = None,
    before_outage: BeforeOutage | None = None,
) -> Json:
    """Ensure a port, and return it. It gets `name` and `groups` unless it has its own."""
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
    """Ensure a floating IP that leads to the port, and return it."""
    network = await look_up.network(None, config.network.model_copy(update={"external": True}))
    wanted = omit_none(
        floating_network_id=network, floating_ip_address=config.address, port_id=port_id
    )
    return await resources.ensure(FLOATING_IP, key, wanted, before_outage=before_outage)


async def apply_floating_ip(
    config: FloatingIp | None, port_id: str, resources: ResourceManager, look_up: Lookups
) -> str | None:
    """Ensure or delete the only floating IP of an object. Return its address, if it has one."""
    for raw in resources.owned.surplus(FLOATING_IP, [""] if config else []):
        await resources.remove(FLOATING_IP, raw)
    made = await ensure_floating_ip(config, "", port_id, resources, look_up) if config else {}
    return made.get("floating_ip_address")


class PortKind(OpenStackKind[PortSpec, PortStatus]):
    model = Port
    types = (FLOATING_IP, PORT)
    referenced_kinds = ("SecurityGroup",)

    def plan(self, name: str, spec: PortSpec) -> ResourcePlan:
        only = {"": spec.name or name}
        return {PORT: only} | ({FLOATING_IP: only} if spec.floating_ip else {})

    async def apply(
        self,
        ctx: OpenStackContext[PortSpec, PortStatus],
        resources: ResourceManager,
        look_up: Lookups,
    ) -> str:
        port = await ensure_port(ctx.spec, "", ctx.obj.key.name, resources, look_up)
        ctx.status.id = port["id"]
        ctx.status.addresses = [each["ip_address"] for each in port["fixed_ips"]]
        ctx.status.mac_address = port["mac_address"]
        ctx.status.floating_ip = await apply_floating_ip(
            ctx.spec.floating_ip, port["id"], resources, look_up
        )
        return "The port is ready."

    async def cleanup(self, spec: PortSpec | None, resources: ResourceManager) -> None:
        # This is checked first, so that a port which is still in use keeps its floating IP too.
        for port in resources.owned.of_type(PORT):
            resources.wait_if_attached(PORT, port)
            await _wait_if_vip(port, resources)
        await super().cleanup(spec, resources)


async def _wait_if_vip(port: Json, resources: ResourceManager) -> None:
    """Raise `Progressing` if a load balancer uses the port.

    Octavia leaves no sign on a port that it was given, so Neutron would allow the deletion.
    """
    balancers: list[Json] = []
    with suppress(BadLogin, Refused):  # The cloud has no Octavia, or none for this login.
        balancers = await resources.cloud.list(
            LOAD_BALANCER.service, LOAD_BALANCER.path, "loadbalancers", vip_port_id=port["id"]
        )
    for raw in balancers:  # A cloud may be set up to ignore filters.
        if raw["vip_port_id"] == port["id"] and not LOAD_BALANCER.is_gone(raw):
            user = resources.ctx.with_owner(LOAD_BALANCER.describe(raw), raw["id"])
            message = f"The port is the VIP of {user}."
            raise Progressing("InUse", message, after=resources.ctx.slow_poll)
