"""This module reports resources that were changed outside Ebbtide. It repairs nothing."""

from datetime import datetime, timedelta

from ebbtide.reconcilers.aws.cloudformation.live_stacks import LiveStack
from ebbtide.reconcilers.aws.engine.context import AwsContext
from ebbtide.reconcilers.clients.aws import Refused, without_request_ids
from ebbtide.reconcilers.framework.api.conditions import DRIFTED, ConditionUpdate, find_condition
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.watchers.resources import Json, Key

#: This is not drift, because AWS is meant to raise the version in the maintenance window.
_EXPECTED = "/EngineVersion"
_NOT_CHECKED = "NotChecked"
#: If a detection is this recent at a restart, the last process may not have seen it end.
_RECENT = timedelta(hours=1)
_UNCHECKED = (
    "CloudFormation could not check every resource. The operator must be allowed to read each one."
)


class DriftDetector:
    """This asks CloudFormation to look for drift now and then, and sets the condition Drifted."""

    def __init__(self) -> None:
        #: This holds when each detection was asked for. One that is under way, or that has failed,
        #: may leave no time on the stack.
        self._asked: dict[Key, datetime] = {}
        #: This holds the ID of each detection that has not been seen to end. In the status, it
        #: would cost a settled object a write in every period.
        self._running: dict[Key, str] = {}

    def forget(self, key: Key) -> None:
        self._asked.pop(key, None)
        self._running.pop(key, None)

    async def check(self, ctx: AwsContext, stack: LiveStack) -> None:
        """Report the result of the last detection, and start another one if it is due."""
        key, period = ctx.obj.key, timedelta(seconds=ctx.settings.aws_drift_period)
        if not period:
            ctx.remove_condition(DRIFTED)
            return
        times = stack.updated, stack.drift_checked, self._asked.get(key)
        try:
            if key in self._running:
                await self._follow(ctx, stack)
                return
            must_repeat = key not in self._asked and _may_have_failed_unseen(ctx, stack)
            if not must_repeat:
                await _report_last(ctx, stack)
            if must_repeat or ctx.now - max(filter(None, times)) >= period:
                self._asked[key] = ctx.now
                reply = await ctx.aws.call("cloudformation", "DetectStackDrift", StackName=stack.id)
                self._running[key] = reply["StackDriftDetectionId"]
                ctx.requeue_after(ctx.slow_poll)
        except Refused as error:
            self._running.pop(key, None)
            if "already in progress" in str(error):  # The last process may have started it.
                self._asked.pop(key, None)
                ctx.requeue_after(ctx.slow_poll)
            else:
                ctx.set_condition(ConditionUpdate(DRIFTED, False, _NOT_CHECKED, str(error)))

    async def _follow(self, ctx: AwsContext, stack: LiveStack) -> None:
        """Report the running detection once it has ended.

        Only this call tells whether it passed over resources that the operator may not read.
        """
        reply = await ctx.aws.call(
            "cloudformation",
            "DescribeStackDriftDetectionStatus",
            StackDriftDetectionId=self._running[ctx.obj.key],
        )
        if reply["DetectionStatus"] == "DETECTION_IN_PROGRESS":
            ctx.requeue_after(ctx.slow_poll)
            return
        unchecked = ""
        if reply["DetectionStatus"] == "DETECTION_FAILED":
            why = without_request_ids(reply.get("DetectionStatusReason", ""))[:1000].rstrip(".")
            unchecked = f"{_UNCHECKED} It says: {why}." if why else _UNCHECKED
        await _report(ctx, stack, reply.get("StackDriftStatus", ""), unchecked)
        del self._running[ctx.obj.key]


def _may_have_failed_unseen(ctx: AwsContext, stack: LiveStack) -> bool:
    """Return whether a detection from before this process must be repeated to be believed.

    Its ID is lost, and the stack can say IN_SYNC after one that failed. An older detection is
    repeated only if it could change the condition to InSync, so that a restart repeats few.
    """
    if stack.drift_checked is None or stack.drift_checked < stack.updated:
        return False
    known = find_condition(ctx.status.conditions, DRIFTED)
    return known is None or known.reason == DRIFTED or ctx.now - stack.drift_checked < _RECENT


async def _report_last(ctx: AwsContext, stack: LiveStack) -> None:
    """Report the detection whose result is on the stack, whoever asked for it."""
    if stack.drift_checked is None:
        return
    # The stack does not show that a detection has failed, so only a complete one clears that.
    known = find_condition(ctx.status.conditions, DRIFTED)
    unchecked = known.message if known and known.reason == _NOT_CHECKED else ""
    if stack.drift_checked >= stack.updated:
        await _report(ctx, stack, stack.drift, unchecked)
    elif not unchecked:
        ctx.remove_condition(DRIFTED)


async def _report(ctx: AwsContext, stack: LiveStack, status: str, unchecked: str) -> None:
    """Set the condition for a drift status. `unchecked` says why it is incomplete, if it is."""
    found: list[str] = []
    if status in ("DRIFTED", "UNKNOWN"):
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
    elif unchecked or status == "UNKNOWN":
        ctx.set_condition(ConditionUpdate(DRIFTED, False, _NOT_CHECKED, unchecked or _UNCHECKED))
    else:
        message = "The stack matched its template."
        ctx.set_condition(ConditionUpdate(DRIFTED, False, "InSync", message))


def _describe(drift: Json) -> str | None:
    """Return a phrase for one resource's drift. It names no value, as one may be secret."""
    if drift["StackResourceDriftStatus"] == "DELETED":
        return f"{drift['LogicalResourceId']} was deleted"
    paths = {each["PropertyPath"] for each in drift.get("PropertyDifferences", ())} - {_EXPECTED}
    return f"{drift['LogicalResourceId']} {', '.join(sorted(paths))}" if paths else None
