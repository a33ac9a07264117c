"""This module writes a schedule's conditions and Events in the shape that lightsout gave them.

Other kinds put an outcome's reason into Ready. A schedule's Ready has only lightsout's two
reasons, and Reconciling or Stalled carries the outcome's.
"""

from collections.abc import Iterable
from contextlib import suppress

import structlog

from ebbtide.reconcilers.framework.api.conditions import (
    HOLDING_OFF,
    READY,
    RECONCILING,
    STALLED,
    ConditionUpdate,
)
from ebbtide.reconcilers.framework.reconcile.context import ReconcileContext, ReconcilerOptions
from ebbtide.reconcilers.framework.reconcile.outcomes import (
    NotReady,
    Progressing,
    Stalled,
    outcome_of_unexpected,
)
from ebbtide.reconcilers.framework.runtime.controller import Requeue, TerminalError
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.api.status import SLEEP_SKIPPED
from ebbtide.reconcilers.schedules.execution.ratelimiter import RateLimiter
from ebbtide.reconcilers.schedules.planning.plan import Notice
from ebbtide.reconcilers.schedules.planning.steps import Action
from ebbtide.reconcilers.schedules.reporting.events import ScheduleEvents
from ebbtide.watchers.errors import ApiError

log = structlog.get_logger()


class Unreported(Progressing):
    """The reconcile has nothing to say yet. The status stays as it is until the next one."""

    def __init__(self, *, after: float) -> None:
        super().__init__("", "", after=after)


class Terminal(Stalled):
    """Nothing is left to do until somebody edits a schedule. The worker counts it as an error."""


class ScheduleContext(ReconcileContext[Schedule]):
    """This collects what one reconcile finds out about a schedule."""

    def __init__(
        self,
        options: ReconcilerOptions,
        schedule: Schedule,
        events: ScheduleEvents,
        limiter: RateLimiter,
    ) -> None:
        super().__init__(options, schedule)
        self.limiter = limiter
        self._events = events
        self._data_losses: list[Notice] = []
        # A condition that this reconcile does not set is removed. The next one reads from the
        # absence of Asleep that the timetable was not being followed.
        self._conditions.clear()

    def warn_of_data_loss(self, notices: Iterable[Notice]) -> None:
        """Have each notice's object get an Event, once the condition SleepSkipped is written."""
        self._data_losses += notices

    def discard_changes(self) -> None:
        """Forget the fields and conditions that this reconcile has set so far."""
        self._status = self._stored.editable_copy()
        self._conditions.clear()

    async def remove_finalizer(self) -> None:
        await super().remove_finalizer()
        woken = self.limiter.scaled[Action.WAKE]
        self._events.cleaned_up(self.obj, woken=woken)
        log.info("cleaned up", woken=woken)

    async def finish(self, outcome: NotReady | str) -> Requeue | None:
        if isinstance(outcome, NotReady) and outcome.after is not None:
            self.requeue_after(outcome.after)
        if isinstance(outcome, Unreported):
            return self.requeue
        if not (self.obj.is_deleting and isinstance(outcome, Progressing)):
            self.status.observed_generation = self.obj.generation
        try:
            await self.report(outcome)
        except ApiError as error:
            await self._report_refused_status(error)
            raise
        if isinstance(outcome, Terminal):
            raise TerminalError(outcome.message)
        return self.requeue

    async def report(self, outcome: NotReady | str) -> None:
        conditions = [*_conditions_of(outcome), *self._conditions.values()]
        self.status.set_conditions(conditions, generation=self.obj.generation, now=self.now)
        await self.patch_status()
        self._events.conditions_changed(self.obj, conditions)
        if skipped := self._conditions.get(SLEEP_SKIPPED):
            self._events.sleep_skipped(self.obj, self._data_losses, skipped.message)

    async def report_holding_off(self, message: str) -> None:
        await self.report(Stalled(HOLDING_OFF, message))

    async def _report_refused_status(self, error: ApiError) -> None:
        """Say that the status was refused, as another version's CRD may refuse only a field."""
        if lasting := outcome_of_unexpected(error):
            self.discard_changes()
            self.status.observed_generation = self.obj.generation
            with suppress(ApiError):
                await self.report(lasting)


def _conditions_of(outcome: NotReady | str) -> list[ConditionUpdate]:
    if isinstance(outcome, str):
        return [ConditionUpdate(READY, True, "ReconcileSucceeded", outcome)]
    type_ = STALLED if isinstance(outcome, Stalled) else RECONCILING
    return [
        ConditionUpdate(READY, False, "ReconcileFailed", outcome.message),
        ConditionUpdate(type_, True, outcome.reason, outcome.message),
    ]
