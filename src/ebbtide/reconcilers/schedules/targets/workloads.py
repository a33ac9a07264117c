"""This module puts to sleep and wakes whatever has a count of replicas or can be switched off."""

import sys
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import ClassVar, Self

from ebbtide.reconcilers.clients.clusterapi import MACHINE_DEPLOYMENTS
from ebbtide.reconcilers.framework.api.metadata import is_true
from ebbtide.reconcilers.framework.formats.numbers import parse_int32
from ebbtide.reconcilers.framework.formats.times import format_time, parse_time
from ebbtide.reconcilers.framework.formats.wording import counted, listing
from ebbtide.reconcilers.framework.runtime.events import Event
from ebbtide.reconcilers.power.names import ALLOW_DATA_LOSS, WAKE_ORDER
from ebbtide.reconcilers.schedules.api.rules import ScheduleRules
from ebbtide.reconcilers.schedules.planning.budgets import DisruptionBudget
from ebbtide.reconcilers.schedules.planning.context import PlanContext
from ebbtide.reconcilers.schedules.planning.coverage import Scope
from ebbtide.reconcilers.schedules.planning.inventory import Inventory
from ebbtide.reconcilers.schedules.planning.night import Night
from ebbtide.reconcilers.schedules.planning.plan import Topic
from ebbtide.reconcilers.schedules.planning.pods import CLOSE_POLL
from ebbtide.reconcilers.schedules.planning.stages import Barrier, Phase, Stage
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.planning.target import (
    Preview,
    SleepTarget,
    StagePreview,
    TargetKind,
)
from ebbtide.reconcilers.schedules.records import marks
from ebbtide.reconcilers.schedules.records.fieldowners import FieldOwners
from ebbtide.reconcilers.schedules.records.marks import parse_claim
from ebbtide.reconcilers.schedules.settings import AllowedKind
from ebbtide.reconcilers.schedules.targets.workload_parts import downscalers, readiness
from ebbtide.reconcilers.schedules.targets.workload_parts.requests import (
    NO_REQUESTS,
    ResourceRequests,
    requests_of,
)
from ebbtide.reconcilers.schedules.targets.workload_parts.switches import (
    CRON_JOBS,
    DAEMON_SETS,
    SCALED_JOBS,
    SWITCHES,
)
from ebbtide.reconcilers.schedules.targets.workload_parts.tracking import Tracking, tracking_of
from ebbtide.watchers.formats.managedfields import field_path
from ebbtide.watchers.resources import Json, Key, Resource, identity

DEPLOYMENTS = Resource("apps", "v1", "deployments", "Deployment")
STATEFUL_SETS = Resource("apps", "v1", "statefulsets", "StatefulSet")
ROLLOUTS = Resource("argoproj.io", "v1alpha1", "rollouts", "Rollout")
LIGHTSOUT_KINDS = (DEPLOYMENTS, STATEFUL_SETS, CRON_JOBS)
#: The kinds are scaled in this order.
WORKLOAD_KINDS = (*LIGHTSOUT_KINDS, DAEMON_SETS, ROLLOUTS, MACHINE_DEPLOYMENTS, SCALED_JOBS)

SLEEP_REPLICAS = "ebbtide.io/sleep-replicas"
SYNC_WAVE = "argocd.argoproj.io/sync-wave"

#: A workload that is running again after this many extra sleeps is left alone until morning.
MOST_TIMES_UNDONE = 2
#: A CronJob stays suspended this long if the write that skips its missed Jobs keeps failing.
SKIP_TIMEOUT = timedelta(minutes=2)

DATA_LOSS_CURE = (
    "Set persistentVolumeClaimRetentionPolicy.whenScaled to Retain, "
    f"or allow the loss with the annotation {ALLOW_DATA_LOSS}=true"
)


