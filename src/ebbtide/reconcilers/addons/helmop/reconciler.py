"""Gives each cluster that a HelmOp targets its AddonRelease, and reports on them all."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from weakref import WeakValueDictionary

from ebbtide.reconcilers.addons.api.addonrelease import ADDON_RELEASES, AddonReleaseSpec, as_json
from ebbtide.reconcilers.addons.api.helmop import HELM_OPS
from ebbtide.reconcilers.addons.api.objects import CachedAddonRelease, CachedHelmOp
from ebbtide.reconcilers.addons.api.options import AddonOptions
from ebbtide.reconcilers.addons.api.status import HelmOpDisplay, HelmOpStatus
from ebbtide.reconcilers.addons.cache.caches import AddonCaches
from ebbtide.reconcilers.addons.helmop import assignments, confirmation, removals
from ebbtide.reconcilers.addons.helmop.planner import ACCEPTED, ReleasePlanner
from ebbtide.reconcilers.addons.reporting import summary
from ebbtide.reconcilers.addons.settings import AddonSettings
from ebbtide.reconcilers.addons.targeting.options import options_for
from ebbtide.reconcilers.addons.values.references import ReferenceReader
from ebbtide.reconcilers.framework.api.conditions import (
    LONGEST_MESSAGE,
    STALLED,
    ConditionUpdate,
    find_condition,
)
from ebbtide.reconcilers.framework.api.metadata import RECONCILE_AT, SHARD
from ebbtide.reconcilers.framework.api.status import merge_patch
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.legacy import Visit
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled
from ebbtide.reconcilers.framework.runtime.concurrency import ConcurrencyLimit
from ebbtide.reconcilers.framework.runtime.controller import Requeue
from ebbtide.reconcilers.framework.runtime.live import UnreadableObject
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.helm.charts.store import ChartStore
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.watchers.backoff import jittered
from ebbtide.watchers.errors import ApiError, Conflict, NotFound, NotServed
from ebbtide.watchers.resources import Key

TARGETED = "Targeted"
#: A reconcile may wait for a chart or for a template, so no namespace gets every worker.
RECONCILES_FOR_A_NAMESPACE = 8


class HelmOpContext(Visit[CachedHelmOp, HelmOpStatus]):
    finalizer = "fleet.cattle.io/helmop-finalizer"


class HelmOpReconciler:
    def __init__(
        self,
        manager: ManagerContext,
        settings: AddonSettings,
        caches: AddonCaches,
        charts: ChartStore,
    ) -> None:
        self._manager, self._settings, self._caches = manager, settings, caches
        references = ReferenceReader(manager.client, settings.addons_resync_period)
        self._new_wishes = partial(ReleasePlanner, charts, Helm.of(manager, settings), references)
        self._wishes: dict[Key, tuple[str, ReleasePlanner]] = {}
        self._rendering: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.per_namespace = ConcurrencyLimit(RECONCILES_FOR_A_NAMESPACE)

    def forget(self, key: Key) -> None:
        self._wishes.pop(key, None)

    async def reconcile(self, key: Key) -> Requeue | None:
        helm_op = self._caches.helm_ops.store.get(key)
        if helm_op is None:
            await self._drop_orphans(key)
            return None
        if helm_op.is_deleting and HelmOpContext.finalizer not in helm_op.finalizers:
            return None
        ctx = HelmOpContext(self._manager, self._caches.helm_ops, helm_op, helm_op.status)
        ctx.poll_period = self._settings.addons_poll_period
        if later := await ctx.hold_off(self._caches.predecessor):
            return later
        ctx.requeue_after(jittered(self._settings.addons_resync_period, 0.1))
        work = partial(self._work, ctx)
        with self.per_namespace.slot(key.namespace, key):
            return await ctx.run(work, note=lambda verdict: self._verdict(ctx, [verdict]))

    async def _drop_orphans(self, key: Key) -> None:
        """Somebody removed the finalizer, which leaves the releases running."""
        self.forget(key)
        if releases := self._caches.releases_of(key):
            try:
                await self._manager.client.get(HELM_OPS, key)  # The cache may lag behind.
            except NotFound:
                for release in releases:
                    await self._drop(release)

    async def _work(self, ctx: HelmOpContext) -> str:
        helm_op, caches = ctx.obj, self._caches
        if cache_not_synced := caches.cache_not_synced:
            raise ctx.lacking("ClustersUnknown", f"Nothing is changed while {cache_not_synced}.")
        releases = await self._current_releases(ctx)
        if helm_op.is_deleting:
            return await self._wind_up(ctx, releases)
        await ctx.add_finalizer()
        if (spec := helm_op.spec) is None:
            ctx.set_condition(ConditionUpdate(ACCEPTED, False, "InvalidSpec", helm_op.problem))
            raise self._verdict(ctx, [Stalled("InvalidSpec", helm_op.problem)])
        # Such a group would look empty, and its clusters unwanted.
        if invalid := caches.invalid_groups(helm_op.key.namespace):
            problem = Stalled("InvalidGroup", f"{invalid[0]}: {invalid[0].problem}")
            raise self._verdict(ctx, [problem])
        groups = caches.groups.store.in_namespace(helm_op.key.namespace)

        if self._wishes.get(helm_op.key, ("",))[0] != helm_op.uid:
            turn = self._rendering.setdefault(helm_op.key.namespace, asyncio.Lock())
            self._wishes[helm_op.key] = helm_op.uid, self._new_wishes(turn)
        candidates = caches.candidates(helm_op)
        plan, troubles = await self._wishes[helm_op.key][1].of(ctx, spec, candidates, releases)
        ctx.check_unchanged()
        limit = self._settings.addons_removal_limit
        going, blocked, holds = removals.decide(helm_op, plan, releases, groups, limit)
        plan = [w._replace(is_blocked=w.candidate.cluster.key.name in blocked) for w in plan]
        assigned = assignments.assign(helm_op.key.name, spec, plan, releases)
        await self._confirm(ctx, removals.uninstalls(plan, releases, assigned, going))
        present, refusals = await self._assign(ctx, assigned, releases)
        going = [
            await self._write(helm_op, r, assignments.marked_for_uninstall(helm_op, r, None))
            for r in going
        ]
        troubles += [*refusals, *holds, *_leaving(going)]
        return self._report(ctx, present, len(plan), troubles)

    async def _current_releases(self, ctx: HelmOpContext) -> dict[str, CachedAddonRelease]:
        """Delete the AddonReleases that have served, and return the others by cluster name."""
        caches = self._caches
        current, uninstalled, without_cluster = {}, [], []
        for release in caches.releases_of(ctx.obj.key):
            if release.is_removed:
                uninstalled.append(release)
            elif assignments.is_for(release, caches.clusters.store.get(release.cluster)):
                current[release.cluster.name] = release
            else:
                without_cluster.append(release)
        with self._confirming(ctx):
            await confirmation.confirm_clusters_gone(self._manager.client, caches, without_cluster)
        for release in *uninstalled, *without_cluster:
            await self._drop(release)
        return current

    async def _confirm(
        self, ctx: HelmOpContext, decided: Sequence[tuple[CachedAddonRelease, AddonOptions | None]]
    ) -> None:
        client = self._manager.client
        with self._confirming(ctx):
            await confirmation.confirm_options(client, self._caches, ctx.obj, decided)

    @contextmanager
    def _confirming(self, ctx: HelmOpContext) -> Iterator[None]:
        try:
            yield
        except UnreadableObject as error:
            verdict = ctx.lacking("ClustersUnknown", f"Nothing is changed while {error}.")
            raise self._verdict(ctx, [verdict]) from None
        except (confirmation.Unconfirmed, NotServed) as error:
            cause = f"the API server answers: {error}" if isinstance(error, NotServed) else error
            wait = ctx.waiting("ClustersUnknown", f"Nothing is changed while {cause}.")
            raise self._verdict(ctx, [wait]) from None

    async def _assign(
        self,
        ctx: HelmOpContext,
        assigned: Mapping[str, AddonReleaseSpec],
        releases: Mapping[str, CachedAddonRelease],
    ) -> tuple[list[CachedAddonRelease], list[NotReady]]:
        present: list[CachedAddonRelease] = []
        refusals: list[NotReady] = []
        for name, wanted in assigned.items():
            try:
                present.append(await self._write(ctx.obj, releases.get(name), wanted))
            except Conflict:
                raise
            except ApiError as error:
                message = f"The AddonRelease for the Cluster {name} cannot be written: {error}"
                refusals.append(ctx.lacking("WriteFailed", message))
        return present, refusals[:1]

    async def _wind_up(self, ctx: HelmOpContext, releases: Mapping[str, CachedAddonRelease]) -> str:
        helm_op, spec = ctx.obj, ctx.obj.spec
        decided = [
            (release, options_for(spec, self._caches.candidate(cluster)) if spec else None)
            for release in releases.values()
            if (cluster := self._caches.clusters.store.get(release.cluster))
        ]
        # The target that matches says whether the resources are kept.
        changes = [
            (r, o) for r, o in decided if r.spec != assignments.marked_for_uninstall(helm_op, r, o)
        ]
        await self._confirm(ctx, changes)
        going = [
            await self._write(
                helm_op, release, assignments.marked_for_uninstall(helm_op, release, options)
            )
            for release, options in decided
        ]
        if going:
            raise self._verdict(ctx, _leaving(going))
        # One that was made a moment ago may not be cached yet, and is about to be installed.
        async for raw in self._manager.client.items(
            ADDON_RELEASES, namespace=helm_op.key.namespace
        ):
            if raw["spec"]["helmOp"] == helm_op.key.name:
                raise ctx.waiting("Uninstalling", "Its AddonReleases are going.")
        await ctx.remove_finalizer()
        return ""

    async def _write(
        self, helm_op: CachedHelmOp, old: CachedAddonRelease | None, spec: AddonReleaseSpec
    ) -> CachedAddonRelease:
        """With no owner: a cascading deletion would remove it before it has uninstalled."""
        informer, shard = self._caches.releases, helm_op.labels.get(SHARD)
        metadata = {"labels": {SHARD: shard}, "annotations": {RECONCILE_AT: helm_op.reconcile_at}}
        if old is None:
            name = assignments.release_name(spec.helm_op, spec.cluster.name)
            own = {key: inner for key, inner in metadata.items() if None not in inner.values()}
            identity = {"name": name, "namespace": helm_op.key.namespace}
            return await informer.create({"metadata": identity | own, "spec": as_json(spec)})
        if helm_op.reconcile_at in (None, old.reconcile_at):
            del metadata["annotations"]
        if old.spec == spec and old.labels.get(SHARD) == shard and "annotations" not in metadata:
            return old
        # Its own controller may have written a status while this pass waited for a chart.
        latest = informer.store.get(old.key)
        if latest is None or (latest.uid, latest.generation) != (old.uid, old.generation):
            raise Conflict(f"{old} has changed")
        patch = merge_patch(latest.raw_spec, as_json(spec))
        await informer.patch(latest, {"metadata": metadata, "spec": patch})
        return informer.store.get(old.key) or old

    async def _drop(self, release: CachedAddonRelease) -> None:
        with suppress(NotFound):
            await self._caches.releases.delete(release)

    def _report(
        self,
        ctx: HelmOpContext,
        releases: list[CachedAddonRelease],
        desired: int,
        troubles: list[NotReady],
    ) -> str:
        totals, state = summary.summary(releases), summary.worst(releases)
        remark = "" if desired else "No Cluster in this namespace matches the targets."
        if remark and ctx.status.desired_ready_clusters != 0:
            ctx.record_event("NoMatch", remark, warning=True)
        ctx.set_condition(
            ConditionUpdate(TARGETED, not remark, "NoMatch" if remark else "Matched", remark)
        )
        ctx.note(
            summary=totals,
            ready_clusters=totals.ready,
            desired_ready_clusters=desired,
            resource_counts=summary.counts(releases),
            per_cluster_resource_counts={str(r.cluster): summary.counts([r]) for r in releases},
            resources=summary.resources(releases),
            display=HelmOpDisplay(
                ready_bundle_deployments=f"{totals.ready}/{desired}", state=state, message=remark
            ),
        )
        if state:
            said = summary.message(releases)
            troubles = [each for each in troubles if each.message not in said]
            troubles.append((Stalled if _is_stalled(releases) else Progressing)(state, said))
        if troubles:
            raise self._verdict(ctx, troubles)
        return ""

    def _verdict(self, ctx: HelmOpContext, troubles: Sequence[NotReady]) -> NotReady:
        """Every failure reaches Ready."""
        for after in filter(None, (each.after for each in troubles)):
            ctx.requeue_after(after)
        blocking = [each for each in troubles if isinstance(each, Stalled)]
        message = "; ".join(each.message for each in troubles)[:LONGEST_MESSAGE]
        shown = {"message": message, "error": bool(blocking)}
        ctx.note(display=ctx.status.display.model_copy(update=shown))
        first = (blocking or troubles)[0]
        return type(first)(first.reason, message)


def _is_stalled(releases: Sequence[CachedAddonRelease]) -> bool:
    current = (each for each in releases if each.status.observed_generation == each.generation)
    return any(find_condition(each.status.conditions, STALLED) for each in current)


def _leaving(releases: Sequence[CachedAddonRelease]) -> list[NotReady]:
    if not releases:
        return []
    names = listing([each.cluster.name for each in releases], limit=10, separator=", ")
    current = (each for each in releases if each.status.observed_generation == each.generation)
    reasons = [each.status.message for each in current if each.status.message]
    message = ": ".join([f"Uninstalling from {names}", *reasons[:1]])
    return [(Stalled if _is_stalled(releases) else Progressing)("Uninstalling", message)]
