"""This module wakes whatever has a schedule's marks, and needs no schedule to do so.

Only a Postgres and an InstanceSet need a running operator.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from ebbtide.reconcilers.framework.runtime.events import EVENTS
from ebbtide.reconcilers.schedules.api.slices import SLICES
from ebbtide.reconcilers.schedules.execution.giveback import give_back
from ebbtide.reconcilers.schedules.execution.sweep import delete_slice, find_slices
from ebbtide.reconcilers.schedules.execution.writer import CONCURRENCY
from ebbtide.reconcilers.schedules.planning.stages import Phase
from ebbtide.reconcilers.schedules.planning.target import SleepTarget, TargetKind, Transform
from ebbtide.reconcilers.schedules.records import marks
from ebbtide.reconcilers.schedules.records.fieldowners import first_write
from ebbtide.reconcilers.schedules.targets.custom import CustomObject
from ebbtide.reconcilers.schedules.targets.registry import target_kinds
from ebbtide.watchers.client import Client
from ebbtide.watchers.discovery import check_complete, means_not_installed
from ebbtide.watchers.errors import (
    ApiError,
    Conflict,
    Forbidden,
    NotFound,
    Unreachable,
)
from ebbtide.watchers.resources import Json, Resource, key_of

TRIES = 5
POLL_SECONDS = 1.0

#: This wakes what is in the sleep records, and waits until a deadline on the event loop's clock. It
#: returns the kinds of sleep target that it has dealt with, whose echo is then not waited for.
RecordWaker = Callable[[float], Awaitable[Container[Resource]]]


@dataclass
class Restoration:
    """This is one run of `ebbtide restore`, with what it has found and done."""

    client: Client
    #: This is empty for the whole cluster.
    namespace: str
    marked: list[SleepTarget] = field(default_factory=list)
    restored: list[SleepTarget] = field(default_factory=list)
    #: These objects have been asked to wake, now or earlier, and have yet to.
    waking: list[SleepTarget] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    #: Only some clusters have these kinds, and the user may not list them.
    unseen: list[Resource] = field(default_factory=list)
    #: This many EndpointSlices that led to the wakers have been deleted.
    slices: int = 0
    _transforms: dict[Resource, Transform] = field(default_factory=dict)
    _kinds: list[TargetKind] = field(default_factory=target_kinds)

    async def find(self) -> None:
        """Fill `marked` with the targets that need restoring, in the order in which they wake."""
        residents: list[SleepTarget] = []
        for kind in self._kinds:
            async for target in self._list(kind):
                if target.needs_restoring or target.needs_second_write:
                    self.marked.append(target)
                if target.key.namespace == self.namespace:
                    residents.append(target)
        if self.namespace:
            self.marked = [t for t in self.marked if t.is_restored_with(self.namespace, residents)]
        await self._find_custom(but={str(kind.resource) for kind in self._kinds})
        self.marked.sort(key=lambda target: target.wake_phase)

    async def wake(
        self,
        now: datetime,
        on_progress: Callable[[], None],
        *,
        timeout_seconds: float = 0,
        wake_records: RecordWaker | None = None,
    ) -> None:
        """Wake what was found. The rest waits for the cloud resources for `timeout_seconds`."""
        cloud = [each for each in self.marked if each.wake_phase is Phase.START_CLOUD]
        await self._wake_all(cloud, now, on_progress)
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout_seconds
        answered = await wake_records(deadline) if wake_records else ()
        while await self._is_cloud_waking(but=answered):
            if loop.time() >= deadline:
                break
            await asyncio.sleep(POLL_SECONDS)
        others = [each for each in self.marked if each.wake_phase is not Phase.START_CLOUD]
        for resource in dict.fromkeys(each.resource for each in others):
            await self._wake_all([o for o in others if o.resource == resource], now, on_progress)

    async def remove_slices(self) -> None:
        """Delete the EndpointSlices that lead to the wakers, whichever shard has added them."""
        try:
            for raw in await find_slices(self.client, self.namespace):
                try:
                    await delete_slice(self.client, raw)
                    self.slices += 1
                except ApiError as error:
                    self.problems.append(f"Cannot delete {SLICES.kind} {key_of(raw)}: {error}")
        except Forbidden:
            self.unseen.append(SLICES)
        except ApiError as error:
            self.problems.append(f"Cannot list {SLICES}: {error}")

    async def _is_cloud_waking(self, *, but: Container[Resource]) -> bool:
        """Read the cloud objects again into `waking`, and return whether there are any."""
        self.waking = []
        for kind in self._kinds:
            if kind.target_type.wake_phase is Phase.START_CLOUD and kind.resource not in but:
                with suppress(ApiError):  # `find` has reported it.
                    async for raw in self.client.items(kind.resource, namespace=self.namespace):
                        if (target := kind.transform(kind.resource, raw)).unfinished_wake:
                            self.waking.append(target)
        return bool(self.waking)

    async def _list(self, kind: TargetKind) -> AsyncIterator[SleepTarget]:
        namespace = "" if kind.target_type.serves_other_namespaces else self.namespace
        for served in kind.resource.versions():
            try:
                self._transforms[served] = kind.transform
                async for raw in self.client.items(served, namespace=namespace):
                    yield kind.transform(served, raw)
            except ApiError as error:
                if await means_not_installed(self.client, error, served):
                    continue
                if isinstance(error, Forbidden) and not kind.is_always_searched:
                    self.unseen.append(served)
                else:
                    self.problems.append(f"Cannot list {served}: {error}")
            return

    async def _find_custom(self, *, but: set[str]) -> None:
        """Search every custom kind, as only the operator knew which ones were allowed."""
        found: dict[str, CustomObject] = {}
        for resource in await self._custom_kinds():
            if str(resource) in but:
                continue
            self._transforms[resource] = CustomObject.from_json
            try:
                async for raw in self.client.items(resource, namespace=self.namespace):
                    if obj := CustomObject.read_if_slept(resource, raw):
                        found.setdefault(obj.uid, obj)
            except ApiError as error:
                if not isinstance(error, Forbidden):
                    self.problems.append(f"Cannot list {resource}: {error}")
                elif resource.is_custom:
                    self.unseen.append(resource)
        for obj in found.values():
            if obj.record is None:
                self.problems.append(f"Cannot wake {obj}: {marks.ORIGINAL_FIELDS} cannot be read")
            else:
                self.marked.append(obj)

    async def _custom_kinds(self) -> list[Resource]:
        try:
            await check_complete(self.client)
        except ApiError as error:  # The kinds that it does list are still worth waking.
            self.problems.append(f"Some custom resources may stay asleep: {error}")
        kinds = []
        try:
            for version in await self.client.api_versions():
                # The allow-list takes any group with a dot in its name, Kubernetes' own included.
                if "." in (group := version.rpartition("/")[0]) and group != EVENTS.group:
                    kinds += await self._patchable_in(version)
        except ApiError as error:
            self.problems.append(f"Cannot list the kinds of custom resource: {error}")
        return kinds

    async def _patchable_in(self, version: str) -> list[Resource]:
        try:
            return [
                r for r in await self.client.resources(version, "list", "patch") if r.namespaced
            ]
        except ApiError:
            self.unseen.append(Resource(version.rpartition("/")[0], "", "*", ""))
            return []

    async def _wake_all(
        self, objects: Sequence[SleepTarget], now: datetime, on_progress: Callable[[], None]
    ) -> None:
        slots = asyncio.Semaphore(CONCURRENCY)

        async def wake_one(obj: SleepTarget) -> None:
            async with slots:
                try:
                    await self._restore(obj, now)
                except ApiError as error:
                    self.problems.append(f"Cannot wake {obj}: {error}")
            on_progress()

        async with asyncio.TaskGroup() as tasks:
            for obj in objects:
                tasks.create_task(wake_one(obj))

    async def _restore(self, obj: SleepTarget, now: datetime) -> None:
        client, resource, key = self.client, obj.resource, obj.key
        transform = self._transforms[resource]
        raw: Json | None = None
        with suppress(NotFound):
            for tries_left in reversed(range(TRIES)):
                if not obj.needs_restoring:
                    break
                patch = obj.restore_step().patch(now)
                patch, manager = first_write(obj.field_owners, patch, is_waking=True)
                try:
                    version = obj.resource_version
                    raw = await client.patch(resource, key, patch, version=version, manager=manager)
                    break
                except (Conflict, Unreachable):
                    if not tries_left:
                        raise
                obj = transform(resource, raw := await client.get(resource, key))
            await give_back(client, resource, transform, raw or await client.get(resource, key))
            self.restored.append(obj)
