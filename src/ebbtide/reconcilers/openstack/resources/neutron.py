"""This module describes Neutron's security groups, ports and floating IPs."""

from ebbtide.reconcilers.openstack.resources.base import CloudRequest, ResourceType
from ebbtide.watchers.resources import Json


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


class FloatingIps(ResourceType):
    name = "floating IP"
    path = "/floatingips"
    field = "floatingip"
    immutable = ("floating_network_id", "floating_ip_address")

    def describe(self, raw: Json) -> str:
        return f"the floating IP {raw.get('floating_ip_address', '')}".rstrip()


SECURITY_GROUP, PORT, FLOATING_IP = SecurityGroups(), Ports(), FloatingIps()
