"""This module works out which schedule covers which namespace."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from ebbtide.reconcilers.framework.api.conditions import READY, find_condition
from ebbtide.reconcilers.schedules.api.calendars import Holiday, holiday_windows
from ebbtide.reconcilers.schedules.api.rules import CustomResourceRule, Schedule, ScheduleRules
from ebbtide.reconcilers.schedules.planning.inventory import Inventory
from ebbtide.reconcilers.schedules.planning.overrides import OverrideIndex
from ebbtide.reconcilers.schedules.records.marks import Claim
from ebbtide.reconcilers.schedules.settings import AllowedKind
from ebbtide.reconcilers.schedules.timetable.periods import Timetable
from ebbtide.reconcilers.schedules.timetable.windows import DueState, Window
from ebbtide.watchers.resources import Key

SYSTEM_NAMESPACES = frozenset({"kube-system", "kube-public", "kube-node-lease"})


@dataclass(frozen=True, kw_only=True)
class Scope:
    """A Scope says what one valid schedule covers."""

    claim: Claim
    rules: ScheduleRules
    #: This timetable includes the schedule's holidays.
    timetable: Timetable
    #: These are not compared, so that one namespace's override outdates no other's plan.
    overrides: OverrideIndex = field(compare=False)
    #: The administrator allows these entries of the schedule's `customResources`.
    entries: tuple[CustomResourceRule, ...]
    #: These are the reason and the message of each mistake that does not keep it from acting.
    problems: tuple[tuple[str, str], ...]
    #: The schedule is neither suspended nor paused.
    is_acting: bool
    namespaces: frozenset[str]
    #: The schedule chose these namespaces, but each has a schedule of its own.
    taken_over: frozenset[str]
    #: The schedule may change GitOps objects in these namespaces. None means in any.
    reach: frozenset[str] | None
    inventory: Inventory = field(compare=False)

    def reaches(self, namespace: str) -> bool:
        """Return whether the schedule may change GitOps objects in a namespace."""
        return self.reach is None or namespace in self.reach

    def timetable_in(self, namespace: str) -> Timetable:
        return self.timetable.under(self.overrides.windows_in(namespace))

    def is_down(self, now: datetime, namespace: str = "") -> bool:
        return self.timetable_in(namespace).state(now) is DueState.DOWN


class Coverage:
    """Coverage finds each schedule's scope.

    It caches them, so call `reset` when an input changes.
    """

    def __init__(
        self,
        inventory: Inventory,
        *,
        operator_namespace: str | None = None,
        gitops_namespaces: frozenset[str] = frozenset(),
        allowed_kinds: Sequence[AllowedKind] = (),
        longest_override: timedelta | None = None,
    ) -> None:
        self.inventory = inventory
        self.operator_namespace = operator_namespace
        self.overrides = OverrideIndex(inventory.overrides, longest_override)
        #: A dry run keeps each calendar's holidays here, as it cannot write them to the status.
        self.unwritten_holidays: dict[str, list[Holiday]] = {}
        self._gitops_namespaces = gitops_namespaces
        self._allowed_kinds = allowed_kinds
        self._scopes: dict[Key, Scope | None] = {}
        self._choosers: dict[str, list[Key]] = {}

    def reset(self) -> None:
        self._scopes.clear()
        self._choosers.clear()

    def scope(self, key: Key) -> Scope | None:
        """Return a schedule's scope, or None if it is gone, deleting, invalid or superseded."""
        if (schedule := self.inventory.schedule(key)) is None:
            return None
        if key not in self._scopes:
            self._scopes[key] = self._scope_of(schedule)
        return self._scopes[key]

    def scopes_in(self, namespace: str) -> list[Scope]:
        """Return the scopes of the schedules that cover a namespace."""
        winner = self.winner(namespace)
        keys = [winner.key] if winner else self.choosers(namespace)
        return [scope for key in keys if (scope := self.scope(key))]

    def winner(self, namespace: str) -> Schedule | None:
        """Return a namespace's own schedule: the oldest valid one, or else the oldest."""
        schedules = self.inventory.namespace_schedules.in_namespace(namespace)
        return min(
            (schedule for schedule in schedules if not schedule.is_deleting),
            key=lambda schedule: (schedule.rules is None, schedule.created, schedule.key),
            default=None,
        )

    def choosers(self, namespace: str) -> list[Key]:
        """Return the cluster schedules that choose a namespace, even if it has its own schedule."""
        if namespace not in self._choosers:
            self._choosers[namespace] = sorted(
                schedule.key
                for schedule in self.inventory.cluster_schedules
                if schedule.rules and self._chooses(schedule.rules, namespace)
            )
        return self._choosers[namespace]

    def chosen_by(self, rules: ScheduleRules) -> frozenset[str]:
        candidates = set(rules.namespaces.listed)
        if rules.namespaces.selector:
            candidates.update(namespace.key.name for namespace in self.inventory.namespaces)
        return frozenset(name for name in candidates if self._chooses(rules, name))

    def _chooses(self, rules: ScheduleRules, name: str) -> bool:
        if name in SYSTEM_NAMESPACES or name == self.operator_namespace:
            return False
        namespace = self.inventory.namespaces.get(Key("", name))
        return rules.namespaces.includes(name, namespace.labels if namespace else None)

    def _scope_of(self, schedule: Schedule) -> Scope | None:
        rules, own = schedule.rules, schedule.key.namespace
        if rules is None or schedule.is_deleting:
            return None
        if own:
            if own == self.operator_namespace or self.winner(own) != schedule:
                return None
            chosen, taken_over = frozenset([own]), frozenset[str]()
        else:
            chosen = self.chosen_by(rules)
            taken_over = frozenset(name for name in chosen if self.winner(name))
        refusals = {e.position: text for e in rules.entries if (text := self._refusal(e))}
        return Scope(
            claim=schedule.claim,
            rules=rules,
            timetable=rules.timetable.under(self._holidays(rules)),
            overrides=self.overrides,
            entries=tuple(entry for entry in rules.entries if entry.position not in refusals),
            problems=(
                *(
                    ("InvalidSpec", f"{text}. Meanwhile {default} applies.")
                    for text, default in rules.options.mistakes
                ),
                *(("KindNotAllowed", text) for text in refusals.values()),
                *(("CalendarNotReady", text) for text in self._calendar_problems(rules)),
            ),
            is_acting=not (rules.is_suspended or schedule.is_paused),
            namespaces=chosen - taken_over,
            taken_over=taken_over,
            reach=self._gitops_namespaces | {own} if own else None,
            inventory=self.inventory,
        )

    def _holidays(self, rules: ScheduleRules) -> Iterator[Window]:
        for name in rules.options.calendars:
            if calendar := self.inventory.calendars.get(Key("", name)):
                holidays = self.unwritten_holidays.get(name, calendar.status.holidays)
                yield from holiday_windows(holidays, rules.zone)

    def _calendar_problems(self, rules: ScheduleRules) -> Iterator[str]:
        for name in rules.options.calendars:
            if (calendar := self.inventory.calendars.get(Key("", name))) is None:
                cause = f"There is no HolidayCalendar {name}"
                if any(each.lists_holidays for each in self.inventory.unreadable()):
                    cause = f"The operator cannot read the HolidayCalendar {name}"
                yield f"{cause}, so its holidays are working days."
            elif (
                ready := find_condition(calendar.status.conditions, READY)
            ) and ready.status == "False":
                yield f"{calendar} is not Ready: {ready.message}"

    def _refusal(self, entry: CustomResourceRule) -> str:
        """Return why an entry of `customResources` has no effect, or an empty string."""
        subject = f"spec.customResources[{entry.position}] has no effect"
        kind = f"{entry.kind} of {entry.group}/{entry.version}"
        allowed = next((each for each in self._allowed_kinds if entry.names(each.resource)), None)
        if allowed is None:
            return f"{subject} until an administrator allows {kind} in --custom-resources."
        if entry.deletes and not allowed.may_delete:
            return f"{subject} until an administrator allows deleting {kind} in --custom-resources."
        return ""
