"""This module reads artifacts from one repository of an OCI registry."""

import base64
import hashlib
import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, urlencode
from urllib.request import parse_http_list, parse_keqv_list

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from ebbtide.reconcilers.clients.web import MOST_PAGES, Access, Denied, DownloadError, Reply, Web

#: A manifest lists files, and an index lists manifests. Docker has its own name for each.
_MANIFEST_TYPES = (
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
)
LARGEST_MANIFEST = 4 * 2**20
#: An index may lead to this many manifests, including those of the indexes that it lists.
MOST_MANIFESTS = 32
_PART = r"[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*"
#: A repository's name is a host and a path, with no tag.
REPOSITORY = rf"[A-Za-z0-9.-]+(:[0-9]+)?(/{_PART})+"


class _Descriptor(BaseModel):
    media_type: str = Field(alias="mediaType")
    digest: str = Field(pattern="^sha256:[0-9a-f]{64}$")
    size: int
    annotations: dict[str, str] = {}


class Layer(_Descriptor):
    """This is one file of an artifact."""

    @property
    def name(self) -> str:
        """Return the file's name, or an empty string if the layer has none."""
        return self.annotations.get("org.opencontainers.image.title", "")


class _Manifest(BaseModel):
    layers: list[Layer]


class _Index(BaseModel):
    manifests: list[_Descriptor]


_DOCUMENT = TypeAdapter[_Manifest | _Index](_Manifest | _Index)


def basic(username: str, password: str) -> str:
    """Return the value of the header Authorization for a login with a password."""
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


class Repository:
    """This reads one repository, and sends credentials only once the registry asks for them."""

    def __init__(self, web: Web, name: str, access: Access, *, plain_http: bool = False) -> None:
        """Prepare to read the repository `name`, which must match `REPOSITORY`."""
        host, _, path = name.partition("/")
        host = "registry-1.docker.io" if host == "docker.io" else host
        origin = f"{'http' if plain_http else 'https'}://{host}"
        self._web = web
        self._root = f"{origin}/v2/{path}"
        self._scope = f"repository:{path}:pull"
        self._login = replace(access, origin=origin)
        self._access = replace(self._login, authorization="")

    async def tags(self) -> list[str]:
        found: list[str] = []
        url: str | None = f"{self._root}/tags/list"
        for _ in range(MOST_PAGES):
            if url is None:
                return found
            async with self._get(url) as reply:
                match await reply.json():
                    case {"tags": list() | None as tags}:
                        found += map(str, tags or ())
                    case _:
                        raise DownloadError(f"the answer of {self._root} was not a list of tags")
                url = reply.next_page
        raise DownloadError(f"{self._root} has more than {MOST_PAGES} pages of tags")

    async def layers(self, tag: str, *, having: Callable[[Layer], bool]) -> list[Layer]:
        """Return the layers of a tag's artifact, after checking each manifest against its digest.

        If the tag is an index, the artifact is the one with a layer for which `having` is true.
        The others may be images, signatures or attestations. Without one, the list is empty.
        """
        document = await self._manifest(tag)
        if isinstance(document, _Manifest):
            return document.layers
        found = [each for each in await self._artifacts(tag, document) if any(map(having, each))]
        # An index may list the same files once for each platform.
        if len({frozenset((e.name, e.digest) for e in layers) for layers in found}) > 1:
            raise DownloadError(
                f"the index {tag} of {self._root} has {len(found)} artifacts that fit, "
                "with different files: give the one to use a tag of its own"
            )
        return found[0] if found else []

    async def _artifacts(self, tag: str, index: _Index) -> list[list[Layer]]:
        """Return the layers of each manifest that an index leads to."""
        artifacts, seen, indexes = [], set[str](), [index]
        while indexes:
            listed = (e.digest for e in indexes.pop().manifests if e.media_type in _MANIFEST_TYPES)
            new = [digest for digest in dict.fromkeys(listed) if digest not in seen]
            seen.update(new)
            if len(seen) > MOST_MANIFESTS:
                raise DownloadError(
                    f"the index {tag} of {self._root} has more than {MOST_MANIFESTS} manifests"
                )
            for digest in new:
                if isinstance(document := await self._manifest(digest), _Index):
                    indexes.append(document)
                else:
                    artifacts.append(document.layers)
        return artifacts

    async def _manifest(self, reference: str) -> _Manifest | _Index:
        """Return the manifest or the index that has this tag or this digest."""
        url = f"{self._root}/manifests/{quote(reference, ':')}"
        async with self._get(url, {"Accept": ", ".join(_MANIFEST_TYPES)}) as reply:
            body = await reply.read(LARGEST_MANIFEST)
            claimed = reply.headers.get("Docker-Content-Digest", "")
        for digest in reference, claimed:
            if digest.startswith("sha256:") and digest[7:] != hashlib.sha256(body).hexdigest():
                raise DownloadError(f"{url} does not have the digest {digest[:71]}")
        try:
            return _DOCUMENT.validate_json(body)
        except ValidationError:
            message = f"{url} is not an OCI manifest or index with SHA-256 digests"
            raise DownloadError(message) from None

    async def download(self, layer: Layer, file: Path) -> None:
        """Save the layer in the file, and check its digest."""
        async with self._get(f"{self._root}/blobs/{layer.digest}") as reply:
            await reply.save(file, layer.size, sha256=layer.digest.removeprefix("sha256:"))

    @asynccontextmanager
    async def _get(
        self, url: str, headers: Mapping[str, str] | None = None
    ) -> AsyncIterator[Reply]:
        async with AsyncExitStack() as stack:
            try:
                reply = await stack.enter_async_context(self._web.get(url, self._access, headers))
            except Denied as error:
                if not error.challenge:
                    raise
                authorization = await self._authorization_for(error.challenge)
                self._access = replace(self._login, authorization=authorization)
                reply = await stack.enter_async_context(self._web.get(url, self._access, headers))
            yield reply

    async def _authorization_for(self, challenge: str) -> str:
        """Return the header that answers a challenge, with a new token if that is asked for."""
        scheme, _, rest = challenge.partition(" ")
        if scheme.lower() != "bearer" or self._login.authorization.startswith("Bearer "):
            return self._login.authorization
        fields = parse_keqv_list([f for f in parse_http_list(rest) if re.match("[^=]+=.", f)])
        realm = fields.get("realm", "")
        # The password goes to the realm, which must be no less safe than the registry.
        if not re.match("https://" if self._root.startswith("https:") else "https?://", realm):
            raise DownloadError(f"{self._root} names no token service, or one without TLS")
        # A registry that serves another's repository may know it by another name.
        scopes = fields.get("scope", "").split() or [self._scope]
        service = {"service": fields["service"]} if "service" in fields else {}
        query = urlencode(service | {"scope": scopes}, doseq=True)
        url = f"{realm}{'&' if '?' in realm else '?'}{query}"
        async with self._web.get(url, replace(self._login, origin=realm)) as reply:
            answer = await reply.json()
        for name in "token", "access_token":
            token = answer.get(name) if isinstance(answer, dict) else None
            if isinstance(token, str) and token and token.isprintable():
                return f"Bearer {token}"
        raise DownloadError(f"the token service of {self._root} gave no token")
