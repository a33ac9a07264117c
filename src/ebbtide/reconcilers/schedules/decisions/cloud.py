"""Decides about one namespace's cloud resources: the last to sleep, and the first to wake."""

from datetime import datetime

from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.power.names import POWER
from ebbtide.reconcilers.schedules.planning.context import PlanContext
from ebbtide.reconcilers.schedules.planning.coverage import Scope
from ebbtide.reconcilers.schedules.planning.night import Night
from ebbtide.reconcilers.schedules.planning.plan import Topic
from ebbtide.reconcilers.schedules.planning.pods import CLOSE_POLL, IDLE_POLL, OPEN_POLL
from ebbtide.reconcilers.schedules.planning.stages import Barrier, Phase, Stage
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.targets.cloud import ASLEEP, AWAKE, CloudTarget
from ebbtide.reconcilers.schedules.targets.workloads import Workload
from ebbtide.reconcilers.schedules.timetable.periods import Period
from ebbtide.reconcilers.schedules.timetable.windows import DueState


class Cloud:
    def __init__(self, ctx: PlanContext, namespace: str) -> None:
        self._ctx = ctx
        self._plan = ctx.plan
        self._namespace = namespace
        self._is_held = False
        #: What is said of those that workloads no longer wait for.
        self.overdue: list[str] = []
        self._all = ctx.inventory.cloud_in(namespace)
        self.covered = [
            each for each in self._all if ctx.covers(each) and ctx.claims.may_change(each)
        ]

    def steps(self, earlier: list[Step]) -> list[Step]:
        """`earlier` is what has been decided about the rest of the namespace."""
        ctx = self._ctx
        covered = {each.uid for each in self.covered}
        steps = [self._let_go(each) for each in self._all if each.uid not in covered]
        period, night = ctx.period_in(self._namespace), ctx.night_in(self._namespace)
        if ctx.scope and period and self.covered:
            steps += self._follow(ctx.scope, period, night, earlier)
        for each in self._all:
            if each.is_waking:
                self._await(each, period)
            elif period and not night and each.is_asleep_by_schedule and each.may_sleep:
                self._await_another(each, period)
        return list(filter(None, steps))

    def _let_go(self, resource: CloudTarget) -> Step | None:
        if not self._ctx.claims.owns(resource):
            return None
        successor = self._ctx.claims.successor(resource)
        return Step(Action.CLAIM, resource, successor) if successor else self._wake(resource)

    def _follow(
        self, scope: Scope, period: Period, night: Night | None, earlier: list[Step]
    ) -> list[Step | None]:
        lead_time = self._ctx.options.lead_time
        if night is None:
            return [self._by_day(each) for each in self.covered]
        if not self._ctx.is_before(period.next_upscale - lead_time):
            for each in self.covered:
                self._add_notice(Topic.LEAD_TIME, f"{each} is started ahead of the upscale")
            return [self._wake(each) for each in self.covered]

        users = self._users(earlier) + self._other_schedules(scope)
        if not users:
            steps = [self._at_night(scope, night, each) for each in self.covered]
            is_stopping = any(step and step.action is Action.SLEEP for step in steps)
            if is_stopping and not self._is_held and self._namespace in self._plan.scaled_down:
                self._plan.needs_pods(self._namespace, CLOSE_POLL)
            return steps
        names = listing([str(each) for each in self.covered], separator=", ")
        verb = "is" if len(self.covered) == 1 else "are"
        self._add_notice(
            Topic.KEPT_AWAKE, f"{names} {verb} kept awake by {listing(users, separator=', ')}"
        )
        return [self._wake(each) if each.is_asleep_by_schedule else None for each in self.covered]

    def _by_day(self, resource: CloudTarget) -> Step | None:
        if resource.word == ASLEEP and not resource.is_asleep_by_schedule:
            text = f"{resource} was put to sleep by hand, and stays so until {POWER} is changed"
            self._add_notice(Topic.UNREADY, text)
        return self._wake(resource)

    def _wake(self, resource: CloudTarget) -> Step | None:
        if resource.is_asleep_by_schedule:
            return Step(Action.WAKE, resource, wait=self._ctx.options.wake_timeout)
        return Step(Action.UNMARK, resource) if resource.is_marked else None

    def _at_night(self, scope: Scope, night: Night, resource: CloudTarget) -> Step | None:
        ctx = self._ctx
        if resource.word == ASLEEP:
            if resource.is_asleep_by_schedule and ctx.claims.needs_new_claim(resource, scope.claim):
                return Step(Action.CLAIM, resource, scope.claim)
            if not resource.has_arrived:
                self._add_notice(Topic.STOPPING, resource.pending("still stopping"))
            elif resource.is_asleep_by_schedule:
                self._plan.stopped.append(resource)
            return None
        if resource.is_paused:
            self._add_notice(Topic.KEPT_AWAKE, f"{resource} is paused")
            return None
        if resource.is_marked and resource.word == AWAKE:
            self._add_notice(Topic.KEPT_AWAKE, f"{resource} was woken by hand")
            return None
        # Or a Job that runs every few minutes would stop and start it all night.
        woken, grace = resource.asked_at, ctx.options.grace_period
        if woken and night.began < woken and ctx.is_within(woken, grace):
            text = f"{resource} was needed tonight, and runs until {format_time(woken + grace)}"
            self._add_notice(Topic.KEPT_AWAKE, text)
            return None
        return Step(Action.SLEEP, resource, scope.claim)

    def _users(self, earlier: list[Step]) -> list[str]:
        """The Pods that keep the cloud resources up or bring them back, or else their workloads."""
        scaling = {step.target.uid: step.action for step in earlier if step.is_scaling}
        heeds_pods = not self._ctx.options.ignores_pods
        running = [
            str(workload)
            for workload in self._ctx.inventory.workloads_in(self._namespace)
            if heeds_pods and workload.has_pods and _will_run(workload, scaling.get(workload.uid))
        ]
        if self._namespace in self._plan.scaled_down:
            return self._remaining_pods(is_explained=bool(running)) or running
        # A sleep that fails holds nothing back by itself, but its Pods are still there.
        if heeds_pods and Action.SLEEP in scaling.values():
            self._add_barrier("The workloads are going to sleep")
        return running

    def _remaining_pods(self, *, is_explained: bool) -> list[str]:
        """Those that are ending only hold the stop back."""
        ctx, namespace = self._ctx, self._namespace
        self._plan.needs_pods(namespace, IDLE_POLL)
        is_up = any(each.word != ASLEEP for each in self.covered)
        if (summary := ctx.inventory.pods.get(namespace)) is None:
            if is_up:
                self._add_barrier("The Pods have yet to be looked at")
            return []
        stuck = set(summary.stuck(ctx.now))
        remaining, ending, error = (
            summary.running,
            [name for name, _ in summary.ending],
            summary.error,
        )
        if ctx.options.ignores_pods:
            remaining, ending, error = (), [name for name in ending if name not in stuck], ""
        if is_up and error:
            self._add_barrier(f"The Pods in {namespace} cannot be listed: {error}")
        elif is_up and ending:
            self._add_barrier(f"Pods are ending in {namespace}: {listing(ending, separator=', ')}")
        if is_up and not is_explained and (remaining or ending or error):
            self._plan.needs_pods(
                namespace, OPEN_POLL if remaining or stuck or error else CLOSE_POLL
            )
        return [f"Pod {namespace}/{name}" for name in remaining]

    def _other_schedules(self, scope: Scope) -> list[str]:
        """Those that share the namespace and are Up. Their workloads are waiting for us."""
        ctx, found = self._ctx, []
        for other in ctx.coverage.scopes_in(self._namespace):
            if other.claim != scope.claim and other.is_acting:
                period = other.timetable_in(self._namespace).period(ctx.now)
                start = period.next_upscale - other.rules.options.lead_time
                self._plan.deadlines.append(period.next_firing)
                if period.state is DueState.UP or not ctx.is_before(start):
                    found.append(f"the schedule {other.claim.key}")
        return found

    def _await(self, resource: CloudTarget, period: Period | None) -> None:
        assert resource.asked_at is not None
        since = resource.asked_at
        if period and self._namespace in self._plan.up and since < period.last_upscale:
            # The lead time comes on top of the timeout.
            since = min(period.last_upscale, since + self._ctx.options.lead_time)
        self._wait(resource.pending("still starting"), since)

    def _await_another(self, resource: CloudTarget, period: Period) -> None:
        if resource.claim and not self._ctx.claims.may_change(resource):
            self._wait(f"{resource} belongs to schedule {resource.claim.key}", period.last_upscale)

    def _wait(self, what: str, since: datetime) -> None:
        is_due = self._namespace in self._plan.up
        if is_due:
            self._add_notice(Topic.UNREADY, what)
        if self._ctx.is_within(since, self._ctx.options.wake_timeout):
            self._plan.barriers.append(Barrier(self._namespace, Stage(Phase.START_CLOUD), what))
            return
        self.overdue.append(what)
        if is_due:
            self._add_notice(Topic.OVERDUE, what)

    def _add_barrier(self, what: str) -> None:
        self._is_held = True
        self._plan.barriers.append(Barrier(self._namespace, Stage(Phase.AWAIT_PODS), what))

    def _add_notice(self, topic: Topic, text: str) -> None:
        self._plan.add_notice(topic, self._namespace, text)


def _will_run(workload: Workload, action: Action | None) -> bool:
    return action is Action.WAKE or (action is None and workload.replicas > 0)
