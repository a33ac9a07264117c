"""This module caches the fields that Ebbtide needs of every object of one kind.

    list ──> watch ──> ended, reset or silent: watch again from the last version seen
     ^         ├─────> any other error: back off, then watch again
     └─────────┴─────> version expired, kind gone, or an hour passed

Writes go through the informer too, so that the next reconcile sees them before the watch does.
An empty store says nothing by itself: `cache_state` tells whether it has been filled.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from enum import Enum, auto
from typing import Any, Generic

import structlog

from ebbtide.watchers.backoff import Backoff, jittered
from ebbtide.watchers.client import Client
from ebbtide.watchers.discovery import is_listed, is_served
from ebbtide.watchers.errors import (
    ApiError,
    Conflict,
    Expired,
    Forbidden,
    NotFound,
    NotServed,
    Throttled,
    Unreachable,
)
from ebbtide.watchers.resources import Json, Key, Resource, key_of
from ebbtide.watchers.store import Index, Store, T

log = structlog.get_logger()

BACKOFF = Backoff(0.8, 20)
ABSENT_BACKOFF = Backoff(0.8, 7)
# A watch from a version in the future (etcd was restored) stays silent. Only a list notices.
RELIST_PERIOD = 3600.0
# No request or pause lasts this long, so a loop that has not turned since is stuck.
STUCK_AFTER = 300.0
# The server answers 429 while it fills its cache of a kind, as it does for every new CRD.
THROTTLES_TOLERATED = 3
#: Controllers wait this many seconds for an optional kind that cannot be listed. Without a limit,
#: another project's broken conversion webhook would cancel every wake-up.
OPTIONAL_PATIENCE = 30.0
#: A watch that has not delivered a write after this many seconds counts as lagging.
LONGEST_WAIT_FOR_WATCH = 1.0
CONCURRENT_REFRESHES = 16

Handler = Callable[[T | None, T | None], None]


class CacheState(Enum):
    """This says how far an informer's store can be trusted."""

    #: A whole list has been read, so the store has what the cluster had a moment ago.
    FILLED = auto()
    #: Discovery confirms that the kind is not installed, so the store is rightly empty.
    ABSENT = auto()
    #: The kind may not be listed or watched, so the store is empty or out of date.
    FORBIDDEN = auto()
    #: No list has succeeded yet, so the store is empty whatever the cluster has.
    UNKNOWN = auto()

    @property
    def is_known(self) -> bool:
        return self in (CacheState.FILLED, CacheState.ABSENT)


class State(Enum):
    """This says how a watch is doing. Each value completes a sentence that begins with the kind."""

    STARTING = "has not synced yet"
    SYNCED = "is synced"
    ABSENT = "is not installed"
    FORBIDDEN = "is forbidden"
    FAILING = "cannot be watched"


