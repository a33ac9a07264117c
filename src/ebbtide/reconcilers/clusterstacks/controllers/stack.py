"""This module reconciles ClusterStacks: it creates and deletes their ClusterStackReleases."""

from ebbtide.reconcilers.clients.fetches import FetchError
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.api.objects import CachedRelease, CachedStack, CachedTemplate
from ebbtide.reconcilers.clusterstacks.api.provider_models import PROVIDER_RELEASES
from ebbtide.reconcilers.clusterstacks.api.stack_models import STACKS
from ebbtide.reconcilers.clusterstacks.api.status import ADDONS_OFF
from ebbtide.reconcilers.clusterstacks.controllers.base import (
    HAS_SOURCE,
    NO_SOURCE,
    ClusterStackBaseReconciler,
)
from ebbtide.reconcilers.clusterstacks.controllers.caches import StackCaches
from ebbtide.reconcilers.clusterstacks.reconcile import owners
from ebbtide.reconcilers.clusterstacks.reconcile.context import ClusterStackContext
from ebbtide.reconcilers.clusterstacks.reconcile.references import resolve_provider_ref
from ebbtide.reconcilers.clusterstacks.releases import retention
from ebbtide.reconcilers.clusterstacks.releases.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.api.metadata import RECONCILE_AT
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled, worst
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.errors import ApiError
from ebbtide.watchers.resources import Json, Key

LISTED = "ReleasesSynced"
PROVIDERS_SYNCED = "ProviderClusterStackReleasesSynced"
RELEASES_SYNCED = "ClusterStackReleasesSynced"
AVAILABLE = "ClusterStackReleaseAvailable"

_NO_ORDER = "Hash releases have no order, so they cannot be subscribed to: list them in versions."

_Context = ClusterStackContext[CachedStack]


