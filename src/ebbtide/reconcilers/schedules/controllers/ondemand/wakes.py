"""This module answers the waker's requests, and puts idle namespaces to sleep.

It does so through two SleepOverrides in each namespace, and the schedules do the rest.
"""

import asyncio
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

import structlog

from ebbtide.reconcilers.framework.api.conditions import READY, ConditionUpdate, find_condition
from ebbtide.reconcilers.framework.api.metadata import DEFAULT_SHARD
from ebbtide.reconcilers.framework.api.status import write_status
from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.framework.runtime import handlers
from ebbtide.reconcilers.framework.runtime.controller import Channel, Controller, Requeue
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.api.overrides import (
    NO_END,
    ON_REQUEST,
    OVERRIDES,
    WHEN_IDLE,
    Override,
    OverrideStatus,
    Wake,
)
from ebbtide.reconcilers.schedules.api.sleepstatus import Refusal, WakeOnRequestStatus
from ebbtide.reconcilers.schedules.controllers.caches import ScheduleCaches
from ebbtide.reconcilers.schedules.controllers.sleepstatuses import SleepStatusReconciler
from ebbtide.reconcilers.schedules.execution.sweep import delete_slice, find_slices
from ebbtide.reconcilers.schedules.ondemand.activity import Activity
from ebbtide.reconcilers.schedules.ondemand.decisions import OnDemand
from ebbtide.reconcilers.schedules.ondemand.metrics import OnDemandMetrics
from ebbtide.reconcilers.schedules.ondemand.work import last_work
from ebbtide.reconcilers.schedules.planning.coverage import Scope
from ebbtide.reconcilers.schedules.settings import ScheduleSettings
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.errors import ApiError, Forbidden, NotFound
from ebbtide.watchers.informer import CacheState
from ebbtide.watchers.resources import Key

log = structlog.get_logger()

RETRY_SECONDS = 60.0
#: A namespace that the cluster's limit has turned away checks this often whether there is room.
FULL_POLL = 5.0

_REFUSALS: dict[Refusal, str] = {
    "Override": "a person's SleepOverride keeps the namespace asleep",
    "NightLimit": "the policy's wakeOnRequest.maxPerNight has been reached",
    "ClusterLimit": "the operator's --max-awake-on-request has been reached",
}


