"""This module downloads over HTTP, within limits on size, time, redirects and hosts.

It raises only the errors below, and their text never quotes the body of a reply:

    DownloadError    The download failed, and may succeed later.
    ├── Missing      The server answered 404.
    ├── Denied       The server answered 401 or 403.
    └── Throttled    The server asked for a wait of `retry_after` seconds.
"""

import asyncio
import hashlib
import json
import ssl
import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from prometheus_client import CollectorRegistry, Counter
from yarl import URL

from ebbtide import __version__
from ebbtide.reconcilers.clients.hosts import guarded_socket, is_among, is_metadata
from ebbtide.reconcilers.framework.formats.wording import size
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.backoff import retry_after
from ebbtide.watchers.transport.proxies import proxy_for

MOST_REDIRECTS = 5
MOST_PAGES = 100
LARGEST_JSON = 32 * 2**20
LONGEST_RETRY_AFTER = 3600.0
#: Connecting, and each read, may take this many seconds.
TIMEOUT = 30.0


class DownloadError(Exception):
    """A download failed. The text is safe to show in a condition."""


class Missing(DownloadError):
    """The server has nothing at the URL, or hides it from this client."""


class Denied(DownloadError):
    """The server refused the credentials, or the lack of them."""

    def __init__(self, message: str, status: int, challenge: str) -> None:
        super().__init__(message)
        self.status = status
        #: This is the header WWW-Authenticate. It is empty after a redirect to another origin.
        self.challenge = challenge


class Throttled(DownloadError):
    """The server's rate limit is used up."""

    def __init__(self, message: str, retry_after: float | None) -> None:
        super().__init__(message)
        #: This is true if the server did not say how long to wait.
        self.is_guess = retry_after is None
        seconds = 60 if retry_after is None else retry_after
        self.retry_after = min(max(seconds, 1), LONGEST_RETRY_AFTER)


@dataclass(frozen=True, kw_only=True)
class Access:
    """This says which credentials, CAs and hosts a download may use."""

    #: This is the value of the header Authorization.
    authorization: str = field(default="", repr=False)
    #: The authorization is sent to this origin, and never to another.
    origin: str = ""
    tls: ssl.SSLContext | bool = True
    #: The URL and every redirect must lead to one of these hosts. If it is empty, any will do.
    hosts: Collection[str] = ()


def trusting(certificates: str) -> ssl.SSLContext:
    """Return a TLS context that trusts these CAs and the system's, or raise `ValueError`."""
    context = ssl.create_default_context()
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # As for Helm, a CA need not be a root.
    try:
        context.load_verify_locations(cadata=certificates)
    except (ssl.SSLError, TypeError, ValueError):
        raise ValueError("must hold certificates in PEM") from None
    return context


