"""This module keeps charts on disk. Each is downloaded once for all the clusters that get it."""

import asyncio
import base64
import secrets
import tempfile
from collections import OrderedDict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import structlog
import yaml

from ebbtide.reconcilers.clients import oci
from ebbtide.reconcilers.clients.fetches import CachedFetch, FetchError, as_fetch_error
from ebbtide.reconcilers.clients.web import Access, DownloadError, Missing, Web, shown, trusting
from ebbtide.reconcilers.framework.formats.documents import Loader, Unreadable, decode, parse
from ebbtide.reconcilers.framework.formats.wording import listing, size
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.helm import archives
from ebbtide.reconcilers.helm.charts import indexes, schemas, semver
from ebbtide.reconcilers.helm.charts.source import ChartSource
from ebbtide.reconcilers.helm.program import Helm, HelmError
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.errors import NotFound
from ebbtide.watchers.kinds import SECRETS
from ebbtide.watchers.resources import Key

log = structlog.get_logger()

LARGEST_CHART = 32 * 2**20
LARGEST_METADATA = 2**20
LONGEST_DOWNLOAD = 100.0
#: A chart is deleted once nobody has asked for it for this many seconds.
KEPT_FOR = 6 * 3600.0

_LAYERS = ("application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip")
# Some servers would label a .tgz as compressed in transit, and it would arrive unpacked.
_AS_IT_IS = {"Accept-Encoding": "identity"}


class Chart(NamedTuple):
    file: Path
    #: This is the version as the chart's source spells it.
    version: str
    #: These are the name and the version in Chart.yaml, which a release records.
    identity: tuple[str, str]
    #: This says why Helm must not check values against the chart's schema, or is empty.
    schema_problem: str


class _SourceAccess(NamedTuple):
    access: Access
    plain_http: bool


@dataclass
class _StoredChart:
    fetch: CachedFetch[Chart]
    chart: Chart | None = None
    asked_at: float = 0
    downloading: asyncio.Lock = field(default_factory=asyncio.Lock)


