"""This module brings one schedule's targets to the state that is due now."""

import asyncio
import math
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from functools import partial

import structlog

from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import (
    NotReady,
    Progressing,
    Stalled,
)
from ebbtide.reconcilers.framework.reconcile.reconciler import FINALIZER, ObjectReconciler
from ebbtide.reconcilers.framework.runtime.controller import DEADLINE, Requeue
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.controllers.caches import ScheduleCaches
from ebbtide.reconcilers.schedules.controllers.channels import channel_conditions
from ebbtide.reconcilers.schedules.controllers.context import ScheduleContext, Unreported
from ebbtide.reconcilers.schedules.controllers.live import is_gone, leftovers
from ebbtide.reconcilers.schedules.controllers.sleepstatuses import SleepStatusReconciler
from ebbtide.reconcilers.schedules.controllers.watches import SCHEDULE_DELAY
from ebbtide.reconcilers.schedules.execution.podlister import PodLister
from ebbtide.reconcilers.schedules.execution.ratelimiter import RateLimiter
from ebbtide.reconcilers.schedules.execution.writer import Writer
from ebbtide.reconcilers.schedules.planning.coverage import ExceptionSnapshot, Scope
from ebbtide.reconcilers.schedules.planning.decide import decide
from ebbtide.reconcilers.schedules.planning.night import Night, period_start
from ebbtide.reconcilers.schedules.planning.plan import Plan, Topic
from ebbtide.reconcilers.schedules.planning.stages import UNSTAGED
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.records import marks
from ebbtide.reconcilers.schedules.reporting import observations
from ebbtide.reconcilers.schedules.reporting.events import ScheduleEvents
from ebbtide.reconcilers.schedules.reporting.gauges import GaugeValues
from ebbtide.reconcilers.schedules.reporting.metrics import ScheduleMetrics
from ebbtide.reconcilers.schedules.reporting.report import StatusReport, describe_failures, refusal
from ebbtide.reconcilers.schedules.timetable.periods import Period
from ebbtide.reconcilers.schedules.timetable.windows import DueState
from ebbtide.watchers.resources import Key

log = structlog.get_logger()

#: Once an override or a dependant has changed, a reconcile stops starting writes after this many
#: seconds.
LONGEST_RECONCILE_IF_OVERRIDDEN = 0.5
RESYNC_SECONDS = 60.0
CLEANUP_RETRY_SECONDS = 5.0


def longest_reconcile(steps: int) -> float:
    """Return the seconds after which a reconcile stops starting writes, to report its progress.

    Every reconcile decides about every object. If all had one length, the cost of deciding would
    grow with the square of the number of objects.
    """
    return min(max(10, steps / 1000), DEADLINE / 2)


