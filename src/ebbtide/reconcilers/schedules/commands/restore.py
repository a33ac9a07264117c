"""This module implements `ebbtide restore`."""

import asyncio
from collections import Counter
from contextlib import suppress
from itertools import chain
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.api.status import merge_patch
from ebbtide.reconcilers.framework.commands.cluster import (
    check_namespace,
    check_that_it_exists,
    connect,
    duration,
    looks_held,
    operator_leases,
)
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.terminal import note, warn
from ebbtide.reconcilers.framework.formats.times import wall_clock
from ebbtide.reconcilers.framework.formats.wording import counted, listing
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.power.targets.restore import RecordRestoration
from ebbtide.reconcilers.schedules.api.ledgers import LEDGERS, LedgerStatus
from ebbtide.reconcilers.schedules.execution.restore import Restoration
from ebbtide.reconcilers.schedules.savings.ledger import Reading, recorded
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Conflict, Forbidden, NotFound
from ebbtide.watchers.resources import key_of


def restore(kubeconfig: Path | None, namespace: str | None, timeout: str) -> None:
    timeout_seconds = duration("--timeout", timeout).total_seconds()
    restoration, records = asyncio.run(
        _restore(kubeconfig, check_namespace(namespace), timeout_seconds)
    )
    waking = {each.uid for each in restoration.waking}
    kinds = Counter(obj.resource.kind for obj in restoration.restored if obj.uid not in waking)
    if kinds:
        print(f"Restored {', '.join(counted(number, kind) for kind, number in kinds.items())}.")
    if records.woken:
        print(f"Woke {counted(records.woken, 'cloud resource')}.")
    if restoration.slices:
        print(f"Deleted {counted(restoration.slices, 'EndpointSlice')} that led to the waker.")
    has_changed = kinds or records.woken or restoration.slices
    if not (has_changed or records.unfinished or restoration.problems or waking):
        print("Nothing carries a schedule's marks.")
    if unseen := sorted(set(map(str, [*restoration.unseen, *records.unseen]))):
        names = listing(unseen, separator=", ")
        warn(f"not searched, as you cannot list them: {names}.")
    lines = sorted(restoration.problems)
    if lines:
        lines.append("What is listed keeps its marks. Remove the cause and run this again.")
    if records.unfinished:
        lines += records.unfinished
        lines.append(
            "These stay in their sleep records until they are seen awake, which may take minutes. "
            "Run this again to finish, or give a longer --timeout."
        )
    if restoration.waking:
        lines += [each.unfinished_wake for each in restoration.waking]
        lines.append(
            "Only an operator that runs their area can wake them, which may take minutes. "
            "Run this again to check, or start them in their cloud."
        )
    if lines:
        raise Failure(*lines)


async def _restore(
    kubeconfig: Path | None, namespace: str, timeout_seconds: float
) -> tuple[Restoration, RecordRestoration]:
    async with connect(kubeconfig) as client:
        records = RecordRestoration(client, areas.sleep_targets(), namespace)
        if namespace and not await records.exist():  # A record outlasts its namespace.
            await check_that_it_exists(client, namespace)
        await _warn_of_an_operator(client)
        restoration, console = Restoration(client, namespace), Console(stderr=True)
        with console.status("Looking for marks"):
            await restoration.find()
            # These go first, or they would take requests from the Pods that wake.
            await restoration.remove_slices()
        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        with Progress(*columns, console=console, disable=not restoration.marked) as progress:
            task = progress.add_task("Restoring", total=len(restoration.marked))
            await restoration.wake(
                wall_clock(),
                lambda: progress.advance(task),
                timeout_seconds=timeout_seconds,
                wake_records=records.wake,
            )
        if not (restoration.problems or restoration.waking or records.unfinished):
            await _close_ledgers(client, namespace)
        else:
            note("The savings go on growing until this succeeds, or until an operator runs.")
        return restoration, records


async def _close_ledgers(client: Client, namespace: str) -> None:
    """Record that nothing is asleep, or the savings would go on growing with no operator."""
    try:
        async for raw in live.items(client, LEDGERS, name=namespace):
            before = LedgerStatus.read(raw)
            after = recorded(before, Reading(wall_clock(), None))
            if patch := merge_patch(before.to_json(), after.to_json()):
                version = raw["metadata"]["resourceVersion"]
                with suppress(Conflict, NotFound):  # An operator is at work on it.
                    await client.patch(LEDGERS, key_of(raw), {"status": patch}, version=version)
    except Forbidden:
        note("You may not change SleepLedgers, so only an operator can record this wake in them.")


async def _warn_of_an_operator(client: Client) -> None:
    leases = await operator_leases(client, "schedules")
    for lease in filter(looks_held, chain(*leases.values())):
        warn(
            f"an operator is running, as {lease.holder} holds {lease}. "
            "Unless their schedule is suspended, it will put these workloads back to sleep."
        )
