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
from ebbtide.reconcilers.schedules.controllers.caches import SCHEDULE_DELAY, Caches
from ebbtide.reconcilers.schedules.controllers.live import is_gone, leftovers
from ebbtide.reconcilers.schedules.execution.podlister import Survey
from ebbtide.reconcilers.schedules.execution.ratelimiter import Pace
from ebbtide.reconcilers.schedules.execution.writer import Writer
from ebbtide.reconcilers.schedules.planning.coverage import Scope
from ebbtide.reconcilers.schedules.planning.decide import decide
from ebbtide.reconcilers.schedules.planning.night import Night, period_start
from ebbtide.reconcilers.schedules.planning.overrides import OverrideSnapshot
from ebbtide.reconcilers.schedules.planning.plan import Plan, Topic
from ebbtide.reconcilers.schedules.planning.steps import Action
from ebbtide.reconcilers.schedules.records.marks import FINALIZER
from ebbtide.reconcilers.schedules.reporting import report
from ebbtide.reconcilers.schedules.reporting.events import Announcer
from ebbtide.reconcilers.schedules.reporting.gauges import Reading
from ebbtide.reconcilers.schedules.reporting.metrics import Metrics
from ebbtide.reconcilers.schedules.timetable.windows import State
from ebbtide.watchers.errors import ApiError
from ebbtide.watchers.resources import Key

log = structlog.get_logger()

#: A pass stops starting writes after this long, to show its progress.
PASS_SECONDS = 10.0
#: After an override changes, the other namespaces are served for this long before the pass ends.
PASS_SECONDS_IF_OVERRIDDEN = 0.5
RESYNC_SECONDS = 60.0
CLEANUP_RETRY_SECONDS = 5.0


