"""Why an object is not Ready. A pass raises one, and its `Visit` turns that into conditions.

Verdict
├── Waiting        it will get there by itself: Reconciling
├── Interrupted    the cloud did not answer, which says nothing about the object
└── Blocked        somebody has to act: Stalled
"""

from ebbtide.watchers.errors import ApiError, Forbidden, Invalid


class NotReady(Exception):
    def __init__(self, reason: str, message: str, *, after: float | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        #: Seconds until it is worth looking again, where no watch would tell.
        self.after = after


class Progressing(NotReady):
    pass


class Transient(NotReady):
    pass


class Stalled(NotReady):
    pass


def outcome_of_unexpected(error: Exception) -> NotReady | None:
    """For an error that would fail every pass with only a line in the log. Others get None."""
    if isinstance(error, Forbidden | Invalid):
        return Stalled("RequestRefused", f"Kubernetes refuses the operator: {error}")
    if isinstance(error, ApiError):
        return None
    # Not its text, which may quote a value or a credential.
    message = f"The operator met an unexpected {type(error).__name__}, which its log describes."
    return Stalled("InternalError", message)