_REPLICAS = field_path("spec", "replicas")


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload(SleepTarget):
    """This is a workload of any kind, in one shape.

    A kind without replicas counts as 1 while it is switched on, and as 0 while it is off.
    """

    sleep_phase: ClassVar = Phase.STOP_WORKLOADS
    wake_phase: ClassVar = Phase.START_WORKLOADS
    counts_as_scaling: ClassVar = True

    labels: Mapping[str, str]
    #: These are the keys and values of its Pods' labels in turn, which needs a third of the memory
    #: of a dict. They are read only when a workload sleeps at a floor beside a disruption budget.
    flat_pod_labels: tuple[str, ...]
    tracking: tuple[Tracking, ...]
    created: datetime
    is_controlled: bool
    owner_uids: tuple[str, ...]
    #: Its spec is as it was created.
    is_pristine: bool
    replicas: int
    #: The marks say to wake it with this many replicas.
    saved: int | None
    #: Its sleep left it with this many replicas.
    slept_at: int
    #: The annotation `sleep-replicas` keeps this many at night. An invalid value keeps them all.
    floor: int | None
    wake_order: int | None
    sync_wave: int
    #: This says what is wrong with its annotations.
    mistake: str
    #: This says what a downscaler's annotation asks for, which Ebbtide does not follow.
    unmigrated: str
    awaited_since: datetime | None
    #: It is awaited, and has more Pods than its count.
    has_surplus: bool
    #: The Pods that it is without would request this much. A CronJob uses nothing between runs.
    released: ResourceRequests
    #: A CronJob carries the mark that a person suspended it.
    is_suspended_by_user: bool
    awake_since: datetime | None
    times_undone: int
    #: The mark `ORIGINAL_VALUE` has this value, or would have if the workload went to sleep now.
    original: str | None
    #: Scaling it down would delete its volume claims, and nobody has allowed that.
    would_lose_data: bool
    last_schedule_time: datetime | None
    suspended_at: datetime | None
    #: This says why it is not Ready, and is empty if it is.
    blocker: str

    # Reading

    @classmethod
    def kinds(cls, allowed: Sequence[AllowedKind]) -> Iterator[TargetKind]:
        for resource in WORKLOAD_KINDS:
            yield TargetKind(
                resource,
                cls,
                cls.from_json,
                is_required=resource in LIGHTSOUT_KINDS,
                is_always_searched=resource in LIGHTSOUT_KINDS,
                has_label=True,
                # `kubectl rollout undo` can bring back a DaemonSet's sleep without its labels.
                may_lose_label=resource == DAEMON_SETS,
            )

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        metadata, spec = raw["metadata"], raw["spec"]
        labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
        suspender = annotations.get(marks.ORIGINAL_SUSPEND) if resource == CRON_JOBS else None
        floor, wake_order, mistake = _floor_and_order(resource, annotations)
        slept_at, released = 0, NO_REQUESTS
        awaited_since = parse_time(annotations.get(marks.AWAITED_SINCE))
        has_surplus, blocker = False, ""
        if switch := SWITCHES.get(resource):
            is_on, is_marked, original = switch.read(spec, annotations)
            replicas, saved = int(is_on), 1 if is_marked else None
            if resource != DAEMON_SETS:
                floor = None
            elif floor is not None:
                has_surplus, blocker = readiness.of_daemon_set(raw, is_on=is_on)
        else:
            replicas = spec.get("replicas", 1)
            count = annotations.get(marks.ORIGINAL_REPLICAS)
            saved = None if count is None else _count(count, default=1)
            slept_at = _count(annotations.get(marks.SLEPT_AT, ""), default=0)
            original = None if "replicas" in spec else marks.UNSET
            if saved is not None and replicas <= slept_at:
                original = annotations.get(marks.ORIGINAL_VALUE)
            has_surplus = readiness.has_surplus(raw, replicas)
            blocker = readiness.blocker(raw, replicas)
            if saved and replicas <= slept_at:
                released = requests_of(spec, max(0, saved - replicas))
        managed_by = annotations.get(marks.MANAGED_BY) or labels.get(marks.MANAGED_BY)
        labels = {sys.intern(key): value and sys.intern(value) for key, value in labels.items()}
        owners = metadata.get("ownerReferences", ())
        return cls(
            **identity(resource, raw),
            claim=parse_claim(managed_by, annotations.get(marks.OWNER), metadata["namespace"]),
            field_owners=FieldOwners.of(raw, [switch.field if switch else _REPLICAS]),
            labels=labels,
            flat_pod_labels=_flat_pod_labels(spec),
            tracking=tracking_of(labels, annotations),
            created=datetime.fromisoformat(metadata["creationTimestamp"]),
            is_controlled=any(ref.get("controller") for ref in owners),
            owner_uids=tuple(ref.get("uid", "") for ref in owners),
            is_deleting="deletionTimestamp" in metadata,
            is_pristine=metadata.get("generation") == 1,
            replicas=replicas,
            saved=saved,
            slept_at=slept_at,
            floor=floor,
            wake_order=wake_order,
            sync_wave=parse_int32(annotations.get(SYNC_WAVE)) or 0,
            mistake=mistake,
            unmigrated=downscalers.remark(annotations, replicas),
            awaited_since=awaited_since,
            has_surplus=awaited_since is not None and has_surplus,
            released=released,
            is_suspended_by_user=suspender not in (None, marks.SUSPENDED_BY_US),
            awake_since=parse_time(annotations.get(marks.AWAKE_SINCE)),
            times_undone=_count(annotations.get(marks.SLEEP_UNDONE, ""), default=0),
            original=original,
            would_lose_data=_deletes_claims(spec) and not is_true(annotations.get(ALLOW_DATA_LOSS)),
            last_schedule_time=parse_time(raw.get("status", {}).get("lastScheduleTime")),
            suspended_at=parse_time(annotations.get(marks.SUSPENDED_AT)),
            blocker=blocker,
        )

    def pod_labels(self) -> dict[str, str]:
        """Return its Pods' labels in a dict, which each call builds anew."""
        return dict(zip(self.flat_pod_labels[::2], self.flat_pod_labels[1::2], strict=True))

    @property
    def is_marked(self) -> bool:
        return self.claim is not None or self.saved is not None

    @property
    def is_asleep(self) -> bool:
        return self.saved is not None and self.replicas <= self.slept_at

    @property
    def daytime_replicas(self) -> int:
        return self.saved if self.saved is not None and self.is_asleep else self.replicas

    @property
    def scaled_type(self) -> str:
        """Return which of lightsout's three kinds it counts as in the spec and the status."""
        if self.resource in LIGHTSOUT_KINDS:
            return self.resource.kind
        return CRON_JOBS.kind if self.runs_jobs else DEPLOYMENTS.kind

    @property
    def is_switched(self) -> bool:
        """Return whether it has no count of replicas, and is switched off instead."""
        return self.resource in SWITCHES

    @property
    def runs_jobs(self) -> bool:
        return self.resource in (CRON_JOBS, SCALED_JOBS)

    @property
    def has_opted_in(self) -> bool:
        """Return whether it may sleep.

        Machines and DaemonSets may serve a whole cluster, so each sleeps only if its annotation
        asks for that.
        """
        return self.floor is not None or not (self.is_machines or self.resource == DAEMON_SETS)

    @property
    def is_machines(self) -> bool:
        return self.resource.kind == MACHINE_DEPLOYMENTS.kind

    @property
    def has_pods(self) -> bool:
        """Return whether it is known to have Pods for as long as its count is above zero."""
        return self.has_opted_in and not (self.runs_jobs or self.is_machines)

    @property
    def why_not_ready(self) -> str:
        return "it is asleep" if self.is_asleep else self.blocker

    @property
    def is_running(self) -> bool:
        return self.has_pods and (self.replicas > 0 or self.has_surplus)

    @property
    def is_yet_to_sleep(self) -> bool:
        if self.is_asleep:
            return self.has_surplus
        is_above_floor = self.has_pods and self.replicas > (self.floor or 0)
        return is_above_floor and not (self.would_lose_data or self.is_flapping)

    def floor_under(self, hpa_minimum: int) -> int:
        """Return the count to sleep at. Above zero an HPA still enforces its minimum."""
        return max(self.floor, hpa_minimum) if self.floor else 0

    def index(self) -> Iterator[Hashable]:
        yield from self.tracking
        yield from SleepTarget.index(self)  # A dataclass with slots cannot use a bare super().

    # Deciding

    def is_covered_by(self, scope: Scope) -> bool:
        return self.key.namespace in scope.namespaces and self.is_selected_by(scope.rules)

    def is_selected_by(self, rules: ScheduleRules) -> bool:
        """Return whether the workload passes a schedule's filters, whatever its namespace."""
        return (
            (not rules.kinds or self.scaled_type in rules.kinds)
            and self.has_opted_in
            and (rules.includes_owned or not self.is_controlled)
            and not rules.excludes(self.labels)
        )

    def why_left_out(self, rules: ScheduleRules) -> str:
        """Return a clause that says why a night would leave the workload as it is, or else ""."""
        cases = (
            (rules.kinds and self.scaled_type not in rules.kinds, "workloadTypes lacks its kind"),
            (not self.has_opted_in, f"its kind sleeps only with the annotation {SLEEP_REPLICAS}"),
            (self.is_controlled and not rules.includes_owned, "another controller owns it"),
            (rules.excludes(self.labels), "excludeLabels matches it"),
            (not self.daytime_replicas, "it is already suspended or scaled to zero"),
            (self.daytime_replicas <= (self.floor or 0), f"{SLEEP_REPLICAS} keeps its replicas"),
            (self.would_lose_data, "its sleep would delete its volume claims"),
        )
        return next((clause for applies, clause in cases if applies), "")

    def order_under(self, rules: ScheduleRules | None) -> int:
        """Return the workload's place in a schedule's order of waking."""
        if self.wake_order is not None:
            return self.wake_order
        return self.sync_wave if rules and rules.follows_sync_waves else 0

    @property
    def is_flapping(self) -> bool:
        """Return whether its sleep has been undone so often that it is left running tonight."""
        return not self.is_asleep and self.times_undone >= MOST_TIMES_UNDONE

    @classmethod
    def decide_in(cls, ctx: PlanContext, namespace: str, steps: dict[str, Step]) -> None:
        WorkloadPlanner(ctx, namespace).decide(steps)

    def restore_step(self) -> Step:
        # A count that somebody has set meanwhile is newer than the saved one, and stays.
        return Step(Action.WAKE if self.is_asleep else Action.UNMARK, self)

    # Writing

    def patch(self, step: Step, now: datetime, by: str) -> Json:
        action, record = step.action, self._record()
        awaited = {marks.AWAITED_SINCE: format_time(now) if step.wait else None}
        match action:
            case Action.SLEEP:
                undone = self.times_undone + (not self.is_asleep)
                record |= {
                    marks.AWAKE_SINCE: None,
                    marks.SLEEP_UNDONE: str(undone) if undone and self.saved is not None else None,
                    marks.SLEPT_AT: str(step.replicas) if step.replicas else None,
                }
                return self._claiming(step, record | awaited | dict(step.notes), step.replicas)
            case Action.WAKE | Action.UNMARK:
                names = [*record, marks.AWAKE_SINCE, marks.SLEEP_UNDONE, marks.SLEPT_AT]
                record = dict.fromkeys(names)
                record |= {marks.SUSPENDED_AT: None} if self.suspended_at else {}
                replicas = self.saved if action is Action.WAKE else None
                return self._claiming(step, record | awaited, replicas)
            case Action.CLAIM:
                return self._claiming(step, {marks.AWAKE_SINCE: None} if self.is_asleep else {})
            case Action.STOP_WAITING:
                return marks.patch(annotations=awaited)
            case Action.START_GRACE:
                # With `managed-by`, lightsout would take it for a sleeping workload.
                since = {marks.AWAKE_SINCE: format_time(now)}
                return marks.patch(annotations=step.owner_mark | since)
            case Action.SKIP_MISSED_JOBS:
                # The CronJob controller looks for missed times only after this one.
                return {"status": {"lastScheduleTime": format_time(step.until or now)}}
            case Action.NOTE_USER_SUSPEND:
                return marks.patch(annotations={marks.ORIGINAL_SUSPEND: marks.SUSPENDED_BY_USER})
        assert action is Action.FORGET_USER_SUSPEND
        return marks.patch(annotations={marks.ORIGINAL_SUSPEND: None})

    def _claiming(self, step: Step, annotations: Json, replicas: int | None = None) -> Json:
        """Return a patch with the step's claim, these annotations and any new count."""
        # A workload that is awaited after waking keeps only Ebbtide's own mark.
        is_waking = step.action is Action.WAKE
        managed_by = {marks.MANAGED_BY: None} if is_waking else step.managed_by_mark
        change = {} if replicas is None else self._scaling(replicas, is_waking=is_waking)
        annotations = change.get("metadata", {}).get("annotations", {}) | annotations
        annotations = managed_by | step.owner_mark | annotations
        return marks.patch(labels=managed_by, annotations=annotations, spec=change.get("spec"))

    def _record(self) -> Json:
        """Return the annotations that say how to wake the workload."""
        if switch := SWITCHES.get(self.resource):
            return switch.record(self.original)
        record: Json = {marks.ORIGINAL_REPLICAS: str(self.daytime_replicas)}
        # Only a custom kind can lack a count.
        return record | ({marks.ORIGINAL_VALUE: self.original} if self.resource.is_custom else {})

    def _scaling(self, replicas: int, *, is_waking: bool) -> Json:
        if switch := SWITCHES.get(self.resource):
            return switch.patch(self.original, on=bool(replicas))
        was_unset = is_waking and self.original == marks.UNSET
        return {"spec": {"replicas": None if was_unset else replicas}}

    # Reporting

    def event(self, step: Step, schedule: Key) -> Event | None:
        by = f"by schedule {schedule}"
        match step.action, self.is_switched:
            case Action.SLEEP, True:
                return Event("Suspended", "Suspend", f"Suspended {by}")
            case Action.WAKE, True:
                return Event("Resumed", "Resume", f"Resumed {by}")
            case Action.SLEEP, False:
                note = f"Scaled {self.replicas} → {step.replicas} {by}"
                return Event("ScaledDown", "ScaleDown", note)
            case Action.WAKE, False:
                return Event("ScaledUp", "ScaleUp", f"Scaled {self.replicas} → {self.saved} {by}")
        return None

    def describe(self, step: Step) -> str:
        if step.is_scaling and not self.is_switched:
            return f"{step} ({self.replicas} -> {self.saved if step.is_waking else step.replicas})"
        return str(step)

    def describe_data_loss(self) -> str:
        return f"{self} stays awake to keep its volume claims"

    @classmethod
    def preview_stages(cls, preview: Preview) -> Iterator[StagePreview]:
        rules, by_order = preview.rules, defaultdict[int, list[tuple[str, Key]]](list)
        for each in preview.targets:
            if isinstance(each, cls) and preview.covers(each.key.namespace):
                is_at_floor = each.daytime_replicas <= (each.floor or 0)
                if each.is_selected_by(rules) and not (each.would_lose_data or is_at_floor):
                    by_order[each.order_under(rules)].append((each.resource.kind, each.key))
        for order, names in (by_order or {0: []}).items():
            what = f"Workloads of order {order}" if len(by_order) > 1 else "Workloads"
            for phase in cls.sleep_phase, cls.wake_phase:
                yield StagePreview(Stage.of(phase, order), what, names)


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkloadScaler(SleepTarget):
    """This object scales a workload, and sleeps and wakes along with it."""

    sleep_phase: ClassVar = Phase.STOP_WORKLOADS
    wake_phase: ClassVar = Phase.START_WORKLOADS

    workload_kind: str
    workload_name: str

    @property
    def enforced_minimum(self) -> int:
        """Return the count to which it raises a sleeping workload that keeps some replicas."""
        return 0

    def workload(self, inventory: Inventory) -> Workload | None:
        key = Key(self.key.namespace, self.workload_name)
        return inventory.find(Workload, self.workload_kind, key)

    def is_covered_by(self, scope: Scope) -> bool:
        workload = self.workload(scope.inventory)
        return workload is not None and workload.is_covered_by(scope)


