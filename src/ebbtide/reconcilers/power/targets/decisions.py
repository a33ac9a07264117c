"""This module decides the next step for each resource of a sleep target. It does no I/O.

    no entry ──> Stopping ──> Asleep ──> Starting ──> Started ──> no entry
                    ├──> Refused   the cloud would not stop it
                    └──> GaveUp    stopping it has no effect, or keeps being undone

An entry is written before the first call. It is removed once the resource is ready again, or once
somebody else has stopped a resource that Ebbtide had left running.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum, auto

from ebbtide.reconcilers.framework.reconcile.retries import RetryState
from ebbtide.reconcilers.power.drivers.base import NO_CAPACITY, REFUSED, UNAVAILABLE, Power, Remark
from ebbtide.reconcilers.power.requests import MOST_UNDONE
from ebbtide.reconcilers.power.stages import CloudStage, sequence
from ebbtide.reconcilers.power.targets.models import ResourceState
from ebbtide.reconcilers.power.targets.observation import Observed
from ebbtide.reconcilers.power.targets.records import SavedResource
from ebbtide.reconcilers.power.targets.selection import Goal
from ebbtide.reconcilers.power.windows import RecurringWindow
from ebbtide.watchers.backoff import Backoff

#: Ebbtide gives up for the night once this many stops in a row have had no effect.
MOST_STOPS = 5
#: An error that may be transient delays the next stage until this many tries have failed.
PATIENT_TRIES = 3
#: A start this close to the time that the cloud has announced is the cloud's own.
RESTART_MARGIN = timedelta(hours=1)
#: The start of a resource counts as failed if it has run for this long and is still not ready.
LONGEST_BOOT = timedelta(minutes=15)
#: A start also counts as failed if the resource is still changing state this long after the call.
LONGEST_CHANGE = timedelta(hours=1)

_HALTED = ("Refused", "GaveUp")
_DOWN = (Power.OFF, Power.STOPPING)
_FAULTS = (NO_CAPACITY, REFUSED)
_MAINTENANCE = Remark("Maintenance", "It runs until its maintenance window has closed.")


class Call(Enum):
    STOP = auto()
    START = auto()


@dataclass(frozen=True, kw_only=True)
class Decision:
    """A Decision says what to record, what to ask of the cloud, and what to report."""

    seen: Observed
    #: The record is to have this entry for the resource, or none.
    saved: SavedResource | None
    call: Call | None = None
    state: ResourceState
    remark: Remark | None = None
    #: The resource has yet to reach its goal.
    is_pending: bool = False
    #: The remark is about a failure, so no other stage waits for the resource.
    is_failing: bool = False


@dataclass(frozen=True)
class Decider:
    """A Decider decides at one instant. Its waits are multiples of the poll period."""

    now: datetime
    poll_period: float

    def decide(self, seen: Observed) -> Decision:
        if seen.goal is Goal.SLEEP and seen.resource.power is Power.ON and _is_unchecked(seen):
            return Decision(
                seen=seen, saved=seen.saved, state="Awake", remark=seen.refusal, is_pending=True
            )
        if seen.saved is None:
            return self._unrecorded(seen)
        saved = _changed(seen.saved, id=seen.resource.id)
        if seen.goal is Goal.HOLD:
            return Decision(seen=seen, saved=saved, state=_state_of(seen.resource.power))
        if seen.goal is not Goal.SLEEP:
            return self._wake(seen, saved)
        if saved.state in _HALTED:
            return self._halted(seen, saved)
        return self._sleep(seen, saved)

    # At night

    def _unrecorded(self, seen: Observed) -> Decision:
        resource = seen.resource
        if refusal := _why_skipped(seen):
            return Decision(seen=seen, saved=None, state="Skipped", remark=refusal)
        if seen.goal is not Goal.SLEEP:
            remark = _MAINTENANCE if seen.goal is Goal.MAINTAIN else None
            return Decision(seen=seen, saved=None, state="Awake", remark=remark)
        if resource.power is not Power.ON:
            return _busy(seen, None, "Awake")
        saved = SavedResource(
            type=resource.type,
            id=resource.id,
            uid=resource.uid,
            stage=seen.stage,
            size=dict(resource.size),
            instance_types=dict(resource.instance_types) or None,
            nodes=len(seen.nodes),
            tried_at=self.now,
        )
        return Decision(seen=seen, saved=saved, call=Call.STOP, state="Stopping", is_pending=True)

    def _sleep(self, seen: Observed, saved: SavedResource) -> Decision:
        resource = seen.resource
        match resource.power:
            case Power.OFF:
                saved = _entering(saved, "Asleep", restarts_at=resource.restarts_at)
                return Decision(seen=seen, saved=saved, state="Asleep")
            case Power.BROKEN:
                return Decision(seen=seen, saved=saved, state="Skipped", remark=_unhealthy(seen))
            case Power.STOPPING:
                is_awaited = seen.driver.is_stop_awaited
                return Decision(seen=seen, saved=saved, state="Stopping", is_pending=is_awaited)
            case Power.STARTING | Power.BUSY:
                return _busy(seen, saved, "Stopping" if saved.state == "Stopping" else "Awake")
        if seen.refusal:  # A Pod may have arrived since the entry was written.
            return replace(self._wake(seen, saved), state="Skipped", remark=seen.refusal)
        if saved.state == "Stopping":
            return self._stop_again(seen, saved)
        if saved.state == "Started" and not self._may_lag(saved):
            # It has had its size back, so its present size is the one that its owners want.
            return self._unrecorded(replace(seen, saved=None))
        return self._running_again(seen, saved)

    def _running_again(self, seen: Observed, saved: SavedResource) -> Decision:
        """Decide about a resource that has slept or was being woken, and is on."""
        restart = saved.restarts_at
        is_clouds_own = restart is not None and self.now >= restart - RESTART_MARGIN
        window = RecurringWindow.parse(seen.resource.maintenance_window)
        if is_clouds_own and window and window.is_open(self.now):
            return Decision(seen=seen, saved=saved, state="Awake", remark=_MAINTENANCE)
        undone = saved.undone + (saved.state == "Asleep" and not is_clouds_own)
        saved = _entering(saved, "Stopping", undone=undone, restarts_at=None, tried_at=self.now)
        if undone >= MOST_UNDONE:
            message = (
                f"Something has started it {undone} times tonight, so Ebbtide has stopped trying. "
                "To keep it up on purpose, use a SleepOverride."
            )
            return self._halted(seen, _giving_up(saved, Remark("SleepUndone", message)))
        return self._stop_again(seen, saved)

    def _stop_again(self, seen: Observed, saved: SavedResource) -> Decision:
        failure = _last_failure(saved)
        if not self._is_due(saved):
            return _trying(seen, saved, None, "Stopping", failure)
        if saved.tries >= MOST_STOPS and saved.reason != UNAVAILABLE:
            no_effect = Remark("SleepUndone", f"It still runs after {saved.tries} stops.")
            return self._halted(seen, _giving_up(saved, failure or no_effect))
        saved = _changed(saved, size=seen.driver.daytime_size(seen.resource, saved.size))
        return _trying(seen, saved, Call.STOP, "Stopping", failure)

    def _halted(self, seen: Observed, saved: SavedResource) -> Decision:
        """Leave a resource running until morning, and undo what a half-made stop has changed."""
        power = seen.resource.power
        if power in _DOWN and saved.state == "Refused":
            return self._unrecorded(replace(seen, saved=None))
        if power is Power.OFF:
            return Decision(seen=seen, saved=saved, state="Asleep")
        must_undo = power is Power.ON and _is_resized(seen, saved)
        return Decision(
            seen=seen,
            saved=saved,
            call=Call.START if must_undo and self._is_due(saved) else None,
            state="Skipped",
            remark=_last_failure(saved),
            is_pending=must_undo,
            is_failing=True,
        )

    # In the morning

    def _wake(self, seen: Observed, saved: SavedResource) -> Decision:
        resource = seen.resource
        power = resource.power
        if power in _DOWN and saved.state == "Refused":
            return self._unrecorded(replace(seen, saved=None))
        if power in _DOWN and saved.state == "Started":
            return self._down_again(seen, saved)
        if power is Power.BROKEN:
            return _trying(seen, saved, None, "Starting", _unhealthy(seen), is_fault=True)
        # A group that is still shrinking can be turned round. A machine has to stop first.
        is_resized = saved.state != "Started" and _is_resized(seen, saved)
        if power is Power.OFF or (power in (Power.ON, Power.STOPPING) and is_resized):
            return self._start(seen, saved)
        if power is not Power.ON:
            return self._changing(seen, saved)
        if saved.state == "Stopping" and self._may_lag(saved):
            return _busy(seen, saved, "Starting")
        if seen.not_ready:
            # With `Stopping`, Ebbtide's own stop may yet land, and must not pass for a person's.
            if saved.state not in ("Stopping", "Started"):
                saved = _entering(saved, "Started", tried_at=self.now)
            is_late = self._has_lasted(saved, LONGEST_BOOT)
            return _trying(seen, saved, None, "Starting", seen.not_ready, is_fault=is_late)
        remark = _MAINTENANCE if seen.goal is Goal.MAINTAIN else None
        return Decision(seen=seen, saved=None, state="Awake", remark=remark)

    def _down_again(self, seen: Observed, saved: SavedResource) -> Decision:
        """Decide about a resource that was started, and went down before it became ready."""
        resource = seen.resource
        if resource.has_crashed or self._may_lag(saved):
            failure = resource.why_off._asdict() if resource.why_off else {}
            return self._wake(seen, _entering(saved, "Starting", tried_at=self.now, **failure))
        if resource.power is Power.STOPPING:  # The cloud may say who stopped it only afterwards.
            return _busy(seen, saved, "Starting")
        return self._unrecorded(replace(seen, saved=None))

    def _changing(self, seen: Observed, saved: SavedResource) -> Decision:
        """Wait for a resource that is between two states, and report it if that takes too long."""
        if saved.state == "Asleep":
            saved = _entering(saved, "Starting", tried_at=self.now)
        # In the other states, the last call may be from the evening and unrelated to this change.
        is_timed = saved.state in ("Starting", "Started") or seen.resource.power is Power.STOPPING
        is_late = is_timed and self._has_lasted(saved, LONGEST_CHANGE)
        return replace(_busy(seen, saved, "Starting"), is_failing=is_late)

    def _start(self, seen: Observed, saved: SavedResource) -> Decision:
        if saved.state != "Starting":
            saved = _entering(saved, "Starting", tried_at=self.now)
        if not self._is_due(saved):
            return _trying(seen, saved, None, "Starting", _last_failure(saved))
        if saved.tries and not saved.reason:  # The cloud accepted the last start.
            text = f"The cloud accepted the start, but still reports it as {seen.resource.state}."
            no_effect = Remark("NoEffect", text)
            saved = _changed(saved, **(seen.resource.why_off or no_effect)._asdict())
        return _trying(seen, saved, Call.START, "Starting", _last_failure(saved))

    def _may_lag(self, saved: SavedResource) -> bool:
        """Return whether the last step is so recent that the cloud's lists may not show it yet."""
        if saved.tried_at is None:
            return False
        return abs((self.now - saved.tried_at).total_seconds()) < 10 * self.poll_period

    def _has_lasted(self, saved: SavedResource, limit: timedelta) -> bool:
        return saved.tried_at is not None and self.now - saved.tried_at >= limit

    def _is_due(self, saved: SavedResource) -> bool:
        backoff = Backoff(2 * self.poll_period, 20 * self.poll_period)
        wait = RetryState("", saved.tries, saved.tried_at).seconds_left(backoff, self.now)
        # A longer wait than any backoff means that the clock has been put back.
        return not 0 < wait <= backoff.limit


