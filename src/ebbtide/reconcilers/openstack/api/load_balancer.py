"""The model of a LoadBalancer."""

import ipaddress
from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ebbtide.reconcilers.framework.api.models import (
    Column,
    Model,
    ObjectName,
    StatusModel,
)
from ebbtide.reconcilers.openstack.api.common import (
    ID,
    Address,
    FloatingIp,
    Id,
    NetworkLookup,
    OpenStackResource,
    OpenStackSpec,
    OpenStackStatus,
    PortNumber,
    Prefix,
    Reference,
    SubnetLookup,
    Tags,
    Text,
    columns,
    openstack_resource,
)

Url = Annotated[str, Field(max_length=255)]
Words = Annotated[list[Text], Field(max_length=16)]

_POOLS = {
    "TCP": ("TCP", "HTTP", "HTTPS", "PROXY", "PROXYV2"),
    "HTTP": ("HTTP", "PROXY", "PROXYV2"),
    "HTTPS": ("HTTPS", "TCP", "PROXY", "PROXYV2"),
    "TERMINATED_HTTPS": ("HTTP", "PROXY", "PROXYV2"),
    "UDP": ("UDP",),
    "SCTP": ("SCTP",),
}


def _networks(prefixes: list[str]) -> list[str]:
    """As Octavia stores them, with no host bits. Any other form would look like drift."""
    return list(dict.fromkeys(str(ipaddress.ip_interface(each).network) for each in prefixes))


Networks = Annotated[list[Prefix], Field(max_length=100), AfterValidator(_networks)]


class OctaviaObject(Model):
    description: Annotated[str, Field(max_length=255)] | None = None
    """Its description."""
    admin_state_up: bool | None = None
    """By default true."""
    tags: Tags | None = None
    """Ebbtide adds two of its own."""


class TlsOptions(OctaviaObject):
    tls_ciphers: Annotated[str, Field(max_length=2048)] | None = None
    """With colons, as for OpenSSL."""
    tls_versions: Words | None = None
    """Such as `TLSv1.3`."""
    alpn_protocols: Words | None = None
    """Such as `h2`."""


class PoolMember(Model):
    exactly_one = (("address", "instance_set"),)
    at_most_one = (("subnet_id", "subnet"), ("name", "instance_set"))

    address: Address | None = None
    """Of one member."""
    instance_set: ObjectName | None = None
    """An InstanceSet in this namespace, which gives one member for each instance."""
    protocol_port: PortNumber
    """The port that it serves on."""
    name: Text | None = None
    """Of one member."""
    subnet_id: Id | None = None
    """Where it is reached. By default the instance's subnet, or that of the VIP."""
    subnet: SubnetLookup | None = None
    """The same, by look-up."""
    weight: int | None = Field(default=None, ge=0, le=256)
    """By default 1."""
    backup: bool | None = None
    """Whether it serves only when no other does."""
    admin_state_up: bool | None = None
    """By default true."""
    monitor_address: Address | None = None
    """Another address for the health monitor."""
    monitor_port: PortNumber | None = None
    """Another port for the health monitor."""


class HealthMonitor(Model):
    type: Literal["TCP", "HTTP", "HTTPS", "PING", "TLS-HELLO", "UDP-CONNECT", "SCTP"]
    """How it probes."""
    delay: int = Field(ge=1)
    """Seconds between probes."""
    timeout: int = Field(ge=1)
    """Seconds for an answer."""
    max_retries: int = Field(ge=1, le=10)
    """Successes until a member is online."""
    max_retries_down: int = Field(default=3, ge=1, le=10)
    """Failures until a member is offline."""
    http_method: Text | None = None
    """By default GET."""
    url_path: Text | None = None
    """By default `/`."""
    expected_codes: Text | None = None
    """Such as `200-204`."""


class SessionPersistence(Model):
    type: Literal["SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE"]
    """What ties a client to a member."""
    cookie_name: Text | None = None
    """For `APP_COOKIE`."""


class Pool(TlsOptions):
    name: Text
    """It need not be unique."""
    protocol: Literal["TCP", "HTTP", "HTTPS", "PROXY", "PROXYV2", "UDP", "SCTP"]
    """Towards the members. A change makes a new pool first."""
    lb_method: Literal["ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"]
    """How a member is chosen."""
    members: list[PoolMember] = Field(max_length=200)
    """Any other member is removed."""
    health_monitor: HealthMonitor | None = None
    """Without one, every member counts as healthy."""
    persistence: SessionPersistence | None = None
    """By default none."""
    tls_enabled: bool | None = None
    """Whether it speaks TLS to the members."""
    tls_container_ref: Url | None = None
    """Its client certificate, in the key manager."""
    ca_tls_container_ref: Url | None = None
    """The members' CA, in the key manager."""
    crl_container_ref: Url | None = None
    """That CA's revocation list, in the key manager."""


