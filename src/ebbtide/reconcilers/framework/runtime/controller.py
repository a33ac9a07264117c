"""What an area gives the process, and what it gets in return."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, cast

from prometheus_client import CollectorRegistry

from ebbtide.reconcilers.clients import clusterapi
from ebbtide.reconcilers.framework.api.models import CustomResource
from ebbtide.reconcilers.framework.api.objects import Reconciled, is_edit
from ebbtide.reconcilers.framework.api.permissions import Permission
from ebbtide.reconcilers.framework.api.settings import Settings
from ebbtide.reconcilers.framework.formats.times import Clock
from ebbtide.reconcilers.framework.runtime.concurrency import ConcurrencyLimit
from ebbtide.reconcilers.framework.runtime.events import EventRecorder
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.client import Client
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Json, Key, Resource
from ebbtide.watchers.store import Index, T

Shared = TypeVar("Shared")


@dataclass(frozen=True, kw_only=True)
class Requeue:
    """When to look again, if no event asks for it first. The earlier of the two counts."""

    #: Seconds from now, whatever the wall clock does meanwhile.
    after: float | None = None
    #: An instant on the wall clock.
    at: datetime | None = None


class TerminalError(Exception):
    """Trying again will not help until somebody changes the object, which will enqueue it."""


class RetryableError(Exception):
    """A failure that is foreseen, and needs no traceback."""

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Reconciler(Protocol):
    async def reconcile(self, key: Key) -> Requeue | None:
        """Bring one object's world to the state that is due now.

        The key may name an object that is gone. Calls for one key never overlap, and any call
        may be cancelled at any `await`. Any error but `TerminalError` is retried with backoff.
        """


@dataclass(frozen=True)
class Watch(Generic[T]):
    """Turns a change of an object, old to new, into the keys that need a pass."""

    informer: Informer[T]
    map_func: Callable[[T | None, T | None], Iterable[Key]]
    #: Seconds to wait, so that a burst of changes costs one pass.
    delay: float = 0


def edits(own: Informer[Any]) -> Watch[Any]:
    return Watch(own, lambda old, new: [new.key] if new and is_edit(old, new) else [])


@dataclass(frozen=True, kw_only=True)
class Controller:
    name: str
    reconciler: Reconciler
    #: The informers of the kinds that its keys name. They hold every shard's objects.
    primary: Sequence[Informer[Any]] = ()
    #: Called in place of a pass for another shard's object, which may have been ours until now.
    on_shard_change: Callable[[Key], None] = lambda _: None
    #: Returns the key that reconciles one of the owned objects.
    key_of: Callable[[Reconciled], Key] = lambda obj: obj.key
    #: Every cache that a reconcile reads. None starts until all of them are usable, and every
    #: object is reconciled again when one of them changes its `cache_state`.
    needs: Sequence[Informer[Any]]
    watches: Sequence[Watch[Any]]
    workers: int
    #: The limits from which its reconciles take slots.
    limits: Sequence[ConcurrencyLimit] = ()
    backoff: Backoff
    #: Seconds after which a pass is cancelled and retried.
    deadline: float = 120
    #: The workers run in this group. Work that outlives its pass joins them there, so that it
    #: too has ended before the Lease is given up.
    tasks: asyncio.TaskGroup = field(default_factory=asyncio.TaskGroup)

    def find(self, key: Key) -> Reconciled | None:
        return next((obj for informer in self.primary if (obj := informer.store.get(key))), None)


class SleepingKind(NamedTuple):
    """A kind with `spec.sleep`, which follows the annotation that `power.py` describes."""

    resource: Resource
    #: What its savings are counted in.
    unit: str
    #: The list in its status that has one item for each of those. Without it, it stands for one.
    listed_in: str = ""


@dataclass(frozen=True, kw_only=True)
class ManagerContext:
    """The process, as one area sees it."""

    client: Client
    events: EventRecorder
    registry: CollectorRegistry
    clock: Clock
    #: Set when the process is asked to stop. A long pass should wind up.
    stopping: asyncio.Event
    dry_run: bool
    shard: str
    #: The namespace that the operator runs in, if it runs in the cluster.
    operator_namespace: str | None
    #: Where a tenant's objects may reach GitOps objects, besides their own namespace.
    gitops_namespaces: frozenset[str]
    #: Where the tools that we replace may keep their Leases. Empty means anywhere.
    predecessor_namespaces: frozenset[str]
    watch_seconds: float
    #: Of all areas, as another process may run them.
    sleeping_kinds: Sequence[SleepingKind]
    #: Unwound once the workers have ended.
    exit_stack: AsyncExitStack
    #: The clients that all areas of the process use, by their type.
    clients: dict[type, object]
    informers: list[Informer[Any]] = field(default_factory=list)

    def shared(self, type_: type[Shared], make: Callable[[], Shared]) -> Shared:
        """The process has one of each, with one set of limits and metrics."""
        if type_ not in self.clients:
            self.clients[type_] = make()
        return cast(Shared, self.clients[type_])

    def informer(
        self,
        resource: Resource,
        transform: Callable[[Resource, Json], T],
        *,
        index: Index[T] | None = None,
        query: Mapping[str, str] | None = None,
        optional: bool = False,
        fails_readiness: bool = False,
    ) -> Informer[T]:
        """Return an informer that the process runs. Its readers list it in `Controller.needs`."""
        informer = Informer(
            self.client,
            resource,
            transform,
            index=index,
            query=query,
            optional=optional,
            fails_readiness=fails_readiness,
            older_versions=[each.version for each in clusterapi.versions(resource)[1:]],
            watch_seconds=self.watch_seconds,
        )
        self.informers.append(informer)
        return informer


@dataclass(frozen=True, kw_only=True)
class Area:
    name: str
    kinds: Sequence[type[CustomResource]]
    #: Its own settings. `controllers` gets an instance.
    settings: type[Settings] = Settings
    controllers: Callable[[ManagerContext, Any], Sequence[Controller]]
    can_dry_run: bool = False
    permissions: Sequence[Permission]
    #: The fewer that it needs if the chart's value of this name is on.
    permissions_if: Mapping[str, Sequence[Permission]] = field(default_factory=dict)
    #: Those that it needs only in the operator's namespace.
    permissions_at_home: Sequence[Permission] = ()
    #: The verbs that it needs on every `SleepingKind`.
    verbs_on_sleeping_kinds: tuple[str, ...] = ()
    #: What the `edit` role of a namespace may change.
    for_editors: Sequence[Resource] = ()
    #: What it may change only if the administrator says so, as these can get round a policy.
    for_trusted_editors: Sequence[Resource] = ()
