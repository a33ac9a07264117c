"""This module defines the model of a Router."""

from typing import Self

from pydantic import Field, model_validator

from ebbtide.reconcilers.framework.api.models import Column, Model
from ebbtide.reconcilers.openstack.api.common import (
    ID,
    Description,
    Id,
    NetworkLookup,
    OpenStackResource,
    OpenStackStatus,
    Route,
    SingleResourceSpec,
    SubnetLookup,
    Tags,
    Text,
    columns,
    openstack_resource,
)


class RouterInterface(Model):
    at_most_one = (("subnet_id", "subnet"),)

    network: NetworkLookup | None = None
    """The router is attached to every subnet of this network that has a gateway, unless `subnet` or
    `subnetId` chooses one.
    """
    subnet_id: Id | None = None
    """The router is attached to the subnet with this ID."""
    subnet: SubnetLookup | None = None
    """The router is attached to the subnet that this look-up finds."""

    def __str__(self) -> str:
        places = {"subnet": self.subnet_id or self.subnet, "network": self.network}
        return " of ".join(f"the {noun} {place}" for noun, place in places.items() if place)

    @property
    def network_ref(self) -> str | None:
        """Return the name of the Network object that the interface is on, if it names one."""
        network = self.network or (self.subnet and self.subnet.network)
        return network.ref if network else None

    @model_validator(mode="after")
    def _names_a_place(self) -> Self:
        if not (self.network or self.subnet or self.subnet_id):
            raise ValueError("give a network, subnet or subnetId")
        return self


class RouterSpec(SingleResourceSpec):
    name: Text | None = None
    """The router gets this name. The default is the object's name."""
    description: Description | None = None
    """The router gets this description, followed by Ebbtide's marker."""
    admin_state_up: bool | None = None
    """The router is switched off if this is false. The default is true."""
    external_network: NetworkLookup | None = None
    """The router has its gateway on this external network. `{}` stands for the cloud's only one.
    Without this field, the router has no gateway.
    """
    enable_snat: bool | None = None
    """The gateway translates the source address of outgoing traffic unless this is false. Most
    clouds let only administrators set this.
    """
    interfaces: list[RouterInterface] = Field(default_factory=list, max_length=64)
    """The router is attached to these subnets. An interface that somebody else added is left alone.
    """
    routes: list[Route] | None = Field(default=None, max_length=100)
    """The router has exactly these static routes. Without this field, its routes are left alone."""
    availability_zone_hints: list[Text] | None = Field(default=None, max_length=8)
    """The router runs in these availability zones. This is used only when the router is created."""
    tags: Tags | None = None
    """The router has exactly these tags. Without this field, its tags are left alone."""

    @model_validator(mode="after")
    def _snat_has_a_gateway(self) -> Self:
        if self.enable_snat is not None and self.external_network is None:
            raise ValueError("enableSnat needs an externalNetwork")
        return self


class RouterStatus(OpenStackStatus):
    external_addresses: list[str] = Field(default_factory=list)
    """The router's gateway has these addresses."""
    subnets: list[str] = Field(default_factory=list)
    """The router is attached to the subnets with these IDs."""


class Router(OpenStackResource):
    """A Router is a Neutron router, which joins subnets to each other and to the outside."""

    resource = openstack_resource("Router", "routers")
    is_optional = True
    columns = columns(Column("Address", ".status.externalAddresses[0]"), ID)

    spec: RouterSpec = Field(default_factory=RouterSpec)
    """The spec gives the router's gateway and interfaces."""
    status: RouterStatus = Field(default_factory=RouterStatus)
    """The status reports what the operator last saw."""
