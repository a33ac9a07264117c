"""The area's objects as they are cached."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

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
from ebbtide.reconcilers.clusterstacks.api.status import CapiReadyStatus, CapiStatus
from ebbtide.reconcilers.framework.api.conditions import READY, Condition, find_condition
from ebbtide.reconcilers.framework.api.metadata import ADOPT, is_true
from ebbtide.reconcilers.framework.api.models import CustomResource, Model
from ebbtide.reconcilers.framework.api.objects import Reconciled, contents, lifecycle
from ebbtide.watchers.resources import Json, Key, Object, Resource, identity

Spec = TypeVar("Spec", bound=Model)
S = TypeVar("S", bound=CapiStatus)


@dataclass(frozen=True, slots=True, kw_only=True)
class ClusterStackObject(Reconciled, Generic[Spec, S]):
    #: None when it is invalid.
    spec: Spec | None
    problem: str
    raw_spec: Json
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    owners: tuple[Json, ...]
    status: S

    @classmethod
    def from_json(cls, model: type[CustomResource], resource: Resource, raw: Json) -> Self:
        metadata = raw["metadata"]
        annotations = metadata.get("annotations", {}).items()
        return cls(
            **lifecycle(resource, raw),
            **contents(model, raw, otherwise=CapiStatus),
            raw_spec=raw.get("spec", {}),
            labels=metadata.get("labels", {}),
            annotations={k: v for k, v in annotations if not k.startswith("kubectl.")},
            owners=tuple(metadata.get("ownerReferences", ())),
        )

    @property
    def adopts(self) -> bool:
        return is_true(self.annotations.get(ADOPT))

    @property
    def readiness(self) -> Condition | None:
        """The condition Ready, unless it is known to be about an older spec."""
        ready = find_condition(self.status.conditions, READY)
        return ready if ready and ready.observed_generation in (None, self.generation) else None

    @property
    def is_ready(self) -> bool:
        ready = self.readiness
        return ready is not None and ready.status == "True" and not self.is_deleting

    def owner_keys(self, resource: Resource) -> list[Key]:
        """By name and not by UID, as a backup restores a child with its owner's old UID."""
        names = (owner["name"] for owner in self.owners if owner["kind"] == resource.kind)
        return [Key(self.key.namespace, name) for name in names]


CachedStack = ClusterStackObject[ClusterStackSpec, ClusterStackStatus]
CachedRelease = ClusterStackObject[ClusterStackReleaseSpec, ClusterStackReleaseStatus]
CachedTemplate = ClusterStackObject[ProviderTemplateSpec, CapiStatus]
CachedProviderRelease = ClusterStackObject[ProviderReleaseSpec, CapiReadyStatus]
CachedNodeImage = ClusterStackObject[NodeImageSpec, NodeImageStatus]


def secret_of(image: CachedNodeImage) -> Key:
    """Apart from the spec, as even an invalid object must be able to clean up."""
    return Key(image.key.namespace, image.raw_spec.get("identityRef", {}).get("name", ""))


@dataclass(frozen=True, slots=True, kw_only=True)
class Cluster(Object):
    cluster_class: Key | None

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        return cls(**identity(resource, raw), cluster_class=class_of(raw))


@dataclass(frozen=True, slots=True, kw_only=True)
class ClusterClass(Object):
    generation: int

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        return cls(**identity(resource, raw), generation=raw["metadata"]["generation"])
