"""Reconciles an AddonRelease: decides whether its cluster may be contacted, and reports."""

import asyncio
import base64
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from math import inf

from ebbtide.reconcilers.addons.addonrelease import dependencies
from ebbtide.reconcilers.addons.addonrelease.deployer import AddonReleaseContext, Deployer
from ebbtide.reconcilers.addons.addonrelease.lock import HelmLock
from ebbtide.reconcilers.addons.api.addonrelease import ADDON_RELEASES
from ebbtide.reconcilers.addons.api.objects import CachedAddonRelease, CachedHelmOp, Cluster
from ebbtide.reconcilers.addons.cache.caches import AddonCaches
from ebbtide.reconcilers.addons.helmop import assignments
from ebbtide.reconcilers.addons.reporting.summary import MOST_NAMED
from ebbtide.reconcilers.addons.settings import AddonSettings
from ebbtide.reconcilers.clients.workload import BadKubeconfig, Kubeconfig
from ebbtide.reconcilers.framework.api.conditions import READY, find_condition
from ebbtide.reconcilers.framework.formats.wording import counted, listing
from ebbtide.reconcilers.framework.reconcile.children import SECRETS
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.framework.runtime.concurrency import WORKERS, ConcurrencyLimit
from ebbtide.reconcilers.framework.runtime.controller import Requeue
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.helm.charts.store import ChartStore
from ebbtide.reconcilers.helm.health.report import ReleaseHealth
from ebbtide.reconcilers.helm.program import Helm, HelmError
from ebbtide.reconcilers.helm.releases.cluster import WorkloadCache, WorkloadCluster
from ebbtide.reconcilers.helm.releases.commands import PHASES, HelmCommand
from ebbtide.reconcilers.helm.releases.queue import MOST_QUEUED_WORKERS, HelmQueue
from ebbtide.reconcilers.helm.releases.redaction import redact
from ebbtide.watchers.backoff import Backoff, jittered
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import (
    ApiError,
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    NotServed,
    Unauthorized,
)
from ebbtide.watchers.resources import Key

#: Workers that may wait at once for a cluster that did not answer last time.
PROBES_FOR_A_CLUSTER = 2
MOST_OBJECTS = 500
MOST_FAULTS = 50
LONGEST_BACKOFF = 600.0

_FAILURES = ("ClusterUnavailable", "CredentialsNotFound", "ReferenceNotFound")


@dataclass
class _Attempts:
    """Each run of Helm makes a revision, so one that did not help is not repeated at once."""

    aim: tuple[object, ...]
    count: int = 0
    not_before: float = 0
    error: str = ""