def after_call(decision: Decision, failure: Remark | None, now: datetime) -> Decision:
    """Return a decision as it stands once its call has been made."""
    seen, saved = decision.seen, decision.saved
    assert saved is not None
    is_first = not (saved.tries or saved.undone)
    saved = _changed(saved, tries=saved.tries + 1, tried_at=now)
    if saved.state in _HALTED:
        return replace(decision, saved=saved)
    if failure and decision.call is Call.STOP and failure.reason == REFUSED:
        saved = _entering(saved, "Refused" if is_first else "GaveUp", **failure._asdict())
        # A stop of several calls may be half made, so the resource is looked at once more.
        return replace(decision, saved=saved, state="Skipped", remark=failure, is_failing=True)
    if failure:
        saved = _changed(saved, **failure._asdict())
    elif decision.call is Call.STOP:
        saved = _changed(saved, reason="", message="")
    # A start's failure stays until the resource is seen starting, as it may be undone again.
    return _trying(seen, saved, decision.call, decision.state, _last_failure(saved))


def retried(saved: SavedResource) -> SavedResource:
    """Return an entry that is due at once, because somebody has asked for a retry."""
    if saved.state in _HALTED:
        return _entering(saved, "Stopping", undone=0)
    return _changed(saved, tries=0)


def in_order(decisions: Sequence[Decision], unknown: Collection[CloudStage]) -> list[Decision]:
    """Hold back each call whose stage has to wait. Nothing is known about the `unknown` stages."""
    result = list(decisions)
    for call, goals in (Call.STOP, [Goal.SLEEP]), (Call.START, [Goal.WAKE, Goal.RELEASE]):
        busy = {
            each.seen.stage
            for each in decisions
            if each.seen.goal in goals and each.is_pending and not each.is_failing
        }
        earlier: set[CloudStage] = set()
        for stages in sequence(is_waking=call is Call.START):
            if awaited := earlier & {*busy, *unknown}:
                result = [
                    _waiting(each, min(awaited))
                    if each.call is call and each.seen.goal in goals and each.seen.stage in stages
                    else each
                    for each in result
                ]
            earlier |= stages
    return result


