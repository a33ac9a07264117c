"""This module creates the ClusterAddon of each Cluster whose class comes from a release."""

from ebbtide.reconcilers.clusterstacks.api.addon_models import FINALIZER, addon_key
from ebbtide.reconcilers.clusterstacks.api.objects import CachedAddon, ClusterSummary
from ebbtide.reconcilers.clusterstacks.controllers.caches import AddonCaches
from ebbtide.reconcilers.framework.api.metadata import SHARD
from ebbtide.reconcilers.framework.reconcile.children import owner_reference
from ebbtide.reconcilers.framework.runtime.controller import Requeue
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.informer import CacheState
from ebbtide.watchers.resources import Json, Key

#: A missing CRD of ClusterAddon is looked for again after this many seconds.
CRD_POLL = 10.0


class ClusterReconciler:
    """This creates a Cluster's ClusterAddon, in the shard of the Cluster's release."""

    def __init__(self, manager: ManagerContext, caches: AddonCaches) -> None:
        self._shard, self._caches = manager.shard, caches

    async def reconcile(self, key: Key) -> Requeue | None:
        stacks, addons = self._caches.stacks, self._caches.addons
        cluster = stacks.clusters.store.get(key)
        if cluster is None or cluster.is_deleting or cluster.is_paused:
            return None
        if (release := stacks.release_of(cluster)) is None or release.shard != self._shard:
            return None
        if lease := stacks.predecessor.live_lease():
            return Requeue(after=lease.remaining())
        if addons.cache_state is not CacheState.FILLED:
            return Requeue(after=CRD_POLL)
        if addon := addons.store.get(addon_key(key)):
            await self._adopt(addon, cluster)
        else:
            await addons.create(self._new_addon(cluster))
        return None

    def _new_addon(self, cluster: ClusterSummary) -> Json:
        owner = owner_reference(cluster, controller=False)
        metadata = {
            "ownerReferences": [owner],
            "labels": {SHARD: self._shard},
            "finalizers": [FINALIZER],
        }
        return {
            "metadata": addon_key(cluster.key)._asdict() | metadata,
            "spec": {"clusterRef": owner | {"namespace": cluster.key.namespace}},
        }

    async def _adopt(self, addon: CachedAddon, cluster: ClusterSummary) -> None:
        """Give the shard and the owner to a ClusterAddon that somebody else has created."""
        metadata: Json = {}
        if addon.shard != self._shard:
            metadata["labels"] = {SHARD: self._shard}
        if not addon.owner_keys(cluster.resource):
            owner = owner_reference(cluster, controller=False)
            metadata["ownerReferences"] = [*addon.owner_references, owner]
        if metadata and not (addon.is_paused or addon.is_deleting):
            await self._caches.addons.patch(addon, {"metadata": metadata})
