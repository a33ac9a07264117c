"""This module uploads and hashes images, which takes longer than a reconcile may."""

import asyncio
import hashlib
import tempfile
from collections.abc import Awaitable, Callable, Hashable
from pathlib import Path
from weakref import WeakValueDictionary

import structlog

from ebbtide.reconcilers.clients.openstack.errors import OpenStackError, Unavailable
from ebbtide.reconcilers.clients.web import Access, DownloadError, Web
from ebbtide.reconcilers.clusterstacks.images.glance import Glance
from ebbtide.watchers.resources import Json

log = structlog.get_logger()

LARGEST_IMAGE = 32 * 2**30
LONGEST_TRANSFER = 6 * 3600.0
#: Only a few transfers run at once, because an upload is first stored on the operator's disk.
CONCURRENT_TRANSFERS = 2


class Transfers:
    """This runs transfers in the background, and keeps each error for its object's reconcile."""

    def __init__(self, tasks: asyncio.TaskGroup, web: Web) -> None:
        self._tasks = tasks
        self._web = web
        self._slots = asyncio.Semaphore(CONCURRENT_TRANSFERS)
        #: A transfer may last hours, so no namespace gets every slot.
        self._of_namespace: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._running: set[Hashable] = set()
        self._hashes: dict[Hashable, str] = {}
        self._errors: dict[Hashable, Exception] = {}

    def is_uploading(self, glance: Glance, image: Json) -> bool:
        """Return whether an upload is running, or raise once an error that is not on the image."""
        key = glance.project, image["id"]
        self._raise_error_of(key)
        return key in self._running

    def upload(self, namespace: str, glance: Glance, image: Json, url: str, access: Access) -> None:
        """Start to download the URL and upload it to Glance. The result shows on the image."""

        async def work() -> None:
            try:
                with tempfile.TemporaryDirectory(prefix="ebbtide-image-") as folder:
                    async with asyncio.timeout(LONGEST_TRANSFER):
                        async with self._web.get(url, access) as reply:
                            await reply.save(file := Path(folder, "image"), LARGEST_IMAGE)
                        await glance.cloud.upload(image["id"], file)
            except (DownloadError, OpenStackError, OSError) as error:
                reason = str(error) or "it took too long"
                log.warning("upload failed", image=image["id"], error=reason)
                await glance.record_failure(image, reason)

        self._start(namespace, (glance.project, image["id"]), work)

    def hash(self, namespace: str, glance: Glance, image: Json, algorithm: str) -> str | None:
        """Return the hash, or None while the data is being read. An error is raised once."""
        key = glance.project, image["id"], algorithm

        async def work() -> None:
            hash_ = hashlib.new(algorithm, usedforsecurity=False)
            try:
                async with asyncio.timeout(LONGEST_TRANSFER):
                    await glance.cloud.download(image["id"], hash_.update)
            except TimeoutError:
                raise Unavailable("reading the image took too long") from None
            self._hashes[key] = hash_.hexdigest()

        self._raise_error_of(key)
        if key not in self._hashes:
            self._start(namespace, key, work)
        return self._hashes.get(key)

    def _raise_error_of(self, key: Hashable) -> None:
        if error := self._errors.pop(key, None):
            raise error

    def _start(self, namespace: str, key: Hashable, work: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                async with self._of_namespace.setdefault(namespace, asyncio.Lock()), self._slots:
                    await work()
            except Exception as error:  # noqa: BLE001 - the object's next reconcile reports it.
                self._errors[key] = error
            finally:
                self._running.discard(key)

        if key not in self._running:
            self._running.add(key)
            self._tasks.create_task(run())
