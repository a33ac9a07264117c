"""These faults give the replies of AWS that the emulator never gives, in AWS's own wording."""

import re

from aiohttp import web

from tests.support.aws.wire import calls, error, rewrite

#: The RDS provider gives this reason when an update meets a cluster that is not available.
BUSY_CLUSTER = (
    'Resource handler returned message: "DB cluster is not available for modification. '
    '(Service: Rds, Status Code: 400, Request ID: 0f1e2d3c)" '
    "(RequestToken: 4b5a6978, HandlerErrorCode: ResourceConflict)"
)
NO_TAG_SESSION = error(
    "AccessDenied",
    "User: arn:aws:sts::000000000000:assumed-role/ebbtide/eks is not authorized to perform: "
    "sts:TagSession on resource: arn:aws:iam::000000000000:role/ebbtide/pull",
    status=403,
)


def _result(body):
    async def fault(call, forward):
        name = call.operation
        return web.Response(
            text=f"<{name}Response><{name}Result>{body}</{name}Result></{name}Response>"
        )

    return fault


def cluster_is(status):
    return rewrite((r"<Status>(available|stopped)<", f"<Status>{status}<"))


def instances_are(statuses):
    """`statuses` maps identifiers to statuses, and may be changed while the fault is in place."""

    def replace(instance):
        status = statuses.get(re.search("<DBInstanceIdentifier>(.*?)<", instance[0])[1])
        return (
            re.sub("(?<=<DBInstanceStatus>)[^<]*", status, instance[0]) if status else instance[0]
        )

    return rewrite((r"(?s)<DBInstance>.*?</DBInstance>", replace))


def upgrade_targets(*versions):
    targets = "".join(
        f"<UpgradeTarget><EngineVersion>{each}</EngineVersion></UpgradeTarget>" for each in versions
    )
    return rewrite(("<ValidUpgradeTarget/>", f"<ValidUpgradeTarget>{targets}</ValidUpgradeTarget>"))


def drift_detection(status, reason=""):
    """A detection that fails for some resources can still call the stack IN_SYNC."""
    return _result(
        f"<DetectionStatus>{status}</DetectionStatus><StackDriftStatus>IN_SYNC</StackDriftStatus>"
        f"<DetectionStatusReason>{reason}</DetectionStatusReason>"
    )


def fail_next_update(wire, resource, type_, reason):
    """Show the next change set as executed and rolled back, until another one is executed."""
    before = len(wire.seen(calls("ExecuteChangeSet")))

    def once_failed(operation):
        return lambda call: (
            call.operation == operation and len(wire.seen(calls("ExecuteChangeSet"))) == before + 1
        )

    rolled_back = rewrite(
        ("<LastUpdatedTime>.*?</LastUpdatedTime>", ""),
        (
            r"<StackStatus>\w+</StackStatus>",
            "<StackStatus>UPDATE_ROLLBACK_COMPLETE</StackStatus>"
            "<LastUpdatedTime>2099-01-01T00:00:00Z</LastUpdatedTime>",
        ),
    )
    event = _result(
        f"<StackEvents><member><LogicalResourceId>{resource}</LogicalResourceId>"
        f"<ResourceType>{type_}</ResourceType><ResourceStatus>UPDATE_FAILED</ResourceStatus>"
        f"<ResourceStatusReason>{reason}</ResourceStatusReason></member></StackEvents>"
    )
    wire.inject(_result(""), when=calls("ExecuteChangeSet"), times=1)
    wire.inject(rolled_back, when=once_failed("DescribeStacks"))
    wire.inject(event, when=once_failed("DescribeStackEvents"))
