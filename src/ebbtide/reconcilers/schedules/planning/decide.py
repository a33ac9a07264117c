"""This module decides what one schedule should write now. It reads only the inventory."""

from datetime import datetime

from ebbtide.reconcilers.schedules.planning.context import PlanContext
from ebbtide.reconcilers.schedules.planning.coverage import Coverage
from ebbtide.reconcilers.schedules.planning.dependencies.barriers import add_dependency_barriers
from ebbtide.reconcilers.schedules.planning.night import Night
from ebbtide.reconcilers.schedules.planning.plan import Plan
from ebbtide.reconcilers.schedules.planning.steps import Step
from ebbtide.reconcilers.schedules.planning.unreadable import add_cache_barriers
from ebbtide.watchers.resources import Key


def decide(
    key: Key, coverage: Coverage, night: Night | None, now: datetime, *, only: str = ""
) -> Plan:
    """Return a schedule's plan. One that has no scope wakes or hands over all that it has claimed.

    `night` is what the schedule's status records of the current night. With `only`, the plan is for
    that one namespace, and leaves out the targets that serve several, such as GitOps objects.
    """
    ctx = PlanContext(key, coverage, night, now)
    for namespace in [only] if only else sorted(_namespaces(ctx)):
        _decide_in(ctx, namespace)
    if not only:
        for target_type in ctx.inventory.target_types:
            ctx.plan.steps += target_type.decide_across_namespaces(ctx)
    add_dependency_barriers(ctx)
    add_cache_barriers(ctx)
    return ctx.plan


def _namespaces(ctx: PlanContext) -> set[str]:
    """Return the namespaces that the schedule covers, and those in which it has left marks."""
    if ctx.key.namespace:
        return {ctx.key.namespace}
    claimed = ctx.inventory.claimed_by(ctx.key)
    marked = {obj.namespace for obj in claimed if not obj.serves_other_namespaces}
    return marked | ctx.scope.namespaces if ctx.scope else marked


def _decide_in(ctx: PlanContext, namespace: str) -> None:
    if ctx.is_left_alone(namespace):
        ctx.plan.left_alone.add(namespace)
    elif ctx.period_in(namespace):
        (ctx.plan.down if ctx.night_in(namespace) else ctx.plan.up).add(namespace)
    steps: dict[str, Step] = {}
    for target_type in ctx.inventory.target_types:
        target_type.decide_in(ctx, namespace, steps)
    ctx.plan.steps += steps.values()
