"""This module defines the area's objects as its informers keep them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from ebbtide.reconcilers.addons.api.addonrelease import AddonReleaseSpec, AddonReleaseStatus
from ebbtide.reconcilers.addons.api.clustergroup import ClusterGroupSpec
from ebbtide.reconcilers.addons.api.clusters import Cluster
from ebbtide.reconcilers.addons.api.helmop import HelmOpSpec
from ebbtide.reconcilers.addons.api.status import ClusterGroupStatus, HelmOpStatus, ReleaseState
from ebbtide.reconcilers.framework.api.models import CustomResource
from ebbtide.reconcilers.framework.api.objects import CachedObject
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.watchers.resources import Json, Key

#: An AddonRelease has this annotation while an operator runs Helm for it.
HELM_LOCK = "ebbtide.io/helm-lock"


class CachedHelmOp(CachedObject[HelmOpSpec, HelmOpStatus]):
    @property
    def is_frozen(self) -> bool:
        """Return whether the HelmOp may install or upgrade nothing at present."""
        return self.spec is None or self.spec.paused or self.is_paused or self.is_deleting


class CachedClusterGroup(CachedObject[ClusterGroupSpec, ClusterGroupStatus]):
    def selects(self, cluster: Cluster) -> bool:
        selector = self.spec.selector if self.spec else None
        return selector is not None and selector.compile().matches(cluster.labels)


@dataclass(frozen=True, kw_only=True)
class CachedAddonRelease(CachedObject[AddonReleaseSpec, AddonReleaseStatus]):
    #: Only the operator writes an AddonRelease, so one with an invalid spec is not cached at all.
    spec: AddonReleaseSpec
    #: This is the value of `HELM_LOCK`. It is kept apart from the other annotations and is not
    #: compared, so that a renewal of the lock does not count as an edit.
    helm_lock: str = field(default="", compare=False)

    @classmethod
    def from_json(cls, model: type[CustomResource], raw: Json) -> Self:
        release = super().from_json(model, raw)
        if release.problem:
            raise ValueError(release.problem)
        lock = (raw["metadata"].get("annotations") or {}).get(HELM_LOCK, "")
        return replace(release, helm_lock=lock)

    @staticmethod
    def keeps_annotation(key: str) -> bool:
        return key != HELM_LOCK and CachedObject.keeps_annotation(key)

    @property
    def helm_op(self) -> Key:
        return Key(self.key.namespace, self.spec.helm_op)

    @property
    def cluster(self) -> Key:
        return Key(self.key.namespace, self.spec.cluster.name)

    def is_for(self, cluster: Cluster | None) -> bool:
        """Return False if the Cluster is gone, is being deleted, or has been created anew."""
        return bool(cluster and cluster.uid == self.spec.cluster.uid and not cluster.is_deleting)

    @cached_property
    def assignment(self) -> str:
        """Return what `status.assignment` is once the status describes `spec.deployment`."""
        return digest(self.spec.cluster.uid, self.spec.deployment and self.spec.deployment.digest)

    @property
    def is_observed(self) -> bool:
        """Return whether the status describes the present spec."""
        return self.status.observed_generation == self.generation

    @property
    def is_removed(self) -> bool:
        """Return whether the release was to be uninstalled, and has been."""
        return self.spec.uninstall and self.is_observed and self.status.state == "Removed"

    @property
    def own_state(self) -> tuple[ReleaseState, str]:
        """Return the state and the message of what the cluster has been given so far."""
        state = self.status.state
        if self.spec.deployment is None:
            return "Pending", ""
        if self.status.assignment != self.assignment or state is None or state == "Removed":
            return "WaitApplied", ""
        return state, self.status.message

    @property
    def state(self) -> tuple[ReleaseState, str]:
        """Return the state and the message, measured against what the HelmOp asks for now."""
        state, withheld = self.own_state, self.spec.withheld
        is_hidden = state[0] in ("Pending", "Modified", "Ready")
        if withheld and (withheld.state == "ErrApplied" or is_hidden):
            return withheld.state, withheld.message
        return state
