"""PodDisruptionBudgets, and which of them a night's floors leave no room in."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Self

from ebbtide.reconcilers.framework.api.models import LabelSelector
from ebbtide.reconcilers.framework.formats.wording import counted, listing
from ebbtide.reconcilers.schedules.targets.workloads import Workload
from ebbtide.watchers.resources import Json, Object, Resource, identity
from ebbtide.watchers.selectors import Selector

BUDGETS = Resource("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget")


@dataclass(frozen=True, slots=True, kw_only=True)
class DisruptionBudget(Object):
    #: None selects no Pod.
    selector: Selector | None
    #: One of the labels that every selected Pod has, if the selector names one.
    label: tuple[str, str] | None
    #: A count or a percentage. `maxUnavailable` allows as many evictions at night as by day.
    min_available: int | str

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        given = raw["spec"].get("selector")
        return cls(
            **identity(resource, raw),
            selector=None if given is None else LabelSelector.model_validate(given).compile(),
            label=min((given or {}).get("matchLabels", {}).items(), default=None),
            min_available=raw["spec"].get("minAvailable", 0),
        )

    def allows_eviction(self, pods: int) -> bool:
        if isinstance(self.min_available, int):
            return pods > self.min_available
        return pods > ceil(pods * int(self.min_available.rstrip("%")) / 100)


def blocked_evictions(
    budgets: Sequence[DisruptionBudget], workloads: Sequence[Workload]
) -> Iterator[str]:
    """Describe each budget that allows no eviction while a workload sleeps at its floor."""
    running = [each for each in workloads if each.replicas and each.has_pods]
    if not (budgets and any(each.is_asleep for each in running)):
        return
    by_label = defaultdict[tuple[str, str], list[Workload]](list)
    for workload in running:
        for label in workload.pod_labels.items():
            by_label[label].append(workload)
    for budget in budgets:
        candidates = by_label[budget.label] if budget.label else running
        selected = [
            w for w in candidates if budget.selector and budget.selector.matches(w.pod_labels)
        ]
        at_floor, pods = (
            [str(w) for w in selected if w.is_asleep],
            sum(w.replicas for w in selected),
        )
        if at_floor and not budget.allows_eviction(pods):
            yield (
                f"{budget} has minAvailable {budget.min_available}, and the floor of "
                f"{listing(at_floor, separator=', ')} leaves it {counted(pods, 'Pod')}"
            )
