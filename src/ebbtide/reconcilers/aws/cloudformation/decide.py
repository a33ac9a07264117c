"""What to do with a stack in each of its statuses, and when a failure deserves another try."""

import re
from datetime import datetime, timedelta
from enum import Enum, auto

from ebbtide.reconcilers.aws.api.models import ApplyAttempt, RepairAttempt
from ebbtide.watchers.backoff import Backoff


class StackState(Enum):
    """Statuses that call for the same."""

    ABSENT = auto()
    #: Made by a change set that never ran. Waiting does not end it.
    REVIEW_IN_PROGRESS = auto()
    IN_PROGRESS = auto()
    #: The new version works, and the old one's parts are being removed.
    UPDATE_CLEANUP_IN_PROGRESS = auto()
    COMPLETE = auto()
    #: Its creation failed with rollback off.
    CREATE_FAILED = auto()
    #: Its creation was undone. It can only be deleted.
    ROLLBACK_COMPLETE = auto()
    #: Undoing its creation left something behind.
    ROLLBACK_FAILED = auto()
    #: An update failed with rollback off.
    UPDATE_FAILED = auto()
    #: The version before works.
    UPDATE_ROLLBACK_COMPLETE = auto()
    #: A rollback failed, and it takes no update.
    UPDATE_ROLLBACK_FAILED = auto()
    DELETE_FAILED = auto()
    IMPORT_ROLLBACK_FAILED = auto()
    UNKNOWN = auto()


STATES = {
    "DELETE_COMPLETE": StackState.ABSENT,
    "REVIEW_IN_PROGRESS": StackState.REVIEW_IN_PROGRESS,
    "CREATE_IN_PROGRESS": StackState.IN_PROGRESS,
    "ROLLBACK_IN_PROGRESS": StackState.IN_PROGRESS,
    "UPDATE_IN_PROGRESS": StackState.IN_PROGRESS,
    "UPDATE_ROLLBACK_IN_PROGRESS": StackState.IN_PROGRESS,
    "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS": StackState.IN_PROGRESS,
    "DELETE_IN_PROGRESS": StackState.IN_PROGRESS,
    "IMPORT_IN_PROGRESS": StackState.IN_PROGRESS,
    "IMPORT_ROLLBACK_IN_PROGRESS": StackState.IN_PROGRESS,
    "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS": StackState.UPDATE_CLEANUP_IN_PROGRESS,
    "CREATE_COMPLETE": StackState.COMPLETE,
    "UPDATE_COMPLETE": StackState.COMPLETE,
    "IMPORT_COMPLETE": StackState.COMPLETE,
    "CREATE_FAILED": StackState.CREATE_FAILED,
    "ROLLBACK_COMPLETE": StackState.ROLLBACK_COMPLETE,
    "ROLLBACK_FAILED": StackState.ROLLBACK_FAILED,
    "UPDATE_FAILED": StackState.UPDATE_FAILED,
    "UPDATE_ROLLBACK_COMPLETE": StackState.UPDATE_ROLLBACK_COMPLETE,
    "IMPORT_ROLLBACK_COMPLETE": StackState.UPDATE_ROLLBACK_COMPLETE,
    "UPDATE_ROLLBACK_FAILED": StackState.UPDATE_ROLLBACK_FAILED,
    "DELETE_FAILED": StackState.DELETE_FAILED,
    "IMPORT_ROLLBACK_FAILED": StackState.IMPORT_ROLLBACK_FAILED,
}

#: Its resources are there, and its outputs are true.
USABLE = (
    StackState.COMPLETE,
    StackState.UPDATE_CLEANUP_IN_PROGRESS,
    StackState.UPDATE_ROLLBACK_COMPLETE,
    StackState.UPDATE_FAILED,
    StackState.UPDATE_ROLLBACK_FAILED,
)
#: It has never held data.
NEVER_CREATED = (
    StackState.REVIEW_IN_PROGRESS,
    StackState.ROLLBACK_COMPLETE,
    StackState.ROLLBACK_FAILED,
)


class StackAction(Enum):
    CREATE = auto()
    #: Create it again, with consent: it held data, and somebody deleted it.
    RECREATE = auto()
    UPDATE = auto()
    #: Delete what never worked, to make room.
    DISCARD = auto()
    ROLL_BACK = auto()
    CONTINUE_ROLLBACK = auto()
    DELETE = auto()
    DELETE_WITH_CONSENT = auto()
    FINALIZE = auto()
    POLL = auto()
    REPORT = auto()
    SETTLE = auto()