def postponed(decision: Decision) -> Decision:
    """Return a decision whose call is not made yet, so that its entry does not change either."""
    seen = decision.seen
    state = _state_of(seen.resource.power)
    return replace(decision, saved=seen.saved, call=None, state=state)


def _waiting(decision: Decision, stage: CloudStage) -> Decision:
    remark = Remark("Waiting", f"It waits for the stage {stage}.")
    return replace(postponed(decision), remark=remark, is_failing=False)


def _is_unchecked(seen: Observed) -> bool:
    """Return whether a check that a stop needs has failed, and may succeed on the next try."""
    return seen.refusal is not None and seen.refusal.reason == UNAVAILABLE


def _why_skipped(seen: Observed) -> Remark | None:
    if seen.resource.power in _DOWN:
        stopped = Remark("AlreadyStopped", "It was already stopped, so Ebbtide will not start it.")
        return seen.resource.refusal or stopped
    return seen.refusal or (_unhealthy(seen) if seen.resource.power is Power.BROKEN else None)


def _trying(
    seen: Observed,
    saved: SavedResource,
    call: Call | None,
    state: ResourceState,
    remark: Remark | None,
    *,
    is_fault: bool | None = None,
) -> Decision:
    """Return the decision for a resource that is on its way.

    A remark is a failure if it names a lasting fault, or else as `is_fault` says. By default it is
    one after a few tries.
    """
    if is_fault is None:
        is_fault = saved.tries >= PATIENT_TRIES
    return Decision(
        seen=seen,
        saved=saved,
        call=call,
        state=state,
        remark=remark,
        is_pending=True,
        is_failing=remark is not None and (remark.reason in _FAULTS or is_fault),
    )


