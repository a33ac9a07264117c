"""This module defines the steps of a transition, and chooses those that may start now."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from ebbtide.reconcilers.power.requests import PowerRequest
from ebbtide.reconcilers.power.stages import Stages
from ebbtide.reconcilers.schedules.planning.stages import UNSTAGED, Barrier, Stage
from ebbtide.reconcilers.schedules.records import marks
from ebbtide.reconcilers.schedules.records.fields import FieldSetting
from ebbtide.reconcilers.schedules.records.marks import Claim
from ebbtide.watchers.resources import Json, Key, Resource

if TYPE_CHECKING:
    from ebbtide.reconcilers.schedules.planning.target import SleepTarget


class Action(StrEnum):
    """An Action says what a step does.

    Each value completes the sentence "Cannot ..." for an object.
    """

    SLEEP = "put {} to sleep"
    PAUSE_SELF_HEAL = "pause the self-heal of {}"
    DELETE = "delete {}"
    WAKE = "wake {}"
    WARM_UP = "start the warm-up of {}"
    CLAIM = "record the owner of {}"
    UNMARK = "remove the marks from {}"
    SKIP_MISSED_JOBS = "skip the missed Jobs of {}"
    RECORD_WORKLOADS = "record the sleeping workloads of {}"
    STOP_WAITING = "end the wait for {}"
    START_GRACE = "start the grace period of {}"
    NOTE_USER_SUSPEND = "note that a person suspended {}"
    FORGET_USER_SUSPEND = "note that a person resumed {}"


@lru_cache(maxsize=1024)
def _stage(target_type: type["SleepTarget"], action: Action, rank: int) -> Stage:
    if action in (Action.WAKE, Action.WARM_UP):
        return Stage.of(target_type.wake_phase, rank)
    if action in (Action.SLEEP, Action.PAUSE_SELF_HEAL, Action.DELETE):
        return Stage.of(target_type.sleep_phase, rank)
    return UNSTAGED


class StepId(NamedTuple):
    """A StepId identifies a step from one plan to the next."""

    resource: Resource
    key: Key
    action: Action
    #: A sleep target is asked once for each of its stages, which must not look like flapping.
    only: Stages | None = None


@dataclass(frozen=True, slots=True)
class Step:
    """A Step is one write to one object."""

    action: Action
    target: "SleepTarget"
    #: The object's marks will name this schedule.
    claim: Claim | None = None
    #: A GitOps object's step takes its turn in the stages of these namespaces.
    serves: frozenset[str] = frozenset()
    #: These steps are taken just before this one, and only when its turn has come.
    needs: tuple["Step", ...] = ()
    #: This is a workload's wake order, or the place of a custom resource in its list.
    rank: int = 0
    #: Later stages wait this long for the object, and for this write if it fails.
    wait: timedelta | None = None
    #: A sleep leaves this many replicas.
    replicas: int = 0
    #: A sleep sets these fields.
    settings: tuple[FieldSetting, ...] = ()
    #: A sleep adds these annotations to its usual marks.
    notes: tuple[tuple[str, str | None], ...] = ()
    #: A CronJob's missed times are skipped up to this instant.
    until: datetime | None = None
    #: The step is taken in this stage, and not in the one that its target's sort has.
    placed: Stage | None = None
    #: The step makes this request of a cloud object.
    request: PowerRequest | None = None
    #: These are the reason and the note of a Warning Event, for when the step has been taken.
    warning: tuple[str, str] | None = None
    id: StepId = field(init=False)

    def __post_init__(self) -> None:
        target, only = self.target, self.request.only if self.request else None
        object.__setattr__(self, "id", StepId(target.resource, target.key, self.action, only))

    def __str__(self) -> str:
        return self.action.format(self.target)

    @property
    def namespaces(self) -> Iterable[str]:
        return self.serves or (self.target.namespace,)

    @property
    def stage(self) -> Stage:
        if self.placed:
            return self.placed
        target_type: type = type(self.target)
        return _stage(target_type, self.action, self.rank)

    @property
    def is_waking(self) -> bool:
        return self.action in (Action.WAKE, Action.WARM_UP, Action.UNMARK, Action.SKIP_MISSED_JOBS)

    @property
    def is_scaling(self) -> bool:
        """Return whether the step puts a workload to sleep or wakes it."""
        return self.target.counts_as_scaling and self.action in (Action.SLEEP, Action.WAKE)

    @property
    def managed_by_mark(self) -> Json:
        """Return lightsout's mark of the claim. Without a claim it is null, which removes it."""
        return {marks.MANAGED_BY: self.claim.name if self.claim else None}

    @property
    def owner_mark(self) -> Json:
        """Return Ebbtide's mark of the claim. Without a claim it is null, which removes it."""
        return {marks.OWNER: self.claim.annotation if self.claim else None}

    def patch(self, now: datetime, by: str = "restore") -> Json:
        """Return the step's merge patch. `by` names the schedule or the command that takes it."""
        return self.target.patch(self, now, by)


class BatchAllowance(NamedTuple):
    """A BatchAllowance says how many more workloads the current batch may scale."""

    action: Action
    left: int
    #: Retries that cannot wait for the next batch may exceed this one, by up to `spare`.
    overdue: Container[StepId] = ()
    spare: int = 0


def startable(
    steps: list[Step],
    barriers: Iterable[Barrier] = (),
    *,
    failed: Container[StepId] = (),
    waiting: Container[StepId] = (),
    allowance: BatchAllowance | None = None,
) -> list[Step]:
    """Return the steps that may start now, all at once.

    A step keeps the later stages of its own namespaces waiting until it is done or has `failed`. So
    a broken GitOps object does not keep a namespace awake, and one broken workload does not keep
    Flux suspended. The `waiting` steps are under way or backing off.
    """
    # These hold the stage that each namespace is at, on its way down and on its way up.
    down, up = dict[str, Stage](), dict[str, Stage]()

    def reach(namespaces: Iterable[str], stage: Stage) -> None:
        current = up if stage.is_waking else down
        for namespace in namespaces:
            if current.setdefault(namespace, stage) > stage:
                current[namespace] = stage

    staged = [(step, step.stage) for step in steps]
    for barrier in barriers:
        reach([barrier.namespace], barrier.stage)
    for step, stage in staged:
        if stage is not UNSTAGED and step.id not in failed:
            reach(step.namespaces, stage)

    chosen: list[Step] = []
    spent = 0
    for step, stage in staged:
        current = up if stage.is_waking else down
        if step.id in waiting or any(current.get(n, stage) < stage for n in step.namespaces):
            continue
        if allowance and step.is_scaling and step.action is allowance.action:
            if spent >= allowance.left + (allowance.spare if step.id in allowance.overdue else 0):
                continue
            spent += 1
        if first := [need for need in step.needs if need.id not in failed]:
            chosen += [need for need in first if need.id not in waiting]
        else:
            chosen.append(step)
    return chosen
