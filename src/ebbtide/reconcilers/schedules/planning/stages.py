"""This module defines the one order in which everything in a namespace sleeps and wakes.

A stage is over when its writes are made and it has no barrier. Going to sleep and waking do not
wait for each other.
"""

from enum import IntEnum, auto
from typing import NamedTuple

from ebbtide.reconcilers.schedules.api.sleepstatus import StageName
from ebbtide.watchers.resources import Object


class Phase(IntEnum):
    """These are the phases of going to sleep and then of waking, each in its turn."""

    #: These steps change only marks. They neither wait nor are waited for.
    MARKS = 0
    #: This phase has no steps, only barriers for the caches that cannot be read.
    READ_BEFORE_SLEEP = auto()
    SUSPEND_GITOPS = auto()
    #: This phase has only barriers. It follows GitOps, as one Flux object may deploy both a
    #: namespace and its dependants, which would then wait for each other.
    AWAIT_DEPENDANTS = auto()
    #: As in lightsout this comes before the workloads, which their operators would scale back up.
    STOP_CUSTOM = auto()
    STOP_WORKLOADS = auto()
    AWAIT_PODS = auto()
    #: This has cloud servers and services, and every cloud resource with a wake order above zero.
    STOP_SERVERS = auto()
    STOP_NODES = auto()
    #: This has cloud databases, and every cloud resource with a wake order below zero.
    STOP_CLOUD = auto()

    READ_BEFORE_WAKING = auto()
    START_CLOUD = auto()
    #: This phase has only barriers, as nodes are started along with the databases.
    AWAIT_NODES = auto()
    #: This phase has only barriers. It follows the databases, so that two slow starts overlap.
    AWAIT_DEPENDENCIES = auto()
    START_SERVERS = auto()
    START_CUSTOM = auto()
    START_WORKLOADS = auto()
    RESUME_GITOPS = auto()


#: People and programs see each phase under this name.
STAGE_NAMES: dict[Phase, StageName] = {
    Phase.READ_BEFORE_SLEEP: "Caches",
    Phase.SUSPEND_GITOPS: "GitOps",
    Phase.AWAIT_DEPENDANTS: "Dependants",
    Phase.STOP_CUSTOM: "CustomResources",
    Phase.STOP_WORKLOADS: "Workloads",
    Phase.AWAIT_PODS: "Workloads",
    Phase.STOP_SERVERS: "Servers",
    Phase.STOP_NODES: "Nodes",
    Phase.STOP_CLOUD: "Databases",
    Phase.READ_BEFORE_WAKING: "Caches",
    Phase.START_CLOUD: "Databases",
    Phase.AWAIT_NODES: "Nodes",
    Phase.AWAIT_DEPENDENCIES: "Dependencies",
    Phase.START_SERVERS: "Servers",
    Phase.START_CUSTOM: "CustomResources",
    Phase.START_WORKLOADS: "Workloads",
    Phase.RESUME_GITOPS: "GitOps",
}


class Stage(NamedTuple):
    """A Stage is one place in the order: a phase, and a rank inside it."""

    phase: Phase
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
    """A Barrier delays a namespace's later stages until a changed object has settled."""

    namespace: str
    stage: Stage
    #: This sentence says what is being waited for.
    what: str
    #: The wait is for this object, if it is for one.
    regarding: Object | None = None