class Listener(TlsOptions):
    at_most_one = (("pools", "default_pool_id"),)

    name: Text
    """Its name."""
    protocol: Literal["TCP", "HTTP", "HTTPS", "TERMINATED_HTTPS", "UDP", "SCTP", "PROMETHEUS"]
    """A change of the protocol or the port replaces the listener, with consent."""
    protocol_port: PortNumber
    """The port that it listens on."""
    pools: list[Pool] | None = Field(default=None, max_length=1)
    """Its default pool. Octavia takes no second one."""
    default_pool_id: Id | None = None
    """Or a pool that exists."""
    connection_limit: int | None = Field(default=None, ge=-1)
    """By default -1, no limit."""
    allowed_cidrs: Networks | None = None
    """Who may connect. By default everybody."""
    insert_headers: dict[str, Text] | None = Field(default=None, max_length=20)
    """Such as `X-Forwarded-For: "true"`."""
    timeout_client_data: int | None = Field(default=None, ge=0)
    """In milliseconds."""
    timeout_member_connect: int | None = Field(default=None, ge=0)
    """In milliseconds."""
    timeout_member_data: int | None = Field(default=None, ge=0)
    """In milliseconds."""
    timeout_tcp_inspect: int | None = Field(default=None, ge=0)
    """In milliseconds."""
    default_tls_container_ref: Url | None = None
    """Its certificate, in the key manager."""
    sni_container_refs: list[Url] | None = Field(default=None, max_length=50)
    """More certificates, chosen by name."""
    client_authentication: Literal["NONE", "OPTIONAL", "MANDATORY"] | None = None
    """Whether clients show a certificate."""
    client_ca_tls_container_ref: Url | None = None
    """The clients' CA, in the key manager."""
    client_crl_container_ref: Url | None = None
    """That CA's revocation list, in the key manager."""
    hsts_max_age: int | None = Field(default=None, ge=0)
    """In seconds. It switches HSTS on."""
    hsts_include_subdomains: bool | None = None
    """For HSTS."""
    hsts_preload: bool | None = None
    """For HSTS."""

    @property
    def key(self) -> str:
        return f"{self.protocol}/{self.protocol_port}"

    def pool_key(self, pool: Pool) -> str:
        return f"{self.key}/{pool.protocol}"

    @model_validator(mode="after")
    def _its_pool_fits(self) -> Self:
        for pool in self.pools or ():
            if pool.protocol not in _POOLS.get(self.protocol, ()):
                raise ValueError(f"a {self.protocol} listener cannot have a {pool.protocol} pool")
        return self


class LoadBalancerSpec(OctaviaObject, OpenStackSpec):
    at_most_one = (
        ("vip_network_id", "vip_network"),
        ("vip_subnet_id", "vip_subnet"),
        ("vip_port_id", "vip_port"),
    )

    name: Text | None = None
    """By default the object's."""
    listeners: list[Listener] = Field(max_length=50)
    """One for each port."""
    vip_address: Address | None = None
    """By default a free one. Like the other VIP fields, a change replaces it, with consent."""
    vip_network_id: Id | None = None
    """The network of its address."""
    vip_network: NetworkLookup | None = None
    """The same, by look-up."""
    vip_subnet_id: Id | None = None
    """The subnet of its address."""
    vip_subnet: SubnetLookup | None = None
    """The same, by look-up."""
    vip_port_id: Id | None = None
    """Or a port that exists."""
    vip_port: Reference | None = None
    """The same, by reference or name."""
    vip_qos_policy_id: Id | None = None
    """The QoS policy of its port."""
    flavor_id: Id | None = None
    """One of Octavia's flavors."""
    loadbalancer_provider: Text | None = None
    """Such as `amphora` or `ovn`."""
    availability_zone: Text | None = None
    """One of Octavia's zones."""
    security_group_ids: list[Id] | None = Field(default=None, max_length=32)
    """For its port, in place of Octavia's own. It needs Octavia's API 2.29."""
    security_groups: list[Reference] | None = Field(default=None, max_length=32)
    """More groups, by reference or name."""
    floating_ip: FloatingIp | None = Field(default=None, alias="floatingIP")
    """A floating IP that leads to it."""

    @model_validator(mode="after")
    def _has_a_place_and_distinct_ports(self) -> Self:
        places = self.vip_network_id, self.vip_network, self.vip_subnet_id, self.vip_subnet
        if not any((*places, self.vip_port_id, self.vip_port)):
            raise ValueError("give a vipNetwork, vipSubnet or vipPort")
        transport = {"UDP": "UDP", "SCTP": "SCTP"}
        ports = Counter(
            (transport.get(each.protocol, "TCP"), each.protocol_port) for each in self.listeners
        )
        for (protocol, port), count in ports.items():
            if count > 1:
                raise ValueError(f"two listeners have the {protocol} port {port}")
        return self


class ListenerStatus(StatusModel):
    name: str
    """As in the spec."""
    id: str
    """Its ID."""
    pool_id: str | None = None
    """The ID of its pool."""
    members: list[str] = Field(default_factory=list)
    """The members that are not in ERROR, each as `address:port`."""


class LoadBalancerStatus(OpenStackStatus):
    address: str | None = None
    """Its VIP."""
    floating_ip: str | None = Field(default=None, alias="floatingIP")
    """Its floating IP."""
    operating_status: str | None = None
    """Whether traffic flows, by Octavia's account. It has no bearing on Ready."""
    listeners: list[ListenerStatus] = Field(default_factory=list)
    """In the order of the spec."""


class LoadBalancer(OpenStackResource):
    """An Octavia load balancer, with its listeners, pools, members and health monitors."""

    resource = openstack_resource("LoadBalancer", "loadbalancers")
    columns = columns(
        Column("Address", ".status.address"), Column("Floating", ".status.floatingIP"), ID
    )

    spec: LoadBalancerSpec
    """Its address and listeners."""
    status: LoadBalancerStatus = Field(default_factory=LoadBalancerStatus)
    """What the operator last saw."""
