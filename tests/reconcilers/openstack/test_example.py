"""These tests take `examples/openstack.yaml` through its life, and check it in the cloud."""

import asyncio

import pytest

from tests.support import objects as o
from tests.support.openstack.team import ADOPT, example, named
from tests.support.openstack.wire import calls, logins, rewrite, writes
from tests.support.servers import proxy as kube

WHOLE = {
    "servers": 3,
    "volumes": 3,
    "ports": 3,
    "groups": 1,
    "balancers": 1,
    "listeners": 2,
    "pools": 2,
    "monitors": 1,
}


async def settle(tenant, objects):
    for obj in objects:
        await tenant.becomes(obj)


async def assert_the_pools_follow(tenant, balancer):
    served = sorted(
        (port["fixed_ips"][0]["ip_address"], 30443) for port in await tenant.all("ports")
    )

    async def reported():
        return [
            set(each.get("members", ()))
            for each in await tenant.cluster.status(balancer, "listeners")
        ]

    await tenant.eventually(reported, [{f"{address}:{port}" for address, port in served}] * 2)
    await tenant.becomes(balancer)
    assert await tenant.members() == [served] * 2


async def test_it_is_built_settles_follows_its_set_and_goes_with_its_namespace(tenant, proxy):
    objects = _, instances, balancer = example(tenant.ns)
    await tenant.cluster.create(*reversed(objects))
    await tenant.start()
    await settle(tenant, objects)

    assert await tenant.resource_counts() == WHOLE
    group = await tenant.one("groups")
    assert len(group["security_group_rules"]) == 10
    assert {tuple(port["security_groups"]) for port in await tenant.all("ports")} == {
        (group["id"],)
    }
    assert {(s["status"], s["image"]) for s in await tenant.all("servers")} == {("ACTIVE", "")}
    volumes = {
        (v["size"], v["volume_type"], v["bootable"], v["status"])
        for v in await tenant.all("volumes")
    }
    assert volumes == {(10, "ceph-ssd", "true", "in-use")}
    assert (await tenant.one("balancers"))["vip_address"] == "10.0.0.100"
    await assert_the_pools_follow(tenant, balancer)

    await tenant.operator.stop()
    tenant.wire.calls.clear()
    await tenant.start(openstack_resync_period="500ms")
    for _ in range(2):  # The first round may still bring a status up to date.
        proxy.calls.clear()
        await asyncio.gather(*(tenant.passes_again(obj, 2) for obj in objects))
    assert (tenant.wire.seen(writes), proxy.seen(kube.writes(namespace=tenant.ns))) == ([], [])
    assert len(tenant.wire.seen(logins)) <= 2
    assert tenant.wire.seen(calls("GET", r"/(servers|ports|volumes)/[-0-9a-f]{36}")) == []
    await tenant.operator.stop()

    await tenant.start()
    await tenant.edit(
        instances, instanceConfig=named(*(f"dev-example-pg-0{n}" for n in (1, 2, 3, 4)))
    )
    await assert_the_pools_follow(tenant, balancer)

    # Octavia stays busy for a while after each write, as it does with real amphorae.
    looks = {"left": 0}

    def slow(reply):
        looks["left"] -= 1
        if looks["left"] >= 0:
            reply["loadbalancers"][0]["provisioning_status"] = "PENDING_UPDATE"

    async def write(call, forward):
        looks["early"], looks["left"] = looks.get("early") or looks["left"] > 0, 3
        return await forward()

    tenant.wire.inject(rewrite(slow), when=calls("GET", "/lbaas/loadbalancers"))
    tenant.wire.inject(write, when=calls("PUT", ".*/members"))
    await tenant.edit(instances, instanceConfig=named("dev-example-pg-01", "dev-example-pg-03"))
    await assert_the_pools_follow(tenant, balancer)
    assert [len(members) for members in await tenant.members()] == [2, 2]
    assert not looks["early"]
    reasons = {event["reason"] for event in await tenant.cluster.events(balancer)}
    assert reasons.isdisjoint({"CloudRefused", "ResourceFailed"})

    await tenant.delete(o.namespace(tenant.ns))
    await tenant.until_gone(*objects)
    assert await tenant.resource_counts() == {}


@pytest.mark.slow
async def test_a_restored_backup_makes_nothing_and_adopts(tenant):
    objects = _, instances, _ = example(tenant.ns)
    del instances["spec"]["instanceConfig"][1:]
    await tenant.cluster.create(*objects)
    await tenant.start()
    await settle(tenant, objects)
    before = [await tenant.one(what) for what in ("servers", "ports", "groups", "balancers")]
    counts = await tenant.resource_counts()
    await tenant.operator.stop()

    exported = [await tenant.cluster.get(obj) for obj in objects]
    for obj in exported:
        await tenant.cluster.patch(obj, metadata={"finalizers": None})
        await tenant.delete(obj)
        del obj["metadata"]["uid"], obj["metadata"]["resourceVersion"]
    await tenant.cluster.create(*exported)
    tenant.wire.calls.clear()
    await tenant.start()
    for obj in objects:
        await tenant.becomes(obj, "AdoptionRequired")
    assert tenant.wire.seen(writes) == []

    for obj in objects:
        await tenant.annotate(obj, ADOPT, "true")
    await settle(tenant, objects)
    assert {call.method for call in tenant.wire.seen(writes)} == {"PUT"}
    assert await tenant.resource_counts() == counts
    after = [await tenant.one(what) for what in ("servers", "ports", "groups", "balancers")]
    assert [raw["id"] for raw in after] == [raw["id"] for raw in before]
    uid = (await tenant.cluster.get(instances))["metadata"]["uid"]
    assert uid in after[0]["metadata"]["ebbtide.io:marker"]
    assert uid in after[1]["description"]
