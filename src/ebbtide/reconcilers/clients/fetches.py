"""This module lets many objects share one request to a source that allows only a few an hour."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ebbtide.reconcilers.clients.web import Throttled
from ebbtide.watchers.backoff import Backoff

T = TypeVar("T")


class FetchError(Exception):
    """A source did not deliver what was asked of it. The text is safe to show in a condition."""

    def __init__(self, message: str, *, is_transient: bool) -> None:
        super().__init__(message)
        #: A transient failure may end without anybody doing anything.
        self.is_transient = is_transient
        #: The source is asked again after this many seconds.
        self.retry_after: float | None = None


@dataclass
class CachedFetch(Generic[T]):
    """A cached fetch gives the result of one request to every caller until the result expires.

    A `FetchError` is cached too, until its backoff has passed.
    """

    backoff: Backoff
    #: A good result is kept for this many seconds.
    lifetime: float = 0
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    _result: T | FetchError | None = None
    _expires_at: float = 0
    _failures: int = 0
    _seen_reconcile_at: set[str | None] = field(default_factory=lambda: {None})

    async def get(self, fetch: Callable[[], Awaitable[T]], reconcile_at: str | None) -> T:
        """Return the cached result or raise the cached error, and call `fetch` if it has expired.

        `reconcile_at` is the annotation of the calling object. A value that has not been seen
        before makes the result expire at once.
        """
        now = asyncio.get_running_loop().time
        async with self._lock:
            is_requested = reconcile_at not in self._seen_reconcile_at
            if self._result is None or now() >= self._expires_at or is_requested:
                try:
                    self._result, self._failures, wait = await fetch(), 0, self.lifetime
                except FetchError as error:
                    self._result, self._failures = error, self._failures + 1
                    wait = error.retry_after or self.backoff.delay(self._failures)
                self._expires_at = now() + wait
                self._seen_reconcile_at.add(reconcile_at)
            if isinstance(self._result, FetchError):
                self._result.retry_after = self._expires_at - now()
                raise self._result.with_traceback(None)
            return self._result


def as_fetch_error(summary: str, error: Exception) -> FetchError:
    """Return a transient `FetchError` whose text is `summary`, followed by the cause."""
    cause = "it took too long" if isinstance(error, TimeoutError) else error
    message = f"{summary}: {getattr(error, 'strerror', None) or cause}."
    failure = FetchError(message, is_transient=True)
    failure.retry_after = error.retry_after if isinstance(error, Throttled) else None
    return failure
