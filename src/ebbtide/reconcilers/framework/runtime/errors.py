"""This module defines the errors of cloud clients that the object reconciler can report.

ClientError
├── TransientError   The cloud did not answer, or applied a rate limit.
├── PermanentError   The cloud refused the request, and will refuse it again.
└── AuthError        The credentials do not work.
"""


class ClientError(Exception):
    """A request to a cloud failed. The text is safe to show in a condition."""


class TransientError(ClientError):
    """The request may succeed if it is sent again."""

    #: The server asked for this many seconds before the next request.
    retry_after: float | None = None


class PermanentError(ClientError):
    """The request will fail until somebody changes the object or the cloud."""


class AuthError(ClientError):
    """The credentials cannot be read, or the cloud does not accept them."""
