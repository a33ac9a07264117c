"""This module runs `ebbtide crds` and `ebbtide validate`."""

from collections.abc import Sequence
from pathlib import Path

from ebbtide.controlplane.crds import crd
from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.commands import manifests
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.formats.documents import to_yaml
from ebbtide.reconcilers.framework.formats.wording import counted


def print_crds(controllers: str | None) -> None:
    try:
        names = areas.parse_names(controllers) if controllers else areas.NAMES
    except ValueError as error:
        raise Failure(f"--controllers: {error}") from None
    print(to_yaml(*map(crd, areas.kinds(names))), end="")


def _with_manifests(paths: Sequence[Path], folders: Sequence[Path]) -> list[Path]:
    """Return the paths that hold manifests. One that holds an area's folders may do so too."""
    holders = {parent for folder in folders for parent in (folder.parent, folder.parent.parent)}
    return [p for p in paths if p not in folders and (p not in holders or manifests.files(p))]


def read_valid(paths: Sequence[Path]) -> manifests.Manifests:
    folders = [f for area in areas.load_all() for path in paths for f in area.find_folders(path)]
    found = manifests.read(_with_manifests(paths, folders), areas.kinds())
    found.folders = folders
    found.check()
    if not (found.objects or found.others):
        raise Failure(f"There are no objects in {', '.join(map(str, paths))}.")
    return found


def validate(paths: Sequence[Path]) -> None:
    folders: list[Path] = []
    for area in areas.load_all():
        if own := [folder for path in paths for folder in area.find_folders(path)]:
            area.validate_folders(own)
            folders += own
    if not _with_manifests(paths, folders):
        return
    found = read_valid(paths)
    mistakes: list[str] = []
    for area in areas.load_all():
        try:
            area.validate(found)
        except Failure as failure:
            mistakes += failure.args
    if mistakes:
        raise Failure(*mistakes)
    skipped = f"; {len(found.others)} of other kinds not checked" if found.others else ""
    print(f"{counted(len(found.objects), 'object')} valid{skipped}.")
