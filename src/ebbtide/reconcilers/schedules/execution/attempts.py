"""This module records how a schedule's writes have fared, and when each may be tried again.

The record is kept in memory for one period, on the event loop's clock. After a restart every write
is tried at once.
"""

from collections.abc import Container
from functools import lru_cache
from typing import NamedTuple

from ebbtide.reconcilers.schedules.planning.steps import Action, Step, StepId
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.resources import Resource

#: This counts from the start of a try, so that a wake-up is retried within 30 s even if it hangs.
BACKOFF = Backoff(0.5, 15)
#: A conflict is routine and is retried at once, until it has happened this often in a row.
MOST_CONFLICTS = 3
#: A namespace with this many slow writes under way gets no more.
MOST_SLOW_WRITES = 16

#: A step that succeeds this often, each time within `REPEAT_WINDOW` of the last, is flapping. The
#: mark `sleep-undone` counts too, and survives a restart. But it is no help against something that
#: strips the marks, or that reverts an HPA or a Flux object.
MOST_REPEATS = 5
REPEAT_WINDOW = 4 * 3600.0
#: A sleep that is flapping is not tried again for this many seconds.
FLAP_COOLDOWN = 3600.0
UNDONE = "something keeps undoing it"


class WriteFailure(NamedTuple):
    """This records that one step has failed, or keeps being undone."""

    cause: str
    times: int
    tried_at: float
    retry_at: float
    #: The step was first tried at this time.
    since: float

    @property
    def was_undone(self) -> bool:
        """Return whether the write itself worked, and something has reverted it."""
        return self.cause == UNDONE


class _Repeats(NamedTuple):
    times: int
    last: int


#: A transition has thousands of writes in a few seconds, and those of one second share a record.
_shared_repeats = lru_cache(maxsize=MOST_REPEATS)(_Repeats)


class WriteAttempts:
    """This records which of one schedule's writes are slow, failing or flapping."""

    def __init__(self) -> None:
        #: These writes are still under way, and their reconcile no longer waits for them.
        self.slow: set[StepId] = set()
        self.failures: dict[StepId, WriteFailure] = {}
        self._conflicts: dict[StepId, int] = {}
        self._repeats: dict[StepId, _Repeats] = {}
        #: An object of these kinds may serve a namespace from anywhere.
        self._shared_kinds: set[Resource] = set()

    def succeeded(self, step: Step, now: float) -> None:
        self._conflicts.pop(step.id, None)
        self.failures.pop(step.id, None)
        if step.target.serves_other_namespaces or not step.target.resource.namespaced:
            self._shared_kinds.add(step.target.resource)
        before = self._repeats.get(step.id)
        times = before.times + 1 if before and now - before.last < REPEAT_WINDOW else 1
        self._repeats[step.id] = _shared_repeats(times, int(now))
        if times >= MOST_REPEATS:
            pause = BACKOFF.limit if step.is_waking else FLAP_COOLDOWN
            self.failures[step.id] = WriteFailure(UNDONE, times, now, now + pause, now)

    def failed(self, step: Step, cause: str, *, tried_at: float, not_before: float) -> None:
        times = self.times_failed(step) + 1
        retry_at = max(tried_at + BACKOFF.delay(times), not_before)
        since = before.since if (before := self.failures.get(step.id)) else tried_at
        self.failures[step.id] = WriteFailure(cause, times, tried_at, retry_at, since)

    def given_up_on(self, steps: list[Step], now: float) -> set[StepId]:
        """Return the failing steps that later stages no longer wait for."""
        awaited = {
            step.id
            for outer in steps
            for step in (outer, *outer.needs)
            if step.wait
            and step.is_waking
            and (failure := self.failures.get(step.id))
            and now - failure.since < step.wait.total_seconds()
        }
        return self.failures.keys() - awaited

    def is_routine_conflict(self, step: Step) -> bool:
        """Count a conflict, and return whether the step may still be retried at once."""
        self._conflicts[step.id] = self._conflicts.get(step.id, 0) + 1
        return self._conflicts[step.id] <= MOST_CONFLICTS

    def times_failed(self, step: Step) -> int:
        failure = self.failures.get(step.id)
        return failure.times if failure else 0

    def namespaces_failing_to_sleep(self) -> set[str] | None:
        """Return the namespaces in which a sleep has failed, or None if no write has."""
        if not self.failures:
            return None
        return {
            id_.key.namespace
            for id_, failure in self.failures.items()
            if id_.action is Action.SLEEP and not failure.was_undone
        }

    def has_too_many_slow_writes(self, step: Step) -> bool:
        if len(self.slow) < MOST_SLOW_WRITES:
            return False
        namespace = step.target.key.namespace
        return sum(id_.key.namespace == namespace for id_ in self.slow) >= MOST_SLOW_WRITES

    def waiting(self, steps: list[Step], now: float) -> set[StepId]:
        """Return the steps that are under way, backing off, or behind too many slow writes."""
        backing_off = {id_ for id_, failure in self.failures.items() if now < failure.retry_at}
        return (
            backing_off
            | self.slow
            | {step.id for step in steps if self.has_too_many_slow_writes(step)}
        )

    def overdue(self, now: float) -> set[StepId]:
        """Return the failing steps whose retry cannot wait for the next batch."""
        return {id_ for id_, s in self.failures.items() if now >= s.tried_at + BACKOFF.limit}

    def forget_failures_except(self, steps: list[Step]) -> None:
        """Forget the failures of steps that are no longer planned.

        An object may have been fixed, excluded or deleted since its write failed.
        """
        if self.failures:
            wanted = {needed.id for step in steps for needed in (step, *step.needs)}
            self.failures = {i: s for i, s in self.failures.items() if i in wanted or s.was_undone}

    def retry_now(self) -> None:
        self.failures = {i: s._replace(retry_at=0) for i, s in self.failures.items()}

    def forget(self, namespaces: Container[str] | None = None) -> None:
        """Forget all that is known about the writes in some namespaces, or in every one."""
        for known in self.failures, self._conflicts, self._repeats:
            for id_ in [i for i in known if namespaces is None or i.key.namespace in namespaces]:
                del known[id_]
        if namespaces is not None:
            self._repeats = {
                i: r for i, r in self._repeats.items() if i.resource not in self._shared_kinds
            }
