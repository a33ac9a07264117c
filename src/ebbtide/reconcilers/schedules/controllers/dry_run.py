"""This module logs what the schedules' reconciler would write, and writes nothing.

It does not hold off for lightsout: running beside it is how a move to Ebbtide begins.
"""

import structlog

from ebbtide.reconcilers.framework.runtime.controller import Requeue
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.calendars.listing import list_holidays
from ebbtide.reconcilers.schedules.calendars.sources import BadCalendar
from ebbtide.reconcilers.schedules.controllers.caches import ScheduleCaches
from ebbtide.reconcilers.schedules.controllers.calendars import RESYNC_SECONDS
from ebbtide.reconcilers.schedules.planning.decide import decide
from ebbtide.reconcilers.schedules.planning.night import Night, period_start
from ebbtide.reconcilers.schedules.planning.plan import Topic
from ebbtide.reconcilers.schedules.planning.stages import Phase
from ebbtide.reconcilers.schedules.reporting.report import refusal
from ebbtide.reconcilers.schedules.timetable.windows import DueState
from ebbtide.watchers.resources import Key

log = structlog.get_logger()


class DryRun:
    """This takes the place of the schedules' reconciler, and logs each intention once."""

    def __init__(self, manager: ManagerContext, caches: ScheduleCaches) -> None:
        self._manager = manager
        self._clock = manager.clock
        self._coverage = caches.coverage
        self._said: dict[Key, set[str]] = {}

    async def reconcile(self, key: Key) -> Requeue | None:
        await self._list_holidays(key)
        intentions, requeue = self._intentions(key)
        said = self._said.pop(key, set())
        for intention in intentions:
            if intention not in said:
                log.info("dry run", would=intention)
        if intentions:
            self._said[key] = set(intentions)
        return requeue

    def forget(self, key: Key) -> None:
        self._said.pop(key, None)

    async def _list_holidays(self, key: Key) -> None:
        """Do in memory what the calendars' controller would write to their status."""
        coverage, now = self._coverage, self._clock()
        schedule = coverage.inventory.schedule(key)
        for name in schedule.rules.options.calendars if schedule and schedule.rules else ():
            if (calendar := coverage.inventory.calendars.get(Key("", name))) and calendar.spec:
                try:
                    found = (await list_holidays(self._manager, calendar.spec, now)).holidays
                except BadCalendar as error:
                    log.warning("invalid calendar", calendar=name, error=str(error))
                    found = calendar.status.holidays
                if coverage.unwritten_holidays.get(name) != found:
                    coverage.unwritten_holidays[name] = found
                    coverage.reset()

    def _intentions(self, key: Key) -> tuple[list[str], Requeue | None]:
        now = self._clock()
        schedule, scope = self._coverage.inventory.schedule(key), self._coverage.scope(key)
        intentions, night, requeue = [], None, None
        if schedule and (schedule.is_paused or (scope and scope.rules.is_suspended)):
            return ["do nothing: the schedule is paused or suspended"], None
        if schedule and scope:
            period = scope.timetable.period(now)
            intentions.append(f"set the state to {period.state}")
            requeue = Requeue(at=period.next_firing)
            if period.state is DueState.DOWN:
                night = Night.of(schedule, period_start(schedule, period, now), None)
        elif schedule and not schedule.is_deleting:
            intentions.append(f"refuse it: {refusal(schedule, self._coverage).message}")
            if schedule.rules is None:
                return intentions, None
        plan = decide(key, self._coverage, night, now)
        if requeue and requeue.at:
            requeue = Requeue(after=RESYNC_SECONDS, at=min([requeue.at, *plan.deadlines]))
        remarks = (*plan.texts(Topic.DATA_LOSS), *plan.texts(Topic.UNMIGRATED))
        intentions += [f"report that {text}" for text in remarks]
        if scope:
            intentions += [f"report: {text}" for _, text in scope.dependencies.problems(scope)]
        steps = sorted(plan.steps, key=lambda step: step.stage)
        if waits := [
            barrier for barrier in plan.barriers if barrier.stage.phase is Phase.READ_BEFORE_SLEEP
        ]:
            intentions.append(f"wait: {waits[0].what}")
            steps = [step for step in steps if step.is_waking]
        every = (each for step in steps for each in (*step.needs, step))
        return intentions + [each.target.describe(each) for each in every], requeue
