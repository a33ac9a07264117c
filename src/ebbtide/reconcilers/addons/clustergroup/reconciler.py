"""This module reports on the add-ons of a ClusterGroup's members."""

from ebbtide.reconcilers.addons.api.objects import CachedClusterGroup
from ebbtide.reconcilers.addons.api.status import GroupDisplay
from ebbtide.reconcilers.addons.cache.caches import AddonCaches
from ebbtide.reconcilers.addons.reporting import summary
from ebbtide.reconcilers.addons.reporting.summary import MOST_LISTED
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.reconcile.context import LONGEST_POLL, ReconcileContext
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.reconcilers.framework.reconcile.reconciler import ObjectReconciler
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext

PROCESSED = "Processed"


class ClusterGroupReconciler(ObjectReconciler[ReconcileContext[CachedClusterGroup]]):
    """This reconciler counts a group's members and sums up their AddonReleases in its status."""

    def __init__(self, manager: ManagerContext, caches: AddonCaches) -> None:
        super().__init__(
            manager, caches.groups, poll_period=LONGEST_POLL, predecessor=caches.predecessor
        )
        self._caches = caches

    async def apply(self, ctx: ReconcileContext[CachedClusterGroup]) -> str:
        group, status, caches = ctx.obj, ctx.status, self._caches
        reason = "InvalidSpec" if group.problem else PROCESSED
        ctx.set_condition(ConditionUpdate(PROCESSED, not group.problem, reason, group.problem))
        if group.problem:
            raise Stalled(reason, group.problem)
        if cause := caches.cache_not_synced:
            message = f"Nothing is counted while {cause}."
            raise Stalled("ClustersUnknown", message, after=ctx.slow_poll)

        members = caches.members(group)
        releases = [r for c in members for r in caches.releases_on(c.key) if not r.spec.uninstall]
        unready = sorted({each.cluster.name for each in releases if each.state[0] != "Ready"})
        state = summary.worst_state(releases)
        status.cluster_count = len(members)
        status.non_ready_cluster_count = len(unready)
        status.non_ready_clusters = unready[:MOST_LISTED]
        status.summary = summary.summary(releases)
        status.resource_counts = summary.counts(releases)
        names = f" ({','.join(status.non_ready_clusters)})" if unready else ""
        status.display = GroupDisplay(
            ready_clusters=f"{len(members) - len(unready)}/{len(members)}{names}",
            ready_bundles=f"{status.summary.ready}/{len(releases)}",
            state=state,
        )
        if state:
            raise Progressing(state, summary.message(releases))
        return ""