def shown(url: str) -> str:
    """Return the URL without its login and its query, either of which may hold a secret."""
    with suppress(ValueError):
        parts = urlsplit(url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    return "the URL"


class Reply:
    """This is a successful reply, whose body can be read up to a limit."""

    def __init__(self, response: aiohttp.ClientResponse, url: str) -> None:
        self.status = response.status
        self.headers = response.headers
        self._response = response
        self._url = shown(url)

    @property
    def next_page(self) -> str | None:
        """Return the URL that the header Link gives for the next page, if there is one."""
        link = self._response.links.get("next")
        return str(link["url"]) if link else None

    async def read(self, limit: int) -> bytes:
        return b"".join([chunk async for chunk in self._chunks(limit)])

    async def json(self) -> Any:
        try:
            return json.loads(await self.read(LARGEST_JSON))
        except (ValueError, RecursionError):
            raise DownloadError(f"{self._url} did not answer with JSON") from None

    async def save(self, file: Path, limit: int, *, sha256: str = "") -> None:
        """Write a body of at most `limit` bytes to the file, and check its digest if given."""
        hash_ = hashlib.sha256()
        try:
            with file.open("wb") as stream:
                async for chunk in self._chunks(limit):
                    hash_.update(chunk)
                    await asyncio.to_thread(stream.write, chunk)
        except (aiohttp.ClientError, TimeoutError):
            raise  # These are OSErrors too, but say nothing about the file.
        except OSError as error:
            raise DownloadError(f"{file.name} cannot be stored: {error.strerror}") from None
        if sha256 not in ("", hash_.hexdigest()):
            raise DownloadError(f"{file.name} does not have the digest sha256:{sha256}")

    async def _chunks(self, limit: int) -> AsyncIterator[bytes]:
        too_large = DownloadError(f"{self._url} is larger than {size(limit)}")
        if (self._response.content_length or 0) > limit:
            raise too_large
        async for chunk in self._response.content.iter_chunked(2**20):
            if (limit := limit - len(chunk)) < 0:
                raise too_large
            yield chunk


class Web:
    """This sends the requests of all downloads, and counts their results."""

    def __init__(self, registry: CollectorRegistry | None) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(socket_factory=guarded_socket),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": f"ebbtide/{__version__}"},
            timeout=aiohttp.ClientTimeout(sock_connect=TIMEOUT, sock_read=TIMEOUT),
        )
        self._requests = Counter(
            "ebbtide_downloads_total",
            "This counts requests for releases, charts and images. The result is OK or an error.",
            ["result"],
            registry=registry,
        )

    @classmethod
    def of(cls, manager: ManagerContext) -> "Web":
        """Return the one instance that all areas of the process share."""

        def make() -> Web:
            web = cls(manager.registry)
            manager.exit_stack.push_async_callback(web.close)
            return web

        return manager.shared(cls, make)

    async def close(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def get(
        self, url: str, access: Access, headers: Mapping[str, str] | None = None
    ) -> AsyncIterator[Reply]:
        """Send a GET, follow its redirects and yield the reply, or raise `DownloadError`."""
        result = "OK"
        try:
            async with await self._follow(url, access, headers or {}) as response:
                if response.status >= 400:
                    raise _error_from(response, url)
                yield Reply(response, url)
        except (aiohttp.ClientError, TimeoutError) as error:
            result = DownloadError.__name__
            raise DownloadError(f"{shown(url)} {_failure(error)}") from None
        except DownloadError as error:
            result = type(error).__name__
            raise
        finally:
            self._requests.labels(result).inc()

    async def _follow(
        self, first: str, access: Access, headers: Mapping[str, str]
    ) -> aiohttp.ClientResponse:
        url = _allowed(URL(), first, access)
        for _ in range(MOST_REDIRECTS + 1):
            own = dict(headers)
            if access.authorization and _origin(url) == _origin(URL(access.origin)):
                url, own["Authorization"] = url.with_user(None), access.authorization
            response = await self._session.get(
                url, headers=own, ssl=access.tls, allow_redirects=False, proxy=proxy_for(str(url))
            )
            if response.status not in (301, 302, 303, 307, 308):
                return response
            response.release()
            url = _allowed(url, response.headers.get("Location", ""), access)
        raise DownloadError(f"{shown(first)} redirects more than {MOST_REDIRECTS} times")


def _origin(url: URL) -> tuple[str, str, int | None]:
    # The origin that yarl gives would tell https://host from https://host:443.
    return url.scheme, (url.host or "").lower(), url.port


def _allowed(base: URL, text: str, access: Access) -> URL:
    """Return `text` as a URL relative to `base`, or raise `DownloadError` if it is forbidden."""
    try:
        # A signed address must reach its server byte for byte.
        url = base.join(URL(text, encoded=text.isascii() and " " not in text))
        host = url.host if url.scheme in ("http", "https") and url.port else None
    except ValueError:
        host = None
    if not host:
        raise DownloadError(f"{shown(text)} is not an http or https URL")
    if access.hosts and not is_among(host, access.hosts):
        raise DownloadError(f"the host {host} is not among those that the administrator allows")
    with suppress(ValueError):  # Behind a proxy, `guarded_socket` never sees this host.
        if is_metadata(host):
            raise DownloadError(f"the host {host} is a link-local or metadata address")
    return url


def _error_from(response: aiohttp.ClientResponse, url: str) -> DownloadError:
    status, headers = response.status, response.headers
    message = f"{shown(url)} answered {status}"
    wait, reset = retry_after(headers), headers.get("X-RateLimit-Reset", "")
    if status in (403, 429) and wait is not None:
        return Throttled(message, wait)
    if status in (403, 429) and headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        return Throttled(message, int(reset) - time.time())
    if status == 429:
        return Throttled(message, None)
    if status in (401, 403):
        # A challenge says where to send the password, which is not for a blob store to choose.
        is_own = _origin(response.url) == _origin(URL(url))
        return Denied(message, status, headers.get("WWW-Authenticate", "") if is_own else "")
    return Missing(message) if status == 404 else DownloadError(message)


def _failure(error: Exception) -> str:
    """Return what went wrong, in words that follow the URL in a sentence."""
    match error:
        case TimeoutError():
            return "did not answer in time"
        case aiohttp.ClientConnectorCertificateError():
            return "has a certificate that is not trusted"
        case aiohttp.ClientSSLError():
            return "does not speak TLS"
        case aiohttp.ClientConnectorError():
            return f"cannot be reached: {error.os_error.strerror or 'no connection'}"
        case aiohttp.ClientPayloadError():
            return "was cut short"
    return f"did not answer ({type(error).__name__})"