class ScheduleReconciler:
    def __init__(
        self, manager: ManagerContext, caches: Caches, metrics: Metrics, tasks: asyncio.TaskGroup
    ) -> None:
        self._manager = manager
        self._caches = caches
        self._coverage = caches.coverage
        self._metrics = metrics
        self._announcer = Announcer(manager.events)
        self._writer = Writer(manager, caches, metrics, self._announcer, tasks)
        self._survey = Survey(manager.client, caches.pods)
        self._paces: defaultdict[Key, Pace] = defaultdict(Pace)

    async def reconcile(self, key: Key) -> Requeue | None:
        now = self._manager.clock()
        try:
            return await self._work(key, now)
        except TerminalError:
            raise
        except Exception as error:
            schedule, verdict = self._caches.inventory.schedule(key), outcome_of_unexpected(error)
            if schedule and verdict:
                findings = report.not_ready(STALLED, verdict.reason, verdict.message)
                with suppress(ApiError):
                    await self._publish(
                        schedule, findings, now, observed_generation=schedule.generation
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
        self._paces[key].nudge(schedule.reconcile_at)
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
            self._metrics.stand_still(key)
            findings = [
                report.ready("Suspended. Nothing sleeps or wakes, and the counts are frozen.")
            ]
            await self._publish(schedule, findings, now, observed_generation=schedule.generation)
            return None
        return await self._follow(schedule, scope, now)

    def forget(self, key: Key) -> None:
        self._survey.forget(key)
        if self._paces.pop(key, None):
            self._metrics.forget_schedule(key)

    async def _follow(self, schedule: Schedule, scope: Scope, now: datetime) -> Requeue:
        """Do what the timetable says."""
        key, pace = schedule.key, self._paces[schedule.key]
        period = scope.timetable.period(now)
        began, is_down = period_start(schedule, period, now), period.state is State.DOWN
        windows = {name: scope.overrides.windows_in(name) for name in scope.namespaces}
        edges = {name: own.edges for name, own in windows.items() if own}
        pace.note_overrides(
            {name: frozenset(e for e in own if e <= now) for name, own in edges.items()}
        )
        pace.pursue(
            goal=(schedule.uid, schedule.generation, period.next_opposite),
            batches=scope.rules.batches[period.state],
            batched=Action.SLEEP if is_down else Action.WAKE,
        )
        night = Night.of(schedule, began, pace.attempts.setbacks) if is_down else None
        turn = min([period.next_opposite, *(e for own in edges.values() for e in own if e > now)])
        plan = await self._converge(key, now, night, (turn - now).total_seconds())
        if self._coverage.scope(key) != scope:  # The plan no longer answers what we would report.
            return Requeue(after=0)

        outcome = report.Report(scope, period, plan, pace.attempts, now)
        self._metrics.record(
            key,
            Reading.of(scope, period, plan, outcome.progress),
            began=now,
            has_succeeded=not outcome.failures,
        )
        if pace.scaled and not outcome.remaining:
            slept, woken = pace.scaled.pop(Action.SLEEP, 0), pace.scaled.pop(Action.WAKE, 0)
            log.info("transition ended", state=period.state, slept=slept, woken=woken)
            self._announcer.transition_ended(schedule, slept=slept, woken=woken)
        findings = outcome.findings(self._coverage, self._caches.unwatched())
        await self._publish(
            schedule,
            findings,
            now,
            observed_generation=schedule.generation,
            **outcome.fields(began),
        )
        if message := next((each.message for each in findings if each.type == SLEEP_SKIPPED), ""):
            skipped = (remark for remark in plan.remarks if remark.topic is Topic.DATA_LOSS)
            self._announcer.sleep_skipped(schedule, skipped, message)
        return Requeue(after=self._wait(key, plan), at=min([period.next_firing, *plan.deadlines]))

    async def _refuse(self, schedule: Schedule, now: datetime) -> Requeue:
        """An invalid schedule keeps what it holds. One that has lost its namespace lets go."""
        self._metrics.forget_reading(schedule.key)
        plan = await self._release(schedule.key, now) if schedule.rules else Plan()
        findings = report.refusal(schedule, self._coverage)
        await self._publish(schedule, findings, now, observed_generation=schedule.generation)
        if plan.steps:
            return Requeue(after=self._wait(schedule.key, plan))
        raise TerminalError(findings[0].message)

    async def _finalize(self, schedule: Schedule, now: datetime) -> Requeue | None:
        if FINALIZER not in schedule.finalizers:
            return None
        pace, plan = self._paces[schedule.key], await self._release(schedule.key, now)
        problems = report.failures(plan, pace.attempts)
        if not (plan.steps or pace.attempts.slow):
            problems = await leftovers(self._manager.client, self._caches, schedule, now)
            if not problems:
                await remove_finalizer(self._caches.informer_of(schedule), schedule, FINALIZER)
                self._announcer.cleaned_up(schedule, woken=pace.scaled[Action.WAKE])
                log.info("cleaned up", woken=pace.scaled[Action.WAKE])
                return None
        if problems:
            findings = report.not_ready(RECONCILING, "CleanupPartialFailure", listing(problems))
            await self._publish(schedule, findings, now)
        elif plan.holds:
            message = f"Its workloads are woken next. {listing([h.what for h in plan.holds])}."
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
        self._paces[key].pursue(goal="release")
        return await self._converge(key, now, None, PASS_SECONDS)

    async def _converge(self, key: Key, now: datetime, night: Night | None, seconds: float) -> Plan:
        """Decide and act, stage after stage, for at most `seconds`. Returns what is left."""
        loop, pace = asyncio.get_running_loop(), self._paces[key]
        started, scope, scaled = loop.time(), self._coverage.scope(key), pace.scaled.total()
        overrides = OverrideSnapshot(self._coverage.overrides, scope.namespaces if scope else set())

        def is_outdated() -> bool:
            """`night` and the pace were worked out from the schedule as it was."""
            return self._coverage.scope(key) != scope

        def must_stop() -> bool:
            longest = PASS_SECONDS_IF_OVERRIDDEN if overrides.changed() else PASS_SECONDS
            is_late = loop.time() - started >= min(seconds, longest)
            return is_late or self._manager.stopping.is_set() or is_outdated()

        pace.open_batch_if_due(started)
        plan = decide(key, self._coverage, night, now)
        while not must_stop():
            # The Pods first, as what was known of them may be too old to stop a database by.
            if not await self._survey.take(key, plan):
                steps = pace.startable(plan.steps, started, plan.holds)
                # `now` may be earlier than the start of an override that has just arrived.
                if changed := overrides.changed():
                    steps = [step for step in steps if changed.isdisjoint(step.namespaces)]
                if not steps:
                    break
                await self._writer.carry_out(
                    key, steps, pace, now=now, must_stop=must_stop, outdated=overrides.changed
                )
            if not is_outdated():
                plan = decide(key, self._coverage, night, now)
        if pace.scaled.total() > scaled:
            self._metrics.count_batch(key, "down" if night else "up", loop.time() - started)
        return plan

    def _wait(self, key: Key, plan: Plan) -> float:
        now = asyncio.get_running_loop().time()
        for_steps = self._paces[key].wait(plan.steps, now, plan.holds)
        return min(for_steps, self._survey.wait(key, plan), RESYNC_SECONDS)

    async def _publish(
        self, schedule: Schedule, findings: list[ConditionUpdate], now: datetime, **fields: Any
    ) -> None:
        old = schedule.status
        new = old.with_conditions(findings, generation=schedule.generation, now=now, **fields)
        await write_status(self._caches.informer_of(schedule), schedule, old=old, new=new)
        self._announcer.findings_changed(schedule, findings)
