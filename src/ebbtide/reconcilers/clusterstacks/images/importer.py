"""One pass over one image in Glance: creates it, fills it, and verifies it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from math import inf

from ebbtide.reconcilers.clients.openstack import errors
from ebbtide.reconcilers.clients.web import Access, shown
from ebbtide.reconcilers.clusterstacks.api.hashes import wanted_hash
from ebbtide.reconcilers.clusterstacks.api.provider_models import NodeImageSpec, NodeImageStatus
from ebbtide.reconcilers.clusterstacks.api.status import NOT_IMPORTED
from ebbtide.reconcilers.clusterstacks.images import properties
from ebbtide.reconcilers.clusterstacks.images.glance import IMPORT_LOCK, WEB_DOWNLOAD, Glance
from ebbtide.reconcilers.clusterstacks.images.properties import FAILURE, HASH, UNVERIFIED, Attempts
from ebbtide.reconcilers.clusterstacks.images.transfers import Transfers
from ebbtide.reconcilers.clusterstacks.reconcile.context import ClusterStackContext
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.api.markers import Marker, Ownership
from ebbtide.reconcilers.framework.api.metadata import ADOPT, RECONCILE_AT
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.resources import Json

STARTED = "OpenStackImageImportStarted"
REUSED = "OpenStackImageReused"
ISSUE = "IssueWithOpenStackImage"
_NOT_STARTED = "OpenStackImageImportNotStartReason"
_ANEW = f"set the annotation {RECONCILE_AT} to a new value"
LONGEST_PAUSE = 3600.0

Visit = ClusterStackContext[NodeImageSpec, NodeImageStatus]


@dataclass(frozen=True)
class Importer:
    ctx: Visit
    glance: Glance
    settings: ClusterStackSettings
    transfers: Transfers
    marker: Marker
    #: How the operator itself may fetch the URL. It raises a verdict if it may not.
    access: Callable[[], Awaitable[Access]]

    async def converge(self, named: list[Json]) -> str:
        image = self.choose(named) or await self._create(named)
        self.ctx.note(image_id=image["id"])
        match image["status"]:
            case "active":
                self.ctx.set_condition(ConditionUpdate(STARTED, True, "", ""))
                return await self._accept(image)
            case "queued":
                raise await self._fill(image)
            case "saving" | "uploading" | "importing" | "deleted" | "pending_delete":
                raise await self._wait(image)
        raise self.ctx.lacking(ISSUE, f"{_subject(image)} is {image['status']} in Glance.")

    def choose(self, named: list[Json]) -> Json | None:
        options = self.ctx.spec.image.create_opts
        found = properties.candidates(
            named,
            options,
            project=self.glance.project,
            marker=self.marker,
            remembered=self.ctx.status.image_id,
        )
        if len(found) > 1:
            ids = ", ".join(sorted(image["id"] for image in found))
            message = f"Several images are named {options.name}: {ids}. Leave one."
            raise self.ctx.lacking(ISSUE, message)
        return next(iter(found), None)

    async def _create(self, named: list[Json]) -> Json:
        wanted = self.ctx.spec.image
        options = wanted.create_opts
        self.ctx.note(image_id="")
        if not (options.disk_format and options.container_format):
            raise self.ctx.lacking(
                "OpenStackImageNotCreateYet",
                f"There is no image {options.name}, and an import needs createOpts.disk_format "
                "and container_format.",
            )
        if twins := [each["id"] for each in named if each.get("owner") == self.glance.project]:
            raise self.ctx.lacking(
                ISSUE,
                f"The project has an image {options.name} without the tags "
                f"{', '.join(options.tags)}: {', '.join(sorted(twins))}. A second of that name "
                "would break the machine templates. Add the tags to it, or rename it.",
            )
        for id_ in properties.ids(options, self.glance.project):
            try:
                return await self.glance.create(
                    properties.creation(wanted, self.marker) | {"id": id_}
                )
            except errors.Conflict:
                twin = await self.glance.get(id_) or {}
                if (twin.get("owner"), twin.get("name")) == (self.glance.project, options.name):
                    return twin
        raise Stalled(ISSUE, f"The ID {options.id} is taken, perhaps by an image that was deleted.")

    async def _fill(self, image: Json) -> NotReady:
        """An image is also `queued` after a failed import, and for a moment after a new one."""
        if image.get("owner") != self.glance.project:
            return self.ctx.lacking(ISSUE, f"{_subject(image)} is another project's, and empty.")
        latest = Attempts.latest(image)
        task = (
            {} if latest is None and self._is_ours(image) else await self.glance.latest_task(image)
        )
        is_busy = task.get("status") in ("pending", "processing")
        is_busy |= not task and bool(image.get(IMPORT_LOCK))
        if is_busy or self.transfers.is_uploading(self.glance, image):
            return await self._wait(image)
        # Read again: an attempt that ended since the listing has left its outcome on the image.
        image = await self.glance.get(image["id"]) or image
        if image["status"] != "queued":
            return await self._wait(image)

        made = Attempts.read(image, self.ctx.obj.key)
        backoff = Backoff(5 * self.ctx.poll_period, LONGEST_PAUSE)
        if made is None or made.request != self._request:
            # Whoever made an unmarked one may be about to fill it.
            age = inf if latest or Marker.read(image) else self._age(image, None)
            if 0 <= age < backoff.first:
                return self.ctx.waiting(NOT_IMPORTED, f"{_subject(image)} is still empty.")
            return await self._attempt(image, 1)
        limit, pause = self.settings.image_import_attempts, backoff.delay(made.count)
        failure = f"{_subject(image)} could not be imported from {self._url}: {_why(image, task)}."
        if made.count >= limit:
            gave_up = f"{failure} That was tried {counted(limit, 'time')}. To go on, {_ANEW}."
            return self.ctx.lacking(ISSUE, gave_up)
        if (left := pause - self._age(image, made.at)) > 0:
            message = f"{failure} That was attempt {made.count} of {limit}."
            return Progressing(ISSUE, message, after=min(left, pause))
        return await self._attempt(image, made.count + 1)

    async def _attempt(self, image: Json, count: int) -> NotReady:
        ctx, url = self.ctx, self.ctx.spec.image.url
        with ctx.condition(STARTED):
            access = (
                None if WEB_DOWNLOAD in await self.glance.import_methods() else await self.access()
            )
            # Counted first, so that no crash can make the attempts endless.
            attempts = {
                Attempts.property(ctx.obj.key): str(Attempts(count, ctx.now, self._request))
            }
            image = await self.glance.change(
                image, attempts | properties.source(url) | {FAILURE: None}
            )
            if access:
                self.transfers.upload(ctx.obj.key.namespace, self.glance, image, url, access)
            else:
                await self._start_import(image, url)
        ctx.record_event("ImportStarted", f"Attempt {count} to import {self._url}.")
        return ctx.waiting(NOT_IMPORTED, f"{_subject(image)} is being imported.")

    async def _start_import(self, image: Json, url: str) -> None:
        try:
            await self.glance.start_import(image, url)
        except errors.Conflict:
            pass  # Another import is under way.
        except (errors.Refused, errors.Unavailable) as error:
            reason = str(error).replace(url, self._url).rstrip(". ")
            await self.glance.record_failure(image, reason)
            message = f"{_subject(image)} could not be imported from {self._url}: {reason}."
            raise self.ctx.waiting(_NOT_STARTED, message) from None

    async def _wait(self, image: Json) -> NotReady:
        age, timeout = self._age(image, Attempts.latest(image)), self.settings.image_import_timeout
        if not timeout or age < timeout:
            return self.ctx.waiting(NOT_IMPORTED, f"{_subject(image)} is being imported.", age=age)
        return await self._give_up(
            image,
            "OpenStackImageImportTimeOutReason",
            f"{_subject(image)} is still {image['status']} after {timeout / 60:.3g} min.",
        )

    async def _accept(self, image: Json) -> str:
        ctx, wanted = self.ctx, self.ctx.spec.image
        is_held = UNVERIFIED in image and image.get("owner") == self.glance.project
        is_proven = await self._verify(image, is_held)
        if properties.has_other_source(image, wanted.url) and not (is_proven or ctx.obj.adopts):
            message = (
                f"{_subject(image)} came from {image.get(properties.SOURCE_URL)}, and not from "
                f"{self._url}. Give the new one another name, or delete the old one, or accept "
                f"it with the annotation {ADOPT}=true."
            )
            raise ctx.lacking("SourceMismatch", message)
        hidden = bool(wanted.create_opts.os_hidden)
        if is_held and not (is_proven or self._is_ours(image) or ctx.obj.adopts):
            message = (
                f"{_subject(image)} stays hidden until it has matched the hash that another "
                f"object gave. Delete it, or accept it with the annotation {ADOPT}=true."
            )
            raise ctx.lacking("HashMismatch", message)
        if is_held:
            await self.glance.change(image, {UNVERIFIED: None, "os_hidden": hidden})
        elif image.get("os_hidden") and not hidden:
            message = f"{_subject(image)} is hidden in Glance, where no machine finds it by name."
            raise ctx.lacking(ISSUE, message)

        theirs = Marker.read(image)
        ctx.remove_condition(REUSED)
        if theirs and theirs.name != self.marker.name and not is_proven:
            message = (
                f"It was imported for {theirs.name}. If the file has changed since, it is old."
            )
            ctx.set_condition(ConditionUpdate(REUSED, True, "ImportedEarlier", message))
        whose = "" if image.get("owner") == self.glance.project else " It is another project's."
        return f"{_subject(image)} is active.{whose}"

    async def _verify(self, image: Json, is_held: bool) -> bool:
        """Glance accepts a hash and never compares it. Returns whether there was one."""
        options = self.ctx.spec.image.create_opts
        if (wanted := wanted_hash(options)) is None:
            return False
        if (actual := properties.known_hash(image, wanted.algorithm)) is None:
            namespace = self.ctx.obj.key.namespace
            actual = self.transfers.hash(namespace, self.glance, image, wanted.algorithm)
            if actual is None:
                message = f"{_subject(image)} is being read, for its {wanted.algorithm} hash."
                raise self.ctx.waiting(NOT_IMPORTED, message)
            if self._is_ours(image):
                await self.glance.change(image, {HASH + wanted.algorithm: actual})
        if actual == wanted.value:
            return True
        message = f"{_subject(image)} has the {wanted.algorithm} hash {actual}, not {wanted.value}."
        if options.disk_format not in (None, image.get("disk_format")):
            message += f" The cloud has converted it to {image.get('disk_format')}."
        if not is_held:
            raise self.ctx.lacking("HashMismatch", message)
        raise await self._give_up(image, "HashMismatch", f"{message} It stays hidden.")

    async def _give_up(self, image: Json, reason: str, message: str) -> NotReady:
        """On an image that nobody has been able to use. If asked anew, we start from nothing."""
        made = Attempts.read(image, self.ctx.obj.key)
        is_spare = not (image.get("protected") or self.ctx.spec.image.create_opts.id)
        if not (made and is_spare and self._is_ours(image)):
            return self.ctx.lacking(reason, f"{message} To import it again, delete it.")
        if made.request == self._request:
            return self.ctx.lacking(reason, f"{message} To import it again, {_ANEW}.")
        await self.glance.delete(image)
        return self.ctx.waiting(NOT_IMPORTED, f"{_subject(image)} is being replaced.")

    def _is_ours(self, image: Json) -> bool:
        is_marked = self.marker.ownership_of(image) is not Ownership.FOREIGN
        return is_marked and image.get("owner") == self.glance.project

    def _age(self, image: Json, since: datetime | None) -> float:
        start = since or datetime.fromisoformat(image["updated_at"])
        return (self.ctx.now - start).total_seconds()

    @property
    def _request(self) -> str:
        obj = self.ctx.obj
        return digest(obj.uid, obj.reconcile_at, self.ctx.spec.image.url)

    @property
    def _url(self) -> str:
        return shown(self.ctx.spec.image.url)


def _subject(image: Json) -> str:
    return f"The image {image['name']} ({image['id']})"


def _why(image: Json, task: Json) -> str:
    if FAILURE in image:
        return str(image[FAILURE])
    said = [f"Glance says {str(task['message'])[:300]!r}"] if task.get("message") else []
    if stores := image.get("os_glance_failed_import"):
        said.append(f"it failed in the stores {stores}")
    return "; ".join(said) or "Glance gives no reason"