class ClusterStackReconciler(ClusterStackBaseReconciler[_Context]):
    """This gives each ClusterStack the releases that it should keep, and disowns the others."""

    def __init__(
        self,
        manager: ManagerContext,
        settings: ClusterStackSettings,
        caches: StackCaches,
        downloads: Downloads,
    ) -> None:
        super().__init__(manager, settings, caches.stacks, caches.predecessor, downloads)
        self._caches = caches

    async def apply(self, ctx: _Context) -> str:
        stack, spec = ctx.obj, ctx.spec
        clusters = self._caches.clusters.store.indexed(stack.key.namespace)
        releases = {
            name: release
            for release in owners.children_of(self._caches.releases, stack)
            if (name := ReleaseName.parse(release.key.name))
        }
        kept = spec.listed | retention.needed(spec, stack.key.namespace, clusters)
        kept |= retention.worth_keeping(releases, clusters)
        # Nothing is known to be unwanted unless both the source and the Clusters can be listed.
        may_prune, why_none = False, ""
        with ctx.continue_on_error():
            newest, why_none = await self._subscribe(ctx)
            kept |= newest
            may_prune = self._caches.clusters.cache_state.is_known
        with ctx.continue_on_error():
            template = self._template(ctx)
            for name in sorted(kept):
                releases[name] = await self._ensure_release(ctx, name, template)
        if may_prune:
            kept |= await self._in_use(ctx, {n: r for n, r in releases.items() if n not in kept})
            for name in releases.keys() - kept:
                unwanted = releases.pop(name)
                await owners.disown(self.manager.client, self._caches.releases, stack, unwanted)
        return self._report(ctx, releases, why_none)

    async def _in_use(self, ctx: _Context, unwanted: retention.Releases) -> set[ReleaseName]:
        """Return the unwanted releases that a Cluster uses, or all of them if that is unknown.

        The API server is asked, and not the cache, because a deletion cannot be called off.
        """
        candidates = {name: each for name, each in unwanted.items() if not each.is_deleting}
        if not candidates:
            return set()
        try:
            clusters = await live.objects(self.manager.client, self._caches.clusters)
        except ApiError as error:
            message = f"No release is deleted while the Clusters cannot be listed: {error}"
            ctx.defer_error(Progressing("FailedToSync", message, after=ctx.slow_poll))
            return set(candidates)
        return {name for name, each in candidates.items() if retention.users(each, clusters)}

    async def _subscribe(self, ctx: _Context) -> tuple[set[ReleaseName], str]:
        """Return the releases that `autoSubscribe` adds, and a message in case there are none."""
        spec = ctx.spec
        if not spec.auto_subscribe:
            ctx.remove_condition(HAS_SOURCE)
            ctx.remove_condition(LISTED)
            return set(), "Name a release in spec.versions, or set spec.autoSubscribe."
        with ctx.condition(HAS_SOURCE):
            if self.downloads.problem:
                raise Stalled(NO_SOURCE, self.downloads.problem)
        with ctx.condition(LISTED):
            try:
                published = await self.downloads.releases(ctx.obj.reconcile_at)
            except FetchError as error:
                raise ctx.outcome_of_fetch("FailedToSync", error) from None
        why_none = f"There is no {spec.channel} release of {spec.family} in {self.downloads.where}."
        if any(spec.follows(release) and not release.is_ordered for release in published):
            why_none = _NO_ORDER
            ctx.set_condition(ConditionUpdate(LISTED, True, "HashesNotSubscribed", why_none))
        return retention.subscribed(spec, published), why_none

    def _template(self, ctx: _Context) -> CachedTemplate | None:
        """Return a valid template, or None if the stack has no provider, or raise `Stalled`."""
        ref = ctx.spec.provider_ref
        if ctx.spec.no_provider or ref is None:
            ctx.remove_condition(PROVIDERS_SYNCED)
            return None
        with ctx.condition(PROVIDERS_SYNCED):
            template = resolve_provider_ref(ref, ctx.obj.key.namespace, self._caches.templates)
            if template is None:
                message = f"There is no {ref.kind} {ref.name} in this namespace."
                raise Stalled("ProviderTemplateNotFound", message)
            if template.spec is None:
                raise Stalled("FailedToCreateOrUpdate", f"{template}: {template.problem}")
        return template

    async def _ensure_release(
        self, ctx: _Context, name: ReleaseName, template: CachedTemplate | None
    ) -> CachedRelease:
        """Create or update a ClusterStackRelease and its OpenStackClusterStackRelease."""
        stack, caches = ctx.obj, self._caches
        spec: Json = {}
        if template:
            spec["providerRef"] = {
                "apiVersion": PROVIDER_RELEASES.api_version,
                "kind": PROVIDER_RELEASES.kind,
                "namespace": stack.key.namespace,
                "name": str(name),
            }
        # If several stacks own a release, the first one sets its spec.
        present = caches.releases.store.get(Key(stack.key.namespace, str(name)))
        stacks = filter(caches.stacks.store.get, present.owner_keys(STACKS) if present else ())
        is_first_owner = next(stacks, stack.key) == stack.key
        with ctx.condition(RELEASES_SYNCED), owners.writing_children():
            release = await owners.ensure_child(
                caches.releases, stack, str(name), spec if is_first_owner else None
            )
        if template and template.spec and is_first_owner and not release.is_deleting:
            annotations = {k: v for k, v in stack.annotations.items() if _is_passed_on(k)}
            with ctx.condition(PROVIDERS_SYNCED), owners.writing_children():
                await owners.ensure_child(
                    caches.provider_releases,
                    release,
                    str(name),
                    template.spec.template.spec.model_dump(by_alias=True),
                    controller=True,
                    labels=stack.labels,
                    annotations=annotations,
                )
        return release

    def _report(self, ctx: _Context, releases: retention.Releases, why_none: str) -> str:
        """Sum the releases up in the status. Return Ready's message, or raise `NotReady`."""
        retention.summarize(releases, ctx.status)
        unready = [
            self._waiting_for(ctx, name, releases[name])
            for name in sorted(releases)
            if not releases[name].is_ready
        ]
        if not releases:
            unready.append(Stalled("NoRelease", why_none))

        def raise_unless_ready() -> None:
            # The stack's own errors go first, because they may be why its releases are missing.
            ctx.raise_deferred_error()
            if unready:
                raise worst(unready)

        with ctx.condition(AVAILABLE):
            if not ctx.status.usable_versions:
                raise_unless_ready()
        raise_unless_ready()
        message = f"Clusters can use {ctx.status.usable_versions}."
        conditions = (each for release in releases.values() for each in release.status.conditions)
        if off := next((each for each in conditions if each.reason == ADDONS_OFF), None):
            message += f" {off.message}"
        if not (informer := self._caches.clusters).cache_state.is_known:
            message += f" No release is deleted while {informer.describe()}."
        return message

    def _waiting_for(self, ctx: _Context, name: ReleaseName, release: CachedRelease) -> NotReady:
        """Return the outcome for a release that is not ready, naming a Cluster that keeps it."""
        outcome = owners.waiting_for(release)
        clusters = self._caches.clusters.store.indexed(ctx.obj.key.namespace)
        if name not in ctx.spec.listed and (users := retention.users(release, clusters)):
            outcome.message += f" The Cluster {users[0].key} names its class."
        return outcome


def _is_passed_on(annotation: str) -> bool:
    """Return whether a stack's annotation is copied to its OpenStackClusterStackReleases."""
    return annotation == RECONCILE_AT or not annotation.startswith("ebbtide.io/")
