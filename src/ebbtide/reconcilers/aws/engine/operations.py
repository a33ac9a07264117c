"""This module makes every request that changes a stack.

The caller has read the stack's ownership marker earlier in the same reconcile.
"""

from collections.abc import Collection
from typing import Any, NoReturn

from ebbtide.reconcilers.aws.api.models import SKIP_RESOURCES
from ebbtide.reconcilers.aws.api.status import RepairAttempt
from ebbtide.reconcilers.aws.cloudformation import live_stacks
from ebbtide.reconcilers.aws.cloudformation.attempts import RETRY_BACKOFF
from ebbtide.reconcilers.aws.cloudformation.decide import StackState
from ebbtide.reconcilers.aws.cloudformation.live_stacks import LiveStack
from ebbtide.reconcilers.aws.cloudformation.names import stack_name
from ebbtide.reconcilers.aws.cloudformation.revisions import DesiredStack
from ebbtide.reconcilers.aws.cloudformation.templates import ParameterOverrides, stack_policy
from ebbtide.reconcilers.aws.engine.context import AwsContext
from ebbtide.reconcilers.clients.aws import Refused
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.reconcilers.framework.reconcile.retries import RetryState
from ebbtide.watchers.resources import Json

#: These errors mean that an earlier write has landed: either ours, whose reply was lost, or
#: somebody else's. The next read of the stack tells which.
_OVERTAKEN = ("AlreadyExistsException", "TokenAlreadyExistsException", "InvalidChangeSetStatus")
#: The first word of a stack's status gives the reason to report while it is in progress.
_REASONS = {"CREATE": "Creating", "UPDATE": "Updating", "DELETE": "Deleting", "IMPORT": "Importing"}


