"""This module is the tests' own OpenStack client. It shares no code with the one under test."""

import json
import secrets
from contextlib import contextmanager

from ebbtide.sandbox.openstack.contents import DEV_SUBNET
from tests.support.cluster import Refused

_VERSIONS = {"compute": "compute 2.67", "block-storage": "volume 3.70"}
LISTS = {
    "servers": ("compute", "/servers/detail"),
    "volumes": ("block-storage", "/volumes/detail"),
    "ports": ("network", "/ports"),
    "groups": ("network", "/security-groups"),
    "floating IPs": ("network", "/floatingips"),
    "balancers": ("load-balancer", "/lbaas/loadbalancers"),
    "listeners": ("load-balancer", "/lbaas/listeners"),
    "pools": ("load-balancer", "/lbaas/pools"),
    "monitors": ("load-balancer", "/lbaas/healthmonitors"),
}
#: A test that has a ready-made network does not count these.
FOUNDATIONS = {
    "networks": ("network", "/networks"),
    "subnets": ("network", "/subnets"),
    "routers": ("network", "/routers"),
    "key pairs": ("compute", "/os-keypairs"),
    "server groups": ("compute", "/os-server-groups"),
}


class Client:
    """This sends requests whose paths start below the root of each API's version."""

    def __init__(self, session, cloud):
        #: This is the ID of the project that it has logged in to.
        self.id = ""
        self._session = session
        self._cloud = cloud
        self._token = ""

    async def log_in(self, name):
        named = {"name": name, "domain": {"id": "default"}}
        password = {"user": named | {"password": self._cloud.password}}
        identity = {"methods": ["password"], "password": password}
        body = {"auth": {"identity": identity, "scope": {"project": named}}}
        url = f"{self._cloud.root('identity')}/auth/tokens"
        async with self._session.post(url, json=body, raise_for_status=True) as reply:
            self._token = reply.headers["X-Subject-Token"]
            self.id = (await reply.json())["token"]["project"]["id"]

    async def request(self, method, service, path, body=None, /, **query):
        headers = {"X-Auth-Token": self._token, "Accept": "application/json"}
        if service in _VERSIONS:
            headers["OpenStack-API-Version"] = _VERSIONS[service]
        if (service, method) == ("image", "PATCH"):
            headers["Content-Type"] = "application/openstack-images-v2.1-json-patch"
        async with self._session.request(
            method,
            self._cloud.root(service) + path,
            params={k: str(v).lower() if isinstance(v, bool) else v for k, v in query.items()},
            headers=headers,
            **{"data" if isinstance(body, bytes) else "json": body},
        ) as reply:
            text = await reply.text()
            if not reply.ok:
                raise Refused(reply.status, f"{method} {service} {path}: {text}")
            # Some answer 202 with a sentence.
            return json.loads(text) if text and "json" in reply.content_type else None

    async def get(self, service, path, /, **query):
        try:
            return await self.request("GET", service, path, **query)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return None

    async def list(self, service, path, /, **query):
        reply = await self.request("GET", service, path, **query)
        [items] = (v for k, v in reply.items() if isinstance(v, list) and not k.endswith("links"))
        return items

    async def post(self, service, path, body=None, /, **query):
        return await self.request("POST", service, path, body, **query)

    async def put(self, service, path, body=None, /, **query):
        return await self.request("PUT", service, path, body, **query)

    async def delete(self, service, path, /, **query):
        return await self.request("DELETE", service, path, **query)

    async def create(self, service, path, kind, /, **fields):
        """Create a resource, and return its ID."""
        return (await self.post(service, path, {kind: fields}))[kind]["id"]

    async def publish_image(self, name, **fields):
        body = {"name": name, "disk_format": "raw", "container_format": "bare"}
        image = await self.post("image", "/images", body | {"visibility": "private"} | fields)
        await self.put("image", f"/images/{image['id']}/file", bytes(1024))
        return image["id"]


