"""This module pauses what scales a sleeping workload: HPAs and KEDA's ScaledObjects."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Self, TypeVar

from ebbtide.reconcilers.schedules.planning.context import PlanContext
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.planning.target import TargetKind
from ebbtide.reconcilers.schedules.records import marks
from ebbtide.reconcilers.schedules.records.fieldowners import FieldOwners
from ebbtide.reconcilers.schedules.records.marks import parse_claim
from ebbtide.reconcilers.schedules.settings import AllowedKind
from ebbtide.reconcilers.schedules.targets.workloads import (
    Workload,
    WorkloadPlanner,
    WorkloadScaler,
)
from ebbtide.watchers.formats.managedfields import field_path
from ebbtide.watchers.resources import Json, Resource, identity

AUTOSCALERS = Resource("autoscaling", "v2", "horizontalpodautoscalers", "HorizontalPodAutoscaler")
SCALED_OBJECTS = Resource("keda.sh", "v1alpha1", "scaledobjects", "ScaledObject")

DISABLED = "Disabled"
PAUSED_REPLICAS = "autoscaling.keda.sh/paused-replicas"

ScalerT = TypeVar("ScalerT", bound=WorkloadScaler)

#: The API server turns a behavior that only disables scaling up into this.
_FILLED_IN = {
    "scaleUp": {
        "selectPolicy": DISABLED,
        "stabilizationWindowSeconds": 0,
        "policies": [
            {"type": "Pods", "value": 4, "periodSeconds": 15},
            {"type": "Percent", "value": 100, "periodSeconds": 15},
        ],
    },
    "scaleDown": {
        "selectPolicy": "Max",
        "policies": [{"type": "Percent", "value": 100, "periodSeconds": 15}],
    },
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Autoscaler(WorkloadScaler):
    """This is a HorizontalPodAutoscaler, which sleeps by having its scaling up disabled."""

    min_replicas: int
    #: KEDA would undo a change to it, and deletes it anyway while its ScaledObject is paused.
    belongs_to_keda: bool
    #: This is `scaleUp.selectPolicy`, or empty.
    policy: str
    saved_policy: str | None
    #: Its behavior exists only because of a sleep, and nobody has edited it since.
    is_behavior_ours: bool

    @classmethod
    def kinds(cls, allowed: Sequence[AllowedKind]) -> Iterator[TargetKind]:
        yield TargetKind(
            AUTOSCALERS, cls, cls.from_json, is_always_searched=True, follows_workload=True
        )

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        spec, annotations = raw["spec"], raw["metadata"].get("annotations", {})
        behavior = spec.get("behavior")
        saved_policy = annotations.get(marks.ORIGINAL_POLICY)
        return cls(
            **identity(resource, raw),
            claim=parse_claim(
                annotations.get(marks.MANAGED_BY),
                annotations.get(marks.OWNER),
                raw["metadata"]["namespace"],
            ),
            field_owners=FieldOwners.of(raw, [field_path("spec", "behavior")]),
            is_deleting="deletionTimestamp" in raw["metadata"],
            workload_kind=spec["scaleTargetRef"]["kind"],
            workload_name=spec["scaleTargetRef"]["name"],
            min_replicas=spec.get("minReplicas", 1),
            belongs_to_keda=any(
                owner["kind"] == SCALED_OBJECTS.kind
                for owner in raw["metadata"].get("ownerReferences", ())
            ),
            policy=(behavior or {}).get("scaleUp", {}).get("selectPolicy", ""),
            saved_policy=saved_policy,
            # The server fills in a policy wherever there is a behavior. So an empty saved policy,
            # ours or lightsout's, means that there was none.
            is_behavior_ours=saved_policy == "" and behavior == _FILLED_IN,
        )

    @property
    def is_marked(self) -> bool:
        return self.claim is not None or self.saved_policy is not None

    @property
    def enforced_minimum(self) -> int:
        return 0 if self.belongs_to_keda else self.min_replicas

    @classmethod
    def decide_in(cls, ctx: PlanContext, namespace: str, steps: dict[str, Step]) -> None:
        """Disable each HPA just before its workload sleeps, and restore it after that wakes."""
        planner = _ScalerPlanner(ctx, namespace)
        for autoscaler, workload in planner.scalers(cls):
            scaling = steps.get(workload.uid) if workload else None
            if step := planner.autoscaler_step(autoscaler, workload, scaling):
                if scaling and scaling.action is Action.SLEEP:
                    steps[scaling.target.uid] = replace(scaling, needs=(*scaling.needs, step))
                else:
                    steps[autoscaler.uid] = planner.workloads.placed(workload, step)

    def patch(self, step: Step, now: datetime, by: str) -> Json:
        claim = step.managed_by_mark | step.owner_mark
        match step.action:
            case Action.SLEEP:
                record = {marks.ORIGINAL_POLICY: self.policy}
                return marks.patch(annotations=claim | record, spec=_selecting(DISABLED))
            case Action.CLAIM:
                return marks.patch(annotations=claim)
        assert step.action is Action.WAKE
        spec: Json | None = None  # A policy that somebody has set meanwhile is newer, and stays.
        if self.is_behavior_ours:
            spec = {"behavior": None}
        elif self.policy == DISABLED and self.saved_policy is not None:
            spec = _selecting(self.saved_policy or None)
        return marks.patch(annotations=claim | {marks.ORIGINAL_POLICY: None}, spec=spec)


@dataclass(frozen=True, slots=True, kw_only=True)
class ScaledObject(WorkloadScaler):
    """This is a ScaledObject of KEDA, which sleeps by being paused at its workload's count."""

    paused_at: str | None
    has_record: bool
    #: `paused_at` had this value before the sleep.
    saved_pause: str | None

    @classmethod
    def kinds(cls, allowed: Sequence[AllowedKind]) -> Iterator[TargetKind]:
        yield TargetKind(SCALED_OBJECTS, cls, cls.from_json, follows_workload=True)

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        target, annotations = raw["spec"]["scaleTargetRef"], raw["metadata"].get("annotations", {})
        saved = None
        with suppress(ValueError, RecursionError):
            saved = json.loads(annotations.get(marks.ORIGINAL_PAUSE, "null"))
        return cls(
            **identity(resource, raw),
            claim=parse_claim(None, annotations.get(marks.OWNER), raw["metadata"]["namespace"]),
            field_owners=FieldOwners.of(
                raw, [field_path("metadata", "annotations", PAUSED_REPLICAS)]
            ),
            is_deleting="deletionTimestamp" in raw["metadata"],
            workload_kind=target.get("kind") or "Deployment",
            workload_name=target["name"],
            paused_at=annotations.get(PAUSED_REPLICAS),
            has_record=marks.ORIGINAL_PAUSE in annotations,
            saved_pause=saved if isinstance(saved, str) else None,
        )

    @property
    def is_marked(self) -> bool:
        return self.claim is not None or self.has_record

    @classmethod
    def decide_in(cls, ctx: PlanContext, namespace: str, steps: dict[str, Step]) -> None:
        planner = _ScalerPlanner(ctx, namespace)
        for scaler, workload in planner.scalers(cls):
            # KEDA scales what it pauses, so the workload goes first and has its count saved.
            is_busy = workload and workload.uid in steps and steps[workload.uid].is_scaling
            if not is_busy and (step := planner.scaled_object_step(scaler, workload)):
                steps[scaler.uid] = planner.workloads.placed(workload, step)

    def patch(self, step: Step, now: datetime, by: str) -> Json:
        changes: Json = {}
        if step.action is Action.SLEEP:
            changes[PAUSED_REPLICAS] = str(step.replicas)
            if not self.has_record:
                changes[marks.ORIGINAL_PAUSE] = json.dumps(self.paused_at)
        elif step.action is Action.WAKE and self.has_record:
            changes = {PAUSED_REPLICAS: self.saved_pause, marks.ORIGINAL_PAUSE: None}
        return marks.patch(annotations=step.owner_mark | changes)


