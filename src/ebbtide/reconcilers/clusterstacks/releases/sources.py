"""This module gives one interface to the sources of releases: GitHub and OCI registries."""

import base64
import re
import ssl
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from ebbtide.reconcilers.clients import oci
from ebbtide.reconcilers.clients.github import GitHub
from ebbtide.reconcilers.clients.web import Access, Web, trusting
from ebbtide.reconcilers.clusterstacks.releases.assets import METADATA
from ebbtide.reconcilers.clusterstacks.settings import ClusterStackSettings


class NoSource(Exception):
    """The operator's settings do not describe a usable source of releases."""


class ReleaseFile(NamedTuple):
    """This is one file of a published release, which has not been downloaded yet."""

    name: str
    size: int
    save: Callable[[Path], Awaitable[None]]


class ReleaseSource(Protocol):
    """This lists published releases and their files. Both methods raise `DownloadError`."""

    name: str

    async def tags(self) -> list[str]: ...

    async def files(self, tag: str) -> list[ReleaseFile]: ...


def configured(settings: ClusterStackSettings, web: Web) -> ReleaseSource:
    """Return the source that the settings describe, or raise `NoSource`."""
    return (_GitHub if settings.source == "github" else _Registry)(settings, web, _tls(settings))


def _tls(settings: ClusterStackSettings) -> ssl.SSLContext | bool:
    try:
        return trusting(settings.source_ca_file.read_text()) if settings.source_ca_file else True
    except (OSError, ValueError) as error:
        raise NoSource(f"--source-ca-file: {error}") from None


def _secret(value: str, variable: str) -> str:
    """Return a credential without the newline that it has if it came from a file."""
    if not value.strip().isprintable():
        raise NoSource(f"{variable} must be one line of text")
    return value.strip()


class _GitHub:
    def __init__(
        self, settings: ClusterStackSettings, web: Web, tls: ssl.SSLContext | bool
    ) -> None:
        owner, repository = settings.git_org_name.strip(), settings.git_repository_name.strip()
        if settings.git_provider.strip() != "github":
            raise NoSource("GIT_PROVIDER must be github")
        if not (owner and repository):
            raise NoSource("set GIT_ORG_NAME and GIT_REPOSITORY_NAME, or --source oci, or --local")
        self.name = f"GitHub's {owner}/{repository}"
        token = _secret(settings.git_access_token.get_secret_value(), "GIT_ACCESS_TOKEN")
        access = Access(
            authorization=token and f"Bearer {token}", origin=settings.github_api_url, tls=tls
        )
        self._github = GitHub(web, access, owner=owner, repository=repository)

    async def tags(self) -> list[str]:
        return await self._github.tags()

    async def files(self, tag: str) -> list[ReleaseFile]:
        assets = await self._github.assets(tag)
        return [ReleaseFile(a.name, a.size, partial(self._github.download, a)) for a in assets]


class _Registry:
    def __init__(
        self, settings: ClusterStackSettings, web: Web, tls: ssl.SSLContext | bool
    ) -> None:
        self.name = settings.oci_repository.strip()
        if not re.fullmatch(oci.REPOSITORY, self.name):
            raise NoSource("OCI_REPOSITORY must be a host and a path, with no scheme or tag")
        authorization = ""
        if token := _secret(settings.oci_access_token.get_secret_value(), "OCI_ACCESS_TOKEN"):
            authorization = f"Bearer {base64.b64encode(token.encode()).decode()}"
        elif username := settings.oci_username.strip():
            password = _secret(settings.oci_password.get_secret_value(), "OCI_PASSWORD")
            authorization = oci.basic(username, password)
        if authorization and settings.oci_registry.strip() not in ("", self.name.partition("/")[0]):
            raise NoSource(
                "the credentials are for OCI_REGISTRY, which is not OCI_REPOSITORY's host"
            )
        access = Access(authorization=authorization, tls=tls)
        self._repository = oci.Repository(
            web, self.name, access, plain_http=settings.oci_plain_http
        )

    async def tags(self) -> list[str]:
        return await self._repository.tags()

    async def files(self, tag: str) -> list[ReleaseFile]:
        found = await self._repository.layers(tag, having=lambda layer: layer.name == METADATA)
        layers = [layer for layer in found if layer.name]
        return [ReleaseFile(e.name, e.size, partial(self._repository.download, e)) for e in layers]
