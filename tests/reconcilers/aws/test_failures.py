"""These tests cover stacks that fail, and an AWS that does not answer."""

import re
from datetime import timedelta

import pytest

from ebbtide.reconcilers.aws.cloudformation.names import name_of
from ebbtide.reconcilers.framework.api.markers import Marker
from tests.support.aws import objects as a
from tests.support.aws.wire import accept, calls, error, rewrite, showing, writes
from tests.support.servers.proxy import drop_reply, hang_up

pytestmark = pytest.mark.slow

GOOD = {"Q": a.queue_resource()}


async def test_a_failed_first_creation_recovers_on_request(wire, team, cloud):
    name = name_of(Marker("sandbox", "S3Bucket", team.ns, "main", ""), 50) + "-000000000000"
    await cloud.s3.create_bucket(
        Bucket=name, CreateBucketConfiguration={"LocationConstraint": "eu-west-1"}
    )
    await team.start(aws_resync_period="100ms")
    bucket = await team.create("S3Bucket", wait=None)
    message = await team.becomes(bucket, "CreateFailed")
    assert re.match(rf"Bucket \(AWS::S3::Bucket\): .*{name}.* already exists", message)
    team.ahead = timedelta(days=1)
    await team.passes_again(bucket, 5)
    assert wire.operations() == ["CreateStack"]

    await cloud.s3.delete_bucket(Bucket=name)
    await team.annotate(bucket, a.RECONCILE_AT, "now")
    await team.becomes(bucket)
    assert wire.operations() == ["CreateStack", "DeleteStack", "CreateStack"]


async def test_a_failed_creation_is_not_retained(emulated, team):
    await team.start()
    doomed = a.template({"Doomed": a.DOOMED})
    await team.delete(
        await team.create("Stack", wait="CreateFailed", template=doomed, deletionPolicy="Retain")
    )
    await team.eventually(team.stacks, [])


async def test_a_failed_update_is_not_repeated_and_can_be_undone(wire, team):
    await team.start(aws_resync_period="100ms")
    good = a.template(GOOD, {"Url": {"Ref": "Q"}})
    stack = await team.create("Stack", template=good)
    message = await team.edit(
        stack, "UpdateFailed", template=a.template(GOOD | {"Doomed": a.DOOMED})
    )
    assert message.startswith("Doomed (AWS::SecretsManager::SecretTargetAttachment): ")
    await team.passes_again(stack, 5)
    assert await team.queue(key="Url")
    await team.edit(stack, template=good)
    assert wire.operations() == ["CreateStack", "CreateChangeSet", "ExecuteChangeSet"]
    await team.edit(
        stack, template=a.template({"Q": a.queue_resource(DelaySeconds=4)}, {"Url": {"Ref": "Q"}})
    )
    assert (await team.queue(key="Url"))["DelaySeconds"] == "4"


async def test_a_transient_cause_is_tried_again_later(wire, team):
    wire.inject(error("AccessDenied", status=403), when=writes, times=1)
    await team.start(aws_resync_period="100ms")
    queue = await team.create("SQSQueue", wait=None)
    assert re.search(r"\d\d:\d\d:\d\dZ", await team.becomes(queue, "CreateFailed"))
    assert await team.cluster.condition(queue, "Reconciling") == "CreateFailed"
    await team.passes_again(queue)
    assert wire.operations() == ["CreateStack"]
    team.ahead = timedelta(minutes=2)
    await team.becomes(queue)


async def test_a_template_that_aws_refuses_is_not_sent_again(wire, team):
    await team.start(aws_resync_period="100ms")
    unknown = a.template({"X": {"Type": "AWS::Nothing::AtAll"}})
    stack = await team.create("Stack", wait=None, template=unknown)
    assert "AWS::Nothing::AtAll" in await team.becomes(stack, "CreateFailed")
    await team.passes_again(stack)
    assert wire.operations() == ["CreateStack"]
    await team.edit(stack, template=a.template(GOOD))


async def test_a_lost_reply_and_a_restart_leave_one_stack(wire, team):
    async def then_die(call, forward):
        await forward()
        await team.operator.kill()

    wire.inject(then_die, when=calls("CreateStack"), times=1)
    await team.start()
    queue = await team.create("SQSQueue", wait=None)
    await team.eventually(team.operator.task.done)
    assert "id" not in await team.cluster.status(queue, "stack")
    await team.start()
    await team.becomes(queue)
    (stack,) = await team.stacks()
    assert (await team.cluster.status(queue, "stack"))["id"] == stack["StackId"]
    assert wire.operations() == ["CreateStack"]


async def test_a_write_whose_reply_is_lost_is_repeated_with_its_token(wire, team):
    wire.inject(drop_reply, when=calls("CreateStack"), times=1)
    await team.start()
    await team.create("SQSQueue")
    assert len({call.parameters["ClientRequestToken"] for call in wire.seen(writes)}) == 1
    assert len(await team.stacks()) == 1


