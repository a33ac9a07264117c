"""The area's informers, and which objects each change concerns."""

from typing import Any

from ebbtide.reconcilers.addons import targets
from ebbtide.reconcilers.addons.models import GROUPS, HELMOPS
from ebbtide.reconcilers.addons.objects import Cluster, ClusterClass, Group, HelmOp, Release
from ebbtide.reconcilers.addons.release_models import RELEASES
from ebbtide.reconcilers.addons.targets import Candidate
from ebbtide.reconcilers.core import clusterapi
from ebbtide.reconcilers.core.contract import Context, Watch, edits
from ebbtide.reconcilers.core.objects import is_edit
from ebbtide.reconcilers.core.predecessor import Predecessor
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key

FLEET_LEASE = "fleet-helmops-leader-election-shard"


class Caches:
    def __init__(self, context: Context, poll_period: float) -> None:
        # So that a wave of installs costs a few writes of their HelmOp's status, not one for each.
        self._burst = poll_period / 2
        self.helm_ops = context.informer(HELMOPS, HelmOp.trim)
        self.groups = context.informer(GROUPS, Group.trim)
        self.releases = context.informer(
            RELEASES, Release.trim, index=lambda r: [("of", r.helm_op), ("on", r.cluster)]
        )
        self.clusters = context.informer(clusterapi.CLUSTERS, Cluster.trim, optional=True)
        self.classes = context.informer(clusterapi.CLASSES, ClusterClass.trim, optional=True)
        self.predecessor = Predecessor(context, name="Fleet", lease=FLEET_LEASE)

    @property
    def blindness(self) -> str:
        """Why an empty cache does not mean that there are no clusters."""
        for each in self.clusters, self.classes:
            if not each.cache_state.is_known:
                return each.describe()
        return ""

    def releases_of(self, helm_op: Key) -> list[Release]:
        return sorted(self.releases.store.indexed(("of", helm_op)), key=lambda r: r.cluster)

    def releases_on(self, cluster: Key) -> list[Release]:
        return sorted(self.releases.store.indexed(("on", cluster)), key=lambda r: r.helm_op)

    def live_clusters(self, namespace: str) -> list[Cluster]:
        clusters = self.clusters.store.in_namespace(namespace)
        return sorted((each for each in clusters if not each.is_deleting), key=lambda c: c.key)

    def candidates(self, namespace: str) -> list[Candidate]:
        groups = self.groups.store.in_namespace(namespace)
        found = []
        for cluster in self.live_clusters(namespace):
            known = self.classes.store.get(key) if (key := cluster.cluster_class) else None
            found.append(targets.candidate(cluster, groups, known.labels if known else {}))
        return found

    def helm_op_watches(self) -> list[Watch[Any]]:
        own = self.helm_ops
        return [
            Watch(own, lambda old, new: [_key(old, new)] if is_edit(old, new) else []),
            Watch(self.groups, lambda old, new: _nearby(own, old, new) * is_edit(old, new)),
            Watch(self.clusters, lambda old, new: _nearby(own, old, new), self._burst),
            Watch(self.classes, lambda old, new: _nearby(own, old, new), self._burst),
            Watch(self.releases, lambda *each: [r.helm_op for r in each if r], self._burst),
            self.predecessor.handover(own),
        ]

    def group_watches(self) -> list[Watch[Any]]:
        own = self.groups
        return [
            edits(own),
            Watch(self.clusters, lambda old, new: _nearby(own, old, new), self._burst),
            Watch(self.releases, lambda old, new: _nearby(own, old, new), self._burst),
            self.predecessor.handover(own),
        ]

    def release_watches(self) -> list[Watch[Any]]:
        def of_helm_op(old: HelmOp | None, new: HelmOp | None) -> list[Key]:
            return [r.key for r in self.releases_of(_key(old, new))] if is_edit(old, new) else []

        def of_cluster(old: Cluster | None, new: Cluster | None) -> list[Key]:
            return [release.key for release in self.releases_on(_key(old, new))]

        def waiting_beside(old: Release | None, new: Release | None) -> list[Key]:
            """For a dependency, or for a release's name to become free."""
            if (changed := new or old) is None or (old and new and old.state == new.state):
                return []
            others = (r for r in self.releases_on(changed.cluster) if r.key != changed.key)
            return [other.key for other in others if other.own_state[0] != "Ready"]

        return [
            Watch(self.releases, lambda old, new: [_key(old, new)] if is_edit(old, new) else []),
            Watch(self.releases, waiting_beside),
            Watch(self.helm_ops, of_helm_op),
            Watch(self.clusters, of_cluster),
            self.predecessor.handover(self.releases),
        ]


def _key(old: Any, new: Any) -> Key:
    key: Key = (new or old).key
    return key


def _nearby(own: Informer[Any], old: Any, new: Any) -> list[Key]:
    return [obj.key for obj in own.store.in_namespace(_key(old, new).namespace)]
