"""This module fills in a HelmOp's status from its AddonReleases."""

from collections.abc import Sequence

from ebbtide.reconcilers.addons.api.objects import CachedAddonRelease, CachedHelmOp
from ebbtide.reconcilers.addons.api.status import HelmOpDisplay
from ebbtide.reconcilers.addons.reporting import summary
from ebbtide.reconcilers.framework.api.conditions import (
    LONGEST_MESSAGE,
    ConditionUpdate,
)
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.context import ReconcileContext
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled, worst

ACCEPTED = "Accepted"
POLLED = "Polled"
TARGETED = "Targeted"

HelmOpContext = ReconcileContext[CachedHelmOp]


def report(
    ctx: HelmOpContext,
    releases: Sequence[CachedAddonRelease],
    targeted: int,
    problems: Sequence[NotReady],
) -> None:
    """Fill in the status, and raise an outcome if there are problems or unready releases."""
    status, state = ctx.status, summary.worst_state(releases)
    notice = "" if targeted else "No Cluster in this namespace matches the targets."
    if notice and status.desired_ready_clusters != 0:
        ctx.record_event("NoMatch", notice, warning=True)
    reason = "NoMatch" if notice else "Matched"
    ctx.set_condition(ConditionUpdate(TARGETED, not notice, reason, notice))
    status.summary = summary.summary(releases)
    status.ready_clusters = status.summary.ready
    status.desired_ready_clusters = targeted
    status.resource_counts = summary.counts(releases)
    status.per_cluster_resource_counts = {str(r.cluster): summary.counts([r]) for r in releases}
    status.resources = summary.resources(releases)
    status.display = HelmOpDisplay(
        ready_bundle_deployments=f"{status.ready_clusters}/{targeted}", state=state, message=notice
    )
    if state:
        message = summary.message(releases)
        problems = [each for each in problems if each.message not in message]
        problems = [*problems, _outcome_type(releases)(state, message)]
    if problems:
        raise combine(ctx, problems)


def combine(ctx: HelmOpContext, problems: Sequence[NotReady]) -> NotReady:
    """Return the worst problem with the messages of them all, and show that in `display`."""
    for after in filter(None, (each.after for each in problems)):
        ctx.requeue_after(after)
    chief = worst(problems)
    message = "; ".join(each.message for each in problems)[:LONGEST_MESSAGE]
    ctx.status.display.message = message
    ctx.status.display.error = isinstance(chief, Stalled)
    return type(chief)(chief.reason, message)


def uninstalling(releases: Sequence[CachedAddonRelease]) -> list[NotReady]:
    """Return an outcome that names the clusters of these releases, unless there are none."""
    if not releases:
        return []
    names = listing([each.cluster.name for each in releases], limit=10, separator=", ")
    causes = [each.status.message for each in releases if each.is_observed and each.status.message]
    message = ": ".join([f"Uninstalling from {names}", *causes[:1]])
    return [_outcome_type(releases)("Uninstalling", message)]


def _outcome_type(releases: Sequence[CachedAddonRelease]) -> type[NotReady]:
    observed = (each for each in releases if each.is_observed)
    return Stalled if any(each.is_stalled for each in observed) else Progressing
