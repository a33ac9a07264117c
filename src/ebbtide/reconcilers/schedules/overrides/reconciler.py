"""Tells a team what has come of its SleepOverride. It may have no right to read the schedule."""

from ebbtide.reconcilers.core.conditions import HOLDING_OFF
from ebbtide.reconcilers.core.contract import Context, Requeue
from ebbtide.reconcilers.core.times import format_time
from ebbtide.reconcilers.core.verdicts import Blocked, Waiting
from ebbtide.reconcilers.core.visit import Visit
from ebbtide.reconcilers.core.wording import listing
from ebbtide.reconcilers.schedules.caches import Caches
from ebbtide.reconcilers.schedules.coverage import Scope
from ebbtide.reconcilers.schedules.decide import decide
from ebbtide.reconcilers.schedules.overrides.models import Override, OverrideStatus
from ebbtide.reconcilers.schedules.plan import Topic
from ebbtide.reconcilers.schedules.progress import Progress
from ebbtide.reconcilers.schedules.timetable import State, window_at
from ebbtide.watchers.resources import Key

#: A pass reads only the caches.
POLL_SECONDS = 1.0
RESYNC_SECONDS = 60.0


class OverrideReconciler:
    def __init__(self, context: Context, caches: Caches) -> None:
        self._context = context
        self._caches = caches
        self._coverage = caches.coverage

    async def reconcile(self, key: Key) -> Requeue | None:
        if (override := self._caches.overrides.store.get(key)) is None:
            return None
        visit = Visit(self._context, self._caches.overrides, override, override.status)
        requeue = await visit.run(lambda: self._judge(visit))
        windows = self._coverage.overrides_in(key.namespace)
        edges = [edge for w in windows for edge in (w.start, w.end) if edge > visit.now]
        return Requeue(after=requeue.after if requeue else None, at=min(edges, default=None))

    async def _judge(self, visit: Visit[Override, OverrideStatus]) -> str:
        override, now = visit.obj, visit.now
        window = override.window(self._coverage.longest_override)
        if window is None or override.spec is None:
            raise Blocked("InvalidSpec", override.problem or "It is being deleted.")
        namespace, end = override.key.namespace, format_time(window.end)
        visit.note(until=window.end)
        if window.end <= now:
            visit.note(phase="Expired")
            return f"It ended at {end}, and can be deleted."

        winner = window_at(self._coverage.overrides_in(namespace), now)
        phase = "Pending" if now < window.start else "Active" if winner == window else "Superseded"
        visit.note(phase=phase)
        visit.look_again(RESYNC_SECONDS)
        if lease := self._caches.lightsout.live_lease():
            message = self._caches.lightsout.explain(lease)
            raise Blocked(HOLDING_OFF, message, after=lease.remaining())
        scopes = self._scopes(namespace)
        if window.end < override.spec.until:
            end += ", which is the longest that the administrator allows"
        if now < window.start:
            return f"It begins at {format_time(window.start)} and ends at {end}."
        if winner and winner != window:
            return f"The SleepOverride {winner.name} began later, and wins while it lasts."

        is_up = window.state is State.UP
        plans = [
            decide(each.claim.key, self._coverage, None, now, only=namespace) for each in scopes
        ]
        progress = [Progress(plan, self._coverage.inventory, now) for plan in plans]
        kept = [text for plan in plans for text in plan.said(Topic.KEPT_AWAKE)]
        if waiting := [
            t for each in progress for t in each.waiting.get(namespace, ()) if t not in kept
        ]:
            reason = "Waking" if is_up else "GoingToSleep"
            raise Waiting(reason, f"{listing(waiting)}.", after=POLL_SECONDS)
        if kept:  # That may well last all night.
            return f"The workloads are asleep until {end}, but {listing(kept)}."
        return f"The namespace is {'awake' if is_up else 'asleep'} until {end}."

    def _scopes(self, namespace: str) -> list[Scope]:
        if not (scopes := self._coverage.scopes_in(namespace)):
            raise Blocked("NoSchedule", "No valid schedule covers this namespace.")
        if not (acting := [scope for scope in scopes if scope.is_acting]):
            message = f"The schedule {scopes[0].claim.key} is suspended or paused."
            raise Blocked("ScheduleSuspended", message)
        return acting
