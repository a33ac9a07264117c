"""This module decides whether an AddonRelease's cluster may be contacted, and connects to it."""

from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager

from ebbtide.reconcilers.addons.addonrelease import dependencies
from ebbtide.reconcilers.addons.addonrelease.context import AddonReleaseContext
from ebbtide.reconcilers.addons.addonrelease.deployer import Deployer
from ebbtide.reconcilers.addons.addonrelease.runner import HelmRunner
from ebbtide.reconcilers.addons.api.addonrelease import ADDON_RELEASES, HelmReleaseSpec
from ebbtide.reconcilers.addons.api.objects import CachedAddonRelease, CachedHelmOp
from ebbtide.reconcilers.addons.cache.caches import AddonCaches
from ebbtide.reconcilers.addons.reporting.summary import MOST_NAMED
from ebbtide.reconcilers.addons.settings import AddonSettings
from ebbtide.reconcilers.framework.api.conditions import READY, find_condition
from ebbtide.reconcilers.framework.formats.wording import counted, listing
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled
from ebbtide.reconcilers.framework.reconcile.reconciler import ObjectReconciler
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.framework.runtime.concurrency import WORKERS, ConcurrencyLimit
from ebbtide.reconcilers.framework.runtime.controller import Requeue
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.helm.charts.store import ChartStore
from ebbtide.reconcilers.helm.releases.cluster import WorkloadCache, WorkloadCluster
from ebbtide.reconcilers.helm.releases.connection import (
    read_kubeconfig,
    translate_workload_errors,
)
from ebbtide.reconcilers.helm.releases.queue import MOST_QUEUED_WORKERS
from ebbtide.watchers.errors import Conflict
from ebbtide.watchers.resources import Key

#: At most this many workers wait for a cluster that did not answer last time.
PROBES_FOR_A_CLUSTER = 2


