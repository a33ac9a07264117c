"""Takes a live object's stack one step towards what is desired. It never waits for AWS."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any, NoReturn

from ebbtide.reconcilers.aws.api.models import ApplyAttempt, AwsSpec
from ebbtide.reconcilers.aws.api.objects import AwsContext
from ebbtide.reconcilers.aws.cloudformation import decide, review, stacks
from ebbtide.reconcilers.aws.cloudformation.decide import StackAction, StackState
from ebbtide.reconcilers.aws.cloudformation.revisions import DesiredStack
from ebbtide.reconcilers.aws.cloudformation.stacks import LiveStack
from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.aws.engine.operations import StackOperations
from ebbtide.reconcilers.clients.aws import Refused
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.api.markers import Ownership
from ebbtide.reconcilers.framework.api.metadata import RECONCILE_AT
from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.reconcilers.power.legacy_objects import UPDATE_HELD
from ebbtide.watchers.resources import Json

# The second is for a template with a transform.
_NO_CHANGES = re.compile("didn't contain changes|No updates are to be performed")
_FAILED = (
    *(
        StackState.CREATE_FAILED,
        StackState.ROLLBACK_COMPLETE,
        StackState.ROLLBACK_FAILED,
        StackState.UPDATE_FAILED,
    ),
    *(
        StackState.UPDATE_ROLLBACK_COMPLETE,
        StackState.UPDATE_ROLLBACK_FAILED,
        StackState.DELETE_FAILED,
        StackState.IMPORT_ROLLBACK_FAILED,
    ),
)


class StackEngine:
    def __init__(
        self, ctx: AwsContext, kind: AwsKind[Any], spec: AwsSpec, desired: DesiredStack
    ) -> None:
        self._ctx = ctx
        self._kind = kind
        self._spec = spec
        self._desired = desired
        self._do = StackOperations(ctx)

    async def advance(self, stack: LiveStack | None, postponed: str | None) -> None:
        """Returns if the object is Ready. `postponed` is why no update may begin now."""
        ctx, state = self._ctx, decide.state_of(stack.status if stack else None)
        is_current = stack is not None and self._is_current(stack, state)
        cause = None
        if (
            stack
            and state in _FAILED
            and not (is_current and state is StackState.UPDATE_ROLLBACK_COMPLETE)
        ):
            cause = self._desired.redact(await stacks.first_failure(ctx.aws, stack))
        attempt = decide.due_attempt(ctx.record.attempt, self._fresh_attempt(stack), cause)
        step = decide.action_for_apply(
            state,
            is_current=is_current,
            is_due=attempt is not None,
            held_data=ctx.record.provisioned and self._kind.holds_data(),
        )
        ctx.remove_condition(UPDATE_HELD)
        if stack and ctx.record.unguarded and step is not StackAction.POLL:
            await self._do.guard(stack, self._kind.data_types)

        match step, stack, attempt:
            case StackAction.SETTLE, LiveStack() as stack, _:
                await self._rest(stack)
            case StackAction.UPDATE, LiveStack() as stack, ApplyAttempt() as attempt:
                if not self._is_held(stack, postponed):
                    await self._update(
                        stack, attempt, keep_failures=state is StackState.CREATE_FAILED
                    )
            case StackAction.CREATE, _, ApplyAttempt() as attempt:
                await self._create(attempt)
            case StackAction.RECREATE, _, _:
                await self._recreate()
            case StackAction.DISCARD, LiveStack() as stack, _:
                await self._discard(stack, attempt, cause)
            case StackAction.ROLL_BACK | StackAction.CONTINUE_ROLLBACK, LiveStack() as stack, _:
                await self._do.roll_back(stack, cause)
            case StackAction.POLL, LiveStack() as stack, _:
                raise self._do.progress(stack)
            case _:
                self._report(stack, state, cause)

    def _is_current(self, stack: LiveStack, state: StackState) -> bool:
        revision, attempt = self._desired.revision, self._ctx.record.attempt
        # Should a rollback leave the new tag in place, it must not pass for a success.
        was_undone = (
            state is StackState.UPDATE_ROLLBACK_COMPLETE
            and attempt
            and attempt.revision == str(revision)
        )
        is_ours = self._ctx.marker.ownership_of(stack.tags) is Ownership.OURS
        return is_ours and stack.revision.rendered == revision.rendered and not was_undone

    def _fresh_attempt(self, stack: LiveStack | None) -> ApplyAttempt:
        return ApplyAttempt(
            revision=str(self._desired.revision),
            before=stack.fingerprint if stack else "",
            started=self._ctx.now,
            reconcile_at=self._ctx.obj.reconcile_at,
        )

    def _is_held(self, stack: LiveStack, postponed: str | None) -> bool:
        """What is held here works as it is, so the object stays Ready."""
        ctx, revision = self._ctx, self._desired.revision
        has_begun = ctx.record.attempt and ctx.record.attempt.revision == str(revision)
        is_unasked = revision.inputs in (stack.revision.inputs, ctx.record.inputs)
        is_newer = is_unasked and revision.rendered != stack.revision.rendered and not has_begun
        # Until it has been updated, a stack that is being adopted is not ours to delete.
        is_adopting = ctx.marker.ownership_of(stack.tags) is Ownership.PREVIOUS_OWNER
        if is_newer and (how := ctx.lacks_consent("upgrade", revision.rendered)):
            message = (
                "This version of Ebbtide has another template for it, which `ebbtide plan` prints. "
                f"The next edit of the spec applies that too. {how}"
            )
            if is_adopting:
                raise Stalled("ConsentRequired", f"Adopting the stack updates it. {message}")
            ctx.set_condition(ConditionUpdate(UPDATE_HELD, True, "NewerTemplate", message))
            self._note_applied()
            return True
        if postponed and is_adopting:
            raise Progressing("AdoptionPending", f"Adopting the stack updates it. {postponed}")
        if postponed:
            ctx.set_condition(ConditionUpdate(UPDATE_HELD, True, "DatabaseNotAvailable", postponed))
        return bool(postponed)

    async def _rest(self, stack: LiveStack) -> None:
        await self._drop_change_set(stack)
        self._ctx.remember(inputs=self._desired.revision.inputs, attempt=None, repair=None)
        self._note_applied()

    def _note_applied(self) -> None:
        self._ctx.remember(retention=self._kind.retention(self._spec))
        self._kind.note_applied(self._ctx, self._desired.context.refs)

    async def _begin(self, attempt: ApplyAttempt, stack: LiveStack | None) -> None:
        """The finalizer and the record come first: no write to AWS may outrun them."""
        ctx = self._ctx
        await ctx.add_finalizer()
        if attempt != ctx.record.attempt:
            if stack:
                await self._drop_change_set(stack)
            ctx.remember(attempt=attempt, attempts=ctx.record.attempts + 1, inputs="")
        await ctx.patch_status()

    async def _drop_change_set(self, stack: LiveStack) -> None:
        """One that was held or refused. CloudFormation removes them all when one runs."""
        attempt = self._ctx.record.attempt
        if attempt and attempt.before == stack.fingerprint and self._ctx.record.provisioned:
            with suppress(Refused):
                await self._do.delete_change_set(stack)

    async def _create(self, attempt: ApplyAttempt) -> NoReturn:
        await self._kind.before_create(self._ctx, self._spec)
        await self._begin(attempt, None)
        try:
            await self._do.create(self._desired, self._kind.data_types)
        except Refused as error:
            self._refused(None, str(error))
        raise self._ctx.waiting("Creating", "CloudFormation is creating the stack.")

    async def _recreate(self) -> NoReturn:
        ctx = self._ctx
        ctx.remember(status="DELETE_COMPLETE")
        if how := ctx.lacks_consent("recreate", ctx.record.id):
            raise Stalled(
                "StackLost",
                f"The stack {ctx.record.name} was deleted outside Ebbtide. "
                f"A new one would start without its data. {how}",
            )
        ctx.note(outputs={})
        ctx.remember(provisioned=False)
        await self._create(self._fresh_attempt(None))

    async def _discard(
        self, stack: LiveStack, attempt: ApplyAttempt | None, cause: str | None
    ) -> NoReturn:
        if attempt:
            await self._begin(attempt, None)
        elif failed := self._ctx.record.attempt:
            # Once the stack has gone, nothing else would show that the attempt has run.
            refusal = failed.refusal or cause or stack.status
            self._ctx.remember(attempt=failed.model_copy(update={"refusal": refusal}))
        await self._ctx.add_finalizer()
        await self._do.delete(stack, cause)

    async def _update(
        self, stack: LiveStack, attempt: ApplyAttempt, *, keep_failures: bool
    ) -> NoReturn:
        is_new = attempt != self._ctx.record.attempt
        kept = await self._kind.before_update(self._ctx, self._spec, stack)
        await self._begin(attempt, stack)
        try:
            change_set = None if is_new else await self._do.change_set(stack)
            match change_set:
                case None:
                    await self._do.create_change_set(stack, self._desired, kept)
                case {"Status": "FAILED", "StatusReason": str(why)} if _NO_CHANGES.search(why):
                    # It overlooks outputs and tags, but has shown that no resource is at stake.
                    await self._do.update_directly(stack, self._desired, kept)
                case {"Status": "FAILED"}:
                    detail = await self._do.why_change_set_failed(stack)
                    self._refused(stack, detail or change_set.get("StatusReason", ""))
                case {"ExecutionStatus": "AVAILABLE"}:
                    await self._review(stack, change_set)
                    await self._do.execute_change_set(stack, keep_failures=keep_failures)
                case {"ExecutionStatus": "OBSOLETE" | "EXECUTE_FAILED" | "EXECUTE_COMPLETE"}:
                    self._ctx.remember(attempt=None)
        except Refused as error:
            self._refused(stack, str(error))
        raise self._ctx.waiting("Updating", "CloudFormation is updating the stack.")

    async def _review(self, stack: LiveStack, change_set: Json) -> None:
        is_guarded = bool(self._kind.data_types)
        removals = review.losses(change_set, self._kind.holds_data, is_guarded=is_guarded)
        applied, wanted = self._ctx.record.retention, self._kind.retention(self._spec)
        losses = removals + review.lowered(applied, wanted)
        step = "update", stack.fingerprint, self._desired.revision.rendered, losses
        if losses and (how := self._ctx.lacks_consent(*step)):
            raise Stalled(
                "ConsentRequired",
                f"This change would {listing(losses, limit=20)}, and data may be lost. "
                f"Undo it, or approve it. {how}",
            )
        self._ctx.remember(retention=review.highest(applied, wanted))
        if removals and is_guarded:
            await self._do.unguard(stack)

    def _refused(self, stack: LiveStack | None, why: str) -> NoReturn:
        attempt = self._ctx.record.attempt
        assert attempt is not None
        refusal = self._desired.redact(why)[:2000] or "AWS gave no reason"
        self._ctx.remember(attempt=attempt.model_copy(update={"refusal": refusal}))
        self._report(stack, decide.state_of(stack.status if stack else None), None)

    def _report(self, stack: LiveStack | None, state: StackState, cause: str | None) -> NoReturn:
        attempt = self._ctx.record.attempt
        if stack and state in (StackState.DELETE_FAILED, StackState.IMPORT_ROLLBACK_FAILED):
            message = f"The stack is {stack.status}, which Ebbtide did not bring about: {cause}"
            raise Stalled("NeedsRepair", f"{message.rstrip('.')}. Repair it in CloudFormation.")
        assert attempt is not None
        cause = (attempt.refusal or cause or "").rstrip(".")
        reason = "UpdateFailed" if stack and state in decide.USABLE else "CreateFailed"
        if at := decide.retry_time(attempt, cause):
            message = f"{cause}. It will be tried again at {format_time(at)}."
            raise Progressing(reason, message, after=self._until(at))
        raise Stalled(reason, f"{cause}. To try again, edit the spec or set {RECONCILE_AT}.")

    def _until(self, at: datetime) -> float:
        return max((at - self._ctx.now).total_seconds(), self._ctx.poll())
