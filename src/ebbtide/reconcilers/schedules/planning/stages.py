"""The one order that everything in a namespace follows, to sleep and back.

A stage is over when its writes are made and nothing holds it. The two directions do not wait
for each other.
"""

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from ebbtide.reconcilers.framework.formats.wording import listing


class Phase(IntEnum):
    #: Steps that change only marks. They neither wait nor are waited for.
    MARKS = 0
    #: It has no steps, only holds for the caches that cannot be read.
    READ_BEFORE_SLEEP = auto()
    SUSPEND_GITOPS = auto()
    #: Before the workloads, as in lightsout: their operators would scale those back.
    STOP_CUSTOM = auto()
    STOP_WORKLOADS = auto()
    AWAIT_PODS = auto()
    STOP_CLOUD = auto()

    READ_BEFORE_WAKING = auto()
    START_CLOUD = auto()
    START_CUSTOM = auto()
    START_WORKLOADS = auto()
    RESUME_GITOPS = auto()


class Stage(NamedTuple):
    phase: Phase
    #: The order inside the phase.
    rank: int = 0

    @property
    def is_waking(self) -> bool:
        return self.phase >= Phase.READ_BEFORE_WAKING

    @classmethod
    def of(cls, phase: Phase, order: int) -> "Stage":
        """Return the stage for an order. Workloads go to sleep in the reverse of their order."""
        return cls(phase, -order if phase is Phase.STOP_WORKLOADS else order)

    @classmethod
    def of_workloads(cls, order: int, *, is_waking: bool) -> "Stage":
        return cls.of(Phase.START_WORKLOADS if is_waking else Phase.STOP_WORKLOADS, order)


UNSTAGED = Stage(Phase.MARKS)


class Barrier(NamedTuple):
    """Something that has been written to, and has yet to follow. Later stages wait for it."""

    namespace: str
    stage: Stage
    what: str


def describe_stage(what: str, names: Sequence[str]) -> str:
    """Return a stage's line in `ebbtide plan`, with the names of its first few objects."""
    return f"{what}: {listing(names, limit=8, separator=', ')}" if names else what
