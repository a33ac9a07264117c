"""The area's informers, and which objects each change concerns."""

from collections.abc import Hashable, Iterable
from typing import Any

from ebbtide.reconcilers.addons.api.addonrelease import ADDON_RELEASES
from ebbtide.reconcilers.addons.api.clustergroup import CLUSTER_GROUPS
from ebbtide.reconcilers.addons.api.helmop import HELM_OPS
from ebbtide.reconcilers.addons.api.objects import (
    CachedAddonRelease,
    CachedClusterGroup,
    CachedHelmOp,
    Cluster,
    ClusterClass,
)
from ebbtide.reconcilers.addons.cache import indexing
from ebbtide.reconcilers.addons.targeting import targets
from ebbtide.reconcilers.addons.targeting.targets import Candidate
from ebbtide.reconcilers.clients import clusterapi
from ebbtide.reconcilers.framework.api.objects import is_edit
from ebbtide.reconcilers.framework.reconcile.legacy import edits
from ebbtide.reconcilers.framework.reconcile.predecessor import Predecessor
from ebbtide.reconcilers.framework.runtime.controller import Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key
from ebbtide.watchers.store import T

FLEET_LEASE = "fleet-helmops-leader-election-shard"


class AddonCaches:
    def __init__(self, manager: ManagerContext, poll_period: float) -> None:
        # So that a wave of installs costs a few writes of their HelmOp's status, not one for each.
        self._burst = poll_period / 2
        self.helm_ops = manager.informer(
            HELM_OPS, CachedHelmOp.from_json, index=indexing.of_helm_op
        )
        self.groups = manager.informer(
            CLUSTER_GROUPS, CachedClusterGroup.from_json, index=indexing.of_group
        )
        self.releases = manager.informer(
            ADDON_RELEASES, CachedAddonRelease.from_json, index=indexing.of_release
        )
        self.clusters = manager.informer(
            clusterapi.CLUSTERS, Cluster.from_json, index=indexing.of_cluster, optional=True
        )
        self.classes = manager.informer(clusterapi.CLASSES, ClusterClass.from_json, optional=True)
        self.predecessor = Predecessor(manager, name="Fleet", lease=FLEET_LEASE)

    @property
    def cache_not_synced(self) -> str:
        """Why an empty cache does not mean that there are no clusters."""
        for each in self.clusters, self.classes:
            if not each.cache_state.is_known:
                return each.describe()
        return ""

    def releases_of(self, helm_op: Key) -> list[CachedAddonRelease]:
        return sorted(self.releases.store.indexed(("of", helm_op)), key=lambda r: r.cluster)

    def releases_on(self, cluster: Key) -> list[CachedAddonRelease]:
        return sorted(self.releases.store.indexed(("on", cluster)), key=lambda r: r.helm_op)

    def invalid_groups(self, namespace: str) -> list[CachedClusterGroup]:
        return _indexed(self.groups, [(namespace, indexing.INVALID)])

    def members(self, group: CachedClusterGroup) -> list[Cluster]:
        found = _indexed(self.clusters, indexing.of_group(group))
        return [each for each in found if not each.is_deleting and targets.is_member(each, group)]

    def candidate(self, cluster: Cluster) -> Candidate:
        known = self.classes.store.get(key) if (key := cluster.cluster_class) else None
        return targets.candidate(cluster, self._groups_near(cluster), known.labels if known else {})

    def candidates(self, helm_op: CachedHelmOp) -> list[Candidate]:
        """Return every Cluster that one of the HelmOp's targets matches, and perhaps others."""
        terms = set(indexing.of_targets(helm_op))
        names = [Key(term[0], term[2]) for term in terms if term[1] == indexing.GROUP]
        for group in filter(None, map(self.groups.store.get, names)):
            terms.update(indexing.of_group(group))
        return [self.candidate(c) for c in _indexed(self.clusters, terms) if not c.is_deleting]

    def dependencies(self, helm_op: CachedHelmOp, cluster: Key) -> list[CachedAddonRelease]:
        """Return the AddonReleases on a cluster that the HelmOp's `dependsOn` may mean."""
        names = [each.name for each in helm_op.spec.depends_on] if helm_op.spec else []
        if not all(names):
            return self.releases_on(cluster)
        terms = (("of and on", Key(cluster.namespace, name), cluster) for name in names)
        return _indexed(self.releases, terms)

    def helm_op_watches(self) -> list[Watch[Any]]:
        own = self.helm_ops

        def of_group(old: CachedClusterGroup | None, new: CachedClusterGroup | None) -> list[Key]:
            namespace, name = _key(old, new)
            if not is_edit(old, new):
                return []
            if any(each.spec is None for each in filter(None, (old, new))):
                return _keys(own.store.in_namespace(namespace))
            terms = (namespace, indexing.READS_GROUP, name), (namespace, indexing.READS_ANY_GROUP)
            return _keys(_indexed(own, terms))

        def of_cluster(old: Cluster | None, new: Cluster | None) -> list[Key]:
            key, terms = _key(old, new), set[indexing.IndexKey]()
            for cluster in filter(None, (old, new)):
                terms.update(indexing.of_cluster(cluster))
                for group in self._groups_near(cluster):
                    terms.add((key.namespace, indexing.GROUP, group.key.name))
            return [*_keys(_indexed(own, terms)), *(r.helm_op for r in self.releases_on(key))]

        def of_class(old: ClusterClass | None, new: ClusterClass | None) -> list[Key]:
            """Its labels are those of a group, which only a selector of groups reads."""
            return _keys(_indexed(own, [(_key(old, new).namespace, indexing.READS_ANY_GROUP)]))

        return [
            Watch(own, lambda old, new: [_key(old, new)] if is_edit(old, new) else []),
            Watch(self.groups, of_group),
            Watch(self.clusters, of_cluster, self._burst),
            Watch(self.classes, of_class, self._burst),
            Watch(self.releases, lambda *each: [r.helm_op for r in each if r], self._burst),
            self.predecessor.handover(own),
        ]

    def group_watches(self) -> list[Watch[Any]]:
        def of_cluster(*versions: Cluster | None) -> list[Key]:
            return [g.key for each in filter(None, versions) for g in self._groups_near(each)]

        def of_release(*versions: CachedAddonRelease | None) -> list[Key]:
            keys = {each.cluster for each in filter(None, versions)}
            return of_cluster(*map(self.clusters.store.get, keys))

        return [
            edits(self.groups),
            Watch(self.clusters, of_cluster, self._burst),
            Watch(self.releases, of_release, self._burst),
            self.predecessor.handover(self.groups),
        ]

    def release_watches(self) -> list[Watch[Any]]:
        def of_helm_op(old: CachedHelmOp | None, new: CachedHelmOp | None) -> list[Key]:
            return [r.key for r in self.releases_of(_key(old, new))] if is_edit(old, new) else []

        def of_cluster(old: Cluster | None, new: Cluster | None) -> list[Key]:
            return [release.key for release in self.releases_on(_key(old, new))]

        def waiting_beside(
            old: CachedAddonRelease | None, new: CachedAddonRelease | None
        ) -> list[Key]:
            """Return those that may wait for this dependency, or for its release's name."""
            if (changed := new or old) is None or (old and new and old.state == new.state):
                return []
            namespace, name = changed.helm_op
            needing = (namespace, indexing.DEPENDS_ON, name), (namespace, indexing.DEPENDS_ON_ANY)
            terms = [
                *(("of and on", h.key, changed.cluster) for h in _indexed(self.helm_ops, needing)),
                *(term for each in filter(None, (old, new)) for term in indexing.places(each)),
            ]
            others = (r for r in _indexed(self.releases, terms) if r.key != changed.key)
            return [other.key for other in others if other.own_state[0] != "Ready"]

        return [
            Watch(self.releases, lambda old, new: [_key(old, new)] if is_edit(old, new) else []),
            Watch(self.releases, waiting_beside),
            Watch(self.helm_ops, of_helm_op),
            Watch(self.clusters, of_cluster),
            self.predecessor.handover(self.releases),
        ]

    def _groups_near(self, cluster: Cluster) -> list[CachedClusterGroup]:
        """Return every ClusterGroup that has this member, and perhaps others."""
        return _indexed(self.groups, indexing.of_cluster(cluster))


def _key(old: Any, new: Any) -> Key:
    key: Key = (new or old).key
    return key


def _keys(objects: Iterable[T]) -> list[Key]:
    return [obj.key for obj in objects]


def _indexed(informer: Informer[T], terms: Iterable[Hashable]) -> list[T]:
    """Return the objects that have any of these index values, in the order of their keys."""
    found = {obj.key: obj for term in terms for obj in informer.store.indexed(term)}
    return [found[key] for key in sorted(found)]
