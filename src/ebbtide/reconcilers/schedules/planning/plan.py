"""This module defines the result of a decision."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar, cast

from ebbtide.reconcilers.schedules.planning.stages import UNSTAGED, Barrier
from ebbtide.reconcilers.schedules.planning.steps import Step
from ebbtide.reconcilers.schedules.timetable.periods import Period
from ebbtide.watchers.resources import Object

SummaryT = TypeVar("SummaryT")


class Topic(Enum):
    """A Topic says what a notice is about, and so which condition reports it."""

    #: A cloud resource is on its way down.
    STOPPING = auto()
    #: Something stays up at night, and may well do so until morning.
    KEPT_AWAKE = auto()
    #: A cloud resource is started ahead of the upscale.
    LEAD_TIME = auto()
    #: Something other than a workload is due awake, and is not ready.
    UNREADY = auto()
    #: Workloads no longer wait for a cloud resource that has yet to start.
    OVERDUE = auto()
    #: A namespace is due awake, and one that it depends on is not Ready.
    DEPENDENCY = auto()
    #: Workloads no longer wait for a namespace that they depend on.
    DEPENDENCY_OVERDUE = auto()
    #: A workload has a downscaler's annotation, which Ebbtide does not follow.
    UNMIGRATED = auto()
    #: An object's annotation or a schedule's path cannot be followed.
    MISTAKE = auto()
    #: Something has switched an Application's self-heal on again.
    SELF_HEAL_REVERTED = auto()
    #: A workload stays awake because its sleep would delete data.
    DATA_LOSS = auto()
    #: A floor leaves a PodDisruptionBudget no room for an eviction.
    EVICTION_BLOCKED = auto()
    #: A cloud resource is skipped, or its sleep has a side effect.
    CLOUD_WARNING = auto()


class Notice(NamedTuple):
    """A Notice is something that a decision has found, and that the schedule reports."""

    topic: Topic
    namespace: str
    text: str
    #: The notice is about this object.
    regarding: Object | None = None


class StoppedResource(NamedTuple):
    """A StoppedResource is a cloud object that a schedule has stopped. It counts as a saving."""

    namespace: str
    #: This many of its resources are asleep.
    resources: int
    #: Each pair is a unit, such as "database", and how many of those are asleep.
    savings: tuple[tuple[str, int], ...]


@dataclass
class Plan:
    """A Plan lists what one schedule should write now, what it waits for, and what it reports."""

    #: These are sorted by namespace, and in each by the order of the kinds in the registry.
    steps: list[Step] = field(default_factory=list)
    barriers: list[Barrier] = field(default_factory=list)
    #: At these times the same objects would give another plan.
    deadlines: list[datetime] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    #: These covered namespaces are due asleep, and those of `up` are due awake.
    down: set[str] = field(default_factory=set)
    up: set[str] = field(default_factory=set)
    #: These are inside a window of a policy with `autoWake: false`, so nothing sleeps or wakes.
    left_alone: set[str] = field(default_factory=set)
    #: These are the periods of the namespaces that have overrides or dependants.
    periods: dict[str, Period] = field(default_factory=dict)
    #: In these namespaces the workloads have gone to sleep.
    scaled_down: set[str] = field(default_factory=set)
    #: The plan rests on the Pods of these namespaces, whose list may be this many seconds old.
    pod_ages: dict[str, float] = field(default_factory=dict)

    #: These are the order and the start of each wait for a workload.
    waves: list[tuple[int, datetime]] = field(default_factory=list)
    stopped: list[StoppedResource] = field(default_factory=list)
    warming_up: list[Object] = field(default_factory=list)
    _summaries: dict[type, Any] = field(default_factory=dict)

    def summary(self, type_: type[SummaryT]) -> SummaryT:
        """Return the summary that one sort of target keeps in the plan, which starts out empty."""
        if type_ not in self._summaries:
            self._summaries[type_] = type_()
        return cast(SummaryT, self._summaries[type_])

    def namespaces_with_steps(self, *, is_waking: bool) -> list[str]:
        """Return the namespaces that still have something to wake, or to put to sleep."""
        staged = (s for s in self.steps if s.stage is not UNSTAGED)
        return sorted({n for s in staged if s.stage.is_waking == is_waking for n in s.namespaces})

    def needs_pods(self, where: str, age: float) -> None:
        """Ask for a list of Pods that is at most `age` seconds old.

        `where` is a namespace, or the label of some Nodes, written as KEY=VALUE.
        """
        self.pod_ages[where] = min(age, self.pod_ages.get(where, age))

    def add_notice(
        self, topic: Topic, namespace: str, text: str, regarding: Object | None = None
    ) -> None:
        self.notices.append(Notice(topic, namespace, text, regarding))

    def texts(self, topic: Topic) -> list[str]:
        """Return the sorted texts of the notices on one topic."""
        return sorted({notice.text for notice in self.notices if notice.topic is topic})
