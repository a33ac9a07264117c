"""This module defines the errors of a request. They replace those of the HTTP libraries.

ApiError                try again later
├── Unreachable         no answer; a write may have landed all the same
├── Unauthorized        the credentials are missing, unusable or refused
├── Forbidden           RBAC or admission says no
├── Invalid             validation or admission says no, or the request is too large
├── NotFound            the server says that this object does not exist
├── NotServed           any other 404: the kind is not installed, or a proxy has lost its way
├── Conflict            read the object again and decide anew
├── Expired             list again
├── TooLarge            the reply is longer than the caller will read
└── Throttled           wait for `retry_after`
"""

from typing import Any

#: A wake-up must be retried within half a minute, however long the server asks to wait.
LONGEST_RETRY_AFTER = 20.0


class ApiError(Exception):
    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        #: This is the `Client` that sent the request, for callers that talk to two clusters.
        self.client: object = None


class Unreachable(ApiError):
    pass


class Unauthorized(ApiError):
    pass


class Forbidden(ApiError):
    pass


class Invalid(ApiError):
    pass


class NotFound(ApiError):
    pass


class NotServed(ApiError):
    pass


class Conflict(ApiError):
    pass


class Expired(ApiError):
    pass


class TooLarge(ApiError):
    pass


class Throttled(ApiError):
    pass


_BY_CODE: dict[int, type[ApiError]] = {
    400: Invalid,
    401: Unauthorized,
    403: Forbidden,
    404: NotServed,
    409: Conflict,
    410: Expired,
    413: Invalid,
    422: Invalid,
    429: Throttled,
}


def from_status(status: dict[str, Any], *, retry_after: float | None = None) -> ApiError:
    """Return the error that a Status stands for. A gateway's JSON may have any other shape."""
    code = status["code"] if isinstance(status.get("code"), int) else 500
    kind = _BY_CODE.get(code, ApiError)
    match status.get("details"):
        case {"name": str()} if code == 404:
            kind = NotFound
        # After etcd is restored from a backup, the version that we hold lies in the future.
        case {"causes": [{"reason": "ResourceVersionTooLarge"}, *_]}:
            kind = Expired
        case {"retryAfterSeconds": int(seconds)} if retry_after is None:
            retry_after = seconds
    if retry_after is not None:
        retry_after = min(retry_after, LONGEST_RETRY_AFTER)
    return kind(str(status.get("message") or f"HTTP {code}"), retry_after=retry_after)
