"""When the current period began, and which running workloads came after it did.

Nothing here depends on a status field that lightsout's own CRD drops.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from ebbtide.reconcilers.framework.api.conditions import RECONCILING, find_condition
from ebbtide.reconcilers.power.names import ASLEEP
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.api.status import OVERRIDDEN, WRITE_FAILED
from ebbtide.reconcilers.schedules.execution.attempts import WriteFailure
from ebbtide.reconcilers.schedules.planning.steps import Action, StepId
from ebbtide.reconcilers.schedules.targets.workloads import Workload
from ebbtide.reconcilers.schedules.timetable.periods import Period
from ebbtide.reconcilers.schedules.timetable.windows import DueState


def period_start(schedule: Schedule, period: Period, now: datetime) -> datetime:
    """The firing that brought this state, or now if it was an edit or the schedule is new."""
    status = schedule.status
    if period.state is DueState.UP:
        recorded, fired, other = (
            status.last_upscale_time,
            period.last_upscale,
            period.last_downscale,
        )
    else:
        recorded, fired, other = (
            status.last_downscale_time,
            period.last_downscale,
            period.last_upscale,
        )
    if status.state == period.state and recorded and other <= recorded <= now:
        return recorded
    if status.observed_generation == schedule.generation:
        return fired
    return now.replace(microsecond=0)


@dataclass(frozen=True)
class Night:
    began: datetime
    #: The namespaces in which everything that ran at dusk has been put to sleep.
    already_slept: frozenset[str]

    @classmethod
    def of(
        cls, schedule: Schedule, began: datetime, failures: Mapping[StepId, WriteFailure]
    ) -> Self:
        status = schedule.status
        reconciling = find_condition(status.conditions, RECONCILING)
        # After a restart the status tells us that writes failed, but not which.
        has_unknown_failures = reconciling and reconciling.reason == WRITE_FAILED and not failures
        has_slept = (
            find_condition(status.conditions, ASLEEP)  # Or the timetable was not being followed.
            and (status.state, status.last_downscale_time) == ("Down", began)
            and status.observed_generation == schedule.generation
            and not (status.scaling_progress or has_unknown_failures)
            and (status.outlook or not find_condition(status.conditions, OVERRIDDEN))
        )
        namespaces = [schedule.key.namespace] if schedule.key.namespace else status.namespaces
        failing = {
            step.key.namespace
            for step, failure in failures.items()
            if step.action is Action.SLEEP and not failure.was_undone
        }
        # An override that is deleted leaves no other trace.
        exceptions = status.outlook.exceptions if status.outlook else []
        kept_up = {each.name for each in exceptions if each.state == "Up"}
        return cls(began, frozenset(namespaces if has_slept else ()) - failing - kept_up)

    def is_latecomer(self, workload: Workload) -> bool:
        """Whether a running workload was created or scaled up tonight, and so gets its grace."""
        if workload.saved is not None or workload.created > self.began:
            return True
        # It has run since before dusk, so if the sweep missed it, that was a lagging watch.
        if workload.is_pristine and workload.created < self.began:
            return False
        return workload.key.namespace in self.already_slept
