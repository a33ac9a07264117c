"""This module reports resources that were changed outside Ebbtide. It repairs nothing."""

from datetime import datetime, timedelta

from ebbtide.reconcilers.aws.cloudformation.live_stacks import LiveStack
from ebbtide.reconcilers.aws.engine.context import AwsContext
from ebbtide.reconcilers.clients.aws import Refused
from ebbtide.reconcilers.framework.api.conditions import DRIFTED, ConditionUpdate
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.watchers.resources import Json, Key

#: This is not drift, because AWS is meant to raise the version in the maintenance window.
_EXPECTED = "/EngineVersion"


class DriftDetector:
    """This asks CloudFormation to look for drift now and then, and sets the condition Drifted."""

    def __init__(self) -> None:
        #: This holds when each detection was asked for. One that is under way, or that has failed,
        #: leaves no time on the stack.
        self._asked: dict[Key, datetime] = {}

    def forget(self, key: Key) -> None:
        self._asked.pop(key, None)

    async def check(self, ctx: AwsContext, stack: LiveStack) -> None:
        """Report the result of the last detection, and start another one if it is due."""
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
                ctx.requeue_after(ctx.slow_poll)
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
            message = f"The stack was changed outside Ebbtide: {listing(sorted(found))}."
            ctx.set_condition(ConditionUpdate(DRIFTED, True, DRIFTED, message))
        elif stack.drift == "UNKNOWN":
            ctx.set_condition(
                ConditionUpdate(DRIFTED, False, "NotChecked", "CloudFormation could not check it.")
            )
        else:
            ctx.set_condition(
                ConditionUpdate(DRIFTED, False, "InSync", "The stack matched its template.")
            )


def _describe(drift: Json) -> str | None:
    """Return a phrase for one resource's drift. It names no value, as one may be secret."""
    if drift["StackResourceDriftStatus"] == "DELETED":
        return f"{drift['LogicalResourceId']} was deleted"
    paths = {each["PropertyPath"] for each in drift.get("PropertyDifferences", ())} - {_EXPECTED}
    return f"{drift['LogicalResourceId']} {', '.join(sorted(paths))}" if paths else None
