"""Takes an OpenStackNodeImageRelease to its cloud, and perhaps its image away at the end."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from math import inf
from weakref import WeakValueDictionary

from ebbtide.reconcilers.clients.fetches import FetchError
from ebbtide.reconcilers.clients.openstack import errors, logins
from ebbtide.reconcilers.clients.openstack.clouds import Clouds
from ebbtide.reconcilers.clients.openstack.logins import Login
from ebbtide.reconcilers.clients.web import Access, Web
from ebbtide.reconcilers.clusterstacks.api.hashes import wanted_hash
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.api.objects import CachedNodeImage, secret_of
from ebbtide.reconcilers.clusterstacks.api.provider_models import (
    PROVIDER_RELEASES,
    NodeImageSpec,
    NodeImageStatus,
)
from ebbtide.reconcilers.clusterstacks.controllers.base import ClusterStackBaseReconciler
from ebbtide.reconcilers.clusterstacks.controllers.caches import ProviderCaches
from ebbtide.reconcilers.clusterstacks.images.glance import Glance
from ebbtide.reconcilers.clusterstacks.images.importer import ISSUE, Importer, Visit
from ebbtide.reconcilers.clusterstacks.images.transfers import Transfers
from ebbtide.reconcilers.clusterstacks.releases.assets import BadRelease
from ebbtide.reconcilers.clusterstacks.releases.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Stalled, Transient
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.framework.runtime.concurrency import ConcurrencyLimit
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.errors import NotFound
from ebbtide.watchers.resources import Json

CLOUD = "CloudAvailable"
CLIENT = "OpenStackImageServiceClientAvailable"
ACTIVE = "OpenStackImageActive"
_NO_CLIENT = "OpenStackImageServiceClientNotSet"
#: The installation in markers, without --cluster-name. No name can be the same.
UNNAMED = "-"
#: How long a new object gets to say which image it means.
NEW_OBJECT_GRACE = timedelta(minutes=2)


class NodeImageReconciler(ClusterStackBaseReconciler[NodeImageSpec, NodeImageStatus]):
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
        #: Several objects may stand for one image.
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    async def work(self, ctx: Visit) -> str:
        if ctx.obj.is_deleting:
            await self._finalize(ctx)
            return ""
        if self.settings.delete_unused_images:
            await ctx.add_finalizer()
        try:
            wanted_hash(ctx.spec.image.create_opts)
        except ValueError as error:
            raise Stalled("InvalidSpec", f"spec.image.createOpts.properties: {error}") from None
        with ctx.condition(CLOUD), _translating(ctx, "CloudNotSet"):
            login = await self._login(ctx)
        with self.per_host.slot(login.host, ctx.obj.key):
            with ctx.condition(CLOUD), _translating(ctx, "CloudNotSet"):
                importer = await self._importer(ctx, login)
            async with self._lock(importer):
                with ctx.condition(CLIENT), _translating(ctx, _NO_CLIENT):
                    named = await importer.glance.named(ctx.spec.image.create_opts)
                with ctx.condition(ACTIVE), _translating(ctx, ISSUE):
                    return await importer.converge(named)

    async def _login(self, ctx: Visit) -> Login:
        key = secret_of(ctx.obj)
        data = await self._secrets.read(key, to_clean_up=ctx.obj.is_deleting)
        if data is None:
            message = f"There is no Secret {key.name} with a clouds.yaml in this namespace."
            raise ctx.waiting("SecretNotFound", message, age=inf)
        if "clouds.yaml" not in data:  # It is not watched, so nothing would tell of its repair.
            raise ctx.lacking("CloudNotSet", f"The Secret {key.name} has no key clouds.yaml.")
        return logins.read(data, default="openstack")

    async def _importer(self, ctx: Visit, login: Login) -> Importer:
        obj, cloud = ctx.obj, self._clouds.open(login)
        glance = Glance(cloud, await cloud.project())
        marker = Marker(self.settings.cluster_name or UNNAMED, obj.resource.kind, *obj.key, obj.uid)
        access = partial(self._access, ctx)
        return Importer(ctx, glance, self.settings, self._transfers, marker, access)

    def _lock(self, importer: Importer) -> asyncio.Lock:
        key = importer.glance.project, importer.ctx.spec.image.create_opts.name
        return self._locks.setdefault(key, asyncio.Lock())

    async def _access(self, ctx: Visit) -> Access:
        """With any URL, a tenant could copy into Glance whatever the operator can reach."""
        for key in ctx.obj.owner_keys(PROVIDER_RELEASES):
            with suppress(FetchError, BadRelease):
                if (release := ReleaseName.parse(key.name)) and self.downloads.has(release):
                    assets = await self.downloads.assets(release, None, with_chart=False)
                    if any(each.url == ctx.spec.image.url for each in assets.images.values()):
                        return Access()
        if self.settings.image_hosts:
            return Access(hosts=self.settings.image_hosts)
        raise ctx.lacking(
            "OpenStackImageImportNotStartReason",
            "This cloud's Glance has no web-download. The operator uploads an image only from a "
            "URL that a release names, or from the hosts of --image-hosts.",
        )

    async def _finalize(self, ctx: Visit) -> None:
        """Keeping the image is always safe, so only an outage holds the object back for long."""
        if self.settings.delete_unused_images and self._has_undecided_namesake(ctx):
            message = "A new object names the same image, and has yet to find it in its project."
            raise ctx.waiting("Deleting", message)
        try:
            if self.settings.delete_unused_images and not await self._is_still_wanted(ctx):
                with _translating(ctx, ISSUE):
                    await self._delete_if_unused(await self._importer(ctx, await self._login(ctx)))
        except Transient:
            raise
        except NotReady as outcome:
            ctx.record_event("ImageKept", outcome.message, warning=True)
        await ctx.remove_finalizer()

    def _has_undecided_namesake(self, ctx: Visit) -> bool:
        """It may be for another project, and an image that is kept for it would stay for ever."""
        return ctx.obj.spec is not None and any(
            not other.status.image_id and ctx.now - other.created < NEW_OBJECT_GRACE
            for other in _naming(self.informer.store, ctx.spec.image.create_opts.name)
        )

    async def _is_still_wanted(self, ctx: Visit) -> bool:
        """Somebody deleted the object by hand, and its release is about to make it again."""
        for key in ctx.obj.owner_keys(PROVIDER_RELEASES):
            try:  # Live, as the cache may still hold an owner whose going has deleted this.
                owner = await self.manager.client.get(PROVIDER_RELEASES, key)
                if (release := ReleaseName.parse(key.name)) and "deletionTimestamp" not in owner[
                    "metadata"
                ]:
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
        """The last of the objects that share an image deletes it, whichever made it."""
        theirs, ours = Marker.read(image), importer.marker
        is_ours = theirs is not None and (theirs.installation, theirs.kind) == ours[:2]
        if not is_ours or image.get("owner") != importer.glance.project:
            return "this installation did not create it"
        others = await live.objects(self.manager.client, self.informer)
        has_it = any(o.status.image_id == image["id"] and not o.is_deleting for o in others)
        if has_it or any(not other.status.image_id for other in _naming(others, image["name"])):
            return "another OpenStackNodeImageRelease names it"
        return await importer.glance.reason_to_keep(image)


def _naming(objects: Iterable[CachedNodeImage], image: str) -> list[CachedNodeImage]:
    staying = (each for each in objects if not each.is_deleting)
    return [each for each in staying if each.spec and each.spec.image.create_opts.name == image]


@contextmanager
def _translating(ctx: Visit, reason: str) -> Iterator[None]:
    try:
        yield
    except errors.Unavailable as error:
        message = f"OpenStack is unavailable: {error}."
        raise Transient(reason, message, after=error.retry_after) from None
    except errors.BadLogin as error:
        # Also long after the login, as a token outlives its password.
        message = f"The Secret {secret_of(ctx.obj).name} does not work: {error}."
        ctx.set_condition(ConditionUpdate(CLOUD, False, "CloudNotSet", message))
        raise Stalled("CloudNotSet", message) from None
    except errors.Refused as error:
        raise ctx.lacking(reason, f"OpenStack refuses: {str(error).rstrip('. ')}.") from None
