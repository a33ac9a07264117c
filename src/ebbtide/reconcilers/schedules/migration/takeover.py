"""This module writes a conversion to the cluster, and adopts what the old tool left asleep.

The writes are ordered so that the command can stop after any of them, and be run again.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from ebbtide.reconcilers.framework.api.models import CustomResource, parse
from ebbtide.reconcilers.framework.commands.failure import Failure, missing_crd
from ebbtide.reconcilers.framework.formats.times import parse_time, wall_clock
from ebbtide.reconcilers.schedules.api.overrides import SleepOverride
from ebbtide.reconcilers.schedules.api.policies import ClusterSleepPolicy, SleepPolicy
from ebbtide.reconcilers.schedules.execution.writer import CONCURRENCY
from ebbtide.reconcilers.schedules.migration import marks
from ebbtide.reconcilers.schedules.migration.conversion import Conversion, Sleeper
from ebbtide.reconcilers.schedules.migration.objects import Found, Snapshot
from ebbtide.reconcilers.schedules.migration.tools import Tool
from ebbtide.reconcilers.schedules.records.marks import Claim
from ebbtide.reconcilers.schedules.targets.workload_parts.switches import CRON_JOBS
from ebbtide.reconcilers.schedules.targets.workloads import DEPLOYMENTS
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import ApiError, Conflict, NotFound, NotServed
from ebbtide.watchers.kinds import PODS
from ebbtide.watchers.leases import LEASES, Lease
from ebbtide.watchers.resources import Json, Key, key_of

TRIES = 5
_MODELS: dict[str, type[CustomResource]] = {
    each.resource.kind: each for each in (ClusterSleepPolicy, SleepPolicy, SleepOverride)
}


async def signs_of_life(client: Client, tool: Tool, snapshot: Snapshot) -> list[str]:
    """Return a sentence for each sign that the old tool runs, or is about to."""
    signs = [f"{each} is running." for each in snapshot.all(PODS) if tool.container_in(each)]
    signs += [
        f"{each} is not {'suspended' if each.resource == CRON_JOBS else 'scaled to zero'}."
        for each in snapshot.all(DEPLOYMENTS, CRON_JOBS)
        if tool.container_in(each) and not marks.is_at(each, 0)
    ]
    if tool.lease:
        async for raw in client.items(
            LEASES, query={"fieldSelector": f"metadata.name={tool.lease}"}
        ):
            lease = Lease.from_json(LEASES, raw)
            renewed = parse_time(lease.renew_time)
            if (
                lease.holder
                and renewed
                and wall_clock() - renewed < timedelta(seconds=lease.duration)
            ):
                signs.append(f"{lease} was renewed in the last {lease.duration:.0f} s.")
    return signs


@dataclass
class TakeOver:
    """This is one run of `ebbtide migrate --take-over`, with what it has done."""

    client: Client
    conversion: Conversion
    created: int = 0
    labelled: int = 0
    adopted: int = 0
    woken: int = 0
    deleted: int = 0
    problems: list[str] = field(default_factory=list)
    _claims: dict[Key, Claim] = field(default_factory=dict)
    #: In these namespaces a record has not been carried over, so the old tool's objects stay.
    _unfinished: set[str] = field(default_factory=set)

    async def run(self) -> None:
        conversion = self.conversion
        # Overrides come first, or their namespaces would sleep for a moment.
        manifests = sorted(conversion.manifests, key=lambda each: each["kind"] != "SleepOverride")
        missing = [each for each in manifests if not await self._exists(each)]
        # A policy must not find a workload before the label that excludes it.
        await self._each((found, partial(self._label, found)) for found in conversion.metadata)
        if self.problems:
            raise Failure(
                *self.problems, "No policy was created. Remove the cause and run this again."
            )
        for manifest in missing:
            self._note(await self.client.create(_MODELS[manifest["kind"]].resource, manifest))
            self.created += 1
        await self._each((each.found, partial(self._adopt, each)) for each in conversion.sleepers)
        done = (each for each in conversion.obsolete if each.key.namespace not in self._unfinished)
        await self._each((found, partial(self._delete, found)) for found in done)

    async def _exists(self, manifest: Json) -> bool:
        """Return whether an earlier run has created an object. Fail if its name is taken."""
        model, key = _MODELS[manifest["kind"]], key_of(manifest)
        try:
            stored = await self.client.get(model.resource, key)
        except NotFound:
            return False
        except NotServed:
            raise Failure(missing_crd(model.resource)) from None
        theirs, ours = (getattr(parse(model, each)[0], "spec", None) for each in (stored, manifest))
        if theirs is None or ours is None or theirs.model_dump() != ours.model_dump():
            raise Failure(
                f"{manifest['kind']} {key} exists already, with another spec. Nothing was changed. "
                "Delete it, or make it what `ebbtide migrate` prints."
            )
        self._note(stored)
        return True

    def _note(self, stored: Json) -> None:
        if stored["kind"] != "SleepOverride":
            key = key_of(stored)
            self._claims[key] = Claim(
                key.name, key.namespace, stored["metadata"]["uid"], is_policy=True
            )

    async def _label(self, found: Found) -> None:
        await self._patch(found, lambda _: {"metadata": self.conversion.metadata[found]})
        self.labelled += 1

    async def _adopt(self, sleeper: Sleeper) -> None:
        policy = self.conversion.governing.get(sleeper.found.key.namespace)
        claim = self._claims[key_of(policy)] if policy else Claim("")
        if await self._patch(sleeper.found, lambda latest: sleeper.patch(latest, claim)):
            self.woken += sleeper.wakes
            self.adopted += not sleeper.wakes

    async def _delete(self, found: Found) -> None:
        metadata = found.raw["metadata"]
        await self.client.delete(found.resource, found.key, uid=metadata["uid"])
        self.deleted += 1

    async def _patch(self, found: Found, patch_for: Callable[[Found], Json | None]) -> bool:
        """Write to the object as it is now. Return whether there was anything to write."""
        for tries_left in reversed(range(TRIES)):
            if (patch := patch_for(found)) is None:
                break
            try:
                version = found.raw["metadata"]["resourceVersion"]
                await self.client.patch(found.resource, found.key, patch, version=version)
                return True
            except Conflict:
                if not tries_left:
                    raise
            found = Found.of(found.resource, await self.client.get(found.resource, found.key))
        return False

    async def _each(self, writes: Iterable[tuple[Found, Callable[[], Awaitable[None]]]]) -> None:
        async def work_through(
            queue: Iterator[tuple[Found, Callable[[], Awaitable[None]]]],
        ) -> None:
            for found, write in queue:
                try:
                    with suppress(NotFound):
                        await write()
                except ApiError as error:
                    self.problems.append(f"Cannot change {found}: {error}")
                    self._unfinished.add(found.key.namespace)

        queue = iter(writes)
        async with asyncio.TaskGroup() as tasks:
            for _ in range(CONCURRENCY):
                tasks.create_task(work_through(queue))
