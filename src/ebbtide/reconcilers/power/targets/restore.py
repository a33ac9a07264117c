"""This module wakes the resources in sleep records with the user's own access, and no operator."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from itertools import groupby

from ebbtide.reconcilers.framework.formats.times import wall_clock
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.framework.runtime.errors import ClientError
from ebbtide.reconcilers.power.stages import WAKE_SEQUENCE, Stages, rank
from ebbtide.reconcilers.power.targets import decisions
from ebbtide.reconcilers.power.targets.cloud import TargetCloud, TargetKinds
from ebbtide.reconcilers.power.targets.decisions import Decider
from ebbtide.reconcilers.power.targets.execution import Executor, make_plan
from ebbtide.reconcilers.power.targets.lists import SharedLists
from ebbtide.reconcilers.power.targets.observation import Observer
from ebbtide.reconcilers.power.targets.records import RecordObject, SleepRecord
from ebbtide.reconcilers.power.targets.report import describe
from ebbtide.reconcilers.power.targets.selection import Intent
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import ApiError, Conflict, Forbidden
from ebbtide.watchers.resources import Key, Resource

POLL_SECONDS = 2.0


@dataclass(eq=False)
class _Sleeper:
    """This is one record, and how far its waking has got."""

    kinds: TargetKinds
    cloud: TargetCloud
    found: RecordObject
    #: The record still has this many resources.
    left: int
    #: These sentences say what is still starting, or why the cloud could not be asked.
    waiting_for: list[str] = field(default_factory=list)
    has_been_asked: bool = False


@dataclass
class RecordRestoration:
    """This is the part of `ebbtide restore` that deals with sleep records."""

    client: Client
    kinds: Sequence[TargetKinds]
    #: This is empty for the whole cluster.
    namespace: str
    #: This many resources were in a record, and no longer are.
    woken: int = 0
    #: Each line is about resources that are still in a record.
    unfinished: list[str] = field(default_factory=list)
    #: The user may not list these kinds of record.
    unseen: list[Resource] = field(default_factory=list)

    async def exist(self) -> bool:
        """Return whether there is any record to wake."""
        return any([await self._records_of(kinds) for kinds in self.kinds])

    async def wake(self, deadline: float) -> set[Resource]:
        """Start the resources in order. From `deadline` on, no stage waits for another.

        Return the kinds of target whose records could be listed.
        """
        async with AsyncExitStack() as stack:
            sleepers: list[_Sleeper] = []
            for kinds in self.kinds:
                if records := await self._records_of(kinds):
                    cloud = await stack.enter_async_context(kinds.connect(self.client, {}))
                    sleepers += [
                        _Sleeper(kinds, cloud, each, len(each.raw_spec.get("resources", ())))
                        for each in records
                    ]
            before = sum(each.left for each in sleepers)
            for turn in _turns(sleepers):
                await self._take_turn(turn, deadline)
            # The last calls may have taken effect at once, even if there was no time to wait.
            await self._advance_all([(each, frozenset()) for each in sleepers if each.left])
        self.woken = before - sum(each.left for each in sleepers)
        self.unfinished += [line for each in sleepers if each.left for line in each.waiting_for]
        return {
            each.target.resource for each in self.kinds if each.record.resource not in self.unseen
        }

    async def _records_of(self, kinds: TargetKinds) -> list[RecordObject]:
        try:
            items = live.items(self.client, kinds.record.resource)
            records = [RecordObject.from_json(kinds.record, raw) async for raw in items]
        except Forbidden:
            self.unseen.append(kinds.record.resource)
            return []
        except ApiError as error:  # The workloads are woken all the same.
            self.unfinished.append(f"Cannot list {kinds.record.resource}: {error}")
            return []
        return [each for each in records if self.namespace in ("", each.target_key.namespace)]

    async def _take_turn(self, turn: list[tuple[_Sleeper, Stages]], deadline: float) -> None:
        loop = asyncio.get_running_loop()
        while turn := await self._advance_all(turn):
            if loop.time() >= deadline:
                return
            await asyncio.sleep(min(POLL_SECONDS, deadline - loop.time()))

    async def _advance_all(
        self, turn: list[tuple[_Sleeper, Stages]]
    ) -> list[tuple[_Sleeper, Stages]]:
        """Take a step for these stages of these records, and return those that need another."""
        lists, remaining = SharedLists(), []
        for sleeper, stages in turn:
            owner = f"{sleeper.kinds.target.resource.kind} {sleeper.found.target_key}"
            try:
                waits = await self._advance(sleeper, stages, lists)
            except Conflict:
                waits = ["an operator is waking its resources too"]
            except (NotReady, ClientError, ApiError) as error:
                waits = [f"cannot wake its resources: {str(error).rstrip('.')}"]
            sleeper.waiting_for = [f"{owner}: {text}." for text in waits]
            remaining += [(sleeper, stages)] if waits else []
        return remaining

    async def _advance(self, sleeper: _Sleeper, stages: Stages, lists: SharedLists) -> list[str]:
        """Start one record's resources of these stages, and return what is still waited for."""
        key: Key = sleeper.found.target_key
        record = await SleepRecord.read(self.client, sleeper.kinds.record, key)
        sleeper.left = len(record.resources)
        if (spec := record.spec) is None:
            return []
        entries = spec.resources
        if not sleeper.has_been_asked:  # The user has not come to wait for the operator's backoff.
            entries = {
                name: decisions.retried(saved) if saved.state == "Starting" else saved
                for name, saved in entries.items()
            }
        sleeper.has_been_asked = True
        access = await sleeper.cloud.reopen(spec)
        observer = Observer(client=self.client, access=access, lists=lists, since=0)
        intent, decider = (
            Intent(only=stages, keeps_order=False),
            Decider(wall_clock(), POLL_SECONDS),
        )
        plan = await make_plan(observer, intent, entries, decider)
        executor = Executor(record=record, header=spec, shard=sleeper.found.shard, clock=wall_clock)
        await executor.execute(plan)
        sleeper.left = len(record.resources)
        waits = [f"cannot list {t}: {error}" for t, error in plan.observation.unlisted.items()]
        waits += [f"cannot read {key}: {e}" for key, e in plan.observation.unreadable.items()]
        if pending := [each for each in plan.decisions if each.is_pending]:
            waits.append(f"not awake yet: {describe(pending)}")
        return waits


def _turns(sleepers: list[_Sleeper]) -> list[list[tuple[_Sleeper, Stages]]]:
    """Return the stages of the records in the groups in which they start together."""

    def rank_of(item: tuple[_Sleeper, Stages]) -> int:
        sleeper, stages = item
        return rank(min(stages), sleeper.found.raw_spec.get("wakeOrder", 0), is_waking=True)

    items = sorted(((each, stages) for each in sleepers for stages in WAKE_SEQUENCE), key=rank_of)
    return [list(group) for _, group in groupby(items, key=rank_of)]
