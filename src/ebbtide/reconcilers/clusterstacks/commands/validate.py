"""This module checks the folders of releases for `ebbtide validate`."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.classes.rendering import render
from ebbtide.reconcilers.clusterstacks.releases import assets
from ebbtide.reconcilers.clusterstacks.releases.assets import BadRelease
from ebbtide.reconcilers.framework.commands import manifests
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.terminal import say, warn
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.reconcilers.helm.settings import HelmSettings


def validate_releases(paths: Sequence[Path]) -> list[Path]:
    """Check the releases that the paths are or hold, and return the paths with manifests."""
    releases = {path: _release_folders(path) for path in paths}
    _check_all([folder for each in releases.values() for folder in each])
    # The folder that --release-dir names may hold manifests too.
    return [p for p, each in releases.items() if not each or (p not in each and manifests.files(p))]


def _release_folders(path: Path) -> list[Path]:
    """Return the folders of releases that the path is or holds, as a --release-dir does."""
    if not path.is_dir():
        return []
    if _is_release(path):
        return [path]
    root = path if path.resolve().name == "cluster-stacks" else path / "cluster-stacks"
    inside = sorted(each for each in root.glob("[!.]*") if each.is_dir())
    # People give that name to their folder of manifests too.
    return inside if any(map(_is_release, inside)) else []


def _is_release(folder: Path) -> bool:
    return bool(ReleaseName.parse(folder.resolve().name)) or (folder / assets.METADATA).exists()


def _check_all(folders: list[Path]) -> None:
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
    release = ReleaseName.parse(name := folder.name)
    if release is None or str(release) != name:
        raise BadRelease(f"the folder's name must be like {release or 'openstack-scs-1-30-v1'}")
    found = assets.read(folder, release, with_chart=True)
    for archive in sorted(folder.glob("*.tgz")):
        assets.check_archive(archive)
    for image in found.images.values():
        if not (image.create_opts.disk_format and image.create_opts.container_format):
            _warn(folder, f"{image.create_opts.name} needs both formats to be imported")
    summary = f"valid: Kubernetes {found.kubernetes_version}, {counted(len(found.images), 'image')}"
    helm = Helm(HelmSettings(), None)
    if not helm.is_installed:
        _warn(folder, "there is no helm, so the class chart was not rendered")
        return f"{summary}."
    *templates, last = asyncio.run(render(helm, found.chart, release, "default"))
    if (name := last["metadata"]["name"]) != release.dotted:
        _warn(folder, f"its ClusterClass is named {name}, where {release.dotted} is usual")
    return f"{summary}, the ClusterClass {name} and {counted(len(templates), 'other object')}."


def _warn(folder: Path, text: str) -> None:
    warn(f"{folder.name}: {text}")
