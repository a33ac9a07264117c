"""This module describes Octavia's load balancers and their parts.

A write to any part makes the whole load balancer busy.
"""

from collections.abc import Iterator

from ebbtide.reconcilers.openstack.resources.base import CloudRequest, ResourceType, differences
from ebbtide.reconcilers.openstack.resources.markers import MarkerLine, is_own_tag, tag_of
from ebbtide.watchers.resources import Json


class MarkedInTags(ResourceType):
    """This type of resource carries its marker as a tag."""

    service = "load-balancer"
    marked_field = "tags"
    is_asynchronous = True

    def owner_query(self, project: str, owner: str) -> Json:
        return {"project_id": project, "tags": tag_of(owner)}

    def with_marker(self, wanted: Json, marker: MarkerLine) -> Json:
        return wanted | {
            "tags": sorted({*wanted.get("tags", ()), tag_of(marker.owner), str(marker)})
        }

    def marker_of(self, raw: Json) -> MarkerLine | None:
        return next(filter(None, map(MarkerLine.read, raw.get("tags") or ())), None)

    def without_marker(self, raw: Json) -> Json:
        return raw | {"tags": [tag for tag in raw.get("tags") or () if not is_own_tag(tag)]}

    def is_gone(self, raw: Json) -> bool:
        return bool(raw["provisioning_status"] == "DELETED")

    def busy(self, raw: Json) -> str | None:
        status: str = raw["provisioning_status"]
        return status if status.startswith("PENDING") else None

    def fault(self, raw: Json) -> str | None:
        return "Octavia reports ERROR" if raw["provisioning_status"] == "ERROR" else None

    def creation(self, wanted: Json) -> CloudRequest:
        return self._create_request({self.field: wanted})

    def changes(self, wanted: Json, raw: Json) -> Iterator[CloudRequest]:
        return self._update_requests(wanted, raw)

    def forced_update(self, wanted: Json, raw: Json) -> CloudRequest:
        """Return an update even if nothing differs, so that Octavia configures it again."""
        fields = {"name": wanted["name"]} | self._differing_fields(wanted, raw)
        return self.request("update", "PUT", raw, body={self.field: fields})


class LoadBalancers(MarkedInTags):
    name = "load balancer"
    path = "/lbaas/loadbalancers"
    field = "loadbalancer"
    immutable = (
        *("vip_address", "vip_network_id", "vip_subnet_id", "vip_port_id"),
        *("provider", "flavor_id", "availability_zone"),
    )
    resets = {
        "description": "",
        "admin_state_up": True,
        "vip_qos_policy_id": None,
        "vip_sg_ids": [],
    }

    def deletion(self, raw: Json) -> CloudRequest:
        return super().deletion(raw)._replace(path=f"{self.url(raw)}?cascade=true")


class Listeners(MarkedInTags):
    name = "listener"
    path = "/lbaas/listeners"
    field = "listener"
    immutable = ("protocol", "protocol_port")
    exact = ("insert_headers",)
    placeholder = {"default_pool_id": None}
    resets = {
        "description": "",
        "admin_state_up": True,
        "connection_limit": -1,
        "allowed_cidrs": None,
        "insert_headers": {},
        "sni_container_refs": [],
        "client_authentication": "NONE",
        "client_ca_tls_container_ref": None,
        "client_crl_container_ref": None,
        "hsts_max_age": None,
    }


class Pools(MarkedInTags):
    name = "pool"
    path = "/lbaas/pools"
    field = "pool"
    immutable = ("protocol",)
    resets = {
        "description": "",
        "admin_state_up": True,
        "session_persistence": None,
        "tls_enabled": False,
        "tls_container_ref": None,
        "ca_tls_container_ref": None,
        "crl_container_ref": None,
    }

    def explain(self, request: CloudRequest, raw: Json) -> str | None:
        if request.path.endswith("/members"):
            return f"{request.purpose}: {_member_changes(raw['members'], request.body or {})}"
        return super().explain(request, raw)


def _member_changes(present: list[Json], body: Json) -> str:
    """Say which members a batch update adds, changes and removes."""
    old, new = ({endpoint(each): each for each in side} for side in (present, body["members"]))
    changes = [f"add {key}" for key in new.keys() - old.keys()]
    changes += [f"remove {key}" for key in old.keys() - new.keys()]
    for key in old.keys() & new.keys():
        for name, value in new[key].items():
            changes += differences(f"{name} of {key}", old[key].get(name), value)
    return ", ".join(sorted(changes))


def endpoint(member: Json) -> str:
    return f"{member['address']}:{member['protocol_port']}"


class HealthMonitors(MarkedInTags):
    name = "health monitor"
    path = "/lbaas/healthmonitors"
    field = "healthmonitor"
    immutable = ("type",)


LOAD_BALANCER, LISTENER, POOL, HEALTH_MONITOR = (
    LoadBalancers(),
    Listeners(),
    Pools(),
    HealthMonitors(),
)
