"""These tests cover security groups. As the quickest kind, they also stand in for all kinds."""

import json

import pytest

from ebbtide.reconcilers.clients.openstack.clouds import Clouds
from ebbtide.reconcilers.clients.openstack.logins import read
from tests.support.openstack.team import NETWORK
from tests.support.openstack.wire import calls, error, writes
from tests.support.servers.proxy import drop_reply

pytestmark = pytest.mark.slow


@pytest.fixture
def tenant(tenant_without_network):
    """Few of these tests need a network, so those add it themselves."""
    return tenant_without_network


def shape(rule):
    fields = "direction", "ethertype", "protocol", "port_range_min", "remote_ip_prefix"
    return tuple(rule[name] for name in fields)


async def rules(tenant):
    return {shape(rule) for rule in (await tenant.one("groups"))["security_group_rules"]}


async def test_other_spellings_of_a_rule_are_the_same_rule(tenant):
    await tenant.start()
    ingress = [
        {"protocol": "TCP", "portRangeMin": 1, "portRangeMax": 65535},
        {"protocol": "6", "remoteIpPrefix": ["0.0.0.0/0"]},
        {"protocol": "icmp", "portRangeMin": 0, "remoteIpPrefix": ["10.1.2.3/8", "FD00:0::/8"]},
        {
            "protocol": "udp",
            "port": 53,
            "portRangeMin": 1,
            "portRangeMax": 2,
            "remoteIpPrefix": ["10.0.0.1"],
        },
    ]
    egress = [{"protocol": "any", "remoteIpPrefix": ["::/0"], "description": "as the flag"}]
    group = await tenant.create(
        "SecurityGroup", allowEgressAllIPv6=True, rules={"ingress": ingress, "egress": egress}
    )
    assert await rules(tenant) == {
        ("ingress", "IPv4", "tcp", None, None),
        ("ingress", "IPv4", "icmp", 0, "10.1.2.3/8"),
        ("ingress", "IPv6", "ipv6-icmp", 0, "fd00::/8"),
        ("ingress", "IPv4", "udp", 53, "10.0.0.1/32"),
        ("egress", "IPv6", None, None, None),
    }
    tenant.wire.calls.clear()
    await tenant.reconcile_now(group)
    assert tenant.wire.seen(writes) == []


async def test_drift_is_repaired_and_a_group_of_the_same_name_is_left_alone(tenant, project):
    theirs = await project.create("network", "/security-groups", "security_group", name="main")
    await tenant.start(openstack_resync_period="500ms")
    group = await tenant.create(
        "SecurityGroup", allowIngressAllIPv4=True, description="web", tags=["a"]
    )
    ours = await tenant.cluster.status(group, "id")

    async def state():
        raw = (await project.get("network", f"/security-groups/{ours}"))["security_group"]
        return raw["name"], raw["tags"], [shape(rule) for rule in raw["security_group_rules"]]

    right = await state()
    assert right == ("main", ["a"], [("ingress", "IPv4", None, None, "0.0.0.0/0")])
    await project.put(
        "network", f"/security-groups/{ours}", {"security_group": {"name": "renamed"}}
    )
    await project.put("network", f"/security-groups/{ours}/tags", {"tags": ["b"]})
    await project.create(
        "network",
        "/security-group-rules",
        "security_group_rule",
        security_group_id=ours,
        direction="egress",
    )
    await tenant.eventually(state, right)

    await project.delete("network", f"/security-groups/{ours}")
    await tenant.eventually(lambda: tenant.count("groups"), 2)
    assert await tenant.resource_counts() == {"groups": 2}
    await tenant.delete(group)
    left = await tenant.one("groups")
    assert (left["id"], len(left["security_group_rules"])) == (theirs, 2)


async def test_two_groups_may_name_each_other(tenant):
    def naming(other):
        return {"rules": {"ingress": [{"remoteGroup": {"ref": other}}]}}

    await tenant.start()
    first = await tenant.create("SecurityGroup", "a", wait="ReferenceNotFound", **naming("b"))
    await tenant.create("SecurityGroup", "b", **naming("a"))
    await tenant.becomes(first)
    a, b = await tenant.all("groups")
    remotes = [
        [rule["remote_group_id"] for rule in group["security_group_rules"]] for group in (a, b)
    ]
    assert remotes == [[b["id"]], [a["id"]]]


