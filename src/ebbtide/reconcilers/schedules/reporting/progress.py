"""This module describes what each namespace of a plan is still waiting for."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NamedTuple

from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.schedules.execution.attempts import WriteFailure
from ebbtide.reconcilers.schedules.planning.inventory import Inventory
from ebbtide.reconcilers.schedules.planning.plan import Plan, Topic
from ebbtide.reconcilers.schedules.planning.stages import Phase
from ebbtide.reconcilers.schedules.planning.steps import Action, Step, StepId
from ebbtide.reconcilers.schedules.planning.target import SleepTarget
from ebbtide.reconcilers.schedules.targets.workloads import Workload, WorkloadSummary
from ebbtide.watchers.resources import Object


class Wait(NamedTuple):
    """A Wait is one thing in a namespace that has not reached the state that is due."""

    #: This is a sentence, or a function that makes one from the object. Thousands of workloads may
    #: be awaited and only a few are shown, so their sentences are made when they are needed.
    what: str | Callable[[object], str]
    phase: Phase
    regarding: Object | None
    #: Nothing is wrong with it. It waits for its stage or its batch.
    is_queued: bool = False

    def __str__(self) -> str:
        return self.what if isinstance(self.what, str) else self.what(self.regarding)


Waits = dict[str, list[Wait]]

_BEFORE_WORKLOADS = (Phase.START_CLOUD, Phase.START_SERVERS, Phase.START_CUSTOM)
_STILL_ASLEEP = "{} is still asleep".format
_NOT_ASLEEP_YET = "{} is not asleep yet".format
_NOT_READY = "{0}: {0.blocker}".format


class NamespaceProgress:
    """This lists what each namespace waits for, with causes ahead of what merely waits for them."""

    def __init__(
        self,
        plan: Plan,
        inventory: Inventory,
        now: datetime,
        failures: Mapping[StepId, WriteFailure] | None = None,
    ) -> None:
        self._plan = plan
        self._workloads = plan.summary(WorkloadSummary)
        self._inventory = inventory
        self._causes = {
            step.target.uid: failure.cause
            for step in plan.steps
            if failures and (failure := failures.get(step.id))
        }
        self._awaited = {each.regarding.uid for each in plan.barriers if each.regarding}
        self._foreign = {workload.uid for workload in self._workloads.foreign}
        #: These are due awake, and are not Ready.
        self.unready = self._unready()
        #: These are due asleep, and are on their way.
        self.scaling_down = self._scaling_down()
        #: This has both of those, and whatever else keeps a namespace from being asleep.
        self.waiting = self._waiting()
        summaries = ((name, inventory.pods.get(name)) for name in plan.scaled_down)
        #: These Pods should have ended.
        self.stuck = {name: pods for name, c in summaries if c and (pods := c.stuck(now))}

    def describe_claim(self, workload: Workload) -> str:
        """Return a clause that names the other schedule that a workload belongs to."""
        assert workload.claim is not None
        owner = workload.claim.key
        if self._inventory.schedule(owner):
            return f"{workload} belongs to schedule {owner}"
        return f"{workload} belongs to schedule {owner}, which is gone (run `ebbtide restore`)"

    def _waiting(self) -> Waits:
        found: Waits = defaultdict(list)
        for workload in self._workloads.flapping:
            text = f"Something keeps waking {workload}"
            found[workload.key.namespace].append(Wait(text, Phase.STOP_WORKLOADS, workload))
        for workload, end in self._workloads.in_grace:
            text = f"{workload} runs until {format_time(end)}"
            found[workload.key.namespace].append(Wait(text, Phase.STOP_WORKLOADS, workload))
        for namespace, waits in (*self.unready.items(), *self.scaling_down.items()):
            found[namespace] += waits
        self._add_notices(found, Topic.KEPT_AWAKE)
        return dict(found)

    def _unready(self) -> Waits:
        plan = self._plan
        found: Waits = defaultdict(list)
        self._add_notices(found, Topic.UNREADY)
        for namespace, stage, what, regarding in plan.barriers:
            if stage.phase is Phase.AWAIT_DEPENDENCIES and namespace in plan.up:
                found[namespace].append(Wait(what, stage.phase, regarding))
        for step in plan.steps:
            is_start = step.stage.phase in _BEFORE_WORKLOADS and not self._is_under_way(step)
            if is_start and (namespace := step.target.namespace) in plan.up:
                found[namespace].append(
                    self._unwritten(step.target, _STILL_ASLEEP, step.stage.phase)
                )
        for namespace in plan.up:
            managed = self._workloads.managed_in.get(namespace, ())
            if unready := [each for each in managed if each.is_asleep or each.blocker]:
                unready.sort(key=lambda w: (w.uid not in self._causes, w.is_asleep, w.key))
                found[namespace] += map(self._blocker, unready)
        return dict(found)

    def _blocker(self, workload: Workload) -> Wait:
        if not workload.is_asleep:
            return Wait(_NOT_READY, Phase.START_WORKLOADS, workload)
        if workload.uid in self._foreign:
            return Wait(self.describe_claim(workload), Phase.START_WORKLOADS, workload)
        return self._unwritten(workload, _STILL_ASLEEP, Phase.START_WORKLOADS)

    def _scaling_down(self) -> Waits:
        found: Waits = defaultdict(list)
        for namespace, stage, what, regarding in self._plan.barriers:
            if not stage.is_waking:
                found[namespace].append(Wait(what, stage.phase, regarding))
        for step in self._plan.steps:
            is_stop = step.action in (Action.SLEEP, Action.START_GRACE, Action.DELETE)
            if is_stop and not self._is_under_way(step):
                phase = step.placed.phase if step.placed else step.target.sleep_phase
                wait = self._unwritten(step.target, _NOT_ASLEEP_YET, phase)
                found[min(step.namespaces)].append(wait)
        self._add_notices(found, Topic.STOPPING)
        return dict(found)

    def _is_under_way(self, step: Step) -> bool:
        """Return whether a step is for a later stage of an object that is already waited for."""
        return step.request is not None and step.target.uid in self._awaited

    def _unwritten(self, target: SleepTarget, what: Callable[[object], str], phase: Phase) -> Wait:
        if (cause := self._causes.get(target.uid)) is not None:
            return Wait(f"{what(target)} ({cause})", phase, target)
        return Wait(what, phase, target, is_queued=True)

    def _add_notices(self, found: Waits, wanted: Topic) -> None:
        for topic, namespace, text, regarding in self._plan.notices:
            if topic is not wanted:
                continue
            if isinstance(regarding, SleepTarget):
                phase = regarding.current_phase(is_waking=topic is Topic.UNREADY)
            else:
                phase = Phase.READ_BEFORE_WAKING
            found[namespace].append(Wait(text, phase, regarding))
