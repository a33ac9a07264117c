"""Gives an OpenStackClusterStackRelease an OpenStackNodeImageRelease for each of its images."""

from functools import partial

from ebbtide.reconcilers.clusterstacks.api.hashes import wanted_hash
from ebbtide.reconcilers.clusterstacks.api.objects import CachedNodeImage, CachedProviderRelease
from ebbtide.reconcilers.clusterstacks.api.provider_models import (
    PROVIDER_RELEASES,
    NodeImage,
    ProviderReleaseSpec,
)
from ebbtide.reconcilers.clusterstacks.api.status import CapiReadyStatus
from ebbtide.reconcilers.clusterstacks.controllers.base import ClusterStackBaseReconciler
from ebbtide.reconcilers.clusterstacks.controllers.caches import ProviderCaches
from ebbtide.reconcilers.clusterstacks.reconcile import owners
from ebbtide.reconcilers.clusterstacks.reconcile.context import (
    ClusterStackContext,
    waiting_for,
    worst_first,
)
from ebbtide.reconcilers.clusterstacks.releases.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.api.metadata import ADOPT
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.resources import Key

Visit = ClusterStackContext[ProviderReleaseSpec, CapiReadyStatus]


class ProviderReleaseReconciler(ClusterStackBaseReconciler[ProviderReleaseSpec, CapiReadyStatus]):
    def __init__(
        self,
        manager: ManagerContext,
        settings: ClusterStackSettings,
        caches: ProviderCaches,
        downloads: Downloads,
    ) -> None:
        super().__init__(manager, settings, caches.releases, caches.predecessor, downloads)
        self._images = caches.images

    async def work(self, ctx: Visit) -> str:
        assets = await self.assets(ctx, "ClusterStackReleaseAssetsReady", with_chart=False)
        with ctx.condition("OpenStackNodeImageReleasesReady"):
            with ctx.writing():
                kept = [await self._keep(ctx, *each) for each in assets.images.items()]
                for image in owners.owned_by(self._images, ctx.obj):
                    if image.key.name not in assets.images:
                        await owners.let_go(self.manager.client, self._images, ctx.obj, image)
            if unready := worst_first([waiting_for(image) for image in kept if not image.is_ready]):
                raise unready[0]
        if not kept:
            return "The release has no node images."
        return f"Glance has its {counted(len(kept), 'node image')}."

    async def _keep(self, ctx: Visit, name: str, image: NodeImage) -> CachedNodeImage:
        identity = ctx.spec.identity_ref
        spec = {"identityRef": identity.model_dump(), "image": image.as_spec()}
        present = self._images.store.get(Key(ctx.obj.key.namespace, name))
        others = self._other_owners(ctx.obj, present) if present else []
        consent = {ADOPT: "true"} if ctx.obj.adopts else {}
        keep = partial(owners.keep, self._images, ctx.obj, name, annotations=consent)
        if not (present and present.spec and others):
            return await keep(spec)

        agreed = present.raw_spec | {"identityRef": spec["identityRef"]}
        clash = (
            f"{others[0]} has the image {image.create_opts.name} under the same nodeImage version"
        )
        if present.spec.image.url != image.url and not ctx.obj.adopts:
            raise Stalled(
                "ImageConflict",
                f"{clash}, from another URL. If it is the same file, set the annotation "
                f"{ADOPT}=true on {ctx.obj}. Otherwise it needs another name.",
            )
        if ours := wanted_hash(image.create_opts):
            try:
                theirs = wanted_hash(present.spec.image.create_opts)
            except ValueError:
                theirs = None
            if theirs is None:
                agreed["image"] = spec["image"] | {"url": present.spec.image.url}
            elif theirs != ours:
                raise Stalled("ImageConflict", f"{clash}, with another hash.")
        if agreed == present.raw_spec:
            return await keep(None)
        for other in others if present.spec.identity_ref != identity else ():
            if other.spec and other.spec.identity_ref != identity:
                raise Stalled(
                    "IdentityConflict",
                    f"It shares the image {name} with {other}, which names the Secret "
                    f"{other.spec.identity_ref.name} and not {identity.name}. Give both the same "
                    "identityRef, or each project a namespace.",
                )
        return await keep(agreed)

    def _other_owners(
        self, own: CachedProviderRelease, image: CachedNodeImage
    ) -> list[CachedProviderRelease]:
        found = map(self.informer.store.get, image.owner_keys(PROVIDER_RELEASES))
        return [other for other in found if other and other.key != own.key]
