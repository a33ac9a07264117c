"""This module decides when the cloud objects of one namespace are asked to sleep and to wake."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.power.names import POWER
from ebbtide.reconcilers.power.requests import ASLEEP, AWAKE, MOST_UNDONE, PowerRequest
from ebbtide.reconcilers.schedules.planning.context import PlanContext
from ebbtide.reconcilers.schedules.planning.coverage import Scope
from ebbtide.reconcilers.schedules.planning.night import Night
from ebbtide.reconcilers.schedules.planning.plan import StoppedResource, Topic
from ebbtide.reconcilers.schedules.planning.pods import CLOSE_POLL, IDLE_POLL, OPEN_POLL
from ebbtide.reconcilers.schedules.planning.stages import Barrier, Phase, Stage
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.records.marks import Claim
from ebbtide.reconcilers.schedules.targets.cloud_parts.order import next_turn, stage_of_request
from ebbtide.reconcilers.schedules.targets.cloud_parts.windows import is_slept_through
from ebbtide.reconcilers.schedules.targets.workloads import Workload
from ebbtide.reconcilers.schedules.timetable.periods import Period
from ebbtide.reconcilers.schedules.timetable.windows import DueState

if TYPE_CHECKING:
    from ebbtide.reconcilers.schedules.targets.cloud import CloudTarget


class CloudPlanner:
    """This decides about the cloud objects of one namespace."""

    def __init__(self, ctx: PlanContext, namespace: str, objects: Sequence[CloudTarget]) -> None:
        self._ctx = ctx
        self._plan = ctx.plan
        self._namespace = namespace
        self._has_barrier = False
        #: These clauses describe the objects that workloads no longer wait for.
        self.overdue: list[str] = []
        self._all = objects
        self._covered = [
            each for each in self._all if ctx.covers(each) and ctx.claims.may_change(each)
        ]

    def steps(self, earlier: Iterable[Step]) -> list[Step]:
        """Return the steps. `earlier` is what has been decided about the rest of the namespace."""
        ctx = self._ctx
        covered = {each.uid for each in self._covered}
        steps = [self._wake_or_hand_over(each) for each in self._all if each.uid not in covered]
        period, night = ctx.period_in(self._namespace), ctx.night_in(self._namespace)
        if ctx.scope and period and self._covered:
            steps += self._follow(ctx.scope, night, earlier)
            self._add_warnings(ctx.scope)
        for each in self._all:
            if each.is_waking:
                self._await(each, period)
            elif period and not night and each.is_asleep_by_schedule and each.may_sleep:
                self._await_another(each, period)
        return list(filter(None, steps))

    def _wake_or_hand_over(self, resource: CloudTarget) -> Step | None:
        if not self._ctx.claims.owns(resource):
            return None
        successor = self._ctx.claims.successor(resource)
        return Step(Action.CLAIM, resource, successor) if successor else self._wake(resource)

    def _follow(
        self, scope: Scope, night: Night | None, earlier: Iterable[Step]
    ) -> list[Step | None]:
        lead_time = self._ctx.options.lead_time
        if self._namespace in self._plan.left_alone and not self._is_woken_by_hand():
            return []
        if night is None:
            return [self._by_day(each) for each in self._covered]
        if not self._ctx.is_before(scope.next_wake(self._namespace, self._ctx.now) - lead_time):
            for each in self._covered:
                self._add_notice(Topic.LEAD_TIME, f"{each} is started ahead of the upscale")
            steps = [self._wake(each) for each in self._covered]
            self._await_dependencies(scope, steps)
            return steps

        users = self._users(earlier) + self._other_schedules(scope)
        if not users:
            steps = [self._at_night(scope, night, each) for each in self._covered]
            stops = [step.stage for step in steps if step and step.action is Action.SLEEP]
            waits = [stage for each in self._covered if (stage := self._await_stop(each, stops))]
            is_due = bool(stops) and not self._has_barrier and min(stops + waits) in stops
            if is_due and self._namespace in self._plan.scaled_down:
                self._plan.needs_pods(self._namespace, CLOSE_POLL)
            return steps
        names = listing(self._covered, separator=", ")
        verb = "is" if len(self._covered) == 1 else "are"
        self._add_notice(
            Topic.KEPT_AWAKE,
            f"{names} {verb} kept awake by {listing(users, separator=', ')}",
            self._covered[0],
        )
        return [self._wake(each) if each.needs_waking else None for each in self._covered]

    def _is_woken_by_hand(self) -> bool:
        """Return whether somebody has scaled up a workload that may need the cloud resources."""
        workloads = self._ctx.inventory.targets_in(Workload, self._namespace)
        return any(each.is_yet_to_sleep and self._ctx.covers(each) for each in workloads)

    def _by_day(self, resource: CloudTarget) -> Step | None:
        if resource.request.word == ASLEEP and not resource.is_asleep_by_schedule:
            text = f"{resource} was put to sleep by hand, and stays so until {POWER} is changed"
            self._add_notice(Topic.UNREADY, text, resource)
        return self._wake(resource)

    def _wake(self, resource: CloudTarget) -> Step | None:
        if resource.needs_waking:
            return self._ask(resource, AWAKE, resource.claim)
        return Step(Action.UNMARK, resource) if resource.is_marked else None

    def _ask(self, resource: CloudTarget, word: str, claim: Claim | None) -> Step:
        """Return the step that asks for an object's next stage to sleep or to wake."""
        latest, is_waking = resource.request, word == AWAKE
        goes_on = resource.has_stages_left and latest.word == word
        asked = latest.only if goes_on else frozenset()
        stage, only = next_turn(resource.contents.stages, asked, is_waking=is_waking)
        # An object that has run out of time in one stage is not waited for again in the next.
        at = latest.at if goes_on and not resource.has_arrived else self._ctx.now
        return Step(
            Action.WAKE if is_waking else Action.SLEEP,
            resource,
            # The claim stays until the last request, so that a deleted schedule still makes that.
            None if is_waking and not only else claim,
            wait=self._ctx.options.wake_timeout if is_waking else None,
            placed=stage_of_request(stage, resource.wake_order, is_waking=is_waking),
            request=PowerRequest(word, at, only),
        )

    def _at_night(self, scope: Scope, night: Night, resource: CloudTarget) -> Step | None:
        ctx, request = self._ctx, resource.request
        if resource.is_asleep_by_schedule and ctx.claims.needs_new_claim(resource, scope.claim):
            return Step(Action.CLAIM, resource, scope.claim)
        if request.word == ASLEEP and not resource.times_undone:
            if resource.node_label and self._is_kept_up_by_a_pod(resource, IDLE_POLL):
                return self._wake(resource)
            if resource.is_asleep_by_schedule and (contents := resource.contents).asleep:
                stopped = StoppedResource(self._namespace, contents.asleep, contents.savings)
                self._plan.stopped.append(stopped)
            return self._ask(resource, ASLEEP, scope.claim) if resource.has_stages_left else None
        if why := self._why_kept_awake(night, resource):
            self._add_notice(Topic.KEPT_AWAKE, f"{resource} {why}", resource)
            return None
        if resource.node_label and self._is_kept_up_by_a_pod(resource, CLOSE_POLL):
            return None
        return self._ask(resource, ASLEEP, scope.claim)

    def _why_kept_awake(self, night: Night, resource: CloudTarget) -> str:
        if resource.is_paused:
            return "is paused"
        if resource.times_undone >= MOST_UNDONE:
            return f"is left awake, as something has undone its sleep {MOST_UNDONE} times"
        if resource.request.word != AWAKE:
            return ""
        if resource.is_marked and not resource.has_stages_left:
            return "was woken by hand"
        # Otherwise a Job that runs every few minutes would stop and start it all night.
        woken, grace = resource.request.at, self._ctx.options.grace_period
        if woken and night.began < woken and self._ctx.is_within(woken, grace):
            return f"was needed tonight, and runs until {format_time(woken + grace)}"
        return ""

    def _is_kept_up_by_a_pod(self, pool: CloudTarget, longest_age: float) -> bool:
        """Return whether a Pod of any namespace runs on a pool's nodes, and name it if so.

        Until that is known, a barrier keeps a pool that is awake from going to sleep.
        """
        summary = self._ctx.inventory.pods.get(pool.node_label)
        pod = next(iter(summary.running), "") if summary else ""
        # The namespace's own Pods are waited for anyway, so this one must be about to go.
        is_ending = pod.startswith(f"{self._namespace}/") and not self._ctx.options.ignores_pods
        is_awake, error = (
            pool.request.word != ASLEEP or pool.times_undone,
            summary and summary.error,
        )
        is_kept_up = bool((pod and not is_ending) or (error and is_awake))
        self._plan.needs_pods(pool.node_label, OPEN_POLL if is_kept_up else longest_age)
        if is_kept_up:
            cause = f"by Pod {pod}" if pod else f"as its Pods cannot be listed: {error}"
            self._add_notice(Topic.KEPT_AWAKE, f"{pool} is kept awake {cause}", pool)
        elif is_awake and (summary is None or pod):
            self._add_barrier(f"The nodes of {pool} may still have Pods")
        return is_kept_up

    def _await_stop(self, resource: CloudTarget, stops: list[Stage]) -> Stage | None:
        """Report an object that is still stopping. Return its stage if any `stops` wait for it."""
        if resource.request.word != ASLEEP or resource.has_arrived:
            return None
        what, stage = resource.pending("still stopping"), resource.awaited_stage(is_waking=False)
        since, timeout = resource.request.at, self._ctx.options.wake_timeout
        # What cannot stop holds up nothing.
        is_awaited = since and not resource.trouble and any(stage < each for each in stops)
        if is_awaited and since and self._ctx.is_within(since, timeout):
            self._plan.barriers.append(Barrier(self._namespace, stage, what, resource))
            return stage
        self._add_notice(Topic.STOPPING, what, resource)
        return None

    def _await_dependencies(self, scope: Scope, steps: list[Step | None]) -> None:
        """Make servers wait for the dependencies during the lead time, as they do by day."""
        if any(step and step.stage.phase is Phase.START_SERVERS for step in steps):
            dependencies, stage = scope.dependencies, Stage(Phase.AWAIT_DEPENDENCIES)
            for name in filter(
                dependencies.why_not_ready, dependencies.starts_after(self._namespace)
            ):
                what = f"The dependency {name} is not Ready"
                self._plan.barriers.append(Barrier(self._namespace, stage, what))

    def _add_warnings(self, scope: Scope) -> None:
        now = self._ctx.now
        for each in self._covered:
            if each.mistake:
                self._add_notice(Topic.MISTAKE, f"{each}: {each.mistake}")
            for text in each.contents.warnings:
                self._add_notice(Topic.CLOUD_WARNING, text)
        for name, work, hours in (w for each in self._covered for w in each.contents.windows):
            if is_slept_through(hours, scope.timetable_in(self._namespace, now), now):
                text = f"{name} sleeps through its {work} window, which is {hours} in UTC"
                self._add_notice(Topic.CLOUD_WARNING, text)

    def _users(self, earlier: Iterable[Step]) -> list[str]:
        """Name the Pods that keep the cloud resources up or bring them back, or their workloads."""
        scaling = {step.target.uid: step.action for step in earlier if step.is_scaling}
        heeds_pods = not self._ctx.options.ignores_pods
        running = [
            str(workload)
            for workload in self._ctx.inventory.targets_in(Workload, self._namespace)
            if heeds_pods and workload.has_pods and _will_run(workload, scaling.get(workload.uid))
        ]
        if self._namespace in self._plan.scaled_down:
            return self._remaining_pods(is_explained=bool(running)) or running
        # A sleep that fails keeps no stage waiting by itself, but its Pods are still there.
        if heeds_pods and Action.SLEEP in scaling.values():
            self._add_barrier("The workloads are going to sleep")
        return running

    def _remaining_pods(self, *, is_explained: bool) -> list[str]:
        """Name the Pods that still run, and add a barrier for those that are only ending."""
        ctx, namespace = self._ctx, self._namespace
        self._plan.needs_pods(namespace, IDLE_POLL)
        is_up = any(each.request.word != ASLEEP or each.has_stages_left for each in self._covered)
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
        """Name the schedules that share the namespace and are Up, as their workloads need it."""
        ctx, found = self._ctx, []
        for other in ctx.coverage.scopes_in(self._namespace):
            if other.claim != scope.claim and other.is_acting:
                period = other.timetable_in(self._namespace, ctx.now).period(ctx.now)
                start = period.next_upscale - other.rules.options.lead_time
                self._plan.deadlines.append(period.next_firing)
                if period.state is DueState.UP or not ctx.is_before(start):
                    found.append(f"the schedule {other.claim.key}")
        return found

    def _await(self, resource: CloudTarget, period: Period | None) -> None:
        since = resource.request.at
        assert since is not None
        if period and self._namespace in self._plan.up and since < period.last_upscale:
            # The lead time comes on top of the timeout.
            since = min(period.last_upscale, since + self._ctx.options.lead_time)
        self._wait(resource, resource.pending("still starting"), since)

    def _await_another(self, resource: CloudTarget, period: Period) -> None:
        if resource.claim and not self._ctx.claims.may_change(resource):
            self._wait(
                resource,
                f"{resource} belongs to schedule {resource.claim.key}",
                period.last_upscale,
            )

    def _wait(self, resource: CloudTarget, what: str, since: datetime) -> None:
        """Keep the workloads waiting for a cloud resource, until the wake timeout has passed."""
        is_due = self._namespace in self._plan.up
        if is_due:
            self._add_notice(Topic.UNREADY, what, resource)
        if self._ctx.is_within(since, self._ctx.options.wake_timeout):
            stage = resource.awaited_stage(is_waking=True)
            self._plan.barriers.append(Barrier(self._namespace, stage, what, resource))
            return
        self.overdue.append(what)
        if is_due:
            self._add_notice(Topic.OVERDUE, what)

    def _add_barrier(self, what: str) -> None:
        self._has_barrier = True
        self._plan.barriers.append(Barrier(self._namespace, Stage(Phase.AWAIT_PODS), what))

    def _add_notice(self, topic: Topic, text: str, regarding: CloudTarget | None = None) -> None:
        self._plan.add_notice(topic, self._namespace, text, regarding)


def _will_run(workload: Workload, action: Action | None) -> bool:
    return action is Action.WAKE or (action is None and workload.replicas > 0)
