"""Reports on the add-ons of a ClusterGroup's members."""

from functools import partial

from ebbtide.reconcilers.addons import summary
from ebbtide.reconcilers.addons.caches import Caches
from ebbtide.reconcilers.addons.objects import Group
from ebbtide.reconcilers.addons.status import ClusterGroupStatus, GroupDisplay
from ebbtide.reconcilers.addons.summary import MOST_LISTED
from ebbtide.reconcilers.framework.api.conditions import Finding
from ebbtide.reconcilers.framework.reconcile.context import LONGEST_POLL, Visit
from ebbtide.reconcilers.framework.reconcile.outcomes import Blocked, Waiting
from ebbtide.reconcilers.framework.runtime.controller import Context, Requeue
from ebbtide.watchers.resources import Key

PROCESSED = "Processed"


class GroupReconciler:
    def __init__(self, context: Context, caches: Caches) -> None:
        self._context, self._caches = context, caches

    async def reconcile(self, key: Key) -> Requeue | None:
        if (group := self._caches.groups.store.get(key)) is None:
            return None
        visit = Visit(self._context, self._caches.groups, group, group.status)
        if later := await visit.hold_off(self._caches.predecessor):
            return later
        return await visit.run(partial(self._work, visit))

    async def _work(self, visit: Visit[Group, ClusterGroupStatus]) -> str:
        group, caches = visit.obj, self._caches
        reason = "InvalidSpec" if group.problem else PROCESSED
        visit.state(Finding(PROCESSED, not group.problem, reason, group.problem))
        if group.problem:
            raise Blocked(reason, group.problem)
        if blindness := caches.blindness:
            raise Blocked(
                "ClustersUnknown", f"Nothing is counted while {blindness}.", after=LONGEST_POLL
            )
        members = caches.members(group)
        releases = [r for c in members for r in caches.releases_on(c.key) if not r.spec.uninstall]
        behind = sorted({each.cluster.name for each in releases if each.state[0] != "Ready"})
        totals, state = summary.summary(releases), summary.worst(releases)
        names = f" ({','.join(behind[:MOST_LISTED])})" if behind else ""
        visit.note(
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
            raise Waiting(state, summary.message(releases))
        return ""
