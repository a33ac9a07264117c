"""Applies a ClusterStackRelease's class once its images are there, and removes it again."""

from contextlib import suppress

from ebbtide.reconcilers.clusterstacks import classes, owners, retention
from ebbtide.reconcilers.clusterstacks.assets import Assets, BadRelease
from ebbtide.reconcilers.clusterstacks.caches import StackCaches
from ebbtide.reconcilers.clusterstacks.classes import Classes, NotApplied
from ebbtide.reconcilers.clusterstacks.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.models import Applied, ReleaseSpec, ReleaseStatus
from ebbtide.reconcilers.clusterstacks.objects import Cluster, StackRelease
from ebbtide.reconcilers.clusterstacks.references import follow
from ebbtide.reconcilers.clusterstacks.retention import APPLIED, DOWNLOADED, PROVIDER_READY, SYNCED
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackFlags
from ebbtide.reconcilers.clusterstacks.status import ONGOING
from ebbtide.reconcilers.clusterstacks.visit import StackReconciler, StackVisit, behind
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import Interrupted, Verdict, Waiting
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.framework.runtime.controller import Context
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.watchers.errors import ApiError, Forbidden

NOT_SYNCED = "not-synced"
_FAILED = "FailedToApplyObjects"

Visit = StackVisit[ReleaseSpec, ReleaseStatus]


class ReleaseReconciler(StackReconciler[ReleaseSpec, ReleaseStatus]):
    finalizer = "clusterstackrelease.clusterstack.x-k8s.io"

    def __init__(
        self, context: Context, flags: ClusterStackFlags, caches: StackCaches, downloads: Downloads
    ) -> None:
        super().__init__(context, flags, caches.releases, caches.predecessor, downloads)
        self._caches = caches
        self._helm = Helm.of(context, flags)
        self._classes = Classes(context.client)

    async def work(self, visit: Visit) -> str:
        if not visit.obj.is_deleting:
            await visit.hold()
            return await self._converge(visit)
        if users := await self._users(visit.obj):
            with suppress(Verdict):  # Its Clusters still need their class repaired.
                await self._converge(visit)
            names = listing(sorted(str(cluster.key) for cluster in users), separator=", ")
            raise Waiting("InUse", f"It goes once no Cluster has its class: {names}.")
        await self._remove(visit, visit.status.resources)
        await visit.release()
        return ""

    async def _converge(self, visit: Visit) -> str:
        unready = await self._provider(visit)
        assets = await self.assets(visit, DOWNLOADED, with_chart=True)
        visit.note(kubernetes_version=assets.kubernetes_version)
        with visit.carrying_on(), visit.judging(PROVIDER_READY):
            if unready:
                raise unready
        # A class that has been handed out is repaired, whatever has become of its image.
        if not visit.status.resources:
            visit.raise_what_was_put_off()
        with visit.judging(APPLIED):
            name = await self._apply(visit, assets)
        return f"Clusters can use the class {name} with Kubernetes {assets.kubernetes_version}."

    async def _provider(self, visit: Visit) -> Verdict | None:
        """Owns it at once, so that it goes with a release that never could be downloaded."""
        ref, informer = visit.spec.provider_ref, self._caches.provider_releases
        provider = follow(ref, visit.obj.key.namespace, informer) if ref else None
        for former in owners.owned_by(informer, visit.obj):
            if ref is None or former.key.name != ref.name:
                await owners.let_go(self.context.client, informer, visit.obj, former)
        if ref is None:
            return None
        if provider is None:
            return Waiting(ONGOING, f"There is no {ref.kind} {ref.name} yet.")
        if not provider.owners and not visit.obj.is_deleting:
            with visit.writing():
                await owners.keep(informer, visit.obj, provider.key.name, None, controller=True)
        return None if provider.is_ready else behind(provider)

    async def _apply(self, visit: Visit, assets: Assets) -> str:
        """Returns the name of the ClusterClass."""
        release = visit.named_after
        try:
            objects = await classes.render(
                self._helm, assets.chart, release, visit.obj.key.namespace
            )
        except BadRelease as error:
            raise visit.lacking(_FAILED, f"The release {release} is refused: {error}.") from None
        known = {each.identity: each for each in visit.status.resources}
        wanted = [classes.entry(obj, status=NOT_SYNCED) for obj in objects]
        if new := [each for each in wanted if each.identity not in known]:
            visit.note(resources=[*known.values(), *new])
            await visit.save()  # No object may outrun the record that gets it deleted.

        results = []
        for obj, each in zip(objects, wanted, strict=True):
            was_synced = known.pop(each.identity, each).status == SYNCED
            try:
                await self._classes.apply(obj, may_take=was_synced or visit.obj.adopts)
                results.append(classes.entry(obj, status=SYNCED))
            except NotApplied as error:
                results.append(classes.entry(obj, status=NOT_SYNCED, error=str(error)[:1000]))
        visit.note(resources=[*known.values(), *results])
        if failed := [f"{each.kind} {each.name}: {each.error}" for each in results if each.error]:
            raise visit.lacking(_FAILED, f"{listing(failed, limit=2)}.")
        await self._remove(visit, list(known.values()))
        visit.note(resources=results)
        return results[-1].name

    async def _remove(self, visit: Visit, resources: list[Applied]) -> None:
        """The ClusterClass first, so that it never names a template that is gone."""
        if not resources:
            return
        namespace = visit.obj.key.namespace
        try:
            shared = await self._shared(visit.obj, resources)
        except ApiError as error:
            message = f"Cannot tell which objects other releases have: {error}"
            raise Interrupted("FailedToDeleteObjects", message) from None
        for each in sorted(resources, key=lambda each: each.kind != "ClusterClass"):
            try:
                if each not in shared:
                    await self._classes.remove(each, namespace)
            except ApiError as error:
                message = f"Cannot delete the {each.kind} {each.name}: {error}"
                raise Interrupted("FailedToDeleteObjects", message) from None

    async def _shared(self, release: StackRelease, resources: list[Applied]) -> list[Applied]:
        """Return those of the resources that another release still needs, by the API server."""
        ours = {each.identity for each in resources}
        sharing = [
            other
            for other in await live.objects(
                self.context.client, self.informer, release.key.namespace
            )
            if other.key != release.key
            if any(each.identity in ours for each in other.status.resources)
        ]
        clusters = await self._live_clusters() if any(r.is_deleting for r in sharing) else []
        staying = (r for r in sharing if not r.is_deleting or retention.users(r, clusters))
        theirs = {each.identity for other in staying for each in other.status.resources}
        return [each for each in resources if each.identity in theirs]

    async def _users(self, release: StackRelease) -> list[Cluster]:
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
            raise Interrupted("FailedToDeleteObjects", message) from None

    async def _live_clusters(self) -> list[Cluster]:
        return await live.objects(self.context.client, self._caches.clusters)
