"""The area's objects as they are cached."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Self, TypeVar

from ebbtide.reconcilers.addons.api.addonrelease import (
    AddonRelease,
    AddonReleaseSpec,
    AddonReleaseStatus,
)
from ebbtide.reconcilers.addons.api.clustergroup import ClusterGroup, ClusterGroupSpec
from ebbtide.reconcilers.addons.api.helmop import HelmOp, HelmOpSpec
from ebbtide.reconcilers.addons.api.status import ClusterGroupStatus, HelmOpStatus, ReleaseState
from ebbtide.reconcilers.clients.clusterapi import class_of
from ebbtide.reconcilers.framework.api.metadata import APPROVE
from ebbtide.reconcilers.framework.api.models import CustomResource, Model
from ebbtide.reconcilers.framework.api.objects import Reconciled, contents, lifecycle
from ebbtide.reconcilers.framework.api.settings import words
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.watchers.resources import Json, Key, Object, Resource, identity

CLASS_NAME = "clusterclass-name.fleet.addons.cluster.x-k8s.io"
CLASS_NAMESPACE = "clusterclass-namespace.fleet.addons.cluster.x-k8s.io"
#: On an AddonRelease while an operator runs Helm for it.
HELM_LOCK = "ebbtide.io/helm-lock"
_PAUSED = "cluster.x-k8s.io/paused"

Spec = TypeVar("Spec", bound=Model)
S = TypeVar("S", bound=Status)


@dataclass(frozen=True, slots=True, kw_only=True)
class AddonObject(Reconciled, Generic[Spec, S]):
    #: None when it is invalid.
    spec: Spec | None
    problem: str
    raw_spec: Json
    labels: Mapping[str, str]
    approvals: frozenset[str]
    status: S


def _fields(model: type[CustomResource], raw: Json) -> dict[str, Any]:
    return {
        **lifecycle(model.resource, raw),
        **contents(model, raw),
        "raw_spec": raw.get("spec") or {},
        "labels": raw["metadata"].get("labels", {}),
        "approvals": frozenset(words(raw["metadata"].get("annotations", {}).get(APPROVE, ""))),
    }


class CachedHelmOp(AddonObject[HelmOpSpec, HelmOpStatus]):
    @classmethod
    def from_json(cls, _: Resource, raw: Json) -> Self:
        return cls(**_fields(HelmOp, raw))

    @property
    def is_frozen(self) -> bool:
        """Nothing is to be installed or upgraded."""
        return self.spec is None or self.spec.paused or self.is_paused or self.is_deleting


class CachedClusterGroup(AddonObject[ClusterGroupSpec, ClusterGroupStatus]):
    @classmethod
    def from_json(cls, _: Resource, raw: Json) -> Self:
        return cls(**_fields(ClusterGroup, raw))


@dataclass(frozen=True, slots=True, kw_only=True)
class CachedAddonRelease(AddonObject[AddonReleaseSpec, AddonReleaseStatus]):
    #: Only we write it, so one that cannot be read is not cached at all.
    spec: AddonReleaseSpec
    #: What `status.assignment` is once the status is about the present deployment.
    assignment: str
    #: The value of that annotation. It is not compared, so a renewal enqueues nothing.
    helm_lock: str = field(compare=False)

    @classmethod
    def from_json(cls, _: Resource, raw: Json) -> Self:
        fields = _fields(AddonRelease, raw)
        if (spec := fields["spec"]) is None:
            raise ValueError(fields["problem"])
        assignment = digest(spec.cluster.uid, spec.deployment and spec.deployment.digest)
        lock = raw["metadata"].get("annotations", {}).get(HELM_LOCK, "")
        return cls(**fields, assignment=assignment, helm_lock=lock)

    @property
    def helm_op(self) -> Key:
        return Key(self.key.namespace, self.spec.helm_op)

    @property
    def cluster(self) -> Key:
        return Key(self.key.namespace, self.spec.cluster.name)

    @property
    def is_removed(self) -> bool:
        is_current = self.status.observed_generation == self.generation
        return self.spec.uninstall and is_current and self.status.state == "Removed"

    @property
    def own_state(self) -> tuple[ReleaseState, str]:
        """Of the deployment that it has been given, with a message."""
        state = self.status.state
        if self.spec.deployment is None:
            return "Pending", ""
        if self.status.assignment != self.assignment or state is None or state == "Removed":
            return "WaitApplied", ""
        return state, self.status.message

    @property
    def state(self) -> tuple[ReleaseState, str]:
        """Measured against what the HelmOp says now."""
        state, withheld = self.own_state, self.spec.withheld
        is_hidden = state[0] in ("Pending", "Modified", "Ready")
        if withheld and (withheld.state == "ErrApplied" or is_hidden):
            return withheld.state, withheld.message
        return state


@dataclass(frozen=True, slots=True, kw_only=True)
class Cluster(Object):
    #: With the two that name its ClusterClass.
    labels: Mapping[str, str]
    cluster_class: Key | None
    names_class_namespace: bool
    is_initialized: bool
    is_paused: bool
    is_deleting: bool
    #: As templates see it.
    document: Json

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        metadata, spec, status = raw["metadata"], raw.get("spec") or {}, raw.get("status") or {}
        labels, topology = metadata.get("labels") or {}, spec.get("topology") or {}
        if key := class_of(raw):
            labels = labels | {CLASS_NAME: key.name, CLASS_NAMESPACE: key.namespace}
        conditions = status.get("conditions") or ()
        holding = {each.get("type") for each in conditions if each.get("status") == "True"}
        return cls(
            **identity(resource, raw),
            labels=labels,
            cluster_class=key,
            names_class_namespace=bool(
                (topology.get("classRef") or {}).get("namespace") or topology.get("classNamespace")
            ),
            # Not Available or Ready: nodes stay unready until an add-on has brought their CNI.
            is_initialized="ControlPlaneInitialized" in holding
            or bool((status.get("initialization") or {}).get("controlPlaneInitialized")),
            is_paused=bool(spec.get("paused")) or _PAUSED in (metadata.get("annotations") or {}),
            is_deleting="deletionTimestamp" in metadata,
            document=for_templates(raw),
        )


def for_templates(raw: Json) -> Json:
    volatile = "managedFields", "resourceVersion"
    metadata = {name: value for name, value in raw["metadata"].items() if name not in volatile}
    return {name: value for name, value in raw.items() if name != "status"} | {"metadata": metadata}


@dataclass(frozen=True, slots=True, kw_only=True)
class ClusterClass(Object):
    labels: Mapping[str, str]

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        return cls(**identity(resource, raw), labels=raw["metadata"].get("labels") or {})
