"""This module defines what the process gives to an area."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from prometheus_client import CollectorRegistry

from ebbtide.reconcilers.framework.api.models import CustomResource
from ebbtide.reconcilers.framework.api.objects import AnyObject
from ebbtide.reconcilers.framework.formats.times import Clock
from ebbtide.reconcilers.framework.runtime.events import EventRecorder
from ebbtide.watchers.client import Client
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Json, Resource
from ebbtide.watchers.store import Index, T

Shared = TypeVar("Shared")
ObjectT = TypeVar("ObjectT", bound=AnyObject)


@dataclass(frozen=True, kw_only=True)
class ManagerContext:
    """A ManagerContext is the process as one area sees it."""

    area: str
    client: Client
    events: EventRecorder
    registry: CollectorRegistry
    clock: Clock
    #: This is set when the process is asked to stop. A long reconcile should then end early.
    stopping: asyncio.Event
    dry_run: bool
    shard: str
    #: This is the namespace that the operator runs in, if it runs in the cluster.
    operator_namespace: str | None
    #: The operators that Ebbtide replaces may keep their Leases here. Empty means anywhere.
    predecessor_namespaces: frozenset[str]
    watch_seconds: float
    #: This is unwound once the workers have ended.
    exit_stack: AsyncExitStack
    #: All areas of the process use these clients, which are listed by their type.
    clients: dict[type, object]
    informers: list[Informer[Any]] = field(default_factory=list)

    def shared(self, type_: type[Shared], make: Callable[[], Shared]) -> Shared:
        """Return the process's one client of a type, so that areas share its limits and metrics."""
        if type_ not in self.clients:
            self.clients[type_] = make()
        return cast(Shared, self.clients[type_])

    def informer_for(
        self,
        model: type[CustomResource],
        cached_as: type[ObjectT],
        *,
        index: Index[ObjectT] | None = None,
        optional: bool = False,
        fails_readiness: bool = False,
    ) -> Informer[ObjectT]:
        """Return an informer of one of Ebbtide's kinds, which validates objects with its model."""
        return self.informer(
            model.resource,
            lambda _, raw: cached_as.from_json(model, raw),
            index=index,
            optional=optional,
            fails_readiness=fails_readiness,
        )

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
            watch_seconds=self.watch_seconds,
        )
        self.informers.append(informer)
        return informer
