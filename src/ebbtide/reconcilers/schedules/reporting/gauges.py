"""This module holds the values of one schedule's gauges, as of its last reconcile."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from ebbtide.reconcilers.schedules.planning.coverage import Scope
from ebbtide.reconcilers.schedules.planning.plan import Plan, Topic
from ebbtide.reconcilers.schedules.reporting.progress import NamespaceProgress
from ebbtide.reconcilers.schedules.targets.workloads import LIGHTSOUT_KINDS, WorkloadSummary
from ebbtide.reconcilers.schedules.timetable.periods import Period


@dataclass
class Savings:
    """This counts what is asleep in one namespace."""

    workloads: int = 0
    millicores: int = 0
    millibytes: int = 0
    #: This counts the stopped cloud resources by their unit, such as databases or servers.
    cloud: Counter[str] = field(default_factory=Counter)

    @property
    def rates(self) -> dict[str, float]:
        """Return how much of each unit one hour of this sleep saves."""
        own = {"cpu": self.millicores / 1000, "memory_gib": self.millibytes / 1000 / 2**30}
        return {unit: rate for unit, rate in {**own, **self.cloud}.items() if rate}


@dataclass(frozen=True, kw_only=True)
class GaugeValues:
    """This is what one reconcile of a schedule has found, for its metrics."""

    period: Period
    is_warming_up: bool
    managed: Mapping[str, int]
    #: These namespaces are not due awake.
    down: frozenset[str]
    unready: Mapping[str, int]
    stuck: Mapping[str, int]
    savings: Mapping[str, Savings]
    #: Each pair is a namespace, and a dependency that it has stopped waiting for.
    overdue: frozenset[tuple[str, str]]

    @classmethod
    def of(cls, scope: Scope, period: Period, plan: Plan, progress: NamespaceProgress) -> Self:
        savings = {namespace: Savings() for namespace in scope.namespaces}
        workloads = plan.summary(WorkloadSummary)
        for workload in workloads.asleep:
            saved = savings[workload.key.namespace]
            saved.workloads += 1
            saved.millicores += workload.released.millicores
            saved.millibytes += workload.released.millibytes
        for resource in plan.stopped:
            savings[resource.namespace].cloud.update(dict(resource.savings))
        managed = Counter(workload.resource.kind for workload in workloads.managed)
        return cls(
            period=period,
            is_warming_up=bool(plan.warming_up),
            managed={kind.kind: 0 for kind in LIGHTSOUT_KINDS} | managed,
            down=frozenset(plan.down | plan.left_alone),
            unready={name: len(progress.unready.get(name, ())) for name in scope.namespaces},
            stuck={name: len(progress.stuck.get(name, ())) for name in scope.namespaces},
            savings=savings,
            overdue=frozenset(
                (each.namespace, each.regarding.key.name)
                for each in plan.notices
                if each.topic is Topic.DEPENDENCY_OVERDUE and each.regarding
            ),
        )
