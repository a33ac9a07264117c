"""These tests take over what another tool made, and check in the cloud that it came to no harm."""

import asyncio
import json

import pytest
import yaml

from tests.support import objects as o
from tests.support.commands import ebbtide
from tests.support.openstack import legacy
from tests.support.openstack.team import ADOPT, NETWORK, POWER, SMALL, public_key
from tests.support.openstack.wire import calls, error, writes
from tests.support.reaper import Reaper
from tests.support.team import APPROVE

pytestmark = pytest.mark.slow


async def export(tenant, folder):
    (file := folder / "clouds.yaml").write_text(json.dumps(tenant.project.clouds))
    result = await ebbtide("openstack", "export", "--clouds-file", file, "-n", tenant.ns)
    assert result.code == 0, result.err
    return list(yaml.safe_load_all(result.out)), result.err


async def pending(tenant, obj):
    await tenant.becomes(obj, "ImportPending")
    return await tenant.cluster.status(obj, "pendingImport")


async def approve(tenant, obj):
    await tenant.annotate(obj, APPROVE, (await pending(tenant, obj))["approval"])
    await tenant.becomes(obj)


async def old_server(tenant, name="old", **fields):
    project = tenant.project
    networks = [{"uuid": project.network_id}]
    id_ = await project.boot(name, networks=networks, **fields)
    await tenant.eventually(lambda: tenant.states(), ["ACTIVE"] * await tenant.count("servers"))
    return id_


async def test_a_whole_project_comes_in_and_goes_out_with_only_its_markers_changed(
    tenant_without_network, project, proxy, tmp_path, request
):
    tenant = tenant_without_network
    await legacy.build(project)
    before = await legacy.snapshot(project)
    objects, warnings = await export(tenant, tmp_path)
    assert warnings == ""
    assert [obj["kind"] for obj in objects] == [
        *("Network", "Router", "SecurityGroup", "SecurityGroup", "Port", "KeyPair"),
        *("ServerGroup", "Volume", "InstanceSet", "LoadBalancer"),
    ]

    await tenant.start()
    await tenant.cluster.create(*objects)
    previews = [await pending(tenant, obj) for obj in objects]
    assert [each.get("changes", []) for each in previews] == [[]] * len(objects)
    assert tenant.wire.seen(writes) == []

    reaper = Reaper(tenant, lambda _: True)
    is_thorough = request.config.getoption("--every-crash-point")
    async with reaper.watching(proxy if is_thorough else None, tenant.wire, writes):
        for obj, preview in zip(objects, previews, strict=True):
            await tenant.annotate(obj, APPROVE, preview["approval"])
        for obj in objects:
            await tenant.becomes(obj)
        assert {call.method for call in tenant.wire.seen(writes)} == {"PUT"}
        assert await legacy.snapshot(project, markers=False) == before
        marked = json.dumps(await legacy.snapshot(project))
        assert marked.count(" imported]") == 18
        again, warnings = await export(tenant, tmp_path)
        assert [obj["kind"] for obj in again] == ["KeyPair", "ServerGroup"]
        assert warnings.count("already belongs") == 8

        for obj in objects:
            await tenant.cluster.delete(obj)
        await tenant.until_gone(*objects)
    assert await legacy.snapshot(project) == before
    assert reaper.deaths >= 36


