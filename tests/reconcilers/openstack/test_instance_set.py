"""These tests cover servers, and what is attached to them."""

import asyncio
import base64
import re

import pytest

from tests.support import objects as o
from tests.support.openstack.team import NETWORK, POWER, SMALL, named
from tests.support.openstack.wire import calls, rewrite, writes
from tests.support.servers import proxy as kube

pytestmark = pytest.mark.slow


async def instances_of(tenant, obj):
    return {each["name"]: each for each in await tenant.cluster.status(obj, "instances")}


async def test_every_part_reaches_the_server_and_its_status(tenant, project):
    await project.add_router()
    key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
    await project.post("compute", "/os-keypairs", {"keypair": {"name": "ops", "public_key": key}})
    group = await project.create(
        "compute", "/os-server-groups", "server_group", name="g", policy="soft-affinity"
    )
    await tenant.cluster.create(
        o.manifest("v1", "Secret", tenant.ns, "init", stringData={"data": "#cloud-config"})
    )
    await tenant.start()
    entry = {
        "name": "a",
        "metadata": {"own": "1"},
        "secondaryPortConfig": [NETWORK | {"noSecurityGroups": True}],
    }
    instances = await tenant.instances(
        spec={"instanceConfig": [entry]},
        portConfig=None,
        networks=[{"name": "dev-network", "fixedIpV4": "10.0.0.77"}],
        metadata={"shared": "1"},
        tags=["web"],
        keyPair="ops",
        userDataFrom={"name": "init", "key": "data"},
        configDrive=True,
        schedulerHints=[{"group": group}],
        dataVolumesConfig=[{"size": 1, "volumeType": "ceph-hdd"}],
        floatingIP={"network": {"name": "public"}},
    )
    server, volume, ports = (
        await tenant.one("servers"),
        await tenant.one("volumes"),
        await tenant.all("ports"),
    )
    full = (await project.admin.get("compute", f"/servers/{server['id']}"))["server"]
    assert (full["key_name"], full["config_drive"]) == ("ops", "True")
    assert base64.b64decode(full["OS-EXT-SRV-ATTR:user_data"]) == b"#cloud-config"
    assert (await project.get("compute", f"/os-server-groups/{group}"))["server_group"][
        "members"
    ] == [server["id"]]
    assert [(p["name"], p["device_id"], len(p["security_groups"])) for p in ports] == [
        ("a-port-0", server["id"], 1),
        ("a-secondary-port-0", server["id"], 0),
    ]
    assert (volume["name"], volume["status"], volume["volume_type"]) == (
        "a-dataVolume-0",
        "in-use",
        "ceph-hdd",
    )
    floating = await tenant.one("floating IPs")
    assert floating["fixed_ip_address"] == "10.0.0.77"
    assert (await instances_of(tenant, instances))["a"] == {
        "name": "a",
        "id": server["id"],
        "state": "ACTIVE",
        "flavor": "d1.ram1cpu1",
        "image": server["image"]["id"],
        "address": "10.0.0.77",
        "subnetId": project.subnet_id,
        "addresses": sorted(port["fixed_ips"][0]["ip_address"] for port in ports),
        "floatingIP": floating["floating_ip_address"],
        "ports": [port["id"] for port in ports],
        "volumes": [volume["id"]],
        "tags": ["web"],
        "metadata": {"own": "1"},
    }

    # Somebody changes the server, including the tag that it is listed by.
    await project.put("compute", f"/servers/{server['id']}/tags", {"tags": ["other"]})
    await project.post("compute", f"/servers/{server['id']}/metadata", {"metadata": {"own": "2"}})
    await project.put("compute", f"/servers/{server['id']}", {"server": {"name": "renamed"}})
    await tenant.edit(
        instances, sharedConfig={"dataVolumesConfig": [{"size": 2}], "floatingIP": None}
    )
    repaired = await tenant.one("servers")
    assert [repaired[field] for field in ("name", "tags", "metadata")] == [
        server[field] for field in ("name", "tags", "metadata")
    ]
    assert (await tenant.one("volumes"))["size"] == 2
    assert "2 GiB" in await tenant.edit(
        instances, "Unchangeable", sharedConfig={"dataVolumesConfig": [{"size": 1}]}
    )

    await tenant.edit(
        instances, instanceConfig=named("a"), sharedConfig={"dataVolumesConfig": None}
    )
    await tenant.eventually(lambda: tenant.count("ports"), 1)
    assert await tenant.resource_counts() == {"servers": 1, "ports": 1, "volumes": 1}
    assert await tenant.cluster.status(instances, "retainedVolumes") == [volume["id"]]
    await tenant.delete(instances)
    assert await tenant.resource_counts() == {"volumes": 1}