class ScheduleReconciler(ObjectReconciler[ScheduleContext]):
    """This reconciles all four kinds of schedule. `Schedule.id` gives the key of each."""

    finalizer = FINALIZER

    def __init__(
        self,
        manager: ManagerContext,
        caches: ScheduleCaches,
        metrics: ScheduleMetrics,
        statuses: SleepStatusReconciler,
        tasks: asyncio.TaskGroup,
    ) -> None:
        super().__init__(manager, caches.schedules[0], predecessor=caches.lightsout)
        self._caches = caches
        self._coverage = caches.coverage
        self._metrics = metrics
        self._statuses = statuses
        #: Each schedule has changed these namespaces since its last report.
        self._acted_in = defaultdict[Key, set[str]](set)
        self._events = ScheduleEvents(manager.events)
        self._writer = Writer(
            manager,
            tasks,
            informer_of=caches.informer_of,
            on_success=self._note_success,
            on_failure=partial(metrics.count, succeeded=False),
        )
        self._pod_lister = PodLister(manager.client, caches.pods)
        self._limiters: defaultdict[Key, RateLimiter] = defaultdict(RateLimiter)

    async def reconcile(self, key: Key) -> Requeue | None:
        if (schedule := self._caches.inventory.schedule(key)) is None:
            return await self.reconcile_missing(key)
        if schedule.is_paused:
            self._statuses.publish_inactive(schedule, "Paused")
        return await self.reconcile_object(schedule)

    def new_context(self, obj: Schedule) -> ScheduleContext:
        finalizer = FINALIZER if obj.is_policy else marks.FINALIZER
        options = replace(self.options, informer=self._caches.informer_of(obj), finalizer=finalizer)
        return ScheduleContext(options, obj, self._events, self._limiters[obj.id])

    async def apply(self, ctx: ScheduleContext) -> str:
        schedule = ctx.obj
        ctx.limiter.note_reconcile_at(schedule.reconcile_at)
        # The finalizer comes first, so that a deletion cannot outrun the record of a change.
        if ctx.finalizer not in schedule.finalizers:
            await ctx.add_finalizer()
            raise Unreported(after=SCHEDULE_DELAY)
        if (scope := self._coverage.scope(schedule.id)) is None:
            raise await self._refuse(ctx)
        if scope.rules.is_suspended:
            self._metrics.note_suspended(schedule.id)
            self._statuses.publish_inactive(schedule, "Suspended")
            return "Suspended. Nothing sleeps or wakes, and the counts are frozen."
        return await self._follow_timetable(ctx, scope)

    async def cleanup(self, ctx: ScheduleContext) -> None:
        """Wake all that the schedule has claimed, or hand it to another schedule."""
        schedule, attempts = ctx.obj, ctx.limiter.attempts
        ctx.limiter.note_reconcile_at(schedule.reconcile_at)
        plan = await self._wake_or_hand_over(schedule.id, ctx.now)
        problems = describe_failures(plan, attempts)
        if not (plan.steps or attempts.slow):
            problems = await leftovers(self.manager.client, self._caches, schedule, ctx.now)
            if not problems:
                return
        after = min(self._wait(schedule.id, plan), CLEANUP_RETRY_SECONDS)
        if problems:
            raise Progressing("CleanupPartialFailure", listing(problems), after=after)
        if awaited := [each.what for each in plan.barriers]:
            message = f"Its workloads are woken next. {listing(awaited)}."
            raise Progressing("Waking", message, after=after)
        raise Unreported(after=after)

    async def reconcile_missing(self, key: Key) -> Requeue | None:
        """Wake what still has the marks of a schedule whose finalizer was removed by hand."""
        if lease := self._caches.lightsout.live_lease():
            return Requeue(after=lease.remaining())
        now = self.manager.clock()
        if decide(key, self._coverage, None, now).steps:
            if not await is_gone(self.manager.client, key) or self._caches.inventory.schedule(key):
                return Requeue(after=CLEANUP_RETRY_SECONDS)
            try:
                plan = await self._wake_or_hand_over(key, now)
            except Unreported as outcome:  # Somebody has created the schedule again.
                return Requeue(after=outcome.after)
            if plan.steps:
                return Requeue(after=self._wait(key, plan))
        self.forget(key)
        return None

    def forget(self, key: Key) -> None:
        self._pod_lister.forget(key)
        self._statuses.forget(key)
        self._acted_in.pop(key, None)
        if self._limiters.pop(key, None):
            self._metrics.forget_schedule(key)

    def on_unexpected_error(self, ctx: ScheduleContext, outcome: Stalled) -> NotReady:
        ctx.discard_changes()
        return outcome

    async def _follow_timetable(self, ctx: ScheduleContext, scope: Scope) -> str:
        """Bring the schedule's targets to the state that is due now, and report what is left."""
        schedule, key, now, limiter = ctx.obj, ctx.obj.id, ctx.now, ctx.limiter
        period = scope.timetable.period(now)
        began, is_down = period_start(schedule, period, now), period.state is DueState.DOWN
        edges = {
            name: [*overrides.edges, *demand.edges]
            for name in scope.namespaces
            for overrides, demand in [scope.exceptions_in(name, now)]
            if overrides or demand
        }
        limiter.note_overrides(
            {name: frozenset(e for e in own if e <= now) for name, own in edges.items()}
        )
        limiter.set_goal(
            goal=(schedule.uid, schedule.generation, period.next_opposite),
            batches=scope.rules.batches[period.state],
            batched=Action.SLEEP if is_down else Action.WAKE,
        )
        failing = limiter.attempts.namespaces_failing_to_sleep()
        night = Night.of(schedule, began, failing) if is_down else None
        turn = min([period.next_opposite, *(e for own in edges.values() for e in own if e > now)])
        plan = await self._converge(key, now, night, (turn - now).total_seconds())
        ctx.requeue_after(self._wait(key, plan))
        ctx.requeue_at(min([period.next_firing, *plan.deadlines]))
        return self._report(ctx, scope, period, plan, began)

    def _report(
        self, ctx: ScheduleContext, scope: Scope, period: Period, plan: Plan, began: datetime
    ) -> str:
        """Put what is left of a plan into the metrics and the status, and return its outcome."""
        report = StatusReport(scope, period, plan, ctx.limiter.attempts, ctx.now)
        gauges = GaugeValues.of(scope, period, plan, report.progress)
        self._metrics.record(ctx.obj.id, gauges, began=ctx.now, has_succeeded=not report.failures)
        if (scaled := ctx.limiter.scaled) and not report.remaining:
            slept, woken = scaled.pop(Action.SLEEP, 0), scaled.pop(Action.WAKE, 0)
            log.info("transition ended", state=period.state, slept=slept, woken=woken)
            self._events.transition_ended(ctx.obj, slept=slept, woken=woken)
        observed = observations.of_active(scope, period, plan, report.progress, ctx.now)
        self._statuses.publish(
            ctx.key, observed, ctx.now, acted_in=self._acted_in.pop(ctx.key, set())
        )
        report.update(ctx.status, began)
        for condition in report.conditions(self._coverage, self._caches.unwatched()):
            ctx.set_condition(condition)
        for condition in channel_conditions(scope.rules, self._caches):
            ctx.set_condition(condition)
        ctx.warn_of_data_loss(each for each in plan.notices if each.topic is Topic.DATA_LOSS)
        if isinstance(report.outcome, NotReady):
            raise report.outcome
        return report.outcome

    async def _refuse(self, ctx: ScheduleContext) -> Stalled:
        """Return the outcome for a schedule that covers nothing.

        A valid one, such as one that is superseded, first wakes or hands over its targets. An
        invalid one leaves them as they are.
        """
        key = ctx.obj.id
        self._metrics.forget_gauges(key)
        if ctx.obj.rules is None:
            self._statuses.publish_inactive(ctx.obj, "InvalidSpec")
        plan = await self._wake_or_hand_over(key, ctx.now) if ctx.obj.rules else Plan()
        outcome = refusal(ctx.obj, self._coverage)
        if plan.steps:
            ctx.requeue_after(self._wait(key, plan))
        return outcome

    async def _wake_or_hand_over(self, key: Key, now: datetime) -> Plan:
        """Wake or hand over all that a schedule with no scope has claimed, without batches."""
        self._limiters[key].set_goal(goal="wake or hand over")
        return await self._converge(key, now, None, math.inf)

    async def _converge(self, key: Key, now: datetime, night: Night | None, seconds: float) -> Plan:
        """Decide and write, stage after stage, for at most `seconds`. Return what is left.

        Raise `Unreported` if the schedule changes meanwhile.
        """
        loop, limiter = asyncio.get_running_loop(), self._limiters[key]
        started, scope, scaled = loop.time(), self._coverage.scope(key), limiter.scaled.total()
        overrides = ExceptionSnapshot(self._coverage, scope, now)
        limiter.open_batch_if_due(started)
        plan = decide(key, self._coverage, night, now)
        usual = longest_reconcile(len(plan.steps))

        def is_outdated() -> bool:
            """Return whether the schedule differs from the one that `night` was read from."""
            return self._coverage.scope(key) != scope

        def must_stop() -> bool:
            longest = LONGEST_RECONCILE_IF_OVERRIDDEN if overrides.changed() else usual
            is_late = loop.time() - started >= min(seconds, longest)
            return is_late or self.manager.stopping.is_set() or is_outdated()

        while not must_stop():
            # The Pods come first, as their last list may be too old to stop a database by.
            if not await self._pod_lister.refresh(key, plan):
                steps = limiter.startable(plan.steps, started, plan.barriers)
                # `now` may be earlier than the start of an override that has just arrived.
                if changed := overrides.changed():
                    steps = [step for step in steps if changed.isdisjoint(step.namespaces)]
                if not steps:
                    break
                plan = Plan()  # The old one would keep every object's old version in memory.
                await self._writer.write(
                    key, steps, limiter, now=now, must_stop=must_stop, outdated=overrides.changed
                )
                steps.clear()
            if not is_outdated():
                plan = decide(key, self._coverage, night, now)
        if limiter.scaled.total() > scaled:
            self._metrics.count_batch(key, "down" if night else "up", loop.time() - started)
        if is_outdated():
            raise Unreported(after=0)
        return plan

    def _wait(self, key: Key, plan: Plan) -> float:
        """Return the seconds until the plan may be able to get further."""
        now = asyncio.get_running_loop().time()
        for_steps = self._limiters[key].wait(plan.steps, now, plan.barriers)
        return min(for_steps, self._pod_lister.wait(key, plan), RESYNC_SECONDS)

    def _note_success(self, key: Key, step: Step) -> None:
        self._metrics.count(key, step, succeeded=True)
        self._events.step_taken(key, step)
        if step.stage is not UNSTAGED:
            self._acted_in[key].update(step.namespaces)
