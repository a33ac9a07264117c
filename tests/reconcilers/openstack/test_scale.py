"""These tests cover what many objects in a project cost, and that sharing lists loses nothing."""

import asyncio

import pytest

from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.openstack.engine import reader
from ebbtide.reconcilers.openstack.resources.markers import MarkerLine, owner_of, slot_of, tag_of
from tests.support.openstack.team import ADOPT, NETWORK, POWER, SMALL
from tests.support.openstack.wire import calls, error
from tests.support.servers.proxy import before, drop_reply

pytestmark = pytest.mark.slow

SPECS = {"Port": NETWORK, "SecurityGroup": {}, "Volume": {"size": 1, "deletionPolicy": "Delete"}}
PATHS = {"Port": "/ports", "SecurityGroup": "/security-groups", "Volume": "/volumes"}


@pytest.fixture(autouse=True)
def few_resources_make_a_large_project(monkeypatch):
    """A project is then large once it has two more of a type than an object has resources."""
    monkeypatch.setattr(reader, "ITEMS_PER_RESOURCE", 1)


async def create_all(tenant, objects):
    await tenant.cluster.create(*objects)
    for obj in objects:
        await tenant.becomes(obj)


async def until_each_was_reconciled(tenant, objects):
    """Count from the operator's start. A reconcile that was turned away does not count."""
    for plural in {obj["kind"].lower() + "s" for obj in objects}:
        count = sum(obj["kind"].lower() + "s" == plural for obj in objects)
        labels = {"controller": f"openstack-{plural}", "result": "requeue_after"}

        async def is_done(count=count, labels=labels):
            return (
                await tenant.operator.metric("controller_runtime_reconcile_total", **labels)
                >= count
            )

        await tenant.eventually(is_done)


def secret_reads(proxy):
    return len(
        proxy.seen(lambda c: (c.method, c.plural, c.name) == ("GET", "secrets", "openstack"))
    )


async def test_reads_grow_linearly_with_the_number_of_objects(tenant, proxy):
    objects = []
    await tenant.start()
    for size in 4, 8:
        more = [
            tenant.manifest(kind, f"n{number}", **spec)
            for kind, spec in SPECS.items()
            for number in range(size - 4, size)
        ]
        await create_all(tenant, more)
        objects += more
        await tenant.operator.stop()
        tenant.wire.calls.clear()
        proxy.calls.clear()
        await tenant.start()
        await until_each_was_reconciled(tenant, objects)
        for path in PATHS.values():
            reads = tenant.wire.seen(calls("GET", f"{path}.*"))
            # One list has everything, with the default group. Then each object reads its own.
            assert size <= len(reads) <= size + 1
            assert size <= sum(call.items for call in reads) <= 2 * size + 1
        # An object reads it once to learn the host, and once more if it had to wait in line.
        # A busy machine adds a few retries.
        assert secret_reads(proxy) <= 3 * len(objects)

    tenant.wire.calls.clear()
    for obj in objects:
        await tenant.cluster.delete(obj)
    await tenant.until_gone(*objects)
    assert await tenant.resource_counts() == {}
    for path in PATHS.values():
        assert max(call.items for call in tenant.wire.seen(calls("GET", f"{path}.*"))) == 1


async def test_a_wake_up_goes_ahead_of_waiting_resyncs(tenant, proxy):
    empty = {"sharedConfig": SMALL, "instanceConfig": [], "sleep": "Stop"}
    sets = [tenant.manifest("InstanceSet", f"n{number:02}", **empty) for number in range(20)]
    await tenant.start()
    await create_all(tenant, sets)
    await tenant.operator.stop()

    gate, listing = asyncio.Event(), calls("GET", "/servers/detail")
    tenant.wire.calls.clear()
    proxy.calls.clear()
    tenant.wire.inject(before(lambda _: gate.wait()), when=listing)
    await tenant.start()

    def turned_away():
        labels = {"controller": "openstack-instancesets", "result": "requeue"}
        return tenant.operator.metric("controller_runtime_reconcile_total", **labels)

    def tag(obj):
        return tag_of(
            owner_of(Marker("test", "InstanceSet", tenant.ns, obj["metadata"]["name"], ""))
        )

    def openstack_resource():
        return [call.query["tags"] for call in tenant.wire.seen(listing)]

    await tenant.eventually(lambda: len(openstack_resource()), 4)
    await tenant.eventually(turned_away, 16)
    last = [obj for obj in sets if tag(obj) not in openstack_resource()][-1]
    await tenant.annotate(last, POWER, "awake")
    await tenant.eventually(turned_away, 17)
    gate.set()
    await until_each_was_reconciled(tenant, sets)
    assert openstack_resource().index(tag(last)) < 10  # It is among the four that are let in next.


