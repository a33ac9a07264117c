"""This module runs `ebbtide plan`, to which each area contributes a section."""

import json
from pathlib import Path

from ebbtide.controlplane.cli.offline import read_valid
from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.formats.times import parse_time, wall_clock


def plan(paths: list[Path], at: str | None, *, as_json: bool) -> None:
    now = wall_clock() if at is None else parse_time(at)
    if now is None or not 1970 <= now.year < 9000:
        raise Failure(
            f"--at: {at!r} is not an instant with its offset. "
            "Write it like 2027-01-04T08:00:00Z or 2027-01-04T09:00+01:00."
        )
    manifests = read_valid(paths)
    sections = [section for area in areas.load_all() if (section := area.plan(manifests, now))]
    if as_json:
        print(json.dumps([entry for section in sections for entry in section.entries], indent=2))
    elif sections:
        for section in sorted(sections, key=lambda each: each.is_overview):
            section.print_text()
    else:
        raise Failure(f"None of the objects in {', '.join(map(str, paths))} has a plan to show.")
    if failures := [section.failure for section in sections if section.failure]:
        raise Failure(*failures)
