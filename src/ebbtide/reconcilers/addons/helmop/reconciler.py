"""This module gives an AddonRelease to each cluster that a HelmOp targets."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from weakref import WeakValueDictionary

from ebbtide.reconcilers.addons.api.addonrelease import ADDON_RELEASES, AddonReleaseSpec
from ebbtide.reconcilers.addons.api.helmop import HELM_OPS, HelmOpSpec
from ebbtide.reconcilers.addons.api.objects import CachedAddonRelease, CachedHelmOp
from ebbtide.reconcilers.addons.api.options import AddonOptions
from ebbtide.reconcilers.addons.cache.caches import AddonCaches
from ebbtide.reconcilers.addons.helmop import assignments, confirmation, removals, status, writer
from ebbtide.reconcilers.addons.helmop.assignments import marked_for_uninstall
from ebbtide.reconcilers.addons.helmop.planner import ReleasePlanner
from ebbtide.reconcilers.addons.helmop.status import ACCEPTED, HelmOpContext
from ebbtide.reconcilers.addons.settings import AddonSettings
from ebbtide.reconcilers.addons.targeting.options import options_for
from ebbtide.reconcilers.addons.values.references import ReferenceReader
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled
from ebbtide.reconcilers.framework.reconcile.reconciler import ObjectReconciler
from ebbtide.reconcilers.framework.runtime.concurrency import ConcurrencyLimit
from ebbtide.reconcilers.framework.runtime.controller import Requeue
from ebbtide.reconcilers.framework.runtime.live import UnreadableObject
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.helm.charts.store import ChartStore
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.watchers.errors import ApiError, Conflict, NotFound, NotServed
from ebbtide.watchers.resources import Key

#: A reconcile may wait for a chart or for a template, so no namespace gets every worker.
RECONCILES_FOR_A_NAMESPACE = 8


class HelmOpReconciler(ObjectReconciler[HelmOpContext]):
    """This reconciler keeps an AddonRelease for each targeted cluster, and rolls changes out."""

    finalizer = "fleet.cattle.io/helmop-finalizer"

    def __init__(
        self,
        manager: ManagerContext,
        settings: AddonSettings,
        caches: AddonCaches,
        charts: ChartStore,
    ) -> None:
        super().__init__(
            manager,
            caches.helm_ops,
            poll_period=settings.addons_poll_period,
            resync_period=settings.addons_resync_period,
            predecessor=caches.predecessor,
        )
        self.per_namespace = ConcurrencyLimit(RECONCILES_FOR_A_NAMESPACE)
        self._caches = caches
        self._removal_limit = settings.addons_removal_limit
        self._write = partial(writer.write_release, caches.releases)
        self._delete = partial(writer.delete_release, caches.releases)
        references = ReferenceReader(manager.client, settings.addons_resync_period)
        self._new_planner = partial(ReleasePlanner, charts, Helm.of(manager, settings), references)
        #: Each HelmOp's planner is kept with the HelmOp's UID.
        self._planners: dict[Key, tuple[str, ReleasePlanner]] = {}
        self._rendering_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def reconcile_object(self, obj: CachedHelmOp) -> Requeue | None:
        with self.per_namespace.slot(obj.key.namespace, obj.key):
            return await super().reconcile_object(obj)

    async def apply(self, ctx: HelmOpContext) -> str:
        helm_op, caches = ctx.obj, self._caches
        releases = await self._prune_releases(ctx)
        await ctx.add_finalizer()
        spec = self._valid_spec(ctx)
        groups = caches.groups.store.in_namespace(helm_op.key.namespace)
        candidates = caches.candidates(helm_op)
        plan, problems = await self._planner(helm_op).plan(ctx, spec, candidates, releases)
        ctx.check_unchanged()

        removal = removals.decide(helm_op, plan, releases, groups, self._removal_limit)
        plan = [each._replace(is_blocked=each.cluster_name in removal.blocked) for each in plan]
        assigned = assignments.assign(helm_op.key.name, spec, plan, releases)
        await self._confirm(ctx, removals.uninstalls(plan, releases, assigned, removal.allowed))

        present, refusals = await self._write_assignments(ctx, assigned, releases)
        leaving = [
            await self._write(helm_op, release, marked_for_uninstall(helm_op, release, None))
            for release in removal.allowed
        ]
        problems += [*refusals, *removal.outcomes, *status.uninstalling(leaving)]
        status.report(ctx, present, len(plan), problems)
        return ""

    async def cleanup(self, ctx: HelmOpContext) -> None:
        """Have every release uninstalled, and wait until all AddonReleases are gone."""
        helm_op, spec = ctx.obj, ctx.obj.spec
        # The target that matches a cluster says whether its resources are kept.
        decided = [
            (release, options_for(spec, self._caches.candidate(cluster)) if spec else None)
            for release in (await self._prune_releases(ctx)).values()
            if (cluster := self._caches.clusters.store.get(release.cluster))
        ]
        changes = [(r, o) for r, o in decided if r.spec != marked_for_uninstall(helm_op, r, o)]
        await self._confirm(ctx, changes)
        leaving = [
            await self._write(helm_op, release, marked_for_uninstall(helm_op, release, options))
            for release, options in decided
        ]
        if leaving:
            raise status.combine(ctx, status.uninstalling(leaving))
        # One that was made a moment ago may not be cached yet, and is about to be installed.
        async for raw in self.manager.client.items(ADDON_RELEASES, namespace=helm_op.key.namespace):
            if raw["spec"]["helmOp"] == helm_op.key.name:
                message = "Its AddonReleases are being deleted."
                raise Progressing("Uninstalling", message, after=ctx.poll())

    async def reconcile_missing(self, key: Key) -> None:
        """Delete the AddonReleases of a HelmOp that lost its finalizer. The releases stay."""
        self.forget(key)
        if releases := self._caches.releases_of(key):
            try:
                await self.manager.client.get(HELM_OPS, key)  # The cache may lag behind.
            except NotFound:
                for release in releases:
                    await self._delete(release)

    def forget(self, key: Key) -> None:
        self._planners.pop(key, None)

    def on_unexpected_error(self, ctx: HelmOpContext, outcome: Stalled) -> NotReady:
        return status.combine(ctx, [outcome])

    def _valid_spec(self, ctx: HelmOpContext) -> HelmOpSpec:
        """Return the spec, or raise `Stalled` if it or a group of its namespace is invalid."""
        helm_op = ctx.obj
        if helm_op.spec is None:
            ctx.set_condition(ConditionUpdate(ACCEPTED, False, "InvalidSpec", helm_op.problem))
            raise status.combine(ctx, [Stalled("InvalidSpec", helm_op.problem)])
        # An invalid group would look empty, and its clusters would lose their add-ons.
        if invalid := self._caches.invalid_groups(helm_op.key.namespace):
            message = f"{invalid[0]}: {invalid[0].problem}"
            raise status.combine(ctx, [Stalled("InvalidGroup", message)])
        return helm_op.spec

    def _planner(self, helm_op: CachedHelmOp) -> ReleasePlanner:
        if self._planners.get(helm_op.key, ("",))[0] != helm_op.uid:
            lock = self._rendering_locks.setdefault(helm_op.key.namespace, asyncio.Lock())
            self._planners[helm_op.key] = helm_op.uid, self._new_planner(lock)
        return self._planners[helm_op.key][1]

    async def _prune_releases(self, ctx: HelmOpContext) -> dict[str, CachedAddonRelease]:
        """Delete the AddonReleases that are uninstalled or have no Cluster.

        The others are returned by the name of their cluster.
        """
        caches = self._caches
        if cause := caches.cache_not_synced:
            raise _clusters_unknown(Stalled, cause, after=ctx.slow_poll)
        current, uninstalled, without_cluster = {}, [], []
        for release in caches.releases_of(ctx.obj.key):
            if release.is_removed:
                uninstalled.append(release)
            elif release.is_for(caches.clusters.store.get(release.cluster)):
                current[release.cluster.name] = release
            else:
                without_cluster.append(release)
        with _confirming(ctx):
            await confirmation.confirm_clusters_gone(self.manager.client, caches, without_cluster)
        for release in *uninstalled, *without_cluster:
            await self._delete(release)
        return current

    async def _confirm(
        self, ctx: HelmOpContext, decided: Sequence[tuple[CachedAddonRelease, AddonOptions | None]]
    ) -> None:
        with _confirming(ctx):
            await confirmation.confirm_options(self.manager.client, self._caches, ctx.obj, decided)

    async def _write_assignments(
        self,
        ctx: HelmOpContext,
        assigned: Mapping[str, AddonReleaseSpec],
        releases: Mapping[str, CachedAddonRelease],
    ) -> tuple[list[CachedAddonRelease], list[NotReady]]:
        """Write each cluster's AddonRelease. Return those written, and the first failure."""
        written: list[CachedAddonRelease] = []
        failures: list[NotReady] = []
        for name, spec in assigned.items():
            try:
                written.append(await self._write(ctx.obj, releases.get(name), spec))
            except Conflict:
                raise
            except ApiError as error:
                message = f"The AddonRelease for the Cluster {name} cannot be written: {error}"
                failures.append(Stalled("WriteFailed", message, after=ctx.slow_poll))
        return written, failures[:1]


@contextmanager
def _confirming(ctx: HelmOpContext) -> Iterator[None]:
    """Report ClustersUnknown if the API server does not confirm what the caches say."""
    try:
        yield
    except UnreadableObject as error:
        outcome = _clusters_unknown(Stalled, str(error), after=ctx.slow_poll)
        raise status.combine(ctx, [outcome]) from None
    except (confirmation.Unconfirmed, NotServed) as error:
        cause = f"the API server answers: {error}" if isinstance(error, NotServed) else str(error)
        outcome = _clusters_unknown(Progressing, cause, after=ctx.poll())
        raise status.combine(ctx, [outcome]) from None


def _clusters_unknown(type_: type[NotReady], cause: str, *, after: float) -> NotReady:
    return type_("ClustersUnknown", f"Nothing is changed while {cause}.", after=after)
