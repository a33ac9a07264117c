"""This module defines a controller: a reconciler, the watches that feed it, and its workers."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Protocol

from ebbtide.reconcilers.framework.api.objects import AnyObject
from ebbtide.reconcilers.framework.runtime.concurrency import ConcurrencyLimit
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key
from ebbtide.watchers.store import T

BACKOFF = Backoff(0.05, 30)
DEADLINE = 120.0


@dataclass(frozen=True, kw_only=True)
class Requeue:
    """A Requeue says when to reconcile again, if no event asks first. The earlier time counts."""

    #: The reconcile is due this many seconds from now, whatever the wall clock does meanwhile.
    after: float | None = None
    #: The reconcile is due at this instant on the wall clock.
    at: datetime | None = None
    #: The reconcile has failed, and somebody has to act. It counts as a terminal error, and the
    #: times above apply in place of a backoff.
    is_stalled: bool = False


class RetryableError(Exception):
    """A reconcile failed in an expected way. It is retried, and no traceback is logged."""

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Reconciler(Protocol):
    """A Reconciler is what a controller's workers call with each key from the work queue."""

    async def reconcile(self, key: Key) -> Requeue | None:
        """Make the actual state match what one object asks for now.

        The key may name an object that is gone. Calls for one key never overlap, and any call
        may be cancelled at any `await`. Any error is retried with backoff.
        """


@dataclass(frozen=True)
class Watch(Generic[T]):
    """A Watch turns a change of an object, from old to new, into the keys that need a reconcile."""

    informer: Informer[T]
    map_func: Callable[[T | None, T | None], Iterable[Key]]
    #: The keys wait this many seconds, so that a burst of changes costs one reconcile.
    delay: float = 0


class Channel:
    """A Channel enqueues keys for a cause that is in the process's memory, and not in a cache."""

    def __init__(self) -> None:
        #: The controller's workers replace this when they start.
        self.send: Callable[[Key], None] = lambda _: None


@dataclass(frozen=True, kw_only=True)
class Controller:
    """A Controller describes a work queue and the reconciler that its workers call."""

    name: str
    reconciler: Reconciler
    #: These informers hold the objects that its keys name, of every shard.
    primary: Sequence[Informer[Any]] = ()
    #: This is called in place of a reconcile for an object that is now in another shard.
    on_shard_change: Callable[[Key], None] = lambda _: None
    #: This returns the key that reconciles one of the primary objects.
    key_of: Callable[[AnyObject], Key] = lambda obj: obj.key
    #: This is the reverse of `key_of`. It is needed if objects of two kinds can share a name.
    object_of: Callable[[Key], AnyObject | None] | None = None
    #: A reconcile reads these caches. No reconcile starts until all of them are usable, and every
    #: object is reconciled again when one of them changes its `cache_state`.
    needs: Sequence[Informer[Any]]
    watches: Sequence[Watch[Any]]
    channels: Sequence[Channel] = ()
    workers: int
    #: Its reconciles take slots from these limits.
    limits: Sequence[ConcurrencyLimit] = ()
    backoff: Backoff = BACKOFF
    #: A reconcile is cancelled and retried after this many seconds.
    deadline: float = DEADLINE
    #: This is called with the primary object and the deadline after such a cancellation.
    on_timeout: Callable[[Any, float], Awaitable[None]] | None = None
    #: The workers run in this group. Work that outlives its reconcile joins them there, so that
    #: it too has ended before the Lease is given up.
    tasks: asyncio.TaskGroup = field(default_factory=asyncio.TaskGroup)

    def find(self, key: Key) -> AnyObject | None:
        """Return the primary object that a key names, or None if it is not cached."""
        if self.object_of:
            return self.object_of(key)
        return next((obj for informer in self.primary if (obj := informer.store.get(key))), None)