async def test_an_import_shows_its_changes_and_refuses_to_do_harm(tenant, project):
    id_ = await old_server(tenant, metadata={"team": "a", "stale": "x"})
    await tenant.start()
    entry = {"name": "web", "importId": id_}
    instances = await tenant.instances(
        wait="ImportNotFound", spec={"instanceConfig": [entry | {"importId": "0" * 32}]}
    )
    for harm, words in (
        ({"flavorName": "d1.ram2cpu2"}, "resize"),
        ({"powerState": "shutoff"}, "stop"),
        ({"keyPair": "other", "imageId": "0" * 32}, "key pair, image"),
        ({"portConfig": [NETWORK | {"fixedIps": [{"ipAddress": "10.0.0.100"}]}]}, "fixed_ips"),
        ({"portConfig": [NETWORK | {"macAddress": "fa:16:3e:00:00:01"}]}, "mac_address"),
    ):
        assert words in await tenant.edit(instances, "ImportRefused", instanceConfig=[entry | harm])

    more = {"metadata": {"team": "b"}, "dataVolumesConfig": [{"name": "data", "size": 1}]}
    await tenant.annotate(instances, POWER, "asleep")
    await tenant.edit(instances, "ImportRefused", instanceConfig=[entry | more], sleep="Stop")
    await tenant.annotate(instances, POWER, "awake")
    shown = await pending(tenant, instances)
    assert shown["changes"] == [
        "attach the volume web-data to the server old",
        'change the server old: metadata.stale from "x" to null, metadata.team from "a" to "b"',
        'change the server old: name from "old" to "web"',
        "create the volume web-data",
    ]
    # The approval is for what was shown, and not for what the cloud has come to hold since.
    await project.post("compute", f"/servers/{id_}/metadata", {"metadata": {"new": "y"}})
    await tenant.annotate(instances, APPROVE, shown["approval"])
    await tenant.says(instances, "metadata.new")
    assert tenant.wire.seen(writes) == []
    await approve(tenant, instances)
    server = await tenant.one("servers")
    assert (server["id"], server["name"], server["metadata"]["team"]) == (id_, "web", "b")
    assert (tenant.actions(), await tenant.count("ports")) == ([], 1)

    rival = tenant.manifest("InstanceSet", "rival", sharedConfig=SMALL, instanceConfig=[entry])
    await tenant.cluster.create(rival)
    assert "InstanceSet main" in await tenant.becomes(rival, "OwnedElsewhere")
    await tenant.delete(rival)

    # The marker says that it was imported, so even a set that has lost its status retains it.
    await tenant.set_power(instances, "asleep")
    await tenant.lose_status(instances)
    await tenant.act(server, "lock")
    assert "Unlock it" in await tenant.edit(instances, "Conflict", instanceConfig=[])
    await tenant.act(server, "unlock")
    await tenant.becomes(instances)
    left = await legacy.snapshot(project)
    assert [left["servers"][0]["status"], len(left["ports"]), len(left["volumes"])] == [
        "ACTIVE",
        1,
        1,
    ]
    assert "ebbtide" not in json.dumps(left)


async def test_what_takes_no_marker_is_claimed_once_and_deleted_only_on_request(tenant, project):
    await project.post(
        "compute", "/os-keypairs", {"keypair": {"name": "k", "public_key": public_key()}}
    )
    group = await project.create("network", "/security-groups", "security_group", name="old")
    [public] = await project.list("network", "/networks", name="public")
    await tenant.start()
    await tenant.create("Network", "shared", wait="ImportNotFound", importId=public["id"])
    key = await tenant.create(
        "KeyPair", wait="ImportRefused", importId="k", publicKey=public_key(1)
    )
    await tenant.edit(key, "ImportPending", publicKey=public_key())
    await approve(tenant, key)

    elsewhere = await tenant.cluster.namespace()
    login = {"clouds.yaml": json.dumps(project.clouds)}
    rival = tenant.manifest("KeyPair", importId="k", publicKey=public_key())
    rival["metadata"]["namespace"] = elsewhere
    await tenant.cluster.create(
        o.manifest("v1", "Secret", elsewhere, "openstack", stringData=login), rival
    )
    await tenant.becomes(rival, "OwnedElsewhere")

    rules = await tenant.create("SecurityGroup", wait=None, importId=group, allowEgressAllIPv4=True)
    assert (await pending(tenant, rules))["changes"] == [
        "remove from old the rule egress IPv6 any anywhere"
    ]
    await approve(tenant, rules)
    assert len((await tenant.one("groups"))["security_group_rules"]) == 1

    network = await tenant.create(
        "Network", wait=None, importId=project.network_id, subnets=[{"cidr": "10.0.0.0/24"}]
    )
    await approve(tenant, network)
    await tenant.edit(network, "ConsentRequired", subnets=[])
    assert tenant.wire.seen(calls("DELETE", "/(subnets|os-keypairs).*")) == []
    for obj in key, rules, network:
        await tenant.edit(obj, importedDeletionPolicy="Delete")
    await asyncio.gather(*map(tenant.delete, (key, rules, network)))
    assert await tenant.resource_counts(foundations=True) == {}


async def test_adoption_of_what_ebbtide_did_not_make_points_to_import(tenant, project):
    server = await project.boot("legacy-1")
    group = await project.create("network", "/security-groups", "security_group", name="legacy-sg")
    await tenant.start()
    adopting = {"wait": None, "annotations": {ADOPT: "true"}}
    for obj, id_ in (
        (await tenant.instances("legacy-1", **adopting), server),
        (await tenant.create("SecurityGroup", "legacy-sg", **adopting), group),
    ):
        message = await tenant.becomes(obj, "NothingToAdopt")
        assert (id_ in message, "importId" in message) == (True, True)
    assert tenant.wire.seen(writes) == []


