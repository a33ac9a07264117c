"""This module implements `ebbtide migrate`."""

import asyncio
import json
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.commands import manifests
from ebbtide.reconcilers.framework.commands.cluster import connect
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.terminal import note, say, warn
from ebbtide.reconcilers.framework.formats.documents import to_yaml
from ebbtide.reconcilers.framework.formats.times import wall_clock
from ebbtide.reconcilers.framework.formats.wording import counted, joined
from ebbtide.reconcilers.schedules.migration import kubegreen, reading
from ebbtide.reconcilers.schedules.migration.conversion import Conversion
from ebbtide.reconcilers.schedules.migration.downscalers import convert as downscalers
from ebbtide.reconcilers.schedules.migration.objects import Found, Snapshot
from ebbtide.reconcilers.schedules.migration.rivals import remark_on_rivals
from ebbtide.reconcilers.schedules.migration.takeover import TakeOver, signs_of_life
from ebbtide.reconcilers.schedules.migration.tools import KUBE_GREEN, TOOLS, Tool
from ebbtide.reconcilers.schedules.records.fields import MALFORMED
from ebbtide.watchers.resources import Json


def migrate(
    kubeconfig: Path | None, name: str, paths: Sequence[Path], *, take_over: bool, as_json: bool
) -> None:
    tool = TOOLS[name]
    if paths and take_over:
        raise Failure("--take-over: reads the cluster itself, so it cannot be used with -f.")
    if paths:
        conversion = _from_files(tool, paths)
        _print(conversion, as_json=as_json)
        _advise(conversion, tool)
    else:
        asyncio.run(_in_cluster(kubeconfig, tool, take_over=take_over, as_json=as_json))


def _convert(tool: Tool, snapshot: Snapshot) -> Conversion:
    if tool is KUBE_GREEN:
        return kubegreen.convert(snapshot, wall_clock())
    return downscalers.convert(tool, snapshot, wall_clock())


def _from_files(tool: Tool, paths: Sequence[Path]) -> Conversion:
    found = manifests.read(paths, areas.kinds())
    if found.errors:
        raise Failure(*found.errors)
    try:
        return _convert(tool, reading.from_manifests(found.others))
    except MALFORMED as error:  # No schema has checked these objects.
        raise Failure(
            f"An object in the files has a field of the wrong type ({error}). "
            "`kubectl apply --dry-run=server` names it."
        ) from None


async def _in_cluster(
    kubeconfig: Path | None, tool: Tool, *, take_over: bool, as_json: bool
) -> None:
    async with connect(kubeconfig) as client:
        snapshot = await reading.from_cluster(client, tool)
        if take_over and (signs := await signs_of_life(client, tool, snapshot)):
            raise Failure(
                *signs,
                f"Nothing was changed. Stop {tool.name} first, by scaling it to zero. Do not "
                "uninstall it yet, because its settings and records are still needed.",
            )
        conversion = _convert(tool, snapshot)
        await remark_on_rivals(client, snapshot, conversion)
        _print(conversion, as_json=as_json, take_over=take_over)
        if not take_over:
            _advise(conversion, tool)
            return
        run = TakeOver(client, conversion)
        await run.run()
    counts = (
        f"created {counted(run.created, 'object')}",
        f"labelled {counted(run.labelled, 'workload')}",
        f"adopted {counted(run.adopted, 'sleeping object')}",
        *([f"woke {run.woken}"] if run.woken else []),
        *([f"deleted {counted(run.deleted, 'SleepInfo')}"] if run.deleted else []),
    )
    print(f"The take-over {joined(counts)}.", file=sys.stderr)
    if run.problems:
        raise Failure(
            *sorted(run.problems),
            "These objects still have the old tool's saved counts. Remove the cause and run "
            "this again.",
        )


def _print(conversion: Conversion, *, as_json: bool, take_over: bool = False) -> None:
    if as_json:
        print(json.dumps(_as_data(conversion), indent=2))
    else:
        if commands := list(_commands(conversion)):
            first = "The take-over runs these. Put" if take_over else "Run these first, and put"
            say(
                f"# {first} the same into the workloads' manifests:",
                *(f"# {c}" for c in commands),
            )
        print(to_yaml(*conversion.manifests) if conversion.manifests else "", end="", flush=True)
    for subject, text in dict.fromkeys(conversion.remarks):
        warn(f"{subject}: {text}")


def _advise(conversion: Conversion, tool: Tool) -> None:
    if not conversion.manifests:
        note(f"No policy is needed, or none can be written, for what {tool.name} is set to do.")
    if workloads := len(conversion.metadata):
        note(
            f"Set the labels and annotations of {counted(workloads, 'workload')} before you "
            "apply the policies, or use --take-over."
        )
    if asleep := len(conversion.sleepers):
        note(
            f"{tool.name} has left {counted(asleep, 'object')} asleep, which only --take-over "
            "lets Ebbtide wake."
        )


def _commands(conversion: Conversion) -> Iterator[str]:
    for found, parts in conversion.metadata.items():
        for part, values in parts.items():
            verb = "label" if part == "labels" else "annotate"
            where = f"{found.resource}/{found.key.name}", f"--namespace={found.key.namespace}"
            yield shlex.join(
                ["kubectl", verb, "--overwrite", *where, *(f"{k}={v}" for k, v in values.items())]
            )


def _as_data(conversion: Conversion) -> Json:
    def named(found: Found) -> Json:
        return {
            "kind": found.resource.kind,
            "namespace": found.key.namespace,
            "name": found.key.name,
        }

    return {
        "manifests": conversion.manifests,
        "workloads": [named(found) | parts for found, parts in conversion.metadata.items()],
        "asleep": [named(each.found) for each in conversion.sleepers],
        "warnings": [each._asdict() for each in dict.fromkeys(conversion.remarks)],
    }
