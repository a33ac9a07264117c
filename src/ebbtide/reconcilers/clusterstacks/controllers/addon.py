"""This module reconciles ClusterAddons: it finds a Cluster's release, and orders the steps."""

from functools import partial

from ebbtide.reconcilers.clients import clusterapi
from ebbtide.reconcilers.clusterstacks.api.addon_models import FINALIZER
from ebbtide.reconcilers.clusterstacks.api.inventory import INVENTORY
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.api.objects import CachedAddon, ClusterSummary
from ebbtide.reconcilers.clusterstacks.api.status import (
    ONGOING,
)
from ebbtide.reconcilers.clusterstacks.clusteraddons import health, values
from ebbtide.reconcilers.clusterstacks.clusteraddons.connection import Connections
from ebbtide.reconcilers.clusterstacks.clusteraddons.context import (
    CHART_FOUND,
    CONFIG_VALID,
    DELETED,
    EVALUATED,
    TEMPLATED,
    AddonContext,
)
from ebbtide.reconcilers.clusterstacks.clusteraddons.health import Health
from ebbtide.reconcilers.clusterstacks.clusteraddons.hold import UpgradeHold
from ebbtide.reconcilers.clusterstacks.clusteraddons.installer import Installer
from ebbtide.reconcilers.clusterstacks.clusteraddons.rendering import RenderCache, Renderer
from ebbtide.reconcilers.clusterstacks.clusteraddons.takeover import take_over, take_over_listed
from ebbtide.reconcilers.clusterstacks.clusteraddons.versions import check_version
from ebbtide.reconcilers.clusterstacks.clusteraddons.workload import Workload
from ebbtide.reconcilers.clusterstacks.controllers.base import ClusterStackBaseReconciler
from ebbtide.reconcilers.clusterstacks.controllers.caches import AddonCaches
from ebbtide.reconcilers.clusterstacks.releases.addons import Addons, BadStages, MissingChart
from ebbtide.reconcilers.clusterstacks.releases.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.releases.retention import APPLIED, DOWNLOADED
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate, find_condition
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.watchers.errors import ApiError, Conflict
from ebbtide.watchers.resources import Key

#: Each error of a release's add-on files has this condition and reason.
_REFUSALS: dict[type[Exception], tuple[str, str]] = {
    BadStages: (CONFIG_VALID, "ParsingClusterAddonConfigFailed"),
    MissingChart: (CHART_FOUND, "HelmChartMissing"),
}
#: These conditions are removed if they are False, because the step that failed may not run again.
_OF_EARLIER_FAILURES = (TEMPLATED, EVALUATED, DELETED)


