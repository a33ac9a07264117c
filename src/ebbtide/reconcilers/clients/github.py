"""This module lists and downloads the releases of one repository through GitHub's REST API."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, TypeAdapter, ValidationError

from ebbtide.reconcilers.clients.web import (
    Access,
    Denied,
    DownloadError,
    Reply,
    Throttled,
    Web,
)
from ebbtide.watchers.backoff import Backoff

PAGE_SIZE = 100
#: GitHub lists a thousand releases. It links to a further page, but answers that with 422.
MOST_PAGES = 10
#: A secondary rate limit may come as a bare 403 or 429. GitHub asks clients to wait this long.
RATE_LIMIT_BACKOFF = Backoff(60, 900)

T = TypeVar("T")


class Asset(BaseModel):
    """This is one file of a GitHub release."""

    id: int
    name: str
    size: int
    state: str
    #: A digest looks like `sha256:0123...`. Older assets have none.
    digest: str | None = None


class _GitHubRelease(BaseModel):
    tag_name: str
    draft: bool
    assets: list[Asset]


class _Page(NamedTuple):
    etag: str
    tags: list[str]
    next_url: str | None


class GitHub:
    """This reads one repository's releases, and sends no request while a rate limit lasts."""

    def __init__(self, web: Web, access: Access, *, owner: str, repository: str) -> None:
        """Prepare to call the API whose address is `access.origin`."""
        api = access.origin
        self._web = web
        self._root = f"{api.rstrip('/')}/repos/{quote(owner, '')}/{quote(repository, '')}/releases"
        self._access = access
        self._pages: dict[str, _Page] = {}
        self._limited_until = 0.0
        self._limit_message = ""
        self._backoffs = 0

    async def tags(self) -> list[str]:
        """Return the tags of the published releases, newest first, as far as GitHub lists them."""
        pages: dict[str, _Page] = {}
        url: str | None = f"{self._root}?per_page={PAGE_SIZE}"
        while url and url not in pages and len(pages) < MOST_PAGES:
            pages[url] = await self._page(url)
            url = pages[url].next_url
        self._pages = pages
        return [tag for page in pages.values() for tag in page.tags]

    async def assets(self, tag: str) -> list[Asset]:
        """Return a release's files, or raise `DownloadError` while one is being uploaded."""
        async with self._get(f"{self._root}/tags/{quote(tag, '')}") as reply:
            assets = (await self._parse(reply, _GitHubRelease)).assets
        if unfinished := [asset.name for asset in assets if asset.state != "uploaded"]:
            raise DownloadError(f"{unfinished[0]} is still being uploaded")
        return assets

    async def download(self, asset: Asset, file: Path) -> None:
        """Save the asset in the file, and check its SHA-256 digest if it has one."""
        algorithm, _, value = (asset.digest or "").partition(":")
        binary = {"Accept": "application/octet-stream"}
        async with self._get(f"{self._root}/assets/{asset.id}", binary) as reply:
            await reply.save(file, asset.size, sha256=value if algorithm == "sha256" else "")

    async def _page(self, url: str) -> _Page:
        known = self._pages.get(url)
        headers = {"If-None-Match": known.etag} if known and known.etag else {}
        async with self._get(url, headers) as reply:
            if known and reply.status == 304:
                return known
            releases = await self._parse(reply, list[_GitHubRelease])
        # The ETag of a full last page stays the same when another page comes to follow it.
        may_grow = len(releases) >= PAGE_SIZE and not reply.next_page
        etag = "" if may_grow else reply.headers.get("ETag", "")
        return _Page(etag, [r.tag_name for r in releases if not r.draft], reply.next_page)

    async def _parse(self, reply: Reply, type_: type[T]) -> T:
        try:
            return TypeAdapter(type_).validate_python(await reply.json())
        except ValidationError:
            raise DownloadError(f"the answer of {self._root} was not that of GitHub") from None

    @asynccontextmanager
    async def _get(
        self, url: str, headers: Mapping[str, str] | None = None
    ) -> AsyncIterator[Reply]:
        """Send a request, or raise `Throttled` without sending it while a rate limit lasts."""
        now = asyncio.get_running_loop().time
        # GitHub may ban a client that goes on asking while it is limited.
        if now() >= self._limited_until:
            usual = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
            try:
                async with self._web.get(url, self._access, usual | dict(headers or {})) as reply:
                    self._backoffs = 0
                    yield reply
                return
            except Throttled as error:
                hint = "" if self._access.authorization else ", and a token would raise it"
                self._limit_message = f"GitHub's rate limit is used up{hint}"
                self._back_off(None if error.is_guess else error.retry_after)
            except Denied as error:
                if error.status != 403:
                    raise
                causes = "a secondary rate limit, or a token that lacks the permission"
                self._limit_message = f"{error}, which means {causes}"
                self._back_off(None)
        raise Throttled(self._limit_message, self._limited_until - now())

    def _back_off(self, seconds: float | None) -> None:
        """Stop sending requests for this long, or for a doubling time if GitHub named none."""
        now = asyncio.get_running_loop().time()
        if seconds is None:
            # Requests that fail together count once.
            self._backoffs += now >= self._limited_until
            seconds = RATE_LIMIT_BACKOFF.delay(self._backoffs)
        self._limited_until = max(self._limited_until, now + seconds)
