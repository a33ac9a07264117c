"""This module works out when the current period began, and which namespaces have slept since.

Nothing here depends on a status field that lightsout's own CRD drops.
"""

from collections.abc import Set
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from ebbtide.reconcilers.framework.api.conditions import RECONCILING, find_condition
from ebbtide.reconcilers.power.names import ASLEEP
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.api.status import NEEDED, OVERRIDDEN, WRITE_FAILED
from ebbtide.reconcilers.schedules.timetable.periods import Period
from ebbtide.reconcilers.schedules.timetable.wallclock import unless_never
from ebbtide.reconcilers.schedules.timetable.windows import DueState


def period_start(schedule: Schedule, period: Period, now: datetime) -> datetime:
    """Return the firing that brought this state, or now if an edit or a new schedule did."""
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
        return unless_never(fired) or now.replace(microsecond=0)
    return now.replace(microsecond=0)


@dataclass(frozen=True)
class Night:
    """A Night is the period in which a schedule is Down."""

    began: datetime
    #: In these namespaces, everything that ran when the night began has been put to sleep.
    already_slept: frozenset[str]

    @classmethod
    def of(cls, schedule: Schedule, began: datetime, failing: Set[str] | None) -> Self:
        """Read the night from a schedule's status.

        `failing` names the namespaces in which a sleep has failed. It is None if this process knows
        of no failed write.
        """
        status = schedule.status
        reconciling = find_condition(status.conditions, RECONCILING)
        # After a restart the status says that writes failed, but not which.
        has_unknown_failures = (
            reconciling and reconciling.reason == WRITE_FAILED and failing is None
        )
        has_slept = (
            find_condition(status.conditions, ASLEEP)  # Without it, the timetable was not followed.
            and (status.state, status.last_downscale_time) == ("Down", began)
            and status.observed_generation == schedule.generation
            and not (status.scaling_progress or has_unknown_failures)
            and (
                status.outlook or not any(c.type in (OVERRIDDEN, NEEDED) for c in status.conditions)
            )
        )
        namespaces = [schedule.key.namespace] if schedule.key.namespace else status.namespaces
        # An override that is deleted leaves no other trace.
        exceptions = status.outlook.exceptions if status.outlook else []
        kept_up = {each.name for each in exceptions if each.state == "Up"}
        return cls(began, frozenset(namespaces if has_slept else ()) - kept_up - (failing or set()))
