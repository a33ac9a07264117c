"""Brings one schedule's workloads to the state that is due now."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from typing import Any

import structlog

from ebbtide.reconcilers.framework.api.conditions import (
    HOLDING_OFF,
    RECONCILING,
    STALLED,
    ConditionUpdate,
)
from ebbtide.reconcilers.framework.api.metadata import PAUSED
from ebbtide.reconcilers.framework.api.status import write_status
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import outcome_of_unexpected
from ebbtide.reconcilers.framework.runtime.controller import Requeue, TerminalError
from ebbtide.reconcilers.framework.runtime.finalizers import add_finalizer, remove_finalizer
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.api.status import SLEEP_SKIPPED
from ebbtide.reconcilers.schedules.controllers.caches import SCHEDULE_DELAY, ScheduleCaches
from ebbtide.reconcilers.schedules.controllers.live import is_gone, leftovers
from ebbtide.reconcilers.schedules.execution.podlister import PodLister
from ebbtide.reconcilers.schedules.execution.ratelimiter import RateLimiter
from ebbtide.reconcilers.schedules.execution.writer import Writer
from ebbtide.reconcilers.schedules.planning.coverage import Scope
from ebbtide.reconcilers.schedules.planning.decide import decide
from ebbtide.reconcilers.schedules.planning.night import Night, period_start
from ebbtide.reconcilers.schedules.planning.overrides import OverrideSnapshot
from ebbtide.reconcilers.schedules.planning.plan import Plan, Topic
from ebbtide.reconcilers.schedules.planning.steps import Action
from ebbtide.reconcilers.schedules.records.marks import FINALIZER
from ebbtide.reconcilers.schedules.reporting import report
from ebbtide.reconcilers.schedules.reporting.events import ScheduleEvents
from ebbtide.reconcilers.schedules.reporting.gauges import GaugeValues
from ebbtide.reconcilers.schedules.reporting.metrics import ScheduleMetrics
from ebbtide.reconcilers.schedules.timetable.windows import DueState
from ebbtide.watchers.errors import ApiError
from ebbtide.watchers.resources import Key

log = structlog.get_logger()

#: A pass stops starting writes after this long, to show its progress.
LONGEST_RECONCILE = 10.0
#: After an override changes, the other namespaces are served for this long before the pass ends.
LONGEST_RECONCILE_IF_OVERRIDDEN = 0.5
RESYNC_SECONDS = 60.0
CLEANUP_RETRY_SECONDS = 5.0


class ScheduleReconciler:
    def __init__(
        self,
        manager: ManagerContext,
        caches: ScheduleCaches,
        metrics: ScheduleMetrics,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._manager = manager
        self._caches = caches
        self._coverage = caches.coverage
        self._metrics = metrics
        self._events = ScheduleEvents(manager.events)
        self._writer = Writer(manager, caches, metrics, self._events, tasks)
        self._pod_lister = PodLister(manager.client, caches.pods)
        self._limiters: defaultdict[Key, RateLimiter] = defaultdict(RateLimiter)

    async def reconcile(self, key: Key) -> Requeue | None:
        now = self._manager.clock()
        try:
            return await self._work(key, now)
        except TerminalError:
            raise
        except Exception as error:
            schedule, verdict = self._caches.inventory.schedule(key), outcome_of_unexpected(error)
            if schedule and verdict:
                conditions = report.not_ready(STALLED, verdict.reason, verdict.message)
                with suppress(ApiError):
                    await self._publish(
                        schedule, conditions, now, observed_generation=schedule.generation
                    )
            raise

    async def _work(self, key: Key, now: datetime) -> Requeue | None:
        schedule = self._caches.inventory.schedule(key)

        if lease := self._caches.lightsout.live_lease():
            if schedule:
                message = self._caches.lightsout.explain(lease)
                await self._publish(schedule, report.not_ready(STALLED, HOLDING_OFF, message), now)
            return Requeue(after=lease.remaining())
        if schedule is None:
            return await self._release_orphans(key, now)
        if schedule.is_paused:
            message = f"Paused: nothing is changed until the annotation {PAUSED} is removed."
            await self._publish(schedule, report.not_ready(STALLED, "Paused", message), now)
            return None
        self._limiters[key].note_reconcile_at(schedule.reconcile_at)
        if schedule.is_deleting:
            return await self._finalize(schedule, now)

        # Finalizer first: a deletion must not outrun the record of what we changed.
        if FINALIZER not in schedule.finalizers:
            await add_finalizer(self._caches.informer_of(schedule), schedule, FINALIZER)
            return Requeue(after=SCHEDULE_DELAY)

        scope = self._coverage.scope(key)
        if scope is None:
            return await self._refuse(schedule, now)
        if scope.rules.is_suspended:
            self._metrics.note_suspended(key)
            conditions = [
                report.ready("Suspended. Nothing sleeps or wakes, and the counts are frozen.")
            ]
            await self._publish(schedule, conditions, now, observed_generation=schedule.generation)
            return None
        return await self._follow(schedule, scope, now)

    def forget(self, key: Key) -> None:
        self._pod_lister.forget(key)
        if self._limiters.pop(key, None):
            self._metrics.forget_schedule(key)

    async def _follow(self, schedule: Schedule, scope: Scope, now: datetime) -> Requeue:
        """Do what the timetable says."""
        key, limiter = schedule.key, self._limiters[schedule.key]
        period = scope.timetable.period(now)
        began, is_down = period_start(schedule, period, now), period.state is DueState.DOWN
        windows = {name: scope.overrides.windows_in(name) for name in scope.namespaces}
        edges = {name: own.edges for name, own in windows.items() if own}
        limiter.note_overrides(
            {name: frozenset(e for e in own if e <= now) for name, own in edges.items()}
        )
        limiter.set_goal(
            goal=(schedule.uid, schedule.generation, period.next_opposite),
            batches=scope.rules.batches[period.state],
            batched=Action.SLEEP if is_down else Action.WAKE,
        )
        night = Night.of(schedule, began, limiter.attempts.failures) if is_down else None
        turn = min([period.next_opposite, *(e for own in edges.values() for e in own if e > now)])
        plan = await self._converge(key, now, night, (turn - now).total_seconds())
        if self._coverage.scope(key) != scope:  # The plan no longer answers what we would report.
            return Requeue(after=0)

        outcome = report.StatusReport(scope, period, plan, limiter.attempts, now)
        self._metrics.record(
            key,
            GaugeValues.of(scope, period, plan, outcome.progress),
            began=now,
            has_succeeded=not outcome.failures,
        )
        if limiter.scaled and not outcome.remaining:
            slept, woken = limiter.scaled.pop(Action.SLEEP, 0), limiter.scaled.pop(Action.WAKE, 0)
            log.info("transition ended", state=period.state, slept=slept, woken=woken)
            self._events.transition_ended(schedule, slept=slept, woken=woken)
        conditions = outcome.conditions(self._coverage, self._caches.unwatched())
        await self._publish(
            schedule,
            conditions,
            now,
            observed_generation=schedule.generation,
            **outcome.fields(began),
        )
        if message := next((each.message for each in conditions if each.type == SLEEP_SKIPPED), ""):
            skipped = (notice for notice in plan.notices if notice.topic is Topic.DATA_LOSS)
            self._events.sleep_skipped(schedule, skipped, message)
        return Requeue(after=self._wait(key, plan), at=min([period.next_firing, *plan.deadlines]))

    async def _refuse(self, schedule: Schedule, now: datetime) -> Requeue:
        """An invalid schedule keeps what it holds. One that has lost its namespace lets go."""
        self._metrics.forget_gauges(schedule.key)
        plan = await self._release(schedule.key, now) if schedule.rules else Plan()
        conditions = report.refusal(schedule, self._coverage)
        await self._publish(schedule, conditions, now, observed_generation=schedule.generation)
        if plan.steps:
            return Requeue(after=self._wait(schedule.key, plan))
        raise TerminalError(conditions[0].message)

    async def _finalize(self, schedule: Schedule, now: datetime) -> Requeue | None:
        if FINALIZER not in schedule.finalizers:
            return None
        limiter, plan = self._limiters[schedule.key], await self._release(schedule.key, now)
        problems = report.failures(plan, limiter.attempts)
        if not (plan.steps or limiter.attempts.slow):
            problems = await leftovers(self._manager.client, self._caches, schedule, now)
            if not problems:
                await remove_finalizer(self._caches.informer_of(schedule), schedule, FINALIZER)
                self._events.cleaned_up(schedule, woken=limiter.scaled[Action.WAKE])
                log.info("cleaned up", woken=limiter.scaled[Action.WAKE])
                return None
        if problems:
            conditions = report.not_ready(RECONCILING, "CleanupPartialFailure", listing(problems))
            await self._publish(schedule, conditions, now)
        elif plan.barriers:
            message = f"Its workloads are woken next. {listing([h.what for h in plan.barriers])}."
            await self._publish(schedule, report.not_ready(RECONCILING, "Waking", message), now)
        return Requeue(after=min(self._wait(schedule.key, plan), CLEANUP_RETRY_SECONDS))

    async def _release_orphans(self, key: Key, now: datetime) -> Requeue | None:
        """Marks outlive their schedule when somebody removes its finalizer by hand."""
        if decide(key, self._coverage, None, now).steps:
            if not await is_gone(self._manager.client, key) or self._caches.inventory.schedule(key):
                return Requeue(after=CLEANUP_RETRY_SECONDS)
            if (plan := await self._release(key, now)).steps:
                return Requeue(after=self._wait(key, plan))
        self.forget(key)
        return None

    async def _release(self, key: Key, now: datetime) -> Plan:
        """Wake or hand over all that a schedule with no scope holds: no batches, no warm-up."""
        self._limiters[key].set_goal(goal="release")
        return await self._converge(key, now, None, LONGEST_RECONCILE)

    async def _converge(self, key: Key, now: datetime, night: Night | None, seconds: float) -> Plan:
        """Decide and act, stage after stage, for at most `seconds`. Returns what is left."""
        loop, limiter = asyncio.get_running_loop(), self._limiters[key]
        started, scope, scaled = loop.time(), self._coverage.scope(key), limiter.scaled.total()
        overrides = OverrideSnapshot(self._coverage.overrides, scope.namespaces if scope else set())

        def is_outdated() -> bool:
            """`night` and the pace were worked out from the schedule as it was."""
            return self._coverage.scope(key) != scope

        def must_stop() -> bool:
            longest = LONGEST_RECONCILE_IF_OVERRIDDEN if overrides.changed() else LONGEST_RECONCILE
            is_late = loop.time() - started >= min(seconds, longest)
            return is_late or self._manager.stopping.is_set() or is_outdated()

        limiter.open_batch_if_due(started)
        plan = decide(key, self._coverage, night, now)
        while not must_stop():
            # The Pods first, as what was known of them may be too old to stop a database by.
            if not await self._pod_lister.take(key, plan):
                steps = limiter.startable(plan.steps, started, plan.barriers)
                # `now` may be earlier than the start of an override that has just arrived.
                if changed := overrides.changed():
                    steps = [step for step in steps if changed.isdisjoint(step.namespaces)]
                if not steps:
                    break
                await self._writer.write(
                    key, steps, limiter, now=now, must_stop=must_stop, outdated=overrides.changed
                )
            if not is_outdated():
                plan = decide(key, self._coverage, night, now)
        if limiter.scaled.total() > scaled:
            self._metrics.count_batch(key, "down" if night else "up", loop.time() - started)
        return plan

    def _wait(self, key: Key, plan: Plan) -> float:
        now = asyncio.get_running_loop().time()
        for_steps = self._limiters[key].wait(plan.steps, now, plan.barriers)
        return min(for_steps, self._pod_lister.wait(key, plan), RESYNC_SECONDS)

    async def _publish(
        self, schedule: Schedule, conditions: list[ConditionUpdate], now: datetime, **fields: Any
    ) -> None:
        old = schedule.status
        new = old.with_conditions(conditions, generation=schedule.generation, now=now, **fields)
        await write_status(self._caches.informer_of(schedule), schedule, old=old, new=new)
        self._events.findings_changed(schedule, conditions)
