"""These tests cover Principals, and the access that resources give them."""

from tests.support import objects as o
from tests.support.aws import objects as a


def access(level, principal="app"):
    return [{"principal": principal, "level": level}]


async def test_access_follows_whatever_order_things_come_and_go_in(team):
    await team.start()
    queue = await team.create("SQSQueue", wait="PRINCIPAL_NOT_FOUND", access=access("Write"))
    principal = await team.create("Principal", "app")
    await team.becomes(queue)
    arn = await team.output(queue, "QueueArn")
    assert await team.rights(principal) == {
        arn: {"sqs:GetQueueAttributes", "sqs:GetQueueUrl", "sqs:SendMessage"}
    }

    await team.edit(queue, access=access("Read"))
    assert "sqs:SendMessage" not in (await team.rights(principal))[arn]
    await team.edit(queue, access=[])
    await team.eventually(lambda: team.rights(principal), {})
    await team.edit(queue, access=access("Read"))
    await team.delete(principal)
    await team.becomes(queue, "PRINCIPAL_NOT_FOUND")


async def test_a_retained_bucket_gives_no_access(team):
    await team.start()
    principal = await team.create("Principal", "app")
    bucket = await team.create("S3Bucket", access=access("Read"))
    assert await team.rights(principal)
    await team.delete(bucket)
    await team.eventually(lambda: team.rights(principal), {})


async def test_the_group_label_needs_exactly_one_principal_that_is_ready(team):
    await team.start()
    group = {"labels": {a.GROUP: "shop"}}
    bucket = await team.create("S3Bucket", wait="PRINCIPAL_NOT_FOUND", **group)
    paused = {"ebbtide.io/paused": "true"}
    first = await team.create("Principal", "a", wait="Paused", annotations=paused, **group)
    await team.becomes(bucket, "PRINCIPAL_NOT_READY")
    await team.annotate(first, "ebbtide.io/paused", None)
    await team.becomes(bucket)
    assert (
        "s3:PutObject"
        in (await team.rights(first))[await team.output(bucket, "S3BucketArn") + "/*"]
    )

    second = await team.create("Principal", "b", **group)
    assert "a, b" in await team.becomes(bucket, "PRINCIPAL_MULTIPLE_MATCHES")
    await team.eventually(lambda: team.rights(first), {})
    assert await team.rights(second) == {}
    await team.delete(second)
    await team.becomes(bucket)


async def test_a_principal_of_another_namespace_is_not_found(team, cluster):
    await team.start()
    other = await cluster.namespace()
    await cluster.patch(team.grant, spec={"namespaces": [team.ns, other]})
    await cluster.create(principal := a.aws("Principal", other, "app"))
    await team.becomes(principal)
    await team.create("SQSQueue", wait="PRINCIPAL_NOT_FOUND", access=access("Read"))
    assert await team.rights(principal) == {}
    await team.delete(principal)


async def test_an_applications_own_service_account_is_used_but_not_changed(team, cluster):
    await cluster.create(account := o.manifest("v1", "ServiceAccount", team.ns, "main"))
    await team.start()
    principal = await team.create("Principal", wait=None)
    message = await team.becomes(principal, "ServiceAccountTaken")
    await team.annotate(account, *message.rpartition(" ")[2].split("="))
    await team.becomes(principal)
    await team.delete(principal)
    assert "ownerReferences" not in (await cluster.get(account))["metadata"]


async def test_access_can_be_taken_away_after_the_grant_has_gone(team):
    await team.start()
    principal = await team.create("Principal", "app")
    queue = await team.create("SQSQueue", access=access("Read"))
    await team.cluster.delete(team.grant)
    await team.becomes(principal, "NotGranted")
    await team.edit(queue, "NotGranted", access=[])
    await team.eventually(lambda: team.rights(principal), {})
