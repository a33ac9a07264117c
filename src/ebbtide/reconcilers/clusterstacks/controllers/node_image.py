"""This module reconciles OpenStackNodeImageReleases: it imports and deletes their images."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from weakref import WeakValueDictionary

from ebbtide.reconcilers.clients.fetches import FetchError
from ebbtide.reconcilers.clients.openstack import logins
from ebbtide.reconcilers.clients.openstack.clouds import Clouds
from ebbtide.reconcilers.clients.openstack.logins import Login
from ebbtide.reconcilers.clients.web import Access, Web
from ebbtide.reconcilers.clusterstacks.api.hashes import wanted_hash
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.api.objects import CachedNodeImage
from ebbtide.reconcilers.clusterstacks.api.provider_models import PROVIDER_RELEASES
from ebbtide.reconcilers.clusterstacks.controllers.base import ClusterStackBaseReconciler
from ebbtide.reconcilers.clusterstacks.controllers.caches import ProviderCaches
from ebbtide.reconcilers.clusterstacks.images.context import (
    CLOUD_AVAILABLE,
    CLOUD_NOT_SET,
    NodeImageContext,
)
from ebbtide.reconcilers.clusterstacks.images.glance import Glance
from ebbtide.reconcilers.clusterstacks.images.importer import ISSUE, Importer
from ebbtide.reconcilers.clusterstacks.images.transfers import Transfers
from ebbtide.reconcilers.clusterstacks.releases.assets import BadRelease
from ebbtide.reconcilers.clusterstacks.releases.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.framework.runtime.concurrency import ConcurrencyLimit
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.errors import NotFound
from ebbtide.watchers.resources import Json

CLIENT_AVAILABLE = "OpenStackImageServiceClientAvailable"
IMAGE_ACTIVE = "OpenStackImageActive"
_NO_CLIENT = "OpenStackImageServiceClientNotSet"
#: Markers name this installation if there is no --cluster-name. It is not a valid name.
UNNAMED = "-"
#: A deletion waits this long for a new object to record which image it means.
NEW_OBJECT_GRACE = timedelta(minutes=2)


class NodeImageReconciler(ClusterStackBaseReconciler[NodeImageContext]):
    """This logs in to each object's cloud, and has an `Importer` work on its image."""

    def __init__(
        self,
        manager: ManagerContext,
        settings: ClusterStackSettings,
        caches: ProviderCaches,
        downloads: Downloads,
        tasks: asyncio.TaskGroup,
    ) -> None:
        super().__init__(manager, settings, caches.images, caches.predecessor, downloads)
        self._secrets = caches.secrets
        self._clouds = Clouds.of(manager, settings)
        self._transfers = Transfers(tasks, Web.of(manager))
        self.per_host = ConcurrencyLimit()
        #: Several objects may mean one image, so each project's image name has a lock.
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    def new_context(self, obj: CachedNodeImage) -> NodeImageContext:
        return NodeImageContext(self.options, obj)

    async def apply(self, ctx: NodeImageContext) -> str:
        if self.settings.delete_unused_images:
            await ctx.add_finalizer()
        try:
            wanted_hash(ctx.spec.image.create_opts)
        except ValueError as error:
            raise Stalled("InvalidSpec", f"spec.image.createOpts.properties: {error}") from None
        with ctx.condition(CLOUD_AVAILABLE), ctx.cloud_errors_as(CLOUD_NOT_SET):
            login = await self._login(ctx)
        with self.per_host.slot(login.host, ctx.obj.key):
            with ctx.condition(CLOUD_AVAILABLE), ctx.cloud_errors_as(CLOUD_NOT_SET):
                importer = await self._importer(ctx, login)
            async with self._lock(importer):
                with ctx.condition(CLIENT_AVAILABLE), ctx.cloud_errors_as(_NO_CLIENT):
                    named = await importer.glance.named(ctx.spec.image.create_opts)
                with ctx.condition(IMAGE_ACTIVE), ctx.cloud_errors_as(ISSUE):
                    return await importer.ensure(named)

    async def cleanup(self, ctx: NodeImageContext) -> None:
        """Delete the image if --delete-unused-images is given and nothing else needs it.

        Keeping an image is always safe, so no error but an outage delays the object's deletion.
        """
        if not self.settings.delete_unused_images:
            return
        # The new object may be for another project. An image kept for it would then stay for ever.
        if self._has_undecided_new_object(ctx):
            message = "A new object names the same image, and has yet to find it in its project."
            raise Progressing("Deleting", message, after=ctx.poll())
        try:
            if not await self._is_still_wanted(ctx):
                with ctx.cloud_errors_as(ISSUE):
                    await self._delete_if_unused(await self._importer(ctx, await self._login(ctx)))
        except (Progressing, Stalled) as outcome:
            ctx.record_event("ImageKept", outcome.message, warning=True)

    async def _login(self, ctx: NodeImageContext) -> Login:
        """Read the credentials from the object's Secret."""
        key = ctx.obj.secret
        data = await self._secrets.read(key, to_clean_up=ctx.obj.is_deleting)
        if data is None:
            message = f"There is no Secret {key.name} with a clouds.yaml in this namespace."
            raise Progressing("SecretNotFound", message, after=ctx.slow_poll)
        if "clouds.yaml" not in data:  # Such a Secret is not watched, so it is polled.
            raise ctx.stalled(CLOUD_NOT_SET, f"The Secret {key.name} has no key clouds.yaml.")
        return logins.read(data, default="openstack")

    async def _importer(self, ctx: NodeImageContext, login: Login) -> Importer:
        obj, cloud = ctx.obj, self._clouds.open(login)
        glance = Glance(cloud, await cloud.project())
        marker = Marker(self.settings.cluster_name or UNNAMED, obj.resource.kind, *obj.key, obj.uid)
        access = partial(self._access, ctx)
        return Importer(ctx, glance, self.settings, self._transfers, marker, access)

    def _lock(self, importer: Importer) -> asyncio.Lock:
        key = importer.glance.project, importer.ctx.spec.image.create_opts.name
        return self._locks.setdefault(key, asyncio.Lock())

    async def _access(self, ctx: NodeImageContext) -> Access:
        """Return how the operator may download the image's URL itself, or raise `Stalled`.

        The URL must be one that a release names, or on an allowed host. Otherwise a tenant could
        copy into Glance whatever the operator can reach.
        """
        for key in ctx.obj.owner_keys(PROVIDER_RELEASES):
            with suppress(FetchError, BadRelease):
                if (release := ReleaseName.parse(key.name)) and self.downloads.has(release):
                    assets = await self.downloads.assets(release, None, with_chart=False)
                    if any(each.url == ctx.spec.image.url for each in assets.images.values()):
                        return Access()
        if self.settings.image_hosts:
            return Access(hosts=self.settings.image_hosts)
        raise ctx.stalled(
            "OpenStackImageImportNotStartReason",
            "This cloud's Glance has no web-download. The operator uploads an image only from a "
            "URL that a release names, or from the hosts of --image-hosts.",
        )

    def _has_undecided_new_object(self, ctx: NodeImageContext) -> bool:
        """Return whether a new object has the same image name, and has yet to find its image."""
        return ctx.obj.spec is not None and any(
            not other.status.image_id and ctx.now - other.created < NEW_OBJECT_GRACE
            for other in _objects_naming(self.informer.store, ctx.spec.image.create_opts.name)
        )

    async def _is_still_wanted(self, ctx: NodeImageContext) -> bool:
        """Return whether a release is about to create this object again, as it lists the image."""
        for key in ctx.obj.owner_keys(PROVIDER_RELEASES):
            try:
                # The cache may still have an owner whose deletion has deleted this object.
                owner = await self.manager.client.get(PROVIDER_RELEASES, key)
                release = ReleaseName.parse(key.name)
                if release and "deletionTimestamp" not in owner["metadata"]:
                    assets = await self.downloads.assets(release, None, with_chart=False)
                    if ctx.obj.key.name in assets.images:
                        return True
            except NotFound:
                continue
            except (FetchError, BadRelease):
                return True
        return False

    async def _delete_if_unused(self, importer: Importer) -> None:
        ctx, glance = importer.ctx, importer.glance
        async with self._lock(importer):
            if (image := importer.choose(await glance.named(ctx.spec.image.create_opts))) is None:
                return
            if reason := await self._reason_to_keep(importer, image):
                ctx.record_event("ImageKept", f"The image {image['id']} stays: {reason}.")
            else:
                await glance.delete(image)
                ctx.record_event("ImageDeleted", f"The image {image['id']} is deleted.")

    async def _reason_to_keep(self, importer: Importer, image: Json) -> str:
        """Return why the image must stay, or an empty string.

        The last of the objects that share an image deletes it, whichever of them created it.
        """
        theirs, ours = Marker.read(image), importer.marker
        is_ours = theirs is not None and (theirs.installation, theirs.kind) == ours[:2]
        if not is_ours or image.get("owner") != importer.glance.project:
            return "this installation did not create it"
        others = await live.objects(self.manager.client, self.informer)
        is_used = any(o.status.image_id == image["id"] and not o.is_deleting for o in others)
        may_be_used = any(not o.status.image_id for o in _objects_naming(others, image["name"]))
        if is_used or may_be_used:
            return "another OpenStackNodeImageRelease names it"
        return await importer.glance.reason_to_keep(image)


def _objects_naming(objects: Iterable[CachedNodeImage], image: str) -> list[CachedNodeImage]:
    """Return the objects that ask for an image of this name, and are not being deleted."""
    staying = (each for each in objects if not each.is_deleting)
    return [each for each in staying if each.spec and each.spec.image.create_opts.name == image]
