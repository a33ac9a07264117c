"""This module compares security group rules, for each of which Neutron has several spellings."""

import ipaddress
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.openstack.resources.base import CloudRequest, omit_none
from ebbtide.watchers.resources import Json

_NUMBERS = {
    "icmp": 1,
    "igmp": 2,
    "ipip": 4,
    "tcp": 6,
    "egp": 8,
    "udp": 17,
    "dccp": 33,
    "ipv6-encap": 41,
    "ipv6-route": 43,
    "ipv6-frag": 44,
    "rsvp": 46,
    "gre": 47,
    "esp": 50,
    "ah": 51,
    "ipv6-icmp": 58,
    "icmpv6": 58,
    "ipv6-nonxt": 59,
    "ipv6-opts": 60,
    "ospf": 89,
    "vrrp": 112,
    "pgm": 113,
    "sctp": 132,
    "udplite": 136,
}
#: For these protocols, the port range means a type and a code.
ICMP = ("1", "58")


def protocol_number(protocol: str | None, ethertype: str = "IPv4") -> str | None:
    """Return a protocol's number as text, None for any protocol, and an unknown name as it is."""
    name = (protocol or "any").lower()
    number = str(_NUMBERS.get(name, name))
    if name == "any":
        return None
    return "58" if number == "1" and ethertype == "IPv6" else number


def ethertype_of(prefix: str) -> str:
    return f"IPv{ipaddress.ip_interface(prefix).version}"


class RuleKey(NamedTuple):
    """This has every field by which Neutron tells rules apart, which excludes the description."""

    direction: str
    ethertype: str
    protocol: str | None
    ports: tuple[int | None, int | None]
    prefix: str | None
    group: str | None
    address_group: str | None

    def __str__(self) -> str:
        protocol = next((k for k, v in _NUMBERS.items() if str(v) == self.protocol), self.protocol)
        ports = "-".join(str(each) for each in self.ports if each is not None)
        remote = self.prefix or self.group or self.address_group or "anywhere"
        return " ".join(
            filter(None, [self.direction, self.ethertype, protocol or "any", ports, remote])
        )

    @classmethod
    def of(cls, raw: Json) -> Self:
        protocol = protocol_number(raw.get("protocol"), raw["ethertype"])
        ports = raw.get("port_range_min"), raw.get("port_range_max")
        prefix = raw.get("remote_ip_prefix")
        prefix = prefix and str(ipaddress.ip_interface(prefix))
        return cls(
            raw["direction"],
            raw["ethertype"],
            protocol,
            (None, None) if ports == (1, 65_535) else ports,
            None if prefix in ("0.0.0.0/0", "::/0") else prefix,
            raw.get("remote_group_id"),
            raw.get("remote_address_group_id"),
        )


def changes(group: Json, wanted: Iterable[Json], *, is_complete: bool) -> Iterator[CloudRequest]:
    """Yield the requests that give a group exactly the wanted rules.

    Additions come first, so that traffic which stays allowed is never cut off. If `is_complete` is
    false, a group that some rule names is not known yet, so no rule for a remote group is removed.
    """
    bodies: dict[RuleKey, Json] = {}
    for body in wanted:
        bodies.setdefault(RuleKey.of(body), omit_none(**body, security_group_id=group["id"]))
    present = [(RuleKey.of(raw), raw["id"]) for raw in group["security_group_rules"]]
    path, name = "/security-group-rules", group["name"]
    if missing := {rule: body for rule, body in bodies.items() if rule not in dict(present)}:
        purpose = f"add to {name} the rule {listing(list(missing), limit=20, separator=', ')}"
        body = {"security_group_rules": list(missing.values())}
        yield CloudRequest(purpose, "network", "POST", path, body)
    for rule, id_ in present:
        if rule not in bodies and (is_complete or rule.group is None):
            purpose = f"remove from {name} the rule {rule}"
            yield CloudRequest(purpose, "network", "DELETE", f"{path}/{id_}")