class Informer(Generic[T]):
    def __init__(
        self,
        client: Client,
        resource: Resource,
        transform: Callable[[Resource, Json], T],
        *,
        index: Index[T] | None = None,
        namespace: str = "",
        query: Mapping[str, str] | None = None,
        optional: bool = False,
        fails_readiness: bool = False,
        watch_seconds: float = 60,
    ) -> None:
        #: This has the newest version of the kind that the last list found served.
        self.resource = resource
        self.transform = transform
        #: Controllers also run while this kind cannot be read, and must check `cache_state`.
        self.optional = optional
        #: The process is not ready while this kind cannot be read, even if it is optional.
        self.fails_readiness = fails_readiness or not optional
        self.store = Store(index)
        self.state = State.STARTING
        self.error = ""
        self.last_contact = 0.0
        self.cache_state = CacheState.UNKNOWN
        #: This is true once a list has succeeded.
        self.has_listed = False
        #: This is true from when `catch_up` gives up on the watch until the watch's next event.
        self.is_lagging = False

        self._client = client
        self._versions = resource.versions()
        self._namespace = namespace
        self._query = query or {}
        self._watch_seconds = watch_seconds
        self._log = log.bind(resource=str(resource))
        self._handlers: list[Handler[T]] = []
        self._state_handlers: list[Callable[[], None]] = []
        self._wait_timer: asyncio.Handle | None = None
        self._has_waited_enough = False
        self._version: str | None = None
        self._relist_at = 0.0
        self._stuck_at = float("inf")
        #: These versions were stored from a reply, and the watch has yet to reach them.
        self._ahead: dict[Key, str] = {}
        #: These cached versions have been overwritten, and only the watch brings the new ones.
        self._overwritten: dict[Key, T] = {}

    def subscribe(self, handler: Handler[T]) -> None:
        """Call `handler(old, new)` for what is cached now, and on every later change."""
        self._handlers.append(handler)
        for obj in self.store:
            handler(None, obj)

    @property
    def is_stuck(self) -> bool:
        return asyncio.get_running_loop().time() > self._stuck_at

    def on_cache_state(self, handler: Callable[[], None]) -> None:
        """Call `handler` whenever `cache_state` or `is_usable` changes."""
        self._state_handlers.append(handler)

    @property
    def is_usable(self) -> bool:
        """Return whether the controllers that need this cache may run."""
        if self.optional:
            return self.cache_state is not CacheState.UNKNOWN or self._has_waited_enough
        return self.has_listed and self.cache_state is not CacheState.UNKNOWN

    def describe(self) -> str:
        summary = f"{self.resource} {self.state.value}"
        # The server's own words for a refusal begin just as ours do.
        return f"{summary}: {self.error.removeprefix(f'{summary}: ')}" if self.error else summary

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        failures = 0
        self._restart_wait_timer()
        try:
            while True:
                started = loop.time()
                self._postpone_stuck()
                try:
                    if self._version is None or started >= self._relist_at:
                        self._version = await self._list()
                    await self._watch(self._version)
                    wait = 0.0
                except ApiError as error:
                    await self._note_failure(error, failures)
                    wait = error.retry_after or 0
                # Even a clean end counts as a failure if it comes at once, or we would spin.
                healthy = self.state is State.SYNCED and loop.time() - started >= 1
                failures = 0 if healthy else failures + 1
                backoff = ABSENT_BACKOFF if self.state is State.ABSENT else BACKOFF
                await asyncio.sleep(max(wait, jittered(backoff.delay(failures)) if failures else 0))
        finally:
            self._stuck_at = 0.0
            if self._wait_timer:
                self._wait_timer.cancel()

    async def create(self, body: Json) -> T:
        """Create an object and return it.

        It is not cached until the watch delivers it, as the watch may already have seen its
        deletion.
        """
        head = {"apiVersion": self.resource.api_version, "kind": self.resource.kind}
        return self.transform(self.resource, await self._client.create(self.resource, head | body))

    async def patch(self, obj: T, patch: Json, *, subresource: str = "", manager: str = "") -> Json:
        """Write to exactly this version of the object. Cache and return whatever came of it."""
        async with self._writing(obj):
            raw = await self._client.patch(
                self.resource,
                obj.key,
                patch,
                version=obj.resource_version,
                subresource=subresource,
                manager=manager,
            )
        if self._has_version_of(obj) and (written := self._transform_or_skip(raw)):
            self._advance(obj, written)
        return raw

    async def patch_without_caching(self, obj: T, patch: Json, *, manager: str = "") -> None:
        """Write to exactly this version of the object, and leave the result to the watch.

        This is cheaper than `patch` for both sides. Call `catch_up` before reading the cache again.
        """
        async with self._writing(obj):
            await self._client.patch_without_reply(
                self.resource, obj.key, patch, version=obj.resource_version, manager=manager
            )
        if self._has_version_of(obj):
            self._overwritten[obj.key] = obj

    async def catch_up(self) -> None:
        """Wait until the cache has every write so far. Read the objects if the watch is late."""
        written = list(self._overwritten.values())
        with suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_WAIT_FOR_WATCH):
                for obj in written:
                    while self._has_version_of(obj):  # noqa: ASYNC110
                        await asyncio.sleep(0.005)
                return
        self.is_lagging = True

        async def refresh_each(objects: Iterator[T]) -> None:
            with suppress(ApiError):  # A write that is decided from the old version conflicts.
                for obj in objects:
                    await self._refresh(obj)

        remaining = iter(written)
        async with asyncio.TaskGroup() as tasks:
            for _ in range(CONCURRENT_REFRESHES):
                tasks.create_task(refresh_each(remaining))
        for obj in written:  # A write that changed nothing would otherwise be awaited for ever.
            if self._overwritten.get(obj.key) is obj:
                del self._overwritten[obj.key]

    async def delete(self, obj: T) -> None:
        """Delete exactly this version of the object, and cache whatever came of it."""
        async with self._writing(obj):
            await self._client.delete(
                self.resource, obj.key, uid=obj.uid, version=obj.resource_version
            )
        await self._refresh(obj)  # A finalizer may keep it.

    @asynccontextmanager
    async def _writing(self, obj: T) -> AsyncIterator[None]:
        """Read the object again if a write shows that the cache may be wrong about it."""
        try:
            yield
        except (Conflict, NotFound, Unreachable):
            with suppress(ApiError):
                await self._refresh(obj)
            raise

    async def _refresh(self, obj: T) -> None:
        if not self._has_version_of(obj):
            return
        try:
            live = self._transform_or_skip(await self._client.get(self.resource, obj.key))
        except NotFound:
            live = None
        if live is not None:
            self._advance(obj, live)
        elif self._has_version_of(obj):
            self._replace(obj.key, None)

    def _has_version_of(self, obj: T) -> bool:
        cached = self.store.get(obj.key)
        return cached is not None and cached.resource_version == obj.resource_version

    def _advance(self, old: T, new: T) -> None:
        # Versions cannot be ordered. But while the cache still holds `old`, the watch has not
        # delivered anything later, so it is certain to deliver `new`.
        if self._has_version_of(old) and new.resource_version != old.resource_version:
            self._ahead[new.key] = new.resource_version
            self._replace(new.key, new)

    async def _list(self) -> str:
        *newer, oldest = self._versions
        for resource in newer:
            with suppress(NotServed):
                return await self._list_as(resource)
        return await self._list_as(oldest)

    async def _list_as(self, resource: Resource) -> str:
        listed: dict[Key, T] = {}
        async for page in self._client.pages(
            resource, namespace=self._namespace, query=self._query
        ):
            self._postpone_stuck()
            self.resource = resource
            version = page.metadata.version
            objects = map(self._transform_or_skip, page.objects())
            listed.update((obj.key, obj) for obj in objects if obj)
        self._swap_in(listed)
        self._relist_at = asyncio.get_running_loop().time() + jittered(RELIST_PERIOD)
        self.last_contact = time.time()
        self.has_listed = True
        self._set_cache_state(CacheState.FILLED)
        return version

    def _swap_in(self, listed: Mapping[Key, T]) -> None:
        """Replace the store's contents without awaiting, so that no reconcile sees half a list."""
        self._ahead.clear()
        for obj in self.store:
            if obj.key not in listed:
                self._replace(obj.key, None)
        for key, obj in listed.items():
            if not self._has_version_of(obj):
                self._replace(key, obj)

    async def _watch(self, since: str) -> None:
        events = self._client.watch(
            self.resource,
            since=since,
            seconds=round(jittered(self._watch_seconds)),
            namespace=self._namespace,
            query=self._query,
            on_open=self._note_contact,
        )
        async with aclosing(events):
            async for event, raw in events:
                self._note_contact()
                self.is_lagging = False
                self._version = version = raw["metadata"]["resourceVersion"]
                if event == "BOOKMARK":
                    continue
                key = key_of(raw)
                if event == "DELETED":
                    self._ahead.pop(key, None)
                    self._replace(key, None)
                elif key not in self._ahead:
                    self._replace(key, self._transform_or_skip(raw))
                elif self._ahead[key] == version:
                    del self._ahead[key]

    def _transform_or_skip(self, raw: Json) -> T | None:
        try:
            return self.transform(self.resource, raw)
        except Exception:  # Whatever one object holds, the others must be cached.
            log.exception("object skipped", resource=str(self.resource), object=str(key_of(raw)))
            return None

    def _replace(self, key: Key, new: T | None) -> None:
        old = self.store.remove(key) if new is None else self.store.put(new)
        self._overwritten.pop(key, None)
        if old == new:
            return
        recreated = old is not None and new is not None and old.uid != new.uid
        for change in [(old, None), (None, new)] if recreated else [(old, new)]:
            for handler in self._handlers:
                handler(*change)

    def _postpone_stuck(self) -> None:
        self._stuck_at = asyncio.get_running_loop().time() + STUCK_AFTER + 2 * self._watch_seconds

    def _note_contact(self) -> None:
        self.last_contact = time.time()
        if self.state is not State.SYNCED:
            self._log.info("watch synced", objects=len(self.store))
            self.state, self.error = State.SYNCED, ""
            self._set_cache_state(CacheState.FILLED)

    def _set_cache_state(self, state: CacheState) -> None:
        if state is not self.cache_state:
            self.cache_state = state
            self._restart_wait_timer()
            for handler in self._state_handlers:
                handler()

    def _restart_wait_timer(self) -> None:
        def run_out() -> None:
            self._has_waited_enough = True
            for handler in self._state_handlers:
                handler()

        self._has_waited_enough = False
        if self._wait_timer:
            self._wait_timer.cancel()
        if self.optional and self.cache_state is CacheState.UNKNOWN:
            self._wait_timer = asyncio.get_running_loop().call_later(OPTIONAL_PATIENCE, run_out)

    async def _note_failure(self, error: ApiError, failures: int) -> None:
        before = self.state, self.error
        if isinstance(error, Expired | NotServed):
            self._version = None
        if isinstance(error, Expired):
            return
        is_installed = await self._is_installed(error)
        if is_installed is False:
            self._version = None
            self._swap_in({})
            self.last_contact = time.time()
            self.state, self.error = State.ABSENT, ""
            self._set_cache_state(CacheState.ABSENT)
        elif isinstance(error, Forbidden):
            self.state, self.error = State.FORBIDDEN, str(error)
            self._set_cache_state(CacheState.FORBIDDEN)
        else:
            if is_installed and self.cache_state is CacheState.ABSENT:
                self.state = State.STARTING
                self._set_cache_state(CacheState.UNKNOWN)
            if isinstance(error, Throttled) and failures < THROTTLES_TOLERATED:
                return
            self.state, self.error = State.FAILING, str(error)
        if (self.state, self.error) == before:
            return
        if self.state is State.ABSENT:
            self._log.info("kind not installed")
        else:
            self._log.warning("watch failed", error=self.error)

    async def _is_installed(self, error: ApiError) -> bool | None:
        """Return whether discovery lists the kind, or None if it was not asked or did not say."""
        if not self.resource.is_custom or isinstance(error, Unreachable):
            return None
        if isinstance(error, NotServed) and self.cache_state is CacheState.ABSENT:
            return False
        if self.cache_state is CacheState.FILLED and not isinstance(error, NotServed | Forbidden):
            return None
        # An absence that has been confirmed once needs no second proof.
        ask = is_listed if self.cache_state is CacheState.ABSENT else is_served
        try:
            return await ask(self._client, self._versions)
        except ApiError:
            return None


def dead_watches(informers: Iterable[Informer[Any]]) -> list[str]:
    """Return a line for the liveness probe about each informer that is stuck."""
    return [f"the watch of {each.resource} is dead" for each in informers if each.is_stuck]
