"""Gives each cluster that a HelmOp targets its AddonRelease, and reports on them all."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from weakref import WeakValueDictionary

from ebbtide.reconcilers.addons import assignments, confirmation, removals, summary, targets
from ebbtide.reconcilers.addons.caches import Caches
from ebbtide.reconcilers.addons.charts import Charts
from ebbtide.reconcilers.addons.models import HELMOPS
from ebbtide.reconcilers.addons.objects import HelmOp, Release
from ebbtide.reconcilers.addons.options import Options
from ebbtide.reconcilers.addons.references import References
from ebbtide.reconcilers.addons.release_models import RELEASES, AddonReleaseSpec, as_json
from ebbtide.reconcilers.addons.settings import AddonFlags
from ebbtide.reconcilers.addons.status import HelmOpDisplay, HelmOpStatus
from ebbtide.reconcilers.addons.wishes import ACCEPTED, Wishes
from ebbtide.reconcilers.framework.api.conditions import LONGEST_MESSAGE, STALLED, Finding, find
from ebbtide.reconcilers.framework.api.metadata import RECONCILE_AT, SHARD
from ebbtide.reconcilers.framework.api.status import merge_patch
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.context import Visit
from ebbtide.reconcilers.framework.reconcile.outcomes import Blocked, Verdict, Waiting
from ebbtide.reconcilers.framework.runtime.concurrency import ConcurrencyLimit
from ebbtide.reconcilers.framework.runtime.controller import Context, Requeue
from ebbtide.reconcilers.framework.runtime.live import UnreadableObject
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.watchers.backoff import jittered
from ebbtide.watchers.errors import ApiError, Conflict, NotFound, NotServed
from ebbtide.watchers.resources import Key

TARGETED = "Targeted"
#: A reconcile may wait for a chart or for a template, so no namespace gets every worker.
RECONCILES_FOR_A_NAMESPACE = 8


class HelmOpVisit(Visit[HelmOp, HelmOpStatus]):
    finalizer = "fleet.cattle.io/helmop-finalizer"


class HelmOpReconciler:
    def __init__(self, context: Context, flags: AddonFlags, caches: Caches, charts: Charts) -> None:
        self._context, self._flags, self._caches = context, flags, caches
        references = References(context.client, flags.addons_resync_period)
        self._new_wishes = partial(Wishes, charts, Helm.of(context, flags), references)
        self._wishes: dict[Key, tuple[str, Wishes]] = {}
        self._rendering: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.per_namespace = ConcurrencyLimit(RECONCILES_FOR_A_NAMESPACE)

    def forget(self, key: Key) -> None:
        self._wishes.pop(key, None)

    async def reconcile(self, key: Key) -> Requeue | None:
        helm_op = self._caches.helm_ops.store.get(key)
        if helm_op is None:
            await self._drop_orphans(key)
            return None
        if helm_op.is_deleting and HelmOpVisit.finalizer not in helm_op.finalizers:
            return None
        visit = HelmOpVisit(self._context, self._caches.helm_ops, helm_op, helm_op.status)
        visit.poll_period = self._flags.addons_poll_period
        if later := await visit.hold_off(self._caches.predecessor):
            return later
        visit.look_again(jittered(self._flags.addons_resync_period, 0.1))
        work = partial(self._work, visit)
        with self.per_namespace.slot(key.namespace, key):
            return await visit.run(work, note=lambda verdict: self._verdict(visit, [verdict]))

    async def _drop_orphans(self, key: Key) -> None:
        """Somebody removed the finalizer, which leaves the releases running."""
        self.forget(key)
        if releases := self._caches.releases_of(key):
            try:
                await self._context.client.get(HELMOPS, key)  # The cache may lag behind.
            except NotFound:
                for release in releases:
                    await self._drop(release)

    async def _work(self, visit: HelmOpVisit) -> str:
        helm_op, caches = visit.obj, self._caches
        if blindness := caches.blindness:
            raise visit.lacking("ClustersUnknown", f"Nothing is changed while {blindness}.")
        releases = await self._current_releases(visit)
        if helm_op.is_deleting:
            return await self._wind_up(visit, releases)
        await visit.hold()
        if (spec := helm_op.spec) is None:
            visit.state(Finding(ACCEPTED, False, "InvalidSpec", helm_op.problem))
            raise self._verdict(visit, [Blocked("InvalidSpec", helm_op.problem)])
        # Such a group would look empty, and its clusters unwanted.
        if invalid := caches.invalid_groups(helm_op.key.namespace):
            problem = Blocked("InvalidGroup", f"{invalid[0]}: {invalid[0].problem}")
            raise self._verdict(visit, [problem])
        groups = caches.groups.store.in_namespace(helm_op.key.namespace)

        if self._wishes.get(helm_op.key, ("",))[0] != helm_op.uid:
            turn = self._rendering.setdefault(helm_op.key.namespace, asyncio.Lock())
            self._wishes[helm_op.key] = helm_op.uid, self._new_wishes(turn)
        candidates = caches.candidates(helm_op)
        wishes, troubles = await self._wishes[helm_op.key][1].of(visit, spec, candidates, releases)
        visit.check_unchanged()
        limit = self._flags.addons_removal_limit
        going, spared, holds = removals.judge(helm_op, wishes, releases, groups, limit)
        wishes = [w._replace(is_spared=w.candidate.cluster.key.name in spared) for w in wishes]
        assigned = assignments.assign(helm_op.key.name, spec, wishes, releases)
        await self._confirm(visit, removals.uninstalls(wishes, releases, assigned, going))
        present, refusals = await self._assign(visit, assigned, releases)
        going = [
            await self._write(helm_op, r, assignments.dismissed(helm_op, r, None)) for r in going
        ]
        troubles += [*refusals, *holds, *_leaving(going)]
        return self._report(visit, present, len(wishes), troubles)

    async def _current_releases(self, visit: HelmOpVisit) -> dict[str, Release]:
        """Delete the AddonReleases that have served, and return the others by cluster name."""
        caches = self._caches
        current, uninstalled, without_cluster = {}, [], []
        for release in caches.releases_of(visit.obj.key):
            if release.is_removed:
                uninstalled.append(release)
            elif assignments.is_for(release, caches.clusters.store.get(release.cluster)):
                current[release.cluster.name] = release
            else:
                without_cluster.append(release)
        with self._confirming(visit):
            await confirmation.confirm_clusters_gone(self._context.client, caches, without_cluster)
        for release in *uninstalled, *without_cluster:
            await self._drop(release)
        return current

    async def _confirm(
        self, visit: HelmOpVisit, decided: Sequence[tuple[Release, Options | None]]
    ) -> None:
        client = self._context.client
        with self._confirming(visit):
            await confirmation.confirm_options(client, self._caches, visit.obj, decided)

    @contextmanager
    def _confirming(self, visit: HelmOpVisit) -> Iterator[None]:
        try:
            yield
        except UnreadableObject as error:
            verdict = visit.lacking("ClustersUnknown", f"Nothing is changed while {error}.")
            raise self._verdict(visit, [verdict]) from None
        except (confirmation.Unconfirmed, NotServed) as error:
            cause = f"the API server answers: {error}" if isinstance(error, NotServed) else error
            wait = visit.waiting("ClustersUnknown", f"Nothing is changed while {cause}.")
            raise self._verdict(visit, [wait]) from None

    async def _assign(
        self,
        visit: HelmOpVisit,
        assigned: Mapping[str, AddonReleaseSpec],
        releases: Mapping[str, Release],
    ) -> tuple[list[Release], list[Verdict]]:
        present: list[Release] = []
        refusals: list[Verdict] = []
        for name, wanted in assigned.items():
            try:
                present.append(await self._write(visit.obj, releases.get(name), wanted))
            except Conflict:
                raise
            except ApiError as error:
                message = f"The AddonRelease for the Cluster {name} cannot be written: {error}"
                refusals.append(visit.lacking("WriteFailed", message))
        return present, refusals[:1]

    async def _wind_up(self, visit: HelmOpVisit, releases: Mapping[str, Release]) -> str:
        helm_op, spec = visit.obj, visit.obj.spec
        decided = [
            (release, targets.options_for(spec, self._caches.candidate(cluster)) if spec else None)
            for release in releases.values()
            if (cluster := self._caches.clusters.store.get(release.cluster))
        ]
        # The target that matches says whether the resources are kept.
        changes = [(r, o) for r, o in decided if r.spec != assignments.dismissed(helm_op, r, o)]
        await self._confirm(visit, changes)
        going = [
            await self._write(helm_op, release, assignments.dismissed(helm_op, release, options))
            for release, options in decided
        ]
        if going:
            raise self._verdict(visit, _leaving(going))
        # One that was made a moment ago may not be cached yet, and is about to be installed.
        async for raw in self._context.client.items(RELEASES, namespace=helm_op.key.namespace):
            if raw["spec"]["helmOp"] == helm_op.key.name:
                raise visit.waiting("Uninstalling", "Its AddonReleases are going.")
        await visit.release()
        return ""

    async def _write(self, helm_op: HelmOp, old: Release | None, spec: AddonReleaseSpec) -> Release:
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

    async def _drop(self, release: Release) -> None:
        with suppress(NotFound):
            await self._caches.releases.delete(release)

    def _report(
        self, visit: HelmOpVisit, releases: list[Release], desired: int, troubles: list[Verdict]
    ) -> str:
        totals, state = summary.summary(releases), summary.worst(releases)
        remark = "" if desired else "No Cluster in this namespace matches the targets."
        if remark and visit.status.desired_ready_clusters != 0:
            visit.announce("NoMatch", remark, warning=True)
        visit.state(Finding(TARGETED, not remark, "NoMatch" if remark else "Matched", remark))
        visit.note(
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
            troubles.append((Blocked if _is_stalled(releases) else Waiting)(state, said))
        if troubles:
            raise self._verdict(visit, troubles)
        return ""

    def _verdict(self, visit: HelmOpVisit, troubles: Sequence[Verdict]) -> Verdict:
        """Every failure reaches Ready."""
        for after in filter(None, (each.after for each in troubles)):
            visit.look_again(after)
        blocking = [each for each in troubles if isinstance(each, Blocked)]
        message = "; ".join(each.message for each in troubles)[:LONGEST_MESSAGE]
        shown = {"message": message, "error": bool(blocking)}
        visit.note(display=visit.status.display.model_copy(update=shown))
        first = (blocking or troubles)[0]
        return type(first)(first.reason, message)


def _is_stalled(releases: Sequence[Release]) -> bool:
    current = (each for each in releases if each.status.observed_generation == each.generation)
    return any(find(each.status.conditions, STALLED) for each in current)


def _leaving(releases: Sequence[Release]) -> list[Verdict]:
    if not releases:
        return []
    names = listing([each.cluster.name for each in releases], limit=10, separator=", ")
    current = (each for each in releases if each.status.observed_generation == each.generation)
    reasons = [each.status.message for each in current if each.status.message]
    message = ": ".join([f"Uninstalling from {names}", *reasons[:1]])
    return [(Blocked if _is_stalled(releases) else Waiting)("Uninstalling", message)]
