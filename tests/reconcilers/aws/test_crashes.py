"""These tests kill the operator after one write, to Kubernetes or AWS, in an object's life."""

import pytest

from tests.support.aws import objects as a
from tests.support.aws.team import code_of
from tests.support.aws.wire import calls, writes
from tests.support.reaper import Reaper

pytestmark = pytest.mark.slow

#: No life has this many writes. A point past the last write gives a life with no crash.
POINTS = 30
LIVES = {
    "SQSQueue": ({"maxReceiveCount": 3}, {"maxReceiveCount": None}),
    "S3Bucket": (
        {"deletionPolicy": "Delete", "noncurrentVersionDays": 3},
        {"noncurrentVersionDays": 5},
    ),
    "Postgres": ({"sleep": "Stop"}, {"backupRetentionDays": 9}),
}


def pytest_generate_tests(metafunc):
    if "point" in metafunc.fixturenames:
        every = metafunc.config.getoption("--every-crash-point")
        lives = [(kind, point) for kind in LIVES for point in range(POINTS)]
        metafunc.parametrize(("kind", "point"), lives if every else lives[2::11])


async def live(team, kind):
    spec, edit = LIVES[kind]
    obj = await team.create(kind, **spec)
    (stack,) = await team.stacks()
    outputs = await team.cluster.status(obj, "outputs")
    if kind == "SQSQueue":
        await team.approve(obj, await team.edit(obj, "ConsentRequired", **edit))
        await team.becomes(obj)
        assert "RedrivePolicy" not in await team.queue()
        policy = await team.cloud.cloudformation.get_stack_policy(StackName=stack["StackId"])
        assert "Deny" in policy["StackPolicyBody"]
    else:
        await team.edit(obj, **edit)
    if kind == "S3Bucket":
        await team.cloud.s3.put_object(Bucket=outputs["S3BucketName"], Key="k", Body=b"x")
    if kind == "Postgres":
        await team.annotate(obj, a.POWER, "asleep")
        await team.eventually(lambda: team.cluster.status(obj, "power"), "asleep")
        cluster = await team.database(obj)
        assert (cluster["Status"], cluster["BackupRetentionPeriod"]) == ("stopped", 9)
    assert [each["StackId"] for each in await team.stacks()] == [stack["StackId"]]
    await team.delete(obj)
    return outputs


async def test_there_is_one_stack_and_none_is_leaked(wire, team, cloud, proxy, kind, point):
    await team.start()
    await team.becomes(team.grant)
    async with Reaper(team, lambda count: count == point + 1).watching(
        proxy, wire, writes
    ) as reaper:
        outputs = await live(team, kind)
    assert reaper.deaths or reaper.count < POINTS, "some writes have no crash point"

    assert await team.stacks() == []
    assert len(wire.seen(calls("CreateStack"))) == 1
    if kind == "S3Bucket":
        assert (
            await code_of(cloud.s3.list_objects_v2(Bucket=outputs["S3BucketName"]))
            == "NoSuchBucket"
        )
