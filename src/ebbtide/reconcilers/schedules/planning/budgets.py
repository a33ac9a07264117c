"""This module reads the PodDisruptionBudgets that a sleeping workload may leave no room in."""

from dataclasses import dataclass
from math import ceil
from typing import Self

from ebbtide.reconcilers.framework.api.models import LabelSelector
from ebbtide.watchers.formats.selectors import Selector
from ebbtide.watchers.resources import Json, Object, Resource, identity

BUDGETS = Resource("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget")


@dataclass(frozen=True, slots=True, kw_only=True)
class DisruptionBudget(Object):
    """A DisruptionBudget is a PodDisruptionBudget as an informer keeps it."""

    #: If this is None, the budget selects no Pod.
    selector: Selector | None
    #: Every selected Pod has this label, if the selector names one.
    label: tuple[str, str] | None
    #: This is a count or a percentage. `maxUnavailable` allows as many evictions at night as by
    #: day.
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
