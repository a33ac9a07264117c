"""Takes an OpenStackNodeImageRelease to its cloud, and perhaps its image away at the end."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from math import inf
from weakref import WeakValueDictionary

from ebbtide.reconcilers.clients.openstack import errors, logins
from ebbtide.reconcilers.clients.openstack.clouds import Clouds
from ebbtide.reconcilers.clients.openstack.logins import Login
from ebbtide.reconcilers.clients.questions import NotFetched
from ebbtide.reconcilers.clients.web import Access, Web
from ebbtide.reconcilers.clusterstacks import imports
from ebbtide.reconcilers.clusterstacks.assets import BadRelease
from ebbtide.reconcilers.clusterstacks.caches import ProviderCaches
from ebbtide.reconcilers.clusterstacks.downloads import Downloads
from ebbtide.reconcilers.clusterstacks.glance import Glance
from ebbtide.reconcilers.clusterstacks.importer import ISSUE, Importer, Visit
from ebbtide.reconcilers.clusterstacks.names import Release
from ebbtide.reconcilers.clusterstacks.objects import NodeImageRelease, secret_of
from ebbtide.reconcilers.clusterstacks.provider_models import (
    PROVIDER_RELEASES,
    NodeImageSpec,
    NodeImageStatus,
)
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackFlags
from ebbtide.reconcilers.clusterstacks.transfers import Transfers
from ebbtide.reconcilers.clusterstacks.visit import StackReconciler
from ebbtide.reconcilers.framework.api.conditions import Finding
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.reconcile.outcomes import Blocked, Interrupted, Verdict
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.framework.runtime.concurrency import ConcurrencyLimit
from ebbtide.reconcilers.framework.runtime.controller import Context
from ebbtide.watchers.errors import NotFound
from ebbtide.watchers.resources import Json

CLOUD = "CloudAvailable"
CLIENT = "OpenStackImageServiceClientAvailable"
ACTIVE = "OpenStackImageActive"
_NO_CLIENT = "OpenStackImageServiceClientNotSet"
#: The installation in markers, without --cluster-name. No name can be the same.
UNNAMED = "-"
#: How long a new object gets to say which image it means.
NEWCOMER_GRACE = timedelta(minutes=2)


class NodeImageReconciler(StackReconciler[NodeImageSpec, NodeImageStatus]):
    def __init__(
        self,
        context: Context,
        flags: ClusterStackFlags,
        caches: ProviderCaches,
        downloads: Downloads,
        tasks: asyncio.TaskGroup,
    ) -> None:
        super().__init__(context, flags, caches.images, caches.predecessor, downloads)
        self._secrets = caches.secrets
        self._clouds = Clouds.of(context, flags)
        self._transfers = Transfers(tasks, Web.of(context))
        self.per_host = ConcurrencyLimit()
        #: Several objects may stand for one image.
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    async def work(self, visit: Visit) -> str:
        if visit.obj.is_deleting:
            await self._finalize(visit)
            return ""
        if self.flags.delete_unused_images:
            await visit.hold()
        try:
            imports.wanted_hash(visit.spec.image.create_opts)
        except ValueError as error:
            raise Blocked("InvalidSpec", f"spec.image.createOpts.properties: {error}") from None
        with visit.judging(CLOUD), _translating(visit, "CloudNotSet"):
            login = await self._login(visit)
        with self.per_host.slot(login.host, visit.obj.key):
            with visit.judging(CLOUD), _translating(visit, "CloudNotSet"):
                importer = await self._importer(visit, login)
            async with self._lock(importer):
                with visit.judging(CLIENT), _translating(visit, _NO_CLIENT):
                    named = await importer.glance.named(visit.spec.image.create_opts)
                with visit.judging(ACTIVE), _translating(visit, ISSUE):
                    return await importer.converge(named)

    async def _login(self, visit: Visit) -> Login:
        key = secret_of(visit.obj)
        data = await self._secrets.read(key, to_clean_up=visit.obj.is_deleting)
        if data is None:
            message = f"There is no Secret {key.name} with a clouds.yaml in this namespace."
            raise visit.waiting("SecretNotFound", message, age=inf)
        if "clouds.yaml" not in data:  # It is not watched, so nothing would tell of its repair.
            raise visit.lacking("CloudNotSet", f"The Secret {key.name} has no key clouds.yaml.")
        return logins.read(data, default="openstack")

    async def _importer(self, visit: Visit, login: Login) -> Importer:
        obj, cloud = visit.obj, self._clouds.open(login)
        glance = Glance(cloud, await cloud.project())
        marker = Marker(self.flags.cluster_name or UNNAMED, obj.resource.kind, *obj.key, obj.uid)
        access = partial(self._access, visit)
        return Importer(visit, glance, self.flags, self._transfers, marker, access)

    def _lock(self, importer: Importer) -> asyncio.Lock:
        key = importer.glance.project, importer.visit.spec.image.create_opts.name
        return self._locks.setdefault(key, asyncio.Lock())

    async def _access(self, visit: Visit) -> Access:
        """With any URL, a tenant could copy into Glance whatever the operator can reach."""
        for key in visit.obj.owner_keys(PROVIDER_RELEASES):
            with suppress(NotFetched, BadRelease):
                if (release := Release.parse(key.name)) and self.downloads.has(release):
                    assets = await self.downloads.assets(release, None, with_chart=False)
                    if any(each.url == visit.spec.image.url for each in assets.images.values()):
                        return Access()
        if self.flags.image_hosts:
            return Access(hosts=self.flags.image_hosts)
        raise visit.lacking(
            "OpenStackImageImportNotStartReason",
            "This cloud's Glance has no web-download. The operator uploads an image only from a "
            "URL that a release names, or from the hosts of --image-hosts.",
        )

    async def _finalize(self, visit: Visit) -> None:
        """Keeping the image is always safe, so only an outage holds the object back for long."""
        if self.flags.delete_unused_images and self._has_undecided_namesake(visit):
            message = "A new object names the same image, and has yet to find it in its project."
            raise visit.waiting("Deleting", message)
        try:
            if self.flags.delete_unused_images and not await self._is_still_wanted(visit):
                with _translating(visit, ISSUE):
                    await self._delete_if_unused(
                        await self._importer(visit, await self._login(visit))
                    )
        except Interrupted:
            raise
        except Verdict as verdict:
            visit.announce("ImageKept", verdict.message, warning=True)
        await visit.release()

    def _has_undecided_namesake(self, visit: Visit) -> bool:
        """It may be for another project, and an image that is kept for it would stay for ever."""
        return visit.obj.spec is not None and any(
            not other.status.image_id and visit.now - other.created < NEWCOMER_GRACE
            for other in _naming(self.informer.store, visit.spec.image.create_opts.name)
        )

    async def _is_still_wanted(self, visit: Visit) -> bool:
        """Somebody deleted the object by hand, and its release is about to make it again."""
        for key in visit.obj.owner_keys(PROVIDER_RELEASES):
            try:  # Live, as the cache may still hold an owner whose going has deleted this.
                owner = await self.context.client.get(PROVIDER_RELEASES, key)
                if (release := Release.parse(key.name)) and "deletionTimestamp" not in owner[
                    "metadata"
                ]:
                    assets = await self.downloads.assets(release, None, with_chart=False)
                    if visit.obj.key.name in assets.images:
                        return True
            except NotFound:
                continue
            except (NotFetched, BadRelease):
                return True
        return False

    async def _delete_if_unused(self, importer: Importer) -> None:
        visit, glance = importer.visit, importer.glance
        async with self._lock(importer):
            if (image := importer.choose(await glance.named(visit.spec.image.create_opts))) is None:
                return
            if reason := await self._reason_to_keep(importer, image):
                visit.announce("ImageKept", f"The image {image['id']} stays: {reason}.")
            else:
                await glance.delete(image)
                visit.announce("ImageDeleted", f"The image {image['id']} is deleted.")

    async def _reason_to_keep(self, importer: Importer, image: Json) -> str:
        """The last of the objects that share an image deletes it, whichever made it."""
        theirs, ours = Marker.read(image), importer.marker
        is_ours = theirs is not None and (theirs.installation, theirs.kind) == ours[:2]
        if not is_ours or image.get("owner") != importer.glance.project:
            return "this installation did not create it"
        others = await live.objects(self.context.client, self.informer)
        has_it = any(o.status.image_id == image["id"] and not o.is_deleting for o in others)
        if has_it or any(not other.status.image_id for other in _naming(others, image["name"])):
            return "another OpenStackNodeImageRelease names it"
        return await importer.glance.other_use(image)


def _naming(objects: Iterable[NodeImageRelease], image: str) -> list[NodeImageRelease]:
    staying = (each for each in objects if not each.is_deleting)
    return [each for each in staying if each.spec and each.spec.image.create_opts.name == image]


@contextmanager
def _translating(visit: Visit, reason: str) -> Iterator[None]:
    try:
        yield
    except errors.Unavailable as error:
        message = f"OpenStack is unavailable: {error}."
        raise Interrupted(reason, message, after=error.retry_after) from None
    except errors.BadLogin as error:
        # Also long after the login, as a token outlives its password.
        message = f"The Secret {secret_of(visit.obj).name} does not work: {error}."
        visit.state(Finding(CLOUD, False, "CloudNotSet", message))
        raise Blocked("CloudNotSet", message) from None
    except errors.Refused as error:
        raise visit.lacking(reason, f"OpenStack refuses: {str(error).rstrip('. ')}.") from None
