"""This module turns a plan into a sleep target's status, conditions and Events."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.formats.wording import counted, listing
from ebbtide.reconcilers.framework.reconcile.context import ReconcileContext
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled, Transient
from ebbtide.reconcilers.power.annotation import echo_power
from ebbtide.reconcilers.power.drivers.base import NO_CAPACITY, REFUSED, Remark
from ebbtide.reconcilers.power.machines import machine
from ebbtide.reconcilers.power.names import ASLEEP, START_FAILED
from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.reconcilers.power.targets.decisions import Call, Decision
from ebbtide.reconcilers.power.targets.execution import TargetPlan
from ebbtide.reconcilers.power.targets.models import MOST_RESOURCES, ResourceStatus, TargetObject
from ebbtide.reconcilers.power.targets.selection import Goal, Intent, warnings_of

TargetContext = ReconcileContext[TargetObject]

_WAKING = (Goal.WAKE, Goal.RELEASE)


def resource_status(decision: Decision, intent: Intent) -> ResourceStatus:
    resource, saved = decision.seen.resource, decision.saved
    is_skipped = decision.state == "Skipped"
    sleeps_through = not (is_skipped or intent.maintenance_window(resource))
    return ResourceStatus(
        type=resource.type,
        id=resource.id,
        name=resource.name,
        stage=decision.seen.stage,
        state=decision.state,
        cloud_state=resource.state,
        saved_size=saved.size if saved else {},
        machines={} if is_skipped else _machines(decision),
        warnings=[] if is_skipped else warnings_of(resource),
        restarts_at=saved.restarts_at if saved else None,
        maintenance_window=resource.maintenance_window if sleeps_through else "",
        backup_window="" if is_skipped else resource.backup_window,
        **decision.remark._asdict() if decision.remark else {},
    )


def _unit(decision: Decision) -> str:
    return "node" if decision.seen.stage is CloudStage.NODES else decision.seen.driver.unit


def _machines(decision: Decision) -> dict[str, int]:
    """Count a resource's machines. A group that is asleep has none, so its record comes first."""
    resource, saved = decision.seen.resource, decision.saved
    types = (saved and saved.instance_types) or resource.instance_types
    if not any(types.values()):
        types = {"": (saved or resource).size.get("desired", 1)}
    return {machine(_unit(decision), name): number for name, number in types.items() if number}


def reported(plan: TargetPlan) -> list[Decision]:
    """Return the plan's decisions, without those about resources that the target has let go of."""
    return [
        each
        for each in plan.decisions
        if each.saved or each.seen.goal is not Goal.RELEASE or each.state == "Skipped"
    ]


def resource_statuses(
    plan: TargetPlan, intent: Intent, earlier: Iterable[ResourceStatus]
) -> list[ResourceStatus]:
    """Return the list for the status. What could not be read keeps its `earlier` item."""
    unlisted, unseen = plan.observation.unlisted, plan.unseen
    kept = [each for each in earlier if each.type in unlisted or f"{each.type}/{each.id}" in unseen]
    current = [resource_status(each, intent) for each in reported(plan)]
    return sorted([*kept, *current], key=lambda each: (each.type, each.id))


def failed_starts(plan: TargetPlan) -> list[Decision]:
    return [each for each in plan.decisions if each.is_failing and each.state == "Starting"]


def reason_of(failures: Sequence[Decision]) -> str:
    """Return one reason for several failures, which is a lack of capacity if any has that."""
    reasons = [each.remark.reason for each in failures if each.remark]
    return NO_CAPACITY if NO_CAPACITY in reasons else reasons[0]


def describe(decisions: Sequence[Decision]) -> str:
    """Name the first few resources, each with its remark."""

    def one(decision: Decision) -> str:
        remark = decision.remark or Remark("", f"It is {decision.state.lower()}")
        return f"{decision.seen.resource} ({remark.message.rstrip('.')})"

    return listing([one(each) for each in decisions], limit=3)


def report(ctx: TargetContext, intent: Intent, plan: TargetPlan) -> str:
    """Fill in the status, and defer any error. Return the message of the condition Ready."""
    status = ctx.status
    status.resources = resource_statuses(plan, intent, status.resources)
    states = Counter(each.state for each in status.resources)
    status.matched, status.asleep, status.skipped = (
        states.total(),
        states["Asleep"],
        states["Skipped"],
    )
    if not plan.unseen:
        status.savings = _savings(plan)
    _report_power(ctx, intent, plan)
    _report_failures(ctx, plan)
    _report_unread(ctx, intent, plan)
    _record_events(ctx, plan)
    skipped = [each for each in plan.decisions if each.state == "Skipped"]
    message = f"It has {counted(states.total(), 'resource')}."
    if not status.resources:
        message = f"No resource matches. A resource opts in with the tag {status.opt_in_tag}."
    if intent.selector and (unmatched := intent.selector.unmatched_ids(plan.observation.listed)):
        message += f" {unmatched}"
    return f"{message} Skipped: {describe(skipped)}." if skipped else message


