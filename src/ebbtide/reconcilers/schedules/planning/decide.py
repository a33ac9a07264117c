"""Decides what one schedule should write now. It reads the inventory and nothing else."""

from dataclasses import replace
from datetime import datetime

from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.schedules.decisions.cloud import Cloud
from ebbtide.reconcilers.schedules.decisions.custom import CustomObjects
from ebbtide.reconcilers.schedules.decisions.gitops import GitOps
from ebbtide.reconcilers.schedules.decisions.workloads import Workloads
from ebbtide.reconcilers.schedules.planning.context import PlanContext
from ebbtide.reconcilers.schedules.planning.coverage import Coverage
from ebbtide.reconcilers.schedules.planning.night import Night
from ebbtide.reconcilers.schedules.planning.plan import Plan
from ebbtide.reconcilers.schedules.planning.stages import Phase
from ebbtide.reconcilers.schedules.planning.steps import Action
from ebbtide.reconcilers.schedules.planning.unreadable import add_cache_barriers
from ebbtide.reconcilers.schedules.targets.gitops import GitOpsObject
from ebbtide.watchers.resources import Key


def decide(
    key: Key, coverage: Coverage, night: Night | None, now: datetime, *, only: str = ""
) -> Plan:
    """A schedule without a scope lets go of all that it holds.

    `night` is what the status remembers of this one. With `only`, the plan is for that namespace,
    and without its GitOps objects.
    """
    ctx = PlanContext(key, coverage, night, now)
    for namespace in [only] if only else sorted(_namespaces(ctx)):
        _decide_in(ctx, namespace)
    if not only:
        ctx.plan.steps += GitOps(ctx).steps()
    add_cache_barriers(ctx)
    return ctx.plan


def _namespaces(ctx: PlanContext) -> set[str]:
    """Those that we cover, and those in which we left marks."""
    if ctx.key.namespace:
        return {ctx.key.namespace}
    claimed = ctx.inventory.claimed_by(ctx.key)
    marked = {obj.key.namespace for obj in claimed if not isinstance(obj, GitOpsObject)}
    return marked | ctx.scope.namespaces if ctx.scope else marked


def _decide_in(ctx: PlanContext, namespace: str) -> None:
    plan = ctx.plan
    if ctx.period_in(namespace):
        (plan.down if ctx.night_in(namespace) else plan.up).add(namespace)
    cloud, first_barrier = Cloud(ctx, namespace), len(plan.barriers)
    steps = Workloads(ctx, namespace, has_cloud=bool(cloud.covered)).steps()
    steps += CustomObjects(ctx, namespace).steps()

    is_scaling_down = any(step.is_scaling and step.action is Action.SLEEP for step in steps)
    is_scaling_down |= any(
        barrier.stage.phase is Phase.STOP_WORKLOADS for barrier in plan.barriers[first_barrier:]
    )
    if namespace in plan.down and not is_scaling_down:
        plan.scaled_down.add(namespace)
    steps += cloud.steps(steps)
    if cloud.overdue and namespace not in plan.up:  # No condition is there to tell of it.
        warning = "WakeTimeout", f"Woken although {listing(cloud.overdue)}."
        steps = [replace(s, warning=warning) if s.is_scaling and s.is_waking else s for s in steps]
    plan.steps += steps
