"""This module records the area's Events, under lightsout's names."""

from collections.abc import Iterable

from ebbtide.reconcilers.framework.api.conditions import READY, ConditionUpdate, find_condition
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.framework.reconcile.context import REPORTER
from ebbtide.reconcilers.framework.runtime.events import Event, EventRecorder
from ebbtide.reconcilers.schedules.api.rules import Schedule
from ebbtide.reconcilers.schedules.api.status import DATA_LOSS, SLEEP_SKIPPED
from ebbtide.reconcilers.schedules.planning.plan import Notice
from ebbtide.reconcilers.schedules.planning.steps import Step
from ebbtide.reconcilers.schedules.records.marks import PolicyKey
from ebbtide.reconcilers.schedules.targets.workloads import DATA_LOSS_CURE
from ebbtide.watchers.resources import Key, Object

#: A condition with one of these reasons gets a Warning, which is filed under this action.
_WARNINGS = {
    "InvalidSpec": "Validate",
    "Superseded": "Validate",
    "OperatorNamespace": "Validate",
    "RequestRefused": "Reconcile",
    "InternalError": "Reconcile",
    "WriteFailed": "Scale",
    "SleepUndone": "ScaleDown",
    "CleanupPartialFailure": "Cleanup",
    "ArgoCDDiscoveryFailed": "ArgoCD",
    "FluxCDDiscoveryFailed": "FluxCD",
    "CrossNamespaceDenied": "GitOps",
    "SelfHealReverted": "ArgoCD",
    "KindNotAllowed": "Validate",
    "CalendarNotReady": "Validate",
    "ChannelNotFound": "Validate",
    "InvalidAnnotation": "Validate",
    "DiscoveryFailed": "Discover",
    "WakeTimeout": "ScaleUp",
    "DependencyTimeout": "ScaleUp",
    "DependencyNotFound": "Validate",
    "DependencyNotShared": "Validate",
    "DependencyCycle": "Validate",
    "DownscalerAnnotation": "Validate",
    "PodsStuckTerminating": "ScaleDown",
    "CacheUnreadable": "Discover",
    DATA_LOSS: "ScaleDown",
    "DisruptionBudget": "ScaleDown",
}


class ScheduleEvents:
    """This records Events on schedules and their targets. Each marks a change, so none repeats."""

    def __init__(self, recorder: EventRecorder) -> None:
        self._recorder = recorder

    def step_taken(self, key: Key, step: Step) -> None:
        if step.warning:
            reason, note = step.warning
            self._emit(key, step.target, Event(reason, "WarmUp", note, True))
        if event := step.target.event(step, key):
            self._emit(key, step.target, event)

    def transition_ended(self, schedule: Schedule, *, slept: int, woken: int) -> None:
        if slept:
            note = f"Put {counted(slept, 'workload')} to sleep"
            self._emit(schedule.id, schedule, Event("ScaledDown", "ScaleDown", note))
        if woken:
            note = f"Woke {counted(woken, 'workload')}"
            self._emit(schedule.id, schedule, Event("ScaledUp", "ScaleUp", note))

    def cleaned_up(self, schedule: Schedule, *, woken: int) -> None:
        note = f"Woke {counted(woken, 'workload')} before deletion"
        self._emit(schedule.id, schedule, Event("CleanupComplete", "Cleanup", note))

    def conditions_changed(self, schedule: Schedule, conditions: Iterable[ConditionUpdate]) -> None:
        """Warn of each new problem.

        The stored conditions say what is new, so that not even a restart repeats a Warning.
        """
        for type_, _, reason, message in (each for each in conditions if each.type != READY):
            old = find_condition(schedule.status.conditions, type_)
            if reason in _WARNINGS and (old is None or old.message != message):
                self._emit(schedule.id, schedule, Event(reason, _WARNINGS[reason], message, True))

    def sleep_skipped(self, schedule: Schedule, notices: Iterable[Notice], message: str) -> None:
        """Warn on each object that stays awake, as its team may not see the schedule."""
        old = find_condition(schedule.status.conditions, SLEEP_SKIPPED)
        for notice in notices if old is None or old.message != message else ():
            if notice.regarding and not (old and notice.text in old.message):
                self.warn(
                    schedule, [notice.regarding], DATA_LOSS, f"{notice.text}. {DATA_LOSS_CURE}"
                )

    def warn(self, schedule: Schedule, objects: Iterable[Object], reason: str, note: str) -> None:
        for regarding in objects:
            self._emit(schedule.id, regarding, Event(reason, "ScaleDown", note, True))

    def _emit(self, key: Key, regarding: Object, event: Event) -> None:
        reporter = "lightsout-namespace-controller" if key.namespace else "lightsout-controller"
        is_policy = isinstance(key, PolicyKey)
        self._recorder.emit(regarding, event, reporter=REPORTER if is_policy else reporter)
