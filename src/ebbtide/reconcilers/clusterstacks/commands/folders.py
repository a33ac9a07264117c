"""This module finds the folders of releases among the paths that a command is given."""

from pathlib import Path

from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.releases.assets import METADATA, BadRelease


def release_folders(path: Path) -> list[Path]:
    """Return the folders of releases that a path is or holds.

    They may be directly in it, as in a `.release`, or in its `cluster-stacks`, as in a
    --release-dir.
    """
    if not path.is_dir():
        return []
    if _is_release(path):
        return [path]
    root = (
        path if path.resolve().name in ("cluster-stacks", ".release") else path / "cluster-stacks"
    )
    inside = sorted(each for each in root.glob("[!.]*") if each.is_dir())
    # People give that name to their folder of manifests too.
    if any(map(_is_release, inside)):
        return inside
    named = (each for each in sorted(path.iterdir()) if ReleaseName.parse(each.name))
    return [each for each in named if (each / METADATA).exists()]


def release_of(folder: Path) -> ReleaseName:
    """Return the release that a folder is named after, or raise `BadRelease`."""
    release = ReleaseName.parse(name := folder.resolve().name)
    if release is None or str(release) != name:
        raise BadRelease(f"the folder's name must be like {release or 'openstack-scs-1-30-v1'}")
    return release


def _is_release(folder: Path) -> bool:
    return bool(ReleaseName.parse(folder.resolve().name)) or (folder / METADATA).exists()
