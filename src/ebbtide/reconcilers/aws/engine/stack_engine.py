"""This module takes a stack one step towards what its object asks for. It never waits for AWS."""

import re
from contextlib import suppress
from typing import Any, NoReturn

from ebbtide.reconcilers.aws.api.status import ApplyAttempt
from ebbtide.reconcilers.aws.cloudformation import attempts, data_loss, decide, live_stacks
from ebbtide.reconcilers.aws.cloudformation.decide import StackAction, StackState
from ebbtide.reconcilers.aws.cloudformation.live_stacks import LiveStack
from ebbtide.reconcilers.aws.cloudformation.revisions import DesiredStack
from ebbtide.reconcilers.aws.engine.context import AwsContext
from ebbtide.reconcilers.aws.engine.kind import AwsKind, Postponement
from ebbtide.reconcilers.aws.engine.operations import StackOperations
from ebbtide.reconcilers.clients.aws import Refused
from ebbtide.reconcilers.framework.api.conditions import UPDATE_HELD, ConditionUpdate
from ebbtide.reconcilers.framework.api.metadata import RECONCILE_AT
from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.consent import ApprovalRequired, require_approval
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.watchers.resources import Json

# CloudFormation uses the second wording for a template with a transform.
_NO_CHANGES = re.compile("didn't contain changes|No updates are to be performed")
_ADOPTING = "Adopting the stack updates it."
_NOTHING_TO_ADOPT = (
    "There was nothing to adopt, so a new stack is created. Ebbtide adopts only the stack of an "
    "earlier object of this name. An AWSSleepTarget puts to sleep what something else built."
)


