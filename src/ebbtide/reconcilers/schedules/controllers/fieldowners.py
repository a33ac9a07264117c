"""This module gives back the fields that a crash or an earlier version left with Ebbtide."""

import asyncio
from contextlib import suppress
from typing import Any

from ebbtide.reconcilers.framework.runtime.controller import Requeue, Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.controllers.caches import ScheduleCaches
from ebbtide.reconcilers.schedules.execution.giveback import give_back
from ebbtide.reconcilers.schedules.planning.target import SleepTarget
from ebbtide.watchers.errors import ApiError, NotFound
from ebbtide.watchers.resources import Key

#: The controller waits this many seconds, so that whoever took a field can give it back first.
DELAY = 1.0
#: A reconcile stops after this many seconds, so that other namespaces get their turn.
LONGEST_TURN = 5.0
RETRY_SECONDS = 60.0


class FieldOwnerReconciler:
    """This gives back the fields that are due in one namespace, which its key names.

    It needs no schedule, because the one that took a field may have been deleted long ago.
    """

    def __init__(self, manager: ManagerContext, caches: ScheduleCaches) -> None:
        self._manager = manager
        self._caches = caches

    def watches(self) -> list[Watch[Any]]:
        def namespace_if_due(_: SleepTarget | None, new: SleepTarget | None) -> list[Key]:
            return [Key(new.key.namespace, "")] if new and new.needs_second_write else []

        return [
            Watch(informer, namespace_if_due, DELAY) for informer in self._caches.targets.values()
        ]

    async def reconcile(self, key: Key) -> Requeue | None:
        client, loop = self._manager.client, asyncio.get_running_loop()
        due = [
            (informer, obj)
            for informer in self._caches.targets.values()
            for obj in informer.store.in_namespace(key.namespace)
            if obj.needs_second_write
        ]
        if due and not self._may_write_in(key.namespace):
            return Requeue(after=RETRY_SECONDS)
        deadline, errors = loop.time() + LONGEST_TURN, list[ApiError]()
        for informer, obj in due:
            try:
                with suppress(NotFound):
                    raw = await client.get(informer.resource, obj.key)
                    await give_back(client, informer.resource, informer.transform, raw)
            except ApiError as error:
                errors.append(ApiError(f"Cannot give back the fields of {obj}: {error}"))
            else:
                if loop.time() > deadline:
                    return Requeue(after=0)
        if errors:
            raise errors[0]
        return None

    def _may_write_in(self, namespace: str) -> bool:
        """Return False while lightsout runs, or if no unpaused schedule there is this shard's."""
        coverage = self._caches.coverage
        if self._caches.lightsout.live_lease():
            return False
        schedules = [
            coverage.inventory.schedule(s.claim.key) for s in coverage.scopes_in(namespace)
        ]
        return not schedules or any(
            each and each.shard == self._manager.shard and not each.is_paused for each in schedules
        )
