"""This module holds the state of one reconcile of one object, and writes its status."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from math import inf
from typing import Any, ClassVar, Generic, TypeVar, cast

import structlog

from ebbtide.reconcilers.framework.api.conditions import (
    HOLDING_OFF,
    READY,
    RECONCILING,
    STALLED,
    TIMED_OUT,
    Condition,
    ConditionUpdate,
    find_condition,
    is_condition_true,
)
from ebbtide.reconcilers.framework.api.models import Model
from ebbtide.reconcilers.framework.api.objects import AnyObject, CachedObject
from ebbtide.reconcilers.framework.api.status import Status, write_status
from ebbtide.reconcilers.framework.reconcile.outcomes import (
    NotReady,
    Progressing,
    Stalled,
    Transient,
    worst,
)
from ebbtide.reconcilers.framework.runtime import finalizers
from ebbtide.reconcilers.framework.runtime.controller import Requeue, RetryableError
from ebbtide.reconcilers.framework.runtime.errors import AuthError, ClientError, TransientError
from ebbtide.reconcilers.framework.runtime.events import Event
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.errors import Conflict
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key

log = structlog.get_logger()

REPORTER = "ebbtide.io/operator"
LONGEST_POLL = 30.0
_SHARED_CONDITIONS = READY, RECONCILING, STALLED, HOLDING_OFF, TIMED_OUT

Object_co = TypeVar("Object_co", bound=AnyObject, covariant=True)
SpecT = TypeVar("SpecT", bound=Model)
StatusT = TypeVar("StatusT", bound=Status)


@dataclass(frozen=True, kw_only=True)
class ReconcilerOptions:
    """ReconcilerOptions holds what is the same for every reconcile of one kind."""

    manager: ManagerContext
    informer: Informer[Any]
    finalizer: str | None
    #: This is the shortest wait, in seconds, for work that no watch reports.
    poll_period: float


class ReconcileContext(Generic[Object_co]):
    """A ReconcileContext collects what one reconcile finds out, and writes it to the status."""

    #: The kind's own conditions stay until a reconcile changes or removes them, because one that
    #: ends early knows nothing new about them. If this is False, each reconcile starts with none.
    keeps_conditions: ClassVar[bool] = True

    def __init__(self, options: ReconcilerOptions, obj: Object_co) -> None:
        self.obj = obj
        #: A reconcile reads the clock once, so that all of its decisions agree.
        self.now = options.manager.clock()
        self._options = options
        self._stored: Status = obj.status
        self._status = self._stored.editable_copy()
        self._patching = asyncio.Lock()
        self._after: float | None = None
        self._at: datetime | None = None
        self._deferred: list[NotReady] = []
        self._conditions = self._kept_conditions()

    # The object

    @property
    def spec(self: "ReconcileContext[CachedObject[SpecT, Any]]") -> SpecT:
        """Return the object's spec, or raise `Stalled` if it is invalid."""
        if self.obj.spec is None:
            raise Stalled("InvalidSpec", self.obj.problem)
        return self.obj.spec

    @property
    def key(self) -> Key:
        """Return the key under which the object is reconciled."""
        return self.obj.key

    @property
    def finalizer(self) -> str | None:
        return self._options.finalizer

    def check_unchanged(self) -> None:
        """Raise `Conflict` if the object has been edited, paused or replaced meanwhile."""
        self._latest()

    async def add_finalizer(self) -> None:
        """Add the kind's finalizer. Call this before the first write that `cleanup` must undo."""
        if finalizer := self._options.finalizer:
            await finalizers.add_finalizer(self._options.informer, self._latest(), finalizer)

    async def remove_finalizer(self) -> None:
        """Remove the kind's finalizer. The object reconciler does this when `cleanup` returns."""
        if finalizer := self._options.finalizer:
            await finalizers.remove_finalizer(self._options.informer, self._latest(), finalizer)

    # Its status and Events

    @property
    def status(self: "ReconcileContext[CachedObject[Any, StatusT]]") -> StatusT:
        """Return the status that will be written. Assign to its fields to change it."""
        return cast(StatusT, self._status)

    def set_condition(self, update: ConditionUpdate) -> None:
        """Set one of the kind's own conditions. The outcome sets Ready, Reconciling and Stalled."""
        self._conditions[update.type] = update

    def remove_condition(self, type_: str) -> None:
        self._conditions.pop(type_, None)

    def discard_changes(self) -> None:
        """Forget the fields and conditions that have been set but not yet written."""
        self._status = self._stored.editable_copy()
        self._conditions = self._kept_conditions()

    async def patch_status(self) -> None:
        """Write the status now. Call this before a cloud request that must be recorded first."""
        async with self._patching:  # The parts of a reconcile may run side by side.
            if self._status != self._stored or self.obj.status.unreadable:
                new = self._status.editable_copy()
                await write_status(
                    self._options.informer, self._latest(), old=self._stored, new=new
                )
                self._stored = new

    def record_event(self, reason: str, note: str, *, warning: bool = False) -> None:
        """Record an Event on the object, and write it to the log."""
        log.info("event recorded", reason=reason, note=note)
        event = Event(reason, "Reconcile", note, warning)
        self._options.manager.events.emit(self.obj, event, reporter=REPORTER)

    # The next reconcile

    def requeue_after(self, seconds: float) -> None:
        """Ask for another reconcile within this many seconds. The shortest request wins."""
        self._after = seconds if self._after is None else min(self._after, seconds)

    def requeue_at(self, instant: datetime) -> None:
        """Ask for another reconcile at this instant on the wall clock. The earliest wins."""
        self._at = instant if self._at is None else min(self._at, instant)

    def poll(self, age: float = 0) -> float:
        """Return how long to wait for work that has been going on for `age` seconds."""
        # Some work takes seconds and some a quarter of an hour, so the wait grows with its age.
        period = self._options.poll_period
        return max(period, min(age / 2, 10 * period, LONGEST_POLL))

    @property
    def slow_poll(self) -> float:
        """Return how long to wait for a fix that a person must make and no watch reports."""
        return self.poll(inf)

    # Errors

    def defer_error(self, outcome: NotReady) -> None:
        """Save an outcome, and report it at the end of the reconcile unless another is raised."""
        self._deferred.append(outcome)

    @contextmanager
    def continue_on_error(self) -> Iterator[None]:
        """Defer a `Progressing` or `Stalled` outcome of the block, and go on after the block."""
        try:
            yield
        except (Progressing, Stalled) as outcome:
            self.defer_error(outcome)

    def raise_deferred_error(self) -> None:
        """Raise the worst of the deferred outcomes, if there is one."""
        if self._deferred:
            raise worst(self._deferred)

    @contextmanager
    def translate_errors(self, prefix: str = "") -> Iterator[None]:
        """Raise a `ClientError` of the block as an outcome whose message starts with `prefix`."""
        try:
            yield
        except ClientError as error:
            raise self.outcome_of(error, prefix) from None

    def outcome_of(self, error: ClientError, prefix: str = "") -> NotReady:
        """Return the outcome for an error of a cloud. An area adds its own cases in a subclass."""
        message = f"{prefix}: {str(error).rstrip('.')}." if prefix else str(error)
        if isinstance(error, TransientError):
            return Transient("CloudUnavailable", message, after=error.retry_after)
        if isinstance(error, AuthError):
            return Stalled("InvalidCredentials", message)
        return Stalled("CloudRefused", message, after=self.slow_poll)

    # What the object reconciler calls at the end

    async def finish(self, outcome: NotReady | str) -> Requeue | None:
        """Report the outcome, or Ready with this message, and return when to reconcile again."""
        if isinstance(outcome, Transient):
            await (self.patch_status() if self.stays_ready else self.report(outcome))
            raise RetryableError(outcome.message, retry_after=outcome.after)
        if self.observes_generation(outcome):
            self._status.observed_generation = self.obj.generation
        await self.report(outcome)
        for each in (outcome, *self._deferred):
            if isinstance(each, NotReady) and each.after is not None:
                self.requeue_after(each.after)
        if isinstance(outcome, Stalled):
            return Requeue(after=self._after, at=self._at, is_stalled=True)
        return self.requeue

    @property
    def requeue(self) -> Requeue | None:
        """Return the next reconcile that has been asked for so far."""
        is_asked = self._after is not None or self._at is not None
        return Requeue(after=self._after, at=self._at) if is_asked else None

    async def report(self, outcome: NotReady | str) -> None:
        """Write the status with the outcome's conditions, and record the Events that follow."""
        earlier = self._stored.conditions
        conditions = [*self._conditions_of(outcome), *self._conditions.values()]
        self._status.set_conditions(conditions, generation=self.obj.generation, now=self.now)
        await self.patch_status()
        self.on_reported(outcome, conditions, earlier)

    async def report_holding_off(self, message: str) -> None:
        """Add the condition HoldingOff, and leave the other operator's conditions as they are."""
        theirs = self._status.conditions
        if self.obj.is_paused or find_condition(theirs, HOLDING_OFF):
            return
        updates = [ConditionUpdate(HOLDING_OFF, True, HOLDING_OFF, message)]
        if find_condition(theirs, READY) is None:
            updates.append(ConditionUpdate(READY, False, HOLDING_OFF, message))
        self._add_conditions(updates)
        await self.patch_status()
        self.record_event(HOLDING_OFF, message, warning=True)

    async def report_timeout(self, seconds: float) -> None:
        """Add the condition TimedOut. The others stay, as nothing new is known about them."""
        message = (
            f"The last reconcile was cancelled after {seconds:g} s, and is retried. "
            "Look for a server that accepts requests but does not answer them."
        )
        outcome = Transient("DeadlineExceeded", message)
        updates = [ConditionUpdate(TIMED_OUT, True, outcome.reason, message)]
        if find_condition(self._status.conditions, READY) is None:
            updates += self._conditions_of(outcome)
        self.record_event(outcome.reason, message, warning=True)
        self._add_conditions(updates)
        await self.patch_status()

    # What a kind may override, to report in its own way

    @property
    def stays_ready(self) -> bool:
        """Return whether Ready stays True during a transient error."""
        is_current = self._stored.observed_generation == self.obj.generation
        return is_current and is_condition_true(self._stored.conditions, READY)

    def observes_generation(self, outcome: NotReady | str) -> bool:
        """Return whether reporting this outcome also sets `observedGeneration`."""
        return True

    def ready_reason(self, outcome: NotReady | str) -> str:
        """Return the reason that the condition Ready gets for this outcome."""
        return READY if isinstance(outcome, str) else outcome.reason

    def on_reported(
        self,
        outcome: NotReady | str,
        conditions: Sequence[ConditionUpdate],
        earlier: Sequence[Condition],
    ) -> None:
        """Record an Event if Ready has a new reason. `conditions` have just replaced `earlier`."""
        ready, before = conditions[0], find_condition(earlier, READY)
        if before is None or before.reason != ready.reason:
            is_fault = isinstance(outcome, Stalled | Transient) and not self.obj.is_paused
            self.record_event(ready.reason, ready.message, warning=is_fault)

    def _conditions_of(self, outcome: NotReady | str) -> list[ConditionUpdate]:
        """Return Ready, followed by Reconciling or Stalled if the object is not Ready."""
        if isinstance(outcome, str):
            return [ConditionUpdate(READY, True, self.ready_reason(outcome), outcome)]
        type_ = STALLED if isinstance(outcome, Stalled) else RECONCILING
        return [
            ConditionUpdate(READY, False, self.ready_reason(outcome), outcome.message),
            ConditionUpdate(type_, True, outcome.reason, outcome.message),
        ]

    def _add_conditions(self, updates: Sequence[ConditionUpdate]) -> None:
        """Set these conditions, and leave the others exactly as they are."""
        before = self._status.conditions
        self._status.set_conditions(updates, generation=self.obj.generation, now=self.now)
        by_type = {each.type: each for each in (*before, *self._status.conditions)}
        self._status.conditions = list(by_type.values())

    def _kept_conditions(self) -> dict[str, ConditionUpdate]:
        return {
            c.type: ConditionUpdate(c.type, c.status == "True", c.reason, c.message)
            for c in self._stored.conditions
            if self.keeps_conditions and c.type not in _SHARED_CONDITIONS
        }

    def _latest(self) -> AnyObject:
        """Return the object at its newest version, or raise `Conflict` if it has been edited."""
        # Compare the generation, because this reconcile's own writes change resourceVersion.
        latest: AnyObject | None = self._options.informer.store.get(self.obj.key)
        if latest is None or (latest.uid, latest.generation, latest.is_paused) != (
            self.obj.uid,
            self.obj.generation,
            self.obj.is_paused,
        ):
            raise Conflict(f"{self.obj} has changed")
        return latest
