"""Reports on the add-ons of a ClusterGroup's members."""

from functools import partial

from ebbtide.reconcilers.addons.api.objects import CachedClusterGroup
from ebbtide.reconcilers.addons.api.status import ClusterGroupStatus, GroupDisplay
from ebbtide.reconcilers.addons.cache.caches import AddonCaches
from ebbtide.reconcilers.addons.reporting import summary
from ebbtide.reconcilers.addons.reporting.summary import MOST_LISTED
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.reconcile.legacy import LONGEST_POLL, Visit
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.reconcilers.framework.runtime.controller import Requeue
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.resources import Key

PROCESSED = "Processed"


class ClusterGroupReconciler:
    def __init__(self, manager: ManagerContext, caches: AddonCaches) -> None:
        self._manager, self._caches = manager, caches

    async def reconcile(self, key: Key) -> Requeue | None:
        if (group := self._caches.groups.store.get(key)) is None:
            return None
        ctx = Visit(self._manager, self._caches.groups, group, group.status)
        if later := await ctx.hold_off(self._caches.predecessor):
            return later
        return await ctx.run(partial(self._work, ctx))

    async def _work(self, ctx: Visit[CachedClusterGroup, ClusterGroupStatus]) -> str:
        group, caches = ctx.obj, self._caches
        reason = "InvalidSpec" if group.problem else PROCESSED
        ctx.set_condition(ConditionUpdate(PROCESSED, not group.problem, reason, group.problem))
        if group.problem:
            raise Stalled(reason, group.problem)
        if cache_not_synced := caches.cache_not_synced:
            raise Stalled(
                "ClustersUnknown",
                f"Nothing is counted while {cache_not_synced}.",
                after=LONGEST_POLL,
            )
        members = caches.members(group)
        releases = [r for c in members for r in caches.releases_on(c.key) if not r.spec.uninstall]
        behind = sorted({each.cluster.name for each in releases if each.state[0] != "Ready"})
        totals, state = summary.summary(releases), summary.worst(releases)
        names = f" ({','.join(behind[:MOST_LISTED])})" if behind else ""
        ctx.note(
            cluster_count=len(members),
            non_ready_cluster_count=len(behind),
            non_ready_clusters=behind[:MOST_LISTED],
            summary=totals,
            resource_counts=summary.counts(releases),
            display=GroupDisplay(
                ready_clusters=f"{len(members) - len(behind)}/{len(members)}{names}",
                ready_bundles=f"{totals.ready}/{len(releases)}",
                state=state,
            ),
        )
        if state:
            raise Progressing(state, summary.message(releases))
        return ""