class StackEngine:
    """This carries out the action that `decide` chooses for a stack, during one reconcile."""

    def __init__(self, ctx: AwsContext, kind: AwsKind[Any], desired: DesiredStack) -> None:
        self._ctx = ctx
        self._kind = kind
        self._desired = desired
        self._operations = StackOperations(ctx)

    async def advance(self, stack: LiveStack | None, postponed: Postponement | None) -> None:
        """Take the next step, and raise `NotReady` unless the stack is fit for use as it is.

        `postponed` is why no update may begin now, if there is such a reason.
        """
        ctx, state = self._ctx, stack.state if stack else StackState.ABSENT
        is_current = stack is not None and self._is_current(stack)
        is_old_failure = is_current and state is StackState.UPDATE_ROLLBACK_COMPLETE
        cause = None
        if stack and state in decide.FAILED and not is_old_failure:
            cause = self._desired.redact(await live_stacks.first_failure(ctx.aws, stack))
        attempt = attempts.due_attempt(ctx.record.attempt, self._fresh_attempt(stack), cause)
        action = decide.action_for_apply(
            state,
            is_current=is_current,
            is_due=attempt is not None,
            had_data=ctx.record.provisioned and self._kind.holds_data(),
        )
        ctx.remove_condition(UPDATE_HELD)
        if stack and ctx.record.unguarded and action is not StackAction.POLL:
            await self._operations.restore_policy(stack, self._kind.data_types)

        match action, stack, attempt:
            case StackAction.SETTLE, LiveStack() as stack, _:
                await self._settle(stack)
            case StackAction.UPDATE, LiveStack() as stack, ApplyAttempt() as attempt:
                if self._awaits_upgrade(stack):
                    await self._settle(stack)
                elif not self._is_postponed(stack, postponed):
                    await self._update(stack, attempt)
            case StackAction.CREATE, _, ApplyAttempt() as attempt:
                await self._create(attempt)
            case StackAction.RECREATE, _, _:
                await self._recreate()
            case StackAction.DISCARD, LiveStack() as stack, _:
                await self._discard(stack, attempt, cause)
            case StackAction.ROLL_BACK | StackAction.CONTINUE_ROLLBACK, LiveStack() as stack, _:
                await self._operations.roll_back(stack, cause)
            case StackAction.POLL, LiveStack() as stack, _:
                raise self._operations.progress(stack)
            case _:
                self._report_failure(stack, cause)

    # A stack that is up to date, or whose update has to wait

    def _is_current(self, stack: LiveStack) -> bool:
        """Return whether the stack is this object's, and runs the desired template."""
        # Should a rollback leave the new tag in place, the update must not count as a success.
        was_undone = stack.state is StackState.UPDATE_ROLLBACK_COMPLETE and self._was_attempted()
        is_applied = stack.revision.rendered == self._desired.revision.rendered
        return self._ctx.owns(stack) and is_applied and not was_undone

    def _was_attempted(self) -> bool:
        """Return whether the recorded attempt is at the desired revision."""
        attempt = self._ctx.record.attempt
        return attempt is not None and attempt.revision == str(self._desired.revision)

    async def _settle(self, stack: LiveStack) -> None:
        """Record that the spec has been applied.

        The stack may still run the template that an earlier version of Ebbtide made of that spec.
        """
        await self._delete_unused_change_set(stack)
        record = self._ctx.record
        record.inputs = self._desired.revision.inputs
        record.attempt = record.repair = None
        record.retention = self._kind.retention(self._ctx.spec)
        self._kind.on_applied(self._ctx, self._desired.context.refs)

    def _awaits_upgrade(self, stack: LiveStack) -> bool:
        """Return whether an update that only an upgrade of Ebbtide caused is waiting for approval.

        The stack works as it is, so the object stays Ready, with the condition UpdateHeld.
        """
        ctx, revision = self._ctx, self._desired.revision
        is_edited = revision.inputs not in (stack.revision.inputs, ctx.record.inputs)
        if is_edited or revision.rendered == stack.revision.rendered or self._was_attempted():
            return False
        message = (
            "This version of Ebbtide has another template for the stack, which `ebbtide plan` "
            "prints. The next edit of the spec applies that too."
        )
        step = "upgrade", revision.rendered
        # A stack that is being adopted is not ours to delete until it has been updated.
        if not ctx.owns(stack):
            require_approval(ctx.obj, step, f"{_ADOPTING} {message}")
        try:
            require_approval(ctx.obj, step, message)
        except ApprovalRequired as required:
            ctx.set_condition(ConditionUpdate(UPDATE_HELD, True, "NewerTemplate", required.message))
            return True
        return False

    def _is_postponed(self, stack: LiveStack, postponed: Postponement | None) -> bool:
        """Return whether the update is postponed, or raise `Progressing` if that is not Ready."""
        if postponed is None:
            return False
        ctx, reason, why = self._ctx, "DatabaseNotAvailable", postponed.why
        if not ctx.owns(stack):
            raise Progressing("AdoptionPending", f"{_ADOPTING} {why}", after=ctx.slow_poll)
        ctx.set_condition(ConditionUpdate(UPDATE_HELD, True, reason, why))
        if not postponed.stays_ready:
            raise Progressing(reason, why, after=ctx.slow_poll)
        return True

    # Attempts

    def _fresh_attempt(self, stack: LiveStack | None) -> ApplyAttempt:
        return ApplyAttempt(
            revision=str(self._desired.revision),
            before=stack.fingerprint if stack else "",
            started=self._ctx.now,
            reconcile_at=self._ctx.obj.reconcile_at,
            retries_conflicts=True,
        )

    async def _begin(self, attempt: ApplyAttempt, stack: LiveStack | None) -> None:
        """Store the finalizer and the attempt, which must both come before any write to AWS."""
        ctx, record = self._ctx, self._ctx.record
        await ctx.add_finalizer()
        if attempt != record.attempt:
            if stack:
                await self._delete_unused_change_set(stack)
            record.attempt = attempt
            record.attempts += 1
            record.inputs = ""
        await ctx.patch_status()

    async def _delete_unused_change_set(self, stack: LiveStack) -> None:
        """Delete the last attempt's change set if it never ran. AWS deletes one that did."""
        attempt = self._ctx.record.attempt
        if attempt and attempt.before == stack.fingerprint and self._ctx.record.provisioned:
            with suppress(Refused):
                await self._operations.delete_change_set(stack)

    # Creating

    async def _create(self, attempt: ApplyAttempt) -> NoReturn:
        ctx = self._ctx
        overrides = await self._kind.before_create(ctx, ctx.spec)
        if ctx.obj.adopts_without_stack:
            ctx.record_event("NothingToAdopt", _NOTHING_TO_ADOPT, warning=True)
        await self._begin(attempt, None)
        try:
            await self._operations.create(self._desired, overrides, self._kind.data_types)
        except Refused as error:
            self._report_refusal(None, str(error))
        raise Progressing("Creating", "CloudFormation is creating the stack.", after=ctx.poll())

    async def _recreate(self) -> NoReturn:
        """Create a stack in place of one that held data and is gone, once that is approved."""
        ctx = self._ctx
        ctx.record.status = "DELETE_COMPLETE"
        message = (
            f"The stack {ctx.record.name} was deleted outside Ebbtide. "
            "A new one would start without its data."
        )
        require_approval(ctx.obj, ("recreate", ctx.record.id), message, reason="StackLost")
        ctx.status.outputs = {}
        ctx.record.provisioned = False
        await self._create(self._fresh_attempt(None))

    async def _discard(
        self, stack: LiveStack, attempt: ApplyAttempt | None, cause: str | None
    ) -> NoReturn:
        """Delete a stack that never worked. `attempt` is the creation that will follow, if any."""
        if attempt:
            await self._begin(attempt, None)
        elif failed := self._ctx.record.attempt:
            # Once the stack has gone, nothing else would show that the attempt has run.
            failed.refusal = failed.refusal or cause or stack.status
        await self._ctx.add_finalizer()
        await self._operations.delete(stack, cause)

    # Updating

    async def _update(self, stack: LiveStack, attempt: ApplyAttempt) -> NoReturn:
        """Take the attempt's change set one step further: create it, or review and execute it."""
        ctx, operations = self._ctx, self._operations
        is_new = attempt != ctx.record.attempt
        overrides = await self._kind.before_update(ctx, ctx.spec, stack)
        await self._begin(attempt, stack)
        try:
            change_set = None if is_new else await operations.change_set(stack)
            match change_set:
                case None:
                    await operations.create_change_set(stack, self._desired, overrides)
                case {"Status": "FAILED", "StatusReason": str(why)} if _NO_CHANGES.search(why):
                    # A change set overlooks outputs and tags. It has shown that no resource is
                    # at stake, so a direct update is safe.
                    await operations.update_directly(stack, self._desired, overrides)
                case {"Status": "FAILED"}:
                    detail = await operations.why_change_set_failed(stack)
                    self._report_refusal(stack, detail or change_set.get("StatusReason", ""))
                case {"ExecutionStatus": "AVAILABLE"}:
                    await self._review(stack, change_set)
                    never_worked = stack.state is StackState.CREATE_FAILED
                    await operations.execute_change_set(stack, disable_rollback=never_worked)
                case {"ExecutionStatus": "OBSOLETE" | "EXECUTE_FAILED" | "EXECUTE_COMPLETE"}:
                    ctx.record.attempt = None
        except Refused as error:
            self._report_refusal(stack, str(error))
        raise Progressing("Updating", "CloudFormation is updating the stack.", after=ctx.poll())

    async def _review(self, stack: LiveStack, change_set: Json) -> None:
        """Require approval of an update that may lose data, and lift the stack policy for it."""
        ctx, is_guarded = self._ctx, bool(self._kind.data_types)
        removals = data_loss.losses(change_set, self._kind.holds_data, is_guarded=is_guarded)
        applied, wanted = ctx.record.retention, self._kind.retention(ctx.spec)
        if losses := removals + data_loss.lowered(applied, wanted):
            require_approval(
                ctx.obj,
                ("update", stack.fingerprint, self._desired.revision.rendered, losses),
                f"This change would {listing(losses, limit=20)}, and data may be lost. "
                "Undo it, or approve it.",
            )
        ctx.record.retention = data_loss.highest(applied, wanted)
        if removals and is_guarded:
            await self._operations.lift_policy(stack)

    # Failures

    def _report_refusal(self, stack: LiveStack | None, why: str) -> NoReturn:
        """Record that AWS refused to start the attempt, and raise the outcome for that."""
        attempt = self._ctx.record.attempt
        assert attempt is not None
        attempt.refusal = self._desired.redact(why)[:2000] or "AWS gave no reason"
        self._report_failure(stack, None)

    def _report_failure(self, stack: LiveStack | None, cause: str | None) -> NoReturn:
        """Raise the outcome for a failure, which says whether and when it will be retried."""
        ctx, attempt = self._ctx, self._ctx.record.attempt
        if stack and stack.state in (StackState.DELETE_FAILED, StackState.IMPORT_ROLLBACK_FAILED):
            message = f"The stack is {stack.status}, which Ebbtide did not bring about: {cause}"
            raise Stalled("NeedsRepair", f"{message.rstrip('.')}. Repair it in CloudFormation.")
        assert attempt is not None
        cause = (attempt.refusal or cause or "").rstrip(".")
        reason = "UpdateFailed" if stack and stack.state in decide.USABLE else "CreateFailed"
        if at := attempts.retry_time(attempt, cause, ctx.now):
            message = f"{cause}. It will be tried again at {format_time(at)}."
            raise Progressing(
                reason, message, after=max((at - ctx.now).total_seconds(), ctx.poll())
            )
        raise Stalled(reason, f"{cause}. To try again, edit the spec or set {RECONCILE_AT}.")
