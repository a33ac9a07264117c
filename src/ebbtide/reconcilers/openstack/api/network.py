"""This module defines the model of a Network."""

import ipaddress
from collections.abc import Iterator
from itertools import combinations
from typing import Literal, Self

from pydantic import Field, model_validator

from ebbtide.reconcilers.framework.api.models import Column, Model, StatusModel
from ebbtide.reconcilers.openstack.api.common import (
    ID,
    Address,
    Cidr,
    Description,
    Id,
    OpenStackResource,
    OpenStackStatus,
    Route,
    SingleResourceSpec,
    Tags,
    Text,
    columns,
    openstack_resource,
)

Ipv6Mode = Literal["slaac", "dhcpv6-stateful", "dhcpv6-stateless"]


class AllocationPool(Model):
    start: Address
    """This is the first address that Neutron may give out."""
    end: Address
    """This is the last address that Neutron may give out."""


class PoolAllocation(Model):
    id: Id | None = None
    """The range is taken from the subnet pool with this ID. The default is the cloud's default
    pool for the IP version.
    """
    ip_version: Literal[4, 6]
    """The range is of this IP version."""
    prefix_length: int | None = Field(default=None, ge=1, le=128)
    """The range has a prefix of this length. The default is the pool's. This is used only when the
    subnet is created.
    """


class Subnet(Model):
    exactly_one = (("cidr", "from_pool"),)
    at_most_one = (("gateway_ip", "no_gateway"),)

    name: Text | None = None
    """The subnet gets this name. The default is the object's name."""
    description: Description | None = None
    """The subnet gets this description, followed by Ebbtide's marker."""
    cidr: Cidr | None = None
    """The subnet has this range of IPv4 or IPv6 addresses, which identifies it. A change replaces
    the subnet, once it is approved.
    """
    from_pool: PoolAllocation | None = None
    """Neutron chooses the subnet's range from a subnet pool. The subnet then needs a `name`, which
    identifies it.
    """
    gateway_ip: Address | None = None
    """The subnet has this gateway address. By default Neutron takes the first address."""
    no_gateway: bool | None = None
    """If this is true, the subnet has no gateway, and no router can be attached to it."""
    enable_dhcp: bool | None = None
    """The subnet has no DHCP if this is false. The default is true."""
    allocation_pools: list[AllocationPool] | None = Field(default=None, min_length=1, max_length=16)
    """Neutron gives out addresses from these ranges alone. By default it uses the whole subnet."""
    dns_nameservers: list[Address] | None = Field(default=None, max_length=5)
    """The subnet's servers are told to use these name servers, in this order."""
    host_routes: list[Route] | None = Field(default=None, max_length=20)
    """The subnet's servers are given these routes."""
    ipv6_address_mode: Ipv6Mode | None = None
    """This says how the servers of an IPv6 subnet get their addresses. A change replaces the
    subnet, once it is approved.
    """
    ipv6_ra_mode: Ipv6Mode | None = None
    """This says what OpenStack's router advertises on an IPv6 subnet. Give it the same value as
    `ipv6AddressMode`, unless a router outside OpenStack sends the advertisements. A change replaces
    the subnet, once it is approved.
    """
    tags: Tags | None = None
    """The subnet has exactly these tags. Without this field, its tags are left alone."""

    @property
    def key(self) -> str:
        """Return the key that identifies the subnet. Markers store a digest of it."""
        return self.cidr or f"={self.name}"

    @property
    def ip_version(self) -> int:
        if self.from_pool:
            return self.from_pool.ip_version
        return ipaddress.ip_network(self.cidr or "").version

    @model_validator(mode="after")
    def _neutron_would_take_it(self) -> Self:
        for mistake in (*self._mistakes_in_addresses(), *self._mistakes_in_modes()):
            raise ValueError(mistake)
        return self

    def _mistakes_in_addresses(self) -> Iterator[str]:
        if self.from_pool and not self.name:
            yield "a subnet from a pool needs a name"
        if self.from_pool and (self.gateway_ip or self.allocation_pools):
            yield "gatewayIp and allocationPools need a cidr"
        gateway = ipaddress.ip_address(self.gateway_ip) if self.gateway_ip else None
        if gateway and gateway.version != self.ip_version:
            yield f"the gateway {gateway} is not an IPv{self.ip_version} address"
        if not self.cidr:
            return
        for pool in self.allocation_pools or ():
            network = ipaddress.ip_network(self.cidr)
            start, end = map(ipaddress.ip_address, (pool.start, pool.end))
            if not (start in network and end in network and int(start) <= int(end)):
                yield f"{start} to {end} is not a range in {network}"
            elif gateway and int(start) <= int(gateway) <= int(end):
                yield f"the gateway {gateway} is inside the allocation pool {start} to {end}"

    def _mistakes_in_modes(self) -> Iterator[str]:
        if not (modes := {self.ipv6_address_mode, self.ipv6_ra_mode} - {None}):
            return
        if self.ip_version == 4 or self.enable_dhcp is False:
            yield "ipv6AddressMode and ipv6RaMode need an IPv6 subnet with DHCP"
        if len(modes) > 1:
            yield "ipv6AddressMode and ipv6RaMode must be the same"
        if modes != {"dhcpv6-stateful"} and self.cidr and not self.cidr.endswith("/64"):
            yield f"{self.cidr} must be a /64, because its addresses are made by SLAAC"


