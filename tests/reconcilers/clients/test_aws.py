"""These tests cover how the AWS client classifies errors, follows pages and limits its rate."""

import pytest
from prometheus_client import CollectorRegistry

from ebbtide.reconcilers.clients.aws import AwsClient, Refused, Unavailable, _from_reply


@pytest.mark.parametrize(
    ("code", "status", "kind"),
    [
        ("Throttling", 400, Unavailable),
        ("ExpiredTokenException", 400, Unavailable),
        ("RequestExpired", 400, Unavailable),
        ("RequestTimeout", 400, Unavailable),
        ("IDPCommunicationError", 400, Unavailable),
        ("ServerException", 500, Unavailable),
        ("IDPRejectedClaim", 403, Refused),
        ("AccessDenied", 403, Refused),
        # botocore takes it for throttling, but CloudFormation means its quota of stacks.
        ("LimitExceededException", 400, Refused),
    ],
)
def test_only_a_transient_error_is_an_outage(code, status, kind):
    reply = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}
    assert type(_from_reply("Operation", reply)) is kind


class Paged(AwsClient):
    """This answers each call with the next token of a list, and may make five calls a second."""

    def __init__(self, tokens):
        self.registry = CollectorRegistry()
        super().__init__(region=None, rates={"cloudformation": 5}, registry=self.registry)
        self.received, self._tokens = [], iter(tokens)

    async def _send(self, service, operation, acting_as, parameters):
        self.received.append(parameters.get("NextToken"))
        return {"NextToken": next(self._tokens, None)}


@pytest.mark.looptime
async def test_calls_keep_to_their_rate(looptime):
    aws = Paged([])
    for _ in range(56):
        await aws.call("cloudformation", "DescribeStacks")
    assert looptime == 10


@pytest.mark.looptime
@pytest.mark.parametrize("operation", ["DescribeStackEvents", "DescribeStackResourceDrifts"])
async def test_each_page_keeps_to_the_rate_and_is_counted(looptime, operation):
    aws = Paged(tokens := [f"token-{number}" for number in range(55)])
    assert len([page async for page in aws.pages("cloudformation", operation)]) == 56
    assert aws.received == [None, *tokens]
    assert looptime == 10
    labels = {"service": "cloudformation", "operation": operation, "code": "OK"}
    assert aws.registry.get_sample_value("ebbtide_aws_requests_total", labels) == 56


async def test_a_token_that_repeats_ends_the_paging():
    with pytest.raises(Unavailable, match="PaginationError"):
        async for _ in Paged(["same"] * 3).pages("cloudformation", "DescribeStackEvents"):
            pass
