"""This module takes one target's resources a step further: it decides, records, and then calls."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

import structlog

from ebbtide.reconcilers.framework.formats.times import Clock
from ebbtide.reconcilers.framework.runtime.errors import ClientError, TransientError
from ebbtide.reconcilers.power.drivers.base import REFUSED, Remark
from ebbtide.reconcilers.power.names import OPT_IN_TAG
from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.reconcilers.power.targets import decisions
from ebbtide.reconcilers.power.targets.decisions import Call, Decider, Decision
from ebbtide.reconcilers.power.targets.observation import Observation, Observer
from ebbtide.reconcilers.power.targets.records import RecordSpec, SavedResource, SleepRecord
from ebbtide.reconcilers.power.targets.selection import Intent

log = structlog.get_logger()

#: This many resources are recorded in one write. If the process dies, only these have an entry and
#: may not have been stopped.
CHUNK = 100
#: This many calls are under way at a time for each type.
CALLS_AT_ONCE = 4
LONGEST_MESSAGE = 400


@dataclass
class TargetPlan:
    """A TargetPlan has one decision for each resource that could be read."""

    observation: Observation
    decisions: list[Decision]
    #: These are the entries of the resources that could not be read. They stay as they are.
    unseen: dict[str, SavedResource]
    #: A stage waits for these, although nothing is known about their resources.
    unknown_stages: set[CloudStage]

    @property
    def entries(self) -> dict[str, SavedResource]:
        return self.unseen | {each.saved.key: each.saved for each in self.decisions if each.saved}

    @property
    def is_settled(self) -> bool:
        """Return whether nothing is left to do or to wait for."""
        errors = self.observation.unlisted.values()
        is_unknown = self.unknown_stages or any(isinstance(e, TransientError) for e in errors)
        return not (is_unknown or any(each.is_pending or each.call for each in self.decisions))


async def make_plan(
    observer: Observer, intent: Intent, entries: dict[str, SavedResource], decider: Decider
) -> TargetPlan:
    """Read the cloud, and decide about the selected resources and those that have `entries`."""
    observation = await observer.observe(intent, entries, decider.now)
    unlisted, drivers = observation.unlisted, observer.access.drivers
    unseen = {
        key: saved
        for key, saved in entries.items()
        if saved.type in unlisted or key in observation.unreadable
    }
    if intent.is_night:
        # A type that the operator may not read will never be stopped, so it holds up nothing.
        unknown = {drivers[t].stage for t, e in unlisted.items() if isinstance(e, TransientError)}
    else:
        unknown = {saved.stage for saved in unseen.values()}
    made = [decider.decide(seen) for seen in observation.resources]
    if intent.keeps_order:
        made = decisions.in_order(made, unknown)
    return TargetPlan(observation, made, unseen, unknown)


@dataclass(frozen=True, kw_only=True)
class Executor:
    """An Executor carries out a plan, and updates its decisions with what came of them."""

    record: SleepRecord
    #: The record is written with these fields beside its resources.
    header: RecordSpec
    shard: str
    clock: Clock
    #: Once this returns True, the remaining calls are left for the next plan.
    must_stop: Callable[[], bool] = lambda: False

    async def execute(self, plan: TargetPlan) -> None:
        due = {index: each for index, each in enumerate(plan.decisions) if each.call}
        for index, each in due.items():
            plan.decisions[index] = decisions.postponed(each)
        # Each type has a rate limit of its own, so a chunk has some resources of every type.
        rounds = zip_longest(*_by_type(due, plan))
        indexes = [index for round_ in rounds for index in round_ if index is not None]
        for start in range(0, len(indexes), CHUNK):
            if self.must_stop():
                break
            chunk = indexes[start : start + CHUNK]
            for index in chunk:
                plan.decisions[index] = due[index]
            # Every stop has its entry first. A start's entry is there already.
            if any(due[index].call is Call.STOP for index in chunk):
                await self._save(plan)
            async with asyncio.TaskGroup() as tasks:
                for queue in map(iter, _by_type(chunk, plan)):
                    for _ in range(CALLS_AT_ONCE):
                        tasks.create_task(self._work_through(queue, plan))
        await self._save(plan)

    async def _work_through(self, queue: Iterator[int], plan: TargetPlan) -> None:
        for index in queue:
            decision = plan.decisions[index]
            if self.must_stop():
                plan.decisions[index] = decisions.postponed(decision)
            else:
                failure = await _call(decision)
                plan.decisions[index] = decisions.after_call(decision, failure, self.clock())

    async def _save(self, plan: TargetPlan) -> None:
        spec = self.header.model_copy(update={"resources": plan.entries})
        await self.record.write(spec, self.shard)


def _by_type(indexes: Iterable[int], plan: TargetPlan) -> Iterable[list[int]]:
    """Group these indexes into the plan's decisions by the type of their resource."""
    groups = defaultdict[str, list[int]](list)
    for index in indexes:
        groups[plan.decisions[index].seen.resource.type].append(index)
    return groups.values()


async def _call(decision: Decision) -> Remark | None:
    """Make a decision's call, and return why it has failed, if it has."""
    resource, driver, saved = decision.seen.resource, decision.seen.driver, decision.saved
    assert saved is not None
    try:
        if decision.call is Call.STOP:
            await driver.stop(resource)
        else:
            await driver.start(resource, driver.daytime_size(resource, saved.size))
    except ClientError as error:
        reason, message = driver.reason_of(error), str(error)[:LONGEST_MESSAGE].rstrip(".") + "."
        if reason == REFUSED and OPT_IN_TAG not in resource.tags:
            message += f" It has lost the tag {OPT_IN_TAG}. If IAM requires that, put it back."
        log.warning("cloud call failed", resource=str(resource), error=message)
        return Remark(reason, message)
    log.debug("cloud call made", resource=str(resource), state=decision.state)
    return None