class AddonReleaseReconciler:
    def __init__(
        self,
        manager: ManagerContext,
        settings: AddonSettings,
        caches: AddonCaches,
        charts: ChartStore,
    ) -> None:
        self._manager, self._settings, self._caches, self._charts = (
            manager,
            settings,
            caches,
            charts,
        )
        self._helm = Helm.of(manager, settings)
        self._memory = WorkloadCache()
        self._queue = HelmQueue(settings.helm_concurrency, settings.helm_waiting_limit)
        self._lock = HelmLock(caches.releases, manager.shard)
        self._probing = ConcurrencyLimit(PROBES_FOR_A_CLUSTER)
        self._backoff = Backoff(settings.addons_poll_period, LONGEST_BACKOFF)
        self._attempts: dict[Key, _Attempts] = {}
        #: Its groups are the Helm releases, each with its cluster's UID.
        self._per_release = ConcurrencyLimit(1)
        self.limits = [self._queue, self._per_release, self._probing]
        #: Whatever Helm does, some are left to look at releases.
        self.workers = WORKERS + MOST_QUEUED_WORKERS + self._queue.most_processes

    def forget(self, key: Key) -> None:
        self._attempts.pop(key, None)
        self._lock.forget(key)

    async def reconcile(self, key: Key) -> Requeue | None:
        caches = self._caches
        if (release := caches.releases.store.get(key)) is None:
            self.forget(key)
            return None
        helm_op = caches.helm_ops.store.get(release.helm_op)
        cluster = caches.clusters.store.get(release.cluster)
        # Whatever ends one of these states wakes this object, or removes it.
        if not (helm_op and cluster and assignments.is_for(release, cluster)):
            return None
        # A cache that may no longer be watched would not show that the Cluster has been paused.
        if helm_op.is_paused or release.is_removed or not caches.clusters.cache_state.is_known:
            return None
        if lease := caches.predecessor.live_lease():
            return Requeue(after=lease.remaining())
        if cluster.is_paused and not release.spec.uninstall:
            return None
        ctx = AddonReleaseContext(self._manager, caches.releases, release, release.status)
        ctx.poll_period = self._settings.addons_poll_period
        ctx.requeue_after(jittered(self._settings.addons_resync_period, 0.1))
        work = partial(self._work, ctx, helm_op, cluster)
        return await ctx.run(work, note=partial(_note_verdict, ctx))

    async def _work(self, ctx: AddonReleaseContext, helm_op: CachedHelmOp, cluster: Cluster) -> str:
        spec = ctx.obj.spec
        try:
            await self._lock.check_free(ctx.obj)
            if spec.uninstall:
                return await self._remove(ctx, helm_op, cluster)
            if spec.deployment and cluster.is_initialized:
                async with self._deployer(ctx, helm_op, cluster) as deployer:
                    health, is_held = await deployer.deploy(spec.deployment)
                self._note(ctx, health, deployer.blocker if is_held else None)
        except NotReady as verdict:
            _note_verdict(ctx, verdict)
            raise
        if withheld := spec.withheld:
            kind = Stalled if withheld.state == "ErrApplied" else Progressing
            raise kind(withheld.state, withheld.message)
        status = ctx.status
        if status.state != "Ready":
            faults = [*map(str, status.unready), *map(str, status.modified), status.message]
            ctx.raise_deferred_error()
            after = ctx.poll(_age(ctx)) if status.state == "NotReady" else None
            message = listing(list(filter(None, faults)), limit=MOST_NAMED)
            raise Progressing(status.state or "Pending", message, after=after)
        objects = counted(len(status.objects), "object")
        return f"Revision {status.revision} of {status.release} is ready, with {objects}."

    def _note(
        self, ctx: AddonReleaseContext, health: ReleaseHealth, hold: Progressing | None
    ) -> None:
        states = {"NotReady": health.unready, "OutOfSync": hold, "Modified": health.modified}
        state = next((state for state, applies in states.items() if applies), "Ready")
        message = f"cluster {ctx.obj.cluster.name}: {hold.message}" if hold else ""
        if hold and hold.reason != "Paused":  # So that the rollout counts it as unavailable.
            state = "WaitApplied"
        if not (health.modified or hold):
            self._settle(ctx.obj.key)
        ctx.note(
            state=state,
            message=message,
            assignment=ctx.obj.assignment,
            objects=health.objects[:MOST_OBJECTS],
            unready=health.unready[:MOST_FAULTS],
            modified=health.modified[:MOST_FAULTS],
        )

    def _settle(self, key: Key) -> None:
        """Not while the backoff lasts: a controller that undoes each correction would reset it."""
        attempts = self._attempts.get(key)
        if attempts and asyncio.get_running_loop().time() >= attempts.not_before:
            self.forget(key)

    async def _remove(
        self, ctx: AddonReleaseContext, helm_op: CachedHelmOp, cluster: Cluster
    ) -> str:
        spec = ctx.obj.spec
        if place := ctx.status.release:
            if cluster.is_paused:
                raise Progressing("ClusterPaused", "it is paused")
            last = spec.deployment
            is_confined = last is not None and last.confined and last.release == place
            async with self._deployer(ctx, helm_op, cluster) as deployer:
                await deployer.remove(place, with_namespace=spec.delete_namespace and is_confined)
        ctx.note(state="Removed", message="", release=None, revision=None, assignment="")
        ctx.note(objects=[], unready=[], modified=[])
        return "There is nothing left to uninstall."

    @asynccontextmanager
    async def _deployer(
        self, ctx: AddonReleaseContext, helm_op: CachedHelmOp, cluster: Cluster
    ) -> AsyncIterator[Deployer]:
        kubeconfig = await self._kubeconfig(cluster)
        with self._alone(ctx, cluster), _in_plain_words(cluster, self._manager.client):
            async with kubeconfig.connected() as client:
                ready = find_condition(ctx.status.conditions, READY)
                if ready and ready.reason == "ClusterUnavailable":
                    with self._probing.slot(cluster.uid, ctx.obj.key):
                        await client.version()
                yield Deployer(
                    ctx=ctx,
                    workload=WorkloadCluster(client, cluster.uid, self._memory),
                    management=self._manager.client,
                    charts=self._charts,
                    run=partial(self._run, ctx, helm_op, cluster),
                    locked=partial(self._lock.held, ctx.obj.key),
                    exists=self._exists,
                    blocker=self._hold(helm_op, ctx.obj),
                )

    async def _exists(self, key: Key) -> bool:
        cached = self._caches.releases.store.get(key)
        return bool(cached or await live.find(self._manager.client, ADDON_RELEASES, key))

    @contextmanager
    def _alone(self, ctx: AddonReleaseContext, cluster: Cluster) -> Iterator[None]:
        """Two HelmOps may name one release, and neither may have marked it yet."""
        deployment = ctx.obj.spec.deployment
        places = ctx.status.release, deployment.release if deployment else None
        with ExitStack() as slots:
            for place in dict.fromkeys(filter(None, places)):
                slots.enter_context(self._per_release.slot((cluster.uid, place), ctx.obj.key))
            yield

    def _hold(self, helm_op: CachedHelmOp, release: CachedAddonRelease) -> Progressing | None:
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

    async def _kubeconfig(self, cluster: Cluster) -> Kubeconfig:
        """Never cached, as its token may last only minutes."""
        key, settings = Key(cluster.key.namespace, f"{cluster.key.name}-kubeconfig"), self._settings
        try:
            data = (await self._manager.client.get(SECRETS, key)).get("data", {})["value"]
        except (NotFound, KeyError):
            message = f"there is no Secret {key.name} with the key value"
            raise Progressing("CredentialsNotFound", message) from None
        with _in_plain_words(cluster, self._manager.client):
            return Kubeconfig.read(
                base64.b64decode(data),
                also_allowed=settings.allow_kubeconfig_keys,
                hosts=settings.workload_hosts,
            )

    async def _run(
        self,
        ctx: AddonReleaseContext,
        helm_op: CachedHelmOp,
        cluster: Cluster,
        operation: HelmCommand,
        aim: str,
        secrets: Collection[str],
    ) -> None:
        obj, now = ctx.obj, asyncio.get_running_loop().time
        attempts = self._attempts.get(obj.key)
        if attempts is None or attempts.aim != (obj.uid, aim, obj.reconcile_at):
            attempts = self._attempts[obj.key] = _Attempts((obj.uid, aim, obj.reconcile_at))
        if (wait := attempts.not_before - now()) > 0:
            ctx.requeue_after(wait)
            raise HelmError(attempts.error or "it has just been done, and was undone again")

        turn = self._queue.turn(obj.key, cluster.key, will_wait=operation.will_wait)
        try:
            async with turn as on_idle:
                kubeconfig = await self._kubeconfig(
                    cluster
                )  # The turn may have been long in coming.
                self._check_unchanged(ctx, helm_op, cluster)
                async with self._lock.held(obj.key):
                    await self._helm.run(
                        operation.name,
                        *operation.arguments,
                        files={**operation.files, "kubeconfig": kubeconfig.as_text()},
                        timeout=PHASES * operation.timeout + 60,
                        redact=partial(redact, secrets),
                        on_idle=on_idle,
                    )
            attempts.error = ""
        except HelmError as error:
            attempts.error = str(error)
        self._lock.check_shard(obj.key)  # Whatever follows is its new shard's to do.
        attempts.count += 1
        attempts.not_before = now() + (wait := self._backoff.delay(attempts.count))
        if attempts.error:
            ctx.requeue_after(wait)
            raise HelmError(attempts.error)

    def _check_unchanged(
        self, ctx: AddonReleaseContext, helm_op: CachedHelmOp, cluster: Cluster
    ) -> None:
        if self._manager.stopping.is_set():
            raise Conflict("the operator is stopping")
        ctx.check_unchanged()
        owner = self._caches.helm_ops.store.get(helm_op.key)
        latest = self._caches.clusters.store.get(cluster.key)
        if not (latest and assignments.is_for(ctx.obj, latest)) or latest.is_paused:
            raise Conflict(f"{cluster} has changed")
        if owner is None or owner.is_paused or owner.is_frozen != helm_op.is_frozen:
            raise Conflict(f"{helm_op} has changed")


