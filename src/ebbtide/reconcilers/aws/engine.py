"""Takes a live object's stack one step towards what is desired. It never waits for AWS."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any, NoReturn

from ebbtide.reconcilers.aws import decide, review, stacks
from ebbtide.reconcilers.aws.decide import Phase, Step
from ebbtide.reconcilers.aws.kind import Kind
from ebbtide.reconcilers.aws.models import Attempt, Spec
from ebbtide.reconcilers.aws.objects import AwsVisit
from ebbtide.reconcilers.aws.operations import Operations
from ebbtide.reconcilers.aws.revisions import Desired
from ebbtide.reconcilers.aws.stacks import Stack
from ebbtide.reconcilers.clients.aws import Refused
from ebbtide.reconcilers.framework.api.conditions import Finding
from ebbtide.reconcilers.framework.api.markers import Claim
from ebbtide.reconcilers.framework.api.metadata import RECONCILE_AT
from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import Blocked, Waiting
from ebbtide.reconcilers.power.objects import UPDATE_HELD
from ebbtide.watchers.resources import Json

# The second is for a template with a transform.
_NO_CHANGES = re.compile("didn't contain changes|No updates are to be performed")
_FAILED = (
    *(Phase.HALF_MADE, Phase.STILLBORN, Phase.WRECKED, Phase.HALF_UPDATED),
    *(Phase.ROLLED_BACK, Phase.FROZEN, Phase.HALF_DELETED, Phase.HALF_IMPORTED),
)


class Engine:
    def __init__(self, visit: AwsVisit, kind: Kind[Any], spec: Spec, desired: Desired) -> None:
        self._visit = visit
        self._kind = kind
        self._spec = spec
        self._desired = desired
        self._do = Operations(visit)

    async def advance(self, stack: Stack | None, postponed: str | None) -> None:
        """Returns if the object is Ready. `postponed` is why no update may begin now."""
        visit, phase = self._visit, decide.phase_of(stack.status if stack else None)
        is_current = stack is not None and self._is_current(stack, phase)
        cause = None
        if stack and phase in _FAILED and not (is_current and phase is Phase.ROLLED_BACK):
            cause = self._desired.redact(await stacks.first_failure(visit.aws, stack))
        attempt = decide.due_attempt(visit.record.attempt, self._fresh_attempt(stack), cause)
        step = decide.while_live(
            phase,
            is_current=is_current,
            is_due=attempt is not None,
            held_data=visit.record.provisioned and self._kind.holds_data(),
        )
        visit.retract(UPDATE_HELD)
        if stack and visit.record.unguarded and step is not Step.POLL:
            await self._do.guard(stack, self._kind.data_types)

        match step, stack, attempt:
            case Step.REST, Stack() as stack, _:
                await self._rest(stack)
            case Step.UPDATE, Stack() as stack, Attempt() as attempt:
                if not self._is_held(stack, postponed):
                    await self._update(stack, attempt, keep_failures=phase is Phase.HALF_MADE)
            case Step.CREATE, _, Attempt() as attempt:
                await self._create(attempt)
            case Step.RECREATE, _, _:
                await self._recreate()
            case Step.DISCARD, Stack() as stack, _:
                await self._discard(stack, attempt, cause)
            case Step.ROLL_BACK | Step.CONTINUE_ROLLBACK, Stack() as stack, _:
                await self._do.roll_back(stack, cause)
            case Step.POLL, Stack() as stack, _:
                raise self._do.progress(stack)
            case _:
                self._report(stack, phase, cause)

    def _is_current(self, stack: Stack, phase: Phase) -> bool:
        revision, attempt = self._desired.revision, self._visit.record.attempt
        # Should a rollback leave the new tag in place, it must not pass for a success.
        was_undone = phase is Phase.ROLLED_BACK and attempt and attempt.revision == str(revision)
        is_ours = self._visit.marker.claim_on(stack.tags) is Claim.OURS
        return is_ours and stack.revision.rendered == revision.rendered and not was_undone

    def _fresh_attempt(self, stack: Stack | None) -> Attempt:
        return Attempt(
            revision=str(self._desired.revision),
            before=stack.fingerprint if stack else "",
            started=self._visit.now,
            reconcile_at=self._visit.obj.reconcile_at,
        )

    def _is_held(self, stack: Stack, postponed: str | None) -> bool:
        """What is held here works as it is, so the object stays Ready."""
        visit, revision = self._visit, self._desired.revision
        has_begun = visit.record.attempt and visit.record.attempt.revision == str(revision)
        is_unasked = revision.inputs in (stack.revision.inputs, visit.record.inputs)
        is_newer = is_unasked and revision.rendered != stack.revision.rendered and not has_begun
        # Until it has been updated, a stack that is being adopted is not ours to delete.
        is_adopting = visit.marker.claim_on(stack.tags) is Claim.NAMESAKE
        if is_newer and (how := visit.lacks_consent("upgrade", revision.rendered)):
            message = (
                "This version of Ebbtide has another template for it, which `ebbtide plan` prints. "
                f"The next edit of the spec applies that too. {how}"
            )
            if is_adopting:
                raise Blocked("ConsentRequired", f"Adopting the stack updates it. {message}")
            visit.state(Finding(UPDATE_HELD, True, "NewerTemplate", message))
            self._note_applied()
            return True
        if postponed and is_adopting:
            raise Waiting("AdoptionPending", f"Adopting the stack updates it. {postponed}")
        if postponed:
            visit.state(Finding(UPDATE_HELD, True, "DatabaseNotAvailable", postponed))
        return bool(postponed)

    async def _rest(self, stack: Stack) -> None:
        await self._drop_change_set(stack)
        self._visit.remember(inputs=self._desired.revision.inputs, attempt=None, repair=None)
        self._note_applied()

    def _note_applied(self) -> None:
        self._visit.remember(retention=self._kind.retention(self._spec))
        self._kind.note_applied(self._visit, self._desired.site.facts)

    async def _begin(self, attempt: Attempt, stack: Stack | None) -> None:
        """The finalizer and the record come first: no write to AWS may outrun them."""
        visit = self._visit
        await visit.hold()
        if attempt != visit.record.attempt:
            if stack:
                await self._drop_change_set(stack)
            visit.remember(attempt=attempt, attempts=visit.record.attempts + 1, inputs="")
        await visit.save()

    async def _drop_change_set(self, stack: Stack) -> None:
        """One that was held or refused. CloudFormation removes them all when one runs."""
        attempt = self._visit.record.attempt
        if attempt and attempt.before == stack.fingerprint and self._visit.record.provisioned:
            with suppress(Refused):
                await self._do.delete_change_set(stack)

    async def _create(self, attempt: Attempt) -> NoReturn:
        await self._kind.before_create(self._visit, self._spec)
        await self._begin(attempt, None)
        try:
            await self._do.create(self._desired, self._kind.data_types)
        except Refused as error:
            self._refused(None, str(error))
        raise self._visit.waiting("Creating", "CloudFormation is creating the stack.")

    async def _recreate(self) -> NoReturn:
        visit = self._visit
        visit.remember(status="DELETE_COMPLETE")
        if how := visit.lacks_consent("recreate", visit.record.id):
            raise Blocked(
                "StackLost",
                f"The stack {visit.record.name} was deleted outside Ebbtide. "
                f"A new one would start without its data. {how}",
            )
        visit.note(outputs={})
        visit.remember(provisioned=False)
        await self._create(self._fresh_attempt(None))

    async def _discard(self, stack: Stack, attempt: Attempt | None, cause: str | None) -> NoReturn:
        if attempt:
            await self._begin(attempt, None)
        elif failed := self._visit.record.attempt:
            # Once the stack has gone, nothing else would show that the attempt has run.
            refusal = failed.refusal or cause or stack.status
            self._visit.remember(attempt=failed.model_copy(update={"refusal": refusal}))
        await self._visit.hold()
        await self._do.delete(stack, cause)

    async def _update(self, stack: Stack, attempt: Attempt, *, keep_failures: bool) -> NoReturn:
        is_new = attempt != self._visit.record.attempt
        kept = await self._kind.before_update(self._visit, self._spec, stack)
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
                    self._visit.remember(attempt=None)
        except Refused as error:
            self._refused(stack, str(error))
        raise self._visit.waiting("Updating", "CloudFormation is updating the stack.")

    async def _review(self, stack: Stack, change_set: Json) -> None:
        is_guarded = bool(self._kind.data_types)
        removals = review.losses(change_set, self._kind.holds_data, is_guarded=is_guarded)
        applied, wanted = self._visit.record.retention, self._kind.retention(self._spec)
        losses = removals + review.lowered(applied, wanted)
        step = "update", stack.fingerprint, self._desired.revision.rendered, losses
        if losses and (how := self._visit.lacks_consent(*step)):
            raise Blocked(
                "ConsentRequired",
                f"This change would {listing(losses, limit=20)}, and data may be lost. "
                f"Undo it, or approve it. {how}",
            )
        self._visit.remember(retention=review.highest(applied, wanted))
        if removals and is_guarded:
            await self._do.unguard(stack)

    def _refused(self, stack: Stack | None, why: str) -> NoReturn:
        attempt = self._visit.record.attempt
        assert attempt is not None
        refusal = self._desired.redact(why)[:2000] or "AWS gave no reason"
        self._visit.remember(attempt=attempt.model_copy(update={"refusal": refusal}))
        self._report(stack, decide.phase_of(stack.status if stack else None), None)

    def _report(self, stack: Stack | None, phase: Phase, cause: str | None) -> NoReturn:
        attempt = self._visit.record.attempt
        if stack and phase in (Phase.HALF_DELETED, Phase.HALF_IMPORTED):
            message = f"The stack is {stack.status}, which Ebbtide did not bring about: {cause}"
            raise Blocked("NeedsRepair", f"{message.rstrip('.')}. Repair it in CloudFormation.")
        assert attempt is not None
        cause = (attempt.refusal or cause or "").rstrip(".")
        reason = "UpdateFailed" if stack and phase in decide.USABLE else "CreateFailed"
        if at := decide.retry_time(attempt, cause):
            message = f"{cause}. It will be tried again at {format_time(at)}."
            raise Waiting(reason, message, after=self._until(at))
        raise Blocked(reason, f"{cause}. To try again, edit the spec or set {RECONCILE_AT}.")

    def _until(self, at: datetime) -> float:
        return max((at - self._visit.now).total_seconds(), self._visit.poll())
