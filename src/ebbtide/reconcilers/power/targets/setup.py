"""This module creates the informers and the controller of one area's sleep targets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ebbtide.reconcilers.framework.api.permissions import Permission
from ebbtide.reconcilers.framework.runtime import handlers
from ebbtide.reconcilers.framework.runtime.concurrency import WORKERS
from ebbtide.reconcilers.framework.runtime.controller import Controller, Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.power.nodes import NODE_PERMISSIONS
from ebbtide.reconcilers.power.targets.cloud import TargetCloud, TargetKinds
from ebbtide.reconcilers.power.targets.dry_run import DryRun
from ebbtide.reconcilers.power.targets.models import TargetObject
from ebbtide.reconcilers.power.targets.reconciler import TargetReconciler
from ebbtide.reconcilers.power.targets.records import RecordObject
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key
from ebbtide.watchers.store import Index

#: A reconcile stops starting calls long before this, but its lists wait their turn at a rate limit.
DEADLINE = 600.0


def permissions(kinds: TargetKinds) -> list[Permission]:
    """Return what the controller needs, besides the rights to reconcile the targets themselves."""
    return [kinds.record.permission(), *NODE_PERMISSIONS]


class TargetCaches:
    """This holds the informers of an area's targets and records.

    Both are optional, so that an upgrade without their CRDs switches off nothing else.
    """

    def __init__(
        self, manager: ManagerContext, kinds: TargetKinds, index: Index[TargetObject] | None = None
    ) -> None:
        self._manager = manager
        self._kinds = kinds
        self.targets = manager.informer_for(kinds.target, TargetObject, index=index, optional=True)
        self.records = manager.informer_for(
            kinds.record, RecordObject, index=RecordObject.index, optional=True
        )

    def controller(
        self,
        cloud: TargetCloud,
        *watches: Watch[Any],
        needs: Sequence[Informer[Any]] = (),
        poll_period: float,
        resync_period: float,
    ) -> Controller:
        """Return the controller. `watches` and `needs` are for the caches that `cloud` reads."""
        manager, targets = self._manager, self.targets
        reconciler = TargetReconciler(
            manager,
            cloud,
            targets=targets,
            records=self.records,
            record_model=self._kinds.record,
            poll_period=poll_period,
            resync_period=resync_period,
        )

        def siblings(target: TargetObject) -> list[Key]:
            return [each.key for each in targets.store.in_namespace(target.key.namespace)]

        controller = reconciler.controller(
            # An edit may give a resource to another target of the namespace.
            handlers.map_objects(targets, siblings, when=lambda a, b: a.generation != b.generation),
            handlers.map_objects(
                self.records,
                lambda record: [record.target_key],
                when=lambda old, new: old.is_deleting != new.is_deleting,
            ),
            *watches,
            needs=[targets, self.records, *needs],
            workers=WORKERS,
            backoff=Backoff(0.25, 30),
            deadline=DEADLINE,
        )
        if manager.dry_run:
            dry_run = DryRun(manager, cloud, targets, resync_period)
            return replace(
                controller, reconciler=dry_run, on_shard_change=dry_run.forget, on_timeout=None
            )
        return controller
