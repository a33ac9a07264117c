"""This module says which resources a sleep target has chosen, and what it wants of each."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Self

from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.consent import (
    CONSENT_REQUIRED,
    ApprovalRequired,
    require_approval,
)
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady
from ebbtide.reconcilers.framework.runtime.errors import ClientError
from ebbtide.reconcilers.power.drivers.base import OPTED_OUT, CloudResource, Remark, first_refusal
from ebbtide.reconcilers.power.names import ALLOW_DATA_LOSS, OPT_IN_TAG, OPT_OUT_TAG
from ebbtide.reconcilers.power.stages import CloudStage, Stages
from ebbtide.reconcilers.power.targets.cloud import CloudAccess, TargetCloud
from ebbtide.reconcilers.power.targets.models import TargetObject, TargetSpec
from ebbtide.reconcilers.power.windows import RecurringWindow

#: A database is started this long before its maintenance window, as a start can take 25 minutes.
MAINTENANCE_LEAD = timedelta(minutes=30)

_OWNERSHIP_MARKERS = ("ebbtide.io/marker", "ebbtide.io:marker")
#: These tags are those of Instance Scheduler on AWS, and of Cloud Custodian's off-hours.
_OTHER_SCHEDULERS = ("Schedule", "IS-ManagedBy", "IS-MinDesiredMax", "maid_offhours", "offhours")


class Goal(Enum):
    """This is what a target wants of one resource now."""

    SLEEP = auto()
    #: It is to run, and to be ready for use.
    WAKE = auto()
    #: The target no longer has it. It is to run, whether or not it becomes ready.
    RELEASE = auto()
    #: It is to run for its maintenance window, although it is night.
    MAINTAIN = auto()
    #: Its stage has not been asked for yet, so it stays as it is.
    HOLD = auto()


@dataclass(frozen=True, kw_only=True)
class Selector:
    """A Selector is a valid target's choice among the resources of one location."""

    target: TargetObject
    spec: TargetSpec
    types: frozenset[str]
    #: The opt-in tag must have this value.
    owner: str
    #: These targets of the same namespace come first, so a resource that they match is theirs.
    rivals: Sequence["Selector"] = ()

    @classmethod
    async def open(
        cls, cloud: TargetCloud, target: TargetObject, siblings: Iterable[TargetObject]
    ) -> tuple[Self, CloudAccess]:
        """Return a valid target's selector and its access, or raise what the cloud raises."""
        assert target.spec is not None
        owner = f"{cloud.cluster_name}/{target.key.namespace}"
        access, rivals = await cloud.open(target), []
        for other in siblings:
            if other.spec is None or other.spec.dry_run or other.is_deleting:
                continue
            if _precedence(other) < _precedence(target):
                with suppress(NotReady, ClientError):  # That target reports it.
                    if (theirs := await cloud.open(other)).location == access.location:
                        rival = cls(target=other, spec=other.spec, types=theirs.types, owner=owner)
                        rivals.append(rival)
        own = cls(target=target, spec=target.spec, types=access.types, owner=owner, rivals=rivals)
        return own, access

    def matches(self, resource: CloudResource) -> bool:
        """Check everything again, because a cloud may ignore a filter."""
        has_opted_in = resource.tags.get(OPT_IN_TAG) == self.owner
        return has_opted_in and resource.type in self.types and self.spec.selects(resource)

    def claims(self, resource: CloudResource) -> bool:
        """Return whether the resource is this target's, and not a rival's."""
        return self.matches(resource) and not any(each.matches(resource) for each in self.rivals)

    def unmatched_ids(self, resources: Iterable[CloudResource]) -> str:
        """Return a sentence listing the `spec.ids` that match no resource, or an empty string."""
        known = {name for each in resources for name in (each.id, each.name, each.arn)}
        if unknown := [each for each in self.spec.ids or () if each not in known]:
            return f"The target has no resource with these IDs: {listing(unknown)}."
        return ""

    def refusal(self, resource: CloudResource) -> Remark | None:
        """Return why a matching resource must not be stopped, as far as its description tells."""
        own = first_refusal(
            (OPT_OUT_TAG in resource.tags, OPTED_OUT, f"It has the tag {OPT_OUT_TAG}."),
            (
                not resource.tags.keys().isdisjoint(_OWNERSHIP_MARKERS),
                "BuiltByEbbtide",
                "Another of Ebbtide's objects owns it. Set spec.sleep on that object instead.",
            ),
        )
        dry_run = Remark("DryRun", "It would sleep if spec.dryRun were not set.")
        refusal = own or resource.refusal or self._missing_consent(resource)
        return refusal or (dry_run if self.spec.dry_run else None)

    def _missing_consent(self, resource: CloudResource) -> Remark | None:
        if not resource.data_at_risk or self.target.allows_data_loss:
            return None
        loss = f"Its sleep would erase {resource.data_at_risk}."
        always = f"To allow it for every resource, set the annotation {ALLOW_DATA_LOSS}=true."
        if not self.target.uid:  # A target in a file has no UID, from which the hash is made.
            return Remark(CONSENT_REQUIRED, f"{loss} {always}")
        try:
            require_approval(self.target, ("sleep", resource.uid, resource.data_at_risk), loss)
        except ApprovalRequired as outcome:
            return Remark(outcome.reason, f"{outcome.message}. {always}")
        return None


def _precedence(target: TargetObject) -> tuple[object, ...]:
    """Return a key that sorts targets with IDs first, then those with tags, and then by age."""
    assert target.spec is not None
    return not target.spec.ids, not target.spec.tags, target.created, target.key


def warnings_of(resource: CloudResource) -> list[str]:
    """Return the side effects of a resource's sleep."""
    tags = (name for name in _OTHER_SCHEDULERS if name in resource.tags)
    rivals = (f"Its tag {name} suggests that another scheduler acts on it too." for name in tags)
    return [*resource.warnings, *rivals]


@dataclass(frozen=True, kw_only=True)
class Intent:
    """An Intent is all that one reconcile or command wants. By default it wakes everything."""

    #: Without a selector, the target has no resources but those in its record.
    selector: Selector | None = None
    is_night: bool = False
    #: Only these stages may change. If this is empty, all may.
    only: Stages = frozenset()
    #: A stage waits for the one before it.
    keeps_order: bool = True

    def goal(self, resource: CloudResource, stage: CloudStage, now: datetime) -> Goal:
        if self.only and stage not in self.only:
            return Goal.HOLD
        if not (self.selector and self.selector.matches(resource)) or resource.has_opted_out:
            return Goal.RELEASE
        if not self.is_night:
            return Goal.WAKE
        window = self.maintenance_window(resource)
        return Goal.MAINTAIN if window and window.is_open(now) else Goal.SLEEP

    def maintenance_window(self, resource: CloudResource) -> RecurringWindow | None:
        """Return the window in which the target keeps a resource running at night, if any."""
        if not (self.selector and self.selector.spec.wakes_for_maintenance):
            return None
        window = RecurringWindow.parse(resource.maintenance_window)
        return window.opening_early(MAINTENANCE_LEAD) if window else None
