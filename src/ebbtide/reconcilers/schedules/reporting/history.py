"""This module works out a namespace's next SleepStatus from the last one and a new sighting."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Literal

from ebbtide.reconcilers.framework.formats.times import parse_duration
from ebbtide.reconcilers.schedules.api.overrides import Override
from ebbtide.reconcilers.schedules.api.rules import resource_of
from ebbtide.reconcilers.schedules.api.sleepstatus import (
    MOST_BLOCKERS,
    MOST_LATER_CHANGES,
    MOST_LISTED,
    MOST_TRANSITIONS,
    Blocker,
    Cause,
    Goal,
    NamespaceStatus,
    NextChange,
    NotifyStatus,
    PolicyReference,
    StageName,
    StageProgress,
    Transition,
)
from ebbtide.reconcilers.schedules.planning.stages import STAGE_NAMES, Phase
from ebbtide.reconcilers.schedules.reporting.observations import Observation, Sighting
from ebbtide.reconcilers.schedules.timetable.periods import Timetable
from ebbtide.reconcilers.schedules.timetable.wallclock import unless_never
from ebbtide.reconcilers.schedules.timetable.windows import DueState

LONGEST_MESSAGE = 400
WEEK = timedelta(days=7)


def advanced(
    old: NamespaceStatus, sighting: Sighting, override: Override | None
) -> NamespaceStatus:
    """Return the status after a sighting. `override` is the one that decides, if any does."""
    seen, now = sighting.observation, sighting.ended
    goal = seen.goal or old.goal or "Awake"
    policy = PolicyReference(kind=resource_of(seen.claim.key).kind, name=seen.claim.name)
    cause, is_turning = _cause(seen, override), goal != old.goal
    waiting_for = _blockers(seen, [] if is_turning else old.waiting_for, sighting.began)

    history = list(old.history)
    if history and history[0].end_time is None:
        is_over = is_turning or seen.is_settled
        still = set() if is_over else set(map(_identity, waiting_for))
        ended = [each for each in old.waiting_for if _identity(each) not in still]
        history[0] = _held_up(history[0], ended, now)
        if is_turning:
            history[0] = _ended(history[0], sighting.began, interrupted=True)
    # The first sighting of a namespace that was in its state already is no transition.
    is_queued = any(each.is_queued for each in seen.waits)
    if is_turning and (old.goal or sighting.has_acted or is_queued or _is_held(seen)):
        due = _due(old, sighting, goal)
        history.insert(
            0,
            Transition(
                state=goal, policy=policy, cause=cause, due_time=due, start_time=sighting.began
            ),
        )
    if history and history[0].end_time is None and seen.is_settled:
        history[0] = _ended(history[0], now)

    is_under_way = bool(history) and history[0].end_time is None
    opposite: Goal = "Asleep" if goal == "Awake" else "Awake"
    next_time = unless_never(seen.next_change)
    next_change = NextChange(state=opposite, time=next_time) if next_time else None
    later: Sequence[NextChange] = ()
    if next_change and seen.rules and seen.timetable:
        later = _changes_after(next_change, seen.timetable, seen.rules.options.wakes_by_hours)
    return NamespaceStatus(
        state=("Waking" if goal == "Awake" else "GoingToSleep") if is_under_way else goal,
        policy=policy,
        inactive_reason=seen.inactivity,
        # Suspending a schedule does not change why its namespace is as it is.
        cause=old.cause if seen.inactivity and old.cause and not is_turning else cause,
        next_change=next_change,
        later_changes=list(later),
        timezone=seen.rules.zone_name if seen.rules else "",
        depends_on=sorted(seen.depends_on)[:MOST_LISTED],
        notify=_notify(seen),
        stages=_stages(seen, seen.current if is_under_way else None),
        cloud_resources=seen.cloud_resources,
        waiting_for=waiting_for,
        warnings=[text[:LONGEST_MESSAGE] for text in seen.warnings],
        wake_on_request=old.wake_on_request if seen.on_demand else None,
        uncovered_services=old.uncovered_services if seen.on_demand else [],
        traffic=old.traffic if seen.on_demand else None,
        history=history[:MOST_TRANSITIONS],
    )


@lru_cache(maxsize=64)  # Most namespaces of one policy have the same timetable.
def _changes_after(
    first: NextChange, timetable: Timetable, wakes_by_hours: bool
) -> Sequence[NextChange]:
    """Return a week of changes. It is counted from the next change, so time alone alters none."""
    waking = timetable if wakes_by_hours else timetable.without_hours()
    found = [first]
    while len(found) <= MOST_LATER_CHANGES:
        if found[-1].state == "Awake":
            state: Goal = "Asleep"
            time = timetable.next_change_from(DueState.UP, found[-1].time)
        else:
            state, time = "Awake", waking.next_change_from(DueState.DOWN, found[-1].time)
        if not unless_never(time) or time - first.time > WEEK:
            break
        found.append(NextChange(state=state, time=time))
    return found[1:]


def _notify(seen: Observation) -> NotifyStatus | None:
    if not (seen.rules and (notify := seen.rules.options.notify)):
        return None
    return NotifyStatus(
        channel=notify.channel,
        before_seconds=int(parse_duration(notify.before).total_seconds()),
        late_after_seconds=int(parse_duration(notify.late_after).total_seconds()),
    )


def _is_held(seen: Observation) -> bool:
    """Return whether a namespace waits for more than its running workloads to become Ready."""
    return seen.current not in (None, Phase.START_WORKLOADS)


def _cause(seen: Observation, override: Override | None) -> Cause:
    if seen.window is None:
        return Cause(reason="Manual" if seen.is_manual else "Schedule")
    return Cause(
        reason=seen.window.reason.value,
        name=seen.window.name,
        user=override.user if override else "",
        note=override.spec.reason if override and override.spec else "",
    )


def _due(old: NamespaceStatus, sighting: Sighting, goal: Goal) -> datetime:
    """Return when a transition was due, which is earlier than its start if no operator ran then.

    A change that the last status did not foresee, such as one that an edit brings, is due at once.
    """
    planned = old.next_change
    if planned and planned.state == goal and planned.time <= sighting.began:
        return max(planned.time, sighting.observation.due)
    return sighting.began


def _identity(blocker: Blocker) -> tuple[str, str, str]:
    return blocker.stage, blocker.kind, blocker.name


def _blockers(seen: Observation, earlier: Sequence[Blocker], now: datetime) -> list[Blocker]:
    since = {_identity(each): each.since for each in earlier}
    found: dict[tuple[str, str, str], Blocker] = {}
    for text, phase, kind, name, _ in seen.waits:
        stage = STAGE_NAMES[phase]
        began = since.get((stage, kind, name), now)
        blocker = Blocker(
            stage=stage, kind=kind, name=name, message=text[:LONGEST_MESSAGE], since=began
        )
        found.setdefault(_identity(blocker), blocker)
    return list(found.values())


def _seconds(start: datetime, end: datetime) -> int:
    return max(0, round((end - start).total_seconds()))


def _held_up(transition: Transition, ended: Sequence[Blocker], now: datetime) -> Transition:
    timed = [
        each.model_copy(update={"duration_seconds": _seconds(each.since, now)}) for each in ended
    ]
    waits = sorted([*transition.held_up_by, *timed], key=lambda each: -(each.duration_seconds or 0))
    return transition.model_copy(update={"held_up_by": waits[:MOST_BLOCKERS]})


def _ended(transition: Transition, now: datetime, *, interrupted: bool = False) -> Transition:
    seconds = _seconds(transition.due_time, now)
    return transition.model_copy(
        update={"end_time": now, "duration_seconds": seconds, "interrupted": interrupted}
    )


def _stages(seen: Observation, current: Phase | None) -> list[StageProgress]:
    found: dict[StageName, Literal["Pending", "InProgress", "Done"]] = {}
    for phase in sorted(seen.phases | {current} if current else seen.phases):
        is_done = current is None or phase < current
        found[STAGE_NAMES[phase]] = (
            "Done" if is_done else "InProgress" if phase is current else "Pending"
        )
    return [StageProgress(name=name, state=state) for name, state in found.items()]
