"""Gives a ClusterStack the releases that it should have, and takes the others away."""

from math import inf

from ebbtide.reconcilers.clients.fetches import FetchError
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.api.objects import CachedRelease, CachedTemplate
from ebbtide.reconcilers.clusterstacks.api.provider_models import PROVIDER_RELEASES
from ebbtide.reconcilers.clusterstacks.api.stack_models import (
    STACKS,
    ClusterStackSpec,
    ClusterStackStatus,
)
from ebbtide.reconcilers.clusterstacks.controllers.base import ClusterStackBaseReconciler
from ebbtide.reconcilers.clusterstacks.controllers.caches import StackCaches
from ebbtide.reconcilers.clusterstacks.reconcile import owners
from ebbtide.reconcilers.clusterstacks.reconcile.context import (
    HAS_SOURCE,
    ClusterStackContext,
    waiting_for,
    worst_first,
)
from ebbtide.reconcilers.clusterstacks.reconcile.references import follow
from ebbtide.reconcilers.clusterstacks.releases import retention
from ebbtide.reconcilers.clusterstacks.releases.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.api.metadata import RECONCILE_AT
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.errors import ApiError
from ebbtide.watchers.resources import Json, Key

LISTED = "ReleasesSynced"
PROVIDERS_SYNCED = "ProviderClusterStackReleasesSynced"
RELEASES_SYNCED = "ClusterStackReleasesSynced"
AVAILABLE = "ClusterStackReleaseAvailable"

_NO_ORDER = "Hash releases have no order, so they cannot be subscribed to: list them in versions."

Visit = ClusterStackContext[ClusterStackSpec, ClusterStackStatus]


class ClusterStackReconciler(ClusterStackBaseReconciler[ClusterStackSpec, ClusterStackStatus]):
    def __init__(
        self,
        manager: ManagerContext,
        settings: ClusterStackSettings,
        caches: StackCaches,
        downloads: Downloads,
    ) -> None:
        super().__init__(manager, settings, caches.stacks, caches.predecessor, downloads)
        self._caches = caches

    async def work(self, ctx: Visit) -> str:
        stack, spec = ctx.obj, ctx.spec
        clusters = self._caches.clusters.store.indexed(stack.key.namespace)
        releases = {
            name: release
            for release in owners.owned_by(self._caches.releases, stack)
            if (name := ReleaseName.parse(release.key.name))
        }
        kept = spec.listed | retention.needed(spec, stack.key.namespace, clusters)
        kept |= retention.worth_keeping(releases, clusters)
        # Without a listing, or a sight of the Clusters, there is no telling what is unwanted.
        may_prune, remark = False, ""
        with ctx.continue_on_error():
            newest, remark = await self._subscribe(ctx)
            kept |= newest
            may_prune = self._caches.clusters.cache_state.is_known
        with ctx.continue_on_error():
            template = self._template(ctx)
            for name in sorted(kept):
                releases[name] = await self._keep(ctx, name, template)
        if may_prune:
            kept |= await self._in_use(ctx, {n: r for n, r in releases.items() if n not in kept})
        for name in releases.keys() - kept if may_prune else ():
            await owners.let_go(self.manager.client, self._caches.releases, stack, releases[name])

        releases = {name: each for name, each in releases.items() if name in kept or not may_prune}
        return self._report(ctx, releases, remark)

    async def _in_use(self, ctx: Visit, unwanted: retention.Releases) -> set[ReleaseName]:
        """Ask the API server which of these a Cluster uses, as a deletion cannot be called off."""
        at_stake = {name: each for name, each in unwanted.items() if not each.is_deleting}
        if not at_stake:
            return set()
        try:
            clusters = await live.objects(self.manager.client, self._caches.clusters)
        except ApiError as error:
            message = f"No release is deleted while the Clusters cannot be listed: {error}"
            ctx.defer_error(ctx.waiting("FailedToSync", message, age=inf))
            return set(at_stake)
        return {name for name, each in at_stake.items() if retention.users(each, clusters)}

    async def _subscribe(self, ctx: Visit) -> tuple[set[ReleaseName], str]:
        """Also returns why there may be none."""
        spec = ctx.spec
        if not spec.auto_subscribe:
            ctx.remove_condition(HAS_SOURCE)
            ctx.remove_condition(LISTED)
            return set(), "Name a release in spec.versions, or set spec.autoSubscribe."
        with ctx.condition(HAS_SOURCE):
            if self.downloads.problem:
                raise Stalled("FailedCreateAssetsClient", self.downloads.problem)
        with ctx.condition(LISTED):
            try:
                published = await self.downloads.releases(ctx.obj.reconcile_at)
            except FetchError as error:
                raise ctx.not_fetched("FailedToSync", error) from None
        remark = f"There is no {spec.channel} release of {spec.family} in {self.downloads.where}."
        if any(spec.follows(release) and not release.is_ordered for release in published):
            ctx.set_condition(
                ConditionUpdate(LISTED, True, "HashesNotSubscribed", remark := _NO_ORDER)
            )
        return retention.subscribed(spec, published), remark

    def _template(self, ctx: Visit) -> CachedTemplate | None:
        ref = ctx.spec.provider_ref
        if ctx.spec.no_provider or ref is None:
            ctx.remove_condition(PROVIDERS_SYNCED)
            return None
        with ctx.condition(PROVIDERS_SYNCED):
            template = follow(ref, ctx.obj.key.namespace, self._caches.templates)
            if template is None:
                message = f"There is no {ref.kind} {ref.name} in this namespace."
                raise Stalled("ProviderTemplateNotFound", message)
            if template.spec is None:
                raise Stalled("FailedToCreateOrUpdate", f"{template}: {template.problem}")
        return template

    async def _keep(
        self, ctx: Visit, name: ReleaseName, template: CachedTemplate | None
    ) -> CachedRelease:
        stack, caches = ctx.obj, self._caches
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
        with ctx.condition(RELEASES_SYNCED), ctx.writing():
            release = await owners.keep(caches.releases, stack, str(name), spec if leads else None)
        if template and template.spec and leads and not release.is_deleting:
            ours = {k: v for k, v in stack.annotations.items() if _is_passed_on(k)}
            with ctx.condition(PROVIDERS_SYNCED), ctx.writing():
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

    def _report(self, ctx: Visit, releases: dict[ReleaseName, CachedRelease], remark: str) -> str:
        ctx.note(**retention.overview(releases))
        clusters = self._caches.clusters.store.indexed(ctx.obj.key.namespace)
        unready = []
        for name in (name for name in sorted(releases) if not releases[name].is_ready):
            unready.append(outcome := waiting_for(releases[name]))
            users = retention.users(releases[name], clusters)
            if users and name not in ctx.spec.listed:
                outcome.message += f" The Cluster {users[0].key} names its class."
        for outcome in worst_first(unready) if releases else [Stalled("NoRelease", remark)]:
            ctx.defer_error(outcome)
        with ctx.condition(AVAILABLE):
            if not ctx.status.usable_versions:
                ctx.raise_deferred_error()
        message = f"Clusters can use {ctx.status.usable_versions}."
        if not (informer := self._caches.clusters).cache_state.is_known:
            message += f" No release is deleted while {informer.describe()}."
        return message


def _is_passed_on(annotation: str) -> bool:
    return annotation == RECONCILE_AT or not annotation.startswith("ebbtide.io/")
