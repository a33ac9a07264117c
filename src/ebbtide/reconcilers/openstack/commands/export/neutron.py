"""This module writes the specs of networks, routers, security groups and ports."""

from ebbtide.reconcilers.openstack.api.network import NetworkSpec, Subnet
from ebbtide.reconcilers.openstack.api.port import PortConfig
from ebbtide.reconcilers.openstack.api.router import RouterSpec
from ebbtide.reconcilers.openstack.api.security_group import RuleSpec, SecurityGroupSpec
from ebbtide.reconcilers.openstack.commands.export.export import Export, copied, fields
from ebbtide.reconcilers.openstack.kinds.network import NETWORK_FIELDS, SUBNET_FIELDS
from ebbtide.reconcilers.openstack.kinds.port import PORT_FIELDS
from ebbtide.reconcilers.openstack.kinds.router import ROUTER_FIELDS
from ebbtide.reconcilers.openstack.resources.neutron import (
    NETWORK,
    PORT,
    ROUTER,
    SECURITY_GROUP,
    SUBNET,
    is_from_mac,
)
from ebbtide.reconcilers.openstack.resources.octavia import LOAD_BALANCER
from ebbtide.reconcilers.openstack.resources.rules import RuleKey
from ebbtide.watchers.resources import Json

_SECURED = {"port_security_enabled": True}


def network(raw: Json, export: Export) -> Json:
    # Another project may have added a subnet to a shared network.
    subnets = filter(None, (export.project.get(SUBNET, id_) for id_ in raw["subnets"]))
    return {
        "importId": raw["id"],
        **copied(NetworkSpec, raw, {"name", *NETWORK_FIELDS}, {**NETWORK.resets, **_SECURED}),
        **fields(subnets=[_subnet(each) for each in sorted(subnets, key=lambda s: s["cidr"])]),
    }


def _subnet(raw: Json) -> Json:
    return copied(Subnet, raw, {"name", *SUBNET_FIELDS}, SUBNET.resets) | fields(
        noGateway=None if raw["gateway_ip"] else True, hostRoutes=_routes(raw["host_routes"])
    )


def _routes(routes: list[Json]) -> list[Json]:
    return [{"destinationCidr": each["destination"], "nextHop": each["nexthop"]} for each in routes]


def router(raw: Json, export: Export) -> Json:
    gateway = raw["external_gateway_info"]
    interfaces = [_interface(id_, export) for id_ in ROUTER.subnets(export.ports[raw["id"]])]
    return {
        "importId": raw["id"],
        **copied(RouterSpec, raw, {"name", *ROUTER_FIELDS}, ROUTER.resets),
        **fields(
            externalNetwork=gateway and export.network(gateway["network_id"]),
            interfaces=interfaces,
            routes=_routes(raw.get("routes", [])),
        ),
    }


def _interface(subnet_id: str, export: Export) -> Json:
    if subnet := export.project.get(SUBNET, subnet_id):
        return {"network": export.network(subnet["network_id"]), "subnet": {"cidr": subnet["cidr"]}}
    return {"subnetId": subnet_id}


def security_group(raw: Json, export: Export) -> Json:
    rules = sorted(raw["security_group_rules"], key=lambda rule: str(RuleKey.of(rule)))
    by_direction = {
        direction: [_rule(rule, export) for rule in rules if rule["direction"] == direction]
        for direction in ("ingress", "egress")
    }
    names = "name", "description", "stateful", "tags"
    return {
        "importId": raw["id"],
        **copied(SecurityGroupSpec, raw, names, SECURITY_GROUP.resets),
        **fields(rules=fields(**by_direction)),
    }


def _rule(raw: Json, export: Export) -> Json:
    names = (
        *("protocol", "port_range_min", "port_range_max"),
        *("remote_address_group_id", "ethertype", "description"),
    )
    prefix, group = raw["remote_ip_prefix"], raw["remote_group_id"]
    return copied(RuleSpec, raw, names) | fields(
        remoteIpPrefix=prefix and [prefix],
        remoteGroup=group and export.reference(SECURITY_GROUP, group),
    )


def port(raw: Json, export: Export) -> Json:
    config = port_config(raw, export)
    if any(each["vip_port_id"] == raw["id"] for each in export.project.all(LOAD_BALANCER)):
        # Octavia gives the port a group of its own, and deletes that with the load balancer.
        config = {
            k: v for k, v in config.items() if k not in ("securityGroups", "noSecurityGroups")
        }
    return {"importId": raw["id"]} | config | fields(floatingIP=export.floating_ip(raw["id"]))


def port_config(raw: Json, export: Export) -> Json:
    """Return the fields that a Port shares with an entry of an instance."""
    addresses = [
        # Neutron refuses a request for an address that it makes by SLAAC.
        {"subnetId": ip["subnet_id"]}
        if is_from_mac(ip["ip_address"], raw["mac_address"])
        else {"ipAddress": ip["ip_address"]}
        for ip in raw["fixed_ips"]
    ]
    pairs = [
        {"ipAddress": each["ip_address"]}
        | ({} if each["mac_address"] == raw["mac_address"] else {"macAddress": each["mac_address"]})
        for each in raw.get("allowed_address_pairs") or ()
    ]
    options = [
        {"name": each["opt_name"], "value": each["opt_value"], "ipVersion": each["ip_version"]}
        for each in raw.get("extra_dhcp_opts") or ()
    ]
    groups = [export.reference(SECURITY_GROUP, id_) for id_ in sorted(raw["security_groups"])]
    names = {"name", *PORT_FIELDS} - {"mac_address"}
    return copied(PortConfig, raw, names, {**PORT.resets, **_SECURED}) | fields(
        network=export.network(raw["network_id"]),
        fixedIps=addresses,
        noFixedIp=None if addresses else True,
        securityGroups=groups,
        noSecurityGroups=None if groups else True,
        allowedAddressPairs=pairs,
        extraDhcpOptions=options,
    )
