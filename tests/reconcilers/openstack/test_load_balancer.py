"""These tests cover load balancers."""

from datetime import timedelta

import pytest

from tests.support.openstack.team import NETWORK
from tests.support.openstack.wire import calls, error, writes

pytestmark = pytest.mark.slow


def listener(port=80, *, members, pool=None, **fields):
    pool = {"name": "p", "protocol": "TCP", "lbMethod": "ROUND_ROBIN", "members": members} | (
        pool or {}
    )
    return {"name": f"l{port}", "protocol": "TCP", "protocolPort": port, "pools": [pool]} | fields


async def test_edits_and_drift_reach_every_part(tenant, project):
    await project.add_router()
    members = [
        {"address": "10.0.0.5", "protocolPort": 80, "weight": 5},
        {"address": "10.0.0.6", "protocolPort": 80},
    ]
    pool = {
        "persistence": {"type": "SOURCE_IP"},
        "healthMonitor": {"type": "TCP", "delay": 5, "timeout": 3, "maxRetries": 2},
    }
    first = listener(members=members, pool=pool, allowedCidrs=["10.1.2.3/8"], connectionLimit=10)
    await tenant.start()
    balancer = await tenant.create(
        "LoadBalancer", vipSubnet={"cidr": "10.0.0.0/24"}, floatingIP={}, listeners=[first]
    )
    made = await tenant.one("balancers")
    assert (await tenant.one("floating IPs"))["port_id"] == made["vip_port_id"]
    assert (await tenant.one("listeners"))["allowed_cidrs"] == ["10.0.0.0/8"]
    assert (await tenant.one("pools"))["session_persistence"]["type"] == "SOURCE_IP"
    assert (await tenant.cluster.status(balancer, "listeners"))[0]["members"] == [
        "10.0.0.5:80",
        "10.0.0.6:80",
    ]

    # What the spec drops goes back to its default.
    plain = listener(
        members=[{"address": "10.0.0.5", "protocolPort": 80}], pool={"lbMethod": "SOURCE_IP"}
    )
    await tenant.edit(balancer, listeners=[plain], floatingIP=None)
    raw, of_pool = await tenant.one("listeners"), await tenant.one("pools")
    assert (raw["allowed_cidrs"], raw["connection_limit"]) == (None, -1)
    assert (of_pool["session_persistence"], of_pool["lb_algorithm"]) == (None, "SOURCE_IP")
    (member,) = await project.list("load-balancer", f"/lbaas/pools/{of_pool['id']}/members")
    assert member["weight"] == 1
    assert await tenant.resource_counts() == {"balancers": 1, "listeners": 1, "pools": 1}

    await project.delete("load-balancer", f"/lbaas/listeners/{raw['id']}")
    await tenant.eventually(lambda: tenant.all("listeners"), [])
    await tenant.edit(balancer, listeners=[listener(members=members, pool={"protocol": "PROXY"})])
    assert (
        (await tenant.one("listeners"))["default_pool_id"]
        == (await tenant.one("pools"))["id"]
        != of_pool["id"]
    )

    message = await tenant.edit(balancer, "ConsentRequired", vipAddress="10.0.0.100")
    assert "vip_address" in message
    assert (await tenant.one("balancers"))["id"] == made["id"]
    await tenant.delete(balancer)
    assert await tenant.resource_counts() == {}


async def test_a_port_is_not_deleted_under_its_balancer(tenant):
    await tenant.start()
    port = await tenant.create("Port", **NETWORK)
    balancer = await tenant.create("LoadBalancer", "front", vipPort={"ref": "main"}, listeners=[])
    vip = await tenant.one("ports")
    await tenant.approve(
        port, await tenant.edit(port, "ConsentRequired", macAddress="fa:16:3e:00:00:01")
    )
    assert "of the LoadBalancer front." in await tenant.becomes(port, "InUse")
    assert (await tenant.one("ports"))["id"] == vip["id"]
    await tenant.edit(port, macAddress=None)
    await tenant.cluster.delete(port)
    assert "of the LoadBalancer front." in await tenant.becomes(port, "InUse")
    await tenant.delete(balancer)
    await tenant.until_gone(port)
    assert await tenant.resource_counts() == {}


async def test_a_pool_stays_while_another_listener_names_it(tenant):
    await tenant.start()
    place = {"vipNetwork": NETWORK["network"]}
    balancer = await tenant.create("LoadBalancer", listeners=[listener(members=[])], **place)
    pool = await tenant.one("pools")
    other = {"protocol": "TCP", "protocolPort": 8080, "defaultPoolId": pool["id"]}
    await tenant.edit(balancer, listeners=[listener(members=[]), other])
    await tenant.edit(balancer, listeners=[other])
    left = await tenant.one("listeners")
    assert (left["name"], left["default_pool_id"]) == ("TCP/8080", pool["id"])


async def test_a_port_can_go_where_octavia_refuses_the_login(tenant):
    tenant.wire.inject(error(403), when=calls("GET", "/lbaas/loadbalancers"))
    await tenant.start()
    await tenant.delete(await tenant.create("Port", **NETWORK))
    assert await tenant.resource_counts() == {}


