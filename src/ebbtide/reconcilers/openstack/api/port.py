"""This module defines the model of a Port."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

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
    OpenStackSpec,
    OpenStackStatus,
    Reference,
    SubnetLookup,
    Tags,
    Text,
    columns,
    openstack_resource,
)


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


class PortBinding(Model):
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
    binding: PortBinding | None = None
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


class PortSpec(PortConfig, OpenStackSpec):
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

    resource = openstack_resource("Port", "ports")
    columns = columns(
        Column("Address", ".status.addresses[0]"), Column("Floating", ".status.floatingIP"), ID
    )

    spec: PortSpec
    """Its network and addresses."""
    status: PortStatus = Field(default_factory=PortStatus)
    """What the operator last saw."""
