"""This module defines the area's objects as the informers keep them."""

from dataclasses import dataclass
from typing import Any, Self

from ebbtide.reconcilers.clients.clusterapi import class_of
from ebbtide.reconcilers.clusterstacks.api.provider_models import (
    NodeImageSpec,
    NodeImageStatus,
    ProviderReleaseSpec,
    ProviderTemplateSpec,
)
from ebbtide.reconcilers.clusterstacks.api.stack_models import (
    ClusterStackReleaseSpec,
    ClusterStackReleaseStatus,
    ClusterStackSpec,
    ClusterStackStatus,
)
from ebbtide.reconcilers.clusterstacks.api.status import CapiReadyStatus
from ebbtide.reconcilers.framework.api.conditions import READY, Condition, find_condition
from ebbtide.reconcilers.framework.api.objects import CachedObject, Spec_co, Status_co
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.watchers.resources import Json, Key, Object, Resource, identity


class ClusterStackObject(CachedObject[Spec_co, Status_co]):
    """This is an object of any of the area's kinds."""

    @staticmethod
    def keeps_annotation(key: str) -> bool:
        """Return true for all but kubectl's, because a ClusterStack passes its annotations on."""
        return not key.startswith("kubectl.")

    @property
    def ready_condition(self) -> Condition | None:
        """Return the condition Ready, unless it is known to describe an older spec."""
        ready = find_condition(self.status.conditions, READY)
        return ready if ready and ready.observed_generation in (None, self.generation) else None

    @property
    def is_ready(self) -> bool:
        """Return whether the object is Ready for its present spec, and is not being deleted."""
        ready = self.ready_condition
        return ready is not None and ready.status == "True" and not self.is_deleting


class CachedStack(ClusterStackObject[ClusterStackSpec, ClusterStackStatus]):
    """This is a ClusterStack."""


class CachedRelease(ClusterStackObject[ClusterStackReleaseSpec, ClusterStackReleaseStatus]):
    """This is a ClusterStackRelease."""

    @property
    def class_names(self) -> set[str]:
        """Return the names of the ClusterClasses that the status records."""
        return {each.name for each in self.status.resources if each.kind == "ClusterClass"}


class CachedTemplate(ClusterStackObject[ProviderTemplateSpec, Status]):
    """This is an OpenStackClusterStackReleaseTemplate."""


class CachedProviderRelease(ClusterStackObject[ProviderReleaseSpec, CapiReadyStatus]):
    """This is an OpenStackClusterStackRelease."""


class CachedNodeImage(ClusterStackObject[NodeImageSpec, NodeImageStatus]):
    """This is an OpenStackNodeImageRelease."""

    @property
    def secret(self) -> Key:
        """Return the key of the Secret with the credentials, even if the spec is invalid."""
        return Key(self.key.namespace, self.raw_spec.get("identityRef", {}).get("name", ""))


AnyClusterStackObject = ClusterStackObject[Any, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class ClusterSummary(Object):
    """This is a Cluster of Cluster API, of which only its class is cached."""

    cluster_class: Key | None

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        return cls(**identity(resource, raw), cluster_class=class_of(raw))


@dataclass(frozen=True, slots=True, kw_only=True)
class ClusterClassSummary(Object):
    """This is a ClusterClass, of which only enough is cached to notice a change of its spec."""

    generation: int

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        return cls(**identity(resource, raw), generation=raw["metadata"]["generation"])
