"""These tests cover sleep and the power state."""

import pytest

from tests.support import objects as o
from tests.support.servers import proxy as kube

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("how", "state"), [("Stop", "SHUTOFF"), ("Shelve", "SHELVED_OFFLOADED")])
async def test_only_what_was_running_sleeps_and_wakes(tenant, proxy, how, state):
    await tenant.start()
    instances = await tenant.instances("running", "stopped", spec={"sleep": how})
    await tenant.act((await tenant.all("servers"))[1], "os-stop")
    await tenant.eventually(tenant.states, ["ACTIVE", "SHUTOFF"])

    proxy.calls.clear()
    await tenant.set_power(instances, "asleep office 2099-06-15T20:00:00Z")
    assert await tenant.states() == [state, "SHUTOFF"]
    assert await tenant.cluster.condition(instances, "Asleep", "status") == "True"
    await tenant.set_power(instances, "awake office 2099-06-16T08:00:00Z")
    assert await tenant.states() == ["ACTIVE", "SHUTOFF"]
    written = [
        call.reply["status"]
        for call in proxy.seen(kube.writes("instancesets"))
        if call.status == 200
    ]
    assert {
        c["status"] for status in written for c in status["conditions"] if c["type"] == "Ready"
    } == {"True"}


async def test_an_edit_at_night_waits_for_the_morning_and_removing_sleep_wakes(tenant):
    await tenant.start()
    instances = await tenant.instances("a", spec={"sleep": "Shelve"})
    await tenant.set_power(instances, "asleep")
    await tenant.edit(instances, sharedConfig={"metadata": {"new": "1"}})
    assert await tenant.cluster.condition(instances, "UpdateHeld") == "ServerAsleep"
    await tenant.edit(instances, None, sleep=None)

    async def state():
        server = await tenant.one("servers")
        return server["status"], server["metadata"].get("new")

    generation = (await tenant.cluster.get(instances))["metadata"]["generation"]
    await tenant.eventually(
        lambda: tenant.cluster.status(instances, "appliedGeneration"), generation
    )
    assert await state() == ("ACTIVE", "1")
    assert await tenant.cluster.condition(instances, "UpdateHeld") is None


async def test_a_power_state_in_the_spec_is_enforced(tenant):
    await tenant.start()
    instances = await tenant.instances("a", powerState="paused")
    assert await tenant.states() == ["PAUSED"]
    for wanted, state in (
        ("shutoff", "SHUTOFF"),
        ("shelved_offloaded", "SHELVED_OFFLOADED"),
        ("active", "ACTIVE"),
    ):
        await tenant.edit(instances, sharedConfig={"powerState": wanted})
        assert await tenant.states() == [state]
    await tenant.act(await tenant.one("servers"), "os-stop")
    await tenant.eventually(tenant.states, ["SHUTOFF"])
    await tenant.reconcile_now(instances)
    await tenant.eventually(tenant.states, ["ACTIVE"])


async def test_a_server_that_shelving_would_erase_stays_awake_until_approved(tenant, project):
    cluster = tenant.cluster
    scratch = await project.add_flavor(**{"OS-FLV-EXT-DATA:ephemeral": 1})
    entries = [
        {"name": "scratch", "flavorName": scratch},
        {"name": "swap", "flavorName": await project.add_flavor(swap=64)},
    ]
    await tenant.start(controllers="schedules,openstack")
    instances = await tenant.instances(spec={"sleep": "Shelve", "instanceConfig": entries})
    at_risk = "scratch has an ephemeral disk of 1 GiB"
    assert await tenant.says(instances, at_risk, "Asleep") == "Awake"

    await cluster.create(schedule := o.schedule(namespace=tenant.ns, grace="0s", **o.ALWAYS_DOWN))
    message = await tenant.becomes(instances, "ConsentRequired")
    await tenant.says(schedule, at_risk, "Asleep")
    assert await cluster.condition(schedule, "Asleep", "status") == "False"
    await tenant.eventually(tenant.states, ["ACTIVE", "SHELVED_OFFLOADED"])

    await cluster.patch(schedule, spec=o.ALWAYS_UP)
    await tenant.eventually(lambda: cluster.condition(instances, "Asleep"), "Awake")
    await tenant.eventually(lambda: cluster.condition(schedule, "WorkloadsReady", "status"), "True")
    await tenant.becomes(instances)
    assert (await tenant.states(), tenant.actions()) == (["ACTIVE"] * 2, ["shelve", "unshelve"])
    await tenant.delete(schedule)

    await tenant.approve(instances, message)
    await tenant.set_power(instances, "asleep")
    assert await tenant.states() == ["SHELVED_OFFLOADED"] * 2

    # The approval is not for a disk that a later flavor brings, nor is powerState a way round it.
    await tenant.set_power(instances, "awake")
    entries[1] |= {"flavorName": scratch, "powerState": "shelved_offloaded"}
    message = await tenant.edit(instances, "ConsentRequired", instanceConfig=entries)
    assert "swap has an ephemeral disk" in message
    assert await tenant.states() == ["ACTIVE"] * 2
    await tenant.annotate(instances, "ebbtide.io/allow-data-loss", "true")
    await tenant.eventually(tenant.states, ["ACTIVE", "SHELVED_OFFLOADED"])