async def test_a_blocked_deletion_names_the_port(tenant):
    await tenant.project.add_network()
    await tenant.start()
    group = await tenant.create("SecurityGroup")
    port = await tenant.create("Port", "holder", securityGroups=[{"ref": "main"}], **NETWORK)
    await tenant.cluster.delete(group)
    assert "of the Port holder" in await tenant.becomes(group, "InUse")
    await tenant.delete(port)
    await tenant.until_gone(group)
    assert await tenant.resource_counts() == {}


@pytest.mark.parametrize("fault", [drop_reply, error(504)], ids=["no reply", "not sent"])
async def test_a_creation_that_may_have_landed_is_looked_for_first(tenant, fault):
    tenant.wire.inject(fault, when=calls("POST", "/security-groups"), times=1)
    await tenant.start()
    await tenant.create("SecurityGroup")
    assert await tenant.resource_counts() == {"groups": 1}
    assert [call.status for call in tenant.wire.seen(calls("POST", "/security-groups"))].count(
        201
    ) == 1


async def test_a_duplicate_from_a_creation_that_landed_late_is_removed(tenant, project):
    await tenant.start()
    group = await tenant.create("SecurityGroup")
    first = await tenant.one("groups")
    await project.create(
        "network",
        "/security-groups",
        "security_group",
        name="main",
        description=first["description"],
    )
    await tenant.reconcile_now(group)
    await tenant.eventually(lambda: tenant.count("groups"), 1)
    assert await tenant.resource_counts() == {"groups": 1}
    assert (await tenant.one("groups"))["id"] == first["id"]


@pytest.mark.parametrize(
    "fault", [error(503), error(200, {"not": "a list"})], ids=["503", "nonsense"]
)
async def test_a_list_that_fails_is_not_an_empty_one(tenant, fault):
    await tenant.start()
    group = await tenant.create("SecurityGroup")
    tenant.wire.calls.clear()
    tenant.wire.inject(fault, when=calls("GET", "/security-groups"))
    await tenant.cluster.delete(group)
    await tenant.becomes(group, "CloudUnavailable")
    assert tenant.wire.seen(writes) == []
    tenant.wire.heal()
    await tenant.until_gone(group)
    assert await tenant.resource_counts() == {}


async def test_what_has_lost_its_marker_is_neither_touched_nor_made_again(tenant, project):
    await tenant.start()
    group = await tenant.create("SecurityGroup")
    path = f"/security-groups/{await tenant.cluster.status(group, 'id')}"
    await project.put("network", path, {"security_group": {"description": "mine now"}})
    tenant.wire.calls.clear()
    await tenant.edit(group, "MarkerLost", allowSelfIPv4=True)
    await tenant.delete(group)
    assert tenant.wire.seen(writes) == []


async def test_look_ups_wait_for_a_match_and_list_several(tenant, project):
    await project.add_network()
    await tenant.start()
    port = await tenant.create("Port", wait="LookupFailed", network={"name": "later"})
    await tenant.operator.stop()
    ids = [await project.create("network", "/networks", "network", name="later") for _ in range(2)]
    await tenant.start()
    message = await tenant.becomes(port, "LookupAmbiguous")
    assert all(f"later ({id_})" in message for id_ in ids)

    # The same CIDR on another network is no rival.
    await project.create(
        "network", "/subnets", "subnet", network_id=ids[0], cidr="10.0.0.0/24", ip_version=4
    )
    await tenant.edit(port, fixedIps=[{"subnet": {"cidr": "10.0.0.0/24"}}], **NETWORK)
    assert (await tenant.one("ports"))["fixed_ips"][0]["subnet_id"] == project.subnet_id


async def test_lists_are_read_to_their_last_page(project):
    await project.add_network()
    for number in range(5):
        await project.publish_image(f"paged-{number}", tags=["a", "b"] if number % 2 else ["b"])
    clouds = Clouds(hosts=(), timeout=120, registry=None)
    cloud = clouds.open(read({"clouds.yaml": json.dumps(project.clouds).encode()}))
    assert len(await cloud.list("image", "/images", "images", visibility="private", limit=2)) == 5
    tagged = await cloud.list("image", "/images", "images", tag=["a", "b"], limit=1)
    assert sorted(image["name"] for image in tagged) == ["paged-1", "paged-3"]
    types = await cloud.list("block-storage", "/types", "volume_types", limit=1)
    assert {"ceph-ssd", "ceph-hdd"} <= {each["name"] for each in types}
    assert len(await cloud.list("compute", "/flavors", "flavors", limit=1)) >= 3
    assert len(await cloud.list("network", "/networks", "networks", limit=1)) == 2
    clouds.close()
