"""This module holds what the sorts of target share during one decision."""

from datetime import datetime, timedelta
from functools import cached_property

from ebbtide.reconcilers.schedules.api.options import ScheduleOptions
from ebbtide.reconcilers.schedules.planning.coverage import Coverage
from ebbtide.reconcilers.schedules.planning.night import Night
from ebbtide.reconcilers.schedules.planning.ownership import ClaimResolver
from ebbtide.reconcilers.schedules.planning.plan import Plan
from ebbtide.reconcilers.schedules.planning.target import SleepTarget
from ebbtide.reconcilers.schedules.timetable.periods import Period
from ebbtide.reconcilers.schedules.timetable.windows import DueState
from ebbtide.watchers.resources import Key

_DEFAULTS = ScheduleOptions.read({})


class PlanContext:
    """A PlanContext gives each sort of target the schedule, the time, and the plan to add to."""

    def __init__(self, key: Key, coverage: Coverage, night: Night | None, now: datetime) -> None:
        self.key = key
        self.now = now
        self.coverage = coverage
        self.inventory = coverage.inventory
        #: This is None for a schedule that wakes or hands over all that it has claimed.
        self.scope = coverage.scope(key)
        self.claims = ClaimResolver(key, coverage, now)
        self.plan = Plan()
        schedule = coverage.inventory.schedule(key)
        self.rules = schedule.rules if schedule else None
        self.options = self.rules.options if self.rules else _DEFAULTS
        self._night = night
        self._periods: dict[str, Period] = {}

    def covers(self, obj: SleepTarget) -> bool:
        return self.scope is not None and obj.is_covered_by(self.scope)

    def period_in(self, namespace: str) -> Period | None:
        """Return a namespace's period with its exceptions, or None if it is not covered."""
        if self.scope is None or namespace not in self.scope.namespaces:
            return None
        if namespace not in self._periods:
            timetable = self.scope.timetable_in(namespace, self.now)
            if timetable is self.scope.timetable:
                self._periods[namespace] = self._period
            else:
                period = timetable.period(self.now)
                self._periods[namespace] = self.plan.periods[namespace] = period
                self.plan.deadlines.append(period.next_firing)
        return self._periods[namespace]

    def night_in(self, namespace: str) -> Night | None:
        """Return a namespace's night, or None if it is due awake or not covered."""
        period = self.period_in(namespace)
        if self.scope is None or period is None or period.state is DueState.UP:
            return None
        began = period.last_downscale
        is_its_own = namespace in self.plan.periods and any(
            began in each.edges for each in self.scope.exceptions_in(namespace, self.now)
        )
        if self._night and not (is_its_own and began > self._night.began):
            return self._night
        return Night(began, already_slept=frozenset())

    def is_left_alone(self, namespace: str) -> bool:
        """Return whether a namespace is inside a window of a policy with `autoWake: false`."""
        period = None if self.options.wakes_by_hours else self.period_in(namespace)
        return period is not None and period.state is DueState.UP and period.window is None

    @property
    def is_down(self) -> bool:
        """Return whether the schedule itself is Down, whatever the overrides say."""
        return self._period.state is DueState.DOWN

    def is_before(self, deadline: datetime) -> bool:
        """Return whether a deadline is still to come, and if so ask for a reconcile then."""
        if self.now < deadline:
            self.plan.deadlines.append(deadline)
        return self.now < deadline

    def is_within(self, since: datetime, timeout: timedelta) -> bool:
        """Return whether a wait that began at `since` has yet to time out.

        A start far in the future, after a clock was put back, must not make the wait endless.
        """
        return abs(self.now - since) < timeout and self.is_before(since + timeout)

    @cached_property
    def _period(self) -> Period:
        assert self.scope is not None
        return self.scope.timetable.period(self.now)
