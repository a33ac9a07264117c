"""This module logs what a night would do to each sleep target, for `ebbtide run --dry-run`."""

import structlog

from ebbtide.reconcilers.framework.runtime.controller import Requeue
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.power.targets.cloud import TargetCloud
from ebbtide.reconcilers.power.targets.lists import SharedLists
from ebbtide.reconcilers.power.targets.models import ResourceStatus, TargetObject
from ebbtide.reconcilers.power.targets.preview import Previewer, describe_size
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key

log = structlog.get_logger()


class DryRun:
    """This takes the place of the targets' reconciler, and logs each intention once."""

    def __init__(
        self,
        manager: ManagerContext,
        cloud: TargetCloud,
        targets: Informer[TargetObject],
        resync_period: float,
    ) -> None:
        self._clock = manager.clock
        self._targets = targets.store
        self._resync_period = resync_period
        self._previewer = Previewer(
            client=manager.client,
            cloud=cloud,
            lists=SharedLists(keep_for=resync_period),
            longest_list_age=resync_period / 2,
            is_thorough=False,
        )
        self._said: dict[Key, set[str]] = {}

    async def reconcile(self, key: Key) -> Requeue | None:
        if (target := self._targets.get(key)) is None:
            self.forget(key)
            return None
        siblings = self._targets.in_namespace(key.namespace)
        preview = await self._previewer.preview(target, siblings, {}, self._clock())
        intentions = [f"report: {problem}" for problem in preview.problems]
        intentions += map(_intention, preview.resources)
        for intention in intentions:
            if intention not in self._said.get(key, ()):
                log.info("dry run", would=intention)
        self._said[key] = set(intentions)
        return Requeue(after=self._resync_period)

    def forget(self, key: Key) -> None:
        self._said.pop(key, None)


def _intention(resource: ResourceStatus) -> str:
    name = f"{resource.type} {resource.id}"
    if resource.state == "Skipped":
        return f"skip {name}: {resource.message}"
    size = f" ({describe_size(resource.saved_size)})" if resource.saved_size else ""
    return f"put {name} to sleep at night{size}"