class _ScalerPlanner:
    """This decides about the scalers of one namespace, after their workloads."""

    def __init__(self, ctx: PlanContext, namespace: str) -> None:
        self._ctx = ctx
        self._claims = ctx.claims
        self._namespace = namespace

    @cached_property
    def workloads(self) -> WorkloadPlanner:
        return WorkloadPlanner(self._ctx, self._namespace)

    def scalers(self, scaler_type: type[ScalerT]) -> Iterator[tuple[ScalerT, Workload | None]]:
        """Yield the namespace's scalers of one type, each with its workload if that exists."""
        inventory = self._ctx.inventory
        for store in inventory.stores(scaler_type):
            for scaler in store.in_namespace(self._namespace):
                yield scaler, scaler.workload(inventory)

    def autoscaler_step(
        self, autoscaler: Autoscaler, workload: Workload | None, scaling: Step | None
    ) -> Step | None:
        """Return an HPA's step. `scaling` is the step that its workload has in this plan."""
        scope = self._ctx.scope
        will_sleep = scaling is not None and scaling.action is Action.SLEEP
        is_due = self._is_due_asleep(autoscaler, workload)
        if not (scope and is_due and (_is_kept_asleep(workload) or will_sleep)):
            return self._wake_or_hand_over(autoscaler, workload, is_settled=scaling is None)
        if autoscaler.saved_policy is None:
            is_left_alone = autoscaler.policy == DISABLED or autoscaler.belongs_to_keda
            return None if is_left_alone else Step(Action.SLEEP, autoscaler, scope.claim)
        # The workload is claimed first, or two schedules that race for it would trade its HPA.
        is_new = not will_sleep and self._claims.needs_new_claim(autoscaler, scope.claim)
        return Step(Action.CLAIM, autoscaler, scope.claim) if is_new else None

    def scaled_object_step(self, scaler: ScaledObject, workload: Workload | None) -> Step | None:
        # It is paused even if KEDA itself has the workload at zero, or a request would wake that.
        scope = self._ctx.scope
        if not (scope and workload and self._is_due_asleep(scaler, workload)):
            return self._wake_or_hand_over(scaler, workload, is_settled=True)
        if scaler.is_marked and self._claims.needs_new_claim(scaler, scope.claim):
            return Step(Action.CLAIM, scaler, scope.claim)
        if workload.saved is None and workload.replicas > self.workloads.floor(workload):
            return None  # The workload is in its grace period.
        count = workload.replicas if workload.saved is None else workload.slept_at
        if scaler.paused_at == str(count):
            return None
        return Step(Action.SLEEP, scaler, scope.claim, replicas=count)

    def _is_due_asleep(self, scaler: WorkloadScaler, workload: Workload | None) -> bool:
        return (
            self._namespace in self._ctx.plan.down
            and workload is not None
            and self._ctx.covers(scaler)
            and self._claims.may_change(workload)
        )

    def _wake_or_hand_over(
        self, scaler: WorkloadScaler, workload: Workload | None, *, is_settled: bool
    ) -> Step | None:
        """Wake a marked scaler, or hand it to the schedule that keeps its workload asleep."""
        claims = self._claims
        is_free = self._ctx.covers(scaler) and claims.may_change(scaler)
        if not (scaler.is_marked and (claims.owns(scaler) or is_free)):
            return None
        if (
            is_free
            and workload
            and not workload.replicas
            and self._ctx.is_left_alone(self._namespace)
        ):
            return None  # KEDA would start the workload.
        if workload is None or not _is_kept_asleep(workload):
            return Step(Action.WAKE, scaler)
        if is_settled and workload.claim and claims.needs_new_claim(scaler, workload.claim):
            return Step(Action.CLAIM, scaler, workload.claim)
        return None


def _is_kept_asleep(workload: Workload | None) -> bool:
    """Return whether some schedule has saved the workload's count and has not given up on it."""
    return workload is not None and workload.saved is not None and not workload.is_flapping


def _selecting(policy: str | None) -> Json:
    return {"behavior": {"scaleUp": {"selectPolicy": policy}}}
