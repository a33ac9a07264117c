"""This module defines ClusterGroup, whose API is Fleet's."""

from pydantic import Field

from ebbtide.reconcilers.addons.api.status import STATUS_COLUMN, ClusterGroupStatus
from ebbtide.reconcilers.framework.api.models import Column, CustomResource, LabelSelector, Model
from ebbtide.watchers.resources import Resource

CLUSTER_GROUPS = Resource("fleet.cattle.io", "v1alpha1", "clustergroups", "ClusterGroup")


class ClusterGroupSpec(Model):
    selector: LabelSelector | None = None
    """The members are the Clusters of this namespace whose labels match this selector. An empty
    selector matches every Cluster, and without a selector the group has no members."""


class ClusterGroup(CustomResource):
    """A ClusterGroup names a set of Clusters, so that HelmOps can target them."""

    resource = CLUSTER_GROUPS
    shares_group = True
    columns = (
        Column("Clusters-Ready", ".status.display.readyClusters"),
        Column("Bundles-Ready", ".status.display.readyBundles"),
        STATUS_COLUMN,
    )

    spec: ClusterGroupSpec = Field(default_factory=ClusterGroupSpec)
    status: ClusterGroupStatus = Field(default_factory=ClusterGroupStatus)
