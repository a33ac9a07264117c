"""This module points each sleeping Service at the wakers, by adding an EndpointSlice to it."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from ebbtide.reconcilers.framework.runtime import handlers
from ebbtide.reconcilers.framework.runtime.controller import Channel, Controller, Requeue, Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.api.sleepstatus import MOST_UNCOVERED, UncoveredService
from ebbtide.reconcilers.schedules.api.slices import SLICES
from ebbtide.reconcilers.schedules.controllers.caches import ScheduleCaches
from ebbtide.reconcilers.schedules.controllers.ondemand.exposure import ExposureCaches
from ebbtide.reconcilers.schedules.controllers.ondemand.slicegoals import Action, Goal, SliceGoals
from ebbtide.reconcilers.schedules.controllers.sleepstatuses import SleepStatusReconciler
from ebbtide.reconcilers.schedules.ondemand.exposure import ExposedService, uncovered
from ebbtide.reconcilers.schedules.ondemand.metrics import SliceCounts, SliceMetrics
from ebbtide.reconcilers.schedules.ondemand.ports import PortAllocator
from ebbtide.reconcilers.schedules.ondemand.slices import (
    Slice,
    SliceSpec,
    slice_key,
    waker_endpoints,
)
from ebbtide.reconcilers.schedules.settings import ScheduleSettings
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.errors import ApiError, Conflict, Forbidden, Invalid, NotFound
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.kinds import CLUSTER_ROLES
from ebbtide.watchers.resources import Key, Object, identity

RETRY_SECONDS = 30.0


class SliceReconciler:
    """This reconciles the slices in the namespace that a key names."""

    def __init__(
        self,
        manager: ManagerContext,
        caches: ScheduleCaches,
        exposure: ExposureCaches,
        statuses: SleepStatusReconciler,
        settings: ScheduleSettings,
    ) -> None:
        assert settings.waker_service is not None
        self._manager = manager
        self._caches = caches
        self._exposure = exposure
        self._statuses = statuses
        self._wakers = settings.waker_service
        self._slices = manager.informer(
            SLICES, partial(Slice.from_json, self._wakers), index=Slice.index, optional=True
        )
        self._role: Informer[Object] | None = None
        if name := settings.waker_cluster_role:
            self._role = manager.informer(
                CLUSTER_ROLES,
                lambda resource, raw: Object(**identity(resource, raw)),
                query={"fieldSelector": f"metadata.name={name}"},
                optional=True,
            )
        self._goals = SliceGoals(caches, statuses, manager.shard)
        self._ports = PortAllocator(settings.waker_ports)
        self._channel = Channel()
        #: This has an entry for each namespace that wakes on request, or still has a slice.
        self._uncovered: dict[str, list[UncoveredService]] = {}
        # A standby does this too, so that it knows the freed ports when it takes over.
        self._slices.subscribe(self._track_ports)
        statuses.subscribe(lambda namespace: self._channel.send(Key(namespace, "")))
        SliceMetrics(manager.registry, self._count)

    def controller(self) -> Controller:
        watches: list[Watch[Any]] = [
            handlers.map_objects(self._slices, self._map_slice),
            *self._exposure.watches(),
        ]
        needs = [*self._caches.informers, *self._exposure.informers, self._slices]
        if self._role:
            watches.append(handlers.map_objects(self._role, lambda _: self._known_keys()))
            needs.append(self._role)
        return Controller(
            name="schedules-endpointslices",
            reconciler=self,
            needs=needs,
            watches=watches,
            channels=[self._channel],
            workers=8,
            backoff=Backoff(0.05, 15),
        )

    def _known_keys(self) -> list[Key]:
        return [Key(namespace, "") for namespace in self._uncovered]

    def _map_slice(self, changed: Slice) -> list[Key]:
        if changed.service == self._wakers:
            return self._known_keys()
        is_of_interest = changed.is_ebbtides or changed.key.namespace in self._uncovered
        return [Key(changed.key.namespace, "")] if is_of_interest else []

    def _is_mine(self, each: Slice) -> bool:
        return each.shard == self._manager.shard

    def _track_ports(self, old: Slice | None, new: Slice | None) -> None:
        if new and self._is_mine(new):
            self._ports.claim(new.service, new.ports or {})
        elif old and self._is_mine(old):
            self._free_unless_used(old.service)

    def _free_unless_used(self, service: Key) -> None:
        if not any(map(self._is_mine, self._slices.store.indexed(service))):
            self._ports.free(service, asyncio.get_running_loop().time())

    async def reconcile(self, key: Key) -> Requeue | None:
        namespace, now = key.namespace, self._manager.clock()
        # The shard that added a slice may be gone, so the one that governs now takes it over.
        takes_over = self._goals.may_take_over(namespace)
        added = (each for each in self._slices.store.in_namespace(namespace) if each.is_ebbtides)
        mine = [each for each in added if takes_over or self._is_mine(each)]
        goal = self._goals.of(namespace, now, has_slices=bool(mine))
        if goal is None and not mine:
            self._uncovered.pop(namespace, None)
            self._statuses.report(namespace, uncovered_services=[])
            return None
        self._uncovered.setdefault(namespace, [])
        needed: list[Informer[Any]] = [self._slices, self._exposure.services]
        if not all(each.cache_state.is_known for each in needed):
            return Requeue(after=RETRY_SECONDS)

        wanted, problems = dict[Key, SliceSpec](), list[UncoveredService]()
        if goal:
            exposed, problems = self._survey(namespace, mine)
            specs = (spec for each in exposed for spec in self._specs(each, goal, problems))
            wanted = {slice_key(spec.service, spec.family): spec for spec in specs}
        errors = await self._write(mine, wanted, problems)
        self._uncovered[namespace] = problems
        if self._exposure.are_known and not errors:
            self._statuses.report(namespace, uncovered_services=problems[:MOST_UNCOVERED])
        if errors:
            raise errors[0]
        may_pass = any(each.reason in ("NoFreePort", "WriteFailed") for each in problems)
        # No watch here reports a cache that has become readable, or a workload that was scaled.
        is_retried = (
            may_pass or not self._exposure.are_known or (goal and mine and not goal.is_asleep)
        )
        return Requeue(after=RETRY_SECONDS if is_retried else None, at=goal.until if goal else None)

    def _survey(
        self, namespace: str, mine: list[Slice]
    ) -> tuple[list[ExposedService], list[UncoveredService]]:
        exposure = self._exposure.exposure
        exposed, problems = exposure.survey(namespace)
        if not self._exposure.are_known:
            # A route that cannot be read may still expose the Services that have a slice.
            known = {each.service.key: each for each in exposed}
            for each in mine:
                if service := exposure.services.get(each.service):
                    known[service.key] = ExposedService(service, tuple(each.ports or ()))
            exposed = list(known.values())
        return exposed, problems

    def _specs(
        self, exposed: ExposedService, goal: Goal, problems: list[UncoveredService]
    ) -> Iterator[SliceSpec]:
        """Yield the slices that a Service should have, and add any obstacle to `problems`."""
        service, name = exposed.service, exposed.service.key.name
        slices = self._slices.store.indexed(service.key)
        if any(each.has_ready for each in slices if not each.is_ebbtides):
            if goal.is_asleep:
                message = "It still has ready Pods, and they get its requests."
                problems.append(uncovered(name, "HasReadyPods", message))
            return
        is_kept = goal.action is Action.KEEP and any(each.is_ebbtides for each in slices)
        if not (is_kept or goal.action is Action.ADD):
            return
        endpoints = waker_endpoints(self._slices.store.indexed(self._wakers))
        owner = next(iter(self._role.store), None) if self._role else service
        if not (families := [each for each in service.families if each in endpoints]) or not owner:
            message = f"The wakers' Service {self._wakers} has no ready endpoint for it."
            if owner is None:
                message = "The operator cannot find the ClusterRole of --waker-cluster-role."
            problems.append(uncovered(name, "NoWaker", message))
            return
        ports = self._ports.allot(service.key, exposed.ports, asyncio.get_running_loop().time())
        if len(ports) < len(exposed.ports):
            message = "Every port of the wakers is in use. An administrator can widen the range."
            problems.append(uncovered(name, "NoFreePort", message))
        for family in families if ports else ():
            yield SliceSpec(service.key, family, ports, endpoints[family], owner)

    async def _write(
        self, mine: list[Slice], wanted: dict[Key, SliceSpec], problems: list[UncoveredService]
    ) -> list[ApiError]:
        """Make every write that can be made, and return the errors that a retry may cure."""
        errors: list[ApiError] = []
        # Deletions come first, as a slice that is left over takes requests from real Pods.
        for each in (each for each in mine if each.key not in wanted):
            try:
                with suppress(NotFound):
                    await self._slices.delete(each)
            except ApiError as error:
                errors.append(error)
        for key, spec in wanted.items():
            try:
                await self._ensure(key, spec)
            except (Forbidden, Invalid) as error:
                problems.append(uncovered(spec.service.name, "WriteFailed", f"{error}."))
                self._free_unless_used(spec.service)
            except ApiError as error:
                errors.append(error)
        return errors

    async def _ensure(self, key: Key, spec: SliceSpec) -> None:
        cached, body = self._slices.store.get(key), spec.body(self._manager.shard)
        if cached is None:
            with suppress(Conflict):  # The watch has yet to deliver it, and will start a reconcile.
                await self._slices.create(body)
        elif not cached.is_ebbtides:
            raise Invalid(f"The EndpointSlice {key.name} belongs to somebody else")
        elif not (self._is_mine(cached) and cached.has(spec)):
            await self._slices.patch(cached, body)

    def _count(self) -> SliceCounts:
        endpoints = waker_endpoints(self._slices.store.indexed(self._wakers))
        return SliceCounts(
            ready_wakers=max(map(len, endpoints.values()), default=0),
            slices=sum(map(self._is_mine, self._slices.store)),
            free_ports=self._ports.unused,
            uncovered=self._uncovered,
        )
