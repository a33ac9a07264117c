"""This module lists a schedule's stages in order, as far as the manifests show them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ebbtide.reconcilers.framework.commands.manifests import Manifests, as_stored
from ebbtide.reconcilers.framework.commands.terminal import warn
from ebbtide.reconcilers.schedules.planning.stages import STAGE_NAMES, Phase, Stage
from ebbtide.reconcilers.schedules.planning.target import Preview, StagePreview
from ebbtide.reconcilers.schedules.targets.registry import TARGET_TYPES
from ebbtide.reconcilers.schedules.targets.workloads import WORKLOAD_KINDS, Workload
from ebbtide.watchers.namespaces import NAMESPACES
from ebbtide.watchers.resources import Json, Key

Covers = Callable[[str | None], bool]


class Stages(NamedTuple):
    """These are the stages of going to sleep and of waking, in order."""

    sleep: list[StagePreview]
    wake: list[StagePreview]


def stages(preview: Preview, dependants: Sequence[str]) -> Stages:
    found = [stage for each in TARGET_TYPES for stage in each.preview_stages(preview)]
    for phase, what, names in (
        (Phase.AWAIT_DEPENDANTS, "Wait for the Pods of its dependants to end", dependants),
        (Phase.AWAIT_DEPENDENCIES, "Wait for its dependencies", preview.rules.options.depends_on),
    ):
        if objects := [(NAMESPACES.kind, Key("", name)) for name in names]:
            found.append(StagePreview(Stage(phase), what, objects))
    found.sort(key=lambda each: each.stage)
    return Stages(
        sleep=[each for each in found if not each.stage.is_waking],
        wake=[each for each in found if each.stage.is_waking],
    )


def entry(stage: StagePreview) -> Json:
    """Return a stage's entry in the JSON output, with every one of its objects."""
    return {
        "stage": STAGE_NAMES[stage.stage.phase],
        "description": stage.what,
        "objects": [
            {"kind": kind, "namespace": key.namespace or None, "name": key.name or None}
            for kind, key in stage.objects
        ],
    }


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
