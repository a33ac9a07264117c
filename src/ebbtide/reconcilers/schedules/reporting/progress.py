"""This module describes what each namespace of a plan is still waiting for."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime

from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.schedules.execution.attempts import WriteFailure
from ebbtide.reconcilers.schedules.planning.inventory import Inventory
from ebbtide.reconcilers.schedules.planning.plan import Plan, Topic
from ebbtide.reconcilers.schedules.planning.stages import Phase
from ebbtide.reconcilers.schedules.planning.steps import Action, StepId
from ebbtide.reconcilers.schedules.targets.workloads import Workload, WorkloadSummary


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

    def _waiting(self) -> dict[str, list[str]]:
        plan, found = self._plan, defaultdict[str, list[str]](list)
        for workload in self._workloads.flapping:
            found[workload.key.namespace].append(f"Something keeps waking {workload}")
        for workload, end in self._workloads.in_grace:
            found[workload.key.namespace].append(f"{workload} runs until {format_time(end)}")
        for namespace, texts in (*self.unready.items(), *self.scaling_down.items()):
            found[namespace] += texts
        for topic, namespace, text, _ in plan.notices:
            if topic is Topic.KEPT_AWAKE:
                found[namespace].append(text)
        return dict(found)

    def _unready(self) -> dict[str, list[str]]:
        plan, found = self._plan, defaultdict[str, list[str]](list)
        for topic, namespace, text, _ in plan.notices:
            if topic is Topic.UNREADY:
                found[namespace].append(text)
        for step in plan.steps:
            target = step.target
            is_start = step.stage.phase in (Phase.START_CLOUD, Phase.START_CUSTOM)
            if is_start and target.key.namespace in plan.up:
                cause = self._causes.get(target.uid, "")
                found[target.key.namespace].append(f"{target} is still asleep{cause}")
        for namespace in plan.up:
            managed = self._workloads.managed_in.get(namespace, ())
            if unready := [each for each in managed if each.is_asleep or each.blocker]:
                unready.sort(key=lambda w: (w.uid not in self._causes, w.is_asleep, w.key))
                found[namespace] += map(self._blocker, unready)
        return dict(found)

    def _blocker(self, workload: Workload) -> str:
        if not workload.is_asleep:
            return f"{workload}: {workload.blocker}"
        if workload.uid in self._foreign:
            return self.describe_claim(workload)
        return f"{workload} is still asleep{self._causes.get(workload.uid, '')}"

    def _scaling_down(self) -> dict[str, list[str]]:
        plan, found = self._plan, defaultdict[str, list[str]](list)
        for namespace, stage, what in plan.barriers:
            if not stage.is_waking:
                found[namespace].append(what)
        for step in plan.steps:
            if step.action in (Action.SLEEP, Action.START_GRACE, Action.DELETE):
                found[min(step.namespaces)].append(f"{step.target} is not asleep yet")
        for topic, namespace, text, _ in plan.notices:
            if topic is Topic.STOPPING:
                found[namespace].append(text)
        return dict(found)
