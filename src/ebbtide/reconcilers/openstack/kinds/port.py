"""This module applies a port and its floating IP, for a Port object or for an instance."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from ebbtide.reconcilers.clients.openstack.errors import BadLogin, Refused
from ebbtide.reconcilers.framework.formats.wording import listing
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
from ebbtide.reconcilers.openstack.engine.imports import Import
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

#: These fields have the same names in the spec and in Neutron.
PORT_FIELDS = {
    *("description", "admin_state_up", "port_security_enabled", "mac_address"),
    *("dns_name", "qos_policy_id", "tags"),
}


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
        name=resources.owned.name_for(PORT, key, config.name, name),
        network_id=network,
        fixed_ips=addresses,
        security_groups=await look_up.groups(None, groups) if ids is None else ids,
        allowed_address_pairs=pairs and [pair.model_dump(exclude_none=True) for pair in pairs],
        extra_dhcp_opts=options
        and [
            {"opt_name": o.name, "opt_value": o.value, "ip_version": o.ip_version} for o in options
        ],
    )
    wanted |= config.model_dump(include=PORT_FIELDS, exclude_none=True)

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
    network = await look_up.external_network(config.network)
    wanted = omit_none(
        floating_network_id=network,
        floating_ip_address=config.address,
        port_id=port_id,
        description=config.description,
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
    main_type = PORT
    referenced_kinds = ("SecurityGroup", "Network")

    def plan(self, name: str, spec: PortSpec) -> ResourcePlan:
        only = {"": spec.name or name}
        return {PORT: only} | ({FLOATING_IP: only} if spec.floating_ip else {})

    async def include_parts(self, spec: PortSpec, raw: Json, importing: Import) -> None:
        if spec.floating_ip:
            await importing.include_floating_ip("", raw["id"])

    async def apply(
        self,
        ctx: OpenStackContext[PortSpec, PortStatus],
        resources: ResourceManager,
        look_up: Lookups,
    ) -> str:
        async def before_outage() -> None:
            for old in resources.owned.of_type(PORT):
                await _wait_if_vip(old, resources)

        port = await ensure_port(
            ctx.spec, "", ctx.obj.key.name, resources, look_up, before_outage=before_outage
        )
        ctx.status.id = port["id"]
        ctx.status.addresses = [each["ip_address"] for each in port["fixed_ips"]]
        ctx.status.mac_address = port["mac_address"]
        ctx.status.floating_ip = await apply_floating_ip(
            ctx.spec.floating_ip, port["id"], resources, look_up
        )
        return "The port is ready."

    async def delete(self, resources: ResourceManager) -> None:
        # This is checked first, so that a port which is still in use keeps its floating IP too.
        for port in resources.owned.of_type(PORT):
            resources.wait_if_attached(PORT, port)
            await _wait_if_vip(port, resources)
        await super().delete(resources)


async def _wait_if_vip(port: Json, resources: ResourceManager) -> None:
    """Raise `Progressing` if a load balancer uses the port.

    Octavia leaves no sign on a port that it was given, so Neutron would allow the deletion.
    """
    balancers: list[Json] = []
    with suppress(BadLogin, Refused):  # The cloud has no Octavia, or none for this login.
        balancers = await resources.reader.matching(LOAD_BALANCER, vip_port_id=port["id"])
    for raw in balancers:
        user = resources.ctx.with_owner(LOAD_BALANCER.describe(raw), raw["id"])
        message = (
            f"The port is the VIP of {user}. It keeps its address until that load balancer is "
            "deleted or gets another VIP."
        )
        raise Progressing("InUse", message, after=resources.ctx.slow_poll)


def wait_for_ports(subject: str, ports: Iterable[Json], resources: ResourceManager) -> None:
    """Raise `Progressing` if there are any of these ports, which keep the subject in use."""

    def describe(port: Json) -> str:
        device = port["device_id"].removeprefix("lb-")  # Nova or Octavia may have made the port.
        return resources.ctx.with_owner(port["name"] or port["id"], port["id"], device)

    if names := sorted(map(describe, ports)):
        noun = "the port" if len(names) == 1 else "these ports:"
        message = f"{subject} is in use by {noun} {listing(names, separator=', ')}."
        raise Progressing("InUse", message, after=resources.ctx.slow_poll)
