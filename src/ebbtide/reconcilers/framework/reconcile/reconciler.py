"""This module holds the steps that the reconcile of every kind goes through."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, ClassVar, Generic, TypeVar, cast

from ebbtide.reconcilers.framework.api.metadata import PAUSED
from ebbtide.reconcilers.framework.reconcile.context import ReconcileContext, ReconcilerOptions
from ebbtide.reconcilers.framework.reconcile.outcomes import (
    NotReady,
    Stalled,
    outcome_of_unexpected,
)
from ebbtide.reconcilers.framework.reconcile.predecessor import Predecessor
from ebbtide.reconcilers.framework.runtime import handlers
from ebbtide.reconcilers.framework.runtime.concurrency import Busy, ConcurrencyLimit
from ebbtide.reconcilers.framework.runtime.controller import (
    BACKOFF,
    DEADLINE,
    Controller,
    Requeue,
    Watch,
)
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.backoff import Backoff, jittered
from ebbtide.watchers.errors import ApiError
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key

#: Ebbtide's own kinds use this finalizer. A borrowed kind keeps the one that its project uses.
FINALIZER = "ebbtide.io/cleanup"

ContextT = TypeVar("ContextT", bound=ReconcileContext[Any])


class ObjectReconciler(ABC, Generic[ContextT]):
    """An ObjectReconciler reconciles the objects of one kind.

    A subclass writes `apply`, and also `cleanup` if it declares a finalizer. This class handles
    an object that is gone, paused or in another operator's hands, turns errors into conditions,
    writes the status, and asks for the next reconcile.
    """

    finalizer: ClassVar[str | None] = None

    def __init__(
        self,
        manager: ManagerContext,
        informer: Informer[Any],
        *,
        poll_period: float = 2,
        resync_period: float | None = None,
        predecessor: Predecessor | None = None,
    ) -> None:
        """The periods are in seconds. Without `resync_period`, a settled object is left alone."""
        self.manager = manager
        self.informer = informer
        self.options = ReconcilerOptions(
            manager=manager, informer=informer, finalizer=self.finalizer, poll_period=poll_period
        )
        self._resync_period = resync_period
        self._predecessor = predecessor

    # What a kind defines

    @abstractmethod
    async def apply(self, ctx: ContextT) -> str:
        """Make the actual state match the spec. Return Ready's message, or raise `NotReady`."""

    async def cleanup(self, ctx: ContextT) -> None:
        """Undo what `apply` did. The finalizer is removed once this returns without an error."""

    def new_context(self, obj: Any) -> ContextT:
        """Return the context for one reconcile. A kind with its own context overrides this."""
        return cast(ContextT, ReconcileContext(self.options, obj))

    def forget(self, key: Key) -> None:
        """Drop what is kept in memory about an object that is gone or in another shard."""

    async def reconcile_missing(self, key: Key) -> Requeue | None:
        """Deal with what an object has left behind, if somebody removed its finalizer by hand."""
        self.forget(key)
        return None

    def on_unexpected_error(self, ctx: ContextT, outcome: Stalled) -> NotReady:
        """Return the outcome to report for an unexpected error, and set the kind's own fields."""
        return outcome

    # What every kind shares

    def controller(
        self,
        *watches: Watch[Any],
        workers: int = 1,
        needs: Sequence[Informer[Any]] | None = None,
        limits: Sequence[ConcurrencyLimit] = (),
        backoff: Backoff = BACKOFF,
        deadline: float = DEADLINE,
        edit_delay: float = 0,
        tasks: asyncio.TaskGroup | None = None,
    ) -> Controller:
        """Return the kind's controller, which watches the kind itself besides `watches`.

        It needs all of the area's caches, unless `needs` names fewer.
        """
        own = [handlers.for_self(self.informer, delay=edit_delay)]
        if self._predecessor:
            own.append(self._predecessor.handover(self.informer))
        return Controller(
            name=f"{self.manager.area}-{self.informer.resource.plural}",
            reconciler=self,
            primary=[self.informer],
            on_shard_change=self.forget,
            needs=self.manager.informers if needs is None else needs,
            watches=[*own, *watches],
            workers=workers,
            limits=limits,
            backoff=backoff,
            deadline=deadline,
            on_timeout=self.report_timeout,
            tasks=tasks or asyncio.TaskGroup(),
        )

    async def reconcile(self, key: Key) -> Requeue | None:
        if (obj := self.informer.store.get(key)) is None:
            return await self.reconcile_missing(key)
        return await self.reconcile_object(obj)

    async def reconcile_object(self, obj: Any) -> Requeue | None:
        """Reconcile one cached object, and return when to do so again."""
        ctx = self.new_context(obj)
        if obj.is_deleting and ctx.finalizer and ctx.finalizer not in obj.finalizers:
            self.forget(ctx.key)
            return None
        if self._predecessor and (lease := self._predecessor.live_lease()):
            await ctx.report_holding_off(self._predecessor.explain(lease))
            return Requeue(after=lease.remaining())
        if obj.is_paused:
            message = f"Nothing is changed until the annotation {PAUSED} is removed."
            await ctx.report(Stalled("Paused", message))
            return None
        if self._resync_period is not None:
            ctx.requeue_after(jittered(self._resync_period, 0.1))
        outcome = await self._outcome(ctx)
        return None if outcome is None else await ctx.finish(outcome)

    async def report_timeout(self, obj: Any, seconds: float) -> None:
        """Say in an object's status, and in an Event, that its reconcile has been cancelled."""
        is_theirs = self._predecessor and self._predecessor.live_lease()
        if not (obj.is_paused or is_theirs):
            await self.new_context(obj).report_timeout(seconds)

    async def _outcome(self, ctx: ContextT) -> NotReady | str | None:
        """Call `apply` or `cleanup`. Return what to report, or None if the object is gone."""
        try:
            with ctx.translate_errors():
                if ctx.obj.is_deleting and self.finalizer:
                    await self.cleanup(ctx)
                    await ctx.remove_finalizer()
                    return None
                message = await self.apply(ctx)
            ctx.raise_deferred_error()
        except NotReady as outcome:
            return outcome
        except Busy:
            raise
        except Exception as error:
            if lasting := outcome_of_unexpected(error):
                # Ignore a failed status write, so that the worker logs the original error.
                with suppress(ApiError):
                    await ctx.finish(self.on_unexpected_error(ctx, lasting))
            raise
        return message