@dataclass
class WorkloadSummary:
    """This lists the workloads that a plan covers, for the status and for other sorts of target."""

    managed: list[Workload] = field(default_factory=list)
    #: This has the same workloads by namespace, with an entry for each namespace of the plan.
    managed_in: dict[str, list[Workload]] = field(default_factory=dict)
    asleep: list[Workload] = field(default_factory=list)
    #: Another schedule has claimed these.
    foreign: list[Workload] = field(default_factory=list)
    flapping: list[Workload] = field(default_factory=list)
    #: These run at night until the time that is given.
    in_grace: list[tuple[Workload, datetime]] = field(default_factory=list)


class WorkloadPlanner:
    """This decides about the workloads of one namespace."""

    def __init__(self, ctx: PlanContext, namespace: str) -> None:
        self._ctx = ctx
        self._plan = ctx.plan
        self._summary = ctx.plan.summary(WorkloadSummary)
        self._claims = ctx.claims
        self._namespace = namespace
        self._night = ctx.night_in(namespace)

    def decide(self, steps: dict[str, Step]) -> None:
        scope, plan, namespace = self._ctx.scope, self._plan, self._namespace
        workloads = self._ctx.inventory.targets_in(Workload, namespace)
        managed = [each for each in workloads if scope and each.is_covered_by(scope)]
        self._summary.managed_in[namespace] = managed
        self._summary.managed += managed
        covered, first_barrier = {each.uid for each in managed}, len(plan.barriers)
        for workload in workloads:
            if scope and workload.uid in covered:
                step = self._step(scope, workload)
            else:
                step = self._wake_or_hand_over(workload)
            if step:
                steps[workload.uid] = step
        if self._night:
            budgets = self._ctx.inventory.budgets.in_namespace(namespace)
            for text in blocked_evictions(budgets, workloads):
                plan.add_notice(Topic.EVICTION_BLOCKED, namespace, text)
            is_draining = len(plan.barriers) > first_barrier
            if not (is_draining or any(each.action is Action.SLEEP for each in steps.values())):
                plan.scaled_down.add(namespace)

    def _wake_or_hand_over(self, workload: Workload) -> Step | None:
        """Return the step that wakes or hands over a workload that is no longer covered."""
        if not self._claims.owns(workload):
            return None
        successor = self._claims.successor(workload) if workload.saved is not None else None
        if successor:
            return Step(Action.CLAIM, workload, successor)
        return self._skipping_missed_jobs(workload, self.placed(workload, workload.restore_step()))

    def _step(self, scope: Scope, workload: Workload) -> Step | None:
        if not self._claims.may_change(workload):
            self._summary.foreign.append(workload)
            return None
        if workload.mistake:
            self._plan.add_notice(Topic.MISTAKE, self._namespace, f"{workload}: {workload.mistake}")
        if workload.unmigrated:
            text = f"{workload} {workload.unmigrated}"
            self._plan.add_notice(Topic.UNMIGRATED, self._namespace, text)
        if workload.is_asleep:
            self._summary.asleep.append(workload)
        if workload.is_suspended_by_user and workload.replicas:
            return Step(Action.FORGET_USER_SUSPEND, workload)
        if workload.would_lose_data and workload.replicas > self.floor(workload):
            text = workload.describe_data_loss()
            self._plan.add_notice(Topic.DATA_LOSS, self._namespace, text, workload)
            if self._night:
                self._plan.add_notice(Topic.KEPT_AWAKE, self._namespace, text, workload)
                return (
                    workload.restore_step()
                    if workload.is_marked and not workload.is_asleep
                    else None
                )
        if self._night is None:
            return self._by_day(scope, workload)
        return self._at_night(scope, self._night, workload)

    def _at_night(self, scope: Scope, night: Night, workload: Workload) -> Step | None:
        if not workload.is_asleep and workload.replicas <= self.floor(workload):
            return workload.restore_step() if workload.is_marked else None
        is_stale = workload.is_asleep and workload.awake_since is not None
        if workload.is_marked and (is_stale or self._claims.needs_new_claim(workload, scope.claim)):
            return Step(Action.CLAIM, workload, scope.claim)
        if not workload.is_asleep:
            return self._running_at_night(scope, night, workload)
        if workload.slept_at != min(self.floor(workload), workload.saved or 0):
            return self._sleep(scope, workload)  # Its floor has been edited.
        if workload.awaited_since and self._is_draining(workload, workload.awaited_since):
            return self._await(workload, f"{workload} still has Pods", Action.STOP_WAITING)
        return None

    def _by_day(self, scope: Scope, workload: Workload) -> Step | None:
        if workload.is_asleep and self._namespace in self._plan.left_alone:
            return None
        if workload.is_asleep:
            order = self._order(workload)
            if (
                workload.runs_jobs
                or self._is_part_of_custom(workload)
                or order >= self._last_asleep
            ):
                step = self.placed(workload, Step(Action.WAKE, workload))
                return self._skipping_missed_jobs(workload, step)
            return Step(Action.WAKE, workload, scope.claim, rank=order, wait=self._timeout)
        if workload.awaited_since and workload.saved is None and workload.blocker:
            return self._await(workload, f"{workload}: {workload.blocker}", Action.UNMARK)
        if workload.is_marked:
            return workload.restore_step()
        if workload.resource == CRON_JOBS and not (
            workload.replicas or workload.is_suspended_by_user
        ):
            return Step(Action.NOTE_USER_SUSPEND, workload)
        return None

    def _skipping_missed_jobs(self, workload: Workload, step: Step) -> Step:
        """Add a step that skips a CronJob's missed Jobs, if the option `missed-jobs` is Skip."""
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
        last = workload.last_schedule_time
        if last and last >= until.replace(microsecond=0):
            return step
        skip = Step(Action.SKIP_MISSED_JOBS, workload, until=until, wait=SKIP_TIMEOUT)
        return replace(step, needs=(skip,))

    def _running_at_night(self, scope: Scope, night: Night, workload: Workload) -> Step | None:
        if workload.is_flapping:
            self._summary.flapping.append(workload)
            return None
        grace, since = self._ctx.options.grace_period, workload.awake_since
        if since is not None and night.began <= since <= self._ctx.now:
            if self._ctx.is_before(since + grace):
                self._summary.in_grace.append((workload, since + grace))
                return None
        elif grace and _started_tonight(workload, night, recently=self._ctx.now - grace):
            return Step(Action.START_GRACE, workload, scope.claim)
        return self._sleep(scope, workload)

    def _sleep(self, scope: Scope, workload: Workload) -> Step:
        order = self._order(workload)
        has_dependencies = bool(scope.dependencies.required_by(self._namespace))
        is_awaited = self._has_cloud or has_dependencies or order > self._first_running
        will_skip = workload.resource == CRON_JOBS and self._ctx.options.skips_missed_jobs
        return Step(
            Action.SLEEP,
            workload,
            scope.claim,
            rank=order,
            replicas=min(self.floor(workload), workload.daytime_replicas),
            wait=self._timeout if is_awaited and not workload.runs_jobs else None,
            notes=((marks.SUSPENDED_AT, format_time(self._ctx.now)),) if will_skip else (),
        )

    def _is_draining(self, workload: Workload, since: datetime) -> bool:
        """Return whether a sleeping workload still has Pods that a later stage must wait for.

        Its status leaves out the Pods that are terminating, and those may still be at work.
        """
        if workload.has_surplus or self._order(workload) <= self._first_running:
            return workload.has_surplus
        summary = self._ctx.inventory.pods.get(self._namespace)
        if abs(self._ctx.now - since) < self._timeout:
            self._plan.needs_pods(self._namespace, CLOSE_POLL)
            if summary is None:
                return True
        return summary is not None and summary.pods_of(workload) > workload.replicas

    def _await(self, workload: Workload, what: str, ending: Action) -> Step | None:
        """Keep later stages waiting for a workload.

        Once its time is up, return the `ending` step.
        """
        assert workload.awaited_since is not None
        if not self._ctx.is_within(workload.awaited_since, self._timeout):
            warning = f"{what}. The next stage no longer waits for it."
            rules = self._ctx.rules
            reason = "SyncWaveTimeout" if rules and rules.follows_sync_waves else "StageTimeout"
            return Step(ending, workload, warning=(reason, warning))
        order = self._order(workload)
        stage = Stage.of_workloads(order, is_waking=self._night is None)
        self._plan.barriers.append(Barrier(self._namespace, stage, what, workload))
        self._plan.waves.append((order, workload.awaited_since))
        return None

    def placed(self, workload: Workload | None, step: Step) -> Step:
        """Return a step with the stage and the rank that its workload has."""
        if workload and step.action is Action.WAKE and self._is_part_of_custom(workload):
            return replace(step, placed=Stage(Phase.START_CUSTOM))
        order = self._order(workload) if workload else 0
        return replace(step, rank=order) if order else step

    def floor(self, workload: Workload) -> int:
        """Return how many replicas a workload keeps at night."""
        return workload.floor_under(self._minimums.get(workload.uid, 0)) if workload.floor else 0

    def _order(self, workload: Workload) -> int:
        return workload.order_under(self._ctx.rules)

    def _is_part_of_custom(self, workload: Workload) -> bool:
        """Return whether a custom resource that slept owns it, and may need it to become ready."""
        return not self._marked_custom.isdisjoint(workload.owner_uids)

    @cached_property
    def _marked_custom(self) -> set[str]:
        owners = self._ctx.inventory.sleeping_in_phase(Phase.STOP_CUSTOM, self._namespace)
        return {each.uid for each in owners if each.is_marked}

    @cached_property
    def _has_cloud(self) -> bool:
        """Return whether a cloud resource is to be stopped once the Pods have gone."""
        later = self._ctx.inventory.sleeping_in_phase(Phase.STOP_CLOUD, self._namespace)
        return any(self._ctx.covers(each) and self._claims.may_change(each) for each in later)

    @cached_property
    def _minimums(self) -> dict[str, int]:
        """Return the highest minimum that a scaler enforces, by the UID of its workload."""
        inventory, found = self._ctx.inventory, dict[str, int]()
        for store in inventory.stores(WorkloadScaler):  # type: ignore[type-abstract]
            for scaler in store.in_namespace(self._namespace):
                if workload := scaler.workload(inventory):
                    found[workload.uid] = max(scaler.enforced_minimum, found.get(workload.uid, 0))
        return found

    @cached_property
    def _last_asleep(self) -> int:
        """Return the highest wake order among the covered workloads that are asleep."""
        return max(
            self._order(workload)
            for workload in self._summary.managed_in[self._namespace]
            if workload.is_asleep
        )

    @cached_property
    def _first_running(self) -> float:
        """Return the lowest wake order among the covered workloads that have yet to go to sleep."""
        running = (
            w
            for w in self._summary.managed_in[self._namespace]
            if w.replicas > (w.floor or 0) and not w.is_asleep
        )
        return min(map(self._order, running), default=float("inf"))

    @property
    def _timeout(self) -> timedelta:
        """Return how long a later stage waits for a workload."""
        rules = self._ctx.rules
        if rules and rules.argo_cd and rules.follows_sync_waves:
            return rules.argo_cd.warmup_timeout
        return self._ctx.options.wake_timeout


