"""This module limits how fast one schedule writes. Its times are on the event loop's clock."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

from ebbtide.reconcilers.schedules.api.rules import Batches
from ebbtide.reconcilers.schedules.execution.attempts import BACKOFF, WriteAttempts
from ebbtide.reconcilers.schedules.planning.stages import Barrier
from ebbtide.reconcilers.schedules.planning.steps import Action, BatchAllowance, Step, startable

SLOW_WRITE_POLL = 0.5


class RateLimiter:
    """This chooses which of a schedule's steps may start, given its batches and its retries."""

    def __init__(self) -> None:
        self.attempts = WriteAttempts()
        #: This counts the workloads that were put to sleep or woken since the last Event.
        self.scaled: Counter[Action] = Counter()
        self._goal: Hashable = None
        self._overrides: Mapping[str, Hashable] = {}
        self._reconcile_at: str | None = None
        self._batches: Batches | None = None
        self._batched = Action.SLEEP
        self._spent = 0
        self._last_spent_at = 0.0

    def set_goal(
        self, goal: Hashable, batches: Batches | None = None, batched: Action = Action.WAKE
    ) -> None:
        """Reset the batches and retries if the period or the spec differs from the last one."""
        if goal != self._goal:
            self._goal, self._batches, self._batched, self._spent = goal, batches, batched, 0
            self.attempts.forget()

    def note_overrides(self, overrides: Mapping[str, Hashable]) -> None:
        """Reset a namespace's retries when an override or a demand begins or ends.

        What follows from those is not flapping.
        """
        if changed := {name for name, _ in overrides.items() ^ self._overrides.items()}:
            self.attempts.forget(changed)
        self._overrides = overrides

    def note_reconcile_at(self, reconcile_at: str | None) -> None:
        """End every wait if the annotation `reconcile-at` has a new value."""
        if reconcile_at != self._reconcile_at:
            self._reconcile_at, self._spent = reconcile_at, 0
            self.attempts.retry_now()

    def open_batch_if_due(self, now: float) -> None:
        if self._batches and now >= self._last_spent_at + self._batches.delay:
            self._spent = 0

    def succeeded(self, step: Step, now: float) -> None:
        self.attempts.succeeded(step, now)
        if step.is_scaling:
            self.scaled[step.action] += 1
            if step.action is self._batched:
                self._spent, self._last_spent_at = self._spent + 1, now

    def startable(
        self, steps: list[Step], now: float, barriers: Sequence[Barrier] = ()
    ) -> list[Step]:
        """Return the steps that may start now."""
        attempts, allowance = self.attempts, None
        attempts.forget_failures_except(steps)
        if self._batches:
            size = self._batches.size
            allowance = BatchAllowance(
                self._batched, size - self._spent, attempts.overdue(now), spare=size
            )
        # Otherwise a few writes that always fail would stay ahead of those never tried.
        in_order = sorted(steps, key=attempts.times_failed) if attempts.failures else steps
        waiting = attempts.waiting(steps, now)
        failed = attempts.given_up_on(steps, now)
        return startable(in_order, barriers, failed=failed, waiting=waiting, allowance=allowance)

    def wait(self, steps: list[Step], now: float, barriers: Sequence[Barrier] = ()) -> float:
        """Return the seconds until one of these steps may be able to start."""
        if self.startable(steps, now, barriers):
            return 0
        times = [now + SLOW_WRITE_POLL] if self.attempts.slow else []
        if steps and self._batches and self._spent >= self._batches.size:
            times.append(self._last_spent_at + self._batches.delay)
        for step in (each for outer in steps for each in (outer, *outer.needs)):
            if failure := self.attempts.failures.get(step.id):
                # One whose time has passed is waiting for its batch, or for its stage.
                later = (failure.retry_at, failure.tried_at + BACKOFF.limit, now + BACKOFF.limit)
                times.append(next(time for time in later if time > now))
        return max(0, min(times, default=float("inf")) - now)