def _note_verdict(ctx: AddonReleaseContext, verdict: NotReady) -> NotReady:
    has_failed = isinstance(verdict, Stalled) or verdict.reason in _FAILURES
    verdict.message = f"cluster {ctx.obj.cluster.name}: {verdict.message}"
    verdict.after = verdict.after or ctx.poll(inf if has_failed else _age(ctx))
    state = "ErrApplied" if has_failed else "WaitApplied"
    ctx.note(state=state, message=verdict.message, assignment=ctx.obj.assignment)
    ctx.note(unready=[], modified=[])
    return verdict


def _age(ctx: AddonReleaseContext) -> float:
    """Of its unreadiness."""
    ready = find_condition(ctx.status.conditions, READY)
    is_old = ready and ready.status != "True"
    return (ctx.now - ready.last_transition_time).total_seconds() if ready and is_old else 0


@contextmanager
def _in_plain_words(cluster: Cluster, home: Client) -> Iterator[None]:
    """What goes wrong at `home` is not the workload cluster's fault, and passes through."""
    kubeconfig = f"the kubeconfig in the Secret {cluster.key.name}-kubeconfig"
    try:
        yield
    except BadKubeconfig as error:
        raise Stalled("InvalidCredentials", f"{kubeconfig} {error}") from None
    except ApiError as error:
        if error.client is home or isinstance(error, Conflict):
            raise
        if isinstance(error, Unauthorized):
            raise Stalled("InvalidCredentials", f"it does not accept {kubeconfig}") from None
        if isinstance(error, Forbidden | Invalid | NotFound | NotServed):
            raise Stalled("RequestRefused", str(error)) from None
        raise Progressing("ClusterUnavailable", str(error)) from None
