"""Decides about one namespace's workloads, and the HPAs and ScaledObjects that follow them."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property

from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.schedules import dataloss
from ebbtide.reconcilers.schedules.planning.budgets import blocked_evictions
from ebbtide.reconcilers.schedules.planning.context import PlanContext
from ebbtide.reconcilers.schedules.planning.coverage import Scope
from ebbtide.reconcilers.schedules.planning.night import Night
from ebbtide.reconcilers.schedules.planning.plan import Topic
from ebbtide.reconcilers.schedules.planning.pods import CLOSE_POLL
from ebbtide.reconcilers.schedules.planning.stages import Barrier, Stage
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.records import marks
from ebbtide.reconcilers.schedules.targets.autoscalers import DISABLED, Autoscaler, ScaledObject
from ebbtide.reconcilers.schedules.targets.workload_parts.switches import CRON_JOBS
from ebbtide.reconcilers.schedules.targets.workloads import Workload

#: A workload that is running again after this many extra sleeps is left alone until morning.
MOST_TIMES_UNDONE = 2
#: How long a CronJob stays suspended if the write that skips its missed Jobs keeps failing.
SKIP_TIMEOUT = timedelta(minutes=2)


class Workloads:
    def __init__(self, ctx: PlanContext, namespace: str, *, has_cloud: bool) -> None:
        self._ctx = ctx
        self._plan = ctx.plan
        self._claims = ctx.claims
        self._namespace = namespace
        self._has_cloud = has_cloud
        self._night = ctx.night_in(namespace)
        self._managed = ctx.managed_in[namespace] = []

    def steps(self) -> list[Step]:
        scope, inventory = self._ctx.scope, self._ctx.inventory
        everything = inventory.workloads_in(self._namespace)
        self._managed += [workload for workload in everything if scope and scope.covers(workload)]
        self._plan.managed += self._managed
        covered, steps = {workload.uid for workload in self._managed}, dict[str, Step]()
        for workload in everything:
            if scope and workload.uid in covered:
                step = self._step(scope, workload)
            else:
                step = self._let_go(workload)
            if step:
                steps[workload.uid] = step

        for autoscaler in inventory.autoscalers.in_namespace(self._namespace):
            target = inventory.target_of(autoscaler)
            scaling = steps.get(target.uid) if target else None
            if step := self._autoscaler_step(autoscaler, target, scaling):
                if scaling and scaling.action is Action.SLEEP:
                    steps[scaling.target.uid] = replace(scaling, needs=(*scaling.needs, step))
                else:
                    steps[autoscaler.uid] = self._beside(target, step)
        for scaler in inventory.scaled_objects.in_namespace(self._namespace):
            target = inventory.target_of(scaler)
            # KEDA scales what it pauses, so it comes second: the workload's count is saved by then.
            is_busy = target and target.uid in steps and steps[target.uid].is_scaling
            if not is_busy and (step := self._scaled_object_step(scaler, target)):
                steps[scaler.uid] = self._beside(target, step)
        if self._night:
            budgets = inventory.budgets.in_namespace(self._namespace)
            for text in blocked_evictions(budgets, everything):
                self._plan.add_notice(Topic.EVICTION_BLOCKED, self._namespace, text)
        return list(steps.values())

    def _let_go(self, workload: Workload) -> Step | None:
        if not self._claims.owns(workload):
            return None
        successor = self._claims.successor(workload) if workload.saved is not None else None
        return (
            Step(Action.CLAIM, workload, successor)
            if successor
            else self._skipping_missed_jobs(workload, self._beside(workload, restore(workload)))
        )

    def _step(self, scope: Scope, workload: Workload) -> Step | None:
        if not self._claims.may_change(workload):
            self._plan.foreign.append(workload)
            return None
        if workload.mistake:
            self._plan.add_notice(Topic.MISTAKE, self._namespace, f"{workload}: {workload.mistake}")
        if workload.is_asleep:
            self._plan.asleep.append(workload)
        if workload.is_suspended_by_user and workload.replicas:
            return Step(Action.FORGET_USER_SUSPEND, workload)
        if workload.would_lose_data and workload.replicas > self._floor(workload):
            text = dataloss.of_workload(workload)
            self._plan.add_notice(Topic.DATA_LOSS, self._namespace, text, workload)
            if self._night:
                self._plan.add_notice(Topic.KEPT_AWAKE, self._namespace, text)
                return restore(workload) if workload.is_marked and not workload.is_asleep else None
        if self._night is None:
            return self._by_day(scope, workload)
        return self._at_night(scope, self._night, workload)

    def _at_night(self, scope: Scope, night: Night, workload: Workload) -> Step | None:
        if not workload.is_asleep and workload.replicas <= self._floor(workload):
            return restore(workload) if workload.is_marked else None
        is_stale = workload.is_asleep and workload.awake_since is not None
        if workload.is_marked and (is_stale or self._claims.needs_new_claim(workload, scope.claim)):
            return Step(Action.CLAIM, workload, scope.claim)
        if not workload.is_asleep:
            return self._running_at_night(scope, night, workload)
        if workload.slept_at != min(self._floor(workload), workload.saved or 0):
            return self._sleep(scope, workload)  # Its floor has been edited.
        if workload.awaited_since and self._is_draining(workload, workload.awaited_since):
            return self._await(workload, f"{workload} still has Pods", Action.STOP_WAITING)
        return None

    def _by_day(self, scope: Scope, workload: Workload) -> Step | None:
        if workload.is_asleep:
            order = self._order(workload)
            if (
                workload.runs_jobs
                or self._is_part_of_custom(workload)
                or order >= self._last_asleep
            ):
                step = self._beside(workload, Step(Action.WAKE, workload))
                return self._skipping_missed_jobs(workload, step)
            return Step(Action.WAKE, workload, scope.claim, rank=order, wait=self._timeout)
        if workload.awaited_since and workload.saved is None and workload.blocker:
            return self._await(workload, f"{workload}: {workload.blocker}", Action.UNMARK)
        if workload.is_marked:
            return restore(workload)
        if workload.resource == CRON_JOBS and not (
            workload.replicas or workload.is_suspended_by_user
        ):
            return Step(Action.NOTE_USER_SUSPEND, workload)
        return None

    def _skipping_missed_jobs(self, workload: Workload, step: Step) -> Step:
        """Have a CronJob forget the night's times before it is resumed, if the schedule asks."""
        ctx = self._ctx
        is_resumed = workload.resource == CRON_JOBS and step.action is Action.WAKE
        if not (is_resumed and ctx.options.skips_missed_jobs):
            return step
        # A Job that is due at the very moment of waking, or while the database starts, still runs.
        period = ctx.period_in(self._namespace) if self._night is None else None
        morning = period.last_upscale if period else ctx.now
        if workload.suspended_at and morning <= workload.suspended_at:
            morning = ctx.now  # An edit or a deletion has removed the cause of its sleep.
        until = morning - timedelta(seconds=1)
        if workload.last_schedule_time and workload.last_schedule_time >= until.replace(
            microsecond=0
        ):
            return step
        skip = Step(Action.SKIP_MISSED_JOBS, workload, until=until, wait=SKIP_TIMEOUT)
        return replace(step, needs=(skip,))

    def _running_at_night(self, scope: Scope, night: Night, workload: Workload) -> Step | None:
        if _is_flapping(workload):
            self._plan.flapping.append(workload)
            return None
        grace, since = self._ctx.options.grace_period, workload.awake_since
        if since is not None and night.began <= since <= self._ctx.now:
            if self._ctx.is_before(since + grace):
                self._plan.in_grace.append((workload, since + grace))
                return None
        elif grace and night.is_latecomer(workload):
            return Step(Action.START_GRACE, workload, scope.claim)
        return self._sleep(scope, workload)

    def _sleep(self, scope: Scope, workload: Workload) -> Step:
        order = self._order(workload)
        is_awaited = self._has_cloud or order > self._first_running
        will_skip = workload.resource == CRON_JOBS and self._ctx.options.skips_missed_jobs
        return Step(
            Action.SLEEP,
            workload,
            scope.claim,
            rank=order,
            replicas=min(self._floor(workload), workload.daytime_replicas),
            wait=self._timeout if is_awaited and not workload.runs_jobs else None,
            notes=((marks.SUSPENDED_AT, format_time(self._ctx.now)),) if will_skip else (),
        )

    def _is_draining(self, workload: Workload, since: datetime) -> bool:
        """Its status leaves out the Pods that are terminating, and those may still be at work."""
        if workload.has_surplus or self._order(workload) <= self._first_running:
            return workload.has_surplus
        summary = self._ctx.inventory.pods.get(self._namespace)
        if abs(self._ctx.now - since) < self._timeout:
            self._plan.needs_pods(self._namespace, CLOSE_POLL)
            if summary is None:
                return True
        return summary is not None and summary.pods_of(workload) > workload.replicas

    def _await(self, workload: Workload, what: str, ending: Action) -> Step | None:
        """Holds the later stages until the workload has followed, or its time is up."""
        assert workload.awaited_since is not None
        if not self._ctx.is_within(workload.awaited_since, self._timeout):
            warning = f"{what}. The next stage no longer waits for it."
            rules = self._ctx.rules
            reason = "SyncWaveTimeout" if rules and rules.follows_sync_waves else "StageTimeout"
            return Step(ending, workload, warning=(reason, warning))
        order = self._order(workload)
        stage = Stage.of_workloads(order, is_waking=self._night is None)
        self._plan.barriers.append(Barrier(self._namespace, stage, what))
        self._plan.waves.append((order, workload.awaited_since))
        return None

    def _autoscaler_step(
        self, autoscaler: Autoscaler, target: Workload | None, scaling: Step | None
    ) -> Step | None:
        """An HPA follows its workload: disabled just before it sleeps, restored after it wakes."""
        scope, claims = self._ctx.scope, self._claims
        is_scaling_down = scaling is not None and scaling.action is Action.SLEEP
        if (
            scope
            and self._sleeps_with_us(autoscaler, target)
            and (_is_held(target) or is_scaling_down)
        ):
            if autoscaler.saved_policy is None:
                is_left = autoscaler.policy == DISABLED or autoscaler.belongs_to_keda
                return None if is_left else Step(Action.SLEEP, autoscaler, scope.claim)
            # Only once the workload is ours: two schedules that race for it would trade its HPA.
            is_new = not is_scaling_down and claims.needs_new_claim(autoscaler, scope.claim)
            return Step(Action.CLAIM, autoscaler, scope.claim) if is_new else None
        return self._release(autoscaler, target, is_settled=scaling is None)

    def _scaled_object_step(self, scaler: ScaledObject, target: Workload | None) -> Step | None:
        """It is paused even if KEDA itself has the workload at zero, or a request would wake it."""
        scope = self._ctx.scope
        if not (scope and target and self._sleeps_with_us(scaler, target)):
            return self._release(scaler, target, is_settled=True)
        if scaler.is_marked and self._claims.needs_new_claim(scaler, scope.claim):
            return Step(Action.CLAIM, scaler, scope.claim)
        if target.saved is None and target.replicas > self._floor(target):
            return None  # It is in its grace period.
        count = target.replicas if target.saved is None else target.slept_at
        if scaler.paused_at == str(count):
            return None
        return Step(Action.SLEEP, scaler, scope.claim, replicas=count)

    def _sleeps_with_us(self, scaler: Autoscaler | ScaledObject, target: Workload | None) -> bool:
        return (
            self._night is not None
            and target is not None
            and self._ctx.covers(scaler)
            and self._claims.may_change(target)
        )

    def _release(
        self, scaler: Autoscaler | ScaledObject, target: Workload | None, *, is_settled: bool
    ) -> Step | None:
        claims = self._claims
        is_free = self._ctx.covers(scaler) and claims.may_change(scaler)
        if not (scaler.is_marked and (claims.owns(scaler) or is_free)):
            return None
        if target is None or not _is_held(target):
            return Step(Action.WAKE, scaler)
        if is_settled and target.claim and claims.needs_new_claim(scaler, target.claim):
            return Step(Action.CLAIM, scaler, target.claim)
        return None

    def _beside(self, workload: Workload | None, step: Step) -> Step:
        if workload and step.action is Action.WAKE and self._is_part_of_custom(workload):
            return replace(step, wakes_with_owner=True)
        order = self._order(workload) if workload else 0
        return replace(step, rank=order) if order else step

    def _order(self, workload: Workload) -> int:
        rules = self._ctx.rules
        return rules.order_of(workload) if rules else workload.wake_order or 0

    def _floor(self, workload: Workload) -> int:
        return workload.floor_under(self._minimums.get(workload.uid, 0)) if workload.floor else 0

    def _is_part_of_custom(self, workload: Workload) -> bool:
        """Return whether a custom resource that slept owns it, and may need it to become ready."""
        return not self._marked_custom.isdisjoint(workload.owner_uids)

    @cached_property
    def _marked_custom(self) -> set[str]:
        objects = self._ctx.inventory.custom_in(self._namespace)
        return {obj.uid for obj in objects if obj.is_marked}

    @cached_property
    def _minimums(self) -> dict[str, int]:
        """The highest `minReplicas` of each workload's HPAs, by the workload's UID."""
        inventory, found = self._ctx.inventory, dict[str, int]()
        for autoscaler in inventory.autoscalers.in_namespace(self._namespace):
            if (target := inventory.target_of(autoscaler)) and not autoscaler.belongs_to_keda:
                found[target.uid] = max(autoscaler.min_replicas, found.get(target.uid, 0))
        return found

    @cached_property
    def _last_asleep(self) -> int:
        return max(self._order(workload) for workload in self._managed if workload.is_asleep)

    @cached_property
    def _first_running(self) -> float:
        running = (w for w in self._managed if w.replicas > (w.floor or 0) and not w.is_asleep)
        return min(map(self._order, running), default=float("inf"))

    @property
    def _timeout(self) -> timedelta:
        rules = self._ctx.rules
        if rules and rules.argo_cd and rules.follows_sync_waves:
            return rules.argo_cd.warmup_timeout
        return self._ctx.options.wake_timeout


def restore(workload: Workload) -> Step:
    """A count that somebody set meanwhile is newer than ours, and stays."""
    return Step(Action.WAKE if workload.is_asleep else Action.UNMARK, workload)


def _is_flapping(workload: Workload) -> bool:
    return not workload.is_asleep and workload.times_undone >= MOST_TIMES_UNDONE


def _is_held(workload: Workload | None) -> bool:
    return workload is not None and workload.saved is not None and not _is_flapping(workload)