def _started_tonight(workload: Workload, night: Night, *, recently: datetime) -> bool:
    """Return whether a running workload was created or scaled up after the night began."""
    # The night of a policy without hours began long ago, so being younger than that says little.
    if workload.saved is not None or workload.created > max(night.began, recently):
        return True
    # It has run since before the night. If it was not put to sleep then, a watch was lagging.
    if workload.is_pristine and workload.created < night.began:
        return False
    return workload.key.namespace in night.already_slept


def blocked_evictions(
    budgets: Sequence[DisruptionBudget], workloads: Sequence[Workload]
) -> Iterator[str]:
    """Describe each budget that allows no eviction while a workload sleeps at its floor."""
    running = [each for each in workloads if each.replicas and each.has_pods]
    if not (budgets and any(each.is_asleep for each in running)):
        return
    labelled = [(each, each.pod_labels()) for each in running]
    by_label = defaultdict[tuple[str, str], list[tuple[Workload, dict[str, str]]]](list)
    for workload, labels in labelled:
        for label in labels.items():
            by_label[label].append((workload, labels))
    for budget in budgets:
        candidates = by_label[budget.label] if budget.label else labelled
        selected = [
            w for w, labels in candidates if budget.selector and budget.selector.matches(labels)
        ]
        at_floor = [each for each in selected if each.is_asleep]
        pods = sum(each.replicas for each in selected)
        if at_floor and not budget.allows_eviction(pods):
            yield (
                f"{budget} has minAvailable {budget.min_available}, and the floor of "
                f"{listing(at_floor, separator=', ')} leaves it {counted(pods, 'Pod')}"
            )