async def test_an_exported_server_can_lose_a_volume_and_be_replaced(tenant, project, tmp_path):
    [image] = await project.list("image", "/images", name=SMALL["imageName"])
    root = {"source_type": "image", "uuid": image["id"], "destination_type": "local"}
    blank = {"source_type": "blank", "destination_type": "volume", "volume_size": 1}
    disks = [root | {"boot_index": 0}, blank | {"delete_on_termination": True}]
    id_ = await old_server(
        tenant, block_device_mapping_v2=[*disks, blank, blank | {"volume_size": 2}]
    )
    await tenant.start()
    [instances] = [
        obj for obj in (await export(tenant, tmp_path))[0] if obj["kind"] == "InstanceSet"
    ]
    [entry] = instances["spec"]["instanceConfig"]
    entry["portConfig"][0]["network"] = NETWORK["network"]
    await tenant.cluster.create(instances)
    await approve(tenant, instances)

    async def volumes():
        return sorted((raw["size"], raw["status"]) for raw in await tenant.all("volumes"))

    entry["dataVolumesConfig"] = [each for each in entry["dataVolumesConfig"] if each["size"] == 2]
    await tenant.edit(instances, instanceConfig=[entry])
    await tenant.eventually(volumes, [(1, "available"), (1, "in-use"), (2, "in-use")])

    retired = entry | {"imageId": "0" * 32}
    message = await tenant.edit(instances, "ConsentRequired", instanceConfig=[retired])
    attached = (await tenant.one("servers"))["os-extended-volumes:volumes_attached"]
    assert {each["id"] in message for each in attached if each["delete_on_termination"]} == {True}
    await tenant.approve(instances, message)
    await tenant.becomes(instances, "LookupFailed")
    assert (await tenant.one("servers"))["id"] == id_

    refusal = tenant.wire.inject(error(503), when=calls("POST", "/servers"), times=1)
    changed = [entry | {"userData": "#cloud-config"}]
    await tenant.approve(
        instances, await tenant.edit(instances, "ConsentRequired", instanceConfig=changed)
    )
    await tenant.becomes(instances)
    assert (refusal.hits, (await tenant.one("servers"))["id"] == id_) == (1, False)

    await tenant.delete(instances)
    await tenant.eventually(volumes, [(1, "available"), (2, "available")])
    assert "ebbtide" not in json.dumps(await tenant.all("volumes"))


async def test_an_instances_boot_volume_is_neither_exported_nor_imported(tenant, tmp_path):
    await tenant.start()
    await tenant.instances(
        "a", imageName=None, blockDevices=[{"image": {"nameRegex": "^Ubuntu"}, "volumeSize": 1}]
    )
    assert [obj["kind"] for obj in (await export(tenant, tmp_path))[0]] == ["Network"]
    id_ = (await tenant.one("volumes"))["id"]
    await tenant.create("Volume", wait="OwnedElsewhere", size=1, importId=id_)


async def test_an_imported_router_gives_up_its_connections_only_with_consent(tenant, project):
    [public] = await project.list("network", "/networks", name="public")
    gateway = {"network_id": public["id"]}
    id_ = await project.create("network", "/routers", "router", external_gateway_info=gateway)
    interface = {"subnet_id": project.subnet_id}
    await project.put("network", f"/routers/{id_}/add_router_interface", interface)
    await tenant.start()
    router = await tenant.create("Router", wait="ImportRefused", importId=id_, interfaces=[NETWORK])
    await tenant.edit(router, "ImportPending", externalNetwork={})
    await approve(tenant, router)
    message = await tenant.edit(router, "ConsentRequired", interfaces=[])
    assert await project.attached_subnets({"id": id_}) == ["10.0.0.0/24"]
    await tenant.approve(router, message)
    await tenant.becomes(router)
    assert await project.attached_subnets({"id": id_}) == []

    message = await tenant.edit(router, "ConsentRequired", externalNetwork=None)
    [address] = (await tenant.one("routers"))["external_gateway_info"]["external_fixed_ips"]
    assert address["ip_address"] in message
    await tenant.approve(router, message)
    await tenant.becomes(router)
    assert (await tenant.one("routers"))["external_gateway_info"] is None


async def test_the_spec_of_another_resource_is_not_applied_to_what_an_object_has(tenant, project):
    await tenant.start()
    group = await tenant.create("SecurityGroup", allowEgressAllIPv4=True)
    volume = {"dataVolumesConfig": [{"size": 1}]}
    instances = await tenant.instances("a", "b", spec={"sleep": "Stop"}, **volume)
    other_group = await project.create("network", "/security-groups", "security_group", name="x")
    entry = {"name": "a", "importId": await old_server(tenant), "flavorName": "d1.ram2cpu2"}
    before = await legacy.snapshot(project)
    await tenant.edit(group, "ImportRefused", importId=other_group, allowEgressAllIPv4=False)
    await tenant.edit(
        instances, "ImportRefused", instanceConfig=[entry | {"dataVolumesConfig": []}]
    )
    assert await legacy.snapshot(project) == before

    await tenant.set_power(instances, "asleep")
    assert sorted(await tenant.states()) == ["ACTIVE", "SHUTOFF", "SHUTOFF"]
    assert tenant.actions() == ["os-stop", "os-stop"]


