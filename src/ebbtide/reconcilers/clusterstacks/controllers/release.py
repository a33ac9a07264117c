"""This module reconciles ClusterStackReleases: it applies and deletes their ClusterClasses."""

from contextlib import suppress

from ebbtide.reconcilers.clusterstacks.api.objects import CachedRelease, ClusterSummary
from ebbtide.reconcilers.clusterstacks.api.stack_models import AppliedObject
from ebbtide.reconcilers.clusterstacks.api.status import ADDONS_AVAILABLE, ADDONS_OFF, ONGOING
from ebbtide.reconcilers.clusterstacks.classes.applying import ClassApplier, NotApplied
from ebbtide.reconcilers.clusterstacks.classes.rendering import render, status_entry
from ebbtide.reconcilers.clusterstacks.controllers.base import ClusterStackBaseReconciler
from ebbtide.reconcilers.clusterstacks.controllers.caches import StackCaches
from ebbtide.reconcilers.clusterstacks.reconcile import owners
from ebbtide.reconcilers.clusterstacks.reconcile.context import ClusterStackContext
from ebbtide.reconcilers.clusterstacks.reconcile.references import resolve_provider_ref
from ebbtide.reconcilers.clusterstacks.releases import retention
from ebbtide.reconcilers.clusterstacks.releases.assets import Assets, BadRelease
from ebbtide.reconcilers.clusterstacks.releases.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.releases.retention import (
    APPLIED,
    DOWNLOADED,
    NOT_SYNCED,
    PROVIDER_READY,
    SYNCED,
)
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Transient
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.watchers.errors import ApiError, Forbidden
from ebbtide.watchers.informer import CacheState

_NOT_APPLIED = "FailedToApplyObjects"
_NOT_DELETED = "FailedToDeleteObjects"
_SWITCHED_OFF = "the operator runs without --cluster-addons (clusterstacks.clusterAddons)"

_Context = ClusterStackContext[CachedRelease]


