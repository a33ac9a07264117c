"""AddonRelease: what one HelmOp wants of one cluster, and how that went."""

from typing import Literal

from pydantic import Field

from ebbtide.reconcilers.addons.api.options import HelmFlags, InstallOptions, LifecycleOptions, Text
from ebbtide.reconcilers.addons.api.status import ReleaseState
from ebbtide.reconcilers.framework.api.metadata import APPROVE
from ebbtide.reconcilers.framework.api.models import (
    LAST_COLUMNS,
    READY_COLUMNS,
    Column,
    CustomResource,
    Model,
    ObjectName,
)
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.helm.charts.source import ChartSource
from ebbtide.reconcilers.helm.health.report import ModifiedObject, ReleaseObject, UnreadyObject
from ebbtide.reconcilers.helm.releases.names import ReleaseRef
from ebbtide.watchers.resources import Json, Resource

ADDON_RELEASES = Resource("ebbtide.io", "v1alpha1", "addonreleases", "AddonRelease")
LARGEST_VALUES = 512 * 2**10


def as_json(model: Model) -> Json:
    """Without defaults, so that a field that a later version adds changes no digest."""
    return model.model_dump(mode="json", by_alias=True, exclude_defaults=True)


class HelmReleaseSpec(InstallOptions, HelmFlags):
    source: ChartSource
    """Where the chart comes from."""
    version: Text
    """What the source's version was resolved to."""
    release: ReleaseRef
    """Where it goes."""
    confined: bool = False
    """Every object is moved into that namespace."""
    values: str = Field(max_length=LARGEST_VALUES)
    """The rendered values, as JSON."""

    @property
    def digest(self) -> str:
        return digest(as_json(self))


class ClusterRef(Model):
    name: ObjectName
    """In this namespace."""
    uid: Text
    """Another Cluster of that name is another cluster."""


class Withheld(Model):
    state: Literal["ErrApplied", "OutOfSync", "Pending"]
    """How that shows."""
    message: str
    """Why."""


class AddonReleaseSpec(LifecycleOptions):
    helm_op: ObjectName
    """In this namespace."""
    cluster: ClusterRef
    """The workload cluster."""
    deployment: HelmReleaseSpec | None = None
    """What the rollout has given this cluster."""
    rendered_from: str = ""
    """A digest of the templates and the context that gave its values."""
    withheld: Withheld | None = None
    """Set while the cluster has not been given what the HelmOp says."""
    uninstall: bool = False
    """The cluster no longer matches, or the HelmOp is going."""


class AddonReleaseStatus(Status):
    state: Literal[ReleaseState, "Removed"] | None = None
    """In Fleet's words."""
    message: str = ""
    """What is in the way of an install, an upgrade or an uninstall."""
    assignment: str = ""
    """A digest of the cluster's UID and the deployment that the state is about."""
    release: ReleaseRef | None = None
    """What there is to uninstall. It is noted before the install."""
    revision: int | None = None
    """Helm's."""
    objects: list[ReleaseObject] = Field(default_factory=list)
    """The first 500 of the release."""
    unready: list[UnreadyObject] = Field(default_factory=list)
    """Those that are not ready."""
    modified: list[ModifiedObject] = Field(default_factory=list)
    """Those that have drifted."""


class AddonRelease(CustomResource):
    """One HelmOp on one cluster. The operator writes it. Deleting it uninstalls nothing."""

    resource = ADDON_RELEASES
    annotations = (APPROVE,)
    columns = (
        Column("HelmOp", ".spec.helmOp"),
        Column("Cluster", ".spec.cluster.name"),
        Column("Version", ".spec.deployment.version"),
        Column("Revision", ".status.revision", "integer"),
        *READY_COLUMNS,
        *LAST_COLUMNS,
    )

    spec: AddonReleaseSpec
    status: AddonReleaseStatus = Field(default_factory=AddonReleaseStatus)
