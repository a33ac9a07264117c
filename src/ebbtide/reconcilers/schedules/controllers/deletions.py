"""This module warns when deleting a sleeping target has done harm.

Nothing is left to carry a condition, so the warning is an Event.
"""

from typing import Any

import structlog

from ebbtide.reconcilers.framework.runtime.controller import Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.controllers.caches import ScheduleCaches
from ebbtide.reconcilers.schedules.planning.ownership import owner_of
from ebbtide.reconcilers.schedules.planning.target import SleepTarget
from ebbtide.reconcilers.schedules.reporting.events import ScheduleEvents
from ebbtide.watchers.resources import Key

log = structlog.get_logger()


def watches(manager: ManagerContext, caches: ScheduleCaches) -> list[Watch[Any]]:
    """Return watches for the schedules' controller, so that only the leader warns."""
    inventory, events = caches.inventory, ScheduleEvents(manager.events)

    def warn(old: SleepTarget | None, new: SleepTarget | None) -> list[Key]:
        if old and not new and (warning := old.deletion_warning(inventory)):
            schedule = inventory.schedule(owner) if (owner := owner_of(old, inventory)) else None
            if schedule and schedule.shard == manager.shard:
                left = ", ".join(map(str, warning.left_behind))
                log.warning("deleted while suspended", object=str(old), left=left)
                events.warn(
                    schedule, [schedule, *warning.left_behind], warning.reason, warning.note
                )
        return []

    return [Watch(each, warn) for kind, each in caches.targets.items() if kind.warns_on_deletion]