class ClusterStackReleaseReconciler(ClusterStackBaseReconciler[_Context]):
    """This applies a release's class chart once its images are in Glance, and repairs it."""

    finalizer = "clusterstackrelease.clusterstack.x-k8s.io"

    def __init__(
        self,
        manager: ManagerContext,
        settings: ClusterStackSettings,
        caches: StackCaches,
        downloads: Downloads,
    ) -> None:
        super().__init__(manager, settings, caches.releases, caches.predecessor, downloads)
        self._caches = caches
        self._helm = Helm.of(manager, settings)
        self._applier = ClassApplier(manager.client)

    async def apply(self, ctx: _Context) -> str:
        await ctx.add_finalizer()
        return await self._ensure_class(ctx)

    async def cleanup(self, ctx: _Context) -> None:
        """Delete the release's objects, once no Cluster has its class."""
        if users := await self._users(ctx.obj):
            with suppress(NotReady):  # Its Clusters still need their class to be repaired.
                await self._ensure_class(ctx)
            names = listing(sorted(str(cluster.key) for cluster in users), separator=", ")
            message = f"The release is deleted once these Clusters stop using its class: {names}."
            raise Progressing("InUse", message)
        await self._remove(ctx, ctx.status.resources)

    async def _ensure_class(self, ctx: _Context) -> str:
        """Apply the class if its images are ready or it has been applied before."""
        unready = await self._link_provider(ctx)
        assets = await self.read_assets(ctx, DOWNLOADED, with_chart=True)
        ctx.status.kubernetes_version = assets.kubernetes_version
        with ctx.continue_on_error(), ctx.condition(PROVIDER_READY):
            if unready:
                raise unready
        # Clusters may use a class that has been applied, so it is repaired even without its image.
        if not ctx.status.resources:
            ctx.raise_deferred_error()
        with ctx.condition(APPLIED):
            name = await self._apply_chart(ctx, assets)
        message = f"Clusters can use the class {name} with Kubernetes {assets.kubernetes_version}."
        return message + await self._check_addons(ctx, assets)

    async def _check_addons(self, ctx: _Context, assets: Assets) -> str:
        """Report whether Clusters get the add-ons, and return a sentence for Ready if not."""
        addons = self._caches.addons
        if assets.addon_version is None:
            ctx.remove_condition(ADDONS_AVAILABLE)
            return ""
        if addons and addons.cache_state is CacheState.FILLED:
            with self.reading(ctx, ctx.release_name, ADDONS_AVAILABLE):
                await self.downloads.addons(ctx.release_name, ctx.obj.reconcile_at)
            return ""
        why = addons.describe() if addons else _SWITCHED_OFF
        message = f"Its add-ons, such as the CNI, are not installed, because {why}."
        ctx.set_condition(ConditionUpdate(ADDONS_AVAILABLE, False, ADDONS_OFF, message))
        return f" {message}"

    async def _link_provider(self, ctx: _Context) -> NotReady | None:
        """Own the provider's release, and return the outcome for it unless it is ready.

        This is done first, so that it is deleted with a release that could never be downloaded.
        """
        ref, informer = ctx.spec.provider_ref, self._caches.provider_releases
        provider = resolve_provider_ref(ref, ctx.obj.key.namespace, informer) if ref else None
        for former in owners.children_of(informer, ctx.obj):
            if ref is None or former.key.name != ref.name:
                await owners.disown(self.manager.client, informer, ctx.obj, former)
        if ref is None:
            return None
        if provider is None:
            return Progressing(ONGOING, f"There is no {ref.kind} {ref.name} yet.")
        if not provider.owner_references and not ctx.obj.is_deleting:
            with owners.writing_children():
                await owners.ensure_child(
                    informer, ctx.obj, provider.key.name, None, controller=True
                )
        return None if provider.is_ready else owners.waiting_for(provider)

    async def _apply_chart(self, ctx: _Context, assets: Assets) -> str:
        """Apply the chart's objects, delete those that it has lost, and return the class's name."""
        release = ctx.release_name
        try:
            objects = await render(self._helm, assets.chart, release, ctx.obj.key.namespace)
        except BadRelease as error:
            raise ctx.stalled(_NOT_APPLIED, f"The release {release} is refused: {error}.") from None
        known = {each.identity: each for each in ctx.status.resources}
        wanted = [status_entry(obj, status=NOT_SYNCED) for obj in objects]
        if new := [each for each in wanted if each.identity not in known]:
            # An object is recorded before it is created, so that a crash cannot leave it behind.
            ctx.status.resources = [*known.values(), *new]
            await ctx.patch_status()

        results = []
        for obj, each in zip(objects, wanted, strict=True):
            was_synced = known.pop(each.identity, each).status == SYNCED
            try:
                await self._applier.apply(obj, may_adopt=was_synced or ctx.obj.adopts)
                results.append(status_entry(obj, status=SYNCED))
            except NotApplied as error:
                results.append(status_entry(obj, status=NOT_SYNCED, error=str(error)[:1000]))
        ctx.status.resources = [*known.values(), *results]
        if failed := [f"{each.kind} {each.name}: {each.error}" for each in results if each.error]:
            raise ctx.stalled(_NOT_APPLIED, f"{listing(failed, limit=2)}.")
        await self._remove(ctx, list(known.values()))
        ctx.status.resources = results
        return results[-1].name

    async def _remove(self, ctx: _Context, resources: list[AppliedObject]) -> None:
        """Delete these objects, except those that another release still needs."""
        if not resources:
            return
        namespace = ctx.obj.key.namespace
        try:
            shared = await self._shared(ctx.obj, resources)
        except ApiError as error:
            message = f"Cannot tell which objects other releases have: {error}"
            raise Transient(_NOT_DELETED, message) from None
        # The ClusterClass goes first, so that it never names a template that is gone.
        for each in sorted(resources, key=lambda each: each.kind != "ClusterClass"):
            try:
                if each not in shared:
                    await self._applier.remove(each, namespace)
            except ApiError as error:
                message = f"Cannot delete the {each.kind} {each.name}: {error}"
                raise Transient(_NOT_DELETED, message) from None

    async def _shared(
        self, release: CachedRelease, resources: list[AppliedObject]
    ) -> list[AppliedObject]:
        """Ask the API server which of these objects another release still needs."""
        ours = {each.identity for each in resources}
        releases = await live.objects(self.manager.client, self.informer, release.key.namespace)
        sharing = [
            other
            for other in releases
            if other.key != release.key
            if any(each.identity in ours for each in other.status.resources)
        ]
        clusters = await self._live_clusters() if any(r.is_deleting for r in sharing) else []
        staying = (r for r in sharing if not r.is_deleting or retention.users(r, clusters))
        theirs = {each.identity for other in staying for each in other.status.resources}
        return [each for each in resources if each.identity in theirs]

    async def _users(self, release: CachedRelease) -> list[ClusterSummary]:
        """Return the Clusters that use the release. If none is cached, ask the API server."""
        informer = self._caches.clusters
        cached = informer.store.indexed(release.key.namespace)
        if informer.cache_state.is_known and (users := retention.users(release, cached)):
            return users
        try:
            return retention.users(release, await self._live_clusters())
        except Forbidden:
            raise
        except ApiError as error:
            message = f"Cannot tell whether a Cluster has its class: {error}"
            raise Transient(_NOT_DELETED, message) from None

    async def _live_clusters(self) -> list[ClusterSummary]:
        return await live.objects(self.manager.client, self._caches.clusters)
