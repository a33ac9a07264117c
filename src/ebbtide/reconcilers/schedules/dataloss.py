"""Says why an object stays awake when its sleep would delete volume claims, and what to do."""

from ebbtide.reconcilers.power.names import ALLOW_DATA_LOSS
from ebbtide.reconcilers.schedules.targets.custom import CustomObject
from ebbtide.reconcilers.schedules.targets.workloads import Workload

CURE = (
    "Set persistentVolumeClaimRetentionPolicy.whenScaled to Retain, "
    f"or allow the loss with the annotation {ALLOW_DATA_LOSS}=true"
)


def of_workload(workload: Workload) -> str:
    return f"{workload} stays awake to keep its volume claims"


def of_owner(owner: CustomObject, workload: Workload) -> str:
    return f"{owner} stays awake to keep the volume claims of its {workload}"
