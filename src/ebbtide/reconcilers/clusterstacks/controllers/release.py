"""Applies a ClusterStackRelease's class once its images are there, and removes it again."""

from contextlib import suppress

from ebbtide.reconcilers.clusterstacks.api.objects import CachedRelease, Cluster
from ebbtide.reconcilers.clusterstacks.api.stack_models import (
    AppliedObject,
    ClusterStackReleaseSpec,
    ClusterStackReleaseStatus,
)
from ebbtide.reconcilers.clusterstacks.api.status import ONGOING
from ebbtide.reconcilers.clusterstacks.classes import applying as classes
from ebbtide.reconcilers.clusterstacks.classes.applying import ClassApplier, NotApplied
from ebbtide.reconcilers.clusterstacks.controllers.base import ClusterStackBaseReconciler
from ebbtide.reconcilers.clusterstacks.controllers.caches import StackCaches
from ebbtide.reconcilers.clusterstacks.reconcile import owners
from ebbtide.reconcilers.clusterstacks.reconcile.context import (
    ClusterStackContext,
    waiting_for,
)
from ebbtide.reconcilers.clusterstacks.reconcile.references import follow
from ebbtide.reconcilers.clusterstacks.releases import retention
from ebbtide.reconcilers.clusterstacks.releases.assets import Assets, BadRelease
from ebbtide.reconcilers.clusterstacks.releases.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.releases.retention import (
    APPLIED,
    DOWNLOADED,
    PROVIDER_READY,
    SYNCED,
)
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Transient
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.watchers.errors import ApiError, Forbidden

NOT_SYNCED = "not-synced"
_FAILED = "FailedToApplyObjects"

Visit = ClusterStackContext[ClusterStackReleaseSpec, ClusterStackReleaseStatus]


class ClusterStackReleaseReconciler(
    ClusterStackBaseReconciler[ClusterStackReleaseSpec, ClusterStackReleaseStatus]
):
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
        self._classes = ClassApplier(manager.client)

    async def work(self, ctx: Visit) -> str:
        if not ctx.obj.is_deleting:
            await ctx.add_finalizer()
            return await self._converge(ctx)
        if users := await self._users(ctx.obj):
            with suppress(NotReady):  # Its Clusters still need their class repaired.
                await self._converge(ctx)
            names = listing(sorted(str(cluster.key) for cluster in users), separator=", ")
            raise Progressing("InUse", f"It goes once no Cluster has its class: {names}.")
        await self._remove(ctx, ctx.status.resources)
        await ctx.remove_finalizer()
        return ""

    async def _converge(self, ctx: Visit) -> str:
        unready = await self._provider(ctx)
        assets = await self.assets(ctx, DOWNLOADED, with_chart=True)
        ctx.note(kubernetes_version=assets.kubernetes_version)
        with ctx.continue_on_error(), ctx.condition(PROVIDER_READY):
            if unready:
                raise unready
        # A class that has been handed out is repaired, whatever has become of its image.
        if not ctx.status.resources:
            ctx.raise_deferred_error()
        with ctx.condition(APPLIED):
            name = await self._apply(ctx, assets)
        return f"Clusters can use the class {name} with Kubernetes {assets.kubernetes_version}."

    async def _provider(self, ctx: Visit) -> NotReady | None:
        """Owns it at once, so that it goes with a release that never could be downloaded."""
        ref, informer = ctx.spec.provider_ref, self._caches.provider_releases
        provider = follow(ref, ctx.obj.key.namespace, informer) if ref else None
        for former in owners.owned_by(informer, ctx.obj):
            if ref is None or former.key.name != ref.name:
                await owners.let_go(self.manager.client, informer, ctx.obj, former)
        if ref is None:
            return None
        if provider is None:
            return Progressing(ONGOING, f"There is no {ref.kind} {ref.name} yet.")
        if not provider.owners and not ctx.obj.is_deleting:
            with ctx.writing():
                await owners.keep(informer, ctx.obj, provider.key.name, None, controller=True)
        return None if provider.is_ready else waiting_for(provider)

    async def _apply(self, ctx: Visit, assets: Assets) -> str:
        """Returns the name of the ClusterClass."""
        release = ctx.release_name
        try:
            objects = await classes.render(self._helm, assets.chart, release, ctx.obj.key.namespace)
        except BadRelease as error:
            raise ctx.lacking(_FAILED, f"The release {release} is refused: {error}.") from None
        known = {each.identity: each for each in ctx.status.resources}
        wanted = [classes.entry(obj, status=NOT_SYNCED) for obj in objects]
        if new := [each for each in wanted if each.identity not in known]:
            ctx.note(resources=[*known.values(), *new])
            await ctx.patch_status()  # No object may outrun the record that gets it deleted.

        results = []
        for obj, each in zip(objects, wanted, strict=True):
            was_synced = known.pop(each.identity, each).status == SYNCED
            try:
                await self._classes.apply(obj, may_take=was_synced or ctx.obj.adopts)
                results.append(classes.entry(obj, status=SYNCED))
            except NotApplied as error:
                results.append(classes.entry(obj, status=NOT_SYNCED, error=str(error)[:1000]))
        ctx.note(resources=[*known.values(), *results])
        if failed := [f"{each.kind} {each.name}: {each.error}" for each in results if each.error]:
            raise ctx.lacking(_FAILED, f"{listing(failed, limit=2)}.")
        await self._remove(ctx, list(known.values()))
        ctx.note(resources=results)
        return results[-1].name

    async def _remove(self, ctx: Visit, resources: list[AppliedObject]) -> None:
        """The ClusterClass first, so that it never names a template that is gone."""
        if not resources:
            return
        namespace = ctx.obj.key.namespace
        try:
            shared = await self._shared(ctx.obj, resources)
        except ApiError as error:
            message = f"Cannot tell which objects other releases have: {error}"
            raise Transient("FailedToDeleteObjects", message) from None
        for each in sorted(resources, key=lambda each: each.kind != "ClusterClass"):
            try:
                if each not in shared:
                    await self._classes.remove(each, namespace)
            except ApiError as error:
                message = f"Cannot delete the {each.kind} {each.name}: {error}"
                raise Transient("FailedToDeleteObjects", message) from None

    async def _shared(
        self, release: CachedRelease, resources: list[AppliedObject]
    ) -> list[AppliedObject]:
        """Return those of the resources that another release still needs, by the API server."""
        ours = {each.identity for each in resources}
        sharing = [
            other
            for other in await live.objects(
                self.manager.client, self.informer, release.key.namespace
            )
            if other.key != release.key
            if any(each.identity in ours for each in other.status.resources)
        ]
        clusters = await self._live_clusters() if any(r.is_deleting for r in sharing) else []
        staying = (r for r in sharing if not r.is_deleting or retention.users(r, clusters))
        theirs = {each.identity for other in staying for each in other.status.resources}
        return [each for each in resources if each.identity in theirs]

    async def _users(self, release: CachedRelease) -> list[Cluster]:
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
            raise Transient("FailedToDeleteObjects", message) from None

    async def _live_clusters(self) -> list[Cluster]:
        return await live.objects(self.manager.client, self._caches.clusters)
