"""Has CloudFormation look for drift now and then, and reports what it found. It repairs nothing."""

from datetime import datetime, timedelta
from math import inf

from ebbtide.reconcilers.aws.api.models import DRIFTED
from ebbtide.reconcilers.aws.api.objects import AwsContext
from ebbtide.reconcilers.aws.cloudformation.stacks import LiveStack
from ebbtide.reconcilers.clients.aws import Refused
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.watchers.resources import Json, Key

#: AWS raises it in the maintenance window, as it was asked to.
_EXPECTED = "/EngineVersion"


class DriftDetector:
    def __init__(self) -> None:
        #: A detection that is under way, or that failed, leaves no time on the stack.
        self._asked: dict[Key, datetime] = {}

    def forget(self, key: Key) -> None:
        self._asked.pop(key, None)

    async def check(self, ctx: AwsContext, stack: LiveStack) -> None:
        period = timedelta(seconds=ctx.settings.aws_drift_period)
        if not period:
            ctx.remove_condition(DRIFTED)
            return
        times = stack.updated, stack.drift_checked, self._asked.get(ctx.obj.key)
        try:
            await self._report(ctx, stack)
            if ctx.now - max(filter(None, times)) >= period:
                self._asked[ctx.obj.key] = ctx.now
                await ctx.aws.call("cloudformation", "DetectStackDrift", StackName=stack.id)
                ctx.requeue_after(ctx.poll(inf))
        except Refused as error:
            ctx.set_condition(ConditionUpdate(DRIFTED, False, "NotChecked", str(error)))

    async def _report(self, ctx: AwsContext, stack: LiveStack) -> None:
        if stack.drift_checked is None:
            return
        if stack.drift_checked < stack.updated:
            ctx.remove_condition(DRIFTED)
            return
        found: list[str] = []
        if stack.drift == "DRIFTED":
            async for page in ctx.aws.pages(
                "cloudformation",
                "DescribeStackResourceDrifts",
                StackName=stack.id,
                StackResourceDriftStatusFilters=["MODIFIED", "DELETED"],
            ):
                found += filter(None, map(_describe, page["StackResourceDrifts"]))
        if found:
            message = f"Changed outside Ebbtide: {listing(sorted(found))}."
            ctx.set_condition(ConditionUpdate(DRIFTED, True, DRIFTED, message))
        elif stack.drift == "UNKNOWN":
            ctx.set_condition(
                ConditionUpdate(DRIFTED, False, "NotChecked", "CloudFormation could not tell.")
            )
        else:
            ctx.set_condition(
                ConditionUpdate(DRIFTED, False, "InSync", "It matched its template when checked.")
            )


def _describe(drift: Json) -> str | None:
    """Paths only, as a value may be secret."""
    if drift["StackResourceDriftStatus"] == "DELETED":
        return f"{drift['LogicalResourceId']} was deleted"
    paths = {each["PropertyPath"] for each in drift.get("PropertyDifferences", ())} - {_EXPECTED}
    return f"{drift['LogicalResourceId']} {', '.join(sorted(paths))}" if paths else None
