"""The order of a schedule's stages, as far as the manifests show it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.commands.manifests import Manifests
from ebbtide.reconcilers.framework.commands.terminal import warn
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.schedules.api.rules import ScheduleRules
from ebbtide.reconcilers.schedules.api.schedules import LightsOutNamespaceSchedule, ScheduleResource
from ebbtide.reconcilers.schedules.planning.stages import Phase, Stage
from ebbtide.reconcilers.schedules.targets.workloads import WORKLOAD_KINDS, Workload
from ebbtide.watchers.resources import Json

Covers = Callable[[str | None], bool]

# What the API server would add.
_STORED = {"uid": "", "resourceVersion": "", "creationTimestamp": "2000-01-01T00:00:00Z"}


class Stages(NamedTuple):
    sleep: list[str]
    wake: list[str]


def coverage(schedule: ScheduleResource, rules: ScheduleRules, manifests: Manifests) -> Covers:
    """Manifests without a namespace are taken to go into `default`."""
    if schedule.resource.namespaced:
        return lambda name: (name or "default") == (schedule.metadata.namespace or "default")
    labels = {
        raw["metadata"].get("name"): raw["metadata"].get("labels") or {}
        for raw in manifests.others
        if raw["kind"] == "Namespace" and isinstance(raw.get("metadata"), dict)
    }
    taken_over = {
        obj.metadata.namespace or "default"
        for obj in manifests.objects
        if isinstance(obj, LightsOutNamespaceSchedule)
    }

    def covers(namespace: str | None) -> bool:
        name = namespace or "default"
        return name not in taken_over and rules.namespaces.includes(name, labels.get(name, {}))

    return covers


def stages(
    rules: ScheduleRules, manifests: Manifests, given: list[Workload], covers: Covers
) -> Stages:
    found = dict(_of_spec(rules)) | dict(_of_cloud(rules, manifests, covers))
    by_order = defaultdict[int, list[str]](list)
    for workload in given:
        is_at_floor = 0 < workload.daytime_replicas <= (workload.floor or 0)
        stays_awake = workload.would_lose_data or is_at_floor
        if covers(workload.key.namespace) and rules.selects(workload) and not stays_awake:
            by_order[rules.order_of(workload)].append(str(workload))
    for order, names in (by_order or {0: []}).items():
        what = f"Workloads of order {order}" if len(by_order) > 1 else "Workloads"
        for is_waking in False, True:
            found[Stage.of_workloads(order, is_waking=is_waking)] = _naming(what, names)
    return Stages(
        sleep=[found[stage] for stage in sorted(found) if not stage.is_waking],
        wake=[found[stage] for stage in sorted(found) if stage.is_waking],
    )


def _of_spec(rules: ScheduleRules) -> Iterator[tuple[Stage, str]]:
    tools = [name for name, on in (("Argo CD", rules.argo_cd), ("Flux", rules.flux_cd)) if on]
    if tools:
        for phase in Phase.SUSPEND_GITOPS, Phase.RESUME_GITOPS:
            yield Stage(phase), " and ".join(tools)
    for entry in rules.entries:
        verb = "Delete" if entry.deletes else "Switch off"
        yield Stage(Phase.STOP_CUSTOM, entry.position), f"{verb} {entry.kind} {entry.name}".strip()
    if kinds := sorted({entry.kind for entry in rules.entries if not entry.deletes}):
        yield Stage(Phase.START_CUSTOM), _naming("Custom resources", kinds)


def _of_cloud(
    rules: ScheduleRules, manifests: Manifests, covers: Covers
) -> Iterator[tuple[Stage, str]]:
    kinds = {kind.resource for kind in areas.sleeping_kinds()}
    names = [
        f"{obj.kind} {obj.metadata.namespace or 'default'}/{obj.metadata.name}"
        for obj in manifests.objects
        if obj.resource in kinds
        and obj.model_dump(include={"spec": {"sleep"}})["spec"]["sleep"]
        and covers(obj.metadata.namespace)
        and not rules.excludes(obj.metadata.labels)
    ]
    what = "Cloud resources" if names else "Any cloud resources with spec.sleep"
    pods = "whatever Pods remain" if rules.options.ignores_pods else "once the Pods are gone"
    minutes = rules.options.lead_time.total_seconds() / 60
    yield Stage(Phase.STOP_CLOUD), _naming(f"{what}, {pods}", names)
    yield (
        Stage(Phase.START_CLOUD),
        _naming(f"{what}, {minutes:g} min early" if minutes else what, names),
    )


def as_stored(raw: Json) -> Json:
    """Return a manifest with the metadata that the API server would add."""
    given = {name: value for name, value in raw["metadata"].items() if value}
    return raw | {"metadata": {"namespace": "default"} | given | _STORED}


def workloads(manifests: Manifests) -> Iterator[Workload]:
    kinds = {(kind.group, kind.kind): kind for kind in WORKLOAD_KINDS}
    for raw in manifests.others:
        if kind := kinds.get((raw["apiVersion"].partition("/")[0], raw["kind"])):
            try:
                yield Workload.from_json(kind, as_stored(raw))
            except (LookupError, TypeError, ValueError, AttributeError):  # Not ours to check.
                name = (raw.get("metadata") or {}).get("name") or "without a name"
                warn(f"{kind.kind} {name}: a field is missing or mistyped: it is left out")


def _naming(what: str, names: list[str]) -> str:
    return f"{what}: {listing(names, limit=8, separator=', ')}" if names else what
