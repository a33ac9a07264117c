"""This module decides when a creation or an update that has failed deserves another attempt."""

import re
from datetime import datetime

from ebbtide.reconcilers.aws.api.status import ApplyAttempt
from ebbtide.reconcilers.aws.cloudformation.revisions import StackRevision
from ebbtide.reconcilers.framework.reconcile.retries import RetryState
from ebbtide.watchers.backoff import Backoff

RETRY_BACKOFF = Backoff(60, 3600)
#: The retries end, because each one may create and destroy a database.
MOST_RETRIES = 8

# Permissions and quotas are included, because they are fixed in AWS and no edit follows.
_RETRYABLE = re.compile(
    "Throttl|Rate exceeded|Internal ?(Failure|Error)|ServiceUnavailable|Insufficient\\w*Capacity"
    "|AccessDenied|not authorized|(Limit|Quota)Exceeded|Invalid(DB\\w+|ReplicationGroup)State"
    "|NetworkFailure",
    re.IGNORECASE,
)
#: A resource's handler reports a busy resource with this code, and leaves out the service's own.
_CONFLICT = "HandlerErrorCode: ResourceConflict"


def retry_time(failed: ApplyAttempt, cause: str, now: datetime) -> datetime | None:
    """Return when a failed attempt is to be repeated, or None if a person has to ask for that."""
    may_pass = _RETRYABLE.search(cause) or (failed.retries_conflicts and _CONFLICT in cause)
    if failed.failures >= MOST_RETRIES or not may_pass:
        return None
    retries = RetryState(failed.revision, failed.failures + 1, failed.started)
    return retries.due_at(RETRY_BACKOFF, now)


def due_attempt(
    last: ApplyAttempt | None, fresh: ApplyAttempt, cause: str | None
) -> ApplyAttempt | None:
    """Return the attempt to continue or to begin, or None if the last failed and none is due.

    `fresh` is an attempt that would begin now. `cause` is why the stack has failed, if it has.
    """
    if last is None or _request(last) != _request(fresh):
        return fresh
    if not _has_run(last, fresh.before):
        return last if last.revision == fresh.revision else fresh
    if cause is None and not last.refusal:
        return fresh  # Somebody else has updated the stack meanwhile.
    at = retry_time(last, last.refusal or cause or "", fresh.started)
    if at is None or at > fresh.started:
        return None
    retry = fresh.model_copy()
    retry.failures = last.failures + 1
    return retry


def _request(attempt: ApplyAttempt) -> tuple[str, str | None]:
    """Return what people asked for. A newer Ebbtide's template is no reason to try again."""
    return StackRevision.parse(attempt.revision).inputs, attempt.reconcile_at


def _has_run(attempt: ApplyAttempt, fingerprint: str) -> bool:
    """Return whether AWS has refused the attempt, or the stack has changed since it began."""
    # An absent stack proves nothing, because an attempt begins by discarding a failed one.
    return bool(attempt.refusal) or fingerprint not in ("", attempt.before)
