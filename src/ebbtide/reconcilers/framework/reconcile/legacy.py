"""One pass over one object: collects what it finds, and writes the status."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from math import inf
from typing import Any, Generic, TypeVar

import structlog

from ebbtide.reconcilers.framework.api.conditions import (
    HOLDING_OFF,
    READY,
    RECONCILING,
    STALLED,
    ConditionUpdate,
    find_condition,
)
from ebbtide.reconcilers.framework.api.metadata import PAUSED
from ebbtide.reconcilers.framework.api.objects import Reconciled, is_edit
from ebbtide.reconcilers.framework.api.status import Status, write_status
from ebbtide.reconcilers.framework.reconcile.outcomes import (
    NotReady,
    Progressing,
    Stalled,
    Transient,
    outcome_of_unexpected,
)
from ebbtide.reconcilers.framework.reconcile.predecessor import Predecessor
from ebbtide.reconcilers.framework.runtime.concurrency import Busy
from ebbtide.reconcilers.framework.runtime.controller import Requeue, RetryableError, Watch
from ebbtide.reconcilers.framework.runtime.events import Event
from ebbtide.reconcilers.framework.runtime.finalizers import add_finalizer, remove_finalizer
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.errors import ApiError, Conflict
from ebbtide.watchers.informer import Informer

log = structlog.get_logger()

FINALIZER = "ebbtide.io/cleanup"
REPORTER = "ebbtide.io/operator"

LONGEST_POLL = 30.0

R = TypeVar("R", bound=Reconciled)
S = TypeVar("S", bound=Status)


class Visit(Generic[R, S]):
    finalizer = FINALIZER
    #: The shortest wait for a cloud that is at work.
    poll_period: float

    def __init__(self, manager: ManagerContext, informer: Informer[R], obj: R, status: S) -> None:
        self.obj = obj
        #: As it will be written.
        self.status = status
        self.now = manager.clock()
        self._events = manager.events
        self._informer = informer
        self._stored = status
        self._saving = asyncio.Lock()
        self._after: float | None = None
        self._put_off: list[NotReady] = []
        self._is_released = False
        # A pass that ends early knows nothing new about these, so they stay as they are.
        self._others = {
            c.type: ConditionUpdate(c.type, c.status == "True", c.reason, c.message)
            for c in status.conditions
            if c.type not in (READY, RECONCILING, STALLED, HOLDING_OFF)
        }

    async def run(
        self,
        work: Callable[[], Awaitable[str]],
        *,
        note: Callable[[NotReady], NotReady] = lambda verdict: verdict,
    ) -> Requeue | None:
        """`work` returns the message of Ready, or raises a `NotReady`.

        Any other error goes on to the worker. If it is likely to last, it is reported first, and
        `note` may put that verdict into the kind's own fields.
        """
        if self.obj.is_paused:
            message = f"Nothing is changed until the annotation {PAUSED} is removed."
            await self._report(Stalled("Paused", message))
            return None
        try:
            outcome: NotReady | str = await work()
            self.raise_deferred_error()
        except NotReady as verdict:
            outcome = verdict
        except Busy:
            raise
        except Exception as error:
            if lasting := outcome_of_unexpected(error):
                # The worker is to log the first error, whatever becomes of this write.
                with suppress(ApiError):
                    await self._conclude(note(lasting))
            raise
        return await self._conclude(outcome)

    async def _conclude(self, outcome: NotReady | str) -> Requeue | None:
        if self._is_released:
            return None
        if isinstance(outcome, Transient):
            await (self.patch_status() if self.stays_ready else self._report(outcome))
            raise RetryableError(outcome.message, retry_after=outcome.after)
        self.note(observed_generation=self.obj.generation)
        await self._report(outcome)
        for verdict_ in (outcome, *self._put_off):
            if isinstance(verdict_, NotReady) and verdict_.after is not None:
                self.requeue_after(verdict_.after)
        return None if self._after is None else Requeue(after=self._after)

    async def hold_off(self, predecessor: Predecessor) -> Requeue | None:
        """When to look again, if the tool that we replace is running.

        It is writing this status too, so all that it says is left standing.
        """
        if (lease := predecessor.live_lease()) is None:
            return None
        message = predecessor.explain(lease)
        findings = [ConditionUpdate(HOLDING_OFF, True, HOLDING_OFF, message)]
        if find_condition(self.status.conditions, READY) is None:
            findings.append(ConditionUpdate(READY, False, HOLDING_OFF, message))
        if find_condition(self.status.conditions, HOLDING_OFF) is None and not self.obj.is_paused:
            ours = self.status.with_conditions(
                findings, generation=self.obj.generation, now=self.now
            )
            self.note(conditions=[*self.status.conditions, *ours.conditions])
            await self.patch_status()
            self.record_event(HOLDING_OFF, message, warning=True)
        return Requeue(after=lease.remaining())

    @contextmanager
    def continue_on_error(self) -> Iterator[None]:
        """A verdict in the block does not end the pass. It counts if nothing later raises one."""
        try:
            yield
        except Transient:
            raise
        except NotReady as verdict:
            self.defer_error(verdict)

    def defer_error(self, verdict: NotReady) -> None:
        self._put_off.append(verdict)

    def raise_deferred_error(self) -> None:
        if self._put_off:
            raise self._put_off[0]

    def note(self, **fields: Any) -> None:
        self.status = self.status.model_copy(update=fields)

    def set_condition(self, finding: ConditionUpdate) -> None:
        self._others[finding.type] = finding

    def remove_condition(self, type_: str) -> None:
        self._others.pop(type_, None)

    def requeue_after(self, seconds: float) -> None:
        self._after = seconds if self._after is None else min(self._after, seconds)

    def poll(self, age: float = 0) -> float:
        """Some work takes seconds and some a quarter of an hour, so the wait grows with its age."""
        return max(self.poll_period, min(age / 2, 10 * self.poll_period, LONGEST_POLL))

    def waiting(self, reason: str, message: str, *, age: float = 0) -> Progressing:
        return Progressing(reason, message, after=self.poll(age))

    def lacking(self, reason: str, message: str) -> Stalled:
        """For what no watch would tell us has been put right."""
        return Stalled(reason, message, after=self.poll(inf))

    def record_event(self, reason: str, note: str, *, warning: bool = False) -> None:
        log.info("announced", reason=reason, note=note)
        self._events.emit(self.obj, Event(reason, "Reconcile", note, warning), reporter=REPORTER)

    async def patch_status(self) -> None:
        """Store what has been noted, ahead of a write that must not outrun its record."""
        async with self._saving:  # The parts of a pass may run side by side.
            if (new := self.status) != self._stored or self.obj.status.unreadable:
                await write_status(self._informer, self._latest(), old=self._stored, new=new)
                self._stored = new

    async def add_finalizer(self) -> None:
        """Keep the object from going until `release`."""
        await add_finalizer(self._informer, self._latest(), self.finalizer)

    async def remove_finalizer(self) -> None:
        await remove_finalizer(self._informer, self._latest(), self.finalizer)
        self._is_released = True

    @property
    def stays_ready(self) -> bool:
        """Through an interruption."""
        ready = find_condition(self._stored.conditions, READY)
        is_current = self._stored.observed_generation == self.obj.generation
        return is_current and ready is not None and ready.status == "True"

    def check_unchanged(self) -> None:
        """After a long wait. Raises `Conflict`."""
        self._latest()

    def _latest(self) -> R:
        """Our own writes have moved its version on. Any other change voids the decision."""
        latest = self._informer.store.get(self.obj.key)
        if latest is None or (latest.uid, latest.generation, latest.is_paused) != (
            self.obj.uid,
            self.obj.generation,
            self.obj.is_paused,
        ):
            raise Conflict(f"{self.obj} has changed")
        return latest

    async def _report(self, outcome: NotReady | str) -> None:
        if isinstance(outcome, str):
            findings = [ConditionUpdate(READY, True, READY, outcome)]
        else:
            kind = STALLED if isinstance(outcome, Stalled) else RECONCILING
            reason, message = outcome.reason, outcome.message
            findings = [
                ConditionUpdate(READY, False, reason, message),
                ConditionUpdate(kind, True, reason, message),
            ]
        before = find_condition(self._stored.conditions, READY)
        self.status = self.status.with_conditions(
            [*findings, *self._others.values()], generation=self.obj.generation, now=self.now
        )
        await self.patch_status()
        if before is None or before.reason != findings[0].reason:
            is_fault = isinstance(outcome, Stalled | Transient) and not self.obj.is_paused
            self.record_event(findings[0].reason, findings[0].message, warning=is_fault)


def edits(own: Informer[Any]) -> Watch[Any]:
    return Watch(own, lambda old, new: [new.key] if new and is_edit(old, new) else [])
