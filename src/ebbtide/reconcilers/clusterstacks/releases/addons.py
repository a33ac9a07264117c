"""This module reads and checks the add-on files in the folder of one release.

A release with a `clusteraddon.yaml` has a chart for each stage in its add-on archive. A release
without one has a single chart, which is read here as one stage that both hooks apply.
"""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.releases import assets
from ebbtide.reconcilers.clusterstacks.releases.assets import Assets, BadRelease
from ebbtide.reconcilers.clusterstacks.releases.stages import INSTALL, UPGRADE, Hooks, StagesFile
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.documents import Unreadable
from ebbtide.reconcilers.helm import archives

STAGES = "clusteraddon.yaml"
SINGLE_CHART_VALUES = "cluster-addon-values.yaml"
STAGE_VALUES = "overwrite.yaml"
#: The one stage of a single chart has this name.
SINGLE_CHART = "cluster-addon"


class BadStages(BadRelease):
    """A release's `clusteraddon.yaml` is invalid."""


class MissingChart(BadRelease):
    """A release's add-on archive lacks a chart that it should have."""


@dataclass(frozen=True)
class Chart:
    folder: Path
    #: This is the Go template of the chart's values. It is empty if the stage has none.
    template: str
    #: Messages give the template this name.
    template_name: str


@dataclass(frozen=True)
class Addons:
    """These are the add-ons of one release."""

    release: ReleaseName
    version: str
    kubernetes_version: str
    #: Releases with the same source have the same add-ons, so no upgrade lies between them.
    source: str
    hooks: Hooks
    #: Each chart is listed under the name of its stage.
    charts: Mapping[str, Chart]


def is_addon_file(name: str) -> bool:
    """Return whether a release's add-ons need this file of the release."""
    is_archive = re.fullmatch(r".+-cluster-addon-.+\.tgz", name)
    return bool(is_archive) or name in (STAGES, SINGLE_CHART_VALUES)


def archive_name(release: ReleaseName, version: str) -> str:
    """Return the usual name of the add-on archive without `.tgz`. It has the add-ons' version."""
    parsed = ReleaseName.parse(f"{release.family}-{version}")
    return f"{release.family}-cluster-addon-{parsed.version if parsed else version}"


def find_archive(folder: Path, release: ReleaseName, version: str) -> Path | None:
    """Return the add-on archive, or a folder that stands in for it. This blocks on the disk."""
    name = archive_name(release, version)
    # cluster-stack-operator takes any archive whose name contains it. Here v1 does not match v10.
    others = (f for f in sorted(folder.glob("*.tgz")) if re.search(rf"{re.escape(name)}\D", f.name))
    return next((f for f in (folder / name, folder / f"{name}.tgz", *others) if f.exists()), None)


class AddonReader:
    """This reads the add-ons of releases. An unpacked archive is kept until `close`."""

    def __init__(self) -> None:
        self._unpacked: dict[tuple[Path, int, int], Path] = {}
        self._folders = ExitStack()

    def close(self) -> None:
        self._folders.close()

    def read(self, folder: Path, release: ReleaseName, found: Assets) -> Addons | None:
        """Return a release's add-ons if it has any, or raise `BadRelease`. This blocks."""
        if (version := found.addon_version) is None:
            return None
        if not re.fullmatch(r"\w[\w.+-]*", version):
            raise BadRelease(
                f"{assets.METADATA}: versions.components.clusterAddon: must be like v1"
            )
        name = archive_name(release, version)
        if (archive := find_archive(folder, release, version)) is None:
            raise BadRelease(f"{name}.tgz is missing")
        root = archive if archive.is_dir() else self._unpack(archive)
        if (folder / STAGES).exists():
            hooks = _read_hooks(folder)
            names = (stage.name for stage in (*hooks.install, *hooks.upgrade))
            charts = {each: _stage_chart(root / each, archive) for each in dict.fromkeys(names)}
            # As under cluster-stack-operator, a new Kubernetes runs the stages of an upgrade too.
            source = digest(name, found.kubernetes_version)
        else:
            only = [{"name": SINGLE_CHART, "action": "apply"}]
            hooks = Hooks.model_validate({INSTALL: only, UPGRADE: only})
            charts = {SINGLE_CHART: _single_chart(root, archive, folder)}
            source = digest(name)
        return Addons(release, version, found.kubernetes_version, source, hooks, charts)

    def _unpack(self, archive: Path) -> Path:
        assets.check_size(archive)
        stat = archive.stat()
        if (key := (archive, stat.st_size, stat.st_mtime_ns)) not in self._unpacked:
            with ExitStack() as on_failure:
                folder = Path(
                    on_failure.enter_context(TemporaryDirectory(prefix="ebbtide-addons-"))
                )
                try:
                    archives.unpack(archive, folder)
                except Unreadable as error:
                    raise BadRelease(f"{archive.name} {error}") from None
                self._folders.enter_context(on_failure.pop_all())
            self._unpacked[key] = folder
        return self._unpacked[key]


def _read_hooks(folder: Path) -> Hooks:
    try:
        return assets.read_document(folder / STAGES, StagesFile).addon_stages
    except BadRelease as error:
        raise BadStages(str(error)) from None


def _stage_chart(folder: Path, archive: Path) -> Chart:
    if not (folder / "Chart.yaml").is_file():
        raise MissingChart(
            f"{STAGES} has the stage {folder.name}, "
            f"but there is no {folder.name}/Chart.yaml at the root of {archive.name}"
        )
    file, name = folder / STAGE_VALUES, f"{folder.name}/{STAGE_VALUES}"
    return Chart(folder, assets.read_text(file, name) if file.exists() else "", name)


def _single_chart(root: Path, archive: Path, release_folder: Path) -> Chart:
    found = list(root.glob("Chart.yaml")) or list(root.glob("*/Chart.yaml"))
    if len(found) != 1:
        raise MissingChart(
            f"{archive.name} holds {len(found)} charts, and must hold one as there is no {STAGES}"
        )
    template = assets.read_text(release_folder / SINGLE_CHART_VALUES)
    return Chart(found[0].parent, template, SINGLE_CHART_VALUES)