async def test_an_import_needs_a_spec_that_says_which_volumes_go_with_the_server(tenant, project):
    [image] = await project.list("image", "/images", name=SMALL["imageName"])
    doomed = {"destination_type": "volume", "volume_size": 1, "delete_on_termination": True}
    root = {"source_type": "image", "uuid": image["id"], "boot_index": 0}
    disks = [doomed | root, doomed | {"source_type": "blank"}]
    id_ = await old_server(tenant, imageRef="", block_device_mapping_v2=disks)
    ids = {raw["bootable"]: raw["id"] for raw in await tenant.all("volumes")}
    boot, data = ({"volume": {"id": ids[key]}} for key in ("true", "false"))
    goes = {"deleteOnTermination": True}
    await tenant.start()
    instances = await tenant.instances(imageName=None, blockDevices=[boot | goes])
    entry = {"name": "old", "importId": id_}
    for config, words in (
        ({"blockDevices": [boot]}, ids["true"]),
        ({"blockDevices": [{"image": {"id": image["id"]}, "volumeSize": 1}]}, ids["true"]),
        ({"dataVolumesConfig": [data]}, ids["false"]),
        ({"blockDevices": [boot | goes, data]}, ids["false"]),
        ({"blockDevices": [data | goes]}, "boot disk"),
        ({"blockDevices": [boot | goes, {"volume": {"id": "0" * 32}}]}, "block devices"),
    ):
        message = await tenant.edit(instances, "ImportRefused", instanceConfig=[entry | config])
        assert words in message
    matching = entry | {"blockDevices": [boot | goes, data | goes]}
    await tenant.edit(instances, "ImportPending", instanceConfig=[matching])


async def test_a_volume_with_a_copy_of_an_imported_ones_marker_is_left_alone(tenant, project):
    older, newer = [
        await project.create("block-storage", "/volumes", "volume", name="data", size=1)
        for _ in range(2)
    ]
    await tenant.start()
    await approve(tenant, obj := await tenant.create("Volume", wait=None, size=1, importId=newer))
    metadata = (await project.get("block-storage", f"/volumes/{newer}"))["volume"]["metadata"]
    await project.put("block-storage", f"/volumes/{older}/metadata", {"metadata": metadata})
    await tenant.reconcile_now(obj)
    await tenant.lose_status(obj)
    await tenant.reconcile_now(obj)
    await tenant.eventually(lambda: tenant.cluster.status(obj, "id"), newer)
    assert tenant.wire.seen(calls("DELETE", ".*")) == []


async def test_an_approved_import_is_previewed_again_until_what_it_refers_to_is_in(tenant, project):
    server = {"id": await old_server(tenant)}
    await tenant.start()
    subnets = [{"cidr": "10.0.0.0/24"}]
    network = await tenant.create(
        "Network", wait="ImportPending", importId=project.network_id, subnets=subnets
    )
    instances = await tenant.instances(
        wait=None,
        spec={"instanceConfig": [{"name": "old", "importId": server["id"]}]},
        portConfig=[{"network": {"ref": "main"}}],
    )
    await tenant.annotate(instances, APPROVE, (await pending(tenant, instances))["approval"])
    await tenant.becomes(instances, "ReferenceNotReady")
    await project.post("compute", f"/servers/{server['id']}/metadata", {"metadata": {"new": "y"}})
    await approve(tenant, network)
    await tenant.says(instances, "metadata.new")
    await approve(tenant, instances)

    # Nova takes no change of metadata from a shelved server, so the set cannot let go of it yet.
    await tenant.act(server, "shelve")
    await tenant.eventually(tenant.states, ["SHELVED_OFFLOADED"])
    await tenant.cluster.patch(instances, spec={"instanceConfig": []})
    assert await tenant.says(instances, "SHELVED_OFFLOADED, so") == "Conflict"
    await tenant.act(server, "unshelve")
    await tenant.eventually(tenant.states, ["ACTIVE"])
    await tenant.reconcile_now(instances)
    await tenant.becomes(instances)
    assert "ebbtide" not in json.dumps([await tenant.all("servers"), await tenant.all("ports")])


async def test_following_each_message_gives_an_imported_subnet_another_range(tenant, project):
    await tenant.start()
    network = await tenant.create(
        "Network", wait=None, importId=project.network_id, subnets=[{"cidr": "10.0.0.0/24"}]
    )
    await approve(tenant, network)
    message = await tenant.edit(network, "ConsentRequired", subnets=[{"cidr": "10.9.0.0/24"}])
    await tenant.approve(network, message)
    await tenant.says(network, "which was imported")
    await tenant.approve(network, await tenant.becomes(network, "ConsentRequired"))
    await tenant.becomes(network)
    assert (await tenant.one("subnets"))["cidr"] == "10.9.0.0/24"
