"""This module defines the model of a SecurityGroup."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from ebbtide.reconcilers.framework.api.models import Column, Like, Model, cel
from ebbtide.reconcilers.openstack.api.common import (
    ID,
    Description,
    Id,
    OpenStackResource,
    OpenStackStatus,
    Prefix,
    ResourceReference,
    SingleResourceSpec,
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

    protocol: (
        Annotated[
            str, Field(max_length=64), Like("[A-Za-z0-9-]{1,20}", "a protocol, like tcp or '112'")
        ]
        | None
    ) = None
    """The rule allows this IP protocol, given as a name or as a number in quotes. By default it
    allows any protocol.
    """
    port: int | None = Field(default=None, ge=0, le=65_535)
    """The rule allows this one port. Unless this is 0, `portRangeMin` and `portRangeMax` are
    ignored.
    """
    port_range_min: int | None = Field(default=None, ge=0, le=65_535)
    """This is the lowest port that the rule allows. For ICMP it is the type."""
    port_range_max: int | None = Field(default=None, ge=0, le=65_535)
    """This is the highest port that the rule allows. For ICMP it is the code."""
    remote_ip_prefix: list[Prefix] | None = Field(default=None, min_length=1, max_length=100)
    """The rule allows these CIDRs, and becomes one Neutron rule for each. A rule with no remote of
    any sort allows every address.
    """
    remote_group_id: Id | None = None
    """The rule allows the ports of the security group with this ID."""
    remote_group: ResourceReference | None = None
    """The rule allows the ports of this security group, which is given by ID, name or reference."""
    remote_address_group_id: Id | None = None
    """The rule allows the addresses of the address group with this ID."""
    ethertype: Literal["IPv4", "IPv6"] | None = None
    """The rule is for this IP version. The default is the version of each prefix, or else IPv4."""
    description: Annotated[str, Field(max_length=255)] | None = None
    """The rule gets this description when it is created. A change of the description alone has no
    effect.
    """

    @property
    def ports(self) -> tuple[int | None, int | None]:
        """Return the lowest and the highest port that the rule allows."""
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
        """Yield the body of each Neutron rule that this rule stands for."""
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
    """These rules say what traffic may come in."""
    egress: list[RuleSpec] = Field(default_factory=list, max_length=200)
    """These rules say what traffic may go out. With no rule here and no `allowEgressAll` flag,
    nothing may go out.
    """

    def with_directions(self) -> list[tuple[str, RuleSpec]]:
        return [*(("ingress", r) for r in self.ingress), *(("egress", r) for r in self.egress)]


class SecurityGroupSpec(SingleResourceSpec):
    name: Text | None = None
    """The security group gets this name. The default is the object's name."""
    description: Description | None = None
    """The security group gets this description, followed by Ebbtide's marker."""
    stateful: bool | None = None
    """The security group is stateless if this is false. The default is true, and it can change only
    while no port has the group.
    """
    tags: Tags | None = None
    """The security group has exactly these tags. Without this field, its tags are left alone."""
    allow_self_ipv4: bool = Field(default=False, alias="allowSelfIPv4")
    """If this is true, all IPv4 traffic from the group's own ports may come in."""
    allow_self_ipv6: bool = Field(default=False, alias="allowSelfIPv6")
    """If this is true, all IPv6 traffic from the group's own ports may come in."""
    allow_ingress_all_ipv4: bool = Field(default=False, alias="allowIngressAllIPv4")
    """If this is true, all IPv4 traffic from anywhere may come in."""
    allow_ingress_all_ipv6: bool = Field(default=False, alias="allowIngressAllIPv6")
    """If this is true, all IPv6 traffic from anywhere may come in."""
    allow_egress_all_ipv4: bool = Field(default=False, alias="allowEgressAllIPv4")
    """If this is true, all IPv4 traffic may go out."""
    allow_egress_all_ipv6: bool = Field(default=False, alias="allowEgressAllIPv6")
    """If this is true, all IPv6 traffic may go out."""
    rules: SecurityGroupRules = Field(default_factory=SecurityGroupRules)
    """The group has these rules and those of the `allow` flags. Every other rule is removed,
    including the cloud's default ones.
    """

    def rules_from_flags(self, own_id: str) -> Iterator[Json]:
        """Yield the body of a Neutron rule for each `allow` flag that is set."""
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
    """The security group has this many rules in Neutron."""


class SecurityGroup(OpenStackResource):
    """A SecurityGroup is a Neutron security group with exactly the rules of its spec."""

    resource = openstack_resource("SecurityGroup", "securitygroups")
    columns = columns(Column("Rules", ".status.ruleCount", "integer"), ID)

    spec: SecurityGroupSpec = Field(default_factory=SecurityGroupSpec)
    """The spec says what traffic the security group allows."""
    status: SecurityGroupStatus = Field(default_factory=SecurityGroupStatus)
    """The status reports what the operator last saw."""