class ClusterAddonReconciler(ClusterStackBaseReconciler[AddonContext]):
    """This keeps one workload cluster's add-ons at those of its Cluster's class."""

    finalizer = FINALIZER

    def __init__(
        self,
        manager: ManagerContext,
        settings: ClusterStackSettings,
        caches: AddonCaches,
        downloads: Downloads,
    ) -> None:
        super().__init__(manager, settings, caches.addons, caches.stacks.predecessor, downloads)
        self.connections = Connections(manager.client, settings)
        self._caches = caches.stacks
        self._helm = Helm.of(manager, settings)
        self._hold = UpgradeHold(
            manager.client, caches.stacks.clusters, is_enabled=settings.hold_upgrades
        )
        self._rendered: dict[Key, RenderCache] = {}

    def new_context(self, obj: CachedAddon) -> AddonContext:
        return AddonContext(self.options, obj)

    def forget(self, key: Key) -> None:
        self.connections.forget(key)
        self._rendered.pop(key, None)

    async def apply(self, ctx: AddonContext) -> str:
        cluster = self._cluster(ctx)
        try:
            addons = await self._read_addons(ctx, cluster)
        except NotReady:
            await self._hold.reconcile(ctx, cluster, None)
            raise
        if addons is None:
            await self._hold.remove(ctx, cluster)
            for condition in ctx.status.conditions:  # They describe the class that it had before.
                ctx.remove_condition(condition.type)
            return "The Cluster's class has no add-ons, so its workload cluster is left alone."
        if not ctx.obj.is_deleting:
            await ctx.add_finalizer()
        # The end of an upgrade edits the spec, which brings another reconcile that ends the hold.
        await self._hold.reconcile(ctx, cluster, addons)
        check_version(self.manager.events, ctx, cluster, addons)
        async with self.connections.connected(ctx, cluster) as workload:
            found = await self._sync(ctx, cluster, addons, workload)
        return health.report(ctx, addons, found)

    async def cleanup(self, ctx: AddonContext) -> None:
        """Keep the inventory for as long as the Cluster has add-ons. Nothing is uninstalled."""
        if ctx.obj.spec is None:
            return
        client, clusters = self.manager.client, self._caches.clusters
        for cluster in await live.objects(client, clusters, *ctx.obj.cluster):
            if cluster.is_deleting or ctx.obj.is_of_earlier_cluster(cluster):
                return
            if self._caches.release_of(cluster) is None:
                await self._hold.remove(ctx, cluster)
                return
            message = await self.apply(ctx)
            raise Progressing("InUse", f"The ClusterAddon is deleted with its Cluster. {message}")

    def _cluster(self, ctx: AddonContext) -> ClusterSummary:
        """Return the Cluster, or raise `NotReady` if nothing may be done to it now."""
        name, clusters = ctx.spec.cluster_ref.name, self._caches.clusters
        if clusterapi.PAUSED in ctx.obj.annotations:
            message = f"Nothing is changed until the annotation {clusterapi.PAUSED} is removed."
            raise Stalled("Paused", message)
        if not clusters.cache_state.is_known:
            raise Progressing("ClusterNotFound", f"Nothing is changed while {clusters.describe()}.")
        cluster = clusters.store.get(ctx.obj.cluster)
        if cluster is None or ctx.obj.is_of_earlier_cluster(cluster):
            raise Progressing("ClusterNotFound", f"Its Cluster {name} does not exist.")
        if cluster.is_deleting:
            raise Progressing("Deleting", f"The Cluster {name} is being deleted.")
        if cluster.is_paused:
            raise Progressing(
                "ClusterPaused", f"Nothing is changed while the Cluster {name} is paused."
            )
        return cluster

    async def _read_addons(self, ctx: AddonContext, cluster: ClusterSummary) -> Addons | None:
        """Return the add-ons of the Cluster's class, or None if it has none."""
        if found := self._caches.release_of(cluster):
            release = ReleaseName.parse(found.key.name)
            return await self._read(ctx, release) if release else None
        if (key := cluster.cluster_class) and (release := ReleaseName.parse(key.name)):
            message = f"There is no ClusterStackRelease {release} in the namespace {key.namespace}."
            raise Progressing(ONGOING, message)
        return None

    async def _read(self, ctx: AddonContext, release: ReleaseName) -> Addons | None:
        with self.reading(ctx, release, DOWNLOADED):
            try:
                addons = await self.downloads.addons(release, ctx.obj.reconcile_at)
            except (BadStages, MissingChart) as error:
                type_, reason = _REFUSALS[type(error)]
                with ctx.condition(type_):
                    raise ctx.stalled(
                        reason, f"The release {release} is refused: {error}."
                    ) from None
        for type_, _ in _REFUSALS.values():
            ctx.set_condition(ConditionUpdate(type_, True, "", ""))
        return addons

    async def _sync(
        self, ctx: AddonContext, cluster: ClusterSummary, addons: Addons, workload: Workload
    ) -> Health:
        """Bring the add-ons up to date, and return how their objects are."""
        cache = self._rendered.setdefault(ctx.key, RenderCache())
        renderer = Renderer(self._helm, addons, partial(self._read_context, cluster), cache)
        if ctx.spec.cluster_stack and INVENTORY not in ctx.obj.annotations:
            await self._take_over(ctx, cluster, renderer, workload)
        for type_ in _OF_EARLIER_FAILURES:
            if (
                earlier := find_condition(ctx.status.conditions, type_)
            ) and earlier.status != "True":
                ctx.remove_condition(type_)
        installer = Installer(ctx, workload, renderer)
        try:
            await installer.sync()
            await ctx.save(
                clusterRef=ctx.obj.raw_spec["clusterRef"] | {"uid": cluster.uid},
                clusterStack=cluster.cluster_class and cluster.cluster_class.name,
                version=addons.version,
                hook=None,
            )
            ctx.set_condition(ConditionUpdate(APPLIED, True, "", ""))
            found = await health.examine(workload, ctx.inventory, addons)
            if ctx.obj.reconcile_at not in (None, ctx.inventory.reconcile_at):
                await installer.repair(found.drifted_stages)
                found = (
                    await health.examine(workload, ctx.inventory, addons) if found.drift else found
                )
        except (NotReady, ApiError) as error:
            if not isinstance(error, Conflict):
                await ctx.save()
            raise
        finally:
            ctx.show_progress(addons.hooks)
        del self._rendered[ctx.key]
        return found

    async def _take_over(
        self, ctx: AddonContext, cluster: ClusterSummary, renderer: Renderer, workload: Workload
    ) -> None:
        """Fill the inventory from the release that the spec says was last applied."""
        last = ctx.spec.cluster_stack or ""
        release = ReleaseName.parse(last)
        if release == renderer.addons.release or (
            cluster.cluster_class and last == cluster.cluster_class.name
        ):
            with ctx.condition(TEMPLATED):
                await take_over(ctx, workload, renderer)
        elif release:
            try:
                if addons := await self._read(ctx, release):
                    read = partial(self._read_context, cluster)
                    earlier = Renderer(self._helm, addons, read, RenderCache())
                    await take_over(ctx, workload, earlier)
            except Stalled as outcome:
                # The upgrade goes on, as nobody can mend a release that is gone or out of date.
                message = (
                    f"Objects that only {last} installed may never be pruned. {outcome.message}"
                )
                ctx.record_event("EarlierReleaseUnknown", message, warning=True)
        await take_over_listed(ctx, workload)
        ctx.inventory.reconcile_at = ctx.obj.reconcile_at
        await ctx.save()
        ctx.remove_condition("HookServerReady")  # Ebbtide has no hook server.
        objects = counted(len(ctx.inventory.objects), "object")
        ctx.record_event("TakenOver", f"Took over {objects} of {last}, and changed none.")

    async def _read_context(self, cluster: ClusterSummary) -> values.TemplateContext:
        context = await values.read_context(self.manager.client, cluster.key)
        if clusterapi.class_of(context.objects["Cluster"]) != cluster.cluster_class:
            raise Conflict(f"{cluster} has changed")  # Its variables may be for the new class.
        return context
