"""This module defines the model of a LoadBalancer."""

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
    OpenStackStatus,
    PortNumber,
    Prefix,
    ResourceReference,
    SingleResourceSpec,
    SubnetLookup,
    Tags,
    Text,
    columns,
    openstack_resource,
)

Url = Annotated[str, Field(max_length=255)]
Words = Annotated[list[Text], Field(max_length=16)]

#: For each protocol of a listener, these are the protocols that its pool may have.
_POOLS = {
    "TCP": ("TCP", "HTTP", "HTTPS", "PROXY", "PROXYV2"),
    "HTTP": ("HTTP", "PROXY", "PROXYV2"),
    "HTTPS": ("HTTPS", "TCP", "PROXY", "PROXYV2"),
    "TERMINATED_HTTPS": ("HTTP", "PROXY", "PROXYV2"),
    "UDP": ("UDP",),
    "SCTP": ("SCTP",),
}


def transport_of(protocol: str) -> str:
    """Return the protocol under a listener's own. Listeners can share a port if that differs."""
    return protocol if protocol in ("UDP", "SCTP") else "TCP"


def _networks(prefixes: list[str]) -> list[str]:
    """Return the prefixes with no host bits, as Octavia stores them, so that they show no drift."""
    return list(dict.fromkeys(str(ipaddress.ip_interface(each).network) for each in prefixes))


Networks = Annotated[list[Prefix], Field(max_length=100), AfterValidator(_networks)]


class OctaviaObject(Model):
    description: Annotated[str, Field(max_length=255)] | None = None
    """The resource gets this description in Octavia."""
    admin_state_up: bool | None = None
    """The resource is switched off if this is false. The default is true."""
    tags: Tags | None = None
    """The resource gets these tags in Octavia, and two of Ebbtide's own besides."""


class TlsOptions(OctaviaObject):
    tls_ciphers: Annotated[str, Field(max_length=2048)] | None = None
    """These TLS ciphers are allowed. Separate them with colons, as for OpenSSL."""
    tls_versions: Words | None = None
    """These TLS versions are allowed, such as `TLSv1.3`."""
    alpn_protocols: Words | None = None
    """These protocols are offered through ALPN, such as `h2`."""


class PoolMember(Model):
    exactly_one = (("address", "instance_set"),)
    at_most_one = (("subnet_id", "subnet"), ("name", "instance_set"))

    address: Address | None = None
    """The entry stands for one member with this address."""
    instance_set: ObjectName | None = None
    """The entry stands for one member for each instance of this InstanceSet, which is in the same
    namespace.
    """
    protocol_port: PortNumber
    """The member serves on this port."""
    name: Text | None = None
    """The member gets this name. It cannot be set together with `instanceSet`."""
    subnet_id: Id | None = None
    """The member is reached on the subnet with this ID. The default is the instance's subnet, or
    else the subnet of the VIP.
    """
    subnet: SubnetLookup | None = None
    """The member is reached on the subnet that this look-up finds."""
    weight: int | None = Field(default=None, ge=0, le=256)
    """The member gets a share of the traffic in proportion to this weight. The default is 1."""
    backup: bool | None = None
    """If this is true, the member serves only when no other member does."""
    admin_state_up: bool | None = None
    """The member is switched off if this is false. The default is true."""
    monitor_address: Address | None = None
    """The health monitor probes this address instead of the member's own."""
    monitor_port: PortNumber | None = None
    """The health monitor probes this port instead of `protocolPort`."""


class HealthMonitor(Model):
    type: Literal["TCP", "HTTP", "HTTPS", "PING", "TLS-HELLO", "UDP-CONNECT", "SCTP"]
    """The health monitor sends this type of probe."""
    delay: int = Field(ge=1)
    """The health monitor waits this many seconds between probes."""
    timeout: int = Field(ge=1)
    """The health monitor waits this many seconds for an answer."""
    max_retries: int = Field(ge=1, le=10)
    """A member is online after this many successful probes."""
    max_retries_down: int = Field(default=3, ge=1, le=10)
    """A member is offline after this many failed probes."""
    http_method: Text | None = None
    """An HTTP probe uses this method. The default is GET."""
    url_path: Text | None = None
    """An HTTP probe asks for this path. The default is `/`."""
    expected_codes: Text | None = None
    """An HTTP probe succeeds with these status codes, such as `200-204`."""


