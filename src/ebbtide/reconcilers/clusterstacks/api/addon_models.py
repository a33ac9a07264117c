"""This module defines ClusterAddon, the kind of cluster-stack-operator that installs add-ons."""

from typing import Self

from pydantic import ConfigDict, Field, model_validator

from ebbtide.reconcilers.clusterstacks.api.inventory import INVENTORY
from ebbtide.reconcilers.clusterstacks.api.stack_models import GROUP, AppliedObject
from ebbtide.reconcilers.clusterstacks.api.status import LAST_COLUMNS, READY_COLUMN, CapiReadyStatus
from ebbtide.reconcilers.framework.api.metadata import APPROVE
from ebbtide.reconcilers.framework.api.models import (
    Column,
    CustomResource,
    Model,
    StatusModel,
    cel,
    unchanged,
)
from ebbtide.watchers.resources import Key, Resource

ADDONS = Resource(GROUP, "v1alpha1", "clusteraddons", "ClusterAddon")
FINALIZER = "clusteraddon.clusterstack.x-k8s.io"

_NAMES_A_CLUSTER = "must have the kind Cluster and a name"


def addon_key(cluster: Key) -> Key:
    """Return the key of a Cluster's ClusterAddon."""
    return Key(cluster.namespace, f"cluster-addon-{cluster.name}")


class ClusterRef(Model):
    model_config = ConfigDict(
        json_schema_extra={"x-kubernetes-map-type": "atomic"}
        | cel(
            ("has(self.kind) && self.kind == 'Cluster' && has(self.name)", _NAMES_A_CLUSTER),
            unchanged("name"),
        )
    )

    api_version: str | None = None
    """This is the API version that the Cluster had when the ClusterAddon was created."""
    kind: str | None = None
    """The kind must be `Cluster`."""
    name: str | None = Field(default=None, max_length=253)
    """The Cluster has this name, which must be given and cannot be changed."""
    namespace: str | None = None
    """The namespace may be left out. If given, it must be that of the ClusterAddon."""
    uid: str | None = None
    """This is the Cluster's UID. The operator corrects it after a restore from a backup."""
    resource_version: str | None = None
    """A resource version is not supported, and makes the spec invalid."""
    field_path: str | None = None
    """A field path is not supported, and makes the spec invalid."""

    @model_validator(mode="after")
    def _names_a_cluster(self) -> Self:
        if self.kind != "Cluster" or not self.name:
            raise ValueError(_NAMES_A_CLUSTER)
        if self.resource_version or self.field_path:
            raise ValueError("resourceVersion and fieldPath are not supported")
        return self


class ClusterAddonSpec(Model):
    cluster_ref: ClusterRef
    """The add-ons are installed on the workload cluster of this Cluster."""
    cluster_stack: str | None = None
    """The operator writes the name of the class here once it has applied that class's add-ons."""
    version: str | None = None
    """The operator writes the version of the add-ons here once it has applied them."""
    hook: str | None = None
    """The operator writes here which list of stages it is running:
    `AfterControlPlaneInitialized` for an installation, or `BeforeClusterUpgrade` for an upgrade."""


class StageStatus(StatusModel):
    name: str = ""
    """The stage has this name, which is also that of its chart's folder."""
    action: str = ""
    """The action is `apply` or `delete`."""
    phase: str = ""
    """The phase is `Pending`, `waitingForPreCondition`, `applyingOrDeleting`,
    `waitingForPostCondition` or `done`."""


class ClusterAddonStatus(CapiReadyStatus):
    stages: list[StageStatus] = Field(default_factory=list)
    """This field lists the stages of an installation or an upgrade while it is under way."""
    resources: list[AppliedObject] = Field(default_factory=list)
    """This field lists the objects of the add-ons on the workload cluster."""


class ClusterAddon(CustomResource):
    """A ClusterAddon installs the add-ons of a Cluster's release, and upgrades them with its class.

    With `--cluster-addons`, each Cluster whose class comes from a release gets one.
    """

    resource = ADDONS
    short_names = ("caddon",)
    columns = (
        Column("Cluster", ".spec.clusterRef.name"),
        Column("Hook", ".spec.hook"),
        READY_COLUMN,
        *LAST_COLUMNS,
    )
    annotations = (APPROVE, INVENTORY)

    spec: ClusterAddonSpec
    """The spec names the Cluster, and records which add-ons have been applied to it."""
    status: ClusterAddonStatus = ClusterAddonStatus()
    """The status says how far the add-ons have got, and lists their objects."""

    @model_validator(mode="after")
    def _is_its_clusters(self) -> Self:
        # Two ClusterAddons for one Cluster would prune each other's objects.
        ref, metadata = self.spec.cluster_ref, self.metadata
        if metadata.name != (name := addon_key(Key("", ref.name or "")).name):
            raise ValueError(f"metadata.name: must be {name}")
        if ref.namespace and metadata.namespace not in (None, ref.namespace):
            raise ValueError(f"spec.clusterRef.namespace: must be {metadata.namespace}")
        return self
