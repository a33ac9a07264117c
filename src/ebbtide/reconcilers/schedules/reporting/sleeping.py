"""This module works out from the marks what is asleep in a namespace, for its ledger."""

from collections import Counter
from collections.abc import Iterable

from ebbtide.reconcilers.power.machines import machine
from ebbtide.reconcilers.schedules.api.ledgers import Sleeping
from ebbtide.reconcilers.schedules.savings.ledger import sleeping_of
from ebbtide.reconcilers.schedules.targets.cloud import CloudTarget
from ebbtide.reconcilers.schedules.targets.workloads import Workload


def is_saving(target: Workload | CloudTarget) -> bool:
    """Return whether a schedule has put the target, or some of its resources, to sleep."""
    if isinstance(target, Workload):
        return target.is_asleep
    return target.request.at is not None and bool(target.contents.stopped)


def asleep_among(targets: Iterable[Workload | CloudTarget]) -> Sleeping | None:
    """Add up what the sleeping targets have given up. Return None if none of them is asleep."""
    if not (asleep := list(filter(is_saving, targets))):
        return None
    millicores, millibytes, machines = 0, 0, Counter[str]()
    for each in asleep:
        if isinstance(each, CloudTarget):
            machines.update(each.contents.stopped)
        elif each.is_machines:
            machines[machine("node", None)] += each.daytime_replicas - each.replicas
        else:
            millicores += each.released.millicores
            millibytes += each.released.millibytes
    return sleeping_of(millicores, millibytes, dict(sorted(machines.items())))
