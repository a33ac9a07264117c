"""This module works out which schedule a marked object belongs to, and which gets it next."""

from datetime import datetime

from ebbtide.reconcilers.schedules.planning.coverage import Coverage, Scope
from ebbtide.reconcilers.schedules.planning.inventory import Inventory
from ebbtide.reconcilers.schedules.planning.target import SleepTarget
from ebbtide.reconcilers.schedules.records.marks import Claim
from ebbtide.watchers.resources import Key


def owner_of(obj: SleepTarget, inventory: Inventory) -> Key | None:
    """Return the key of the schedule that an object's marks name, which may not exist."""
    if obj.claim is None:
        return None
    is_bare_name = not obj.claim.uid
    if is_bare_name and inventory.schedule(local := Key(obj.home, obj.claim.name)):
        return local
    return obj.claim.key


class ClaimResolver:
    """A ClaimResolver answers one schedule's questions about claims, at one instant."""

    def __init__(self, key: Key, coverage: Coverage, now: datetime) -> None:
        self._key = key
        self._coverage = coverage
        self._inventory = coverage.inventory
        self._schedule = coverage.inventory.schedule(key)
        self._now = now
        self._is_down: dict[tuple[Claim, str], bool] = {}

    def owns(self, obj: SleepTarget) -> bool:
        """Return whether the object's marks name this schedule."""
        if obj.claim is None or owner_of(obj, self._inventory) != self._key:
            return False
        # A bare name that matches no schedule may belong to one that is yet to be applied.
        return self._schedule is not None or bool(obj.claim.uid)

    def may_change(self, obj: SleepTarget) -> bool:
        """Return whether a covered object is unclaimed, this schedule's, or free to take over."""
        owner = owner_of(obj, self._inventory)
        if obj.claim is None or owner is None or owner == self._key:
            return True
        if self._schedule and self._schedule.claim.governs_alone:
            theirs = self._coverage.scope(owner)
            return theirs is None or not obj.is_covered_by(theirs)
        return bool(obj.claim.uid) and self._inventory.schedule(owner) is None

    def successor(self, obj: SleepTarget, *, must_be_down: bool = False) -> Claim | None:
        """Return the schedule that should get the marks, so that the object does not wake in vain.

        That is one that wants the object asleep now. One that governs the namespace alone inherits
        by day too, and wakes the object in its own batches and order.
        """
        for namespace in sorted(obj.affected_namespaces(self._inventory)):
            for scope in self._coverage.scopes_in(namespace):
                if scope.claim.key == self._key or not (
                    scope.is_acting and obj.is_covered_by(scope)
                ):
                    continue
                if self._sleeps(scope, namespace) or (
                    scope.claim.governs_alone and not must_be_down
                ):
                    return scope.claim
        return None

    def _sleeps(self, scope: Scope, namespace: str) -> bool:
        if (key := (scope.claim, namespace)) not in self._is_down:
            self._is_down[key] = scope.is_down(self._now, namespace)
        return self._is_down[key]

    def needs_new_claim(self, obj: SleepTarget, claim: Claim) -> bool:
        """Return whether the marks must be rewritten to name the schedule of `claim`.

        lightsout's bare name is left alone as long as it leads to the right schedule.
        """
        if obj.claim and not obj.claim.uid:
            return owner_of(obj, self._inventory) != claim.key and obj.claim != claim
        return obj.claim != claim
