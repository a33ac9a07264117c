"""This module reconciles OpenStackClusterStackReleases: it creates an object for each image."""

from ebbtide.reconcilers.clusterstacks.api.hashes import wanted_hash
from ebbtide.reconcilers.clusterstacks.api.objects import CachedNodeImage, CachedProviderRelease
from ebbtide.reconcilers.clusterstacks.api.provider_models import PROVIDER_RELEASES, NodeImage
from ebbtide.reconcilers.clusterstacks.controllers.base import ClusterStackBaseReconciler
from ebbtide.reconcilers.clusterstacks.controllers.caches import ProviderCaches
from ebbtide.reconcilers.clusterstacks.reconcile import owners
from ebbtide.reconcilers.clusterstacks.reconcile.context import ClusterStackContext
from ebbtide.reconcilers.clusterstacks.releases.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.api.metadata import ADOPT
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled, worst
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.resources import Json, Key

_Context = ClusterStackContext[CachedProviderRelease]


class ProviderReleaseReconciler(ClusterStackBaseReconciler[_Context]):
    """This keeps an OpenStackNodeImageRelease for each image of a release, and waits for them."""

    def __init__(
        self,
        manager: ManagerContext,
        settings: ClusterStackSettings,
        caches: ProviderCaches,
        downloads: Downloads,
    ) -> None:
        super().__init__(manager, settings, caches.releases, caches.predecessor, downloads)
        self._images = caches.images

    async def apply(self, ctx: _Context) -> str:
        assets = await self.read_assets(ctx, "ClusterStackReleaseAssetsReady", with_chart=False)
        with ctx.condition("OpenStackNodeImageReleasesReady"):
            with owners.writing_children():
                images = [await self._ensure_image(ctx, *each) for each in assets.images.items()]
                for image in owners.children_of(self._images, ctx.obj):
                    if image.key.name not in assets.images:
                        await owners.disown(self.manager.client, self._images, ctx.obj, image)
            if unready := [owners.waiting_for(image) for image in images if not image.is_ready]:
                raise worst(unready)
        if not images:
            return "The release has no node images."
        return f"Glance has its {counted(len(images), 'node image')}."

    async def _ensure_image(self, ctx: _Context, name: str, image: NodeImage) -> CachedNodeImage:
        """Create or update the OpenStackNodeImageRelease of one image, and return it."""
        spec: Json | None
        spec = {"identityRef": ctx.spec.identity_ref.model_dump(), "image": image.as_spec()}
        present = self._images.store.get(Key(ctx.obj.key.namespace, name))
        if present and present.spec and (others := self._other_owners(ctx.obj, present)):
            spec = _shared_spec(ctx, image, present, others)
        annotations = {ADOPT: "true"} if ctx.obj.adopts else {}
        return await owners.ensure_child(self._images, ctx.obj, name, spec, annotations=annotations)

    def _other_owners(
        self, release: CachedProviderRelease, image: CachedNodeImage
    ) -> list[CachedProviderRelease]:
        found = map(self.informer.store.get, image.owner_keys(PROVIDER_RELEASES))
        return [other for other in found if other and other.key != release.key]


def _shared_spec(
    ctx: _Context, image: NodeImage, present: CachedNodeImage, others: list[CachedProviderRelease]
) -> Json | None:
    """Return the new spec of an image that other releases own too, or None if it is to stay.

    Raise `Stalled` if the releases disagree about the image's URL, hash or credentials.
    """
    assert present.spec
    identity, theirs = ctx.spec.identity_ref, present.spec.image
    spec = present.raw_spec | {"identityRef": identity.model_dump()}
    clash = f"{others[0]} has the image {image.create_opts.name} under the same nodeImage version"
    if theirs.url != image.url and not ctx.obj.adopts:
        raise Stalled(
            "ImageConflict",
            f"{clash}, from another URL. If it is the same file, set the annotation "
            f"{ADOPT}=true on {ctx.obj}. Otherwise it needs another name.",
        )
    if our_hash := wanted_hash(image.create_opts):
        try:
            their_hash = wanted_hash(theirs.create_opts)
        except ValueError:
            their_hash = None
        if their_hash is None:
            spec["image"] = image.as_spec() | {"url": theirs.url}
        elif their_hash != our_hash:
            raise Stalled("ImageConflict", f"{clash}, with another hash.")
    if spec == present.raw_spec:
        return None
    for other in others if present.spec.identity_ref != identity else ():
        if other.spec and other.spec.identity_ref != identity:
            raise Stalled(
                "IdentityConflict",
                f"It shares the image {present.key.name} with {other}, which names the Secret "
                f"{other.spec.identity_ref.name} and not {identity.name}. Give both the same "
                "identityRef, or each project a namespace.",
            )
    return spec
