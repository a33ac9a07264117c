"""This module remembers what each version was resolved to, so that nothing upgrades unasked."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from ebbtide.reconcilers.addons.api.objects import CachedAddonRelease, CachedHelmOp
from ebbtide.reconcilers.clients.fetches import CachedFetch, FetchError
from ebbtide.reconcilers.framework.formats.times import parse_duration
from ebbtide.reconcilers.helm.charts.semver import EXACT
from ebbtide.reconcilers.helm.charts.source import ChartSource
from ebbtide.reconcilers.helm.charts.store import Chart, ChartStore

SHORTEST_POLL = timedelta(seconds=1)


class Resolution(NamedTuple):
    #: This is empty until a version has been found. A poll that fails leaves the last one.
    version: str
    error: FetchError | None
    #: The source is to be asked again after this many seconds.
    after: float | None
    #: This is None if the source is not polled.
    polled_at: datetime | None


@dataclass
class _Resolved:
    fetch: CachedFetch[Chart]
    version: str
    asked_at: datetime | None = None


class VersionResolver:
    """This resolves the versions of one HelmOp's chart sources, and polls them if asked to."""

    def __init__(self, charts: ChartStore) -> None:
        self._charts = charts
        self._resolved: dict[ChartSource, _Resolved] = {}

    def keep_only(self, sources: Iterable[ChartSource]) -> None:
        wanted = set(sources)
        self._resolved = {key: each for key, each in self._resolved.items() if key in wanted}

    async def resolve(
        self,
        helm_op: CachedHelmOp,
        source: ChartSource,
        releases: Iterable[CachedAddonRelease],
        now: datetime,
    ) -> Resolution:
        if (resolved := self._resolved.get(source)) is None:
            version = _resolved_before(helm_op, source, releases)
            resolved = self._resolved[source] = _Resolved(
                CachedFetch(self._charts.backoff), version
            )
        period = parse_duration(helm_op.spec.polling_interval) if helm_op.spec else None
        is_polled = period and source.repo and not EXACT.fullmatch(source.version)
        period = max(period, SHORTEST_POLL) if period and is_polled else None
        is_due = period and not (resolved.asked_at and now - resolved.asked_at < period)
        if is_due or not resolved.version:
            ask = partial(self._charts.resolve, helm_op.key.namespace, source)
            try:
                resolved.version = (await resolved.fetch.get(ask, helm_op.reconcile_at)).version
            except FetchError as error:
                polled_at = period and (resolved.asked_at or helm_op.created)
                return Resolution(resolved.version, error, error.retry_after, polled_at or None)
            resolved.asked_at = now
        if not (period and resolved.asked_at):
            return Resolution(resolved.version, None, None, None)
        after = (period - (now - resolved.asked_at)).total_seconds()
        return Resolution(resolved.version, None, after, resolved.asked_at)


def _resolved_before(
    helm_op: CachedHelmOp, source: ChartSource, releases: Iterable[CachedAddonRelease]
) -> str:
    """Return the version that an earlier process chose.

    In the middle of a rollout there are two.
    """
    deployments = filter(None, (release.spec.deployment for release in releases))
    found = {each.version for each in deployments if each.source.request == source.request}
    return helm_op.status.version if helm_op.status.version in found else max(found, default="")
