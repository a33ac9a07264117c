"""This module implements `ebbtide history`."""

import asyncio
import json
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from ebbtide.reconcilers.framework.commands.cluster import check_that_it_exists, connect
from ebbtide.reconcilers.framework.commands.failure import Failure, missing_crd
from ebbtide.reconcilers.framework.commands.terminal import local_time, say, table, with_local_times
from ebbtide.reconcilers.schedules.api.sleepstatus import (
    SLEEP_STATUSES,
    NamespaceStatus,
    Transition,
)
from ebbtide.reconcilers.schedules.commands import sleepstatuses
from ebbtide.watchers.errors import NotServed

HEADINGS = "NAMESPACE", "DUE", "TO", "TOOK", "WHY"
#: A transition that the operator began later than this gets a line that says so.
LATE = timedelta(seconds=30)


def history(kubeconfig: Path | None, namespace: str, *, as_json: bool) -> None:
    statuses = asyncio.run(_read(kubeconfig, namespace))
    found = [(name, each) for name, status in statuses.items() for each in reversed(status.history)]
    if as_json:
        entries = [
            {"namespace": n} | each.model_dump(mode="json", by_alias=True) for n, each in found
        ]
        print(json.dumps(entries, indent=2))
    elif found:
        heading, *rows = table([HEADINGS, *(_row(name, each) for name, each in found)])
        say(heading)
        for row, (name, each) in zip(rows, found, strict=True):
            say(row, *(f"  {with_local_times(line)}" for line in _details(each, statuses[name])))
    elif statuses:
        print("Nothing has gone to sleep or woken yet.")
    else:
        print(f"No schedule covers {namespace or 'any namespace'}.")


async def _read(kubeconfig: Path | None, namespace: str) -> dict[str, NamespaceStatus]:
    async with connect(kubeconfig) as client:
        if namespace:
            await check_that_it_exists(client, namespace)
        try:
            return await sleepstatuses.read(client, namespace)
        except NotServed:
            raise Failure(missing_crd(SLEEP_STATUSES)) from None


def _row(namespace: str, transition: Transition) -> list[str]:
    seconds = transition.duration_seconds
    return [
        namespace,
        local_time(transition.due_time),
        transition.state,
        "under way" if seconds is None else _length(seconds),
        sleepstatuses.describe_cause(transition.cause, transition.policy),
    ]


def _details(transition: Transition, status: NamespaceStatus) -> Iterator[str]:
    cause = transition.cause
    if cause.user or cause.note:
        yield f"Asked for by {cause.user or 'somebody'}{f': {cause.note}' if cause.note else '.'}"
    if (delay := transition.start_time - transition.due_time) > LATE:
        yield f"The operator began {_length(int(delay.total_seconds()))} late."
    for each in transition.held_up_by:
        if each.duration_seconds:
            yield f"Waited {_length(each.duration_seconds)}: {each.message}."
    if transition.end_time is None:
        yield from (f"Waiting: {each.message}." for each in status.waiting_for)
    elif transition.interrupted:
        yield "It had not finished when the opposite state became due."


def _length(seconds: int) -> str:
    hours, minutes = divmod(seconds // 60, 60)
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{seconds % 60:02}s" if minutes else f"{seconds}s"