class SessionPersistence(Model):
    type: Literal["SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE"]
    """This says what ties a client to one member."""
    cookie_name: Text | None = None
    """The cookie of this name ties a client to a member, if the type is `APP_COOKIE`."""


class Pool(TlsOptions):
    name: Text | None = None
    """The pool gets this name, which need not be unique. The default is its listener's protocol
    and port.
    """
    protocol: Literal["TCP", "HTTP", "HTTPS", "PROXY", "PROXYV2", "UDP", "SCTP"]
    """The pool speaks this protocol to its members. After a change, a new pool is made before the
    old one is deleted.
    """
    lb_method: Literal["ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"]
    """The pool chooses a member by this method."""
    members: list[PoolMember] = Field(max_length=200)
    """The pool has exactly these members. Any other member is removed."""
    health_monitor: HealthMonitor | None = None
    """This health monitor probes the members. Without one, every member counts as healthy."""
    persistence: SessionPersistence | None = None
    """This keeps each client on one member. By default there is no session persistence."""
    tls_enabled: bool | None = None
    """The pool speaks TLS to its members if this is true."""
    tls_container_ref: Url | None = None
    """This reference to the key manager gives the client certificate that the pool shows to its
    members.
    """
    ca_tls_container_ref: Url | None = None
    """This reference to the key manager gives the CA that signed the members' certificates."""
    crl_container_ref: Url | None = None
    """This reference to the key manager gives the revocation list for the members' certificates."""


class Listener(TlsOptions):
    at_most_one = (("pools", "default_pool_id"),)

    name: Text | None = None
    """The listener gets this name. The default is its protocol and port, such as `TCP/80`."""
    protocol: Literal["TCP", "HTTP", "HTTPS", "TERMINATED_HTTPS", "UDP", "SCTP", "PROMETHEUS"]
    """The listener accepts this protocol. A change replaces the listener, once it is approved."""
    protocol_port: PortNumber
    """The listener listens on this port. A change replaces the listener, once it is approved."""
    pools: list[Pool] | None = Field(default=None, max_length=1)
    """The listener sends its traffic to the pool in this list. Octavia allows only one."""
    default_pool_id: Id | None = None
    """The listener sends its traffic to the existing pool with this ID, in place of one in `pools`.
    """
    connection_limit: int | None = Field(default=None, ge=-1)
    """The listener accepts at most this many connections. The default is -1, which means no limit.
    """
    allowed_cidrs: Networks | None = None
    """Only clients in these CIDRs may connect. By default every client may."""
    insert_headers: dict[str, Text] | None = Field(default=None, max_length=20)
    """The listener adds these headers to each request, such as `X-Forwarded-For: "true"`."""
    timeout_client_data: int | None = Field(default=None, ge=0)
    """A client may be idle for this many milliseconds."""
    timeout_member_connect: int | None = Field(default=None, ge=0)
    """Connecting to a member may take this many milliseconds."""
    timeout_member_data: int | None = Field(default=None, ge=0)
    """A member may be idle for this many milliseconds."""
    timeout_tcp_inspect: int | None = Field(default=None, ge=0)
    """The listener waits this many milliseconds for more TCP packets to inspect."""
    default_tls_container_ref: Url | None = None
    """This reference to the key manager gives the listener's certificate."""
    sni_container_refs: list[Url] | None = Field(default=None, max_length=50)
    """These references to the key manager give more certificates, which are chosen by the server
    name that a client asks for.
    """
    client_authentication: Literal["NONE", "OPTIONAL", "MANDATORY"] | None = None
    """This says whether a client has to show a certificate."""
    client_ca_tls_container_ref: Url | None = None
    """This reference to the key manager gives the CA that signed the clients' certificates."""
    client_crl_container_ref: Url | None = None
    """This reference to the key manager gives the revocation list for the clients' certificates."""
    hsts_max_age: int | None = Field(default=None, ge=0)
    """Setting this switches HSTS on, with a `max-age` of this many seconds."""
    hsts_include_subdomains: bool | None = None
    """The HSTS header has the directive `includeSubDomains` if this is true."""
    hsts_preload: bool | None = None
    """The HSTS header has the directive `preload` if this is true."""

    @property
    def key(self) -> str:
        """Return the key that identifies the listener. Markers store a digest of it."""
        return f"{self.protocol}/{self.protocol_port}"

    def pool_key(self, pool: Pool) -> str:
        return f"{self.key}/{pool.protocol}"

    def monitor_key(self, pool: Pool, monitor: HealthMonitor) -> str:
        return f"{self.pool_key(pool)}/{monitor.type}"

    @model_validator(mode="after")
    def _its_pool_fits(self) -> Self:
        for pool in self.pools or ():
            if pool.protocol not in _POOLS.get(self.protocol, ()):
                raise ValueError(f"a {self.protocol} listener cannot have a {pool.protocol} pool")
        return self


