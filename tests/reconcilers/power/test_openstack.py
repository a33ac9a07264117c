"""Servers that Ebbtide did not build sleep and wake on the real Nova."""

import json

import pytest

from tests.support import objects as o
from tests.support.commands import ebbtide
from tests.support.openstack.wire import calls, error, rewrite, writes
from tests.support.reaper import Reaper
from tests.support.targets.legacy import OPT_IN

KIND = "OpenStackSleepTarget"


async def boot(tenant, name, *, owner=..., **fields):
    metadata = {OPT_IN: f"test/{tenant.ns}" if owner is ... else owner}
    return await tenant.project.boot(name, metadata=metadata if metadata[OPT_IN] else {}, **fields)


async def running(tenant, count):
    await tenant.eventually(tenant.states, ["ACTIVE"] * count)


async def rows(tenant, target):
    resources = await tenant.cluster.status(target, "resources")
    return {each["name"]: (each["state"], each.get("reason")) for each in resources}


@pytest.mark.parametrize(
    ("how", "state"),
    [("Stop", "SHUTOFF"), pytest.param("Shelve", "SHELVED_OFFLOADED", marks=pytest.mark.slow)],
)
async def test_only_running_servers_that_have_opted_in_sleep_and_wake(tenant, project, how, state):
    ids = [
        await boot(tenant, "a-ours"),
        await boot(tenant, "b-stopped"),
        await boot(tenant, "c-locked"),
        await boot(tenant, "d-untagged", owner=None),
        await boot(tenant, "e-theirs", owner=f"elsewhere/{tenant.ns}"),
    ]
    await tenant.start()
    await running(tenant, 5)
    await tenant.act({"id": ids[1]}, "os-stop")
    await tenant.act({"id": ids[2]}, "lock")
    day = ["ACTIVE", "SHUTOFF", *["ACTIVE"] * 3]
    await tenant.eventually(tenant.states, day)
    target = await tenant.create(KIND, sleep=how)

    await tenant.set_power(target, "asleep")
    assert await tenant.states() == [state, *day[1:]]
    assert await rows(tenant, target) == {
        "a-ours": ("Asleep", None),
        "b-stopped": ("Skipped", "AlreadyStopped"),
        "c-locked": ("Skipped", "Protected"),
    }
    await tenant.set_power(target, "awake")
    assert await tenant.states() == day
    assert {call.path for call in tenant.wire.seen(writes)} == {f"/servers/{ids[0]}/action"}


@pytest.mark.slow
async def test_shelving_waits_for_consent_and_a_missing_host_is_retried(tenant, project):
    await boot(
        tenant, "scratch", flavor=await project.add_flavor(**{"OS-FLV-EXT-DATA:ephemeral": 1})
    )
    await tenant.start(openstack_poll_period="200ms")
    await running(tenant, 1)
    target = await tenant.create(KIND, sleep="Shelve")
    await tenant.set_power(target, "asleep")
    assert await tenant.states() == ["ACTIVE"]
    await tenant.approve(target, await tenant.becomes(target))
    await tenant.eventually(lambda: rows(tenant, target), {"scratch": ("Asleep", None)})
    await tenant.eventually(tenant.states, ["SHELVED_OFFLOADED"])

    # Nova accepts the request, and the server stays shelved if the scheduler finds no host.
    no_host = tenant.wire.inject(error(202), when=calls("POST", ".*/action"))
    await tenant.annotate(target, o.POWER, "awake")
    assert await tenant.says(target, "no host", "StartFailed") == "NoCapacity"
    no_host.end()
    await tenant.set_power(target, "awake")
    assert await tenant.states() == ["ACTIVE"]


async def test_a_server_leaves_the_record_only_once_nova_says_that_it_is_gone(tenant, project):
    hidden, deleted, _ = [await boot(tenant, name) for name in "abc"]
    await tenant.start(openstack_poll_period="200ms")
    await running(tenant, 3)
    target = await tenant.create(KIND)
    await tenant.set_power(target, "asleep")
    await project.delete("compute", f"/servers/{deleted}")
    await tenant.eventually(tenant.states, ["SHUTOFF"] * 2)

    # This is how Nova answers while a server's cell is down.
    def leave_out(reply):
        reply["servers"] = [each for each in reply["servers"] if each["id"] != hidden]

    tenant.wire.inject(rewrite(leave_out), when=calls("GET", "/servers/detail"))
    tenant.wire.inject(error(500), when=calls("GET", f"/servers/{hidden}"))
    await tenant.annotate(target, o.POWER, "awake")
    await tenant.eventually(tenant.states, ["SHUTOFF", "ACTIVE"])
    await tenant.says(target, f"Cannot read Server/{hidden}")
    assert await tenant.cluster.condition(target, "Ready") == "CloudUnavailable"
    tenant.wire.heal()
    await tenant.set_power(target, "awake")
    assert await tenant.states() == ["ACTIVE"] * 2
    assert await tenant.cluster.get(o.sleep_record(target)) is None


@pytest.mark.slow
async def test_a_deleted_target_wakes_its_servers_although_its_secret_is_deleted_too(
    tenant, project
):
    server = await boot(tenant, "a")
    await tenant.start()
    await running(tenant, 1)
    target, secret = await tenant.create(KIND), o.manifest("v1", "Secret", tenant.ns, "openstack")
    await tenant.set_power(target, "asleep")
    await tenant.operator.kill()
    await project.delete("compute", f"/servers/{server}/metadata/{OPT_IN}")
    for each in secret, target:
        await tenant.cluster.delete(each)
    await tenant.start()
    await tenant.until_gone(target, secret, o.sleep_record(target))
    assert await tenant.states() == ["ACTIVE"]


@pytest.mark.slow
async def test_the_commands_work_with_the_secret_and_after_it_has_gone(
    tenant, project, admin_kubeconfig, tmp_path
):
    cluster, variables = tenant.cluster, {"KUBECONFIG": str(admin_kubeconfig)}
    await boot(tenant, "a")
    await tenant.start()
    await running(tenant, 1)
    target = await tenant.create(KIND)
    shown = await ebbtide(
        "preview", "-n", tenant.ns, "--cluster-name=test", "-o", "json", **variables
    )
    assert [each["atNight"] for each in json.loads(shown.out)[0]["resources"]] == ["Stop"]
    await tenant.set_power(target, "asleep")
    await tenant.operator.kill()
    for each in target, o.manifest("v1", "Secret", tenant.ns, "openstack"):
        await cluster.patch(each, metadata={"finalizers": None})
        await cluster.delete(each)

    done = await ebbtide("restore", "-n", tenant.ns, "--timeout=0s", **variables)
    assert (done.code, "There is no Secret" in done.err) == (1, True)
    (file := tmp_path / "clouds.yaml").write_text(json.dumps(project.clouds))
    variables["OS_CLIENT_CONFIG_FILE"] = str(file)
    done = await ebbtide("restore", "-n", tenant.ns, "--timeout=2m", **variables)
    assert (done.code, await tenant.states()) == (0, ["ACTIVE"]), done.err


@pytest.mark.slow
async def test_a_night_ends_well_if_the_operator_dies_after_every_write(tenant, proxy):
    await boot(tenant, "a")
    await tenant.start()
    await running(tenant, 1)
    reaper = Reaper(tenant, lambda count: True, "openstacksleeprecords")
    async with reaper.watching(proxy, tenant.wire, writes):
        target = await tenant.create(KIND)
        for request, state in ("asleep", "SHUTOFF"), ("awake", "ACTIVE"):
            await tenant.set_power(target, request)
            assert await tenant.states() == [state]
    assert reaper.deaths > 8
