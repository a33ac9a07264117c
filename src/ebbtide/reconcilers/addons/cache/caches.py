"""This module creates the area's informers, and looks up related objects in their caches."""

from collections.abc import Hashable, Iterable

from ebbtide.reconcilers.addons.api.addonrelease import AddonRelease
from ebbtide.reconcilers.addons.api.clustergroup import ClusterGroup
from ebbtide.reconcilers.addons.api.clusters import Cluster, ClusterClass
from ebbtide.reconcilers.addons.api.helmop import HelmOp
from ebbtide.reconcilers.addons.api.objects import (
    CachedAddonRelease,
    CachedClusterGroup,
    CachedHelmOp,
)
from ebbtide.reconcilers.addons.cache import indexing
from ebbtide.reconcilers.addons.targeting import targets
from ebbtide.reconcilers.addons.targeting.targets import Candidate
from ebbtide.reconcilers.clients import clusterapi
from ebbtide.reconcilers.framework.reconcile.predecessor import Predecessor
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key
from ebbtide.watchers.store import T

FLEET_LEASE = "fleet-helmops-leader-election-shard"


class AddonCaches:
    def __init__(self, manager: ManagerContext) -> None:
        self.helm_ops = manager.informer_for(HelmOp, CachedHelmOp, index=indexing.of_helm_op)
        self.groups = manager.informer_for(
            ClusterGroup, CachedClusterGroup, index=indexing.of_group
        )
        self.releases = manager.informer_for(
            AddonRelease, CachedAddonRelease, index=indexing.of_release
        )
        self.clusters = manager.informer(
            clusterapi.CLUSTERS, Cluster.from_json, index=indexing.of_cluster, optional=True
        )
        self.classes = manager.informer(clusterapi.CLASSES, ClusterClass.from_json, optional=True)
        self.predecessor = Predecessor(manager, name="Fleet", lease=FLEET_LEASE)

    @property
    def cache_not_synced(self) -> str:
        """Return a clause that says why the Clusters are not known, or nothing if they are."""
        for each in self.clusters, self.classes:
            if not each.cache_state.is_known:
                return each.describe()
        return ""

    def releases_of(self, helm_op: Key) -> list[CachedAddonRelease]:
        found = self.releases.store.indexed((indexing.OF_HELM_OP, helm_op))
        return sorted(found, key=lambda release: release.cluster)

    def releases_on(self, cluster: Key) -> list[CachedAddonRelease]:
        found = self.releases.store.indexed((indexing.ON_CLUSTER, cluster))
        return sorted(found, key=lambda release: release.helm_op)

    def invalid_groups(self, namespace: str) -> list[CachedClusterGroup]:
        return lookup(self.groups, [(namespace, indexing.INVALID)])

    def members(self, group: CachedClusterGroup) -> list[Cluster]:
        found = lookup(self.clusters, indexing.of_group(group))
        return [each for each in found if not each.is_deleting and group.selects(each)]

    def possible_groups(self, cluster: Cluster) -> list[CachedClusterGroup]:
        """Return every ClusterGroup that has this member, and perhaps others."""
        return lookup(self.groups, indexing.of_cluster(cluster))

    def candidate(self, cluster: Cluster) -> Candidate:
        """Return the Cluster together with the groups that it is in."""
        its_class = self.classes.store.get(key) if (key := cluster.cluster_class) else None
        class_labels = its_class.labels if its_class else {}
        return targets.candidate(cluster, self.possible_groups(cluster), class_labels)

    def candidates(self, helm_op: CachedHelmOp) -> list[Candidate]:
        """Return every Cluster that one of the HelmOp's targets matches, and perhaps others."""
        values = set(indexing.of_targets(helm_op))
        names = [Key(value[0], value[2]) for value in values if value[1] == indexing.GROUP]
        for group in filter(None, map(self.groups.store.get, names)):
            values.update(indexing.of_group(group))
        return [self.candidate(c) for c in lookup(self.clusters, values) if not c.is_deleting]

    def dependencies(self, helm_op: CachedHelmOp, cluster: Key) -> list[CachedAddonRelease]:
        """Return the AddonReleases on a cluster that the HelmOp's `dependsOn` may mean."""
        names = [each.name for each in helm_op.spec.depends_on] if helm_op.spec else []
        if not all(names):
            return self.releases_on(cluster)
        helm_ops = (Key(cluster.namespace, name) for name in names)
        return lookup(self.releases, ((indexing.OF_AND_ON, key, cluster) for key in helm_ops))


def lookup(informer: Informer[T], values: Iterable[Hashable]) -> list[T]:
    """Return the objects that have any of these index values, in the order of their keys."""
    found = {obj.key: obj for value in values for obj in informer.store.indexed(value)}
    return [found[key] for key in sorted(found)]
