"""What to do with a stack in each of its statuses, and when a failure deserves another try."""

import re
from datetime import datetime, timedelta
from enum import Enum, auto

from ebbtide.reconcilers.aws.api.models import Attempt, Repair
from ebbtide.watchers.backoff import Backoff


class Phase(Enum):
    """Statuses that call for the same."""

    ABSENT = auto()
    #: Made by a change set that never ran. Waiting does not end it.
    SHELL = auto()
    BUSY = auto()
    #: The new version works, and the old one's parts are being removed.
    CLEANING_UP = auto()
    HEALTHY = auto()
    #: Its creation failed with rollback off.
    HALF_MADE = auto()
    #: Its creation was undone. It can only be deleted.
    STILLBORN = auto()
    #: Undoing its creation left something behind.
    WRECKED = auto()
    #: An update failed with rollback off.
    HALF_UPDATED = auto()
    #: The version before works.
    ROLLED_BACK = auto()
    #: A rollback failed, and it takes no update.
    FROZEN = auto()
    HALF_DELETED = auto()
    HALF_IMPORTED = auto()
    UNKNOWN = auto()


PHASES = {
    "DELETE_COMPLETE": Phase.ABSENT,
    "REVIEW_IN_PROGRESS": Phase.SHELL,
    "CREATE_IN_PROGRESS": Phase.BUSY,
    "ROLLBACK_IN_PROGRESS": Phase.BUSY,
    "UPDATE_IN_PROGRESS": Phase.BUSY,
    "UPDATE_ROLLBACK_IN_PROGRESS": Phase.BUSY,
    "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS": Phase.BUSY,
    "DELETE_IN_PROGRESS": Phase.BUSY,
    "IMPORT_IN_PROGRESS": Phase.BUSY,
    "IMPORT_ROLLBACK_IN_PROGRESS": Phase.BUSY,
    "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS": Phase.CLEANING_UP,
    "CREATE_COMPLETE": Phase.HEALTHY,
    "UPDATE_COMPLETE": Phase.HEALTHY,
    "IMPORT_COMPLETE": Phase.HEALTHY,
    "CREATE_FAILED": Phase.HALF_MADE,
    "ROLLBACK_COMPLETE": Phase.STILLBORN,
    "ROLLBACK_FAILED": Phase.WRECKED,
    "UPDATE_FAILED": Phase.HALF_UPDATED,
    "UPDATE_ROLLBACK_COMPLETE": Phase.ROLLED_BACK,
    "IMPORT_ROLLBACK_COMPLETE": Phase.ROLLED_BACK,
    "UPDATE_ROLLBACK_FAILED": Phase.FROZEN,
    "DELETE_FAILED": Phase.HALF_DELETED,
    "IMPORT_ROLLBACK_FAILED": Phase.HALF_IMPORTED,
}

#: Its resources are there, and its outputs are true.
USABLE = (Phase.HEALTHY, Phase.CLEANING_UP, Phase.ROLLED_BACK, Phase.HALF_UPDATED, Phase.FROZEN)
#: It has never held data.
UNBORN = (Phase.SHELL, Phase.STILLBORN, Phase.WRECKED)


class Step(Enum):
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
    RELEASE = auto()
    POLL = auto()
    REPORT = auto()
    REST = auto()


def phase_of(status: str | None) -> Phase:
    return PHASES.get(status, Phase.UNKNOWN) if status else Phase.ABSENT


def while_live(phase: Phase, *, is_current: bool, is_due: bool, held_data: bool) -> Step:
    """`is_due`: the last attempt has not failed, or there is a reason to make another."""
    match phase:
        case Phase.ABSENT:
            return Step.RECREATE if held_data else Step.CREATE if is_due else Step.REPORT
        case Phase.HEALTHY | Phase.ROLLED_BACK if is_current:
            return Step.REST
        case Phase.HEALTHY | Phase.ROLLED_BACK | Phase.HALF_MADE:
            return Step.UPDATE if is_due else Step.REPORT
        case Phase.STILLBORN:
            return Step.DISCARD if is_due else Step.REPORT
        case Phase.SHELL | Phase.WRECKED:
            return Step.DISCARD
        case Phase.HALF_DELETED:  # We never delete what held data while its object lives.
            return Step.REPORT if held_data else Step.DISCARD
        case Phase.HALF_UPDATED:
            return Step.ROLL_BACK
        case Phase.FROZEN:
            return Step.CONTINUE_ROLLBACK
        case Phase.HALF_IMPORTED:
            return Step.REPORT
    return Step.POLL


def while_deleting(phase: Phase) -> Step:
    match phase:
        case Phase.ABSENT:
            return Step.RELEASE
        case Phase.BUSY | Phase.CLEANING_UP | Phase.UNKNOWN:
            return Step.POLL
        case Phase.HALF_IMPORTED:
            return Step.DELETE_WITH_CONSENT
    return Step.DELETE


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


def has_run(attempt: Attempt, fingerprint: str) -> bool:
    """`fingerprint` is empty for no stack: an attempt begins by discarding a dead one."""
    return bool(attempt.refusal) or fingerprint not in ("", attempt.before)


def retry_time(attempt: Attempt, cause: str) -> datetime | None:
    if attempt.failures < MOST_RETRIES and _MAY_PASS.search(cause):
        return attempt.started + timedelta(seconds=RETRIES.delay(attempt.failures + 1))
    return None


def due_attempt(last: Attempt | None, fresh: Attempt, cause: str | None) -> Attempt | None:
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


def repair_time(last: Repair | None, request: str, now: datetime) -> datetime:
    if last is None or last.request != request:
        return now
    return last.started + timedelta(seconds=RETRIES.delay(last.tries))
