"""This module populates a new cloud with what its services need and what the examples name."""

from ebbtide.sandbox.openstack.client import SetupClient
from ebbtide.sandbox.openstack.cloud import REGION, SERVICES, SandboxCloud

IMAGE = "Ubuntu-Server-24.04-LTS-20260101"

#: This subnet never hands out 10.0.0.100, because the examples give it to a load balancer.
DEV_SUBNET = {
    "name": "dev-subnet",
    "ip_version": 4,
    "cidr": "10.0.0.0/24",
    "allocation_pools": [
        {"start": "10.0.0.2", "end": "10.0.0.99"},
        {"start": "10.0.0.101", "end": "10.0.0.254"},
    ],
}


def publish_catalog(cloud: SandboxCloud, admin: SetupClient) -> None:
    """Replace Keystone's catalog, because the services get other ports on each start."""
    for stale in admin.call("GET", "identity", "/services")["services"]:
        admin.call("DELETE", "identity", f"/services/{stale['id']}")
    for kind, service in SERVICES.items():
        entry = admin.create("identity", "/services", "service", type=kind, name=service.program)
        where = {"service_id": entry, "region_id": REGION, "url": cloud.endpoint(kind)}
        for interface in "public", "internal":
            admin.create("identity", "/endpoints", "endpoint", interface=interface, **where)


def add_users(cloud: SandboxCloud, admin: SetupClient) -> None:
    """Create the users `service` and `demo`, each with a project of the same name."""
    roles = {role["name"]: role["id"] for role in admin.call("GET", "identity", "/roles")["roles"]}
    for name, granted in ("service", ["admin", "service"]), ("demo", ["member"]):
        named = {"name": name, "domain_id": "default"}
        project = admin.create("identity", "/projects", "project", **named)
        user = admin.create("identity", "/users", "user", password=cloud.password, **named)
        for role in granted:
            admin.call("PUT", "identity", f"/projects/{project}/users/{user}/roles/{roles[role]}")


def add_networks(service: SetupClient, demo: SetupClient) -> None:
    """Create the networks `public` and `amphora`, and the demo project's network and router."""
    _add_default_rules(service)
    unlimited = dict.fromkeys(("port", "security_group", "security_group_rule"), -1)
    service.call("PUT", "network", f"/quotas/{service.project}", {"quota": unlimited})
    external = {
        "router:external": True,
        "provider:network_type": "flat",
        "provider:physical_network": "public",
    }
    # These addresses are reserved for benchmarks. The ranges for documentation are too small for
    # a run of the tests.
    public = _add_network(service, "public", "198.18.0.0/16", **external)
    _add_network(service, "amphora", "198.19.0.0/16")

    network = demo.create("network", "/networks", "network", name="dev-network")
    subnet = demo.create("network", "/subnets", "subnet", network_id=network, **DEV_SUBNET)
    gateway = {"network_id": public}
    router = demo.create("network", "/routers", "router", name="dev", external_gateway_info=gateway)
    demo.call("PUT", "network", f"/routers/{router}/add_router_interface", {"subnet_id": subnet})


def amphora_network(service: SetupClient) -> str:
    """Return the ID of the network on which Octavia starts the servers of load balancers."""
    path = f"/networks?name=amphora&project_id={service.project}"
    return str(service.call("GET", "network", path)["networks"][0]["id"])


def add_images(service: SetupClient) -> None:
    for fields in {"name": IMAGE, "visibility": "public"}, {"name": "amphora", "tags": ["amphora"]}:
        body = {"disk_format": "raw", "container_format": "bare", **fields}
        image = service.call("POST", "image", "/images", body)["id"]
        service.call("PUT", "image", f"/images/{image}/file", bytes(1024))


def add_volume_types(service: SetupClient) -> None:
    for name in "ceph-ssd", "ceph-hdd":
        service.create("block-storage", "/types", "volume_type", name=name)


def add_flavors(service: SetupClient) -> None:
    def add(name: str, size: int, **fields: object) -> str:
        sizes = {"vcpus": size, "ram": size * 1024, "disk": 10}
        return service.create("compute", "/flavors", "flavor", name=name, **sizes, **fields)

    add("d1.ram1cpu1", 1)
    add("d1.ram2cpu2", 2)
    unavailable_trait = {"extra_specs": {"trait:HW_CPU_X86_AVX512F": "required"}}
    service.call(
        "POST", "compute", f"/flavors/{add('d1.impossible', 1)}/os-extra_specs", unavailable_trait
    )

    # Each load balancer is a server of the service project.
    add("amphora", 1, id="amphora", **{"os-flavor-access:is_public": False})
    access = {"addTenantAccess": {"tenant": service.project}}
    service.call("POST", "compute", "/flavors/amphora/action", access)
    unlimited = dict.fromkeys(("instances", "cores", "ram"), -1)
    service.call("PUT", "compute", f"/os-quota-sets/{service.project}", {"quota_set": unlimited})


def _add_network(client: SetupClient, name: str, cidr: str, **fields: object) -> str:
    network = client.create("network", "/networks", "network", name=name, **fields)
    client.create("network", "/subnets", "subnet", network_id=network, ip_version=4, cidr=cidr)
    return network


def _add_default_rules(service: SetupClient) -> None:
    """Create the default security group rules, as Neutron's migrations would have done.

    Without them, a new security group has no egress rules.
    """
    egress = {"direction": "egress", "used_in_non_default_sg": True}
    ingress = {"direction": "ingress", "used_in_non_default_sg": False, "remote_group_id": "PARENT"}
    path, kind = "/default-security-group-rules", "default_security_group_rule"
    for rule in egress, ingress:
        for family in "IPv4", "IPv6":
            service.create("network", path, kind, ethertype=family, used_in_default_sg=True, **rule)
