"""This module makes a namespace start after its dependencies, and sleep after its dependants."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from itertools import islice

from ebbtide.reconcilers.framework.api.conditions import find_condition
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.schedules.api.status import DEPENDENCY_NOT_READY
from ebbtide.reconcilers.schedules.planning.context import PlanContext
from ebbtide.reconcilers.schedules.planning.coverage import Scope
from ebbtide.reconcilers.schedules.planning.plan import Topic
from ebbtide.reconcilers.schedules.planning.pods import CLOSE_POLL, IDLE_POLL, OPEN_POLL
from ebbtide.reconcilers.schedules.planning.stages import Barrier, Phase, Stage
from ebbtide.watchers.resources import Key

#: A namespace names at most this many of the dependants that it waits for.
MOST_NAMED = 3


def add_dependency_barriers(ctx: PlanContext) -> None:
    """Add barriers to the plan for the namespaces that must wait for other namespaces."""
    if (scope := ctx.scope) is None:
        return
    plan, dependencies = ctx.plan, scope.dependencies
    if dependants := sorted(name for name in plan.up if dependencies.required_by(name)):
        _await_dependencies(ctx, scope, dependants)
    if needed := {name for name in plan.down if dependencies.dependants_of(name)}:
        for namespace in needed.intersection(plan.namespaces_with_steps(is_waking=False)):
            for dependant, what in islice(_users(ctx, scope, namespace), MOST_NAMED):
                regarding = ctx.inventory.namespaces.get(Key("", dependant))
                stage = Stage(Phase.AWAIT_DEPENDANTS)
                plan.barriers.append(Barrier(namespace, stage, what, regarding))


def _await_dependencies(ctx: PlanContext, scope: Scope, namespaces: list[str]) -> None:
    """Keep these namespaces from waking until their dependencies are Ready, or time is up."""
    plan, recorded = ctx.plan, _recorded_start(ctx)
    waking = set(plan.namespaces_with_steps(is_waking=True))
    why_not_ready = cache(scope.dependencies.why_not_ready)
    for namespace in namespaces:
        for name in filter(why_not_ready, scope.dependencies.starts_after(namespace)):
            # The message leaves out the details, or a thousand schedules would rewrite their status
            # for each Pod that starts.
            what = f"The dependency {name} is not Ready"
            regarding = ctx.inventory.namespaces.get(Key("", name))
            plan.add_notice(Topic.DEPENDENCY, namespace, what, regarding)
            if namespace not in waking and recorded is None:
                continue  # A dependency that fails later in the day holds nothing up.
            due = scope.timetable_in(namespace, ctx.now).since(ctx.now)
            if not ctx.is_within(max(recorded or ctx.now, due), ctx.options.wake_timeout):
                text = f"{name} is not Ready ({why_not_ready(name)})"
                plan.add_notice(Topic.DEPENDENCY_OVERDUE, namespace, text, regarding)
            elif namespace in waking:
                stage = Stage(Phase.AWAIT_DEPENDENCIES)
                plan.barriers.append(Barrier(namespace, stage, what, regarding))


def _recorded_start(ctx: PlanContext) -> datetime | None:
    """Return since when the schedule has been waiting. A condition keeps that across a restart."""
    schedule = ctx.inventory.schedule(ctx.key)
    condition = schedule and find_condition(schedule.status.conditions, DEPENDENCY_NOT_READY)
    return condition.last_transition_time if condition else None


def _users(ctx: PlanContext, scope: Scope, namespace: str) -> Iterator[tuple[str, str]]:
    """Yield each dependant that may still have Pods, with a sentence that says so.

    Pods are listed only once the caches show no running workload. So each dependant costs about one
    list, however long the others take.
    """
    dependants, is_any_running = scope.dependencies.sleeps_after(namespace), False
    for name in dependants:
        if workload := _running_workload(ctx, name):
            is_any_running = True
            yield name, f"The dependant {name} still runs {workload}"
    if not is_any_running:
        # This is a list, so that all the Pods are asked for even if the caller reads only a few.
        yield from [(name, what) for name in dependants if (what := _remaining_pods(ctx, name))]


def _ignores_pods(ctx: PlanContext, dependant: str) -> bool:
    return all(each.rules.options.ignores_pods for each in ctx.coverage.scopes_in(dependant))


def _running_workload(ctx: PlanContext, dependant: str) -> str:
    running = (each for each in ctx.inventory.all_targets_in(dependant) if each.is_running)
    if _ignores_pods(ctx, dependant):
        scopes = ctx.coverage.scopes_in(dependant)
        running = (w for w in running if w.is_yet_to_sleep and any(map(w.is_covered_by, scopes)))
    return str(next(running, ""))


def _remaining_pods(ctx: PlanContext, dependant: str) -> str:
    """Return a sentence if a dependant may have Pods, and ask for as fresh a list as is needed."""
    if (summary := ctx.inventory.pods.get(dependant)) is None:
        ctx.plan.needs_pods(dependant, CLOSE_POLL)
        return f"The Pods of the dependant {dependant} have yet to be looked at"
    stuck = summary.stuck(ctx.now)
    ending = [name for name, _ in summary.ending if name not in stuck]
    lasting, error = [*summary.running, *stuck], summary.error
    if _ignores_pods(ctx, dependant):
        lasting, error = [], "" if summary.is_forbidden else error
    age = CLOSE_POLL if ending or error else OPEN_POLL if lasting else IDLE_POLL
    ctx.plan.needs_pods(dependant, age)
    if error:
        return f"The Pods of the dependant {dependant} cannot be listed: {error}"
    pods = listing([*lasting, *ending], limit=MOST_NAMED, separator=", ")
    return f"The dependant {dependant} still has Pods: {pods}" if pods else ""
