"""This module defines why an object is not Ready.

A reconcile raises one of these, and the object reconciler turns it into conditions:

    NotReady
    ├── Progressing   The object will become Ready by itself. Reconciling is True.
    ├── Transient     A server did not answer, which says nothing about the object.
    └── Stalled       Somebody has to act. Stalled is True.
"""

from collections.abc import Iterable
from math import inf
from typing import ClassVar, TypeVar

from ebbtide.watchers.errors import ApiError, Forbidden, Invalid

E = TypeVar("E", bound=Exception)


class NotReady(Exception):
    """The object is not Ready. The reason and the message go into its conditions."""

    #: Of several outcomes, `worst` reports the one with the highest severity.
    severity: ClassVar[int]

    def __init__(self, reason: str, message: str, *, after: float | None = None) -> None:
        """`after` is the seconds until the next reconcile, for a change that no watch reports."""
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.after = after


class Progressing(NotReady):
    """The object will become Ready without anybody's help."""

    severity = 10


class Transient(NotReady):
    """A server did not answer. The reconcile is retried with backoff, and Ready may stay True."""

    severity = 20


class Stalled(NotReady):
    """The object will not become Ready until somebody acts."""

    severity = 30


def worst(errors: Iterable[E]) -> E:
    """Return the error to report: an unexpected one, then Stalled, Transient and Progressing.

    Of errors that are equally severe, the first is returned.
    """
    return max(errors, key=lambda error: error.severity if isinstance(error, NotReady) else inf)


def outcome_of_unexpected(error: Exception) -> Stalled | None:
    """Return the outcome for an error that is likely to fail every reconcile, or else None."""
    if isinstance(error, Forbidden | Invalid):
        return Stalled("RequestRefused", f"Kubernetes refuses the operator: {error}")
    if isinstance(error, ApiError):
        return None
    # The error's text is left out, because it may quote a value or a credential.
    message = f"The operator met an unexpected {type(error).__name__}, which its log describes."
    return Stalled("InternalError", message)
