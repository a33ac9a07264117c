"""This module defines the model of a SecurityGroup."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from ebbtide.reconcilers.framework.api.models import Column, Model, cel
from ebbtide.reconcilers.openstack.api.common import (
    ID,
    Description,
    Id,
    OpenStackResource,
    OpenStackSpec,
    OpenStackStatus,
    Prefix,
    Reference,
    Tags,
    Text,
    columns,
    openstack_resource,
)
from ebbtide.reconcilers.openstack.resources import rules
from ebbtide.reconcilers.openstack.resources.base import omit_none
from ebbtide.watchers.resources import Json

_PROTOCOL = "ports need a protocol"


class RuleSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=cel(
            (
                "has(self.protocol) || "
                "!(has(self.port) || has(self.portRangeMin) || has(self.portRangeMax))",
                _PROTOCOL,
            )
        )
    )
    at_most_one = (
        ("remote_ip_prefix", "remote_group_id", "remote_group", "remote_address_group_id"),
    )

    protocol: str | None = Field(default=None, pattern="^[A-Za-z0-9-]{1,20}$")
    """A name, or a number in quotes. By default any."""
    port: int | None = Field(default=None, ge=0, le=65_535)
    """One port. Unless it is 0, it wins over the range."""
    port_range_min: int | None = Field(default=None, ge=0, le=65_535)
    """For ICMP, the type."""
    port_range_max: int | None = Field(default=None, ge=0, le=65_535)
    """For ICMP, the code."""
    remote_ip_prefix: list[Prefix] | None = Field(default=None, min_length=1, max_length=100)
    """One rule is made for each. With no remote at all, the rule is for everybody."""
    remote_group_id: Id | None = None
    """The ports of this group."""
    remote_group: Reference | None = None
    """The same, by reference or name."""
    remote_address_group_id: Id | None = None
    """The addresses of this address group."""
    ethertype: Literal["IPv4", "IPv6"] | None = None
    """By default that of each prefix, or IPv4."""
    description: Annotated[str, Field(max_length=255)] | None = None
    """Set when the rule is made. A change to it alone does nothing."""

    @property
    def ports(self) -> tuple[int | None, int | None]:
        return (self.port, self.port) if self.port else (self.port_range_min, self.port_range_max)

    @model_validator(mode="after")
    def _neutron_would_take_it(self) -> Self:
        (low, high), protocol = self.ports, rules.protocol_number(self.protocol)
        if self.protocol is None and (self.port, low, high) != (None, None, None):
            raise ValueError(_PROTOCOL)
        is_range = protocol not in rules.ICMP and (low, high) != (None, None)
        if is_range and not (protocol and low and high and low <= high):
            raise ValueError("a range needs both ends, with 1 <= portRangeMin <= portRangeMax")
        if protocol and not protocol.isdecimal():
            raise ValueError(f"{self.protocol} is no IP protocol: write tcp, udp, icmp or a number")
        if protocol in rules.ICMP and self.port:
            raise ValueError("ICMP has no port: give its type as portRangeMin")
        for prefix in self.remote_ip_prefix or ():
            if self.ethertype not in (None, rules.ethertype_of(prefix)):
                raise ValueError(f"{prefix} is not of the ethertype {self.ethertype}")
        return self

    def bodies(self, direction: str, group: str | None) -> Iterator[Json]:
        for prefix in self.remote_ip_prefix or [""]:
            yield omit_none(
                direction=direction,
                ethertype=rules.ethertype_of(prefix) if prefix else self.ethertype or "IPv4",
                protocol=self.protocol if rules.protocol_number(self.protocol) else None,
                port_range_min=self.ports[0],
                port_range_max=self.ports[1],
                remote_ip_prefix=prefix or None,
                remote_group_id=group,
                remote_address_group_id=self.remote_address_group_id,
                description=self.description,
            )


class SecurityGroupRules(Model):
    ingress: list[RuleSpec] = Field(default_factory=list, max_length=200)
    """What may come in."""
    egress: list[RuleSpec] = Field(default_factory=list, max_length=200)
    """What may go out. With no rule and no flag, nothing may."""

    def both(self) -> list[tuple[str, RuleSpec]]:
        return [*(("ingress", r) for r in self.ingress), *(("egress", r) for r in self.egress)]


class SecurityGroupSpec(OpenStackSpec):
    name: Text | None = None
    """By default the object's."""
    description: Description | None = None
    """Ebbtide's marker is added to it."""
    stateful: bool | None = None
    """By default true. It can change only while no port has the group."""
    tags: Tags | None = None
    """Without this field, its tags are left alone."""
    allow_self_ipv4: bool = Field(default=False, alias="allowSelfIPv4")
    """Anything from the group's own ports."""
    allow_self_ipv6: bool = Field(default=False, alias="allowSelfIPv6")
    """Anything from the group's own ports."""
    allow_ingress_all_ipv4: bool = Field(default=False, alias="allowIngressAllIPv4")
    """Anything from anywhere."""
    allow_ingress_all_ipv6: bool = Field(default=False, alias="allowIngressAllIPv6")
    """Anything from anywhere."""
    allow_egress_all_ipv4: bool = Field(default=False, alias="allowEgressAllIPv4")
    """Anything to anywhere."""
    allow_egress_all_ipv6: bool = Field(default=False, alias="allowEgressAllIPv6")
    """Anything to anywhere."""
    rules: SecurityGroupRules = Field(default_factory=SecurityGroupRules)
    """Besides those of the flags. Any other rule is removed, the cloud's default ones too."""

    def flagged(self, own_id: str) -> Iterator[Json]:
        for version, anywhere in ("4", "0.0.0.0/0"), ("6", "::/0"):
            for flag, direction, remote in (
                ("self", "ingress", {"remote_group_id": own_id}),
                ("ingress_all", "ingress", {"remote_ip_prefix": anywhere}),
                ("egress_all", "egress", {"remote_ip_prefix": anywhere}),
            ):
                if getattr(self, f"allow_{flag}_ipv{version}"):
                    yield {"direction": direction, "ethertype": f"IPv{version}"} | remote


class SecurityGroupStatus(OpenStackStatus):
    rule_count: int | None = None
    """How many rules it has in Neutron."""


class SecurityGroup(OpenStackResource):
    """A Neutron security group."""

    resource = openstack_resource("SecurityGroup", "securitygroups")
    columns = columns(Column("Rules", ".status.ruleCount", "integer"), ID)

    spec: SecurityGroupSpec = Field(default_factory=SecurityGroupSpec)
    """What it allows."""
    status: SecurityGroupStatus = Field(default_factory=SecurityGroupStatus)
    """What the operator last saw."""
