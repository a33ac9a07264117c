"""This module keeps releases on disk, and downloads those that are missing.

A release's folder appears only once it is complete, and is never downloaded again. Its add-on
files join it later, when they are first needed.
"""

import asyncio
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path

import structlog

from ebbtide.reconcilers.clients.fetches import CachedFetch, FetchError, as_fetch_error
from ebbtide.reconcilers.clients.web import DownloadError, Missing, Web
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.releases import addons, assets, sources
from ebbtide.reconcilers.clusterstacks.releases.addons import AddonReader, Addons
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

_Download = Callable[[ReleaseSource, ReleaseName], Awaitable[None]]


class Downloads:
    """This serves releases to all reconcilers, which share each listing and each download."""

    def __init__(self, settings: ClusterStackSettings, web: Web, reader: AddonReader) -> None:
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
        self._reader = reader
        self._reading = asyncio.Lock()
        self._fetches: dict[tuple[ReleaseName, _Download], CachedFetch[bool]] = {}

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
            await self._fetch_once(self._download, self._source, release, reconcile_at)
        return await asyncio.to_thread(assets.read, folder, release, with_chart=with_chart)

    async def addons(self, release: ReleaseName, reconcile_at: str | None) -> Addons | None:
        """Read a release's add-ons, after downloading them if need be. Raise as `assets` does."""
        found = await self.assets(release, reconcile_at, with_chart=False)
        folder, version = self._root / str(release), found.addon_version
        if self._source and version and not addons.find_archive(folder, release, version):
            await self._fetch_once(self._download_addons, self._source, release, reconcile_at)
        async with self._reading:  # Many clusters ask at once, and one of them unpacks.
            return await asyncio.to_thread(self._reader.read, folder, release, found)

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

    async def _fetch_once(
        self,
        download: _Download,
        source: ReleaseSource,
        release: ReleaseName,
        reconcile_at: str | None,
    ) -> None:
        """Run a download, or share the result of one that is under way or has just failed."""
        fetch = self._fetches.setdefault((release, download), CachedFetch(self._backoff))
        await fetch.get(partial(self._fetch, download, source, release), reconcile_at)
        self._fetches.pop((release, download), None)

    async def _fetch(
        self, download: _Download, source: ReleaseSource, release: ReleaseName
    ) -> bool:
        try:
            async with asyncio.timeout(LONGEST_DOWNLOAD):
                await download(source, release)
        except BadRelease as error:
            message = f"The release {release} is refused: {error}."
            raise FetchError(message, is_transient=False) from None
        except (DownloadError, OSError) as error:
            raise as_fetch_error(f"Cannot download {release} from {source.name}", error) from None
        return True

    async def _download(self, source: ReleaseSource, release: ReleaseName) -> None:
        if self.has(release):
            return
        async with self._staged(source, release, assets.is_needed) as staging:
            # The provider needs no chart, but without one the release is only half published.
            await asyncio.to_thread(assets.read, staging, release, with_chart=True)
            await asyncio.to_thread(staging.rename, self._root / str(release))
        log.info("release downloaded", release=str(release))

    async def _download_addons(self, source: ReleaseSource, release: ReleaseName) -> None:
        folder = self._root / str(release)
        found = await asyncio.to_thread(assets.read, folder, release, with_chart=False)
        if (version := found.addon_version) is None or addons.find_archive(
            folder, release, version
        ):
            return
        async with self._staged(source, release, addons.is_addon_file) as staging:
            await asyncio.to_thread(_move_addons, staging, folder, release, found)
        log.info("add-ons downloaded", release=str(release))

    @asynccontextmanager
    async def _staged(
        self, source: ReleaseSource, release: ReleaseName, is_wanted: Callable[[str], bool]
    ) -> AsyncIterator[Path]:
        """Download some of a release's files into a folder that lasts for the block."""
        try:
            files = _needed(await source.files(str(release)), is_wanted)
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
            yield staging

    def _remove_abandoned(self) -> None:
        """Delete the partial downloads of a process that died."""
        for folder in self._root.glob(f"{_PARTIAL}*"):
            if time.time() - folder.stat().st_mtime > 2 * LONGEST_DOWNLOAD:
                shutil.rmtree(folder, ignore_errors=True)


def _move_addons(staging: Path, folder: Path, release: ReleaseName, found: Assets) -> None:
    """Move downloaded add-on files into their release's folder, unless they are invalid."""
    # Files that are refused are not kept, as the release may be only half published.
    with closing(AddonReader()) as reader:
        reader.read(staging, release, found)
    # The archive goes last, because it shows that the others are there.
    for file in sorted(staging.iterdir(), key=lambda file: file.suffix == ".tgz"):
        file.rename(folder / file.name)


def _needed(
    files: list[sources.ReleaseFile], is_wanted: Callable[[str], bool]
) -> list[sources.ReleaseFile]:
    """Return the files to download, or raise `BadRelease` for an unsafe name, size or count."""
    for file in files:
        if file.name in (".", "..") or not file.name.isprintable() or set(file.name) & set("/\\"):
            raise BadRelease(f"the name {file.name[:200]!r} escapes its folder")
        if is_wanted(file.name) and file.size > assets.LARGEST_ASSET:
            raise BadRelease(f"{file.name} is larger than {size(assets.LARGEST_ASSET)}")
    needed = [file for file in files if is_wanted(file.name)]
    if len(needed) > MOST_FILES:
        raise BadRelease(f"it has more than {MOST_FILES} charts and YAML files")
    return needed
