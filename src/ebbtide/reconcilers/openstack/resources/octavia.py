"""Load balancers and their parts. A write to any part makes the whole balancer busy."""

from collections.abc import Iterator

from ebbtide.reconcilers.openstack.resources.base import Request, Type
from ebbtide.reconcilers.openstack.resources.markers import Mark, tag_of
from ebbtide.watchers.resources import Json


class InTags(Type):
    service = "load-balancer"
    is_slow = True

    def owner_query(self, project: str, owner: str) -> Json:
        return {"project_id": project, "tags": tag_of(owner)}

    def marked(self, wanted: Json, mark: Mark) -> Json:
        return wanted | {"tags": sorted({*wanted.get("tags", ()), tag_of(mark.owner), str(mark)})}

    def mark_of(self, raw: Json) -> Mark | None:
        return next(filter(None, map(Mark.read, raw.get("tags") or ())), None)

    def is_gone(self, raw: Json) -> bool:
        return bool(raw["provisioning_status"] == "DELETED")

    def busy(self, raw: Json) -> str | None:
        status: str = raw["provisioning_status"]
        return status if status.startswith("PENDING") else None

    def fault(self, raw: Json) -> str | None:
        return "Octavia reports ERROR" if raw["provisioning_status"] == "ERROR" else None

    def creation(self, wanted: Json) -> Request:
        return self._creating({self.field: wanted})

    def changes(self, wanted: Json, raw: Json) -> Iterator[Request]:
        return self._putting(wanted, raw)

    def repetition(self, wanted: Json, raw: Json) -> Request:
        """Return an update even if nothing differs, so that Octavia configures it again."""
        fields = {"name": wanted["name"]} | self._differing(wanted, raw)
        return self.request("update", "PUT", raw, body={self.field: fields})


class LoadBalancers(InTags):
    name = "load balancer"
    path = "/lbaas/loadbalancers"
    field = "loadbalancer"
    fixed = (
        *("vip_address", "vip_network_id", "vip_subnet_id", "vip_port_id"),
        *("provider", "flavor_id", "availability_zone"),
    )
    resets = {
        "description": "",
        "admin_state_up": True,
        "vip_qos_policy_id": None,
        "vip_sg_ids": [],
    }

    def deletion(self, raw: Json) -> Request:
        return super().deletion(raw)._replace(path=f"{self.url(raw)}?cascade=true")


class Listeners(InTags):
    name = "listener"
    path = "/lbaas/listeners"
    field = "listener"
    fixed = ("protocol", "protocol_port")
    exact = ("insert_headers",)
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


class Pools(InTags):
    name = "pool"
    path = "/lbaas/pools"
    field = "pool"
    fixed = ("protocol",)
    resets = {
        "description": "",
        "admin_state_up": True,
        "session_persistence": None,
        "tls_enabled": False,
        "tls_container_ref": None,
        "ca_tls_container_ref": None,
        "crl_container_ref": None,
    }


class HealthMonitors(InTags):
    name = "health monitor"
    path = "/lbaas/healthmonitors"
    field = "healthmonitor"
    fixed = ("type",)


LOAD_BALANCER, LISTENER, POOL, HEALTH_MONITOR = (
    LoadBalancers(),
    Listeners(),
    Pools(),
    HealthMonitors(),
)
