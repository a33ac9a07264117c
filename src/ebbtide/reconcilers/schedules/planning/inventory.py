"""Everything that decisions may look at."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from ebbtide.reconcilers.schedules.api.calendars import CALENDARS, Calendar
from ebbtide.reconcilers.schedules.api.overrides import Override
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.planning.budgets import DisruptionBudget
from ebbtide.reconcilers.schedules.planning.pods import PodSummary
from ebbtide.reconcilers.schedules.records.marks import SleepTarget
from ebbtide.reconcilers.schedules.targets.autoscalers import (
    Autoscaler,
    ScaledObject,
    WorkloadScaler,
)
from ebbtide.reconcilers.schedules.targets.cloud import CloudTarget
from ebbtide.reconcilers.schedules.targets.custom import CustomObject
from ebbtide.reconcilers.schedules.targets.gitops import GitOpsObject
from ebbtide.reconcilers.schedules.targets.workloads import Workload
from ebbtide.watchers.namespaces import Namespace
from ebbtide.watchers.resources import Key, Resource
from ebbtide.watchers.store import Store


class UnreadableKind(NamedTuple):
    """A kind whose cache may not show what the cluster has."""

    resource: Resource
    #: A clause such as "sleepoverrides.ebbtide.io is forbidden".
    cause: str
    #: Since when it has been waiting for its first list. None if it is forbidden or was filled.
    unknown_since: datetime | None = None
    #: It was filled, and its watch is failing.
    is_out_of_date: bool = False
    #: An object of the kind could keep a namespace awake.
    can_keep_awake: bool = False
    #: An object of the kind could have to wake before any workload, or could keep them asleep.
    precedes_workloads: bool = False

    @property
    def lists_holidays(self) -> bool:
        return self.resource == CALENDARS


@dataclass(frozen=True, kw_only=True)
class Inventory:
    """A read-only view of the caches."""

    cluster_schedules: Store[Schedule]
    namespace_schedules: Store[Schedule]
    namespaces: Store[Namespace]
    workloads: Mapping[str, Store[Workload]]
    autoscalers: Store[Autoscaler]
    scaled_objects: Store[ScaledObject]
    gitops: Mapping[str, Store[GitOpsObject]]
    custom: Sequence[Store[CustomObject]]
    cloud: Sequence[Store[CloudTarget]]
    calendars: Store[Calendar]
    overrides: Store[Override]
    #: Of the namespaces that have been looked at tonight.
    pods: Mapping[str, PodSummary]
    budgets: Store[DisruptionBudget]
    #: Returns the kinds whose stores above cannot be trusted at this moment.
    unreadable: Callable[[], Sequence[UnreadableKind]]

    def schedule(self, key: Key) -> Schedule | None:
        return (self.namespace_schedules if key.namespace else self.cluster_schedules).get(key)

    def workloads_in(self, namespace: str) -> list[Workload]:
        return [
            workload
            for store in self.workloads.values()
            for workload in store.in_namespace(namespace)
            if not workload.is_deleting
        ]

    def custom_in(self, namespace: str) -> list[CustomObject]:
        return [
            o for store in self.custom for o in store.in_namespace(namespace) if not o.is_deleting
        ]

    def cloud_in(self, namespace: str) -> list[CloudTarget]:
        return [
            o for store in self.cloud for o in store.in_namespace(namespace) if not o.is_deleting
        ]

    def target_of(self, scaler: WorkloadScaler) -> Workload | None:
        store = self.workloads.get(scaler.target_kind)
        key = Key(scaler.key.namespace, scaler.target_name)
        return None if store is None else store.get(key)

    def deployed_by(self, source: GitOpsObject) -> list[Workload]:
        stores = self.workloads.values()
        return [w for name in source.tracked_as for store in stores for w in store.indexed(name)]

    def namespaces_of(self, obj: SleepTarget) -> set[str]:
        """Where an object has its effect: for a GitOps object, wherever it may deploy."""
        deployed = self.deployed_by(obj) if isinstance(obj, GitOpsObject) else []
        return {obj.home, *(workload.key.namespace for workload in deployed)} - {""}

    def gitops_indexed(self, values: Iterable[Hashable]) -> list[GitOpsObject]:
        stores = self.gitops.values()
        found = {o.uid: o for value in values for store in stores for o in store.indexed(value)}
        return list(found.values())

    def claimed_by(self, key: Key) -> list[SleepTarget]:
        """What carries this key in its marks. A bare name is filed under the cluster kind."""
        stores: list[Store[Any]] = [
            *self.workloads.values(),
            self.autoscalers,
            self.scaled_objects,
            *self.gitops.values(),
            *self.custom,
            *self.cloud,
        ]
        return [obj for store in stores for obj in store.indexed(key)]