class OnDemandReconciler:
    """This reconciles the namespace that a key names. Without `activity`, nothing is ever idle."""

    def __init__(
        self,
        manager: ManagerContext,
        caches: ScheduleCaches,
        statuses: SleepStatusReconciler,
        settings: ScheduleSettings,
        activity: Activity | None,
    ) -> None:
        self._manager = manager
        self._caches = caches
        self._coverage = caches.coverage
        self._overrides = caches.overrides
        self._statuses = statuses
        self._activity = activity
        self._most_awake = settings.max_awake_on_request
        self._metrics = OnDemandMetrics(manager.registry, self._count_awake)
        self._channel = Channel()
        #: Requests are answered one at a time, so that two cannot both take the last place.
        self._admission = asyncio.Lock()
        #: This shard governs these namespaces, with `wakeOnRequest` or `sleepWhenIdle`.
        self._namespaces: set[str] = set()
        self._swept: set[str] = set()
        self._may_sweep = True
        statuses.subscribe(lambda namespace: self._channel.send(Key(namespace, "")))

    def controller(self) -> Controller:
        def map_override(override: Override) -> Iterator[Key]:
            if override.is_automatic or override.key.namespace in self._namespaces:
                yield Key(override.key.namespace, "")

        return Controller(
            name="schedules-ondemand",
            reconciler=self,
            needs=self._caches.informers,
            watches=[handlers.map_objects(self._overrides, map_override)],
            channels=[self._channel],
            workers=4,
            backoff=Backoff(0.05, 15),
        )

    def enqueue_all(self) -> None:
        for namespace in self._namespaces:
            self._channel.send(Key(namespace, ""))

    async def reconcile(self, key: Key) -> Requeue | None:
        namespace = key.namespace
        if (
            self._overrides.cache_state is not CacheState.FILLED
            or self._caches.inventory.may_be_incomplete()
            or self._caches.lightsout.live_lease()
        ):
            return Requeue(after=FULL_POLL)
        governor = self._coverage.governor(namespace)
        scope = self._coverage.scope(governor.id) if governor else None
        is_mine = (governor.shard if governor else DEFAULT_SHARD) == self._manager.shard
        if is_mine and scope and scope.is_acting and scope.rules.options.is_on_demand:
            self._namespaces.add(namespace)
            await self._delete_unused(namespace, scope)
            await self._sweep_slices(namespace)
            return await self._follow(scope, namespace)
        self._namespaces.discard(namespace)
        self._swept.discard(namespace)
        self._metrics.traffic.pop(namespace, None)
        if is_mine and governor and not (scope and scope.is_acting):
            return Requeue(after=RETRY_SECONDS)  # A suspended policy keeps its overrides.
        if is_mine:
            await self._delete_unused(namespace, scope)
        return None

    async def _delete_unused(self, namespace: str, scope: Scope | None) -> None:
        """Delete each of the two overrides unless the policy and the operator have its feature."""
        options = scope.rules.options if scope else None
        if not (options and options.wake_on_request and self._coverage.has_waker):
            await self._delete(Key(namespace, ON_REQUEST))
        if not (options and options.sleep_when_idle and self._activity):
            await self._delete(Key(namespace, WHEN_IDLE))

    async def _sweep_slices(self, namespace: str) -> None:
        """Delete, once, the slices that an earlier operator has added while it had a waker."""
        if self._coverage.has_waker or not self._may_sweep or namespace in self._swept:
            return
        try:
            for raw in await find_slices(self._manager.client, namespace):
                await delete_slice(self._manager.client, raw)
        except Forbidden:
            self._may_sweep = False  # The chart has taken away the right, and with it the slices.
        self._swept.add(namespace)

    async def _follow(self, scope: Scope, namespace: str) -> Requeue:
        state = self._state(scope, namespace)
        idle_at = await self._idle_at(state)
        if self._overrides.store.get(Key(namespace, ON_REQUEST)):
            async with self._admission:
                await self._answer(self._state(scope, namespace), idle_at)
        state = self._state(scope, namespace)
        await self._sleep_if_idle(state)
        refusal = self._report(state)
        edges = [*scope.overrides.windows_in(namespace).edges, state.next_noon]
        return Requeue(
            after=FULL_POLL if refusal == "ClusterLimit" else None,
            at=min(each for each in edges if each > state.now),
        )

    def _state(self, scope: Scope, namespace: str) -> OnDemand:
        request = self._overrides.store.get(Key(namespace, ON_REQUEST))
        wake = request.status.wake if request else None
        return OnDemand(scope=scope, namespace=namespace, now=self._manager.clock(), wake=wake)

    # Waking

    async def _answer(self, state: OnDemand, idle_at: datetime | None) -> None:
        """Allow or refuse a new request, and keep the status of the wake up to date."""
        request = self._overrides.store.get(Key(state.namespace, ON_REQUEST))
        if request is None or request.spec is None or request.is_paused or request.is_deleting:
            return
        wake, result = state.continued_wake(idle_at), _last_result(request)
        is_new = request.status.observed_generation != request.generation
        if is_new:
            if request.spec.until <= state.now:
                result = "Expired"  # No operator was running, and the visitor has long gone.
            elif not state.needs_waking:
                result = "AlreadyAwake"
            elif refusal := state.refusal(is_cluster_full=self._is_cluster_full()):
                result = refusal
            else:
                result, wake = "Allowed", state.new_wake()
        status = _request_status(request, replace(state, wake=wake), result)
        await write_status(self._overrides, request, old=request.status, new=status)
        if is_new:
            log.info("wake requested", result=result)
            self._metrics.requests.labels(result).inc()

    def _count_awake(self) -> int:
        store, now = self._overrides.store, self._manager.clock()
        requests = (store.get(Key(namespace, ON_REQUEST)) for namespace in store.namespaces())
        wakes = (each.status.wake for each in requests if each and each.window(None))
        return sum(wake.limited and now < wake.end_time for wake in wakes if wake)

    def _is_cluster_full(self) -> bool:
        return self._count_awake() >= self._most_awake

    # Idleness

    def _is_awake(self, namespace: str) -> bool:
        sighting = self._statuses.latest(namespace)
        return sighting is not None and sighting.observation.goal == "Awake"

    async def _idle_at(self, state: OnDemand) -> datetime | None:
        """Return when the namespace will count as idle, or None if that is of no interest."""
        namespace, now, activity = state.namespace, state.now, self._activity
        if activity is None:
            return None
        if state.is_wanted or not self._is_awake(namespace):
            activity.note_use(namespace, now)
        if (period := state.quiet_period) is None:
            return None
        since = activity.idle_since(namespace, now)
        if since and since + period <= now + activity.margin and self._is_awake(namespace):
            try:
                activity.note_use(namespace, await last_work(self._manager.client, namespace, now))
            except ApiError as error:
                log.warning("cannot list Pods and Jobs", error=str(error))
                activity.note_use(namespace, now)
        idle_at = (activity.idle_since(namespace, now) or now) + max(period, activity.margin)
        # A tiny extension is ignored, or each write of the status would cause another.
        is_news = state.wake is None or idle_at - state.wake.end_time >= activity.window / 4
        return idle_at if is_news else None

    async def _sleep_if_idle(self, state: OnDemand) -> None:
        key, now, activity = Key(state.namespace, WHEN_IDLE), state.now, self._activity
        if existing := self._overrides.store.get(key):
            await self._continue_idle_sleep(existing, state)
            return
        period = state.quiet_period
        if not (activity and period and activity.is_idle_for(state.namespace, period, now)):
            return
        if self._is_awake(state.namespace) and (end := state.end_of_idle_sleep(now)):
            spec = {"state": "Down", "from": format_time(now), "until": format_time(end)}
            head = {"apiVersion": OVERRIDES.api_version, "kind": OVERRIDES.kind}
            # This is an apply because RBAC can limit that to one name, and cannot limit a POST.
            await self._manager.client.apply(
                OVERRIDES,
                head | {"metadata": key._asdict(), "spec": spec | {"reason": "Nobody used it"}},
            )
            activity.note_use(state.namespace, now)  # The cache has yet to show the override.
            log.info("namespace is idle")
            self._metrics.idle_sleeps.inc()

    async def _continue_idle_sleep(self, override: Override, state: OnDemand) -> None:
        if (window := override.window(None)) is None or override.spec is None:
            return
        if (end := state.end_of_idle_sleep(window.start)) is None:
            await self._delete(override.key)
        elif end != override.spec.until:  # The hours have been edited.
            await self._overrides.patch(override, {"spec": {"until": format_time(end)}})
        else:
            status = override.status.editable_copy()
            status.phase, status.until = "Active", end if end < NO_END else None
            message = (
                "The namespace was idle. It sleeps until it is woken, or until its next window."
            )
            _set_ready(status, override, "Idle", message, state.now)
            await write_status(self._overrides, override, old=override.status, new=status)

    async def _delete(self, key: Key) -> None:
        if (override := self._overrides.store.get(key)) and not override.is_paused:
            with suppress(NotFound):
                await self._overrides.delete(override)

    # Reporting

    def _report(self, state: OnDemand) -> Refusal | None:
        """Report the namespace in its SleepStatus, and return why a request would be refused."""
        namespace, rules, waking = state.namespace, state.scope.rules, None
        # ClusterLimit is reported only where a request was refused for it. Otherwise a full cluster
        # would rewrite every status.
        request = self._overrides.store.get(Key(namespace, ON_REQUEST))
        was_turned_away = request is not None and _last_result(request) == "ClusterLimit"
        refusal = state.refusal(is_cluster_full=was_turned_away and self._is_cluster_full())
        if (spec := rules.options.wake_on_request) and self._coverage.has_waker:
            waking = WakeOnRequestStatus(
                mode=spec.mode,
                duration_seconds=math.ceil(spec.duration.total_seconds()),
                timeout_seconds=rules.options.wake_timeout // timedelta(seconds=1),
                timezone=str(rules.zone),
                show_details=spec.show_details,
                ignore_user_agents=spec.ignore_user_agents,
                probe_status=spec.probe_status,
                refusal=refusal,
            )
        self._statuses.report(namespace, wake_on_request=waking)
        if not self._coverage.has_waker:
            self._statuses.report(namespace, uncovered_services=[])
        if not (self._activity and state.quiet_period and self._is_awake(namespace)):
            self._metrics.traffic.pop(namespace, None)
            self._statuses.report(namespace, traffic=None)
        elif traffic := self._activity.traffic(namespace):
            self._metrics.traffic[namespace] = (
                traffic,
                "Request" if state.is_extensible else "Hours",
            )
            self._statuses.report(namespace, traffic=traffic)
        return refusal


def _last_result(request: Override) -> str:
    """Return how the latest request was answered, which is the reason of the condition Ready."""
    ready = find_condition(request.status.conditions, READY)
    return ready.reason if ready else "Expired"


def _request_status(request: Override, state: OnDemand, result: str) -> OverrideStatus:
    status, wake = request.status.editable_copy(), state.wake
    status.wake, status.until = wake, wake.end_time if wake else None
    status.phase = "Active" if state.is_awake_on_request else "Expired"
    _set_ready(status, request, result, _describe(wake, state, result), state.now)
    return status


def _describe(wake: Wake | None, state: OnDemand, result: str) -> str:
    if wake and state.is_awake_on_request:
        return f"A request keeps the namespace awake until {format_time(wake.end_time)}."
    for refusal, cause in _REFUSALS.items():
        if result == refusal:
            return f"The latest request was refused, because {cause}."
    return "No request keeps the namespace awake."


def _set_ready(
    status: OverrideStatus, override: Override, reason: str, message: str, now: datetime
) -> None:
    status.observed_generation = override.generation
    update = ConditionUpdate(READY, True, reason, message)
    status.set_conditions([update], generation=override.generation, now=now)
