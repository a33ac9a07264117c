"""This module spaces out the tries of a request that must not be repeated on every reconcile.

The work queue backs off from a reconcile that fails. That is not enough for a request that is
accepted and then has no effect, because any event starts another reconcile. Each area stores the
three values of a `RetryState` in a place of its own choosing.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from ebbtide.watchers.backoff import Backoff


class RetryState(NamedTuple):
    """A RetryState records how often one request has been tried, and when it was last tried."""

    #: This identifies the request. A different request starts again from no tries.
    request: str
    tries: int = 0
    last_tried: datetime | None = None

    def for_request(self, request: str) -> "RetryState":
        """Return this state if it is about the request, and otherwise one with no tries."""
        return self if self.request == request else RetryState(request)

    def due_at(self, backoff: Backoff, now: datetime) -> datetime:
        """Return when the request may be tried next, which is `now` for a first try."""
        if not self.tries or self.last_tried is None:
            return now
        return self.last_tried + timedelta(seconds=backoff.delay(self.tries))

    def seconds_left(self, backoff: Backoff, now: datetime) -> float:
        """Return how long the next try has to wait, or zero if it is due."""
        return max((self.due_at(backoff, now) - now).total_seconds(), 0)

    def tried(self, now: datetime) -> "RetryState":
        """Return the state after one more try."""
        return RetryState(self.request, self.tries + 1, now)
