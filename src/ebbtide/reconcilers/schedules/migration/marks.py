"""This module builds the patches that put Ebbtide's marks on what another tool put to sleep."""

from ebbtide.reconcilers.schedules.migration.objects import Found
from ebbtide.reconcilers.schedules.records import marks
from ebbtide.reconcilers.schedules.records.marks import Claim
from ebbtide.reconcilers.schedules.targets.workload_parts.switches import CRON_JOBS
from ebbtide.watchers.resources import Json


def is_at(workload: Found, floor: int) -> bool:
    """Return whether the old tool has left a workload suspended, or at just this count.

    A schedule may have reached the workload first, and saved that count as if it were the real one.
    """
    if workload.resource == CRON_JOBS:
        is_suspended_by_us = (
            workload.annotations.get(marks.ORIGINAL_SUSPEND) == marks.SUSPENDED_BY_US
        )
        return workload.get("spec", "suspend") is True and not is_suspended_by_us
    count = workload.get("spec", "replicas", default=1)
    return workload.annotations.get(marks.ORIGINAL_REPLICAS, str(count)) == str(floor)


def is_ours(found: Found) -> bool:
    """Return whether a schedule has put the object to sleep, or a take-over has adopted it."""
    return marks.OWNER in found.annotations


def adopting(claim: Claim, record: Json, spec: Json | None = None) -> Json:
    """Return the patch that gives a workload a policy's marks and a record of how to wake it."""
    managed_by = {marks.MANAGED_BY: claim.name}
    annotations = managed_by | {marks.OWNER: claim.annotation} | record
    return marks.patch(labels=managed_by, annotations=annotations, spec=spec)


def record_of(workload: Found, saved: int, floor: int) -> Json:
    if workload.resource == CRON_JOBS:
        return {marks.ORIGINAL_SUSPEND: marks.SUSPENDED_BY_US}
    record: Json = {marks.ORIGINAL_REPLICAS: str(saved)}
    if marks.ORIGINAL_REPLICAS not in workload.annotations:
        record[marks.SLEPT_AT] = str(floor) if floor else None
    return record


def how_to_wake(workload: Found, saved: int) -> str:
    return "by resuming it" if workload.resource == CRON_JOBS else f"by scaling it to {saved}"


def without_record(workload: Found) -> str:
    """Return the remark about a workload that looks asleep, and that no record explains."""
    state = "suspended" if workload.resource == CRON_JOBS else "at zero"
    return f"It is {state} with no record, so it stays so. If it should run, wake it by hand."