class NetworkSpec(SingleResourceSpec):
    name: Text | None = None
    """The network gets this name. The default is the object's name."""
    description: Description | None = None
    """The network gets this description, followed by Ebbtide's marker."""
    admin_state_up: bool | None = None
    """The network is switched off if this is false. The default is true."""
    mtu: int | None = Field(default=None, ge=68, le=65_535)
    """The network has this MTU. By default the cloud chooses it."""
    port_security_enabled: bool | None = None
    """New ports of the network have port security unless this is false."""
    dns_domain: Text | None = None
    """The network has this DNS domain, which ends with a dot. The cloud must have Neutron's DNS
    extension.
    """
    qos_policy_id: Id | None = None
    """The network gets the QoS policy with this ID."""
    availability_zone_hints: list[Text] | None = Field(default=None, max_length=8)
    """The network's services run in these availability zones. This is used only when the network
    is created.
    """
    tags: Tags | None = None
    """The network has exactly these tags. Without this field, its tags are left alone."""
    subnets: list[Subnet] = Field(default_factory=list, max_length=32)
    """The network has these subnets. A subnet that somebody else added is left alone."""

    @model_validator(mode="after")
    def _subnets_are_distinct(self) -> Self:
        for a, b in combinations(self.subnets, 2):
            if a.cidr and b.cidr:
                if ipaddress.ip_network(a.cidr).overlaps(ipaddress.ip_network(b.cidr)):
                    raise ValueError(f"the subnets {a.cidr} and {b.cidr} overlap")
            elif a.name == b.name:
                raise ValueError(f"two subnets have the name {a.name}")
        return self


class SubnetStatus(StatusModel):
    name: str
    """This is the subnet's name."""
    id: str
    """This is the subnet's ID in Neutron."""
    cidr: str
    """The subnet has this range of addresses."""
    gateway_ip: str | None = None
    """This is the subnet's gateway address."""


class NetworkStatus(OpenStackStatus):
    subnets: list[SubnetStatus] = Field(default_factory=list)
    """These are the network's subnets. A Router that refers to the Network is attached to them."""

    def visible_to_referrers(self) -> object:
        return self.id, self.subnets


class Network(OpenStackResource):
    """A Network is a Neutron network with its IPv4 and IPv6 subnets."""

    resource = openstack_resource("Network", "networks")
    is_optional = True
    columns = columns(Column("CIDR", ".status.subnets[0].cidr"), ID)

    spec: NetworkSpec = Field(default_factory=NetworkSpec)
    """The spec gives the network's subnets."""
    status: NetworkStatus = Field(default_factory=NetworkStatus)
    """The status reports what the operator last saw."""
