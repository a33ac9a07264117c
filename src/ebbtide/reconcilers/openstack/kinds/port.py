"""A port, on its own or as a part of an instance, and the floating IP that may lead to it."""

from collections.abc import Sequence
from contextlib import suppress
from math import inf
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ebbtide.reconcilers.clients.openstack.errors import BadLogin, Refused
from ebbtide.reconcilers.framework.api.models import Column, Model
from ebbtide.reconcilers.openstack.api.common import (
    ID,
    Address,
    Description,
    FloatingIp,
    FreeForm,
    Id,
    Mac,
    NetworkLookup,
    OpenStackResource,
    OpenStackStatus,
    Reference,
    Spec,
    SubnetLookup,
    Tags,
    Text,
    columns,
    served,
)
from ebbtide.reconcilers.openstack.engine.kind import Kind
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.manager import BeforeOutage, Estate, Plan
from ebbtide.reconcilers.openstack.resources.base import given
from ebbtide.reconcilers.openstack.resources.neutron import FLOATING_IP, PORT
from ebbtide.reconcilers.openstack.resources.octavia import LOAD_BALANCER
from ebbtide.watchers.resources import Json


class FixedIp(Model):
    at_most_one = (("subnet_id", "subnet"),)

    subnet_id: Id | None = None
    """The subnet."""
    subnet: SubnetLookup | None = None
    """The same, by look-up."""
    ip_address: Address | None = None
    """By default a free one."""


class AddressPair(Model):
    ip_address: Annotated[str, Field(max_length=49, pattern="^[0-9A-Fa-f.:/]+$")]
    """An address or a CIDR."""
    mac_address: Mac | None = None
    """By default the port's."""


class DhcpOption(Model):
    name: Text
    """Such as `mtu`."""
    value: Text
    """Its value."""
    ip_version: Literal[4, 6] = 4
    """Which DHCP it is for."""


class Binding(Model):
    host_id: Text | None = None
    """For administrators."""
    profile: FreeForm | None = None
    """For administrators."""
    vnic_type: Text | None = None
    """Such as `direct`."""


class PortConfig(Model):
    at_most_one = (("fixed_ips", "no_fixed_ip"),)

    name: Text | None = None
    """By default that of its object or instance."""
    description: Description | None = None
    """Ebbtide's marker is added to it."""
    network_id: Id | None = None
    """Its network. A change replaces the port, with consent."""
    network: NetworkLookup | None = None
    """The same, by look-up."""
    admin_state_up: bool | None = None
    """By default true."""
    fixed_ips: list[FixedIp] | None = Field(default=None, max_length=16)
    """By default Neutron chooses."""
    no_fixed_ip: bool | None = None
    """Whether it has no address."""
    security_group_ids: list[Id] | None = Field(default=None, max_length=32)
    """With no groups here or on its instance, it gets the project's default one."""
    security_groups: list[Reference] | None = Field(default=None, max_length=32)
    """More groups, by reference or name."""
    no_security_groups: bool | None = None
    """Whether it has none at all."""
    port_security_enabled: bool | None = None
    """By default as its network has it."""
    allowed_address_pairs: list[AddressPair] | None = Field(default=None, max_length=32)
    """Other addresses that it may send from."""
    mac_address: Mac | None = None
    """A change replaces the port, with consent."""
    # Neutron lowers it, so capitals would look like drift.
    dns_name: Annotated[Text, AfterValidator(str.lower)] | None = None
    """If the cloud has the DNS extension."""
    extra_dhcp_options: list[DhcpOption] | None = Field(default=None, max_length=32)
    """For this port alone."""
    binding: Binding | None = None
    """Set at its creation."""
    device_id: Text | None = None
    """Set at its creation."""
    device_owner: Text | None = None
    """Set at its creation."""
    qos_policy_id: Id | None = None
    """Its QoS policy."""
    tags: Tags | None = None
    """Without this field, its tags are left alone."""
    value_specs: dict[str, Text] | None = Field(default=None, max_length=32)
    """More fields for the request that creates it."""