async def test_a_set_that_sleeps_or_goes_never_empties_the_pool(tenant):
    await tenant.start()
    listeners = [listener(members=[{"instanceSet": "main", "protocolPort": 80}])]
    balancer = await tenant.create(
        "LoadBalancer", wait=None, vipNetwork=NETWORK["network"], listeners=listeners
    )
    instances = await tenant.instances("a", spec={"sleep": "Shelve"})
    await tenant.becomes(balancer)
    serving = await tenant.members()
    assert serving == [[((await tenant.one("ports"))["fixed_ips"][0]["ip_address"], 80)]]

    tenant.wire.calls.clear()
    await tenant.set_power(instances, "asleep")
    assert await tenant.states() == ["SHELVED_OFFLOADED"]
    await tenant.reconcile_now(balancer)
    await tenant.becomes(balancer)
    await tenant.delete(instances)
    await tenant.becomes(balancer, "ReferenceNotFound")
    misspelt = [listener(members=[{"instanceSet": "mian", "protocolPort": 80}])]
    await tenant.edit(balancer, "ReferenceNotFound", listeners=misspelt)
    assert await tenant.members() == serving
    assert [call for call in tenant.wire.seen(writes) if call.service == "load-balancer"] == []


async def test_parts_that_fail_are_sent_again_and_go_only_with_consent(tenant, project):
    def listeners(number, method="ROUND_ROBIN", second_port=443):
        members = [{"address": "10.0.0.5", "protocolPort": 80, "weight": number}]
        monitor = {"type": "TCP", "delay": 5, "timeout": 3, "maxRetries": number}
        first = listener(members=members, pool={"lbMethod": method, "healthMonitor": monitor})
        return [first, listener(second_port, members=[], pools=None, connectionLimit=number)]

    async def parts():
        pool = await tenant.one("pools")
        members = await project.list("load-balancer", f"/lbaas/pools/{pool['id']}/members")
        found = [pool, *members, await tenant.one("monitors"), *await tenant.all("listeners")]
        return {raw["id"]: raw["provisioning_status"] for raw in found}

    def deletions():
        return tenant.wire.seen(calls("DELETE", ".*"))

    async def heal():
        tenant.ahead += timedelta(hours=1)
        await tenant.becomes(balancer)

    await tenant.start(openstack_resync_period="2s")
    balancer = await tenant.create(
        "LoadBalancer", vipNetwork=NETWORK["network"], listeners=listeners(1)
    )
    healthy, id_ = await parts(), (await tenant.one("balancers"))["id"]
    with project.unreachable_amphora(id_):
        message = await tenant.edit(balancer, "ResourceFailed", listeners=listeners(2))
        assert "10.0.0.5:80" in message
        assert "members" not in (await tenant.cluster.status(balancer, "listeners"))[0]
        assert "ERROR" in (await parts()).values()

        # The backoff outlasts a restart. The clock is put back, so that no try falls due.
        await tenant.operator.kill()
        tenant.ahead -= timedelta(minutes=10)
        tenant.wire.calls.clear()
        await tenant.start(openstack_resync_period="2s")
        await tenant.passes_again(balancer, 2)
        assert tenant.wire.seen(writes) == []
        assert list((await parts()).values()) == ["ACTIVE", *["ERROR"] * 4]
    await heal()
    assert (await parts(), deletions()) == (healthy, [])

    with project.unreachable_amphora(id_):
        message = await tenant.edit(balancer, "ResourceFailed", listeners=listeners(2, "SOURCE_IP"))
        assert "pool p" in message
    await heal()
    assert (await parts(), deletions()) == (healthy, [])

    # An approval that comes after the repair is not for the next failure.
    await tenant.approve(balancer, message)
    with project.unreachable_amphora(id_):
        again = await tenant.edit(balancer, "ResourceFailed", listeners=listeners(2, "ROUND_ROBIN"))
        assert ("pool p" in again, deletions()) == (True, [])
    await tenant.edit(balancer, wait=None, listeners=listeners(2, "SOURCE_IP"))
    await heal()

    with project.unreachable_amphora(id_):
        limited = listeners(2, "SOURCE_IP")
        limited[1]["connectionLimit"] = 10
        message = await tenant.edit(balancer, "ResourceFailed", listeners=limited)
        assert "listener l80" in message
    await tenant.approve(balancer, message)
    await tenant.eventually(lambda: len(deletions()), 1)
    await heal()
    assert len((await parts()).keys() - healthy.keys()) == 1

    moved = listeners(2, "SOURCE_IP", second_port=8443)
    message = await tenant.edit(balancer, "ConsentRequired", listeners=moved)
    assert [raw["protocol_port"] for raw in await tenant.all("listeners")] == [443, 80]
    await tenant.approve(balancer, message)
    await tenant.becomes(balancer)
    assert [raw["protocol_port"] for raw in await tenant.all("listeners")] == [80, 8443]
