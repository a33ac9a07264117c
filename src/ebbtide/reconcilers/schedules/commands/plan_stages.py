"""This module lists a schedule's stages in order, as far as the manifests show them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ebbtide.reconcilers.framework.commands.manifests import Manifests
from ebbtide.reconcilers.framework.commands.terminal import warn
from ebbtide.reconcilers.schedules.api.rules import ScheduleRules
from ebbtide.reconcilers.schedules.api.schedules import LightsOutNamespaceSchedule, ScheduleResource
from ebbtide.reconcilers.schedules.planning.target import Preview
from ebbtide.reconcilers.schedules.targets.registry import TARGET_TYPES
from ebbtide.reconcilers.schedules.targets.workloads import WORKLOAD_KINDS, Workload
from ebbtide.watchers.resources import Json

Covers = Callable[[str | None], bool]

#: The API server would add this metadata.
_STORED = {"uid": "", "resourceVersion": "", "creationTimestamp": "2000-01-01T00:00:00Z"}


class Stages(NamedTuple):
    """These lines describe the stages of going to sleep and of waking, in order."""

    sleep: list[str]
    wake: list[str]


def coverage(schedule: ScheduleResource, rules: ScheduleRules, manifests: Manifests) -> Covers:
    """Return a test of whether a schedule covers a namespace, where None stands for `default`."""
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
    preview = Preview(rules, covers, manifests.objects, given)
    found = dict(stage for each in TARGET_TYPES for stage in each.preview_stages(preview))
    return Stages(
        sleep=[found[stage] for stage in sorted(found) if not stage.is_waking],
        wake=[found[stage] for stage in sorted(found) if stage.is_waking],
    )


def as_stored(raw: Json) -> Json:
    """Return a manifest with the metadata that the API server would add."""
    given = {name: value for name, value in raw["metadata"].items() if value}
    return raw | {"metadata": {"namespace": "default"} | given | _STORED}


def workloads(manifests: Manifests) -> Iterator[Workload]:
    """Yield the workloads among the manifests, and warn of each one that cannot be read."""
    kinds = {(kind.group, kind.kind): kind for kind in WORKLOAD_KINDS}
    for raw in manifests.others:
        if kind := kinds.get((raw["apiVersion"].partition("/")[0], raw["kind"])):
            try:
                yield Workload.from_json(kind, as_stored(raw))
            except (LookupError, TypeError, ValueError, AttributeError):  # No schema is here.
                name = (raw.get("metadata") or {}).get("name") or "without a name"
                warn(f"{kind.kind} {name}: a field is missing or mistyped: it is left out")