async def ensure_port(
    config: PortConfig,
    key: str,
    name: str,
    estate: Estate,
    look_up: Lookups,
    groups: Sequence[Reference] | None = None,
    before_outage: BeforeOutage | None = None,
) -> Json:
    """`groups` are its instance's."""
    network = await look_up.network(config.network_id, config.network)
    addresses: list[Json] | None = [] if config.no_fixed_ip else None
    if config.fixed_ips is not None:
        addresses = [
            given(
                subnet_id=await look_up.subnet(ip.subnet_id, ip.subnet, network),
                ip_address=ip.ip_address,
            )
            for ip in config.fixed_ips
        ]
    ids = await look_up.groups(config.security_group_ids, config.security_groups)
    if config.no_security_groups or config.port_security_enabled is False:
        ids = []
    pairs, options = config.allowed_address_pairs, config.extra_dhcp_options
    wanted = given(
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
        device = given(device_id=config.device_id, device_owner=config.device_owner)
        return {
            **(config.value_specs or {}),
            **device,
            **{f"binding:{k}": v for k, v in binding.items()},
        }

    return await estate.ensure(PORT, key, wanted, at_creation, before_outage=before_outage)


async def ensure_floating_ip(
    config: FloatingIp,
    key: str,
    port_id: str,
    estate: Estate,
    look_up: Lookups,
    before_outage: BeforeOutage | None = None,
) -> Json:
    network = await look_up.network(None, config.network.model_copy(update={"external": True}))
    wanted = given(floating_network_id=network, floating_ip_address=config.address, port_id=port_id)
    return await estate.ensure(FLOATING_IP, key, wanted, before_outage=before_outage)


async def follow_floating_ip(
    config: FloatingIp | None, port_id: str, estate: Estate, look_up: Lookups
) -> None:
    """For a kind that has at most one."""
    for raw in estate.holdings.surplus(FLOATING_IP, [""] if config else []):
        await estate.remove(FLOATING_IP, raw)
    made = await ensure_floating_ip(config, "", port_id, estate, look_up) if config else {}
    estate.ctx.note(floating_ip=made.get("floating_ip_address"))


class PortSpec(PortConfig, Spec):
    exactly_one = (("network_id", "network"),)

    floating_ip: FloatingIp | None = Field(default=None, alias="floatingIP")
    """A floating IP that leads to it."""


class PortStatus(OpenStackStatus):
    addresses: list[str] = Field(default_factory=list)
    """Its fixed addresses."""
    mac_address: str | None = None
    """Its MAC address."""
    floating_ip: str | None = Field(default=None, alias="floatingIP")
    """Its floating IP."""


class Port(OpenStackResource):
    """A Neutron port, for an address that outlives its server."""

    resource = served("Port", "ports")
    columns = columns(
        Column("Address", ".status.addresses[0]"), Column("Floating", ".status.floatingIP"), ID
    )

    spec: PortSpec
    """Its network and addresses."""
    status: PortStatus = Field(default_factory=PortStatus)
    """What the operator last saw."""


class PortKind(Kind[PortSpec]):
    model = Port
    types = (FLOATING_IP, PORT)
    follows = ("SecurityGroup",)

    def plan(self, name: str, spec: PortSpec) -> Plan:
        only = {"": spec.name or name}
        return {PORT: only} | ({FLOATING_IP: only} if spec.floating_ip else {})

    async def converge(self, spec: PortSpec, estate: Estate, look_up: Lookups) -> str:
        port = await ensure_port(spec, "", estate.ctx.obj.key.name, estate, look_up)
        addresses = [each["ip_address"] for each in port["fixed_ips"]]
        estate.ctx.note(id=port["id"], addresses=addresses, mac_address=port["mac_address"])
        await follow_floating_ip(spec.floating_ip, port["id"], estate, look_up)
        return "The port is ready."

    async def tear_down(self, spec: PortSpec | None, estate: Estate) -> None:
        for port in estate.holdings.owned(PORT):  # What still has it keeps its floating IP too.
            estate.wait_if_used(PORT, port)
            await _wait_if_vip(port, estate)
        await super().tear_down(spec, estate)


async def _wait_if_vip(port: Json, estate: Estate) -> None:
    """Octavia leaves no sign on a port that it was given, and Neutron would delete it."""
    balancers: list[Json] = []
    with suppress(BadLogin, Refused):  # The cloud has no Octavia, or none for this login.
        balancers = await estate.cloud.list(
            LOAD_BALANCER.service, LOAD_BALANCER.path, "loadbalancers", vip_port_id=port["id"]
        )
    for raw in balancers:  # A cloud may be set up to ignore filters.
        if raw["vip_port_id"] == port["id"] and not LOAD_BALANCER.is_gone(raw):
            holder = estate.ctx.with_holder(LOAD_BALANCER.describe(raw), raw["id"])
            raise estate.ctx.waiting("InUse", f"The port is the VIP of {holder}.", age=inf)
