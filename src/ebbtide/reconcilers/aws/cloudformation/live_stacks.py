"""This module reads stacks, their events and their change sets from CloudFormation."""

import re
from collections.abc import Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from ebbtide.reconcilers.aws.cloudformation.decide import StackState, state_of
from ebbtide.reconcilers.aws.cloudformation.revisions import StackRevision
from ebbtide.reconcilers.clients.aws import AwsClient, Refused, tags_of, without_request_ids
from ebbtide.watchers.resources import Json

#: An event of the stack itself with one of these statuses begins an operation.
_BEGINNINGS = re.compile("(CREATE|UPDATE|DELETE|IMPORT)_IN_PROGRESS")
_ROLLBACK_BEGINNINGS = re.compile(".*ROLLBACK_IN_PROGRESS")
#: A resource that fails with this reason was only cancelled because another one failed.
_CONSEQUENCE = re.compile("Resource (creation|update) cancelled")


@dataclass(frozen=True, kw_only=True)
class LiveStack:
    """This is a stack as CloudFormation describes it."""

    id: str
    name: str
    status: str
    reason: str
    updated: datetime
    tags: Mapping[str, str]
    outputs: Mapping[str, str] = field(repr=False)
    drift: str
    drift_checked: datetime | None

    @classmethod
    def from_json(cls, raw: Json) -> Self:
        drift = raw.get("DriftInformation", {})
        return cls(
            id=raw["StackId"],
            name=raw["StackName"],
            status=raw["StackStatus"],
            reason=raw.get("StackStatusReason", ""),
            updated=raw.get("LastUpdatedTime") or raw["CreationTime"],
            tags=tags_of(raw.get("Tags")),
            outputs={o["OutputKey"]: o.get("OutputValue", "") for o in raw.get("Outputs", ())},
            drift=drift.get("StackDriftStatus", ""),
            drift_checked=drift.get("LastCheckTimestamp"),
        )

    @property
    def state(self) -> StackState:
        return state_of(self.status)

    @property
    def revision(self) -> StackRevision:
        return StackRevision.read(self.tags)

    @property
    def fingerprint(self) -> str:
        """Return a value that changes with each creation and each update of the stack."""
        return f"{self.id.rpartition('/')[2]} {self.updated.isoformat()}"


async def describe(aws: AwsClient, name_or_id: str) -> LiveStack | None:
    """Return a stack, or None if it does not exist or has been deleted."""
    try:
        reply = await aws.call("cloudformation", "DescribeStacks", StackName=name_or_id)
    except Refused as error:
        if error.code == "ValidationError" and "does not exist" in str(error):
            return None
        raise
    stack = LiveStack.from_json(reply["Stacks"][0])
    return None if stack.status == "DELETE_COMPLETE" else stack


async def first_failure(aws: AwsClient, stack: LiveStack) -> str:
    """Return the first failure of the stack's last operation, or of its rollback if that failed."""
    is_stuck = stack.status.endswith("ROLLBACK_FAILED")
    beginning, cause = _ROLLBACK_BEGINNINGS if is_stuck else _BEGINNINGS, ""
    async with aclosing(
        aws.pages("cloudformation", "DescribeStackEvents", StackName=stack.id)
    ) as pages:
        async for page in pages:
            for event in page["StackEvents"]:  # The newest comes first.
                status = event.get("ResourceStatus", "")
                reason = event.get("ResourceStatusReason", "")
                if event.get("PhysicalResourceId") == stack.id:
                    if beginning.fullmatch(status):
                        operation = event.get("OperationId")
                        cause = cause or await why_invalid(aws, stack, operation=operation)
                        return cause or stack.reason
                elif status.endswith("_FAILED") and not _CONSEQUENCE.match(reason):
                    cause = _failure(event, reason)
    return cause or stack.reason


async def why_invalid(
    aws: AwsClient, stack: LiveStack, *, change_set: str | None = None, operation: str | None = None
) -> str:
    """Return why validation failed before anything was deployed, or an empty string.

    Another call reports that, and it does not exist in every region. Without a change set it also
    lists the failures of the stack's earlier operations, which `operation` leaves out.
    """
    which: Json = {"ChangeSetName": change_set} if change_set else {}
    with suppress(Refused):
        reply = await aws.call(
            "cloudformation",
            "DescribeEvents",
            StackName=stack.id,
            Filters={"FailedEvents": True},
            **which,
        )
        for event in reply.get("OperationEvents", ()):
            is_ours = operation is None or event.get("OperationId") == operation
            is_fatal = event.get("ValidationFailureMode") != "WARN"
            if is_ours and is_fatal and (reason := event.get("ValidationStatusReason")):
                return _failure(event, reason)
    return ""


def _failure(event: Json, reason: str) -> str:
    where = f"{event.get('LogicalResourceId')} ({event.get('ResourceType')})"
    return f"{where}: {without_request_ids(reason)}"


async def describe_change_set(aws: AwsClient, stack: LiveStack, name: str) -> Json | None:
    """Return a change set with the changes of all its pages, or None if it does not exist."""
    request: Json = {"StackName": stack.name, "ChangeSetName": name}
    try:
        pages = [page async for page in aws.pages("cloudformation", "DescribeChangeSet", **request)]
    except Refused as error:
        if error.code == "ChangeSetNotFound":
            return None
        raise
    return pages[0] | {"Changes": [change for page in pages for change in page.get("Changes", ())]}
