"""This module runs `ebbtide preview`, for the sleep targets of all areas."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from ebbtide.controlplane.cli.offline import read_valid
from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.api.models import CustomResource
from ebbtide.reconcilers.framework.commands.cluster import check_namespace, connect
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.manifests import as_stored
from ebbtide.reconcilers.framework.commands.terminal import say, table
from ebbtide.reconcilers.framework.formats.times import format_time, wall_clock
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.power.targets.cloud import TargetKinds
from ebbtide.reconcilers.power.targets.models import ResourceStatus, TargetObject
from ebbtide.reconcilers.power.targets.preview import Previewer, TargetPreview, describe_size
from ebbtide.reconcilers.power.targets.records import SleepRecord
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Forbidden, NotServed
from ebbtide.watchers.resources import Json, Key

_OUTCOMES = {"Awake": "Stop", "Asleep": "Asleep", "Skipped": "Skip"}


def preview(
    kubeconfig: Path | None,
    paths: Sequence[Path],
    namespace: str | None,
    flags: Mapping[str, str],
    *,
    as_json: bool,
) -> None:
    if "cluster_name" not in flags:
        raise Failure(
            "--cluster-name: is required, because it is a part of the opt-in tag. "
            "It is the chart's value clusterName."
        )
    manifests = read_valid(paths).objects if paths else None
    previews = asyncio.run(_previews(kubeconfig, manifests, check_namespace(namespace), flags))
    if as_json:
        print(json.dumps([*map(_as_data, previews)], indent=2))
    elif not previews:
        where = ", ".join(map(str, paths)) or namespace or "the cluster"
        raise Failure(f"There is no sleep target in {where}.")
    else:
        say(*[line for each in previews for line in ("", *_as_lines(each))][1:])
    if problems := [f"{each.target}: {text}" for each in previews for text in each.problems]:
        raise Failure(*problems)


async def _previews(
    kubeconfig: Path | None,
    manifests: Sequence[CustomResource] | None,
    namespace: str,
    flags: Mapping[str, str],
) -> list[TargetPreview]:
    previews = []
    async with connect(kubeconfig) as client:
        for kinds in areas.sleep_targets():
            if manifests is None:
                targets = known = await _in_cluster(client, kinds, namespace)
            else:
                targets, known = await _in_files(client, kinds, manifests, namespace)
            if not targets:
                continue
            async with kinds.connect(client, flags) as cloud:
                previewer = Previewer(client=client, cloud=cloud)
                for target in targets:
                    siblings = [e for e in known if e.key.namespace == target.key.namespace]
                    record = await _record_of(client, kinds, target)
                    previews.append(
                        await previewer.preview(target, siblings, record.resources, wall_clock())
                    )
    return previews


async def _in_cluster(client: Client, kinds: TargetKinds, namespace: str) -> list[TargetObject]:
    items = live.items(client, kinds.target.resource, namespace)
    return [TargetObject.from_json(kinds.target, raw) async for raw in items]


async def _in_files(
    client: Client, kinds: TargetKinds, manifests: Sequence[CustomResource], namespace: str
) -> tuple[list[TargetObject], list[TargetObject]]:
    """Return the targets in the files, and all that their namespaces would have after an apply."""
    raws = [
        obj.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"status"})
        for obj in manifests
        if isinstance(obj, kinds.target) and namespace in ("", obj.metadata.namespace or namespace)
    ]
    homes = [raw["metadata"].get("namespace") or namespace or "default" for raw in raws]
    known = {t.key: t for home in set(homes) for t in await _in_cluster(client, kinds, home)}
    targets = []
    for raw, home in zip(raws, homes, strict=True):
        stored = known.get(Key(home, raw["metadata"]["name"]))
        metadata = {
            "namespace": home,
            "uid": stored.uid if stored else "",
            "creationTimestamp": format_time(stored.created if stored else wall_clock()),
        }
        targets.append(TargetObject.from_json(kinds.target, as_stored(raw, metadata)))
    return targets, list((known | {each.key: each for each in targets}).values())


async def _record_of(client: Client, kinds: TargetKinds, target: TargetObject) -> SleepRecord:
    try:
        return await SleepRecord.read(client, kinds.record, target.key)
    except (Forbidden, NotServed, Stalled):
        # What is asleep then shows as stopped by somebody else.
        return SleepRecord(client, kinds.record, target.key, None)


def _as_lines(preview: TargetPreview) -> list[str]:
    if not preview.location:
        return [f"{preview.target} cannot be previewed."]
    heading = f"{preview.target} looks in {preview.location} for the tag {preview.opt_in_tag}."
    if not preview.resources:
        return [heading, "No resource matches.", *preview.notes]
    rows = [
        [
            _OUTCOMES[e.state],
            e.type,
            e.id,
            e.name or "-",
            e.stage,
            describe_size(e.saved_size) or "-",
        ]
        for e in preview.resources
    ]
    lines = table([["AT NIGHT", "TYPE", "ID", "NAME", "STAGE", "SIZE"], *rows])
    notes = [
        f"{each.type} {each.id}{what}: {text}"
        for each in preview.resources
        for what, texts in ((" is skipped", [each.message]), ("", each.warnings))
        for text in filter(None, texts)
    ]
    return [heading, *lines, *notes, *preview.notes]


def _as_data(preview: TargetPreview) -> Json:
    return {
        "kind": preview.target.resource.kind,
        "namespace": preview.target.key.namespace,
        "name": preview.target.key.name,
        "location": preview.location or None,
        "optInTag": preview.opt_in_tag or None,
        "resources": [*map(_resource_data, preview.resources)],
        "notes": preview.notes,
        "problems": preview.problems,
    }


def _resource_data(resource: ResourceStatus) -> Json:
    fields = {"type", "id", "name", "stage", "cloud_state", "reason", "message", "warnings"}
    data = resource.model_dump(mode="json", by_alias=True, include=fields)
    return data | {"atNight": _OUTCOMES[resource.state], "size": resource.saved_size}
