"""These tests build networks, routers, key pairs and server groups in an empty project."""

import asyncio

import pytest

from tests.support.openstack.team import ADOPT, example, public_key
from tests.support.openstack.wire import calls, writes
from tests.support.servers import proxy as kube

V4 = {"name": "v4", "cidr": "10.30.0.0/24"}
V6 = {"name": "v6", "cidr": "fd00:30::/64", "ipv6AddressMode": "slaac", "ipv6RaMode": "slaac"}


@pytest.fixture
def tenant(tenant_without_network):
    return tenant_without_network


async def test_the_example_is_built_from_nothing_and_leaves_nothing(tenant, project, proxy):
    objects = network, router, group, instances = example(tenant.ns, "openstack-network.yaml")
    await tenant.start()
    await tenant.cluster.create(instances)
    await tenant.becomes(instances, "ReferenceNotFound")
    await tenant.cluster.create(group, router, network)
    for obj in objects:
        await tenant.becomes(obj)

    assert await tenant.resource_counts(foundations=True) == {
        **dict.fromkeys(("networks", "subnets", "routers", "server groups"), 1),
        **dict.fromkeys(("servers", "ports"), 2),
    }
    [public] = await project.list("network", "/networks", name="public")
    built = await tenant.one("routers")
    assert built["external_gateway_info"]["network_id"] == public["id"]
    assert await project.attached_subnets(built) == ["10.20.0.0/24"]
    servers, apart = await tenant.all("servers"), await tenant.one("server groups")
    assert (apart["policy"], {*apart["members"]}) == (
        "soft-anti-affinity",
        {s["id"] for s in servers},
    )
    assert {s["addresses"]["app"][0]["addr"][:8] for s in servers} == {"10.20.0."}
    paths = [call.path.rpartition("/")[2] for call in tenant.wire.seen(writes)]
    assert paths.index("add_router_interface") < paths.index("servers")

    tenant.wire.calls.clear()
    proxy.calls.clear()
    await asyncio.gather(*map(tenant.reconcile_now, objects))
    assert (tenant.wire.seen(writes), proxy.seen(kube.writes(namespace=tenant.ns))) == ([], [])

    for obj in network, group:
        await tenant.cluster.delete(obj)
        assert "InstanceSet app" in await tenant.becomes(obj, "InUse")
    assert tenant.wire.seen(writes) == []
    await tenant.delete(router)
    await tenant.delete(instances)
    await tenant.until_gone(*objects)
    assert await tenant.resource_counts(foundations=True) == {}


@pytest.mark.slow
async def test_subnets_change_and_their_router_follows(tenant, project):
    await tenant.start()
    network = await tenant.create("Network", subnets=[V4, V6], mtu=1400)
    route = {"destinationCidr": "192.0.2.0/24", "nextHop": "10.30.0.9"}
    joined = [{"network": {"ref": "main"}}]
    router = await tenant.create("Router", externalNetwork={}, interfaces=joined, routes=[route])
    built = await tenant.one("routers")
    assert await project.attached_subnets(built) == ["10.30.0.0/24", "fd00:30::/64"]
    assert built["routes"] == [{"destination": "192.0.2.0/24", "nexthop": "10.30.0.9"}]

    # Neutron adds a SLAAC address that the spec did not ask for, and that is no drift.
    in_v4 = [{"subnet": {"name": "v4"}}]
    port = await tenant.create("Port", network={"ref": "main"}, fixedIps=in_v4, floatingIP={})
    assert len((await tenant.one("ports"))["fixed_ips"]) == 2
    tenant.wire.calls.clear()
    await asyncio.gather(*map(tenant.reconcile_now, (port, network, router)))
    assert tenant.wire.seen(writes) == []

    before = {raw["cidr"]: raw["id"] for raw in await tenant.all("subnets")}
    for servers in ["10.0.0.2", "10.0.0.1"], ["10.0.0.1", "10.0.0.2"]:
        await tenant.edit(network, subnets=[V4 | {"name": "v4", "dnsNameservers": servers}, V6])
        assert (await tenant.all("subnets"))[0]["dns_nameservers"] == servers
    assert {raw["id"] for raw in await tenant.all("subnets")} == {
        before[each["cidr"]] for each in (V4, V6)
    }

    stateful = V6 | dict.fromkeys(("ipv6AddressMode", "ipv6RaMode"), "dhcpv6-stateful")
    await tenant.approve(
        network, await tenant.edit(network, "ConsentRequired", subnets=[V4, stateful])
    )
    await tenant.becomes(network)
    assert (await tenant.all("subnets"))[1]["ipv6_ra_mode"] == "dhcpv6-stateful"

    moved = [V4 | {"cidr": "10.31.0.0/24"}, stateful]
    await tenant.approve(network, await tenant.edit(network, "ConsentRequired", subnets=moved))
    assert "Port main" in await tenant.becomes(network, "InUse")
    await tenant.eventually(lambda: project.attached_subnets(built), [V4["cidr"], V6["cidr"]])
    await tenant.cluster.delete(router)
    assert "Port main" in await tenant.becomes(router, "InUse")
    assert (await tenant.one("routers"))["routes"]
    await tenant.delete(port)
    await tenant.until_gone(router)
    await tenant.becomes(network)
    assert [raw["cidr"] for raw in await tenant.all("subnets")] == ["10.31.0.0/24", V6["cidr"]]


