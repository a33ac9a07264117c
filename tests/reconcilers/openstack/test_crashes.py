"""These tests kill the operator after its writes, and check that it still finishes its work.

By default it dies after each write to the cloud. `--every-crash-point` adds writes to Kubernetes.
"""

import pytest

from tests.support.openstack.team import SMALL, named, public_key
from tests.support.openstack.wire import calls, rewrite, writes
from tests.support.reaper import Reaper

pytestmark = pytest.mark.slow


def everything(tenant):
    """Return objects that have one resource of every type."""
    ours = {"ref": "main"}
    subnets = [{"cidr": "10.50.0.0/24"}, {"cidr": "fd00:50::/64"}]
    route = {"destinationCidr": "192.0.2.0/24", "nextHop": "10.50.0.9"}
    shared = SMALL | {
        "securityGroups": [{"ref": "main"}],
        "dataVolumesConfig": [{"size": 1}],
        "floatingIP": {},
        "portConfig": [{"network": ours}],
        "keyPairRef": "main",
        "serverGroup": ours,
    }
    pool = {
        "name": "p",
        "protocol": "TCP",
        "lbMethod": "ROUND_ROBIN",
        "healthMonitor": {"type": "TCP", "delay": 5, "timeout": 3, "maxRetries": 2},
        "members": [{"instanceSet": "main", "protocolPort": 80}],
    }
    listener = {"name": "l", "protocol": "TCP", "protocolPort": 80, "pools": [pool]}
    instances = {
        "sleep": "Shelve",
        "dataVolumeDeletionPolicy": "Delete",
        "instanceConfig": named("a"),
    }
    return [
        tenant.manifest("SecurityGroup", allowSelfIPv4=True, tags=["t"]),
        tenant.manifest("InstanceSet", sharedConfig=shared, **instances),
        tenant.manifest("LoadBalancer", vipNetwork=ours, listeners=[listener]),
        tenant.manifest("Network", subnets=subnets),
        tenant.manifest(
            "Router", externalNetwork={}, interfaces=[{"network": ours}], routes=[route]
        ),
        tenant.manifest("KeyPair", publicKey=public_key()),
        tenant.manifest("ServerGroup", policy="soft-affinity"),
    ]


def pytest_generate_tests(metafunc):
    # A status write that is lost with its reconcile is made again, so each turn takes a third.
    turns = range(3) if metafunc.config.getoption("--every-crash-point") else ()
    metafunc.parametrize(
        "turn", [None, *turns], ids=lambda turn: "cloud" if turn is None else f"all-{turn}"
    )


async def test_nothing_is_made_twice_and_nothing_is_leaked(tenant_without_network, proxy, turn):
    tenant = tenant_without_network
    objects = _, instances, *_ = everything(tenant)
    await tenant.start()
    reaper = Reaper(tenant, lambda count: turn is None or count % 3 == turn)
    async with reaper.watching(None if turn is None else proxy, tenant.wire, writes):
        await tenant.cluster.create(*objects)
        for obj in objects:
            await tenant.becomes(obj)
        counts = await tenant.resource_counts(foundations=True)
        assert (counts.pop("subnets"), list(counts.values())) == (2, [1] * 13)
        router = await tenant.one("routers")
        assert (len(await tenant.project.attached_subnets(router)), len(router["routes"])) == (2, 1)
        assert [len(members) for members in await tenant.members()] == [1]
        server = await tenant.one("servers")

        for request, state in ("asleep", "SHELVED_OFFLOADED"), ("awake", "ACTIVE"):
            await tenant.set_power(instances, request)
            assert await tenant.states() == [state]
        assert (await tenant.one("servers"))["id"] == server["id"]

        for obj in objects:
            await tenant.cluster.delete(obj)
        await tenant.until_gone(*objects)
    assert await tenant.resource_counts(foundations=True) == {}
    assert reaper.deaths >= 31


async def test_changes_keep_to_max_unavailable(tenant, proxy, turn):
    await tenant.start()
    instances = await tenant.instances("a", "b")
    running = []

    def count_running(reply):
        states = [raw["OS-EXT-STS:task_state"] or raw["status"] for raw in reply["servers"]]
        running.append(states.count("ACTIVE"))

    # Every reconcile begins with this list, so it follows each write.
    tenant.wire.inject(rewrite(count_running), when=calls("GET", "/servers/detail"))
    reaper = Reaper(tenant, lambda count: turn is None or count % 3 == turn)
    async with reaper.watching(None if turn is None else proxy, tenant.wire, writes):
        await tenant.edit(instances, sharedConfig={"flavorName": "d1.ram2cpu2"})
        message = await tenant.edit(instances, "ConsentRequired", instanceConfig=named("x", "y"))
        await tenant.approve(instances, message)
        await tenant.becomes(instances)
    assert [server["name"] for server in await tenant.all("servers")] == ["x", "y"]
    assert await tenant.resource_counts() == {"servers": 2, "ports": 2}
    assert min(running) == 1
    assert reaper.deaths >= 8
