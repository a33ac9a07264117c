"""This module shows, for `ebbtide plan`, each ClusterStack's releases and each Cluster's stages."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from textwrap import indent

import yaml

from ebbtide.reconcilers.clients import clusterapi
from ebbtide.reconcilers.clients.clusterapi import CLUSTERS
from ebbtide.reconcilers.clusterstacks.api.inventory import Entry
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.api.objects import ClusterSummary
from ebbtide.reconcilers.clusterstacks.api.stack_models import ClusterStack
from ebbtide.reconcilers.clusterstacks.clusteraddons import values
from ebbtide.reconcilers.clusterstacks.clusteraddons.rendering import BadChart, render_chart
from ebbtide.reconcilers.clusterstacks.clusteraddons.values import BadValues, TemplateContext
from ebbtide.reconcilers.clusterstacks.clusteraddons.versions import mismatch
from ebbtide.reconcilers.clusterstacks.commands.folders import release_folders
from ebbtide.reconcilers.clusterstacks.commands.stages import check_deletions, misplaced
from ebbtide.reconcilers.clusterstacks.releases import assets, retention
from ebbtide.reconcilers.clusterstacks.releases.addons import AddonReader, Addons
from ebbtide.reconcilers.clusterstacks.releases.assets import BadRelease
from ebbtide.reconcilers.clusterstacks.releases.stages import INSTALL, UPGRADE
from ebbtide.reconcilers.framework.api.settings import variable
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.manifests import (
    Manifests,
    as_written,
    is_of_kind,
)
from ebbtide.reconcilers.framework.commands.sections import PlanSection
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.reconcilers.helm.settings import HelmSettings
from ebbtide.watchers.resources import Json, key_of

_Folders = Mapping[ReleaseName, Path]


def section(manifests: Manifests) -> PlanSection | None:
    """Return the area's part of `ebbtide plan`, which fails if a release or a stage is refused."""
    stacks = [obj for obj in manifests.objects if isinstance(obj, ClusterStack)]
    folders = _folders(manifests)
    if not (stacks or folders):
        return None
    try:
        others = list(map(as_written, manifests.others))
        clusters = [
            (ClusterSummary.from_json(CLUSTERS, raw), raw)
            for raw in others
            if is_of_kind(raw, CLUSTERS)
        ]
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Failure("A Cluster or another object does not have Kubernetes' shape.") from None
    entries = [_of_stack(stack, [each for each, _ in clusters], folders) for stack in stacks]
    with closing(AddonReader()) as reader:
        for cluster, raw in clusters:
            if (key := cluster.cluster_class) and (release := ReleaseName.parse(key.name)):
                head = {"kind": CLUSTERS.kind, **cluster.key._asdict(), "release": str(release)}
                context = _context(raw, others)
                entries.append(head | _of_cluster(cluster, context, release, folders, reader))
    parts = (part for e in entries for part in (e, *e.get("releases", ()), *e.get("stages", ())))
    failed = sum("error" in part for part in parts)
    failure = f"The plan of the cluster stacks has {counted(failed, 'error')}." if failed else ""
    return PlanSection.of(entries, as_text, failure=failure)


def _folders(manifests: Manifests) -> _Folders:
    """Return the releases that were given with -f, and those in the operator's release folder."""
    root = os.environ.get(variable("release_dir"))
    found = [*(release_folders(Path(root)) if root else ()), *manifests.folders]
    return {name: p for p in map(Path.resolve, found) if (name := ReleaseName.parse(p.name))}


def _context(cluster: Json, others: list[Json]) -> TemplateContext:
    referenced, absent = {}, {}
    for name, field in values.REFERENCES.items():
        if (ref := clusterapi.reference(cluster, field)) is None:
            absent[name] = f"the Cluster in the files has no spec.{field}"
        elif found := [o for o in others if (o["kind"], key_of(o)) == (ref.resource.kind, ref.key)]:
            referenced[name] = found[-1]
        else:
            absent[name] = f"the {ref.resource.kind} {ref.key.name} is not in the files"
    return values.context_of(cluster, referenced, absent)


