"""These tests read CloudFormation's answers of several pages, which the emulator never gives."""

from datetime import UTC, datetime

import pytest

from ebbtide.reconcilers.aws.cloudformation import live_stacks
from ebbtide.reconcilers.clients.aws import AwsClient

VALIDATIONS = [
    {
        "OperationId": operation,
        "LogicalResourceId": "Early",
        "ResourceType": "T",
        "ValidationFailureMode": mode,
        "ValidationStatusReason": reason,
    }
    for operation, mode, reason in [
        ("another", "FAIL", "misspelt"),
        ("last", "WARN", "not empty"),
        ("last", "FAIL", "taken"),
    ]
]


class Canned(AwsClient):
    """This answers an operation with one item on each page."""

    def __init__(self, field, items, **rest):
        super().__init__(region=None, rates={}, registry=None)
        self._field, self._items, self._rest = field, items, rest
        self.asked = 0

    async def _send(self, service, operation, acting_as, parameters):
        if operation == "DescribeEvents":
            return {"OperationEvents": VALIDATIONS}
        self.asked += 1
        number = int(parameters.get("NextToken", 0))
        more = {"NextToken": str(number + 1)} if number + 1 < len(self._items) else {}
        return {self._field: [self._items[number]], **more, **self._rest}


def stack(status):
    raw = {
        "StackId": "id",
        "StackName": "s",
        "StackStatus": status,
        "CreationTime": datetime.now(UTC),
    }
    return live_stacks.LiveStack.from_json(raw)


def event(name, status, reason=""):
    return {
        "OperationId": "last",
        "LogicalResourceId": name,
        "PhysicalResourceId": "id" if name == "s" else name,
        "ResourceType": "T",
        "ResourceStatus": status,
        "ResourceStatusReason": reason,
    }


HISTORY = [
    event("Old", "CREATE_FAILED", "of an earlier operation"),
    event("s", "UPDATE_IN_PROGRESS"),
    event("Slow", "UPDATE_FAILED", "Resource update cancelled"),
    event("Db", "UPDATE_FAILED", "no capacity (Service: Rds, Request ID: 12-ab)"),
    event("Next", "CREATE_FAILED", "its database is missing"),
    event("s", "UPDATE_ROLLBACK_IN_PROGRESS"),
    event("Stuck", "UPDATE_FAILED", "it is stopped"),
    event("s", "UPDATE_ROLLBACK_FAILED", "see the events"),
]


@pytest.mark.parametrize(
    ("status", "cause", "pages"),
    [
        ("UPDATE_ROLLBACK_COMPLETE", "Db (T): no capacity (Service: Rds)", 7),
        ("UPDATE_ROLLBACK_FAILED", "Stuck (T): it is stopped", 3),
    ],
)
async def test_the_first_real_failure_is_found_across_pages(status, cause, pages):
    aws = Canned("StackEvents", HISTORY[::-1])
    assert (await live_stacks.first_failure(aws, stack(status)), aws.asked) == (cause, pages)


async def test_a_failure_before_any_resource_comes_from_its_own_fatal_validation():
    aws = Canned("StackEvents", [event("s", "ROLLBACK_COMPLETE"), event("s", "CREATE_IN_PROGRESS")])
    assert await live_stacks.first_failure(aws, stack("ROLLBACK_COMPLETE")) == "Early (T): taken"


async def test_a_change_on_a_later_page_is_not_missed():
    aws = Canned("Changes", ["harmless", "destructive"], Status="CREATE_COMPLETE")
    change_set = await live_stacks.describe_change_set(aws, stack("CREATE_COMPLETE"), "name")
    assert change_set["Changes"] == ["harmless", "destructive"]
