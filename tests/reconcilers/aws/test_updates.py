"""These tests cover change sets, consent, newer templates and drift."""

import json
from datetime import timedelta

import pytest

from tests.support.aws import objects as a
from tests.support.aws import replies
from tests.support.aws.wire import calls, rewrite, showing, writes


async def test_an_edit_goes_through_a_change_set(wire, team):
    await team.start()
    queue = await team.create("SQSQueue", visibilityTimeout=60)
    await team.edit(queue, visibilityTimeout=0)
    assert (await team.queue())["VisibilityTimeout"] == "0"
    assert wire.operations() == ["CreateStack", "CreateChangeSet", "ExecuteChangeSet"]
    tokens = [
        c.parameters.get("ClientRequestToken") or c.parameters["ClientToken"]
        for c in wire.seen(writes)
    ]
    assert len(set(tokens)) == 3


async def test_a_change_set_that_sees_no_change_gives_way_to_an_update(wire, team):
    await team.start()
    queue = await team.create("SQSQueue")
    for delay, words in enumerate(
        ["It didn't contain changes.", "No updates are to be performed."]
    ):
        empty = f"<Status>FAILED</Status><StatusReason>{words}</StatusReason>"
        wire.inject(
            rewrite((r"<StatusReason>.*?</StatusReason>", ""), (r"<Status>\w+</Status>", empty)),
            when=calls("DescribeChangeSet"),
        )
        await team.edit(queue, delaySeconds=delay + 1)
        wire.heal()
    assert wire.operations() == ["CreateStack", *["CreateChangeSet", "UpdateStack"] * 2]


async def test_an_edit_that_the_template_does_not_see_costs_no_write(wire, team):
    await team.start()
    queue = await team.create("SQSQueue")
    await team.edit(queue, secret="elsewhere", deletionPolicy="Retain")
    assert await team.secret("elsewhere")
    await team.eventually(team.secret, None)
    assert wire.operations() == ["CreateStack"]


@pytest.mark.parametrize(
    ("kind", "field", "said"),
    [
        ("SQSQueue", "messageRetentionPeriod", "345600 to 60"),
        ("S3Bucket", "noncurrentVersionDays", "no limit to 1"),
        ("ImageRepository", "keepImages", "no limit to 1"),
        ("Postgres", "backupRetentionDays", "7 to 1"),
        ("Redis", "snapshotRetentionDays", "7 to 0"),
    ],
)
async def test_keeping_less_data_needs_consent(wire, team, kind, field, said):
    await team.start()
    obj, lower = await team.create(kind), int(said.split()[-1])
    message = await team.edit(obj, "ConsentRequired", **{field: lower})
    assert f"lower spec.{field} from {said}," in message
    assert wire.operations() == ["CreateStack", "CreateChangeSet"]
    await team.approve(obj, message)
    await team.becomes(obj)
    await team.edit(obj, **{field: lower + 1})
    assert wire.operations() == ["CreateStack", *["CreateChangeSet", "ExecuteChangeSet"] * 2]


async def denied_by_policy(team):
    (stack,) = await team.stacks()
    reply = await team.cloud.cloudformation.get_stack_policy(StackName=stack["StackId"])
    statements = json.loads(reply["StackPolicyBody"])["Statement"]
    return [
        s["Condition"]["StringEquals"]["ResourceType"] for s in statements if s["Effect"] == "Deny"
    ]


async def test_losing_a_data_holder_needs_consent_for_just_that_step(wire, team):
    await team.start()
    queue = await team.create("SQSQueue", maxReceiveCount=3)
    assert await denied_by_policy(team) == [["AWS::SQS::Queue"]]
    first = await team.edit(queue, "ConsentRequired", maxReceiveCount=None)
    assert "remove DLQueue (AWS::SQS::Queue)" in first

    await team.annotate(queue, "ebbtide.io/paused", "true")
    await team.becomes(queue, "Paused")
    await team.approve(queue, first)
    await team.edit(queue, None, delaySeconds=9)
    await team.annotate(queue, "ebbtide.io/paused", None)
    second = await team.becomes(queue, "ConsentRequired")
    assert second != first
    assert await team.queue(key="DLQueueURL")

    wire.calls.clear()
    await team.approve(queue, second)
    await team.becomes(queue)
    assert wire.operations() == ["SetStackPolicy", "ExecuteChangeSet", "SetStackPolicy"]
    assert "Deny" not in wire.seen(writes)[0].parameters["StackPolicyBody"]
    assert await denied_by_policy(team) == [["AWS::SQS::Queue"]]
    assert "DLQueueURL" not in await team.secret()


async def test_undoing_an_unapproved_edit_leaves_no_change_set(team, cloud):
    await team.start()
    queue = await team.create("SQSQueue", maxReceiveCount=3)
    await team.edit(queue, "ConsentRequired", maxReceiveCount=None)
    await team.edit(queue, maxReceiveCount=3)
    (stack,) = await team.stacks()
    assert (await cloud.cloudformation.list_change_sets(StackName=stack["StackId"]))[
        "Summaries"
    ] == []


async def test_a_replacement_is_named_with_its_cause(team):
    await team.start()
    stack = await team.create(
        "Stack", template=a.template({"Q": a.queue_resource(QueueName=team.ns)})
    )
    renamed = a.template({"Q": a.queue_resource(QueueName=f"{team.ns}-new")})
    message = await team.edit(stack, "ConsentRequired", template=renamed)
    assert "replace Q (AWS::SQS::Queue) for a change of QueueName" in message


