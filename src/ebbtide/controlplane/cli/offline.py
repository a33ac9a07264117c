"""`ebbtide crds` and `ebbtide validate`."""

from pathlib import Path

from ebbtide.controlplane.crds import crd, to_yaml
from ebbtide.reconcilers import areas
from ebbtide.reconcilers.clusterstacks.commands import validate as validate_releases
from ebbtide.reconcilers.framework.commands import manifests
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.terminal import warn
from ebbtide.reconcilers.framework.formats.times import wall_clock
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.schedules.commands import plan as plan_schedules


def print_crds(controllers: str | None) -> None:
    try:
        names = areas.parse_names(controllers) if controllers else areas.AREAS
    except ValueError as error:
        raise Failure(f"--controllers: {error}") from None
    print(to_yaml(*map(crd, areas.kinds(names))), end="")


def read_valid(paths: list[Path]) -> manifests.Manifests:
    found = manifests.read(paths, areas.kinds())
    for warning in found.warnings:
        warn(warning)
    if found.errors:
        raise Failure(*found.errors)
    if not (found.objects or found.others):
        raise Failure(f"There are no objects in {', '.join(map(str, paths))}.")
    return found


def validate(paths: list[Path]) -> None:
    releases = {path: validate_releases.folders(path) for path in paths}
    validate_releases.validate([folder for each in releases.values() for folder in each])
    # What --release-dir names may hold manifests too.
    others = [
        p for p, each in releases.items() if not each or (p not in each and manifests.files(p))
    ]
    if not others:
        return
    found = read_valid(others)
    plan_schedules.holidays(found, wall_clock())
    skipped = f"; {len(found.others)} of other kinds not checked" if found.others else ""
    print(f"{counted(len(found.objects), 'object')} valid{skipped}.")
