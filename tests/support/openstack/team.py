"""This module drives one namespace, and inspects the OpenStack project behind it."""

from pathlib import Path

import yaml
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.support import team
from tests.support.openstack.project import FOUNDATIONS, LISTS
from tests.support.openstack.wire import writes

EXAMPLES = Path(__file__).parents[3] / "examples"
EXAMPLE = EXAMPLES / "openstack.yaml"
ADOPT = "ebbtide.io/adopt"
POWER = "ebbtide.io/power"
RECONCILE_AT = "ebbtide.io/reconcile-at"

NETWORK = {"network": {"name": "dev-network"}}
#: This is the quickest server that the sandbox makes.
SMALL = {
    "flavorName": "d1.ram1cpu1",
    "imageName": "Ubuntu-Server-24.04-LTS-20260101",
    "portConfig": [NETWORK],
}


def named(*names):
    return [{"name": name} for name in names]


def public_key(seed=0):
    key = Ed25519PrivateKey.from_private_bytes(bytes([seed]) * 32).public_key()
    return key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


def example(namespace, file="openstack.yaml"):
    documents = list(yaml.safe_load_all((EXAMPLES / file).read_text()))
    for document in documents:
        document["metadata"]["namespace"] = namespace
    return documents


class Team(team.Team):
    area = "openstack"
    # Each poll takes CPU from the very work that it waits for, so a shorter period is no quicker.
    flags = (
        ("cluster_name", "test"),
        ("openstack_poll_period", "700ms"),
        ("openstack_timeout", "2m"),
    )

    def __init__(self, cluster, namespace, start, project):
        super().__init__(cluster, namespace, start, patience=300)
        self.project, self.wire = project, project.wire

    async def instances(self, *names, wait="Ready", annotations=None, spec=None, **shared):
        config = {name: value for name, value in (SMALL | shared).items() if value is not None}
        fields = {"sharedConfig": config, "instanceConfig": named(*names), **(spec or {})}
        return await self.create("InstanceSet", wait=wait, annotations=annotations, **fields)

    async def reconcile_now(self, obj):
        """Ask for a reconcile, and wait until one has ended since."""
        self._requests = getattr(self, "_requests", 0) + 1
        before = await self.passes(obj)
        await self.annotate(obj, RECONCILE_AT, str(self._requests))

        async def has_reconciled():
            return await self.passes(obj) > before

        await self.eventually(has_reconciled)

    async def until_gone(self, *objects):
        """Wait for deleted objects in Kubernetes, which costs far less than polling the cloud."""
        for obj in objects:
            await self.eventually(lambda obj=obj: self.cluster.get(obj), None)

    async def set_power(self, obj, request):
        """Set the power annotation, and wait for its echo."""
        await self.annotate(obj, POWER, request)
        await self.eventually(lambda: self.cluster.status(obj, "power"), request)

    async def all(self, what):
        return await self.project.all(what)

    async def one(self, what):
        (raw,) = await self.all(what)
        return raw

    async def count(self, what):
        return len(await self.all(what))

    async def resource_counts(self, *, foundations=False):
        sorts = LISTS | FOUNDATIONS if foundations else LISTS
        return {what: len(found) for what in sorts if (found := await self.all(what))}

    async def lose_status(self, obj):
        stored = await self.cluster.get(obj)
        await self.cluster.patch_status(obj, **dict.fromkeys(stored["status"]))

    async def states(self):
        return [s["OS-EXT-STS:task_state"] or s["status"] for s in await self.all("servers")]

    def watch_outages(self):
        """Return a list that records how many servers run just after each write to one."""
        running = []

        async def count(call, forward):
            reply = await forward()
            running.append((await self.states()).count("ACTIVE"))
            return reply

        self.wire.inject(count, when=lambda call: call.service == "compute" and writes(call))
        return running

    async def members(self):
        return await self.project.members()

    async def act(self, server, action):
        await self.project.post("compute", f"/servers/{server['id']}/action", {action: None})

    def actions(self):
        return [next(iter(call.body)) for call in self.wire.calls if call.path.endswith("/action")]