@pytest.mark.parametrize("kind", SPECS)
async def test_a_large_project_hides_no_lost_reply_previous_owner_or_duplicate(
    tenant, project, kind
):
    path, spec, field = PATHS[kind], SPECS[kind], PATHS[kind][1:-1].replace("-", "_")
    service = "block-storage" if kind == "Volume" else "network"
    what = {"Port": "ports", "SecurityGroup": "groups", "Volume": "volumes"}[kind]

    async def plant(name, mark=""):
        fields = {
            "Port": {"network_id": project.network_id, "description": mark},
            "SecurityGroup": {"description": mark},
            "Volume": {"size": 1, "metadata": {"ebbtide.io:marker": mark}},
        }[kind]
        return await project.create(service, path, field, name=name, **fields)

    def mark(name, uid):
        owner = owner_of(Marker("test", kind, tenant.ns, name, ""))
        return str(MarkerLine(owner, uid, slot_of(field.replace("_", " "), "")))

    async def count(name):
        return [raw["name"] for raw in await tenant.all(what)].count(name)

    for _ in range(3):
        await plant("foreign")
    await tenant.start()
    first = await tenant.create(kind, "first", **spec)

    # Another process has made it since the project was listed.
    await plant("theirs", mark("theirs", "another-uid"))
    theirs = await tenant.create(kind, "theirs", wait="AdoptionRequired", **spec)
    await tenant.annotate(theirs, ADOPT, "true")
    await tenant.becomes(theirs)
    assert await count("theirs") == 1

    # This process made it, under a name that the next object does not ask for.
    await tenant.delete(
        await tenant.create(kind, "kept", name="old", **spec | {"deletionPolicy": "Retain"})
    )
    await tenant.create(kind, "kept", wait="AdoptionRequired", **spec)

    # The reply is lost, and the name changes before the next reconcile.
    async def lose(call, forward):
        await drop_reply(call, forward)
        await tenant.cluster.patch(tenant.manifest(kind, "lost"), spec={"name": "found"})

    tenant.wire.inject(lose, when=calls("POST", path), times=1)
    lost = await tenant.create(kind, "lost", **spec)
    await tenant.eventually(lambda: count("found"), 1)
    await tenant.becomes(lost)
    assert await count("lost") == 0

    # A creation times out, and lands after its repeat.
    tenant.wire.inject(error(504), when=calls("POST", path), times=1)
    late = await tenant.create(kind, "late", **spec)
    await plant("late", mark("late", (await tenant.cluster.get(late))["metadata"]["uid"]))
    await tenant.reconcile_now(late)
    await tenant.eventually(lambda: count("late"), 1)

    # The same, but it was an earlier process that asked.
    await plant("first", mark("first", (await tenant.cluster.get(first))["metadata"]["uid"]))
    await tenant.delete(first)
    await tenant.eventually(lambda: count("first"), 0)


async def test_a_set_in_a_large_project_reads_only_its_own(tenant, project):
    await project.add_router()
    foreign = [{"network_id": project.network_id}] * 6
    await project.post("network", "/ports", {"ports": foreign})
    for _ in range(6):
        await project.create("block-storage", "/volumes", "volume", size=1)
    boot = {"image": {"name": SMALL["imageName"]}, "volumeSize": 10, "deleteOnTermination": True}
    await tenant.start()
    instances = await tenant.instances(
        "a", imageName=None, blockDevices=[boot], dataVolumesConfig=[{"size": 1}], floatingIP={}
    )
    tenant.wire.calls.clear()
    await tenant.edit(instances, sharedConfig={"blockDevices": [boot | {"volumeSize": 11}]})
    reads = tenant.wire.seen(calls("GET", "/(ports|volumes).*"))
    assert max(call.items for call in reads) == 1
    attached = [raw["size"] for raw in await tenant.all("volumes") if raw["attachments"]]
    assert sorted(attached) == [1, 11]
    (status,) = await tenant.cluster.status(instances, "instances")
    assert (len(status["ports"]), len(status["volumes"])) == (1, 2)
    await tenant.delete(instances)
    assert await tenant.resource_counts() == {"ports": 6, "volumes": 7}