class AddonReleaseReconciler(ObjectReconciler[AddonReleaseContext]):
    """This reconciler installs, checks or uninstalls one release on one cluster.

    It has no finalizer, because deleting an AddonRelease uninstalls nothing.
    """

    def __init__(
        self,
        manager: ManagerContext,
        settings: AddonSettings,
        caches: AddonCaches,
        charts: ChartStore,
    ) -> None:
        super().__init__(
            manager,
            caches.releases,
            poll_period=settings.addons_poll_period,
            resync_period=settings.addons_resync_period,
        )
        self._settings, self._caches, self._charts = settings, caches, charts
        self._runner = HelmRunner(manager, settings, caches)
        self._workload_cache = WorkloadCache()
        self._probing = ConcurrencyLimit(PROBES_FOR_A_CLUSTER)
        #: Each group of this limit is a cluster's UID and a Helm release on that cluster.
        self._per_release = ConcurrencyLimit(1)
        self.limits = [self._runner.queue, self._per_release, self._probing]
        #: However many workers run Helm or wait for it, `WORKERS` are left to check releases.
        self.workers = WORKERS + MOST_QUEUED_WORKERS + self._runner.queue.most_processes

    async def reconcile_object(self, obj: CachedAddonRelease) -> Requeue | None:
        """Reconcile an AddonRelease, unless its HelmOp, its Cluster or Fleet forbids that.

        Nothing is reported then. Whatever ends such a state enqueues the object, or deletes it.
        """
        caches = self._caches
        helm_op = caches.helm_ops.store.get(obj.helm_op)
        cluster = caches.clusters.store.get(obj.cluster)
        if not (helm_op and cluster and obj.is_for(cluster)):
            return None
        # A cache that may no longer be watched would not show that the Cluster has been paused.
        if helm_op.is_paused or obj.is_removed or not caches.clusters.cache_state.is_known:
            return None
        if lease := caches.predecessor.live_lease():
            return Requeue(after=lease.remaining())
        if cluster.is_paused and not obj.spec.uninstall:
            return None
        return await super().reconcile_object(obj)

    def new_context(self, obj: CachedAddonRelease) -> AddonReleaseContext:
        helm_op = self._caches.helm_ops.store.get(obj.helm_op)
        cluster = self._caches.clusters.store.get(obj.cluster)
        if helm_op is None or cluster is None:
            raise Conflict(f"{obj} has lost its HelmOp or its Cluster")
        return AddonReleaseContext(self.options, obj, helm_op, cluster)

    async def apply(self, ctx: AddonReleaseContext) -> str:
        spec = ctx.obj.spec
        try:
            await self._runner.lock.check_free(ctx.obj)
            if spec.uninstall:
                await self._uninstall(ctx)
                return "There is nothing left to uninstall."
            if spec.deployment and ctx.cluster.is_initialized:
                await self._deploy(ctx, spec.deployment)
        except NotReady as outcome:
            ctx.set_not_applied(outcome)
            raise
        if withheld := spec.withheld:
            type_ = Stalled if withheld.state == "ErrApplied" else Progressing
            raise type_(withheld.state, withheld.message)
        status = ctx.status
        if status.state != "Ready":
            ctx.raise_deferred_error()
            faults = [*map(str, status.unready), *map(str, status.modified), status.message]
            after = ctx.poll(ctx.unready_seconds) if status.state == "NotReady" else None
            message = listing(list(filter(None, faults)), limit=MOST_NAMED)
            raise Progressing(status.state or "Pending", message, after=after)
        objects = counted(len(status.objects), "object")
        return f"Revision {status.revision} of {status.release} is ready, with {objects}."

    def forget(self, key: Key) -> None:
        self._runner.forget(key)

    def on_unexpected_error(self, ctx: AddonReleaseContext, outcome: Stalled) -> NotReady:
        ctx.set_not_applied(outcome)
        return outcome

    async def _deploy(self, ctx: AddonReleaseContext, wanted: HelmReleaseSpec) -> None:
        async with self._deployer(ctx) as deployer:
            health, is_blocked = await deployer.deploy(wanted)
        ctx.set_health(health, deployer.blocker if is_blocked else None)
        if not (health.modified or is_blocked):
            self._runner.reset_backoff(ctx.obj.key)

    async def _uninstall(self, ctx: AddonReleaseContext) -> None:
        if release := ctx.status.release:
            if ctx.cluster.is_paused:
                raise Progressing("ClusterPaused", "it is paused")
            last = ctx.obj.spec.deployment
            is_confined = last is not None and last.confined and last.release == release
            with_namespace = ctx.obj.spec.delete_namespace and is_confined
            async with self._deployer(ctx) as deployer:
                await deployer.remove(release, with_namespace=with_namespace)
        ctx.set_removed()

    @asynccontextmanager
    async def _deployer(self, ctx: AddonReleaseContext) -> AsyncIterator[Deployer]:
        """Connect to the workload cluster for the block, and raise its errors as outcomes."""
        cluster, management = ctx.cluster, self.manager.client
        kubeconfig = await read_kubeconfig(management, self._settings, cluster.key)
        with self._exclusively(ctx), translate_workload_errors(management, cluster.key):
            async with kubeconfig.connected() as client:
                ready = find_condition(ctx.status.conditions, READY)
                if ready and ready.reason == "ClusterUnavailable":
                    with self._probing.slot(cluster.uid, ctx.obj.key):
                        await client.version()
                yield Deployer(
                    ctx=ctx,
                    workload=WorkloadCluster(client, cluster.uid, self._workload_cache),
                    management=management,
                    charts=self._charts,
                    runner=self._runner,
                    exists=self._exists,
                    blocker=self._blocker(ctx.helm_op, ctx.obj),
                )

    async def _exists(self, key: Key) -> bool:
        cached = self._caches.releases.store.get(key)
        return bool(cached or await live.find(self.manager.client, ADDON_RELEASES, key))

    @contextmanager
    def _exclusively(self, ctx: AddonReleaseContext) -> Iterator[None]:
        """Keep other reconciles off the object's Helm releases during the block."""
        # Two HelmOps may name one release, and neither may have labelled it yet.
        wanted = ctx.obj.spec.deployment
        releases = ctx.status.release, wanted.release if wanted else None
        with ExitStack() as slots:
            for release in dict.fromkeys(filter(None, releases)):
                slots.enter_context(self._per_release.slot((ctx.cluster.uid, release), ctx.obj.key))
            yield

    def _blocker(self, helm_op: CachedHelmOp, release: CachedAddonRelease) -> Progressing | None:
        """Return why nothing may be installed or upgraded now, or None if it may."""
        if helm_op.is_frozen:
            return Progressing("Paused", "the HelmOp is paused, invalid or being deleted")
        neighbours = [
            (other, each)
            for each in self._caches.dependencies(helm_op, release.cluster)
            if each.key != release.key and not each.spec.uninstall
            if each.spec.cluster.uid == release.spec.cluster.uid
            if (other := self._caches.helm_ops.store.get(each.helm_op))
        ]
        if names := dependencies.unmet(helm_op, neighbours):
            message = f"dependent bundle(s) are not ready: [{' '.join(names)}]"
            return Progressing("DependenciesNotReady", message)
        return None
