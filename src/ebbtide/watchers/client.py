"""This module calls the Kubernetes API with plain JSON, and with a timeout on every request."""

import asyncio
import json
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from contextlib import contextmanager
from math import inf
from typing import NamedTuple, Protocol, TypeVar
from urllib.parse import urlsplit

import aiohttp
import msgspec
from prometheus_client import CollectorRegistry, Counter, Histogram

from ebbtide import __version__
from ebbtide.watchers.backoff import retry_after
from ebbtide.watchers.errors import ApiError, TooLarge, Unreachable, from_status
from ebbtide.watchers.resources import Json, Key, Resource, key_of

#: The server takes the name of the field manager from the User-Agent header.
FIELD_MANAGER = "ebbtide"

#: A page is in memory twice while it is read, so a larger one would raise the peak.
PAGE_SIZE = 250
#: A page with more bytes is dropped unread and asked for in smaller parts, which bounds the memory
#: that a list needs, however large its objects are.
LARGEST_PAGE = 8 * 2**20
# This is longer than an admission webhook's default of 10 s, so that the server's error names a
# webhook that is down.
REQUEST_TIMEOUT = 25.0
CONNECT_TIMEOUT = 5.0
WATCH_MARGIN = 5.0
#: One call spends at most this many seconds obeying Retry-After, and then raises the error.
LONGEST_THROTTLED_WAIT = 10.0

T = TypeVar("T")

_NOT_KUBERNETES = "the answer was not that of a Kubernetes API server"
_ALTERED_BY_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


_METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json"


class ApiRequest(NamedTuple):
    """This is one request to the API server, without its address and credentials."""

    method: str
    path: str
    query: Mapping[str, str] = {}
    body: Json | None = None
    accept: str = "application/json"

    @property
    def is_apply(self) -> bool:
        return self.method == "PATCH" and "force" in self.query

    def headers(self) -> dict[str, str]:
        content_type = (
            "application/merge-patch+json" if self.method == "PATCH" else "application/json"
        )
        if self.is_apply:
            # Without the charset, kubernetes-asyncio would insist on encoding the body itself.
            content_type = "application/apply-patch+yaml; charset=utf-8"
        agent = f"{FIELD_MANAGER}/{__version__}"
        return {"User-Agent": agent, "Content-Type": content_type, "Accept": self.accept}


class Transport(Protocol):
    server: str

    async def send(self, request: ApiRequest, timeout: float) -> aiohttp.ClientResponse:
        """Send a request, and return the response whatever its status."""


def encode(body: Json | None) -> bytes | None:
    """Encode a body as JSON that means the same in YAML, which is how the server reads an apply.

    YAML refuses the pair of escapes that JSON has for an emoji, and some characters unescaped.
    """
    if body is None:
        return None
    text = json.dumps(body, ensure_ascii=False)
    return _ALTERED_BY_YAML.sub(lambda c: f"\\u{ord(c[0]):04x}", text).encode(errors="replace")


class _ListMetadata(msgspec.Struct, rename={"version": "resourceVersion", "token": "continue"}):
    version: str
    token: str | None = None


class Page(msgspec.Struct):
    """This is one page of a list."""

    metadata: _ListMetadata
    #: The items stay as text, which needs less memory than a whole page of decoded objects.
    items: list[msgspec.Raw] | None = None

    def objects(self) -> Iterator[Json]:
        """Decode and yield the page's objects one at a time."""
        return map(_decode, self.items or ())


class ClientMetrics:
    def __init__(self, registry: CollectorRegistry | None) -> None:
        self.requests = Counter(
            "rest_client_requests_total",
            "This counts the requests to the API server, by status code.",
            ["code", "method", "host"],
            registry=registry,
        )
        self.duration = Histogram(
            "rest_client_request_duration_seconds",
            "This measures the time until the API server began to answer.",
            ["verb", "host"],
            buckets=(0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60),
            registry=registry,
        )


