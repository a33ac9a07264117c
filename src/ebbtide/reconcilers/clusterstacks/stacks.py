"""Gives a ClusterStack the releases that it should have, and takes the others away."""

from math import inf

from ebbtide.reconcilers.clients.questions import NotFetched
from ebbtide.reconcilers.clusterstacks import owners, retention
from ebbtide.reconcilers.clusterstacks.caches import StackCaches
from ebbtide.reconcilers.clusterstacks.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.models import STACKS, ClusterStackSpec, ClusterStackStatus
from ebbtide.reconcilers.clusterstacks.names import Release
from ebbtide.reconcilers.clusterstacks.objects import ProviderTemplate, StackRelease
from ebbtide.reconcilers.clusterstacks.provider_models import PROVIDER_RELEASES
from ebbtide.reconcilers.clusterstacks.references import follow
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackFlags
from ebbtide.reconcilers.clusterstacks.visit import (
    HAS_SOURCE,
    StackReconciler,
    StackVisit,
    behind,
    worst_first,
)
from ebbtide.reconcilers.framework.api.conditions import Finding
from ebbtide.reconcilers.framework.api.metadata import RECONCILE_AT
from ebbtide.reconcilers.framework.reconcile.outcomes import Blocked
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.framework.runtime.controller import Context
from ebbtide.watchers.errors import ApiError
from ebbtide.watchers.resources import Json, Key

LISTED = "ReleasesSynced"
PROVIDERS_SYNCED = "ProviderClusterStackReleasesSynced"
RELEASES_SYNCED = "ClusterStackReleasesSynced"
AVAILABLE = "ClusterStackReleaseAvailable"

_NO_ORDER = "Hash releases have no order, so they cannot be subscribed to: list them in versions."

Visit = StackVisit[ClusterStackSpec, ClusterStackStatus]


