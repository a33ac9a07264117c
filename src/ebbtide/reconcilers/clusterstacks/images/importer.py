"""This module takes the next step for one image in Glance: it creates, fills or verifies it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime

from ebbtide.reconcilers.clients.openstack import errors
from ebbtide.reconcilers.clients.web import Access, shown
from ebbtide.reconcilers.clusterstacks.api.hashes import wanted_hash
from ebbtide.reconcilers.clusterstacks.api.status import NOT_IMPORTED
from ebbtide.reconcilers.clusterstacks.images import properties
from ebbtide.reconcilers.clusterstacks.images.context import NodeImageContext
from ebbtide.reconcilers.clusterstacks.images.glance import IMPORT_LOCK, WEB_DOWNLOAD, Glance
from ebbtide.reconcilers.clusterstacks.images.properties import FAILURE, HASH, UNVERIFIED
from ebbtide.reconcilers.clusterstacks.images.transfers import Transfers
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.api.markers import Marker, Ownership
from ebbtide.reconcilers.framework.api.metadata import ADOPT, RECONCILE_AT
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled
from ebbtide.reconcilers.framework.reconcile.retries import RetryState
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.resources import Json

STARTED = "OpenStackImageImportStarted"
REUSED = "OpenStackImageReused"
ISSUE = "IssueWithOpenStackImage"
_NOT_STARTED = "OpenStackImageImportNotStartReason"
_HOW_TO_RETRY = f"set the annotation {RECONCILE_AT} to a new value"
#: The wait between two attempts doubles up to this many seconds.
LONGEST_PAUSE = 3600.0


@dataclass(frozen=True)
class Importer:
    """This does the work in Glance for one reconcile of an OpenStackNodeImageRelease."""

    ctx: NodeImageContext
    glance: Glance
    settings: ClusterStackSettings
    transfers: Transfers
    marker: Marker
    #: This returns how the operator itself may download the URL, or raises `Stalled`.
    access: Callable[[], Awaitable[Access]]

    async def ensure(self, named: list[Json]) -> str:
        """Return Ready's message if the image is usable, or take a step and raise `NotReady`.

        `named` lists the images that have the wanted name or ID.
        """
        image = self.choose(named) or await self._create(named)
        self.ctx.status.image_id = image["id"]
        match image["status"]:
            case "active":
                self.ctx.set_condition(ConditionUpdate(STARTED, True, "", ""))
                return await self._accept(image)
            case "queued":
                raise await self._fill(image)
            case "saving" | "uploading" | "importing" | "deleted" | "pending_delete":
                raise await self._wait(image)
        raise self.ctx.stalled(ISSUE, f"{_subject(image)} is {image['status']} in Glance.")

    def choose(self, named: list[Json]) -> Json | None:
        """Return the image that the object means, if any. Raise `Stalled` if several fit."""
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
            message = f"Several images are named {options.name}: {ids}. Delete all but one."
            raise self.ctx.stalled(ISSUE, message)
        return next(iter(found), None)

    async def _create(self, named: list[Json]) -> Json:
        """Create an empty image, or return the one that an earlier request has created."""
        wanted = self.ctx.spec.image
        options = wanted.create_opts
        self.ctx.status.image_id = ""
        if not (options.disk_format and options.container_format):
            raise self.ctx.stalled(
                "OpenStackImageNotCreateYet",
                f"There is no image {options.name}, and an import needs createOpts.disk_format "
                "and container_format.",
            )
        if untagged := [each["id"] for each in named if each.get("owner") == self.glance.project]:
            raise self.ctx.stalled(
                ISSUE,
                f"The project has an image {options.name} without the tags "
                f"{', '.join(options.tags)}: {', '.join(sorted(untagged))}. A second of that name "
                "would break the machine templates. Add the tags to it, or rename it.",
            )
        body = properties.creation_body(wanted, self.marker)
        for id_ in properties.ids_to_try(options, self.glance.project):
            try:
                return await self.glance.create(body | {"id": id_})
            except errors.Conflict:
                other = await self.glance.get(id_) or {}
                if (other.get("owner"), other.get("name")) == (self.glance.project, options.name):
                    return other
        raise Stalled(ISSUE, f"The ID {options.id} is taken, perhaps by an image that was deleted.")

    async def _fill(self, image: Json) -> NotReady:
        """Start an attempt for an image that is `queued`, if one is due and none is running.

        An image is also `queued` after a failed import, and for a moment after one has started.
        """
        if image.get("owner") != self.glance.project:
            return self.ctx.stalled(ISSUE, f"{_subject(image)} is another project's, and empty.")
        latest = properties.latest_attempt(image)
        is_untried = latest is None and self._is_ours(image)
        task = {} if is_untried else await self.glance.latest_task(image)
        is_busy = task.get("status") in ("pending", "processing")
        is_busy |= not task and bool(image.get(IMPORT_LOCK))
        if is_busy or self.transfers.is_uploading(self.glance, image):
            return await self._wait(image)
        # An attempt that has ended since the listing has left its result on the image.
        image = await self.glance.get(image["id"]) or image
        if image["status"] != "queued":
            return await self._wait(image)

        attempts = properties.read_attempts(image, self.ctx.obj.key).for_request(self._request)
        backoff = Backoff(5 * self.settings.clusterstacks_poll_period, LONGEST_PAUSE)
        if not attempts.tries:
            # Whoever has just created an image without a marker may be about to fill it.
            if not (latest or Marker.read(image)) and 0 <= self._age(image, None) < backoff.first:
                return self._not_imported_yet(f"{_subject(image)} is still empty.")
            return await self._attempt(image, attempts)
        limit = self.settings.image_import_attempts
        failure = self._import_failure(image, _failure_reason(image, task))
        if attempts.tries >= limit:
            tried = f"That was tried {counted(limit, 'time')}."
            return self.ctx.stalled(ISSUE, f"{failure} {tried} To go on, {_HOW_TO_RETRY}.")
        if left := attempts.seconds_left(backoff, self.ctx.now):
            message = f"{failure} That was attempt {attempts.tries} of {limit}."
            return Progressing(ISSUE, message, after=min(left, backoff.delay(attempts.tries)))
        return await self._attempt(image, attempts)

    async def _attempt(self, image: Json, earlier: RetryState) -> NotReady:
        """Start an import, or an upload if this Glance cannot download the image itself."""
        ctx, url = self.ctx, self.ctx.spec.image.url
        attempts = earlier.tried(ctx.now)
        with ctx.condition(STARTED):
            can_download = WEB_DOWNLOAD in await self.glance.import_methods()
            access = None if can_download else await self.access()
            # The attempt is counted first, so that no crash can make the attempts endless.
            record = properties.attempts_record(ctx.obj.key, attempts) | properties.source(url)
            image = await self.glance.change(image, record | {FAILURE: None})
            if access:
                self.transfers.upload(ctx.obj.key.namespace, self.glance, image, url, access)
            else:
                await self._start_import(image, url)
        ctx.record_event("ImportStarted", f"Attempt {attempts.tries} to import {self._url}.")
        return self._not_imported_yet(f"{_subject(image)} is being imported.")

    async def _start_import(self, image: Json, url: str) -> None:
        try:
            await self.glance.start_import(image, url)
        except errors.Conflict:
            pass  # Another import is under way.
        except (errors.Refused, errors.Unavailable) as error:
            reason = str(error).replace(url, self._url).rstrip(". ")
            await self.glance.record_failure(image, reason)
            message = self._import_failure(image, reason)
            raise Progressing(_NOT_STARTED, message, after=self.ctx.poll()) from None

    async def _wait(self, image: Json) -> NotReady:
        """Return the outcome for an import that is running, or has run for too long."""
        age = self._age(image, properties.latest_attempt(image))
        timeout = self.settings.image_import_timeout
        if not timeout or age < timeout:
            return self._not_imported_yet(f"{_subject(image)} is being imported.", age=age)
        return await self._fail_or_replace(
            image,
            "OpenStackImageImportTimeOutReason",
            f"{_subject(image)} is still {image['status']} after {timeout / 60:.3g} min.",
        )

    async def _accept(self, image: Json) -> str:
        """Check an active image's hash and source, unhide it, and return Ready's message."""
        ctx, wanted = self.ctx, self.ctx.spec.image
        is_unverified = UNVERIFIED in image and image.get("owner") == self.glance.project
        has_matched = await self._verify(image, is_unverified)
        if properties.has_other_source(image, wanted.url) and not (has_matched or ctx.obj.adopts):
            message = (
                f"{_subject(image)} came from {image.get(properties.SOURCE_URL)}, and not from "
                f"{self._url}. Give the new one another name, or delete the old one, or accept "
                f"it with the annotation {ADOPT}=true."
            )
            raise ctx.stalled("SourceMismatch", message)
        hidden = bool(wanted.create_opts.os_hidden)
        if is_unverified and not (has_matched or self._is_ours(image) or ctx.obj.adopts):
            message = (
                f"{_subject(image)} stays hidden until it has matched the hash that another "
                f"object gave. Delete it, or accept it with the annotation {ADOPT}=true."
            )
            raise ctx.stalled("HashMismatch", message)
        if is_unverified:
            await self.glance.change(image, {UNVERIFIED: None, "os_hidden": hidden})
        elif image.get("os_hidden") and not hidden:
            message = f"{_subject(image)} is hidden in Glance, where no machine finds it by name."
            raise ctx.stalled(ISSUE, message)

        theirs = Marker.read(image)
        ctx.remove_condition(REUSED)
        if theirs and theirs.name != self.marker.name and not has_matched:
            message = (
                f"It was imported for {theirs.name}. If the file has changed since, it is old."
            )
            ctx.set_condition(ConditionUpdate(REUSED, True, "ImportedEarlier", message))
        whose = "" if image.get("owner") == self.glance.project else " It is another project's."
        return f"{_subject(image)} is active.{whose}"

    async def _verify(self, image: Json, is_unverified: bool) -> bool:
        """Return true if the image has the wanted hash, and false if no hash is wanted.

        Raise `NotReady` if the hash differs or is still being computed. Glance accepts an
        expected hash, but never compares it.
        """
        options = self.ctx.spec.image.create_opts
        if (wanted := wanted_hash(options)) is None:
            return False
        if (actual := properties.known_hash(image, wanted.algorithm)) is None:
            namespace = self.ctx.obj.key.namespace
            actual = self.transfers.hash(namespace, self.glance, image, wanted.algorithm)
            if actual is None:
                message = f"{_subject(image)} is being read, for its {wanted.algorithm} hash."
                raise self._not_imported_yet(message)
            if self._is_ours(image):
                await self.glance.change(image, {HASH + wanted.algorithm: actual})
        if actual == wanted.value:
            return True
        message = f"{_subject(image)} has the {wanted.algorithm} hash {actual}, not {wanted.value}."
        if options.disk_format not in (None, image.get("disk_format")):
            message += f" The cloud has converted it to {image.get('disk_format')}."
        if not is_unverified:
            raise self.ctx.stalled("HashMismatch", message)
        raise await self._fail_or_replace(image, "HashMismatch", f"{message} It stays hidden.")

    async def _fail_or_replace(self, image: Json, reason: str, message: str) -> NotReady:
        """Report an image that has never been usable, or delete it if a retry was asked for."""
        attempts = properties.read_attempts(image, self.ctx.obj.key)
        is_replaceable = not (image.get("protected") or self.ctx.spec.image.create_opts.id)
        if not (attempts.tries and is_replaceable and self._is_ours(image)):
            return self.ctx.stalled(reason, f"{message} To import it again, delete it.")
        if attempts.request == self._request:
            return self.ctx.stalled(reason, f"{message} To import it again, {_HOW_TO_RETRY}.")
        await self.glance.delete(image)
        return self._not_imported_yet(f"{_subject(image)} is being replaced.")

    def _not_imported_yet(self, message: str, *, age: float = 0) -> Progressing:
        return Progressing(NOT_IMPORTED, message, after=self.ctx.poll(age))

    def _import_failure(self, image: Json, reason: str) -> str:
        return f"{_subject(image)} could not be imported from {self._url}: {reason}."

    def _is_ours(self, image: Json) -> bool:
        is_marked = self.marker.ownership_of(image) is not Ownership.FOREIGN
        return is_marked and image.get("owner") == self.glance.project

    def _age(self, image: Json, since: datetime | None) -> float:
        """Return the seconds since that time, or else since the image was last changed."""
        start = since or datetime.fromisoformat(image["updated_at"])
        return (self.ctx.now - start).total_seconds()

    @property
    def _request(self) -> str:
        """Return what the attempts are counted for. A new URL or `reconcile-at` starts anew."""
        obj = self.ctx.obj
        return digest(obj.uid, obj.reconcile_at, self.ctx.spec.image.url)

    @property
    def _url(self) -> str:
        """Return the image's URL as a message may show it."""
        return shown(self.ctx.spec.image.url)


def _subject(image: Json) -> str:
    return f"The image {image['name']} ({image['id']})"


def _failure_reason(image: Json, task: Json) -> str:
    if FAILURE in image:
        return str(image[FAILURE])
    said = [f"Glance says {str(task['message'])[:300]!r}"] if task.get("message") else []
    if stores := image.get("os_glance_failed_import"):
        said.append(f"it failed in the stores {stores}")
    return "; ".join(said) or "Glance gives no reason"
