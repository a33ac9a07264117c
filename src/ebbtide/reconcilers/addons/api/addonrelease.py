"""This module defines AddonRelease, which records what one HelmOp asks of one cluster."""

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
    """Return a model as JSON without its defaults, so that a new field changes no digest."""
    return model.model_dump(mode="json", by_alias=True, exclude_defaults=True)


class HelmReleaseSpec(InstallOptions, HelmFlags):
    source: ChartSource
    """The chart comes from this source, which is copied from the HelmOp."""
    version: Text
    """The source's version or constraint was resolved to this version."""
    release: ReleaseRef
    """The chart is installed as this Helm release."""
    confined: bool = False
    """If this is true, every object is moved into the release's namespace."""
    values: str = Field(max_length=LARGEST_VALUES)
    """These are the rendered values, as JSON."""

    @property
    def digest(self) -> str:
        return digest(as_json(self))


class ClusterRef(Model):
    name: ObjectName
    """This is the name of the Cluster, in the same namespace."""
    uid: Text
    """This is the UID of the Cluster. A new Cluster with the same name counts as another
    cluster."""


class Withheld(Model):
    state: Literal["ErrApplied", "OutOfSync", "Pending"]
    """The HelmOp shows this state for the cluster until the change is passed on."""
    message: str
    """This message says why the cluster has not been given the change."""


class AddonReleaseSpec(LifecycleOptions):
    helm_op: ObjectName
    """This is the name of the HelmOp, in the same namespace."""
    cluster: ClusterRef
    """The release is on this workload cluster."""
    deployment: HelmReleaseSpec | None = None
    """This is the chart, the values and the options that the rollout has given to the cluster."""
    rendered_from: str = ""
    """This is a digest of the templates and the context from which the values were rendered."""
    withheld: Withheld | None = None
    """This field is set while a change of the HelmOp has not yet been passed on to this cluster."""
    uninstall: bool = False
    """The release is uninstalled if this is true. It is set when the cluster no longer matches, or
    the HelmOp is being deleted."""


class AddonReleaseStatus(Status):
    state: Literal[ReleaseState, "Removed"] | None = None
    """This is the state of the release in Fleet's words, or Removed after an uninstall."""
    message: str = ""
    """This message says what prevents an install, an upgrade or an uninstall."""
    assignment: str = ""
    """This is a digest of the cluster's UID and of the `spec.deployment` that the state
    describes."""
    release: ReleaseRef | None = None
    """This is the Helm release on the cluster. It is recorded before the install, so that an
    uninstall can find it."""
    revision: int | None = None
    """This is the number of the release's present revision in Helm."""
    objects: list[ReleaseObject] = Field(default_factory=list)
    """These are the first 500 objects of the release."""
    unready: list[UnreadyObject] = Field(default_factory=list)
    """These are the first 50 objects of the release that are not ready."""
    modified: list[ModifiedObject] = Field(default_factory=list)
    """These are the first 50 objects of the release that have drifted."""


class AddonRelease(CustomResource):
    """An AddonRelease is one HelmOp's release on one cluster.

    The operator writes it. Deleting it uninstalls nothing.
    """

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