@pytest.mark.slow
async def test_a_router_removes_only_the_interfaces_that_it_added(tenant, project):
    await project.add_network()
    prefixes = ["fd00:99::/48"]
    pool = await project.create(
        "network", "/subnetpools", "subnetpool", name="p", prefixes=prefixes
    )
    pooled = {"name": "pooled", "fromPool": {"id": pool, "ipVersion": 6, "prefixLength": 64}}
    await tenant.start()
    await tenant.create("Network", subnets=[V4, pooled | {"noGateway": True}])
    made = (await tenant.all("subnets"))[1]
    assert (made["cidr"], made["gateway_ip"]) == ("fd00:99::/64", None)
    ours = [{"subnet": {"network": {"ref": "main"}, "cidr": V4["cidr"]}}]
    router = await tenant.create("Router", interfaces=ours)
    built = await tenant.one("routers")
    path = f"/routers/{built['id']}/add_router_interface"
    await project.put("network", path, {"subnet_id": project.subnet_id})

    await tenant.edit(router, "ReferenceNotFound", interfaces=[{"network": {"ref": "missing"}}])
    assert await project.attached_subnets(built) == ["10.0.0.0/24", V4["cidr"]]
    await tenant.edit(router, interfaces=[])
    assert await project.attached_subnets(built) == ["10.0.0.0/24"]


@pytest.mark.slow
async def test_a_key_pair_and_a_server_group_keep_their_markers(tenant, project):
    theirs = {"name": "theirs", "public_key": public_key(9)}
    await project.post("compute", "/os-keypairs", {"keypair": theirs})
    await project.create(
        "compute", "/os-server-groups", "server_group", name="main", policy="affinity"
    )
    await tenant.start()
    await tenant.delete(
        await tenant.create("KeyPair", "theirs", wait="NameTaken", publicKey=public_key())
    )
    key = await tenant.create("KeyPair", "ci.shop", publicKey=f"{public_key()} ci\r\n")
    group = await tenant.create("ServerGroup", policy="anti-affinity", maxServersPerHost=2)
    copy = {"name": "copy", "public_key": (await tenant.all("key pairs"))[0]["public_key"]}
    await project.post("compute", "/os-keypairs", {"keypair": copy})

    tenant.wire.calls.clear()
    for obj in key, group:
        await tenant.lose_status(obj)
        await tenant.reconcile_now(obj)
        await tenant.becomes(obj)
    await tenant.edit(key, publicKey=f"{public_key()} another comment")
    for obj, spec in (key, {"publicKey": public_key(1)}), (group, {"maxServersPerHost": 3}):
        message = await tenant.edit(obj, "ConsentRequired", **spec)
        assert tenant.wire.seen(writes) == []
        await tenant.approve(obj, message)
        await tenant.becomes(obj)
        tenant.wire.calls.clear()
    assert (await tenant.all("key pairs"))[0]["public_key"].startswith(public_key(1))
    assert (await tenant.all("server groups"))[1]["rules"] == {"max_server_per_host": 3}

    # Neither can be marked again, so a new object holds them by its status.
    for obj in key, group:
        await tenant.edit(obj, deletionPolicy="Retain")
        kept = await tenant.cluster.get(obj)
        await tenant.delete(obj)
        await tenant.cluster.create(obj | {"spec": kept["spec"] | {"deletionPolicy": "Delete"}})
        await tenant.becomes(obj, "AdoptionRequired")
        await tenant.annotate(obj, ADOPT, "true")
        await tenant.becomes(obj)
        await tenant.annotate(obj, ADOPT, None)
        await tenant.reconcile_now(obj)
        await tenant.becomes(obj)
    assert tenant.wire.seen(writes) == []

    await asyncio.gather(tenant.delete(key), tenant.delete(group))
    assert [raw["name"] for raw in await tenant.all("key pairs")] == ["copy", "theirs"]
    assert (await tenant.one("server groups"))["policy"] == "affinity"


@pytest.mark.slow
async def test_a_server_finds_its_group_by_name_and_its_key_by_reference(tenant, project):
    await tenant.start()
    given = {"portConfig": None, "networkMode": "none", "keyPairRef": "main"}
    instances = await tenant.instances("a", wait=None, schedulerHints=[{"group": "mine"}], **given)
    await tenant.create("KeyPair", name="deploy", publicKey=public_key())
    assert "mine" in await tenant.becomes(instances, "LookupFailed")
    assert tenant.wire.seen(calls("POST", "/servers")) == []
    await tenant.create("ServerGroup", name="mine", policy="soft-affinity")
    await tenant.becomes(instances)
    server = await tenant.one("servers")
    assert (server["key_name"], [server["id"]]) == (
        "deploy",
        (await tenant.one("server groups"))["members"],
    )


@pytest.mark.slow
async def test_without_the_new_crds_the_other_kinds_work(tenant, proxy):
    proxy.hide("networks", "routers", "keypairs", "servergroups")
    await tenant.start()
    group = await tenant.create("SecurityGroup")
    assert await tenant.resource_counts() == {"groups": 1}
    await tenant.delete(group)
