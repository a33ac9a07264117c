"""This module writes a schedule's conditions and Events in the shape that lightsout gave them.

Other kinds, and policies too, put an outcome's reason into Ready. On lightsout's kinds Ready has
only lightsout's two reasons, and Reconciling or Stalled carries the outcome's.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import structlog

from ebbtide.reconcilers.framework.api.conditions import HOLDING_OFF, Condition, ConditionUpdate
from ebbtide.reconcilers.framework.reconcile.context import ReconcileContext, ReconcilerOptions
from ebbtide.reconcilers.framework.reconcile.outcomes import (
    NotReady,
    Progressing,
    Stalled,
    outcome_of_unexpected,
)
from ebbtide.reconcilers.framework.runtime.controller import Requeue
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.api.status import SLEEP_SKIPPED
from ebbtide.reconcilers.schedules.execution.ratelimiter import RateLimiter
from ebbtide.reconcilers.schedules.planning.plan import Notice
from ebbtide.reconcilers.schedules.planning.steps import Action
from ebbtide.reconcilers.schedules.reporting.events import ScheduleEvents
from ebbtide.watchers.errors import ApiError
from ebbtide.watchers.resources import Key

log = structlog.get_logger()


class Unreported(Progressing):
    """The reconcile has nothing to say yet. The status stays as it is until the next one."""

    after: float

    def __init__(self, *, after: float) -> None:
        super().__init__("", "", after=after)


class ScheduleContext(ReconcileContext[Schedule]):
    """A ScheduleContext collects what one reconcile finds out about a schedule."""

    # If Asleep is absent, the next reconcile knows that the timetable was not being followed.
    keeps_conditions = False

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

    @property
    def key(self) -> Key:
        return self.obj.id

    def warn_of_data_loss(self, notices: Iterable[Notice]) -> None:
        """Have each notice's object get an Event, once the condition SleepSkipped is written."""
        self._data_losses += notices

    async def remove_finalizer(self) -> None:
        await super().remove_finalizer()
        woken = self.limiter.scaled[Action.WAKE]
        self._events.cleaned_up(self.obj, woken=woken)
        log.info("cleaned up", woken=woken)

    async def finish(self, outcome: NotReady | str) -> Requeue | None:
        """Add the cases that only schedules have: `Unreported` and a refused status."""
        if isinstance(outcome, Unreported):
            self.requeue_after(outcome.after)
            return self.requeue
        try:
            return await super().finish(outcome)
        except ApiError as error:
            await self._report_refused_status(error)
            raise

    def observes_generation(self, outcome: NotReady | str) -> bool:
        return not (self.obj.is_deleting and isinstance(outcome, Progressing))

    def ready_reason(self, outcome: NotReady | str) -> str:
        if self.obj.is_policy:
            return super().ready_reason(outcome)
        return "ReconcileSucceeded" if isinstance(outcome, str) else "ReconcileFailed"

    def on_reported(
        self,
        outcome: NotReady | str,
        conditions: Sequence[ConditionUpdate],
        earlier: Sequence[Condition],
    ) -> None:
        self._events.conditions_changed(self.obj, conditions)
        if skipped := next((each for each in conditions if each.type == SLEEP_SKIPPED), None):
            self._events.sleep_skipped(self.obj, self._data_losses, skipped.message)

    async def report_holding_off(self, message: str) -> None:
        await self.report(Stalled(HOLDING_OFF, message))

    async def _report_refused_status(self, error: ApiError) -> None:
        """Say that the status was refused, as another version's CRD may refuse only a field."""
        if lasting := outcome_of_unexpected(error):
            self.discard_changes()
            with suppress(ApiError):
                await super().finish(lasting)
