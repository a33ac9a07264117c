"""Warns when a Flux object is deleted while a schedule has it suspended.

Flux then neither prunes nor uninstalls, whatever the deletion policy says, and offers no way to ask
for that later. Nothing is left to carry a condition, so the warning is an Event.
"""

from typing import Any

import structlog

from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.runtime.controller import Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.controllers.caches import ScheduleCaches
from ebbtide.reconcilers.schedules.planning.ownership import owner_of
from ebbtide.reconcilers.schedules.reporting.events import ScheduleEvents
from ebbtide.reconcilers.schedules.targets.gitops import GitOpsObject
from ebbtide.watchers.resources import Key

log = structlog.get_logger()

MOST_NAMED = 10


def watches(manager: ManagerContext, caches: ScheduleCaches) -> list[Watch[Any]]:
    """Return watches for the schedules' controller, so that only the leader warns."""
    inventory, events = caches.inventory, ScheduleEvents(manager.events)

    def warn(old: GitOpsObject | None, new: GitOpsObject | None) -> list[Key]:
        if new or not (old and old.is_suspended and old.cleans_up):
            return []
        schedule = inventory.schedule(owner) if (owner := owner_of(old, inventory)) else None
        if schedule and schedule.shard == manager.shard:
            left = sorted(inventory.deployed_by(old), key=str)
            names = listing([*map(str, left)], limit=MOST_NAMED, separator=", ")
            note = (
                f"{old} was deleted while it was suspended, so Flux has removed nothing that it "
                f"deployed{f', such as {names}' if left else ''}. Delete that by hand, or create "
                f"the {old.resource.kind} again and delete it while the namespace is awake."
            )
            log.warning("deleted while suspended", object=str(old), left=names)
            events.warn(schedule, [schedule, *left[:MOST_NAMED]], "DeletedWhileSuspended", note)
        return []

    return [Watch(informer, warn) for informer in caches.gitops]