class Client:
    """This client reads and writes Kubernetes objects. Its methods raise only `ApiError`."""

    def __init__(
        self,
        connection: Transport,
        metrics: ClientMetrics | None = None,
        *,
        timeout: float = REQUEST_TIMEOUT,
        read_only: bool = False,
        largest_reply: float = inf,
        page_size: int = PAGE_SIZE,
    ) -> None:
        self._connection = connection
        self._metrics = metrics or ClientMetrics(None)
        self._host = urlsplit(connection.server).netloc
        self._timeout = timeout
        self._read_only = read_only
        self._largest_reply = largest_reply
        self._page_size = page_size

    async def version(self) -> str:
        return str((await self._call("GET", "/version")).get("gitVersion"))

    async def check_ready(self) -> None:
        """Raise `ApiError` unless the server answers that it is ready."""
        await self._request(ApiRequest("GET", "/readyz"))

    async def user_name(self) -> str:
        """Return the name by which the server knows this client's user."""
        head = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        match await self._call("POST", f"/apis/{head['apiVersion']}/selfsubjectreviews", body=head):
            case {"status": {"userInfo": {"username": str(name)}}}:
                return name
        raise ApiError(_NOT_KUBERNETES)

    async def review(self, resource: Resource, spec: Json) -> Json:
        """Create a review of a token or of a user's access, and return its status."""
        body = {"apiVersion": resource.api_version, "kind": resource.kind, "spec": spec}
        match await self._call("POST", resource.path(), body=body):
            case {"status": dict(status)}:
                return status
        raise ApiError(_NOT_KUBERNETES)

    async def api_versions(self) -> list[str]:
        groups = (await self._call("GET", "/apis")).get("groups") or []
        try:
            return ["v1", *(v["groupVersion"] for group in groups for v in group["versions"])]
        except (LookupError, TypeError):
            raise ApiError(_NOT_KUBERNETES) from None

    async def resources(self, api_version: str, *verbs: str) -> list[Resource]:
        """Return the kinds that one version of a group serves, and that have all of `verbs`."""
        group, _, version = api_version.rpartition("/")
        body = await self._call("GET", Resource(group, version, "", "").path())
        try:
            return [
                Resource(group, version, each["name"], each["kind"], each["namespaced"])
                for each in body["resources"]
                if "/" not in each["name"] and all(verb in each["verbs"] for verb in verbs)
            ]
        except (LookupError, TypeError):
            raise ApiError(_NOT_KUBERNETES) from None

    async def get(self, resource: Resource, key: Key) -> Json:
        return _object(await self._call("GET", resource.path(*key)))

    async def create(self, resource: Resource, body: Json) -> Json:
        namespace = body["metadata"].get("namespace", "")
        return _object(await self._call("POST", resource.path(namespace), body=body))

    async def patch(
        self,
        resource: Resource,
        key: Key,
        patch: Json,
        *,
        version: str,
        subresource: str = "",
        manager: str = "",
    ) -> Json:
        """Apply a merge patch, or raise `Conflict` if the object is no longer at `version`.

        The fields that change then belong to the field manager `manager`, which is us by default.
        """
        path, query = resource.path(*key, subresource), {"fieldManager": manager} if manager else {}
        return _object(await self._call("PATCH", path, query=query, body=_at(version, patch)))

    async def patch_without_reply(
        self, resource: Resource, key: Key, patch: Json, *, version: str, manager: str = ""
    ) -> None:
        """Apply a merge patch as `patch` does, but spare both sides the work of a full reply."""
        # The server would otherwise parse the patch once more, for warnings that nobody reads.
        query = {"fieldValidation": "Ignore"} | ({"fieldManager": manager} if manager else {})
        body = _at(version, patch)
        request = ApiRequest("PATCH", resource.path(*key), query, body, _METADATA_ONLY)
        _object(_decode(await self._request(request)))  # A proxy may answer 200 with anything.

    async def apply(
        self, resource: Resource, body: Json, *, manager: str = FIELD_MANAGER, dry_run: bool = False
    ) -> Json:
        """Apply an object on the server's side, taking over fields that others have changed."""
        query = {"fieldManager": manager, "force": "true"} | ({"dryRun": "All"} if dry_run else {})
        path = resource.path(*key_of(body))
        return _object(await self._call("PATCH", path, query=query, body=body))

    async def delete(self, resource: Resource, key: Key, *, uid: str, version: str = "") -> None:
        """Delete an object, or raise `Conflict` if it has another UID or is past `version`."""
        preconditions = {"uid": uid} | ({"resourceVersion": version} if version else {})
        await self._call("DELETE", resource.path(*key), body={"preconditions": preconditions})

    async def pages(
        self, resource: Resource, *, namespace: str = "", query: Mapping[str, str] | None = None
    ) -> AsyncIterator[Page]:
        """List one consistent snapshot. On `Expired`, drop the pages so far and start again."""
        # With resourceVersion=0 the server could answer from a stale cache and ignore the limit.
        query, limit, path = dict(query or {}), self._page_size, resource.path(namespace)
        while True:
            query["limit"] = str(limit)
            try:
                largest = LARGEST_PAGE if limit > 1 else inf
                data = await self._request(ApiRequest("GET", path, query), largest=largest)
            except TooLarge:
                if limit == 1:
                    raise
                limit = max(1, limit // 8)
                continue
            if len(data) < LARGEST_PAGE / 4:
                limit = min(2 * limit, self._page_size)
            page = _decode_as(Page, data)
            del data
            yield page
            page.items = None  # Or two whole pages would be in memory at once.
            if not page.metadata.token:
                return
            query["continue"] = page.metadata.token

    async def items(
        self, resource: Resource, *, namespace: str = "", query: Mapping[str, str] | None = None
    ) -> AsyncIterator[Json]:
        async for page in self.pages(resource, namespace=namespace, query=query):
            for item in page.objects():
                yield item

    async def watch(
        self,
        resource: Resource,
        *,
        since: str,
        seconds: int,
        query: Mapping[str, str],
        on_open: Callable[[], None],
        namespace: str = "",
    ) -> AsyncGenerator[tuple[str, Json], None]:
        """Yield each event's type and object, for about `seconds`."""
        query = {
            **query,
            "watch": "true",
            "resourceVersion": since,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        # A dead connection raises nothing, so our own deadline sits just above the server's.
        timeout = seconds + min(WATCH_MARGIN, seconds)
        with self._translating_errors():
            request = ApiRequest("GET", resource.path(namespace), query)
            async with await self._send(request, timeout) as response:
                on_open()
                async for line in _lines(response.content):
                    match _decode(line):
                        case {"type": "BOOKMARK", "object": raw}:
                            yield "BOOKMARK", _versioned(raw)
                        case {"type": "ADDED" | "MODIFIED" | "DELETED" as event, "object": raw}:
                            yield event, _object(raw)
                        case {"object": dict(status)} | status:
                            raise from_status(status)

    async def _call(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: Json | None = None,
    ) -> Json:
        data = await self._request(ApiRequest(method, path, query or {}, body))
        try:
            return _decode(data)
        except ApiError as error:
            error.client = self
            raise

    async def _request(self, request: ApiRequest, *, largest: float = inf) -> bytes:
        if self._read_only and request.method != "GET":
            raise AssertionError(f"a read-only client was asked to {request.method} {request.path}")
        seconds_left = LONGEST_THROTTLED_WAIT
        while True:
            try:
                with self._translating_errors():
                    async with await self._send(request, self._timeout) as response:
                        return await self._read(response, largest)
            except ApiError as error:
                error.client = self
                if error.retry_after is None or (wait := max(error.retry_after, 1)) > seconds_left:
                    raise
                seconds_left -= wait
                await asyncio.sleep(wait)

    async def _send(self, request: ApiRequest, timeout: float) -> aiohttp.ClientResponse:
        started, code, method = time.monotonic(), "<error>", request.method
        try:
            response = await self._connection.send(request, timeout)
            code = str(response.status)
        finally:
            self._metrics.requests.labels(code, method, self._host).inc()
            self._metrics.duration.labels(method, self._host).observe(time.monotonic() - started)
        if response.status < 300:
            return response
        async with response:
            raise _error_from(response, await self._read(response))

    async def _read(self, response: aiohttp.ClientResponse, largest: float = inf) -> bytes:
        chunks, left = [], (largest := min(largest, self._largest_reply))
        async for chunk in response.content.iter_any():
            if (left := left - len(chunk)) < 0:
                raise TooLarge(f"the answer was longer than {largest:,} bytes")
            chunks.append(chunk)
        return b"".join(chunks)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        server = self._connection.server
        try:
            yield
        except TimeoutError as error:
            raise Unreachable(f"{server} did not answer in time") from error
        except aiohttp.ClientConnectorError as error:
            raise Unreachable(f"cannot connect to {server}: {error.os_error}") from error
        except (aiohttp.ClientError, OSError) as error:
            raise Unreachable(f"the connection to {server} failed: {error}") from error


async def _lines(stream: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    """Yield each whole line of a stream. aiohttp's own `readline` refuses long lines."""
    unfinished: list[bytes] = []
    async for chunk in stream.iter_any():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line = b"".join([*unfinished, end])
            unfinished.clear()
            if line:
                yield line
        unfinished.append(rest)
        await asyncio.sleep(0)  # A burst keeps the buffer full, and reading it never suspends.


def _at(version: str, patch: Json) -> Json:
    """Return a patch that the server refuses unless the object is at this version."""
    return patch | {"metadata": patch.get("metadata", {}) | {"resourceVersion": version}}


def _decode(body: bytes | msgspec.Raw) -> Json:
    return _decode_as(dict, body)


def _decode_as(type_: type[T], body: bytes | msgspec.Raw) -> T:
    try:
        return msgspec.json.decode(body, type=type_)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        raise ApiError(_NOT_KUBERNETES) from None


def _versioned(body: Json) -> Json:
    match body:
        case {"metadata": {"resourceVersion": str()}}:
            return body
    raise ApiError(_NOT_KUBERNETES)


def _object(body: Json) -> Json:
    match body:
        case {"metadata": {"name": str(), "uid": str(), "resourceVersion": str()}}:
            return body
    raise ApiError(_NOT_KUBERNETES)


def _error_from(response: aiohttp.ClientResponse, body: bytes) -> ApiError:
    try:
        status = _decode(body)
    except ApiError:  # Proxies answer in text or HTML, and so does the server for a missing CRD.
        text = " ".join(body[:200].decode(errors="replace").split())
        status = {"message": f"HTTP {response.status} {text}".strip()}
    return from_status(
        status | {"code": response.status}, retry_after=retry_after(response.headers)
    )