def state_of(status: str | None) -> StackState:
    return STATES.get(status, StackState.UNKNOWN) if status else StackState.ABSENT


def action_for_apply(
    state: StackState, *, is_current: bool, is_due: bool, held_data: bool
) -> StackAction:
    """`is_due`: the last attempt has not failed, or there is a reason to make another."""
    match state:
        case StackState.ABSENT:
            return (
                StackAction.RECREATE
                if held_data
                else StackAction.CREATE
                if is_due
                else StackAction.REPORT
            )
        case StackState.COMPLETE | StackState.UPDATE_ROLLBACK_COMPLETE if is_current:
            return StackAction.SETTLE
        case StackState.COMPLETE | StackState.UPDATE_ROLLBACK_COMPLETE | StackState.CREATE_FAILED:
            return StackAction.UPDATE if is_due else StackAction.REPORT
        case StackState.ROLLBACK_COMPLETE:
            return StackAction.DISCARD if is_due else StackAction.REPORT
        case StackState.REVIEW_IN_PROGRESS | StackState.ROLLBACK_FAILED:
            return StackAction.DISCARD
        case StackState.DELETE_FAILED:  # We never delete what held data while its object lives.
            return StackAction.REPORT if held_data else StackAction.DISCARD
        case StackState.UPDATE_FAILED:
            return StackAction.ROLL_BACK
        case StackState.UPDATE_ROLLBACK_FAILED:
            return StackAction.CONTINUE_ROLLBACK
        case StackState.IMPORT_ROLLBACK_FAILED:
            return StackAction.REPORT
    return StackAction.POLL


def action_for_cleanup(state: StackState) -> StackAction:
    match state:
        case StackState.ABSENT:
            return StackAction.FINALIZE
        case StackState.IN_PROGRESS | StackState.UPDATE_CLEANUP_IN_PROGRESS | StackState.UNKNOWN:
            return StackAction.POLL
        case StackState.IMPORT_ROLLBACK_FAILED:
            return StackAction.DELETE_WITH_CONSENT
    return StackAction.DELETE


RETRIES = Backoff(60, 3600)
#: Each one may create and destroy a database, so they end.
MOST_RETRIES = 8

# Permissions and quotas too: they are put right outside, and no edit follows.
_MAY_PASS = re.compile(
    "Throttl|Rate exceeded|Internal ?(Failure|Error)|ServiceUnavailable|Insufficient\\w*Capacity"
    "|AccessDenied|not authorized|(Limit|Quota)Exceeded|Invalid(DB\\w+|ReplicationGroup)State"
    "|NetworkFailure",
    re.IGNORECASE,
)


def has_run(attempt: ApplyAttempt, fingerprint: str) -> bool:
    """`fingerprint` is empty for no stack: an attempt begins by discarding a dead one."""
    return bool(attempt.refusal) or fingerprint not in ("", attempt.before)


def retry_time(attempt: ApplyAttempt, cause: str) -> datetime | None:
    if attempt.failures < MOST_RETRIES and _MAY_PASS.search(cause):
        return attempt.started + timedelta(seconds=RETRIES.delay(attempt.failures + 1))
    return None


def due_attempt(
    last: ApplyAttempt | None, fresh: ApplyAttempt, cause: str | None
) -> ApplyAttempt | None:
    """The attempt to go on with or to begin. None if the last failed, and nothing has changed.

    `fresh` is one that would begin now, and `cause` is why the stack is not healthy, if so.
    """
    if last is None or (last.revision, last.reconcile_at) != (fresh.revision, fresh.reconcile_at):
        return fresh
    if not has_run(last, fresh.before):
        return last
    if cause is None and not last.refusal:
        return fresh  # Somebody else updated the stack meanwhile.
    at = retry_time(last, last.refusal or cause or "")
    return (
        fresh.model_copy(update={"failures": last.failures + 1})
        if at and at <= fresh.started
        else None
    )


def repair_time(last: RepairAttempt | None, request: str, now: datetime) -> datetime:
    if last is None or last.request != request:
        return now
    return last.started + timedelta(seconds=RETRIES.delay(last.tries))
