"""This module checks the folders of releases for `ebbtide validate`."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.classes.rendering import render
from ebbtide.reconcilers.clusterstacks.clusteraddons.rendering import BadChart, render_chart, title
from ebbtide.reconcilers.clusterstacks.clusteraddons.values import (
    BadValues,
    TemplateContext,
    context_of,
    is_template,
    render_values,
)
from ebbtide.reconcilers.clusterstacks.commands.folders import release_of
from ebbtide.reconcilers.clusterstacks.commands.stages import check_deletions, misplaced
from ebbtide.reconcilers.clusterstacks.releases import assets
from ebbtide.reconcilers.clusterstacks.releases.addons import (
    STAGE_VALUES,
    STAGES,
    AddonReader,
    Addons,
    Chart,
    archive_name,
    find_archive,
    is_addon_file,
)
from ebbtide.reconcilers.clusterstacks.releases.assets import Assets, BadRelease
from ebbtide.reconcilers.clusterstacks.releases.stages import INSTALL, UPGRADE, StagesFile
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.terminal import say, warn
from ebbtide.reconcilers.framework.formats.wording import counted, joined
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.reconcilers.helm.settings import HelmSettings
from ebbtide.watchers.resources import Json

_NEEDS_A_CLUSTER = "fails for a made-up Cluster, so try yours with ebbtide plan"


def validate_releases(folders: Sequence[Path]) -> None:
    """Print a summary of each valid release, and raise `Failure` for the others."""
    errors = []
    for folder in folders:
        try:
            say(f"{folder}: {_check(folder.resolve())}")
        except BadRelease as error:
            errors.append(f"{folder}: {error}")
    if errors:
        raise Failure(*errors)


def _check(folder: Path) -> str:
    """Return a summary of a valid release, or raise `BadRelease`."""
    release = release_of(folder)
    found = assets.read(folder, release, with_chart=True)
    for archive in sorted(folder.glob("*.tgz")):
        assets.check_archive(archive)
    for image in found.images.values():
        if not (image.create_opts.disk_format and image.create_opts.container_format):
            _warn(folder, f"{image.create_opts.name} needs both formats to be imported")
    summary = f"valid: Kubernetes {found.kubernetes_version}, {counted(len(found.images), 'image')}"
    helm = Helm(HelmSettings(), None)
    with closing(AddonReader()) as reader:
        addons = _read_addons(folder, release, found, reader)
        if not helm.is_installed:
            _warn(folder, "there is no helm, so no chart was rendered")
            return f"{summary}."
        *templates, last = asyncio.run(render(helm, found.chart, release, "default"))
        if (name := last["metadata"]["name"]) != release.dotted:
            _warn(folder, f"its ClusterClass is named {name}, where {release.dotted} is usual")
        summary += f", the ClusterClass {name} and {counted(len(templates), 'other object')}."
        if addons:
            asyncio.run(check_deletions(helm, addons))
            for stage in addons.hooks.applied(INSTALL, UPGRADE):
                asyncio.run(_check_stage(folder, helm, addons, stage))
            summary += f" Its add-ons {addons.version} have {counted(len(addons.charts), 'chart')}."
    return summary


def _read_addons(
    folder: Path, release: ReleaseName, found: Assets, reader: AddonReader
) -> Addons | None:
    """Return the add-ons, or None if the folder has none of their files. Raise `BadRelease`."""
    version = found.addon_version
    has_files = any(is_addon_file(file.name) for file in folder.iterdir())
    if version and not (has_files or find_archive(folder, release, version)):
        name = archive_name(release, version)
        _warn(folder, f"{name}.tgz is missing, so the release cannot be used with --cluster-addons")
        return None
    if has_files and not version:
        _warn(
            folder, f"{assets.METADATA} has no components.clusterAddon, so its add-ons are ignored"
        )
    addons = reader.read(folder, release, found)
    if addons and (folder / STAGES).exists():
        try:
            assets.read_document(folder / STAGES, StagesFile, extra="forbid")
        except BadRelease as unknown:
            _warn(folder, f"{unknown}, and has no effect")
        if skipped := addons.hooks.only_for_new_clusters:
            _warn(folder, f"{UPGRADE} does not list {joined(skipped)}, which only new clusters get")
    return addons


async def _check_stage(folder: Path, helm: Helm, addons: Addons, stage: str) -> None:
    """Render a stage for a made-up Cluster, and raise `BadRelease` if it would fail for any."""
    chart = addons.charts[stage]
    if (chart.folder / "overwrite.yml").exists():
        _warn(folder, f"{stage}/overwrite.yml is ignored: name it {STAGE_VALUES}")
    values = await _check_values(folder, helm, chart, _example_context(addons))
    try:
        objects = await render_chart(helm, addons, stage, values)
    except BadChart as error:
        # A chart may require a value that only a real Cluster gives it.
        if not (is_template(chart) and re.search("execution error|nil pointer|schema", str(error))):
            raise BadRelease(f"{title(stage)} cannot be rendered: {error}") from None
        _warn(folder, f"{title(stage)} {_NEEDS_A_CLUSTER}: {error}")
    else:
        for warning in misplaced(objects):
            _warn(folder, warning)


async def _check_values(folder: Path, helm: Helm, chart: Chart, context: TemplateContext) -> Json:
    """Return a stage's values for the made-up Cluster, or none if they need a real one."""
    name = chart.template_name
    try:
        values, again = [await render_values(helm, chart, context) for _ in range(2)]
    except BadValues as error:
        if error.is_for_every_cluster:
            raise BadRelease(str(error)) from None
        _warn(folder, f"{name} {_NEEDS_A_CLUSTER}: {error}")
        return {}
    if values != again:
        _warn(folder, f"{name} is random, so every edit of a Cluster applies its stage again")
    if isinstance(values.get("values"), dict):
        _warn(folder, f"{name} sets a value named values: you may have meant `values: |`")
    if is_template(chart) and not values:
        _warn(folder, f"{name} gives no values for a made-up Cluster: its output must be a mapping")
    return values


def _example_context(addons: Addons) -> TemplateContext:
    spec = {
        "controlPlaneEndpoint": {"host": "192.0.2.1", "port": 6443},
        "clusterNetwork": {"pods": {"cidrBlocks": ["192.168.0.0/16"]}},
        "topology": {"class": addons.release.dotted, "version": addons.kubernetes_version},
    }
    return context_of(
        {"metadata": {"name": "example", "namespace": "default"}, "spec": spec}, {}, {}
    )


def _warn(folder: Path, text: str) -> None:
    warn(f"{folder.name}: {text}")
