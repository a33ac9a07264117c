"""This module defines the errors of a request. No SDK error or raw reply gets past the client.

    OpenStackError
    ├── Unavailable    There was no answer, a 5xx or a rate limit. A write may still have landed.
    ├── BadLogin       The credentials are malformed, not allowed, or refused.
    └── Refused        The service refused the request.
        ├── NotFound   The resource does not exist.
        ├── Conflict   The resource's state, or another resource, is in the way.
        └── OverQuota  A quota is used up. Each service has another status code for this.

The names of these classes are values of a metric's label, so they must not change.
"""

import re

from ebbtide.reconcilers.framework.runtime.errors import (
    AuthError,
    ClientError,
    PermanentError,
    TransientError,
)
from ebbtide.watchers.resources import Json

LONGEST_MESSAGE = 500
#: A longer Retry-After is cut to this many seconds, because a server may be waiting to wake.
LONGEST_RETRY_AFTER = 120.0

# The last phrase is for the limits that are kept in Keystone.
_QUOTA = re.compile("quota|OverLimit|LimitExceeded|exceeds allowed|over a limit", re.IGNORECASE)
_SECRET_FIELD = re.compile("field/attribute (user_data|adminPass|server)\\b")
_REQUEST_ID = re.compile(r" ?\(?(Request-ID: )?req-[0-9a-f-]{36}\)?")


class OpenStackError(ClientError):
    pass


class Unavailable(OpenStackError, TransientError):
    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after and min(retry_after, LONGEST_RETRY_AFTER)


class BadLogin(OpenStackError, AuthError):
    pass


class Refused(OpenStackError, PermanentError):
    pass


class NotFound(Refused):
    pass


class Conflict(Refused):
    pass


class OverQuota(Refused):
    pass


def from_reply(
    service: str, status: int, body: Json | None, *, retry_after: float | None = None
) -> OpenStackError:
    """Return the error for a failed reply, with a message that is safe to show."""
    said = _REQUEST_ID.sub("", " ".join(_message(body or {}).split()))
    if _SECRET_FIELD.search(said):  # Nova quotes a value that it refuses.
        said = said.partition(" Value:")[0]
    said = said[:LONGEST_MESSAGE]
    message = f"{service} answered {status}: {said}" if said else f"{service} answered {status}"
    if status in (403, 409, 413) and _QUOTA.search(said):
        return OverQuota(message)
    # Older rate limiters answer 413 with a Retry-After.
    is_throttled = status == 429 or (status == 413 and retry_after)
    if is_throttled or status == 408 or (status >= 500 and status != 501):
        return Unavailable(message, retry_after=retry_after)
    return {401: BadLogin, 404: NotFound, 409: Conflict}.get(status, Refused)(message)


def _message(body: Json) -> str:
    """Return the message of an error in one of OpenStack's formats, and of no other server's."""
    match body, list(body.values()):
        case {"faultstring": str(message)}, _:
            return message
        case {"NeutronError": {"message": str(message)}}, _:
            return message
        case {"code": str(), "title": str(), "message": str(message)}, _:  # Glance.
            return message.replace("<br />", "")
        case _, [{"code": int(), "message": str(message)}]:
            return message
    return ""