def _busy(seen: Observed, saved: SavedResource | None, state: ResourceState) -> Decision:
    remark = Remark("Busy", f"It is {seen.resource.state}.")
    return Decision(seen=seen, saved=saved, state=state, remark=remark, is_pending=True)


def _unhealthy(seen: Observed) -> Remark:
    return Remark("Unhealthy", f"The cloud reports it as {seen.resource.state}.")


def _state_of(power: Power) -> ResourceState:
    states: dict[Power, ResourceState] = {
        Power.OFF: "Asleep",
        Power.STOPPING: "Stopping",
        Power.STARTING: "Starting",
    }
    return states.get(power, "Awake")


def _is_resized(seen: Observed, saved: SavedResource) -> bool:
    """Return whether a part of the resource's size is still as a stop has left it."""
    return seen.driver.daytime_size(seen.resource, saved.size) != seen.resource.size


def _last_failure(saved: SavedResource) -> Remark | None:
    return Remark(saved.reason, saved.message) if saved.reason else None


def _changed(saved: SavedResource, **fields: object) -> SavedResource:
    return saved.model_copy(update=fields)


def _entering(saved: SavedResource, state: str, **fields: object) -> SavedResource:
    """Return an entry in another state, in which nothing has been tried yet."""
    return _changed(saved, **{"state": state, "tries": 0, "reason": "", "message": ""} | fields)


def _giving_up(saved: SavedResource, why: Remark) -> SavedResource:
    return _entering(saved, "GaveUp", **why._asdict())