async def test_a_newer_image_is_only_for_new_servers(tenant, project):
    old = await project.publish_image("base-1")
    await tenant.start()
    instances = await tenant.instances(
        "a", imageName=None, image={"nameRegex": "^base-", "mostRecent": True}
    )
    before = await tenant.one("servers")
    new = await project.publish_image("base-2")
    await tenant.edit(instances, instanceConfig=named("a", "b"))
    servers = await tenant.all("servers")
    assert servers[0]["id"] == before["id"]
    assert [server["image"]["id"] for server in servers] == [old, new]
    assert [each["image"] for each in (await instances_of(tenant, instances)).values()] == [
        old,
        new,
    ]
    assert tenant.actions() == []


async def test_a_server_is_replaced_or_made_again_only_with_consent(tenant, project):
    await tenant.start()
    instances = await tenant.instances("a")
    first, port = await tenant.one("servers"), await tenant.one("ports")
    message = await tenant.edit(instances, "ConsentRequired", sharedConfig={"userData": "new"})
    assert "userData" in message
    assert (await tenant.one("servers"))["id"] == first["id"]
    misspelt = await tenant.edit(instances, "ConsentRequired", sharedConfig={"imageName": "Ubnutu"})
    await tenant.approve(instances, misspelt)
    await tenant.becomes(instances, "LookupFailed")
    assert await tenant.states() == ["ACTIVE"]
    await tenant.edit(instances, "ConsentRequired", sharedConfig={"imageName": SMALL["imageName"]})
    await tenant.approve(instances, message)
    await tenant.becomes(instances)
    second = await tenant.one("servers")
    assert second["id"] != first["id"]
    assert [(await tenant.one("ports"))[field] for field in ("id", "device_id")] == [
        port["id"],
        second["id"],
    ]

    await project.delete("compute", f"/servers/{second['id']}")
    await tenant.eventually(tenant.states, [])
    await tenant.reconcile_now(instances)
    await tenant.approve(instances, await tenant.becomes(instances, "ResourceLost"))
    await tenant.becomes(instances)
    assert await tenant.states() == ["ACTIVE"]


async def test_a_resize_is_made_and_confirmed_once_across_a_restart(tenant):
    await tenant.start()
    boot = {"image": {"name": SMALL["imageName"]}, "volumeSize": 10, "deleteOnTermination": True}
    instances = await tenant.instances("a", imageName=None, blockDevices=[boot])
    server = await tenant.one("servers")
    await tenant.operator.stop()

    # With so long a poll, it is stopped before it can see VERIFY_RESIZE.
    await tenant.edit(
        instances,
        None,
        sharedConfig={"flavorName": "d1.ram2cpu2", "blockDevices": [boot | {"volumeSize": 12}]},
    )
    await tenant.start(openstack_poll_period="30s")
    await tenant.becomes(instances, "InProgress")
    await tenant.operator.kill()
    await tenant.eventually(tenant.states, ["VERIFY_RESIZE"])
    await tenant.start()
    await tenant.becomes(instances)
    await tenant.reconcile_now(instances)
    resized = await tenant.one("servers")
    assert (resized["id"], resized["flavor"]["original_name"]) == (server["id"], "d1.ram2cpu2")
    assert tenant.actions() == ["resize", "confirmResize", "os-extend"]
    assert (await tenant.one("volumes"))["size"] == 12


