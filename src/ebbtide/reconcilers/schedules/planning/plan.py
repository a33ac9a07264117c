"""What a decision comes to."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar, cast

from ebbtide.reconcilers.schedules.planning.stages import Barrier
from ebbtide.reconcilers.schedules.planning.steps import Step
from ebbtide.reconcilers.schedules.timetable.periods import Period
from ebbtide.watchers.resources import Object

SummaryT = TypeVar("SummaryT")


class Topic(Enum):
    #: A cloud resource is on its way down.
    STOPPING = auto()
    #: Something stays up at night, and may well do so until morning.
    KEPT_AWAKE = auto()
    LEAD_TIME = auto()
    #: Something other than a workload is due awake, and is not.
    UNREADY = auto()
    OVERDUE = auto()
    MISTAKE = auto()
    SELF_HEAL_REVERTED = auto()
    #: A workload stays awake because its sleep would delete data.
    DATA_LOSS = auto()
    #: A floor leaves a PodDisruptionBudget no room for an eviction.
    EVICTION_BLOCKED = auto()


class Notice(NamedTuple):
    topic: Topic
    namespace: str
    text: str
    #: The object that gets an Event about it.
    regarding: Object | None = None


class StoppedResource(NamedTuple):
    """This is a cloud object that a schedule has stopped, as its savings are counted."""

    namespace: str
    unit: str
    size: int


@dataclass
class Plan:
    #: Namespaces in alphabetical order, and in each Deployments, StatefulSets, CronJobs.
    steps: list[Step] = field(default_factory=list)
    barriers: list[Barrier] = field(default_factory=list)
    #: When the same objects would give another plan.
    deadlines: list[datetime] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    #: The covered namespaces that are due asleep, and those that are due awake.
    down: set[str] = field(default_factory=set)
    up: set[str] = field(default_factory=set)
    #: Of the namespaces that have overrides, whether past, present or to come.
    periods: dict[str, Period] = field(default_factory=dict)
    #: Where the workloads have gone to sleep.
    scaled_down: set[str] = field(default_factory=set)
    #: Where this plan rests on the Pods: for how many seconds a list of them will do.
    pod_ages: dict[str, float] = field(default_factory=dict)

    #: The order and the start of each wait for a workload.
    waves: list[tuple[int, datetime]] = field(default_factory=list)
    stopped: list[StoppedResource] = field(default_factory=list)
    warming_up: list[Object] = field(default_factory=list)
    _summaries: dict[type, Any] = field(default_factory=dict)

    def summary(self, type_: type[SummaryT]) -> SummaryT:
        """Return the summary that one sort of target keeps in the plan, which starts out empty."""
        if type_ not in self._summaries:
            self._summaries[type_] = type_()
        return cast(SummaryT, self._summaries[type_])

    def needs_pods(self, namespace: str, age: float) -> None:
        self.pod_ages[namespace] = min(age, self.pod_ages.get(namespace, age))

    def add_notice(
        self, topic: Topic, namespace: str, text: str, regarding: Object | None = None
    ) -> None:
        self.notices.append(Notice(topic, namespace, text, regarding))

    def texts(self, topic: Topic) -> list[str]:
        return sorted({notice.text for notice in self.notices if notice.topic is topic})
