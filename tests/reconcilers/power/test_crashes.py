"""These tests kill the operator after a write, to Kubernetes or to AWS, in a target's night."""

import pytest

from tests.support import objects as o
from tests.support.aws.wire import writes
from tests.support.reaper import Reaper
from tests.support.servers import proxy as kube
from tests.support.targets.legacy import STATES

pytestmark = pytest.mark.slow

#: No night has this many writes. A point past the last write gives a night with no crash.
POINTS = 50


def pytest_generate_tests(metafunc):
    if "point" in metafunc.fixturenames:
        every = metafunc.config.getoption("--every-crash-point")
        metafunc.parametrize("point", range(POINTS) if every else [5, 26])


async def live_through_a_night(owner, proxy, strikes):
    things = {type_: await owner.legacy.make(type_) for type_ in STATES}
    group, service = things["AutoScalingGroup"], things["ECSService"]
    await owner.legacy.autoscale(service, MinCapacity=2, MaxCapacity=9)
    await owner.cloud.autoscaling.put_scheduled_update_group_action(
        AutoScalingGroupName=group.id, ScheduledActionName="a", Recurrence="0 3 * * *", MinSize=1
    )
    await owner.start()
    await owner.becomes(owner.grant)
    async with Reaper(owner, strikes, "awssleeprecords").watching(
        proxy, owner.wire, writes
    ) as reaper:
        target = await owner.target(*things.values())
        await owner.ask(target, "asleep")
        assert await owner.are("asleep", *things.values())
        await owner.ask(target, "awake")
        assert await owner.are("awake", *things.values())
        await owner.eventually(lambda: owner.cluster.get(o.sleep_record(target)), None)

    assert await owner.legacy.autoscaling(service) == (2, 9, set())
    assert (await owner.legacy.describe(group))["SuspendedProcesses"] == []
    written = [
        call.reply for call in proxy.seen(kube.writes("awssleeprecords")) if call.status < 300
    ]
    entries = [e for r in written for e in r.get("spec", {}).get("resources", {}).values()]
    sizes = {(e["type"], e["size"]["min"], e["size"]["desired"]) for e in entries if e["size"]}
    assert sizes == {(type_, 2, 3) for type_ in ("AutoScalingGroup", "ECSService", "EKSNodeGroup")}
    assert {each["undone"] for each in entries} == {0}
    return reaper


async def test_no_size_is_lost_or_saved_as_zero_after_one_crash(owner, proxy, point):
    reaper = await live_through_a_night(owner, proxy, lambda count: count == point + 1)
    assert reaper.deaths or reaper.count < POINTS, "some writes have no crash point"


async def test_nor_if_the_operator_dies_after_every_write(owner, proxy):
    reaper = await live_through_a_night(owner, proxy, lambda count: True)
    # Each type takes at least one write to stop and one to start.
    assert reaper.deaths >= 2 * len(STATES)
