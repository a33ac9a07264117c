"""This module reports a Cluster whose version of Kubernetes does not fit its class."""

from ebbtide.reconcilers.clusterstacks.api.objects import ClusterSummary
from ebbtide.reconcilers.clusterstacks.clusteraddons.context import AddonContext
from ebbtide.reconcilers.clusterstacks.releases.addons import Addons
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate, find_condition
from ebbtide.reconcilers.framework.reconcile.context import REPORTER
from ebbtide.reconcilers.framework.runtime.events import Event, EventRecorder

VERSION_MATCHES = "KubernetesVersionMatches"


def mismatch(cluster: ClusterSummary, addons: Addons) -> str:
    """Return a message if a Cluster asks for another Kubernetes than its release is for."""
    asked, released = cluster.version, addons.kubernetes_version
    if asked.removeprefix("v") == released.removeprefix("v"):
        return ""
    return (
        f"The Cluster {cluster.key.name} asks for Kubernetes {asked}, but its class is for "
        f"{released}. Set spec.topology.version to {released}, or choose another class."
    )


def check_version(
    events: EventRecorder, ctx: AddonContext, cluster: ClusterSummary, addons: Addons
) -> None:
    """Set the condition, and record a new mismatch on both the ClusterAddon and the Cluster."""
    message = mismatch(cluster, addons)
    reason = "KubernetesVersionMismatch" if message else ""
    before = find_condition(ctx.obj.status.conditions, VERSION_MATCHES)
    ctx.set_condition(ConditionUpdate(VERSION_MATCHES, not message, reason, message))
    if message and (before is None or before.message != message):
        for obj in ctx.obj, cluster:
            events.emit(obj, Event(reason, "Reconcile", message, warning=True), reporter=REPORTER)