async def test_a_slow_stack_outlives_its_credentials(wire, team, monkeypatch):
    slow = wire.inject(
        showing("CREATE_IN_PROGRESS"), when=calls("DescribeStacks", mentioning="-slow-")
    )
    await team.start()
    queue = await team.create("SQSQueue", "slow", wait="Creating")
    await team.create("SQSQueue", "quick")

    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "renewed")
    slow.times = 0
    wire.inject(error("ExpiredToken", status=403), when=lambda call: call.access_key != "renewed")
    await team.becomes(queue)
    assert len(wire.seen(calls("CreateStack", mentioning="-slow-"))) == 1


@pytest.mark.parametrize(
    "fault", [error("Throttling", "Rate exceeded"), hang_up], ids=["throttled", "cut off"]
)
async def test_an_outage_delays_what_is_new_and_disturbs_nothing_else(wire, team, proxy, fault):
    await team.start()
    old = await team.create("SQSQueue", "old")
    before = await team.cluster.status(old)
    wire.inject(fault)
    await team.annotate(old, a.RECONCILE_AT, "now")
    new = await team.create("SQSQueue", "new", wait="CloudUnavailable")
    await team.eventually(lambda: len(wire.seen(calls("DescribeStacks", mentioning="-old-"))) > 6)
    assert await team.cluster.status(old) == before
    wire.heal()
    await team.becomes(new)


async def test_missing_credentials_are_named(wire, team, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    await team.start()
    queue = await team.create("SQSQueue", wait=None)
    assert "NoCredentials" in await team.becomes(queue, "CloudRefused")
    await team.delete(queue)


async def test_a_missing_setting_is_named(wire, team, monkeypatch):
    monkeypatch.delenv("EBBTIDE_AWS_DB_SUBNET_GROUP")
    monkeypatch.delenv("EBBTIDE_AWS_SECURITY_GROUPS")
    await team.start()
    database = await team.create("Postgres", wait=None)
    assert "--aws-db-subnet-group, --aws-security-groups" in await team.becomes(
        database, "NotConfigured"
    )
    assert wire.calls == []
    await team.create("SQSQueue")


async def test_a_failed_rollback_is_continued_and_never_deleted(wire, team):
    await team.start(aws_resync_period="100ms")
    queue = await team.create("SQSQueue")
    wire.inject(showing("UPDATE_ROLLBACK_FAILED"), when=calls("DescribeStacks"))
    wire.inject(accept, when=calls("ContinueUpdateRollback"))
    assert a.SKIP in await team.becomes(queue, "RollbackFailed")
    await team.passes_again(queue)
    team.ahead = timedelta(seconds=61)
    await team.eventually(lambda: len(wire.seen(calls("ContinueUpdateRollback"))), 2)
    await team.annotate(queue, a.SKIP, "Queue")
    await team.eventually(wire.operations, ["CreateStack", *["ContinueUpdateRollback"] * 3])
    skipped = [call.parameters.get("ResourcesToSkip.member.1") for call in wire.seen(writes)[1:]]
    assert skipped == [None, None, "Queue"]
    assert len({call.parameters["ClientRequestToken"] for call in wire.seen(writes)}) == 4
    wire.heal()
    await team.becomes(queue)


async def test_a_failed_deletion_names_its_blocker_and_skips_it_on_request(emulated, team, cloud):
    await team.start()
    repository = {"Type": "AWS::ECR::Repository", "Properties": {"RepositoryName": team.ns}}
    stack = await team.create("Stack", template=a.template({"Images": repository}))
    await cloud.ecr.put_image(repositoryName=team.ns, imageManifest="{}", imageTag="v1")
    await team.cluster.delete(stack)
    assert "Images (AWS::ECR::Repository)" in await team.becomes(stack, "DeleteFailed")
    await team.annotate(stack, a.SKIP, "Images")
    await team.eventually(lambda: team.cluster.get(stack), None)
    assert await team.stacks() == []
    assert (await cloud.ecr.list_images(repositoryName=team.ns))["imageIds"]


async def test_a_status_from_the_future_is_reported_and_polled(wire, team):
    await team.start()
    queue = await team.create("SQSQueue")
    wire.inject(showing("MIGRATE_PENDING"), when=calls("DescribeStacks"))
    assert "MIGRATE_PENDING" in await team.edit(queue, "UnknownStatus", delaySeconds=1)
    assert wire.operations() == ["CreateStack"]
    wire.heal()
    await team.becomes(queue)


async def test_a_creation_whose_rollback_fails_is_cleared_away_but_not_repeated(wire, team):
    wire.inject(rewrite(("ROLLBACK_COMPLETE", "ROLLBACK_FAILED")), when=calls("DescribeStacks"))
    await team.start(aws_resync_period="100ms")
    stack = await team.create(
        "Stack", wait="CreateFailed", template=a.template({"Doomed": a.DOOMED})
    )
    await team.passes_again(stack, 5)
    assert wire.operations() == ["CreateStack", "DeleteStack"]


async def test_adopting_a_half_deleted_stack_does_not_finish_its_deletion(wire, team):
    await team.start()
    await team.delete(await team.create("SQSQueue", deletionPolicy="Retain"))
    wire.inject(showing("DELETE_FAILED"), when=calls("DescribeStacks"))
    await team.create("SQSQueue", wait="NeedsRepair", annotations={a.ADOPT: "true"})
    assert wire.operations() == ["CreateStack"]
