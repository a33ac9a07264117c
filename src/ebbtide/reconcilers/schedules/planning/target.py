"""This module defines the protocol that every sort of sleep target implements.

A sleep target is an object that a schedule may change. Each sort is a subclass of `SleepTarget`
in a file of `targets/`, and the rest of the area reaches it through the methods here.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.api.models import CustomResource
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.runtime.events import Event
from ebbtide.reconcilers.schedules.api.rules import ScheduleRules
from ebbtide.reconcilers.schedules.planning.stages import Phase, Stage
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.records.fieldowners import FieldOwners
from ebbtide.reconcilers.schedules.records.marks import Claim
from ebbtide.reconcilers.schedules.settings import AllowedKind
from ebbtide.watchers.resources import Json, Key, Object, Resource

if TYPE_CHECKING:
    from ebbtide.reconcilers.schedules.planning.context import PlanContext
    from ebbtide.reconcilers.schedules.planning.coverage import Scope
    from ebbtide.reconcilers.schedules.planning.inventory import Inventory
    from ebbtide.reconcilers.schedules.planning.plan import Plan

Transform = Callable[[Resource, Json], "SleepTarget"]


@dataclass(frozen=True, eq=False)
class TargetKind:
    """A TargetKind describes one Kubernetes kind whose objects are sleep targets."""

    resource: Resource
    target_type: type[SleepTarget]
    transform: Transform
    _: KW_ONLY
    #: The operator does not start until it can list the kind.
    is_required: bool = False
    #: `ebbtide restore` fails, and does not merely warn, if it may not list the kind.
    is_always_searched: bool = False
    #: The marks include the label `managed-by`, so a label selector finds the marked objects.
    has_label: bool = False
    #: An object can be asleep without that label or a claim, as a DaemonSet is after `kubectl
    #: rollout undo`. `ebbtide status` then lists the whole kind to find such objects.
    may_lose_label: bool = False
    #: An object sleeps only along with a workload, so `ebbtide status` names just the workload.
    follows_workload: bool = False
    #: A schedule uses the kind only if `is_requested`. `conditions` reports if it is unreadable.
    is_opt_in: bool = False
    #: `deletion_warning` is called when an object is deleted.
    warns_on_deletion: bool = False


class AssignedTo(NamedTuple):
    """A cluster-scoped target is indexed under this, with the namespace that it sleeps with."""

    namespace: str


class Preview(NamedTuple):
    """A Preview is what `ebbtide plan` knows about one schedule from the manifests alone."""

    rules: ScheduleRules
    #: This returns whether the schedule covers a namespace. None stands for `default`.
    covers: Callable[[str | None], bool]
    #: These are the manifests of Ebbtide's own kinds.
    objects: Sequence[CustomResource]
    #: These are the targets that were read from the other manifests.
    targets: Sequence[SleepTarget]


class StagePreview(NamedTuple):
    """A StagePreview is one stage as `ebbtide plan` shows it."""

    stage: Stage
    what: str
    #: These are the kind and the key of each object. An empty name stands for all of the kind.
    objects: Sequence[tuple[str, Key]] = ()

    def __str__(self) -> str:
        names = [f"{kind} {key}".strip() for kind, key in self.objects]
        return f"{self.what}: {listing(names, limit=8, separator=', ')}" if names else self.what


class DeletionWarning(NamedTuple):
    """A DeletionWarning is a Warning Event about a target that was deleted while it slept."""

    reason: str
    note: str
    #: These objects are left behind. They get the Event, and so does the schedule.
    left_behind: Sequence[Object]


@dataclass(frozen=True, slots=True, kw_only=True)
class SleepTarget(Object, ABC):
    """A SleepTarget is an object that a schedule may change, as an informer keeps it.

    A cluster has tens of thousands, so a subclass uses slots and keeps only the fields it needs.
    No method does I/O.
    """

    #: These are the phases in which the sort goes to sleep and wakes.
    sleep_phase: ClassVar[Phase]
    wake_phase: ClassVar[Phase]
    #: Its sleep and its waking count as scaling, in batches, Events and lightsout's metrics.
    counts_as_scaling: ClassVar[bool] = False
    #: An object acts on other namespaces than its own, so it is looked for in all of them.
    serves_other_namespaces: ClassVar[bool] = False

    #: The object's marks name this schedule.
    claim: Claim | None
    field_owners: FieldOwners
    is_deleting: bool

    # Reading

    @classmethod
    @abstractmethod
    def kinds(cls, allowed: Sequence[AllowedKind]) -> Iterable[TargetKind]:
        """Return the sort's kinds. `allowed` is what `--custom-resources` names."""

    @property
    def is_marked(self) -> bool:
        """Return whether the object carries any of a schedule's marks."""
        return self.claim is not None

    @property
    def needs_second_write(self) -> bool:
        """Return whether some of its fields are due to be given back to their field manager."""
        return self.field_owners.needs_second_write(is_marked=self.is_marked)

    @property
    def why_not_ready(self) -> str:
        """Return why a namespace that depends on the object's own could not use it, or else ""."""
        return ""

    @property
    def is_running(self) -> bool:
        """Return whether the object is known to have Pods, or to be about to."""
        return False

    @property
    def is_yet_to_sleep(self) -> bool:
        """Return whether the object has Pods that a night would end, if it were covered."""
        return False

    @property
    def namespace(self) -> str:
        """Return the namespace that the object sleeps with, even if it is cluster-scoped."""
        return self.key.namespace

    @property
    def home(self) -> str:
        """Return the namespace in which to look for a schedule that the marks give only by name."""
        return self.namespace

    def index(self) -> Iterator[Hashable]:
        """Yield the values under which the store indexes the object."""
        if self.claim:
            yield self.claim.key

    def affected_namespaces(self, inventory: Inventory) -> set[str]:
        """Return the namespaces whose schedules may have a say about the object."""
        return {self.namespace}

    # Deciding

    @abstractmethod
    def is_covered_by(self, scope: Scope) -> bool:
        """Return whether a schedule is to put the object to sleep and wake it."""

    @classmethod
    def is_requested(cls, rules: ScheduleRules, resource: Resource) -> bool:
        """Return whether a schedule's spec switches on one of the sort's opt-in kinds."""
        return False

    @classmethod
    def decide_in(cls, ctx: PlanContext, namespace: str, steps: dict[str, Step]) -> None:
        """Add the sort's steps for one namespace to `steps`, each under its target's UID.

        `steps` already has those of the sorts that are listed earlier, and these may be amended.
        Barriers and notices go into `ctx.plan`.
        """

    @classmethod
    def decide_across_namespaces(cls, ctx: PlanContext) -> Iterable[Step]:
        """Return the steps that depend on what has been decided in several namespaces."""
        return ()

    # Writing

    @abstractmethod
    def patch(self, step: Step, now: datetime, by: str) -> Json:
        """Return the merge patch for a step that the schedule or command named `by` takes.

        A change and the record of how to undo it must be in the same patch, because the process
        may die between any two writes.
        """

    # Reporting

    def phases(self, *, is_waking: bool) -> Iterable[Phase]:
        """Return the phases in which the object goes to sleep or wakes."""
        return [self.current_phase(is_waking=is_waking)]

    def current_phase(self, *, is_waking: bool) -> Phase:
        """Return the phase that the object keeps from ending, while it is on its way."""
        return self.wake_phase if is_waking else self.sleep_phase

    def event(self, step: Step, schedule: Key) -> Event | None:
        """Return the Event to record on the object once a step has been taken."""
        return None

    def describe(self, step: Step) -> str:
        """Return what a dry run logs about a step."""
        return str(step)

    def deletion_warning(self, inventory: Inventory) -> DeletionWarning | None:
        """Return a warning if it did harm to delete the object in this state."""
        return None

    @classmethod
    def conditions(
        cls, scope: Scope, plan: Plan, unwatched: Mapping[Resource, str]
    ) -> Iterable[ConditionUpdate]:
        """Return the sort's own conditions. `unwatched` says why each kind is unreadable."""
        return ()

    @classmethod
    def preview_stages(cls, preview: Preview) -> Iterable[StagePreview]:
        """Return the sort's stages for `ebbtide plan`."""
        return ()

    # Waking without a schedule, for `ebbtide restore`

    @property
    def needs_restoring(self) -> bool:
        """Return whether a schedule has left something on the object that is to be undone."""
        return self.is_marked

    def restore_step(self) -> Step:
        """Return the step that wakes the object and removes its marks."""
        return Step(Action.WAKE, self)

    def is_restored_with(self, namespace: str, residents: Sequence[SleepTarget]) -> bool:
        """Return whether restoring a namespace, whose targets are `residents`, includes this."""
        return self.home == namespace

    @property
    def unfinished_wake(self) -> str:
        """Return a sentence if the object has been asked to wake and has not, or else ""."""
        return ""
