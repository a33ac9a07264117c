"""Wakes whatever carries our marks, with no schedules. Only a cloud resource needs an operator."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from ebbtide.reconcilers.framework.runtime.events import EVENTS
from ebbtide.reconcilers.power.kinds import SleepingKind
from ebbtide.reconcilers.schedules.decisions.workloads import restore
from ebbtide.reconcilers.schedules.execution.giveback import Transform, give_back
from ebbtide.reconcilers.schedules.execution.writer import CONCURRENCY
from ebbtide.reconcilers.schedules.patches import patch_for
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.records import marks
from ebbtide.reconcilers.schedules.records.fieldowners import first_write
from ebbtide.reconcilers.schedules.records.marks import SleepTarget
from ebbtide.reconcilers.schedules.targets.autoscalers import (
    AUTOSCALERS,
    SCALED_OBJECTS,
    Autoscaler,
    ScaledObject,
)
from ebbtide.reconcilers.schedules.targets.cloud import CloudTarget
from ebbtide.reconcilers.schedules.targets.custom import CustomObject
from ebbtide.reconcilers.schedules.targets.gitops import GITOPS_KINDS, GitOpsObject, Tracking
from ebbtide.reconcilers.schedules.targets.workloads import (
    LIGHTSOUT_KINDS,
    WORKLOAD_KINDS,
    Workload,
)
from ebbtide.watchers.client import Client
from ebbtide.watchers.discovery import means_not_installed
from ebbtide.watchers.errors import (
    ApiError,
    Conflict,
    Forbidden,
    NotFound,
    Unreachable,
)
from ebbtide.watchers.resources import Json, Resource

TRIES = 5
POLL_SECONDS = 1.0

# In the order of waking, after the cloud resources and the custom ones.
_KINDS: dict[Resource, Transform] = {
    **dict.fromkeys(WORKLOAD_KINDS, Workload.from_json),
    AUTOSCALERS: Autoscaler.from_json,
    SCALED_OBJECTS: ScaledObject.from_json,
    **dict.fromkeys(GITOPS_KINDS, GitOpsObject.from_json),
}

#: It is an error, and not just a warning, if one of these may not be listed.
_ALWAYS_SEARCHED = (*LIGHTSOUT_KINDS, AUTOSCALERS, *GITOPS_KINDS)


@dataclass
class Restoration:
    client: Client
    #: Empty for the whole cluster.
    namespace: str
    sleeping_kinds: Sequence[SleepingKind] = ()
    marked: list[SleepTarget] = field(default_factory=list)
    restored: list[SleepTarget] = field(default_factory=list)
    #: Asked to wake, now or earlier, and not there yet.
    waking: list[CloudTarget] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    #: Kinds that only some clusters have, and that we may not list.
    unseen: list[Resource] = field(default_factory=list)
    _transforms: dict[Resource, Transform] = field(default_factory=dict)

    async def find(self) -> None:
        tracked: set[Tracking] = set()
        cloud: dict[Resource, Transform] = {
            kind.resource: partial(CloudTarget.from_json, kind) for kind in self.sleeping_kinds
        }
        for resource, transform in cloud.items():
            self.marked += [
                obj async for obj in self._list(resource, transform) if _needs_waking(obj)
            ]
        await self._find_custom(but={str(resource) for resource in (*cloud, *_KINDS)})
        for resource, transform in _KINDS.items():
            async for obj in self._list(resource, transform):
                if isinstance(obj, Workload):
                    tracked.update(obj.tracking)
                if _needs_waking(obj) and self._concerns(obj, tracked):
                    self.marked.append(obj)

    async def wake(
        self, now: datetime, on_progress: Callable[[], None], *, timeout_seconds: float = 0
    ) -> None:
        """`timeout_seconds` is for how many seconds the rest waits for the cloud resources."""
        cloud = [obj for obj in self.marked if isinstance(obj, CloudTarget)]
        await self._wake_all(cloud, now, on_progress)
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout_seconds
        while await self._look_at_the_cloud():
            if loop.time() >= deadline:
                break
            await asyncio.sleep(POLL_SECONDS)
        others = [obj for obj in self.marked if not isinstance(obj, CloudTarget)]
        for resource in dict.fromkeys(obj.resource for obj in others):
            await self._wake_all([o for o in others if o.resource == resource], now, on_progress)

    async def _look_at_the_cloud(self) -> bool:
        self.waking = []
        for kind in self.sleeping_kinds:
            with suppress(ApiError):  # `find` has reported it.
                async for raw in self.client.items(kind.resource, namespace=self.namespace):
                    if (obj := CloudTarget.from_json(kind, kind.resource, raw)).is_waking:
                        self.waking.append(obj)
        return bool(self.waking)

    async def _list(self, resource: Resource, transform: Transform) -> AsyncIterator[SleepTarget]:
        namespace = "" if resource in GITOPS_KINDS else self.namespace
        for served in resource.versions():
            try:
                self._transforms[served] = transform
                async for raw in self.client.items(served, namespace=namespace):
                    yield transform(served, raw)
            except ApiError as error:
                if await means_not_installed(self.client, error, served):
                    continue
                if isinstance(error, Forbidden) and served not in _ALWAYS_SEARCHED:
                    self.unseen.append(served)
                else:
                    self.problems.append(f"Cannot list {served}: {error}")
            return

    async def _find_custom(self, *, but: set[str]) -> None:
        """The allow-list may have gone with the operator, so every custom kind is searched."""
        found: dict[str, CustomObject] = {}
        for resource in await self._custom_kinds():
            if str(resource) in but:
                continue
            self._transforms[resource] = CustomObject.from_json
            try:
                async for raw in self.client.items(resource, namespace=self.namespace):
                    annotations = raw["metadata"].get("annotations", {})
                    if annotations.get(marks.FIELDS_VERSION, resource.version) != resource.version:
                        continue
                    obj = CustomObject.from_json(resource, raw)
                    if obj.record != {} or obj.state or obj.field_owners.recorded is not None:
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

    def _concerns(self, obj: SleepTarget, tracked: set[Tracking]) -> bool:
        if not self.namespace or obj.home == self.namespace:
            return True
        return isinstance(obj, GitOpsObject) and not tracked.isdisjoint(obj.tracked_as)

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
        client, resource, key, transform = (
            self.client,
            obj.resource,
            obj.key,
            self._transforms[obj.resource],
        )
        raw: Json | None = None
        with suppress(NotFound):
            for tries_left in reversed(range(TRIES)):
                if not _is_held(obj):
                    break
                patch = patch_for(_step(obj), now)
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


def _is_held(obj: SleepTarget) -> bool:
    if isinstance(obj, CustomObject) and obj.state:
        return True
    return obj.is_marked or (isinstance(obj, CloudTarget) and obj.is_asleep_by_schedule)


def _needs_waking(obj: SleepTarget) -> bool:
    return _is_held(obj) or obj.needs_second_write


def _step(obj: SleepTarget) -> Step:
    if isinstance(obj, CloudTarget) and not obj.is_asleep_by_schedule:
        return Step(Action.UNMARK, obj)
    return restore(obj) if isinstance(obj, Workload) else Step(Action.WAKE, obj)
