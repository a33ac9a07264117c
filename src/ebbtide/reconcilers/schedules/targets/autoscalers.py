"""What scales a workload: HorizontalPodAutoscalers and KEDA's ScaledObjects, trimmed."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from ebbtide.reconcilers.schedules.records import marks
from ebbtide.reconcilers.schedules.records.fieldowners import FieldOwners
from ebbtide.reconcilers.schedules.records.marks import SleepTarget, parse_claim
from ebbtide.watchers.managedfields import field_path
from ebbtide.watchers.resources import Json, Resource, identity

AUTOSCALERS = Resource("autoscaling", "v2", "horizontalpodautoscalers", "HorizontalPodAutoscaler")
SCALED_OBJECTS = Resource("keda.sh", "v1alpha1", "scaledobjects", "ScaledObject")

DISABLED = "Disabled"
PAUSED_REPLICAS = "autoscaling.keda.sh/paused-replicas"

# What the server makes of a behavior that only disables scaling up.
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
class WorkloadScaler(SleepTarget):
    """It sleeps and wakes with the workload that it scales."""

    target_kind: str
    target_name: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Autoscaler(WorkloadScaler):
    min_replicas: int
    #: KEDA would undo our change, and deletes it anyway while its ScaledObject is paused.
    belongs_to_keda: bool
    #: `scaleUp.selectPolicy`, or empty.
    policy: str
    saved_policy: str | None
    #: Its behavior exists only because of us, and nobody has edited it since.
    is_behavior_ours: bool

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
            target_kind=spec["scaleTargetRef"]["kind"],
            target_name=spec["scaleTargetRef"]["name"],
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


@dataclass(frozen=True, slots=True, kw_only=True)
class ScaledObject(WorkloadScaler):
    paused_at: str | None
    has_record: bool
    #: What `paused_at` was before we set it.
    saved_pause: str | None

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
            target_kind=target.get("kind") or "Deployment",
            target_name=target["name"],
            paused_at=annotations.get(PAUSED_REPLICAS),
            has_record=marks.ORIGINAL_PAUSE in annotations,
            saved_pause=saved if isinstance(saved, str) else None,
        )

    @property
    def is_marked(self) -> bool:
        return self.claim is not None or self.has_record