def _of_stack(stack: ClusterStack, clusters: list[ClusterSummary], folders: _Folders) -> Json:
    spec, namespace = stack.spec, stack.metadata.namespace or "default"
    causes = {
        **dict.fromkeys(
            retention.subscribed(spec, folders) if spec.auto_subscribe else (), "newest"
        ),
        **dict.fromkeys(retention.needed(spec, namespace, clusters), "in use"),
        **dict.fromkeys(spec.listed, "listed"),
    }
    releases = [
        {"name": str(name), "cause": causes[name]} | _of_release(name, folders.get(name))
        for name in sorted(causes, key=lambda name: name.rank)
    ]
    head = {"kind": stack.kind, "namespace": namespace, "name": stack.metadata.name}
    return head | {"autoSubscribe": spec.auto_subscribe, "releases": releases}


def _of_release(release: ReleaseName, folder: Path | None) -> Json:
    if folder is None:
        return {}
    try:
        found = assets.read(folder, release, with_chart=True)
    except BadRelease as error:
        return {"error": str(error)}
    return {
        "kubernetesVersion": found.kubernetes_version,
        "images": [image.create_opts.name for image in found.images.values()],
        "addonVersion": found.addon_version,
    }


def _of_cluster(
    cluster: ClusterSummary,
    context: TemplateContext,
    release: ReleaseName,
    folders: _Folders,
    reader: AddonReader,
) -> Json:
    if (folder := folders.get(release)) is None:
        return {}
    try:
        addons = reader.read(folder, release, assets.read(folder, release, with_chart=False))
        if addons:
            asyncio.run(check_deletions(Helm(HelmSettings(), None), addons))
    except BadRelease as error:
        return {"error": str(error)}
    if addons is None:
        return {"stages": []}
    hooks = {hook: list(map(str, addons.hooks[hook])) for hook in (INSTALL, UPGRADE)}
    stages = [
        asyncio.run(_of_stage(addons, name, context)) for name in addons.hooks.applied(*hooks)
    ]
    warning = mismatch(cluster, addons)
    return {"hooks": hooks, "stages": stages} | ({"warning": warning} if warning else {})


async def _of_stage(addons: Addons, name: str, context: TemplateContext) -> Json:
    helm = Helm(HelmSettings(), None)
    entry: Json = {"name": name}
    try:
        entry["values"] = await values.render_values(helm, addons.charts[name], context)
        objects = await render_chart(helm, addons, name, entry["values"])
        entry["objects"] = [str(Entry.of(obj)) for obj in objects]
        entry["warnings"] = list(misplaced(objects))
    except (BadValues, BadChart) as error:
        entry["error"] = str(error)
    return entry


def as_text(entry: Json) -> str:
    lines = _cluster_lines(entry) if entry["kind"] == CLUSTERS.kind else _stack_lines(entry)
    return "{kind} {namespace}/{name}\n".format_map(entry) + indent("\n".join([*lines, ""]), "  ")


def _stack_lines(entry: Json) -> Iterator[str]:
    for each in entry["releases"]:
        if "images" in each:
            addons = f"add-ons {each['addonVersion']}" if each["addonVersion"] else "no add-ons"
            images = counted(len(each["images"]), "image")
            about = f"Kubernetes {each['kubernetesVersion']}, {images}, {addons}"
        else:
            about = f"error: {each['error']}" if "error" in each else "its folder was not given"
        yield f"{each['name']} ({each['cause']}): {about}"
    if entry["autoSubscribe"]:
        yield "It also keeps the newest published release, which plan does not look up."
    elif not entry["releases"]:
        yield "It keeps no release."


def _cluster_lines(entry: Json) -> Iterator[str]:
    release = entry["release"]
    if "error" in entry:
        yield f"error: the release {release} is refused: {entry['error']}"
    elif "stages" not in entry:
        yield f"Give the folder of {release} with another -f, to see the values of its add-ons."
    elif not entry["stages"]:
        yield f"The release {release} has no add-ons."
    else:
        if "warning" in entry:
            yield f"Warning: {entry['warning']}"
        for words, hook in ("Installing", INSTALL), ("Upgrading to", UPGRADE):
            yield f"{words} {release}: {', '.join(entry['hooks'][hook]) or 'no stage'}"
        for stage in entry["stages"]:
            about = (
                f"error: {stage['error']}"
                if "error" in stage
                else counted(len(stage["objects"]), "object")
            )
            yield f"Stage {stage['name']}: {about}"
            yield from (f"  Warning: {each}" for each in stage.get("warnings", ()))
            if stage.get("values"):
                yield indent(yaml.safe_dump(stage["values"], allow_unicode=True), "  ").rstrip("\n")
