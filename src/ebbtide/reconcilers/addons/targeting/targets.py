"""This module matches Clusters, with their groups, against the criteria of a HelmOp's targets."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ebbtide.reconcilers.addons.api.clusters import CLASS_NAME, CLASS_NAMESPACE, Cluster
from ebbtide.reconcilers.addons.api.helmop import ClusterCriteria, HelmOpSpec, HelmOpTarget
from ebbtide.reconcilers.addons.api.objects import CachedClusterGroup

DISPLAY_NAME = "management.cattle.io/cluster-display-name"

_DEFAULT_TARGETS = [HelmOpTarget.model_validate({"clusterGroup": "default"})]


class Membership(NamedTuple):
    group: str
    #: These are the labels of the group.
    labels: Mapping[str, str]


class Candidate(NamedTuple):
    """This is a Cluster together with the groups that it is in."""

    cluster: Cluster
    memberships: Sequence[Membership]

    def meets(self, criteria: ClusterCriteria) -> bool:
        cluster, selector = self.cluster, criteria.cluster_selector
        names = "", cluster.key.name, cluster.labels.get(DISPLAY_NAME)
        if criteria.cluster_name not in names or criteria.is_blank:
            return False
        if selector and not selector.compile().matches(cluster.labels):
            return False
        on_groups = criteria.cluster_group_selector
        return any(
            criteria.cluster_group in ("", name)
            and (on_groups is None or on_groups.compile().matches(labels))
            for name, labels in self.memberships or [Membership("", {})]
        )


def candidate(
    cluster: Cluster, groups: Iterable[CachedClusterGroup], class_labels: Mapping[str, str]
) -> Candidate:
    """Find a Cluster's groups among the ClusterGroups of its namespace.

    Its ClusterClass puts it into up to two more groups.
    """
    found = [Membership(each.key.name, each.labels) for each in groups if each.selects(cluster)]
    if key := cluster.cluster_class:
        labels = {CLASS_NAME: key.name, CLASS_NAMESPACE: key.namespace}
        if key.namespace == cluster.key.namespace:
            found.append(Membership(key.name, {**class_labels, **labels}))
        if cluster.names_class_namespace:
            found.append(Membership(f"{key.name}.{key.namespace}", labels))
    return Candidate(cluster, found)


def listed(spec: HelmOpSpec) -> Sequence[HelmOpTarget]:
    """Return a HelmOp's targets, or the default ones if it has none."""
    return spec.targets or _DEFAULT_TARGETS