class StackOperations:
    """This sends one object's requests to CloudFormation, each with a repeatable client token."""

    def __init__(self, ctx: AwsContext) -> None:
        self._ctx = ctx

    def progress(self, stack: LiveStack) -> Progressing:
        """Return the outcome for a stack that CloudFormation is working on."""
        reason = _REASONS.get(stack.status.partition("_")[0], "Waiting")
        if stack.state is StackState.UNKNOWN:
            reason = "UnknownStatus"
        elif "ROLLBACK" in stack.status:
            reason = "RollingBack"
        age = (self._ctx.now - stack.updated).total_seconds()
        return Progressing(reason, f"The stack is {stack.status}.", after=self._ctx.poll(age))

    async def create(
        self, desired: DesiredStack, overrides: ParameterOverrides, guarded: Collection[str]
    ) -> None:
        """Create the stack, with a stack policy for the guarded resource types."""
        name, record = stack_name(self._ctx.marker), self._ctx.record
        reply = await self._write(
            "CreateStack",
            StackName=name,
            ClientRequestToken=self._token("create"),
            **_contents(desired, overrides),
            **({"StackPolicyBody": stack_policy(guarded)} if guarded else {}),
        )
        if reply:
            record.id, record.name, record.status = reply["StackId"], name, "CREATE_IN_PROGRESS"

    async def create_change_set(
        self, stack: LiveStack, desired: DesiredStack, overrides: ParameterOverrides
    ) -> None:
        """Plan the current attempt's update."""
        await self._write(
            "CreateChangeSet",
            StackName=stack.id,
            ChangeSetName=self._change_set_name,
            ClientToken=self._token("plan"),
            **_contents(desired, overrides),
        )

    async def change_set(self, stack: LiveStack) -> Json | None:
        """Return the current attempt's change set, or None if it has not been created."""
        return await live_stacks.describe_change_set(self._ctx.aws, stack, self._change_set_name)

    async def why_change_set_failed(self, stack: LiveStack) -> str:
        return await live_stacks.why_invalid(self._ctx.aws, stack, change_set=self._change_set_name)

    async def execute_change_set(self, stack: LiveStack, *, disable_rollback: bool) -> None:
        await self._write(
            "ExecuteChangeSet",
            StackName=stack.name,
            ChangeSetName=self._change_set_name,
            ClientRequestToken=self._token("update"),
            DisableRollback=disable_rollback,
        )

    async def delete_change_set(self, stack: LiveStack) -> None:
        await self._write(
            "DeleteChangeSet", StackName=stack.name, ChangeSetName=self._change_set_name
        )

    async def update_directly(
        self, stack: LiveStack, desired: DesiredStack, overrides: ParameterOverrides
    ) -> None:
        """Update the stack without a change set."""
        await self._write(
            "UpdateStack",
            StackName=stack.id,
            ClientRequestToken=self._token("update"),
            **_contents(desired, overrides),
        )

    async def lift_policy(self, stack: LiveStack) -> None:
        """Lift the stack policy for an approved update, as a change set cannot override it."""
        self._ctx.record.unguarded = True
        await self._ctx.patch_status()
        await self._write("SetStackPolicy", StackName=stack.id, StackPolicyBody=stack_policy(()))

    async def restore_policy(self, stack: LiveStack, guarded: Collection[str]) -> None:
        """Put back the stack policy that `lift_policy` has lifted."""
        policy = stack_policy(guarded)
        await self._write("SetStackPolicy", StackName=stack.id, StackPolicyBody=policy)
        self._ctx.record.unguarded = False

    async def roll_back(self, stack: LiveStack, cause: str | None) -> NoReturn:
        """Start or continue the rollback of a failed update, and raise the outcome to report."""
        await self._begin_repair("RollbackFailed", stack, cause)
        request: Json = {"StackName": stack.id, "ClientRequestToken": self._token("undo", stack)}
        if stack.status == "UPDATE_FAILED":
            await self._write("RollbackStack", **request)
        else:
            if skipped := self._ctx.obj.resources_to_skip:
                request["ResourcesToSkip"] = skipped
            await self._write("ContinueUpdateRollback", **request)
        message = f"CloudFormation is rolling the stack back after this failure: {cause}"
        raise Progressing("RollingBack", message, after=self._ctx.poll())

    async def delete(self, stack: LiveStack, cause: str | None) -> NoReturn:
        """Start the stack's deletion, and raise the outcome to report."""
        ctx = self._ctx
        request: Json = {}
        if stack.status in ("DELETE_FAILED", "ROLLBACK_FAILED"):
            await self._begin_repair("DeleteFailed", stack, cause)
        if stack.status == "DELETE_FAILED" and ctx.obj.resources_to_skip:
            request["RetainResources"] = ctx.obj.resources_to_skip
        await ctx.patch_status()
        token = self._token("delete", stack)
        await self._write("DeleteStack", StackName=stack.id, ClientRequestToken=token, **request)
        raise Progressing("Deleting", "CloudFormation is deleting the stack.", after=ctx.poll())

    async def _begin_repair(self, reason: str, stack: LiveStack, cause: str | None) -> None:
        """Record another try at a repair, or raise `Stalled` if none is due yet.

        The first try is due at once, and so is one that somebody asks for with an annotation.
        """
        ctx, last = self._ctx, self._ctx.record.repair
        request = digest(ctx.obj.reconcile_at, ctx.obj.resources_to_skip, stack.status)
        retries = RetryState(last.request, last.tries, last.started) if last else RetryState("")
        if wait := retries.for_request(request).seconds_left(RETRY_BACKOFF, ctx.now):
            raise Stalled(
                reason,
                f"The stack is {stack.status}: {(cause or '').rstrip('.')}. Remove the cause, or "
                f"list the logical IDs to skip in the annotation {SKIP_RESOURCES}.",
                after=wait,
            )
        # The count goes on across requests, because it makes each try's client token new.
        ctx.record.repair = RepairAttempt(started=ctx.now, tries=retries.tries + 1, request=request)
        await ctx.patch_status()

    @property
    def _change_set_name(self) -> str:
        return f"ebbtide-{self._token('plan')}"

    def _token(self, operation: str, stack: LiveStack | None = None) -> str:
        """Return a client token from stored values, so that a repeat after a crash is the same."""
        record = self._ctx.record
        parts: list[object] = [
            record.attempt and record.attempt.revision,
            record.attempts,
            record.id,
        ]
        if stack:
            parts += [stack.status, record.repair and record.repair.tries]
        return f"{operation}-{digest(self._ctx.obj.uid, parts, length=32)}"

    async def _write(self, operation: str, **request: Any) -> Json | None:
        """Send one request. Return its reply, or None if another write came first."""
        try:
            return await self._ctx.aws.call("cloudformation", operation, **request)
        except Refused as error:
            if error.code in _OVERTAKEN or "_IN_PROGRESS state" in str(error):
                return None
            raise


def _contents(desired: DesiredStack, overrides: ParameterOverrides) -> Json:
    """Return the part of a request that a creation, a change set and an update have in common."""
    template = desired.template
    values = {**template.parameters, **desired.context.refs.secret, **overrides}
    return {
        "TemplateBody": template.body,
        "Parameters": [
            {"ParameterKey": name}
            | ({"UsePreviousValue": True} if value is None else {"ParameterValue": value})
            for name, value in values.items()
        ],
        "Tags": [{"Key": key, "Value": value} for key, value in desired.tags.items()],
        "Capabilities": template.capabilities,
    } | ({"RoleARN": template.role} if template.role else {})
