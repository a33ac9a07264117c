"""This module implements `ebbtide estimate`, which only reads, and needs nothing installed."""

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.commands import manifests as files
from ebbtide.reconcilers.framework.commands.cluster import connect
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.terminal import note, say, table, warn
from ebbtide.reconcilers.framework.formats.times import wall_clock
from ebbtide.reconcilers.framework.formats.wording import counted, listing
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.schedules.api.common import ScheduleResource
from ebbtide.reconcilers.schedules.api.prices import PriceList, PriceListSpec
from ebbtide.reconcilers.schedules.commands.plan.files import ClusterInFiles
from ebbtide.reconcilers.schedules.commands.savings import statements
from ebbtide.reconcilers.schedules.commands.savings.forecast import Candidate, Forecast, forecast
from ebbtide.reconcilers.schedules.planning.target import SleepTarget, TargetKind
from ebbtide.reconcilers.schedules.savings.months import Month
from ebbtide.reconcilers.schedules.savings.statement import Statement, statement
from ebbtide.reconcilers.schedules.settings import DEFAULT_PRICES
from ebbtide.reconcilers.schedules.targets.cloud import CloudTarget
from ebbtide.reconcilers.schedules.targets.registry import target_kinds
from ebbtide.reconcilers.schedules.targets.workload_parts.requests import NO_REQUESTS, requests_of
from ebbtide.reconcilers.schedules.targets.workloads import Workload, WorkloadScaler
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Forbidden
from ebbtide.watchers.namespaces import NAMESPACES, Namespace
from ebbtide.watchers.resources import Json, Key, Object, key_of


@dataclass
class _Cluster:
    namespaces: list[Namespace] = field(default_factory=list)
    #: These two are listed by namespace.
    candidates: dict[str, list[Candidate]] = field(default_factory=lambda: defaultdict(list))
    cloud: dict[str, list[CloudTarget]] = field(default_factory=lambda: defaultdict(list))
    prices: PriceListSpec | None = None


def estimate(
    kubeconfig: Path | None,
    paths: Sequence[Path],
    *,
    month: str | None,
    by: str | None,
    prices: str | None,
    as_json: bool,
) -> None:
    statements.check_label(by)
    try:
        wanted = Month.of(wall_clock()).plus(1) if month is None else Month.parse(month)
    except ValueError as error:
        raise Failure(f"--month: {error}.") from None
    manifests = files.read(paths, areas.kinds())
    manifests.check()
    if not any(isinstance(each, ScheduleResource) for each in manifests.objects):
        raise Failure(f"There is no policy in {', '.join(map(str, paths))}.")

    cluster = asyncio.run(_read(kubeconfig, _prices_in(manifests, prices), prices))
    planned = ClusterInFiles(manifests, wanted.start, cluster.namespaces)
    planned.print_remarks()
    forecasts = [
        forecast(each, cluster.candidates[name], cluster.cloud[name], planned.coverage, wanted)
        for each in cluster.namespaces
        for name in [each.key.name]
    ]
    entries = [(each.namespace.key.name, each.entry) for each in forecasts if each.entry]
    savings = statement(wanted, entries, cluster.prices, by)
    statements.warn_of_missing_label(savings)
    for text in _limits(manifests):
        note(text)
    if as_json:
        saved = savings.model_dump(mode="json", by_alias=True)
        print(json.dumps({"namespaces": [*map(_entry, forecasts)], "savings": saved}, indent=2))
    else:
        _print(forecasts, savings)


def _prices_in(manifests: files.Manifests, name: str | None) -> PriceListSpec | None:
    lists = {obj.metadata.name: obj.spec for obj in manifests.objects if isinstance(obj, PriceList)}
    if name is None and len(lists) == 1:
        return next(iter(lists.values()))
    if name is None and lists and DEFAULT_PRICES not in lists:
        raise Failure("The files have several PriceLists. Choose one with --price-list.")
    return lists.get(name or DEFAULT_PRICES)


