"""An object that stands for resources in a cloud, and a pass over one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from ebbtide.reconcilers.framework.api.conditions import READY, find_condition
from ebbtide.reconcilers.framework.api.metadata import ADOPT, APPROVE, is_true
from ebbtide.reconcilers.framework.api.objects import Lifecycle, Reconciled, lifecycle
from ebbtide.reconcilers.framework.api.settings import words
from ebbtide.reconcilers.framework.reconcile.consent import how_to_approve, step_hash
from ebbtide.reconcilers.framework.reconcile.legacy import S, Visit
from ebbtide.reconcilers.power.names import POWER
from ebbtide.watchers.resources import Json, Resource

UPDATE_HELD = "UpdateHeld"


@dataclass(frozen=True, slots=True, kw_only=True)
class CloudObject(Reconciled):
    #: Apart from the spec, as even an invalid object must be deleted in the way that it asks for.
    deletion_policy: str
    approvals: frozenset[str]
    adopts: bool
    power: str

    @property
    def is_urgent(self) -> bool:
        """Whether it has been asked to wake and has yet to, so that workloads wait for it."""
        return self.power.startswith("awake") and getattr(self.status, "power", "") != self.power

    @property
    def is_ready(self) -> bool:
        ready = find_condition(self.status.conditions, READY)
        return ready is not None and ready.status == "True"


class Requests(Lifecycle):
    deletion_policy: str
    approvals: frozenset[str]
    adopts: bool
    power: str


def requests(resource: Resource, raw: Json) -> Requests:
    """The fields of `CloudObject` but its status, for a subclass's constructor."""
    annotations: Mapping[str, str] = raw["metadata"].get("annotations", {})
    return {
        **lifecycle(resource, raw),
        "deletion_policy": raw["spec"]["deletionPolicy"],
        "approvals": frozenset(words(annotations.get(APPROVE, ""))),
        "adopts": is_true(annotations.get(ADOPT)),
        "power": annotations.get(POWER, ""),
    }


C = TypeVar("C", bound=CloudObject)


class CloudVisit(Visit[C, S]):
    def lacks_consent(self, *step: object) -> str:
        """How to approve the step, or nothing if it has been."""
        hash_ = step_hash(self.obj.uid, *step)
        return "" if hash_ in self.obj.approvals else how_to_approve(hash_)
