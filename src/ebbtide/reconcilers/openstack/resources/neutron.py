"""This module describes Neutron's networks, routers, security groups, ports and floating IPs."""

import ipaddress
from collections.abc import Iterable, Iterator

from ebbtide.reconcilers.openstack.resources.base import CloudRequest, ResourceType, covers
from ebbtide.watchers.resources import Json

#: Neutron gives these owners to the ports that join a router to a subnet.
ROUTER_INTERFACES = (
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
)
#: Neutron makes these ports for DHCP and metadata, and deletes them with their network.
SERVICE_PORTS = ("network:dhcp", "network:distributed")


class Networks(ResourceType):
    name = "network"
    path = "/networks"
    field = "network"
    resets = {"admin_state_up": True, "qos_policy_id": None, "dns_domain": ""}


class Subnets(ResourceType):
    name = "subnet"
    path = "/subnets"
    field = "subnet"
    lost_if_replaced = "every address in it"
    immutable = (
        *("network_id", "cidr", "ip_version", "subnetpool_id"),
        *("ipv6_address_mode", "ipv6_ra_mode"),
    )
    exact = ("dns_nameservers",)
    resets = {"enable_dhcp": True, "dns_nameservers": [], "host_routes": []}
    placeholder = {"cidr": "", "gateway_ip": None}

    def describe(self, raw: Json) -> str:
        return f"the subnet {raw.get('cidr') or raw['name']}"

    def assigns_addresses(self, raw: Json) -> bool:
        """Return whether every port of the subnet's network gets an address in it, by SLAAC."""
        modes = {raw["ipv6_address_mode"], raw["ipv6_ra_mode"]}
        return not modes.isdisjoint(["slaac", "dhcpv6-stateless"])

    def takes_router(self, raw: Json) -> bool:
        """Return whether Neutron lets a router have an interface on the subnet."""
        # An address mode alone says that a router outside OpenStack sends the advertisements.
        has_other_router = raw["ipv6_address_mode"] and not raw["ipv6_ra_mode"]
        return bool(raw["gateway_ip"]) and not has_other_router


class Routers(ResourceType):
    name = "router"
    path = "/routers"
    field = "router"
    resets = {"admin_state_up": True, "external_gateway_info": None}

    def subnets(self, ports: Iterable[Json]) -> list[str]:
        """Return the IDs of the subnets on which a router with these ports has an interface."""
        interfaces = (port for port in ports if port["device_owner"] in ROUTER_INTERFACES)
        return sorted(ip["subnet_id"] for port in interfaces for ip in port["fixed_ips"])

    def routes(self, raw: Json, routes: list[Json]) -> Iterator[CloudRequest]:
        """Yield the request that gives the router exactly these static routes, if it needs one."""
        if not covers(routes, raw["routes"]):
            yield self.request("set the routes of", "PUT", raw, body={"router": {"routes": routes}})

    def attachment(self, raw: Json, subnet: str) -> CloudRequest:
        verb, body = f"attach the subnet {subnet} to", {"subnet_id": subnet}
        return self.request(verb, "PUT", raw, "add_router_interface", body=body)

    def detachment(self, raw: Json, subnet: str) -> CloudRequest:
        verb, body = f"detach the subnet {subnet} from", {"subnet_id": subnet}
        return self.request(verb, "PUT", raw, "remove_router_interface", body=body)

    def explain(self, request: CloudRequest, raw: Json) -> str | None:
        is_interface = request.path.endswith("_router_interface")
        return request.purpose if is_interface else super().explain(request, raw)


class SecurityGroups(ResourceType):
    name = "security group"
    path = "/security-groups"
    field = "security_group"
    resets = {"stateful": True}


class Ports(ResourceType):
    name = "port"
    path = "/ports"
    field = "port"
    immutable = ("network_id", "mac_address")
    resets = {
        "admin_state_up": True,
        "allowed_address_pairs": [],
        "extra_dhcp_opts": [],
        "qos_policy_id": None,
    }
    placeholder = {"device_owner": "", "fixed_ips": []}

    def import_obstacle(self, raw: Json) -> str | None:
        is_internal = raw["device_owner"].startswith(("network:", "Octavia"))
        return f"it belongs to {raw['device_owner']}" if is_internal else None

    def disrupts(self, request: CloudRequest) -> bool:
        return "fixed_ips" in (request.body or {}).get(self.field, ())

    def users(self, raw: Json) -> list[str]:
        return (
            [raw["device_id"]]
            if raw["device_owner"].startswith("compute:") and raw["device_id"]
            else []
        )

    def _differing_fields(self, wanted: Json, raw: Json) -> Json:
        differing = super()._differing_fields(wanted, raw)
        # Neutron adds a SLAAC address to those that were asked for, and no update removes it.
        if "fixed_ips" in differing and covers(wanted["fixed_ips"], _asked_for(wanted, raw)):
            del differing["fixed_ips"]
        if "extra_dhcp_opts" in differing:  # Neutron merges these, and drops one that has no value.
            kept = {(o["opt_name"], o.get("ip_version", 4)) for o in differing["extra_dhcp_opts"]}
            dropped = [
                o for o in raw["extra_dhcp_opts"] if (o["opt_name"], o["ip_version"]) not in kept
            ]
            differing["extra_dhcp_opts"] = [
                *differing["extra_dhcp_opts"],
                *(o | {"opt_value": None} for o in dropped),
            ]
        return differing


def _asked_for(wanted: Json, port: Json) -> list[Json]:
    """Return a port's addresses, without those from SLAAC that the spec does not mention."""
    return [
        ip
        for ip in port["fixed_ips"]
        if not is_from_mac(ip["ip_address"], port["mac_address"])
        or any(covers(each, ip) for each in wanted["fixed_ips"])
    ]


def is_from_mac(address: str, mac: str) -> bool:
    """Return whether an address ends in the EUI-64 form of a MAC address, as one by SLAAC does."""
    octets = bytes.fromhex(mac.replace(":", ""))
    suffix = bytes([octets[0] ^ 2, *octets[1:3], 0xFF, 0xFE, *octets[3:]])
    return ipaddress.ip_address(address).packed.endswith(suffix)


class FloatingIps(ResourceType):
    name = "floating IP"
    path = "/floatingips"
    field = "floatingip"
    immutable = ("floating_network_id", "floating_ip_address")

    def describe(self, raw: Json) -> str:
        return f"the floating IP {raw.get('floating_ip_address', '')}".rstrip()


NETWORK, SUBNET, ROUTER = Networks(), Subnets(), Routers()
SECURITY_GROUP, PORT, FLOATING_IP = SecurityGroups(), Ports(), FloatingIps()
