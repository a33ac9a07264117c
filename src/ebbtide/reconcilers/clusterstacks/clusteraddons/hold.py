"""This module keeps Cluster API from upgrading a control plane before its add-ons.

The annotation has to be on the Cluster at rest, because Cluster API reads a new version at once.
It is removed when the add-ons of the class have been applied, and put back once the control plane
has the new version. Cluster API ignores it for the rest of that upgrade.
"""

from ebbtide.reconcilers.clusterstacks.api.addon_models import ClusterAddonSpec
from ebbtide.reconcilers.clusterstacks.api.objects import UPGRADE_HOLD, ClusterSummary
from ebbtide.reconcilers.clusterstacks.clusteraddons.context import AddonContext
from ebbtide.reconcilers.clusterstacks.clusteraddons.values import read_reference
from ebbtide.reconcilers.clusterstacks.releases.addons import Addons
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Forbidden, NotFound, NotServed
from ebbtide.watchers.informer import Informer

UPGRADE_HELD = "UpgradeHeld"


def obstacle(cluster: ClusterSummary, spec: ClusterAddonSpec, addons: Addons | None) -> str:
    """Return what an upgrade of the Cluster waits for, or nothing if it may begin."""
    if (
        cluster.cluster_class is None
        or spec.cluster_stack != cluster.cluster_class.name
        or spec.hook
    ):
        return "the add-ons of its class"
    # Somebody who edits the version first and the class second would otherwise pass the hold.
    if addons and _minor(addons.kubernetes_version) != _minor(cluster.version):
        return "a class for that minor version"
    return ""


def _minor(version: str) -> list[str]:
    return version.removeprefix("v").split(".")[:2]


class UpgradeHold:
    """This sets and removes the annotation. If it is not enabled, it only removes it."""

    def __init__(
        self, client: Client, clusters: Informer[ClusterSummary], *, is_enabled: bool
    ) -> None:
        self._client, self._clusters, self._is_enabled = client, clusters, is_enabled

    async def reconcile(
        self, ctx: AddonContext, cluster: ClusterSummary, addons: Addons | None
    ) -> None:
        """Hold the Cluster, unless it waits for an upgrade that its add-ons are ready for."""
        if not self._is_enabled:
            await self.remove(ctx, cluster)
            return
        try:
            running = await self._running_version(cluster)
        except Forbidden as error:
            # A hold that nothing could ever end would block all upgrades.
            await self.remove(ctx, cluster)
            message = f"No upgrade is held, because the control plane cannot be read: {error}"
            ctx.set_condition(ConditionUpdate(UPGRADE_HELD, False, "RequestRefused", message))
            return
        is_waiting = running not in (None, cluster.version)
        awaited = obstacle(cluster, ctx.spec, addons)
        if is_waiting and not awaited:
            if cluster.has_upgrade_hold:
                ctx.record_event("UpgradeAllowed", f"Cluster API may upgrade to {cluster.version}.")
            await self.remove(ctx, cluster)
            ctx.requeue_after(ctx.slow_poll)  # No watch reports the control plane's new version.
            return
        await self._annotate(cluster, is_held=True)
        ctx.remove_condition(UPGRADE_HELD)
        if is_waiting:
            message = f"The upgrade from {running} to {cluster.version} waits for {awaited}."
            ctx.set_condition(ConditionUpdate(UPGRADE_HELD, True, "AddonsNotApplied", message))

    async def remove(self, ctx: AddonContext, cluster: ClusterSummary) -> None:
        await self._annotate(cluster, is_held=False)
        ctx.remove_condition(UPGRADE_HELD)

    async def _annotate(self, cluster: ClusterSummary, *, is_held: bool) -> None:
        # The patch is tied to the version that was read, so a newer class is never let through.
        if cluster.has_upgrade_hold != is_held:
            annotations = {UPGRADE_HOLD: "true" if is_held else None}
            await self._clusters.patch(cluster, {"metadata": {"annotations": annotations}})

    async def _running_version(self, cluster: ClusterSummary) -> str | None:
        """Return the version in the control plane's spec, or None if there is none yet."""
        if cluster.control_plane is None:
            return None
        try:
            control_plane = await read_reference(self._client, cluster.control_plane)
        except (NotFound, NotServed):
            return None
        return str((control_plane.get("spec") or {}).get("version") or "")
