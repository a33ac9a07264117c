"""Lets all objects share one answer of a source, which may allow only a few calls an hour."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ebbtide.reconcilers.clients.web import Throttled
from ebbtide.watchers.backoff import Backoff

T = TypeVar("T")


class NotFetched(Exception):
    def __init__(self, message: str, *, is_passing: bool) -> None:
        super().__init__(message)
        #: Whether it may be expected to mend by itself.
        self.is_passing = is_passing
        #: Seconds until the source will be asked again.
        self.after: float | None = None


@dataclass
class Question(Generic[T]):
    """A failure is shared too, and stands until its backoff has passed."""

    backoff: Backoff
    #: Seconds for which a good answer holds.
    lifetime: float = 0
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    _answer: T | NotFetched | None = None
    _until: float = 0
    _failures: int = 0
    _nudges: set[str | None] = field(default_factory=lambda: {None})

    async def ask(self, source: Callable[[], Awaitable[T]], nudge: str | None) -> T:
        """A `nudge` that is new asks again at once."""
        now = asyncio.get_running_loop().time
        async with self._lock:
            if self._answer is None or now() >= self._until or nudge not in self._nudges:
                try:
                    self._answer, self._failures, wait = await source(), 0, self.lifetime
                except NotFetched as error:
                    self._answer, self._failures = error, self._failures + 1
                    wait = error.after or self.backoff.delay(self._failures)
                self._until = now() + wait
                self._nudges.add(nudge)
            if isinstance(self._answer, NotFetched):
                self._answer.after = self._until - now()
                raise self._answer.with_traceback(None)
            return self._answer


def not_fetched(what: str, error: Exception) -> NotFetched:
    said = "it took too long" if isinstance(error, TimeoutError) else error
    failure = NotFetched(f"{what}: {getattr(error, 'strerror', None) or said}.", is_passing=True)
    failure.after = error.retry_after if isinstance(error, Throttled) else None
    return failure
