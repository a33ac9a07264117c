"""Decides what one schedule should write now. It reads the inventory and nothing else."""

from dataclasses import replace
from datetime import datetime

from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.schedules.decisions.cloud import Cloud
from ebbtide.reconcilers.schedules.decisions.custom import CustomObjects
from ebbtide.reconcilers.schedules.decisions.gitops import GitOps
from ebbtide.reconcilers.schedules.decisions.workloads import Workloads
from ebbtide.reconcilers.schedules.planning.context import Situation
from ebbtide.reconcilers.schedules.planning.coverage import Coverage
from ebbtide.reconcilers.schedules.planning.night import Night
from ebbtide.reconcilers.schedules.planning.plan import Plan
from ebbtide.reconcilers.schedules.planning.stages import Phase
from ebbtide.reconcilers.schedules.planning.steps import Action
from ebbtide.reconcilers.schedules.planning.unreadable import hold_back
from ebbtide.reconcilers.schedules.targets.gitops import GitOpsObject
from ebbtide.watchers.resources import Key


def decide(
    key: Key, coverage: Coverage, night: Night | None, now: datetime, *, only: str = ""
) -> Plan:
    """A schedule without a scope lets go of all that it holds.

    `night` is what the status remembers of this one. With `only`, the plan is for that namespace,
    and without its GitOps objects.
    """
    situation = Situation(key, coverage, night, now)
    for namespace in [only] if only else sorted(_namespaces(situation)):
        _decide_in(situation, namespace)
    if not only:
        situation.plan.steps += GitOps(situation).steps()
    hold_back(situation)
    return situation.plan


def _namespaces(situation: Situation) -> set[str]:
    """Those that we cover, and those in which we left marks."""
    if situation.key.namespace:
        return {situation.key.namespace}
    claimed = situation.inventory.claimed_by(situation.key)
    marked = {obj.key.namespace for obj in claimed if not isinstance(obj, GitOpsObject)}
    return marked | situation.scope.namespaces if situation.scope else marked


def _decide_in(situation: Situation, namespace: str) -> None:
    plan = situation.plan
    if situation.period_in(namespace):
        (plan.down if situation.night_in(namespace) else plan.up).add(namespace)
    cloud, first_hold = Cloud(situation, namespace), len(plan.holds)
    steps = Workloads(situation, namespace, has_cloud=bool(cloud.covered)).steps()
    steps += CustomObjects(situation, namespace).steps()

    is_dozing = any(step.is_scaling and step.action is Action.SLEEP for step in steps)
    is_dozing |= any(hold.stage.phase is Phase.STOP_WORKLOADS for hold in plan.holds[first_hold:])
    if namespace in plan.down and not is_dozing:
        plan.dark.add(namespace)
    steps += cloud.steps(steps)
    if cloud.overdue and namespace not in plan.up:  # No condition is there to tell of it.
        warning = "WakeTimeout", f"Woken although {listing(cloud.overdue)}."
        steps = [replace(s, warning=warning) if s.is_scaling and s.is_waking else s for s in steps]
    plan.steps += steps