async def test_a_failed_server_delays_no_other_and_leaks_no_port(tenant, project):
    await tenant.start()
    group = await tenant.create("SecurityGroup")
    theirs = await project.create(
        "network", "/ports", "port", name="bad-port-0", network_id=project.network_id
    )
    entries = [{"name": "bad", "flavorName": "d1.impossible"}, {"name": "good"}]
    instances = await tenant.instances(
        wait=None, spec={"instanceConfig": entries}, securityGroups=[{"ref": "main"}]
    )
    assert "No valid host" in await tenant.becomes(instances, "ResourceFailed")
    await tenant.eventually(lambda: tenant.cluster.status(instances, "readyInstances"), "1/2")
    assert await tenant.states() == ["ERROR", "ACTIVE"]

    await tenant.cluster.delete(group)
    await tenant.delete(instances)
    await tenant.until_gone(group)
    assert await tenant.resource_counts() == {"ports": 1}
    assert (await tenant.one("ports"))["id"] == theirs


async def test_a_server_that_never_ran_is_made_again_after_an_edit(tenant):
    await tenant.start()
    instances = await tenant.instances("a", wait="ResourceFailed", flavorName="d1.impossible")
    await tenant.edit(instances, sharedConfig={"flavorName": "d1.ram1cpu1"})
    assert await tenant.states() == ["ACTIVE"]


async def test_a_quota_is_named_and_waited_out(tenant, project):
    async def in_turn(call, forward):
        async with turn:  # Neutron counts without a lock, and could let both through.
            return await forward()

    turn = asyncio.Lock()
    tenant.wire.inject(in_turn, when=calls("POST", "/ports"))
    used = len(await project.list("network", "/ports", project_id=project.id))
    await project.admin.put("network", f"/quotas/{project.id}", {"quota": {"port": used + 1}})
    await tenant.start()
    instances = await tenant.instances("a", "b", wait=None)
    await tenant.eventually(lambda: tenant.cluster.status(instances, "readyInstances"), "1/2")
    assert "Quota exceeded for resources: ['port']" in await tenant.becomes(
        instances, "QuotaExceeded"
    )
    await project.admin.put("network", f"/quotas/{project.id}", {"quota": {"port": 50}})
    await tenant.becomes(instances)
    assert await tenant.resource_counts() == {"servers": 2, "ports": 2}


async def test_a_port_and_a_volume_outlive_their_server(tenant):
    await tenant.project.add_router()
    await tenant.start()
    own = {
        "portConfig": [{"port": {"ref": "main"}}],
        "dataVolumesConfig": [{"volume": {"ref": "main"}}],
    }
    instances = await tenant.instances("a", wait="ReferenceNotFound", stopBeforeDestroy=True, **own)
    port = await tenant.create(
        "Port", fixedIps=[{"ipAddress": "10.0.0.9"}], floatingIP={}, **NETWORK
    )
    volume = await tenant.create("Volume", size=1, deletionPolicy="Delete")
    await tenant.becomes(instances)
    server = await tenant.one("servers")
    assert (await instances_of(tenant, instances))["a"]["address"] == "10.0.0.9"

    await tenant.cluster.delete(volume)
    assert f"{server['id']} of the InstanceSet main." in await tenant.becomes(volume, "InUse")
    await tenant.edit(instances, sharedConfig={"dataVolumesConfig": None})
    await tenant.until_gone(volume)
    await tenant.delete(instances)
    assert tenant.actions() == ["os-stop"]
    assert await tenant.resource_counts() == {"ports": 1, "floating IPs": 1}
    await tenant.delete(port)
    assert await tenant.resource_counts() == {}