@pytest.fixture
async def upgraded(wire, team, monkeypatch):
    """Create a queue, and then start an operator whose template for it has changed."""
    await team.start()
    queue = await team.create("SQSQueue", maxReceiveCount=3)
    await team.edit(queue, secret="main")
    await team.operator.stop()
    monkeypatch.setattr("ebbtide.reconcilers.aws.kinds.queue.FOURTEEN_DAYS", 1000)
    await team.start()
    await team.eventually(lambda: team.cluster.condition(queue, "UpdateHeld"), "NewerTemplate")
    await team.edit(queue, deletionPolicy="Retain")
    assert wire.operations() == ["CreateStack"]
    return queue


@pytest.mark.parametrize("by", ["approval", "edit"])
async def test_a_newer_template_waits_for_a_person(team, upgraded, by):
    if by == "edit":
        await team.edit(upgraded, delaySeconds=1)
    else:
        await team.approve(
            upgraded, await team.cluster.condition(upgraded, "UpdateHeld", "message")
        )
    await team.eventually(lambda: team.cluster.condition(upgraded, "UpdateHeld"), None)
    await team.becomes(upgraded)
    assert (await team.queue(key="DLQueueURL"))["MessageRetentionPeriod"] == "1000"


async def test_a_new_setting_reaches_only_the_stacks_that_use_it(wire, team):
    await team.start()
    await team.create("SQSQueue", "queue")
    cache = await team.create("Redis")
    await team.operator.stop()
    await team.start(aws_security_groups="sg-0000000011111111")
    await team.eventually(lambda: wire.seen(calls("ExecuteChangeSet")))
    await team.becomes(cache)
    (planned,) = wire.seen(calls("CreateChangeSet"))
    assert "sg-0000000011111111" in planned.parameters["TemplateBody"]


async def test_drift_is_reported_and_not_repaired(team, cloud):
    await team.start(aws_drift_period="200ms", aws_resync_period="100ms")
    queue = await team.create("SQSQueue")
    await team.eventually(lambda: team.cluster.condition(queue, "Drifted"), "InSync")
    url = await team.output(queue, "QueueURL")
    await cloud.sqs.set_queue_attributes(QueueUrl=url, Attributes={"DelaySeconds": "77"})
    await team.eventually(lambda: team.cluster.condition(queue, "Drifted", "status"), "True")
    message = await team.cluster.condition(queue, "Drifted", "message")
    assert message.endswith(": Queue /DelaySeconds.")
    await team.becomes(queue)
    assert (await team.queue())["DelaySeconds"] == "77"
    await cloud.sqs.set_queue_attributes(QueueUrl=url, Attributes={"DelaySeconds": "0"})
    await team.eventually(lambda: team.cluster.condition(queue, "Drifted"), "InSync")


async def test_a_detection_that_could_not_read_everything_is_not_in_sync(wire, team):
    await team.start(aws_resync_period="100ms")
    queue = await team.create("SQSQueue")
    slow = wire.inject(
        replies.drift_detection("DETECTION_IN_PROGRESS"),
        when=calls("DescribeStackDriftDetectionStatus"),
        times=2,
    )
    wire.inject(
        replies.drift_detection("DETECTION_FAILED", "Failed to detect drift on resource [Queue]"),
        when=calls("DescribeStackDriftDetectionStatus"),
    )
    team.ahead = timedelta(hours=13)
    assert await team.says(queue, "on resource [Queue]", "Drifted") == "NotChecked"
    assert slow.hits == 2

    await team.operator.stop()
    team.ahead = timedelta()
    await team.start(aws_resync_period="100ms")
    await team.passes_again(queue)
    assert await team.cluster.condition(queue, "Drifted") == "NotChecked"
    wire.heal()
    team.ahead = timedelta(hours=13)
    await team.eventually(lambda: team.cluster.condition(queue, "Drifted"), "InSync")


async def test_a_detection_that_fails_during_a_restart_is_repeated(wire, team):
    following = calls("DescribeStackDriftDetectionStatus")
    await team.start(aws_drift_period="200ms", aws_resync_period="100ms")
    queue = await team.create("SQSQueue")
    await team.eventually(lambda: team.cluster.condition(queue, "Drifted"), "InSync")
    running = wire.inject(replies.drift_detection("DETECTION_IN_PROGRESS"), when=following)
    await team.eventually(lambda: running.hits > 0, True)
    await team.operator.stop()

    wire.heal()
    wire.inject(replies.drift_detection("DETECTION_FAILED", "Access denied"), when=following)
    await team.start(aws_resync_period="100ms")
    assert await team.says(queue, "Access denied", "Drifted") == "NotChecked"


async def test_an_edit_that_is_undone_while_it_runs_is_undone_in_aws(wire, team):
    await team.start()
    queue = await team.create("SQSQueue")
    wire.inject(
        showing("UPDATE_IN_PROGRESS"),
        when=lambda call: (
            call.operation == "DescribeStacks" and wire.seen(calls("ExecuteChangeSet"))
        ),
    )
    await team.edit(queue, None, delaySeconds=5)
    await team.eventually(lambda: wire.seen(calls("ExecuteChangeSet")))
    await team.edit(queue, "Updating", delaySeconds=0)
    wire.heal()
    await team.becomes(queue)
    assert (await team.queue())["DelaySeconds"] == "0"
