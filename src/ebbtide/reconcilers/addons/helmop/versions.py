"""Remembers what each HelmOp's versions were resolved to, so that nothing upgrades unasked."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from ebbtide.reconcilers.addons.api.addonrelease import Source
from ebbtide.reconcilers.addons.api.objects import HelmOp, Release
from ebbtide.reconcilers.clients.fetches import CachedFetch, FetchError
from ebbtide.reconcilers.framework.formats.times import parse_duration
from ebbtide.reconcilers.helm.charts.store import Chart, Charts
from ebbtide.reconcilers.helm.templating.engine import EXACT

SHORTEST_POLL = timedelta(seconds=1)


class Resolution(NamedTuple):
    #: Empty if there is none so far. A poll that fails leaves the last one.
    version: str
    error: FetchError | None
    #: Seconds until the source is to be asked again.
    after: float | None
    #: None if it is not polled.
    polled_at: datetime | None


@dataclass
class _Memory:
    question: CachedFetch[Chart]
    version: str
    asked_at: datetime | None = None


class Versions:
    """Of one HelmOp."""

    def __init__(self, charts: Charts) -> None:
        self._charts = charts
        self._memories: dict[Source, _Memory] = {}

    def keep_only(self, sources: Iterable[Source]) -> None:
        wanted = set(sources)
        self._memories = {key: each for key, each in self._memories.items() if key in wanted}

    async def resolve(
        self, helm_op: HelmOp, source: Source, releases: Iterable[Release], now: datetime
    ) -> Resolution:
        if (memory := self._memories.get(source)) is None:
            version = _resolved_before(helm_op, source, releases)
            memory = self._memories[source] = _Memory(CachedFetch(self._charts.backoff), version)
        period = parse_duration(helm_op.spec.polling_interval) if helm_op.spec else None
        is_polled = period and source.repo and not EXACT.fullmatch(source.version)
        period = max(period, SHORTEST_POLL) if period and is_polled else None
        is_due = period and not (memory.asked_at and now - memory.asked_at < period)
        if is_due or not memory.version:
            ask = partial(self._charts.resolve, helm_op.key.namespace, source)
            try:
                memory.version = (await memory.question.get(ask, helm_op.reconcile_at)).version
            except FetchError as error:
                polled_at = period and (memory.asked_at or helm_op.created)
                return Resolution(memory.version, error, error.retry_after, polled_at or None)
            memory.asked_at = now
        if not (period and memory.asked_at):
            return Resolution(memory.version, None, None, None)
        after = (period - (now - memory.asked_at)).total_seconds()
        return Resolution(memory.version, None, after, memory.asked_at)


def _resolved_before(helm_op: HelmOp, source: Source, releases: Iterable[Release]) -> str:
    """By an earlier process. In the middle of a rollout there are two."""
    deployments = filter(None, (release.spec.deployment for release in releases))
    found = {each.version for each in deployments if each.source.request == source.request}
    return helm_op.status.version if helm_op.status.version in found else max(found, default="")
