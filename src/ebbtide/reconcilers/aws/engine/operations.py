"""Every write to CloudFormation. Each is for a stack whose marker this pass has just read."""

from collections.abc import Collection
from typing import Any, NoReturn

from ebbtide.reconcilers.aws.api.models import SKIP_RESOURCES, RepairAttempt
from ebbtide.reconcilers.aws.api.objects import AwsContext
from ebbtide.reconcilers.aws.cloudformation import decide, stacks
from ebbtide.reconcilers.aws.cloudformation.names import stack_name
from ebbtide.reconcilers.aws.cloudformation.revisions import DesiredStack
from ebbtide.reconcilers.aws.cloudformation.stacks import LiveStack
from ebbtide.reconcilers.aws.cloudformation.templates import stack_policy
from ebbtide.reconcilers.clients.aws import Refused
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.watchers.resources import Json

#: A write of ours landed although its reply did not, or somebody else's did. The next read tells.
_OVERTAKEN = ("AlreadyExistsException", "TokenAlreadyExistsException", "InvalidChangeSetStatus")
_DOING = {"CREATE": "Creating", "UPDATE": "Updating", "DELETE": "Deleting", "IMPORT": "Importing"}


class StackOperations:
    def __init__(self, ctx: AwsContext) -> None:
        self._ctx = ctx

    def progress(self, stack: LiveStack) -> Progressing:
        reason = _DOING.get(stack.status.partition("_")[0], "Waiting")
        if decide.state_of(stack.status) is decide.StackState.UNKNOWN:
            reason = "UnknownStatus"
        elif "ROLLBACK" in stack.status:
            reason = "RollingBack"
        age = (self._ctx.now - stack.updated).total_seconds()
        return self._ctx.waiting(reason, f"The stack is {stack.status}.", age=age)

    async def create(self, desired: DesiredStack, guarded: Collection[str]) -> None:
        name = stack_name(self._ctx.marker)
        reply = await self._write(
            "CreateStack",
            StackName=name,
            ClientRequestToken=self._token("create"),
            **_contents(desired),
            **({"StackPolicyBody": stack_policy(guarded)} if guarded else {}),
        )
        if reply:
            self._ctx.remember(id=reply["StackId"], name=name, status="CREATE_IN_PROGRESS")

    async def create_change_set(
        self, stack: LiveStack, desired: DesiredStack, kept: Collection[str]
    ) -> None:
        await self._write(
            "CreateChangeSet",
            StackName=stack.id,
            ChangeSetName=self._change_set_name,
            ClientToken=self._token("plan"),
            **_contents(desired, kept),
        )

    async def change_set(self, stack: LiveStack) -> Json | None:
        return await stacks.describe_change_set(self._ctx.aws, stack, self._change_set_name)

    async def why_change_set_failed(self, stack: LiveStack) -> str:
        return await stacks.why_invalid(self._ctx.aws, stack, change_set=self._change_set_name)

    async def execute_change_set(self, stack: LiveStack, *, keep_failures: bool) -> None:
        await self._write(
            "ExecuteChangeSet",
            StackName=stack.name,
            ChangeSetName=self._change_set_name,
            ClientRequestToken=self._token("update"),
            DisableRollback=keep_failures,
        )

    async def delete_change_set(self, stack: LiveStack) -> None:
        await self._write(
            "DeleteChangeSet", StackName=stack.name, ChangeSetName=self._change_set_name
        )

    async def update_directly(
        self, stack: LiveStack, desired: DesiredStack, kept: Collection[str]
    ) -> None:
        await self._write(
            "UpdateStack",
            StackName=stack.id,
            ClientRequestToken=self._token("update"),
            **_contents(desired, kept),
        )

    async def unguard(self, stack: LiveStack) -> None:
        """A change set cannot override the stack policy, as an update can."""
        self._ctx.remember(unguarded=True)
        await self._ctx.patch_status()
        await self._write("SetStackPolicy", StackName=stack.id, StackPolicyBody=stack_policy(()))

    async def guard(self, stack: LiveStack, types: Collection[str]) -> None:
        await self._write("SetStackPolicy", StackName=stack.id, StackPolicyBody=stack_policy(types))
        self._ctx.remember(unguarded=False)

    async def roll_back(self, stack: LiveStack, cause: str | None) -> NoReturn:
        await self._pace("RollbackFailed", stack, cause)
        request: Json = {"StackName": stack.id, "ClientRequestToken": self._token("undo", stack)}
        if stack.status == "UPDATE_FAILED":
            await self._write("RollbackStack", **request)
        else:
            if skipped := self._ctx.obj.skipped:
                request["ResourcesToSkip"] = skipped
            await self._write("ContinueUpdateRollback", **request)
        raise self._ctx.waiting("RollingBack", f"Rolling back after: {cause}")

    async def delete(self, stack: LiveStack, cause: str | None) -> NoReturn:
        request: Json = {}
        if stack.status in ("DELETE_FAILED", "ROLLBACK_FAILED"):
            await self._pace("DeleteFailed", stack, cause)
        if stack.status == "DELETE_FAILED" and self._ctx.obj.skipped:
            request["RetainResources"] = self._ctx.obj.skipped
        await self._ctx.patch_status()
        token = self._token("delete", stack)
        await self._write("DeleteStack", StackName=stack.id, ClientRequestToken=token, **request)
        raise self._ctx.waiting("Deleting", "CloudFormation is deleting the stack.")

    async def _pace(self, reason: str, stack: LiveStack, cause: str | None) -> None:
        """Try a repair at once, and then ever more rarely, or when somebody asks."""
        ctx, last = self._ctx, self._ctx.record.repair
        request = digest(ctx.obj.reconcile_at, ctx.obj.skipped, stack.status)
        if (wait := (decide.repair_time(last, request, ctx.now) - ctx.now).total_seconds()) > 0:
            raise Stalled(
                reason,
                f"The stack is {stack.status}: {(cause or '').rstrip('.')}. Remove the cause, or "
                f"name logical IDs to pass over in the annotation {SKIP_RESOURCES}.",
                after=wait,
            )
        tries = last.tries + 1 if last else 1
        ctx.remember(repair=RepairAttempt(started=ctx.now, tries=tries, request=request))
        await ctx.patch_status()

    @property
    def _change_set_name(self) -> str:
        return f"ebbtide-{self._token('plan')}"

    def _token(self, operation: str, stack: LiveStack | None = None) -> str:
        """From the stored record alone, so that a repeat after a crash is the same request."""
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
        try:
            return await self._ctx.aws.call("cloudformation", operation, **request)
        except Refused as error:
            if error.code in _OVERTAKEN or "_IN_PROGRESS state" in str(error):
                return None
            raise


def _contents(desired: DesiredStack, kept: Collection[str] = ()) -> Json:
    blueprint = desired.blueprint
    values = {**blueprint.parameters, **desired.context.refs.secret}
    return {
        "TemplateBody": blueprint.body,
        "Parameters": [
            {"ParameterKey": name}
            | ({"UsePreviousValue": True} if name in kept else {"ParameterValue": value})
            for name, value in values.items()
        ],
        "Tags": [{"Key": key, "Value": value} for key, value in desired.tags.items()],
        "Capabilities": blueprint.capabilities,
    } | ({"RoleARN": blueprint.role} if blueprint.role else {})
