"""This module lists the sorts of sleep target. A new sort adds one line here."""

from collections.abc import Sequence

from ebbtide.reconcilers.schedules.planning.target import SleepTarget, TargetKind
from ebbtide.reconcilers.schedules.settings import AllowedKind
from ebbtide.reconcilers.schedules.targets.autoscalers import Autoscaler, ScaledObject
from ebbtide.reconcilers.schedules.targets.cloud import CloudTarget
from ebbtide.reconcilers.schedules.targets.custom import CustomObject
from ebbtide.reconcilers.schedules.targets.gitops import GitOpsObject
from ebbtide.reconcilers.schedules.targets.nodepools import NodePool
from ebbtide.reconcilers.schedules.targets.workloads import Workload

#: In each namespace they decide in this order, and each sees the steps of those before it. The
#: order in which they sleep and wake is that of their phases.
TARGET_TYPES: tuple[type[SleepTarget], ...] = (
    Workload,
    Autoscaler,
    ScaledObject,
    CustomObject,
    CloudTarget,
    NodePool,
    GitOpsObject,
)


def target_kinds(allowed: Sequence[AllowedKind] = ()) -> list[TargetKind]:
    """Return the built-in kinds of every sort, and the custom kinds that are `allowed`."""
    return [kind for target_type in TARGET_TYPES for kind in target_type.kinds(allowed)]