class LoadBalancerSpec(OctaviaObject, SingleResourceSpec):
    at_most_one = (
        ("vip_network_id", "vip_network"),
        ("vip_subnet_id", "vip_subnet"),
        ("vip_port_id", "vip_port"),
    )

    name: Text | None = None
    """The load balancer gets this name. The default is the object's name."""
    listeners: list[Listener] = Field(max_length=50)
    """The load balancer has these listeners, one for each port."""
    vip_address: Address | None = None
    """The load balancer gets this virtual IP address (VIP). By default it gets a free one. A change
    of the VIP's address, network, subnet or port replaces the load balancer, once it is approved.
    """
    vip_network_id: Id | None = None
    """The VIP is on the network with this ID."""
    vip_network: NetworkLookup | None = None
    """The VIP is on the network that this look-up finds."""
    vip_subnet_id: Id | None = None
    """The VIP is on the subnet with this ID."""
    vip_subnet: SubnetLookup | None = None
    """The VIP is on the subnet that this look-up finds."""
    vip_port_id: Id | None = None
    """The VIP uses the existing port with this ID."""
    vip_port: ResourceReference | None = None
    """The VIP uses this existing port, which is given by ID, name or reference."""
    vip_qos_policy_id: Id | None = None
    """The VIP's port gets the QoS policy with this ID."""
    flavor_id: Id | None = None
    """The load balancer has the Octavia flavor with this ID."""
    loadbalancer_provider: Text | None = None
    """The load balancer uses this provider, such as `amphora` or `ovn`."""
    availability_zone: Text | None = None
    """The load balancer is made in this availability zone of Octavia's."""
    security_group_ids: list[Id] | None = Field(default=None, max_length=32)
    """The VIP's port gets the security groups with these IDs, in place of Octavia's own. This needs
    version 2.29 of Octavia's API.
    """
    security_groups: list[ResourceReference] | None = Field(default=None, max_length=32)
    """These security groups are added to those in `securityGroupIds`. Each is given by ID, name or
    reference.
    """
    floating_ip: FloatingIp | None = Field(default=None, alias="floatingIP")
    """If this is set, the load balancer gets a floating IP."""

    @model_validator(mode="after")
    def _has_a_place_and_distinct_ports(self) -> Self:
        places = self.vip_network_id, self.vip_network, self.vip_subnet_id, self.vip_subnet
        if not any((*places, self.vip_port_id, self.vip_port)):
            raise ValueError("give a vipNetwork, vipSubnet or vipPort")
        ports = Counter(
            (transport_of(each.protocol), each.protocol_port) for each in self.listeners
        )
        for (protocol, port), count in ports.items():
            if count > 1:
                raise ValueError(f"two listeners have the {protocol} port {port}")
        return self


class ListenerStatus(StatusModel):
    name: str
    """This is the listener's name."""
    id: str
    """This is the listener's ID in Octavia."""
    pool_id: str | None = None
    """This is the ID of the listener's pool."""
    members: list[str] = Field(default_factory=list)
    """These are the pool's members that are not in ERROR, each as `address:port`."""


class LoadBalancerStatus(OpenStackStatus):
    address: str | None = None
    """This is the load balancer's virtual IP address."""
    floating_ip: str | None = Field(default=None, alias="floatingIP")
    """This is the address of the load balancer's floating IP."""
    operating_status: str | None = None
    """This is Octavia's report of whether traffic flows. It has no effect on the Ready condition.
    """
    listeners: list[ListenerStatus] = Field(default_factory=list)
    """This reports on each listener, in the order of the spec."""


class LoadBalancer(OpenStackResource):
    """A LoadBalancer is an Octavia load balancer, with its listeners, pools, members and health
    monitors.
    """

    resource = openstack_resource("LoadBalancer", "loadbalancers")
    columns = columns(
        Column("Address", ".status.address"), Column("Floating", ".status.floatingIP"), ID
    )

    spec: LoadBalancerSpec
    """The spec gives the load balancer's address and listeners."""
    status: LoadBalancerStatus = Field(default_factory=LoadBalancerStatus)
    """The status reports what the operator last saw."""
