"""This module keeps releases on disk, and downloads those that are missing.

A release's folder appears only once it is complete, and is never downloaded again.
"""

import asyncio
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

import structlog

from ebbtide.reconcilers.clients.fetches import CachedFetch, FetchError, as_fetch_error
from ebbtide.reconcilers.clients.web import DownloadError, Missing, Web
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.releases import assets, sources
from ebbtide.reconcilers.clusterstacks.releases.assets import Assets, BadRelease
from ebbtide.reconcilers.clusterstacks.releases.sources import NoSource, ReleaseSource
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings
from ebbtide.reconcilers.framework.formats.wording import size
from ebbtide.watchers.backoff import Backoff

log = structlog.get_logger()

#: A download or a listing may take this many seconds, which is less than a reconcile may.
LONGEST_DOWNLOAD = 100.0
MOST_FILES = 10
_PARTIAL = ".partial-"


class Downloads:
    """This serves releases to all reconcilers, which share each listing and each download."""

    def __init__(self, settings: ClusterStackSettings, web: Web) -> None:
        self._root = settings.release_dir.absolute() / "cluster-stacks"
        self._source: ReleaseSource | None = None
        #: This says why there is no source. It is empty if there is one, or with --local.
        self.problem = ""
        try:
            self._source = None if settings.local else sources.configured(settings, web)
        except NoSource as error:
            self.problem = f"The operator has no source of releases: {error}."
            log.warning("no source of releases", reason=str(error))
        poll, resync = settings.clusterstacks_poll_period, settings.clusterstacks_resync_period
        self._backoff = Backoff(5 * poll, 3 * resync)
        self._listing = CachedFetch[list[str]](self._backoff, resync)
        self._fetches: dict[ReleaseName, CachedFetch[bool]] = {}

    @property
    def where(self) -> str:
        """Return the name of the source for a message, or the folder if there is no source."""
        return self._source.name if self._source else str(self._root)

    async def releases(self, reconcile_at: str | None) -> set[ReleaseName]:
        """Return the releases that are published, or raise `FetchError`."""
        if self._source:
            tags = await self._listing.get(partial(self._list, self._source), reconcile_at)
        else:
            tags = await asyncio.to_thread(self._folders)
        return {
            release for tag in tags if (release := ReleaseName.parse(tag)) and str(release) == tag
        }

    def has(self, release: ReleaseName) -> bool:
        """Return whether the release is on disk."""
        return (self._root / str(release)).is_dir()

    async def assets(
        self, release: ReleaseName, reconcile_at: str | None, *, with_chart: bool
    ) -> Assets:
        """Read a release, after downloading it if need be. Raise `FetchError` or `BadRelease`."""
        folder = self._root / str(release)
        if not self.has(release):
            if self._source is None:
                raise FetchError(f"There is no folder {folder}.", is_transient=False)
            fetch = self._fetches.setdefault(release, CachedFetch(self._backoff))
            await fetch.get(partial(self._fetch, self._source, release), reconcile_at)
        self._fetches.pop(release, None)
        return await asyncio.to_thread(assets.read, folder, release, with_chart=with_chart)

    def _folders(self) -> list[str]:
        try:
            return [path.name for path in self._root.iterdir() if path.is_dir()]
        except OSError as error:
            message = f"Cannot list {self._root}: {error.strerror}."
            raise FetchError(message, is_transient=False) from None

    async def _list(self, source: ReleaseSource) -> list[str]:
        try:
            async with asyncio.timeout(LONGEST_DOWNLOAD):
                return await source.tags()
        except (DownloadError, TimeoutError) as error:
            raise as_fetch_error(f"Cannot list the releases of {source.name}", error) from None

    async def _fetch(self, source: ReleaseSource, release: ReleaseName) -> bool:
        try:
            async with asyncio.timeout(LONGEST_DOWNLOAD):
                if not self.has(release):
                    await self._download(source, release)
        except BadRelease as error:
            message = f"The release {release} is refused: {error}."
            raise FetchError(message, is_transient=False) from None
        except (DownloadError, OSError) as error:
            raise as_fetch_error(f"Cannot download {release} from {source.name}", error) from None
        return True

    async def _download(self, source: ReleaseSource, release: ReleaseName) -> None:
        try:
            files = _needed(await source.files(str(release)))
        except Missing:
            message = (
                f"There is no release {release} in {source.name}, "
                "or that repository does not exist, or it needs a token."
            )
            raise FetchError(message, is_transient=False) from None
        self._root.mkdir(parents=True, exist_ok=True)
        self._remove_abandoned()
        with tempfile.TemporaryDirectory(prefix=_PARTIAL, dir=self._root) as name:
            (staging := Path(name, "release")).mkdir()
            for file in files:
                await file.save(staging / file.name)
                if (staging / file.name).stat().st_size != file.size:
                    raise BadRelease(f"{file.name} is truncated")
            # The provider needs no chart, but without one the release is only half published.
            await asyncio.to_thread(assets.read, staging, release, with_chart=True)
            await asyncio.to_thread(staging.rename, self._root / str(release))
        log.info("release downloaded", release=str(release))

    def _remove_abandoned(self) -> None:
        """Delete the partial downloads of a process that died."""
        for folder in self._root.glob(f"{_PARTIAL}*"):
            if time.time() - folder.stat().st_mtime > 2 * LONGEST_DOWNLOAD:
                shutil.rmtree(folder, ignore_errors=True)


def _needed(files: list[sources.ReleaseFile]) -> list[sources.ReleaseFile]:
    """Return the files to download, or raise `BadRelease` for an unsafe name, size or count."""
    for file in files:
        if file.name in (".", "..") or not file.name.isprintable() or set(file.name) & set("/\\"):
            raise BadRelease(f"the name {file.name[:200]!r} escapes its folder")
        if assets.is_needed(file.name) and file.size > assets.LARGEST_ASSET:
            raise BadRelease(f"{file.name} is larger than {size(assets.LARGEST_ASSET)}")
    needed = [file for file in files if assets.is_needed(file.name)]
    if len(needed) > MOST_FILES:
        raise BadRelease(f"it has more than {MOST_FILES} class charts and YAML files")
    return needed
