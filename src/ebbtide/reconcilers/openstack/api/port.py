"""This module defines the model of a Port."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ebbtide.reconcilers.framework.api.models import Column, Like, Model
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
    ResourceReference,
    SingleResourceSpec,
    SubnetLookup,
    Tags,
    Text,
    columns,
    openstack_resource,
)


class FixedIp(Model):
    at_most_one = (("subnet_id", "subnet"),)

    subnet_id: Id | None = None
    """The address is taken from the subnet with this ID."""
    subnet: SubnetLookup | None = None
    """The address is taken from the subnet that this look-up finds."""
    ip_address: Address | None = None
    """The port gets this address. By default Neutron chooses a free one."""


class AddressPair(Model):
    ip_address: Annotated[
        str,
        Field(max_length=49),
        Like("[0-9A-Fa-f.:/]+", "an address or a network, like 10.0.0.0/24"),
    ]
    """The port may send from this address or CIDR."""
    mac_address: Mac | None = None
    """The port may use this MAC address with that IP address. The default is the port's own MAC
    address.
    """


class DhcpOption(Model):
    name: Text
    """This is the name of the DHCP option, such as `mtu`."""
    value: Text
    """This is the value of the DHCP option."""
    ip_version: Literal[4, 6] = 4
    """The option is sent by the DHCP server of this IP version."""


class PortBinding(Model):
    host_id: Text | None = None
    """The port is bound to this host. Only administrators may set this."""
    profile: FreeForm | None = None
    """This binding profile is passed to Neutron's driver. Only administrators may set this."""
    vnic_type: Text | None = None
    """The port gets this type of virtual interface, such as `direct`."""


class PortConfig(Model):
    at_most_one = (("fixed_ips", "no_fixed_ip"),)

    name: Text | None = None
    """The port gets this name. By default it is named after its object or its instance."""
    description: Description | None = None
    """The port gets this description, followed by Ebbtide's marker."""
    network_id: Id | None = None
    """The port is on the network with this ID. A change replaces the port, once it is approved."""
    network: NetworkLookup | None = None
    """The port is on the network that this look-up finds. A change replaces the port, once it is
    approved.
    """
    admin_state_up: bool | None = None
    """The port is switched off if this is false. The default is true."""
    fixed_ips: list[FixedIp] | None = Field(default=None, max_length=16)
    """The port gets these addresses. By default Neutron chooses them."""
    no_fixed_ip: bool | None = None
    """The port gets no address if this is true."""
    security_group_ids: list[Id] | None = Field(default=None, max_length=32)
    """The port gets the security groups with these IDs. If neither the port nor its instance names
    a group, the port gets the project's default group.
    """
    security_groups: list[ResourceReference] | None = Field(default=None, max_length=32)
    """These security groups are added to those in `securityGroupIds`. Each is given by ID, name or
    reference.
    """
    no_security_groups: bool | None = None
    """The port gets no security group at all if this is true."""
    port_security_enabled: bool | None = None
    """This switches port security on or off. The default is the network's setting."""
    allowed_address_pairs: list[AddressPair] | None = Field(default=None, max_length=32)
    """The port may send from these addresses besides its own."""
    mac_address: Mac | None = None
    """The port gets this MAC address. A change replaces the port, once it is approved."""
    # Neutron stores the name in lower case, so capitals would look like drift.
    dns_name: Annotated[Text, AfterValidator(str.lower)] | None = None
    """The port gets this DNS name. The cloud must have Neutron's DNS extension."""
    extra_dhcp_options: list[DhcpOption] | None = Field(default=None, max_length=32)
    """These DHCP options apply to this port alone."""
    binding: PortBinding | None = None
    """This says how the port is bound to a host. It is used only when the port is created."""
    device_id: Text | None = None
    """The port belongs to the device with this ID. This is used only when the port is created."""
    device_owner: Text | None = None
    """The port belongs to this type of device. This is used only when the port is created."""
    qos_policy_id: Id | None = None
    """The port gets the QoS policy with this ID."""
    tags: Tags | None = None
    """The port has exactly these tags. Without this field, its tags are left alone."""
    value_specs: dict[str, Text] | None = Field(default=None, max_length=32)
    """These fields are added to the request that creates the port."""


class PortSpec(PortConfig, SingleResourceSpec):
    exactly_one = (("network_id", "network"),)

    floating_ip: FloatingIp | None = Field(default=None, alias="floatingIP")
    """If this is set, the port gets a floating IP."""


class PortStatus(OpenStackStatus):
    addresses: list[str] = Field(default_factory=list)
    """These are the port's fixed addresses."""
    mac_address: str | None = None
    """This is the port's MAC address."""
    floating_ip: str | None = Field(default=None, alias="floatingIP")
    """This is the address of the port's floating IP."""


class Port(OpenStackResource):
    """A Port is a Neutron port, for an address that outlives its server."""

    resource = openstack_resource("Port", "ports")
    columns = columns(
        Column("Address", ".status.addresses[0]"), Column("Floating", ".status.floatingIP"), ID
    )

    spec: PortSpec
    """The spec gives the port's network and addresses."""
    status: PortStatus = Field(default_factory=PortStatus)
    """The status reports what the operator last saw."""
