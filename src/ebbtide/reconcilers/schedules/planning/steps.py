"""The vocabulary of a transition: its steps, and which of them may start now."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from ebbtide.reconcilers.schedules.planning.stages import UNSTAGED, Barrier, Phase, Stage
from ebbtide.reconcilers.schedules.records import marks
from ebbtide.reconcilers.schedules.records.fields import FieldSetting
from ebbtide.reconcilers.schedules.records.marks import Claim
from ebbtide.watchers.resources import Json, Key, Resource

if TYPE_CHECKING:
    from ebbtide.reconcilers.schedules.planning.target import SleepTarget


class Action(StrEnum):
    """Each value completes the sentence "Cannot ...", given the object."""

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
    resource: Resource
    key: Key
    action: Action


@dataclass(frozen=True, slots=True)
class Step:
    """One write to one object."""

    action: Action
    target: "SleepTarget"
    #: Whose marks the object will carry.
    claim: Claim | None = None
    #: For a GitOps object, the namespaces whose order it is part of.
    serves: frozenset[str] = frozenset()
    #: Steps that are taken just before this one, and only when its turn has come.
    needs: tuple["Step", ...] = ()
    #: A workload's wake order, or the place of a custom resource in its list.
    rank: int = 0
    #: For how long later stages wait for the object, and for this write if it fails.
    wait: timedelta | None = None
    #: The count that a sleep leaves.
    replicas: int = 0
    #: The fields that a sleep sets.
    settings: tuple[FieldSetting, ...] = ()
    #: The annotations that a sleep adds to its usual marks.
    notes: tuple[tuple[str, str | None], ...] = ()
    #: The instant up to which a CronJob's missed times are skipped.
    until: datetime | None = None
    #: It wakes in the stage of the custom resource that owns it, and not with the workloads.
    wakes_with_owner: bool = False
    #: The reason and the note of a Warning Event, once the step is taken.
    warning: tuple[str, str] | None = None
    #: The same from one plan to the next.
    id: StepId = field(init=False)

    def __post_init__(self) -> None:
        target = self.target
        object.__setattr__(self, "id", StepId(target.resource, target.key, self.action))

    def __str__(self) -> str:
        return self.action.format(self.target)

    @property
    def namespaces(self) -> Iterable[str]:
        return self.serves or (self.target.key.namespace,)

    @property
    def stage(self) -> Stage:
        if self.wakes_with_owner:
            return Stage(Phase.START_CUSTOM)
        target_type: type = type(self.target)
        return _stage(target_type, self.action, self.rank)

    @property
    def is_waking(self) -> bool:
        return self.action in (Action.WAKE, Action.WARM_UP, Action.UNMARK, Action.SKIP_MISSED_JOBS)

    @property
    def is_scaling(self) -> bool:
        """It changes what runs, and not just marks."""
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
    """How many more workloads the current batch may scale."""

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
    """The steps that may start now, all at once.

    A step holds back the later stages of its own namespaces until it is done or has `failed`:
    a broken GitOps object must not keep a namespace awake, nor one workload keep Flux suspended.
    `waiting` steps are under way or backing off.
    """
    # The stage that each namespace is at, on its way down and on its way up.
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