class ChartStore:
    def __init__(
        self, manager: ManagerContext, helm: Helm, *, hosts: Collection[str], backoff: Backoff
    ) -> None:
        """Charts may come only from `hosts`, if any are given. `backoff` spaces out failures."""
        self._client = manager.client
        self._web, self._helm = Web.of(manager), helm
        self._hosts = hosts
        self.backoff = backoff
        folder = tempfile.TemporaryDirectory(prefix="ebbtide-charts-")
        self._folder = Path(manager.exit_stack.enter_context(folder))
        # The key has the namespace, so that nobody gets a chart with another's credentials.
        self._charts: OrderedDict[tuple[str, ChartSource], _StoredChart] = OrderedDict()

    async def get(
        self, namespace: str, source: ChartSource, version: str, reconcile_at: str | None
    ) -> Chart:
        """Return a chart whose version has been resolved before, or raise `FetchError`."""
        stored = self._stored(namespace, source, version)
        exact = source.model_copy(update={"version": version})
        return stored.chart or await stored.fetch.get(
            partial(self.resolve, namespace, exact), reconcile_at
        )

    async def resolve(self, namespace: str, source: ChartSource) -> Chart:
        """Ask the source for its highest version that fits, and download it. Raise `FetchError`."""
        what = " in ".join(
            shown(text) if "://" in text else text for text in (source.chart, source.repo) if text
        )
        try:
            async with asyncio.timeout(LONGEST_DOWNLOAD):
                login = await self._login(namespace, source)
                version, entry = await self._find(source, login)
                stored = self._stored(namespace, source, version)
                async with stored.downloading:
                    stored.chart = stored.chart or await self._download(version, entry, login)
                return stored.chart
        except (Unreadable, HelmError) as error:
            raise FetchError(f"Cannot use the chart {what}: {error}.", is_transient=False) from None
        except (DownloadError, OSError) as error:
            failure = as_fetch_error(f"Cannot download the chart {what}", error)
            failure.is_transient = not isinstance(error, Missing)
            raise failure from None

    def _stored(self, namespace: str, source: ChartSource, version: str) -> _StoredChart:
        """Return the entry for a chart, and delete the charts that have not been used for long."""
        now = asyncio.get_running_loop().time()
        while self._charts and now - next(iter(self._charts.values())).asked_at > KEPT_FOR:
            if chart := self._charts.popitem(last=False)[1].chart:
                chart.file.unlink(missing_ok=True)
        key = namespace, source.model_copy(update={"version": version if source.repo else ""})
        stored = self._charts.setdefault(key, _StoredChart(CachedFetch(self.backoff)))
        stored.asked_at = now
        self._charts.move_to_end(key)
        return stored

    async def _login(self, namespace: str, source: ChartSource) -> _SourceAccess:
        """Read the source's Secret, and return how to reach the source."""
        data, name = {}, source.secret_name
        try:
            if name:
                data = (await self._client.get(SECRETS, Key(namespace, name))).get("data", {})
        except NotFound:
            raise Unreadable(f"there is no Secret {name} in this namespace") from None
        user, password, authorities, plain = (
            base64.b64decode(data.get(key, "")).decode(errors="replace").strip("\r\n")
            for key in ("username", "password", "cacerts", "basicHTTP")
        )
        if bool(user) != bool(password):
            raise Unreadable(f"the Secret {name} needs both username and password, or neither")
        try:
            tls = False if source.insecure else not authorities or trusting(authorities)
        except ValueError as error:
            raise Unreadable(f"cacerts of the Secret {name} {error}") from None
        access = Access(
            authorization=oci.basic(user, password) if user else "",
            origin=source.repo or source.chart,
            tls=tls,
            hosts=self._hosts,
        )
        return _SourceAccess(access, plain.lower() in ("true", "t", "1"))

    async def _find(
        self, source: ChartSource, login: _SourceAccess
    ) -> tuple[str, indexes.IndexEntry]:
        """Return the version that fits the source's constraint, and where its archive is."""
        if not source.repo:
            return "", indexes.IndexEntry(source.chart, "")
        if source.repo.startswith("oci://"):
            version = source.version
            if not semver.EXACT.fullmatch(version):
                tags = await self._registry(source.repo, login).tags()
                # A tag cannot hold a plus sign, so Helm writes an underscore.
                version = await self._choose(version, (tag.replace("_", "+") for tag in tags))
            return version, indexes.IndexEntry(f"{source.repo}:{version.replace('+', '_')}", "")
        base, mark, query = source.repo.partition("?")
        url = f"{base.rstrip('/')}/index.yaml{mark}{query}"
        with tempfile.NamedTemporaryFile(dir=self._folder) as file:
            async with self._web.get(url, login.access) as reply:
                await reply.save(Path(file.name), indexes.LARGEST_INDEX)
            try:
                entries = await asyncio.to_thread(indexes.versions, Path(file.name), source.chart)
            except Unreadable as error:
                raise Unreadable(f"index.yaml {error}") from None
        if not entries:
            raise Unreadable("the repository has no chart of that name")
        version = await self._choose(source.version, entries)
        with suppress(ValueError):
            return version, entries[version].located(url, version)
        raise Unreadable(f"index.yaml gives no valid URL for the version {version}")

    async def _choose(self, constraint: str, offered: Iterable[str]) -> str:
        versions = [version for version in offered if 0 < len(version) <= 128]
        if constraint in versions:
            return constraint
        try:
            if version := await semver.highest(self._helm, constraint, versions):
                return version
        except HelmError as error:
            if "semverCompare" not in str(error):
                raise
            raise Unreadable(f"{constraint!r} is neither a version nor a constraint") from None
        some = listing(versions, separator=", ")
        raise Unreadable(f"no version matches {constraint or '*'!r}, of {some or 'none'}")

    def _registry(self, url: str, login: _SourceAccess) -> oci.Repository:
        name, access = url.removeprefix("oci://"), login.access
        if url != access.origin:  # An index led here, and the login is for the index.
            access = replace(access, authorization="")
        return oci.Repository(self._web, name, access, plain_http=login.plain_http)

    async def _download(
        self, version: str, entry: indexes.IndexEntry, login: _SourceAccess
    ) -> Chart:
        file = self._folder / f"{secrets.token_hex(8)}.tgz"
        try:
            with tempfile.TemporaryDirectory(dir=self._folder) as aside:
                await self._save(entry, login, download := Path(aside, "the archive"))
                identity = await asyncio.to_thread(_identity, download)
                schema_problem = ""
                if self._hosts:  # Helm heeds no such list, and one schema may lead to any other.
                    schema_problem = await asyncio.to_thread(schemas.schema_problem, download)
                await asyncio.to_thread(download.rename, file)
        except Unreadable as error:
            raise Unreadable(f"its archive {error}") from None
        log.info("chart downloaded", chart=identity[0], version=identity[1])
        return Chart(file, version or identity[1], identity, schema_problem)

    async def _save(self, entry: indexes.IndexEntry, login: _SourceAccess, file: Path) -> None:
        if not entry.url.startswith("oci://"):
            async with self._web.get(entry.url, login.access, _AS_IT_IS) as reply:
                await reply.save(file, LARGEST_CHART, sha256=entry.digest)
            return
        name, _, tag = entry.url.rpartition(":")
        registry = self._registry(name, login)
        layers = list(filter(_is_chart, await registry.layers(tag, having=_is_chart)))
        if not layers or layers[0].size > LARGEST_CHART:
            raise Unreadable(f"is no Helm chart of at most {size(LARGEST_CHART)}")
        await registry.download(layers[0], file)


def _is_chart(layer: oci.Layer) -> bool:
    return layer.media_type in _LAYERS


class _VersionLoader(Loader):
    """This loader reads numbers as text, so that the version 1.10 stays as it is written."""

    allows_repeats = True  # Helm allows them too.


for _tag in "int", "float":
    _VersionLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", yaml.SafeLoader.construct_yaml_str)


def _identity(file: Path) -> tuple[str, str]:
    """Check an archive, and return the name and the version in its Chart.yaml."""
    for path in archives.check(file):
        if path.parts[1:] == ("Chart.yaml",):
            match parse(decode(archives.read(file, path, LARGEST_METADATA)), _VersionLoader):
                case [{"name": str(name), "version": str(version)}, *_] if len(version) <= 128:
                    return name, version
    raise Unreadable("holds no folder with a Chart.yaml that gives a name and a version")