async def _read(
    kubeconfig: Path | None, prices: PriceListSpec | None, name: str | None
) -> _Cluster:
    cluster, workloads, minimums = _Cluster(), [], dict[tuple[str, Key], int]()
    async with connect(kubeconfig) as client:
        cluster.prices = prices or await statements.read_prices(client, name)
        async for raw in client.items(NAMESPACES):
            if not (namespace := Namespace.from_json(NAMESPACES, raw)).is_deleting:
                cluster.namespaces.append(namespace)
        async for target, raw in _targets(client):
            if isinstance(target, Workload):
                # A DaemonSet's count is not known, and a CronJob uses nothing between its runs.
                requests = NO_REQUESTS if target.is_switched else requests_of(raw["spec"], 1)
                workloads.append(Candidate(target, requests))
            elif isinstance(target, CloudTarget):
                cluster.cloud[target.namespace].append(target)
            elif isinstance(target, WorkloadScaler):
                scaled = target.workload_kind, Key(target.namespace, target.workload_name)
                minimums[scaled] = max(target.enforced_minimum, minimums.get(scaled, 0))
    for each in workloads:
        minimum = minimums.get((each.workload.resource.kind, each.workload.key), 0)
        cluster.candidates[each.workload.namespace].append(each._replace(hpa_minimum=minimum))
    return cluster


async def _targets(client: Client) -> AsyncIterator[tuple[SleepTarget, Json]]:
    for kind in target_kinds():
        if issubclass(kind.target_type, Workload | WorkloadScaler | CloudTarget):
            try:
                async for raw in live.items(client, kind.resource):
                    if (target := _transform(kind, raw)) and not target.is_deleting:
                        yield target, raw
            except Forbidden:
                if kind.is_required:
                    raise
                warn(f"you may not list {kind.resource}, so the estimate leaves them out.")


def _transform(kind: TargetKind, raw: Json) -> SleepTarget | None:
    try:
        return kind.transform(kind.resource, raw)
    except (LookupError, TypeError, ValueError):  # No schema checks every custom kind.
        warn(f"{kind.resource.kind} {key_of(raw)} cannot be read, so the estimate leaves it out.")
        return None


def _limits(manifests: files.Manifests) -> Iterator[str]:
    """Yield a sentence for each thing in the files whose effect cannot be foreseen."""
    for obj in manifests.objects:
        where = f"{obj.kind} {obj.metadata.name}"
        if any(obj.resource == kind.resource for kind in areas.sleeping_kinds()):
            yield f"{where} counts only once it is in the cluster and has listed its machines."
        elif isinstance(obj, ScheduleResource):
            if obj.options.is_on_demand or not obj.options.wakes_by_hours:
                yield f"For {where}, only the hours count. Idleness and wakes by people do not."
            if obj.spec.custom_resources:
                yield f"{where} has customResources, whose Pods are not counted."


def _print(forecasts: Sequence[Forecast], savings: Statement) -> None:
    rows = [
        (
            each.namespace.key.name,
            each.scope.claim.name,
            f"{each.entry.asleep_seconds / 3600:,.0f}",
            ", ".join(counted(n, kind) for kind, n in _kinds(each.sleeping).items()),
        )
        for each in forecasts
        if each.scope and each.entry
    ]
    if rows:
        say("What would sleep:", *table([("NAMESPACE", "POLICY", "HOURS", "OBJECTS"), *rows]))
    else:
        say("Nothing would sleep.")
    left_out = defaultdict[str, list[str]](list)
    for each in forecasts:
        if each.reason:
            left_out[each.reason].append(str(each.namespace))
        for obj, reason in each.left_out:
            left_out[reason].append(str(obj))
    for reason, names in left_out.items():
        say("", f"Left out, because {reason}:", f"  {listing(names, limit=20, separator=', ')}")
    if rows:
        say("", f"Estimated savings in {savings.month}, at today's sizes:", "")
        statements.print_statement(savings)


def _kinds(objects: Sequence[Object]) -> Counter[str]:
    return Counter(each.resource.kind for each in objects)


def _entry(found: Forecast) -> Json:
    def named(obj: Object) -> Json:
        return {"kind": obj.resource.kind, "name": obj.key.name}

    return {
        "name": found.namespace.key.name,
        "policy": found.scope.claim.name if found.scope else None,
        "leftOutBecause": found.reason or None,
        "asleepHours": round(found.entry.asleep_seconds / 3600, 2) if found.entry else 0,
        "wouldSleep": [*map(named, found.sleeping)],
        "leftOut": [named(obj) | {"because": reason} for obj, reason in found.left_out],
    }