async def test_a_data_volume_that_left_the_spec_is_deleted_only_with_consent(tenant):
    await tenant.start()
    spec = {"dataVolumeDeletionPolicy": "Delete"}
    instances = await tenant.instances(
        "a", spec=spec, dataVolumesConfig=[{"name": "data", "size": 1}]
    )
    old = await tenant.one("volumes")
    renamed = {"dataVolumesConfig": [{"name": "renamed", "size": 1}]}
    assert old["id"] in await tenant.edit(instances, "ConsentRequired", sharedConfig=renamed)
    assert [volume["status"] for volume in await tenant.all("volumes")] == ["in-use", "available"]

    back = {"dataVolumesConfig": [{"name": "data", "size": 1}]}
    message = await tenant.edit(instances, "ConsentRequired", sharedConfig=back)
    assert "the volume a-renamed" in message
    await tenant.approve(instances, message)
    await tenant.becomes(instances)
    assert (await tenant.one("volumes"))["name"] == "a-data"


async def test_an_attached_port_is_renamed_and_replaced(tenant):
    await tenant.start()
    port = NETWORK | {"fixedIps": [{"ipAddress": "10.0.0.9"}]}
    instances = await tenant.instances("a", portConfig=[port])
    vague = {"portConfig": [NETWORK | {"name": "front"}]}
    message = await tenant.edit(instances, "ConsentRequired", sharedConfig=vague)
    assert "10.0.0.9" in message
    assert (await tenant.one("ports"))["device_id"]
    await tenant.edit(instances, sharedConfig={"portConfig": [port := port | {"name": "front"}]})
    moved = {"portConfig": [port | {"macAddress": "FA:16:3E:00:00:09"}]}
    await tenant.approve(
        instances, await tenant.edit(instances, "ConsentRequired", sharedConfig=moved)
    )
    await tenant.becomes(instances)
    made = await tenant.one("ports")
    assert (made["name"], made["mac_address"]) == ("front", "fa:16:3e:00:00:09")
    assert made["device_id"] == (await tenant.one("servers"))["id"]


async def test_servers_are_deleted_side_by_side_even_in_mid_build(tenant, proxy):
    await tenant.start()
    instances = await tenant.instances(*"abc")

    def stuck(reply):
        for raw in reply["servers"]:
            raw["status"] = "BUILD" if raw["status"] == "ACTIVE" else raw["status"]

    tenant.wire.inject(rewrite(stuck), when=calls("GET", "/servers/detail"))
    await tenant.delete(instances)
    assert await tenant.resource_counts() == {}
    # The deletion itself may overtake one write.
    assert [call.status for call in proxy.seen(kube.writes("instancesets"))].count(409) <= 1


async def flavors(tenant):
    return [server["flavor"]["original_name"] for server in await tenant.all("servers")]


async def test_a_resize_keeps_to_max_unavailable_and_delays_no_sleep(tenant):
    await tenant.start()
    instances = await tenant.instances(*"abc", spec={"sleep": "Stop"})
    running = tenant.watch_outages()
    # Left unconfirmed, the first resize lasts for as long as the test needs.
    unconfirmed = {"flavorName": "d1.ram2cpu2", "vendorOptions": {"ignoreResizeConfirmation": True}}
    await tenant.edit(instances, "ResizePending", sharedConfig=unconfirmed)
    await tenant.operator.kill()
    await tenant.start()
    await tenant.reconcile_now(instances)
    assert sorted(await tenant.states()) == ["ACTIVE", "ACTIVE", "VERIFY_RESIZE"]
    problems = [each["problem"] for each in (await instances_of(tenant, instances)).values()]
    assert sum("maxUnavailable" in problem for problem in problems) == 2
    assert min(running) == 2

    async def sorted_states():
        return sorted(await tenant.states())

    await tenant.annotate(instances, POWER, "asleep")
    await tenant.eventually(sorted_states, ["SHUTOFF", "SHUTOFF", "VERIFY_RESIZE"])
    await tenant.annotate(instances, POWER, "awake")
    await tenant.eventually(sorted_states, ["ACTIVE", "ACTIVE", "VERIFY_RESIZE"])

    running.clear()
    await tenant.edit(instances, "ResizePending", maxUnavailable=2)
    await tenant.eventually(sorted_states, ["ACTIVE", "VERIFY_RESIZE", "VERIFY_RESIZE"])
    await tenant.edit(instances, sharedConfig={"vendorOptions": None})
    assert (await flavors(tenant), min(running)) == (["d1.ram2cpu2"] * 3, 1)
    assert await tenant.cluster.status(instances, "updating") is None