class Project(Client):
    """This is a test's own project, as its only member sees it."""

    def __init__(self, session, cloud, wire):
        super().__init__(session, cloud)
        self.name = f"test-{secrets.token_hex(4)}"
        self.wire = wire
        self.admin = Client(session, cloud)
        self.clouds = {"clouds": {"openstack": cloud.entry(self.name)}}
        auth = self.clouds["clouds"]["openstack"]["auth"]
        auth["auth_url"] = wire.divert(auth["auth_url"])
        self.user_id = self.network_id = self.subnet_id = ""

    async def set_up(self):
        await self.admin.log_in("admin")
        await self._register()
        await self.log_in(self.name)

    async def add_network(self):
        self.network_id = await self.create("network", "/networks", "network", name="dev-network")
        self.subnet_id = await self.create(
            "network", "/subnets", "subnet", network_id=self.network_id, **DEV_SUBNET
        )

    async def add_router(self):
        """Connect the network to the outside. This takes seconds, and only floating IPs need it."""
        [public] = await self.list("network", "/networks", name="public")
        gateway = {"network_id": public["id"]}
        router = await self.create("network", "/routers", "router", external_gateway_info=gateway)
        interface = {"subnet_id": self.subnet_id}
        await self.put("network", f"/routers/{router}/add_router_interface", interface)

    async def add_flavor(self, **fields):
        """Add a flavor that only this project sees, and return its name."""
        name, private = f"flavor-{secrets.token_hex(4)}", {"os-flavor-access:is_public": False}
        fields = {"vcpus": 1, "ram": 1024, "disk": 10} | private | fields
        id_ = await self.admin.create("compute", "/flavors", "flavor", name=name, **fields)
        access = {"addTenantAccess": {"tenant": self.id}}
        await self.admin.post("compute", f"/flavors/{id_}/action", access)
        return name

    async def boot(self, name, *, flavor="d1.ram1cpu1", **fields):
        """Create a server as another tool would, by default with no network. Return its ID."""
        flavors = await self.list("compute", "/flavors")
        [image] = await self.list("image", "/images", name="Ubuntu-Server-24.04-LTS-20260101")
        fields |= {"flavorRef": next(each["id"] for each in flavors if each["name"] == flavor)}
        fields = {"name": name, "imageRef": image["id"], "networks": "none"} | fields
        return await self.create("compute", "/servers", "server", **fields)

    @contextmanager
    def unreachable_amphora(self, balancer_id):
        """Make Octavia fail to push any configuration to this balancer during the block."""
        (switch := self._cloud.data / f"unreachable-{balancer_id}").touch()
        yield
        switch.unlink()

    async def all(self, what):
        """List one sort of resource, without what Neutron and Octavia make for themselves."""
        found = [raw.get("keypair", raw) for raw in await self.list(*(LISTS | FOUNDATIONS)[what])]
        found = [
            raw
            for raw in found
            if raw.get("tenant_id", self.id) == self.id
            and "DELETED" not in (raw.get("status"), raw.get("provisioning_status"))
            and not raw.get("device_owner", "").startswith(("network:", "Octavia"))
            and not (what == "groups" and raw["name"] == "default")
        ]
        return sorted(found, key=lambda raw: raw.get("name") or "")

    async def members(self):
        """Return the address and port of each member, in one list for each pool."""
        found = []
        for pool in await self.all("pools"):
            members = await self.list("load-balancer", f"/lbaas/pools/{pool['id']}/members")
            found.append(sorted((each["address"], each["protocol_port"]) for each in members))
        return found

    async def attached_subnets(self, router):
        """Return the CIDRs of the subnets on which a router has an interface."""
        ports = await self.list("network", "/ports", device_id=router["id"])
        ids = {ip["subnet_id"] for port in ports for ip in port["fixed_ips"]}
        return sorted(raw["cidr"] for raw in await self.all("subnets") if raw["id"] in ids)

    async def images(self):
        """Return the project's own images, hidden or not."""
        lists = [
            await self.list("image", "/images", owner=self.id, os_hidden=h) for h in (True, False)
        ]
        return list({image["id"]: image for each in lists for image in each}.values())

    async def image_states(self):
        return [image["status"] for image in await self.images()]

    async def _register(self):
        admin, named = self.admin, {"name": self.name, "domain_id": "default"}
        project = await admin.create("identity", "/projects", "project", **named)
        password = self._cloud.password
        self.user_id = await admin.create("identity", "/users", "user", password=password, **named)
        [role] = await admin.list("identity", "/roles", name="member")
        await admin.put("identity", f"/projects/{project}/users/{self.user_id}/roles/{role['id']}")