class ClusterStackReconciler(StackReconciler[ClusterStackSpec, ClusterStackStatus]):
    def __init__(
        self, context: Context, flags: ClusterStackFlags, caches: StackCaches, downloads: Downloads
    ) -> None:
        super().__init__(context, flags, caches.stacks, caches.predecessor, downloads)
        self._caches = caches

    async def work(self, visit: Visit) -> str:
        stack, spec = visit.obj, visit.spec
        clusters = self._caches.clusters.store.indexed(stack.key.namespace)
        releases = {
            name: release
            for release in owners.owned_by(self._caches.releases, stack)
            if (name := Release.parse(release.key.name))
        }
        kept = spec.listed | retention.needed(spec, stack.key.namespace, clusters)
        kept |= retention.worth_keeping(releases, clusters)
        # Without a listing, or a sight of the Clusters, there is no telling what is unwanted.
        may_prune, remark = False, ""
        with visit.carrying_on():
            newest, remark = await self._subscribe(visit)
            kept |= newest
            may_prune = self._caches.clusters.cache_state.is_known
        with visit.carrying_on():
            template = self._template(visit)
            for name in sorted(kept):
                releases[name] = await self._keep(visit, name, template)
        if may_prune:
            kept |= await self._in_use(visit, {n: r for n, r in releases.items() if n not in kept})
        for name in releases.keys() - kept if may_prune else ():
            await owners.let_go(self.context.client, self._caches.releases, stack, releases[name])

        releases = {name: each for name, each in releases.items() if name in kept or not may_prune}
        return self._report(visit, releases, remark)

    async def _in_use(self, visit: Visit, unwanted: retention.Releases) -> set[Release]:
        """Ask the API server which of these a Cluster uses, as a deletion cannot be called off."""
        at_stake = {name: each for name, each in unwanted.items() if not each.is_deleting}
        if not at_stake:
            return set()
        try:
            clusters = await live.objects(self.context.client, self._caches.clusters)
        except ApiError as error:
            message = f"No release is deleted while the Clusters cannot be listed: {error}"
            visit.put_off(visit.waiting("FailedToSync", message, age=inf))
            return set(at_stake)
        return {name for name, each in at_stake.items() if retention.users(each, clusters)}

    async def _subscribe(self, visit: Visit) -> tuple[set[Release], str]:
        """Also returns why there may be none."""
        spec = visit.spec
        if not spec.auto_subscribe:
            visit.retract(HAS_SOURCE)
            visit.retract(LISTED)
            return set(), "Name a release in spec.versions, or set spec.autoSubscribe."
        with visit.judging(HAS_SOURCE):
            if self.downloads.problem:
                raise Blocked("FailedCreateAssetsClient", self.downloads.problem)
        with visit.judging(LISTED):
            try:
                published = await self.downloads.releases(visit.obj.reconcile_at)
            except NotFetched as error:
                raise visit.not_fetched("FailedToSync", error) from None
        remark = f"There is no {spec.channel} release of {spec.family} in {self.downloads.where}."
        if any(spec.follows(release) and not release.is_ordered for release in published):
            visit.state(Finding(LISTED, True, "HashesNotSubscribed", remark := _NO_ORDER))
        return retention.subscribed(spec, published), remark

    def _template(self, visit: Visit) -> ProviderTemplate | None:
        ref = visit.spec.provider_ref
        if visit.spec.no_provider or ref is None:
            visit.retract(PROVIDERS_SYNCED)
            return None
        with visit.judging(PROVIDERS_SYNCED):
            template = follow(ref, visit.obj.key.namespace, self._caches.templates)
            if template is None:
                message = f"There is no {ref.kind} {ref.name} in this namespace."
                raise Blocked("ProviderTemplateNotFound", message)
            if template.spec is None:
                raise Blocked("FailedToCreateOrUpdate", f"{template}: {template.problem}")
        return template

    async def _keep(
        self, visit: Visit, name: Release, template: ProviderTemplate | None
    ) -> StackRelease:
        stack, caches = visit.obj, self._caches
        spec: Json = {}
        if template:
            spec["providerRef"] = {
                "apiVersion": PROVIDER_RELEASES.api_version,
                "kind": PROVIDER_RELEASES.kind,
                "namespace": stack.key.namespace,
                "name": str(name),
            }
        # Of two stacks that want one release, the first has the say.
        present = caches.releases.store.get(Key(stack.key.namespace, str(name)))
        claimants = filter(caches.stacks.store.get, present.owner_keys(STACKS) if present else ())
        leads = next(claimants, stack.key) == stack.key
        with visit.judging(RELEASES_SYNCED), visit.writing():
            release = await owners.keep(caches.releases, stack, str(name), spec if leads else None)
        if template and template.spec and leads and not release.is_deleting:
            ours = {k: v for k, v in stack.annotations.items() if _is_passed_on(k)}
            with visit.judging(PROVIDERS_SYNCED), visit.writing():
                await owners.keep(
                    caches.provider_releases,
                    release,
                    str(name),
                    template.spec.template.spec.model_dump(by_alias=True),
                    controller=True,
                    labels=stack.labels,
                    annotations=ours,
                )
        return release

    def _report(self, visit: Visit, releases: dict[Release, StackRelease], remark: str) -> str:
        visit.note(**retention.overview(releases))
        clusters = self._caches.clusters.store.indexed(visit.obj.key.namespace)
        unready = []
        for name in (name for name in sorted(releases) if not releases[name].is_ready):
            unready.append(verdict := behind(releases[name]))
            users = retention.users(releases[name], clusters)
            if users and name not in visit.spec.listed:
                verdict.message += f" The Cluster {users[0].key} names its class."
        for verdict in worst_first(unready) if releases else [Blocked("NoRelease", remark)]:
            visit.put_off(verdict)
        with visit.judging(AVAILABLE):
            if not visit.status.usable_versions:
                visit.raise_what_was_put_off()
        message = f"Clusters can use {visit.status.usable_versions}."
        if not (informer := self._caches.clusters).cache_state.is_known:
            message += f" No release is deleted while {informer.describe()}."
        return message


def _is_passed_on(annotation: str) -> bool:
    return annotation == RECONCILE_AT or not annotation.startswith("ebbtide.io/")
