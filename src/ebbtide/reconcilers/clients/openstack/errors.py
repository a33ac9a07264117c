"""What can go wrong with a request. No error of the SDK gets past here, and no raw reply.

OpenStackError
├── Unavailable    no answer, a 5xx or a rate limit: try again; a write may have landed
├── BadLogin       the credentials are malformed, not allowed, or refused
└── Refused        the service said no
    ├── NotFound
    ├── Conflict   in this state, or beside what exists
    └── OverQuota  each service has another code for it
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
#: A server may have to wake behind it.
LONGEST_RETRY_AFTER = 120.0

# The last is for the limits that are kept in Keystone.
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
    said = _REQUEST_ID.sub("", " ".join(_message(body or {}).split()))
    if _SECRET_FIELD.search(said):  # Nova quotes a value that it refuses.
        said = said.partition(" Value:")[0]
    said = said[:LONGEST_MESSAGE]
    message = f"{service} answered {status}: {said}" if said else f"{service} answered {status}"
    if status in (403, 409, 413) and _QUOTA.search(said):
        return OverQuota(message)
    is_throttled = status == 429 or (
        status == 413 and retry_after
    )  # As older rate limiters say it.
    if is_throttled or status == 408 or (status >= 500 and status != 501):
        return Unavailable(message, retry_after=retry_after)
    return {401: BadLogin, 404: NotFound, 409: Conflict}.get(status, Refused)(message)


def _message(body: Json) -> str:
    """Only from the shapes that OpenStack uses, so that no other server's reply is ever shown."""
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
