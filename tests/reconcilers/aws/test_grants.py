"""These tests cover what a NamespaceGrant allows."""

import asyncio

from tests.support import objects as o
from tests.support.aws import objects as a
from tests.support.aws.team import tags


async def test_nothing_is_made_until_the_namespace_is_granted(wire, team, cluster):
    other = await cluster.namespace()
    await cluster.create(
        by_label := a.grant(
            other, namespaceSelector={"matchLabels": {"aws": other}}, kinds=["SQSQueue"]
        )
    )
    await cluster.create(queue := a.aws("SQSQueue", other), bucket := a.aws("S3Bucket", other))
    await team.start()
    message = await team.becomes(queue, "NotGranted")
    assert other in message
    assert "SQSQueue" in message
    assert wire.calls == []
    assert "finalizers" not in (await cluster.get(queue))["metadata"]
    await team.eventually(lambda: cluster.status(by_label, "namespaceCount"), 0)

    await cluster.patch(o.namespace(other), metadata={"labels": {"aws": other}})
    await team.becomes(queue)
    await team.becomes(bucket, "NotGranted")
    await team.eventually(lambda: cluster.status(by_label, "namespaceCount"), 1)


async def test_the_count_holds_when_many_arrive_at_once(team, cluster):
    await cluster.patch(team.grant, spec={"maxCount": {"SQSQueue": 2}})
    await team.start()
    queues = [a.aws("SQSQueue", team.ns, name) for name in "edcba"]
    await asyncio.gather(*map(cluster.create, queues))

    async def reasons():
        return sorted([await cluster.condition(queue, "Ready") or "" for queue in queues])

    await team.eventually(reasons, ["GrantExceeded"] * 3 + ["Ready"] * 2)
    stacks = await team.stacks()
    assert len(stacks) == 2
    gone = a.aws("SQSQueue", team.ns, tags(stacks[0])["ebbtide.io/name"])
    queues.remove(gone)
    await team.delete(gone)
    await team.eventually(reasons, ["GrantExceeded"] * 2 + ["Ready"] * 2)


#: Each row has a kind, a spec that is too large, and the limit that the message must give.
TOO_LARGE = [
    ("Postgres", {"instanceClass": "db.r8g.48xlarge"}, "db.serverless, db.t4g.* as instanceClass"),
    ("Postgres", {"instanceCount": 3}, "at most 2 as instanceCount, not 3"),
    ("Postgres", {"maxCapacity": 8.5}, "at most 8 as maxCapacity, not 8.5"),
    ("Redis", {"nodeType": "cache.r7g.large"}, "cache.t4g.* as nodeType"),
    ("Redis", {"nodeCount": 3}, "at most 2 as nodeCount"),
]


async def test_what_is_too_large_is_refused(team, cluster):
    postgres = {
        "instanceClasses": ["db.serverless", "db.t4g.*"],
        "maxInstances": 2,
        "maxCapacity": 8,
    }
    redis = {"nodeTypes": ["cache.t4g.*"], "maxNodes": 2}
    await cluster.patch(team.grant, spec={"postgres": postgres, "redis": redis})
    await team.start()
    for number, (kind, spec, limit) in enumerate(TOO_LARGE):
        obj = await team.create(kind, f"large-{number}", wait=None, **spec)
        assert limit in await team.becomes(obj, "GrantExceeded")
    assert await team.stacks() == []


async def test_withdrawing_a_grant_stops_edits_but_deletes_nothing_and_blocks_no_deletion(team):
    await team.start()
    stack = await team.create(
        "Stack", template=a.template({"Q": a.queue_resource()}, {"Url": {"Ref": "Q"}})
    )
    await team.cluster.delete(team.grant)
    await team.becomes(stack, "NotGranted")
    await team.edit(
        stack, "NotGranted", template=a.template({"Q": a.queue_resource(DelaySeconds=5)})
    )
    assert (await team.queue(key="Url"))["DelaySeconds"] == "0"
    await team.delete(stack)
    assert await team.stacks() == []


async def test_a_namespace_can_have_security_groups_of_its_own(emulated, team):
    await team.cluster.patch(team.grant, spec={"securityGroups": ["sg-00000000aaaaaaaa"]})
    await team.start()
    groups = (await team.database(await team.create("Postgres")))["VpcSecurityGroups"]
    assert [group["VpcSecurityGroupId"] for group in groups] == ["sg-00000000aaaaaaaa"]
