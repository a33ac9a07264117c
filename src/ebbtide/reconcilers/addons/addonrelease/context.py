"""This module holds the state of one reconcile of an AddonRelease, and fills in its status."""

from ebbtide.reconcilers.addons.api.clusters import Cluster
from ebbtide.reconcilers.addons.api.objects import CachedAddonRelease, CachedHelmOp
from ebbtide.reconcilers.framework.api.conditions import READY, find_condition
from ebbtide.reconcilers.framework.reconcile.context import ReconcileContext, ReconcilerOptions
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled
from ebbtide.reconcilers.helm.health.report import ReleaseHealth

#: The status lists at most this many objects, and this many that are unready or modified.
MOST_OBJECTS = 500
MOST_FAULTS = 50

#: Fleet calls these ErrApplied, although they may end without anybody's help.
_FAILURES = ("ClusterUnavailable", "CredentialsNotFound", "ReferenceNotFound")


class AddonReleaseContext(ReconcileContext[CachedAddonRelease]):
    def __init__(
        self,
        options: ReconcilerOptions,
        obj: CachedAddonRelease,
        helm_op: CachedHelmOp,
        cluster: Cluster,
    ) -> None:
        super().__init__(options, obj)
        self.helm_op = helm_op
        self.cluster = cluster

    @property
    def unready_seconds(self) -> float:
        """Return for how long Ready has not been True."""
        ready = find_condition(self.status.conditions, READY)
        if ready is None or ready.status == "True":
            return 0
        return (self.now - ready.last_transition_time).total_seconds()

    def set_health(self, health: ReleaseHealth, blocker: Progressing | None) -> None:
        """Put the health of the release into the status. `blocker` says why an upgrade waits."""
        status = self.status
        if blocker and blocker.reason != "Paused":
            status.state = "WaitApplied"  # The rollout counts this state as unavailable.
        elif health.unready:
            status.state = "NotReady"
        elif blocker:
            status.state = "OutOfSync"
        else:
            status.state = "Modified" if health.modified else "Ready"
        status.message = f"cluster {self.obj.cluster.name}: {blocker.message}" if blocker else ""
        status.assignment = self.obj.assignment
        status.objects = health.objects[:MOST_OBJECTS]
        status.unready = health.unready[:MOST_FAULTS]
        status.modified = health.modified[:MOST_FAULTS]

    def set_not_applied(self, outcome: NotReady) -> None:
        """Put an outcome into the status, and give it the cluster's name and a time to retry."""
        has_failed = isinstance(outcome, Stalled) or outcome.reason in _FAILURES
        wait = self.slow_poll if has_failed else self.poll(self.unready_seconds)
        outcome.message = f"cluster {self.obj.cluster.name}: {outcome.message}"
        outcome.after = outcome.after or wait
        status = self.status
        status.state = "ErrApplied" if has_failed else "WaitApplied"
        status.message = outcome.message
        status.assignment = self.obj.assignment
        status.unready, status.modified = [], []

    def set_removed(self) -> None:
        """Say in the status that there is no release any more."""
        status = self.status
        status.state = "Removed"
        status.message = status.assignment = ""
        status.release = status.revision = None
        status.objects, status.unready, status.modified = [], [], []