def _count(text: str, *, default: int) -> int:
    number = parse_int32(text)
    return default if number is None or number < 0 else number


def _floor_and_order(
    resource: Resource, annotations: Mapping[str, str]
) -> tuple[int | None, int | None, str]:
    """Return the floor and the wake order in a workload's annotations, and any mistake there."""
    floor, order = (
        parse_int32(annotations.get(SLEEP_REPLICAS)),
        parse_int32(annotations.get(WAKE_ORDER)),
    )
    if SLEEP_REPLICAS in annotations and (floor is None or floor < 0):
        return 2**31, order, f"{SLEEP_REPLICAS} is not a count, so it keeps all its replicas"
    if WAKE_ORDER in annotations and order is None:
        return floor, None, f"{WAKE_ORDER} is not a whole number, and has no effect"
    if floor and resource == DAEMON_SETS:
        return floor, order, f"{SLEEP_REPLICAS} must be 0 on a DaemonSet, so it stays awake"
    if annotations.get(ALLOW_DATA_LOSS, "false").lower() not in ("true", "false"):
        return floor, order, f"{ALLOW_DATA_LOSS} is neither true nor false, and has no effect"
    return floor, order, ""


def _flat_pod_labels(spec: Json) -> tuple[str, ...]:
    labels = ((spec.get("template") or {}).get("metadata") or {}).get("labels") or {}
    return tuple([sys.intern(text) for label in labels.items() for text in label])


def _deletes_claims(spec: Json) -> bool:
    policy = spec.get("persistentVolumeClaimRetentionPolicy") or {}
    return policy.get("whenScaled") == "Delete" and bool(spec.get("volumeClaimTemplates"))