async def test_renamed_and_replaced_servers_go_with_consent_and_one_at_a_time(tenant):
    await tenant.start()
    instances = await tenant.instances("a", "b", spec={"sleep": "Stop"})
    tenant.wire.calls.clear()
    message = await tenant.edit(instances, "ConsentRequired", instanceConfig=named("x", "y"))
    assert re.search("x, y.*a, b", message)
    assert tenant.wire.seen(writes) == []
    for request, state in ("asleep", "SHUTOFF"), ("awake", "ACTIVE"):
        await tenant.set_power(instances, request)
        assert await tenant.states() == [state] * 2

    running = tenant.watch_outages()
    await tenant.approve(instances, message)
    await tenant.becomes(instances)
    renamed = await tenant.all("servers")
    assert [server["name"] for server in renamed] == ["x", "y"]
    assert await tenant.resource_counts() == {"servers": 2, "ports": 2}

    await tenant.edit(instances, "ConsentRequired", sharedConfig={"userData": "new"})
    problems = [each["problem"] for each in (await instances_of(tenant, instances)).values()]
    hashes = ",".join(problem.rpartition("=")[2] for problem in problems)
    await tenant.annotate(instances, "ebbtide.io/approve", hashes)
    await tenant.becomes(instances)
    assert {s["id"] for s in await tenant.all("servers")}.isdisjoint(s["id"] for s in renamed)
    assert min(running) == 1


async def test_a_rename_that_fails_goes_no_further_even_after_a_night(tenant):
    async def names():
        """Either of the old servers may be the first to go."""
        return [s["name"] if s["name"] in "xy" else "old" for s in await tenant.all("servers")]

    await tenant.start()
    instances = await tenant.instances("a", "b", spec={"sleep": "Stop"})
    misspelt = [{"name": name, "imageName": "missing"} for name in "xy"]
    await tenant.approve(
        instances, await tenant.edit(instances, "ConsentRequired", instanceConfig=misspelt)
    )
    await tenant.becomes(instances, "LookupFailed")
    assert await names() == ["old", "old"]

    # Their servers boot, but their volumes do not exist.
    broken = [{"name": name, "dataVolumesConfig": [{"volume": {"ref": name}}]} for name in "xy"]
    await tenant.approve(
        instances, await tenant.edit(instances, "ConsentRequired", instanceConfig=broken)
    )
    await tenant.eventually(names, ["old", "x", "y"])
    await tenant.eventually(tenant.states, ["ACTIVE"] * 3)
    for request in "asleep", "awake":
        await tenant.set_power(instances, request)
    await tenant.reconcile_now(instances)
    assert await tenant.cluster.status(instances, "updating") == ["x", "y"]
    assert await names() == ["old", "x", "y"]

    await tenant.edit(instances, instanceConfig=named("x", "y"))
    assert await names() == ["x", "y"]


@pytest.mark.slow
async def test_a_soft_deleted_server_is_explained_or_forced(tenant, project):
    await tenant.start()
    instances = await tenant.instances("a", metadata={"soft-delete": "yes"})
    first = await tenant.one("servers")
    await project.delete("compute", f"/servers/{first['id']}")

    async def status():
        return (await project.get("compute", f"/servers/{first['id']}"))["server"]["status"]

    await tenant.eventually(status, "SOFT_DELETED")
    await tenant.reconcile_now(instances)
    message = await tenant.becomes(instances, "ResourceLost")
    assert "server restore" in message
    await tenant.approve(instances, message)
    await tenant.becomes(instances)
    assert (await tenant.one("servers"))["id"] != first["id"]

    await tenant.cluster.delete(instances)
    assert "forceDelete" in await tenant.becomes(instances, "SoftDeleted")
    await tenant.edit(instances, None, sharedConfig={"forceDelete": True})
    await tenant.until_gone(instances)
    assert await tenant.resource_counts() == {}
