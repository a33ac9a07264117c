"""This module describes what each namespace of a plan is still waiting for."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.schedules.execution.attempts import WriteFailure
from ebbtide.reconcilers.schedules.planning.inventory import Inventory
from ebbtide.reconcilers.schedules.planning.plan import Plan, Topic
from ebbtide.reconcilers.schedules.planning.stages import Phase
from ebbtide.reconcilers.schedules.planning.steps import Action, StepId
from ebbtide.reconcilers.schedules.planning.target import SleepTarget
from ebbtide.reconcilers.schedules.targets.workloads import Workload, WorkloadSummary
from ebbtide.watchers.resources import Object


class Wait(NamedTuple):
    """A Wait is one thing in a namespace that has not reached the state that is due."""

    text: str
    phase: Phase
    regarding: Object | None
    #: Nothing is wrong with it. It waits for its stage or its batch.
    is_queued: bool = False


Waits = dict[str, list[Wait]]


def texts(waits: list[Wait]) -> list[str]:
    return [each.text for each in waits]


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
            step.target.uid: f" ({failure.cause})"
            for step in plan.steps
            if failures and (failure := failures.get(step.id))
        }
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
            if stage.phase is Phase.AWAIT_DEPENDENCIES:
                found[namespace].append(Wait(what, stage.phase, regarding))
        for step in plan.steps:
            is_start = step.stage.phase in (Phase.START_CLOUD, Phase.START_CUSTOM)
            if is_start and (namespace := step.target.key.namespace) in plan.up:
                found[namespace].append(
                    self._unwritten(step.target, "is still asleep", step.stage.phase)
                )
        for namespace in plan.up:
            managed = self._workloads.managed_in.get(namespace, ())
            if unready := [each for each in managed if each.is_asleep or each.blocker]:
                unready.sort(key=lambda w: (w.uid not in self._causes, w.is_asleep, w.key))
                found[namespace] += map(self._blocker, unready)
        return dict(found)

    def _blocker(self, workload: Workload) -> Wait:
        if not workload.is_asleep:
            return Wait(f"{workload}: {workload.blocker}", Phase.START_WORKLOADS, workload)
        if workload.uid in self._foreign:
            return Wait(self.describe_claim(workload), Phase.START_WORKLOADS, workload)
        return self._unwritten(workload, "is still asleep", Phase.START_WORKLOADS)

    def _scaling_down(self) -> Waits:
        found: Waits = defaultdict(list)
        for namespace, stage, what, regarding in self._plan.barriers:
            if not stage.is_waking:
                found[namespace].append(Wait(what, stage.phase, regarding))
        for step in self._plan.steps:
            if step.action in (Action.SLEEP, Action.START_GRACE, Action.DELETE):
                wait = self._unwritten(step.target, "is not asleep yet", step.target.sleep_phase)
                found[min(step.namespaces)].append(wait)
        self._add_notices(found, Topic.STOPPING)
        return dict(found)

    def _unwritten(self, target: SleepTarget, what: str, phase: Phase) -> Wait:
        cause = self._causes.get(target.uid, "")
        return Wait(f"{target} {what}{cause}", phase, target, is_queued=not cause)

    def _add_notices(self, found: Waits, wanted: Topic) -> None:
        for topic, namespace, text, regarding in self._plan.notices:
            if topic is not wanted:
                continue
            if isinstance(regarding, SleepTarget):
                phase = regarding.wake_phase if topic is Topic.UNREADY else regarding.sleep_phase
            else:
                phase = Phase.READ_BEFORE_WAKING
            found[namespace].append(Wait(text, phase, regarding))