def _savings(plan: TargetPlan) -> dict[str, int]:
    units = Counter[str]()
    for each in plan.decisions:
        if each.saved and each.state == "Asleep":
            units[_unit(each)] += each.saved.size.get("desired", 1)
    return dict(units)


def _report_power(ctx: TargetContext, intent: Intent, plan: TargetPlan) -> None:
    """Set the condition Asleep, and echo the annotation once the resources have followed it."""
    goals = [Goal.SLEEP] if intent.is_night else _WAKING
    pending = [each for each in plan.decisions if each.is_pending and each.seen.goal in goals]
    pending = [each for each in pending if each.state != "Skipped"]
    # A request for some stages is answered despite a failure, so that the next stage can start.
    if intent.only:
        pending = [each for each in pending if not each.is_failing]
    unknown = plan.unknown_stages & intent.only if intent.only else plan.unknown_stages
    is_unable = intent.is_night and intent.selector is None
    if not (pending or unknown or is_unable):
        echo_power(ctx)
    count = ctx.status.asleep
    asleep = f"It has {counted(count, 'resource')} asleep." if count else "No resource is asleep."
    if pending or unknown or intent.only:
        pending.sort(key=lambda each: each.remark is not None and each.remark.reason == "Waiting")
        message = asleep
        if pending:
            message = f"Waiting for {describe(pending)}."
        elif plan.unseen:
            message = f"Cannot read the state of {listing(sorted(plan.unseen))}."
        reason = "FallingAsleep" if intent.is_night else "Waking"
        ctx.set_condition(ConditionUpdate(ASLEEP, False, reason, message))
    elif intent.is_night and not is_unable:
        ctx.set_condition(ConditionUpdate(ASLEEP, True, "Asleep", asleep))
    else:
        ctx.set_condition(ConditionUpdate(ASLEEP, False, "Awake", "No resource is asleep."))


def _report_failures(ctx: TargetContext, plan: TargetPlan) -> None:
    ctx.remove_condition(START_FAILED)
    if failures := failed_starts(plan):
        reason, message = reason_of(failures), f"Cannot start {describe(failures)}."
        ctx.set_condition(ConditionUpdate(START_FAILED, True, reason, message))
        outcome = Stalled if reason in (REFUSED, "Unhealthy") else Progressing
        ctx.defer_error(outcome(reason, message))
    if stops := [each for each in plan.decisions if each.is_failing and each.state == "Stopping"]:
        ctx.defer_error(Progressing("StopFailed", f"Cannot stop {describe(stops)}."))
    if matched := plan.observation.too_many:
        message = (
            f"It matches {matched} resources, and the limit is {MOST_RESOURCES}, so it stops no "
            "more of them. Share them out among several targets."
        )
        ctx.defer_error(Stalled("TooManyResources", message))


def _report_unread(ctx: TargetContext, intent: Intent, plan: TargetPlan) -> None:
    """Defer an error for each type and each resource that could not be read."""
    errors = {f"Cannot list the type {t}": e for t, e in plan.observation.unlisted.items()}
    errors |= {f"Cannot read {key}": e for key, e in sorted(plan.observation.unreadable.items())}
    is_changing = any(e.is_pending for e in plan.decisions) or (plan.unseen and not intent.is_night)
    for prefix, error in errors.items():
        outcome = ctx.outcome_of(error, prefix)
        # A transient error leaves Ready true. Progressing makes the status show unfinished work.
        if is_changing and isinstance(outcome, Transient):
            outcome = Progressing(outcome.reason, outcome.message)
        ctx.defer_error(outcome)


def _record_events(ctx: TargetContext, plan: TargetPlan) -> None:
    first = [
        d for d in plan.decisions if d.call and d.saved and d.saved.tries == 1 and not d.remark
    ]
    for call, reason, verb in (Call.STOP, "Stopping", "stop"), (Call.START, "Starting", "start"):
        if names := [each.seen.resource for each in first if each.call is call]:
            ctx.record_event(reason, f"Asked the cloud to {verb} {listing(names, separator=', ')}.")
    if gone := sorted(each.key for each in plan.observation.gone):
        text = f"These resources no longer exist, so their entries were removed: {listing(gone)}."
        ctx.record_event("ResourceGone", text, warning=True)
    if halted := [d for d in plan.decisions if _is_halted_now(d)]:
        ctx.record_event("LeftRunning", f"Left running: {describe(halted)}.", warning=True)


def _is_halted_now(decision: Decision) -> bool:
    before, after = decision.seen.saved, decision.saved
    is_new = after is not None and (before is None or before.state != after.state)
    return is_new and decision.state == "Skipped" and decision.is_failing
