"""This module defines the area's objects as the informers keep them."""

from dataclasses import dataclass
from typing import Any, Self

from ebbtide.reconcilers.clients import clusterapi
from ebbtide.reconcilers.clients.clusterapi import Reference
from ebbtide.reconcilers.clusterstacks.api.addon_models import ClusterAddonSpec, ClusterAddonStatus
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
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.watchers.resources import Json, Key, Object, Resource, identity

#: Cluster API does not begin to upgrade a Cluster's control plane while it has this annotation.
UPGRADE_HOLD = "before-upgrade.hook.cluster.cluster.x-k8s.io/ebbtide"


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


class CachedAddon(ClusterStackObject[ClusterAddonSpec, ClusterAddonStatus]):
    """This is a ClusterAddon."""

    @property
    def cluster(self) -> Key:
        """Return the key of its Cluster, even if the spec is invalid."""
        return Key(self.key.namespace, self.raw_spec.get("clusterRef", {}).get("name", ""))

    def is_of_earlier_cluster(self, cluster: Object) -> bool:
        """Return whether it is owned by a deleted Cluster that had the same name as this one."""
        owners = (each for each in self.owner_references if each["kind"] == cluster.resource.kind)
        return any(each["uid"] != cluster.uid for each in owners)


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
    """This is a Cluster of Cluster API, of which only a few fields are cached."""

    cluster_class: Key | None
    #: This is the version of Kubernetes that the topology asks for.
    version: str
    control_plane: Reference | None
    is_initialized: bool
    is_paused: bool
    is_deleting: bool
    has_upgrade_hold: bool
    #: This changes with the spec, the labels and the annotations, which values are rendered from.
    revision: str

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        metadata = raw["metadata"]
        return cls(
            **identity(resource, raw),
            cluster_class=clusterapi.class_of(raw),
            version=str(((raw.get("spec") or {}).get("topology") or {}).get("version", "")),
            control_plane=clusterapi.reference(raw, "controlPlaneRef"),
            is_initialized=clusterapi.is_initialized(raw),
            is_paused=clusterapi.is_paused(raw),
            is_deleting="deletionTimestamp" in metadata,
            has_upgrade_hold=UPGRADE_HOLD in (metadata.get("annotations") or {}),
            revision=digest(*map(metadata.get, ("generation", "labels", "annotations"))),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class ClusterClassSummary(Object):
    """This is a ClusterClass, of which only enough is cached to notice a change of its spec."""

    generation: int

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        return cls(**identity(resource, raw), generation=raw["metadata"]["generation"])
