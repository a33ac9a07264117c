"""This module holds the objects that a conversion reads, from a cluster or from files."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from ebbtide.reconcilers.schedules.targets.workload_parts.switches import (
    CRON_JOBS,
    DAEMON_SETS,
    SCALED_JOBS,
)
from ebbtide.reconcilers.schedules.targets.workloads import DEPLOYMENTS, ROLLOUTS, STATEFUL_SETS
from ebbtide.watchers.namespaces import NAMESPACES
from ebbtide.watchers.resources import Json, Key, Resource

#: A policy can put these kinds to sleep, under the names that its `workloadTypes` has for them.
WORKLOAD_TYPES = {
    DEPLOYMENTS: "Deployment",
    STATEFUL_SETS: "StatefulSet",
    CRON_JOBS: "CronJob",
    DAEMON_SETS: "Deployment",
    ROLLOUTS: "Deployment",
    SCALED_JOBS: "CronJob",
}


@dataclass(frozen=True, eq=False)
class Found:
    """This is one object, without its status."""

    resource: Resource
    key: Key
    raw: Json

    @classmethod
    def of(cls, resource: Resource, raw: Json) -> Self:
        metadata = {k: v for k, v in raw["metadata"].items() if v and k != "managedFields"}
        namespace = metadata.get("namespace", "default") if resource.namespaced else ""
        kept = {name: value for name, value in raw.items() if name != "status"}
        return cls(resource, Key(namespace, metadata["name"]), kept | {"metadata": metadata})

    def __str__(self) -> str:
        return f"{self.resource.kind} {self.key}"

    def get(self, *path: str, default: Any = None) -> Any:
        """Return a nested field, or the default if the field or a parent is missing."""
        node: Any = self.raw
        for name in path:
            node = node.get(name) if isinstance(node, dict) else None
        return default if node is None else node

    @property
    def labels(self) -> dict[str, str]:
        return {k: v or "" for k, v in self.get("metadata", "labels", default={}).items()}

    @property
    def annotations(self) -> dict[str, str]:
        return {k: v or "" for k, v in self.get("metadata", "annotations", default={}).items()}

    @property
    def owners(self) -> list[Json]:
        return list(self.get("metadata", "ownerReferences", default=()))

    @property
    def is_controlled(self) -> bool:
        return any(owner.get("controller") for owner in self.owners)

    @property
    def pod_spec(self) -> Json:
        """Return the spec of a Pod, or of the Pods that a workload makes."""
        template = ("jobTemplate", "spec") if self.resource == CRON_JOBS else ()
        return dict(self.get("spec", *template, "template", "spec") or self.get("spec", default={}))


class Snapshot:
    """A Snapshot has the objects that a conversion may look at."""

    def __init__(self, objects: Iterable[Found] = ()) -> None:
        self._found = defaultdict[Resource, dict[str, dict[str, Found]]](dict)
        for each in objects:
            self.add(each)

    def add(self, found: Found) -> None:
        self._found[found.resource].setdefault(found.key.namespace, {})[found.key.name] = found

    def get(self, resource: Resource, key: Key) -> Found | None:
        return self._found[resource].get(key.namespace, {}).get(key.name)

    def all(self, *resources: Resource) -> list[Found]:
        return [f for r in resources for names in self._found[r].values() for f in names.values()]

    def in_namespace(self, namespace: str, *resources: Resource) -> list[Found]:
        return [f for r in resources for f in self._found[r].get(namespace, {}).values()]

    def namespaces(self) -> list[str]:
        """Return the namespaces that have a manifest or a workload."""
        named = {each.key.name for each in self.all(NAMESPACES)}
        return sorted(named.union(*(self._found[each] for each in WORKLOAD_TYPES)))
