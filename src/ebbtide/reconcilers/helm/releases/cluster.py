"""This module reads and changes releases and their objects on a workload cluster."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager, suppress
from typing import Generic, TypeVar

from ebbtide.reconcilers.framework.formats.documents import Unreadable
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.helm.releases import history
from ebbtide.reconcilers.helm.releases.history import HelmRevision, ReleaseContents
from ebbtide.reconcilers.helm.releases.names import ReleaseRef
from ebbtide.watchers.client import Client
from ebbtide.watchers.discovery import check_complete, confirm_if_missing
from ebbtide.watchers.errors import ApiError, NotFound, NotServed, Unreachable
from ebbtide.watchers.kinds import SECRETS
from ebbtide.watchers.resources import Json, Key, Resource

T = TypeVar("T")

#: The manifests that stay in memory have at most this length as JSON, all together.
LARGEST_CONTENTS = 16 * 2**20
#: An entry is counted with this many bytes besides its own length.
_OVERHEAD = 2**12
_RELABEL_TIMEOUT = 2.0


class _LruCache(Generic[T]):
    """This keeps the values that were used last, up to a total weight, and always at least one."""

    def __init__(self, limit: int, weight: Callable[[T], int] = lambda _: 1) -> None:
        self._room, self._weight = limit, weight
        self._items: OrderedDict[Hashable, T] = OrderedDict()

    def get(self, key: Hashable) -> T | None:
        return self.put(key, self._items[key]) if key in self._items else None

    def put(self, key: Hashable, value: T) -> T:
        if key in self._items:
            self._room += self._weight(self._items.pop(key))
        self._items[key] = value
        self._room -= self._weight(value)
        while self._room < 0 and len(self._items) > 1:
            self._room += self._weight(self._items.popitem(last=False)[1])
        return value


class WorkloadCache:
    """This keeps, between reconciles, what is slow to learn about clusters and does not change."""

    def __init__(self) -> None:
        self.kinds = _LruCache[Resource](20_000)
        self.contents = _LruCache[ReleaseContents](
            LARGEST_CONTENTS, lambda each: each.size + _OVERHEAD
        )


class WorkloadCluster:
    """This is one reconcile's connection to the workload cluster with a given UID."""

    def __init__(self, client: Client, uid: str, cache: WorkloadCache) -> None:
        self.client = client
        self._uid = uid
        self._cache = cache

    async def find(self, resource: Resource, key: Key) -> Json | None:
        return await live.find(self.client, resource, key)

    async def remove(self, resource: Resource, key: Key, uid: str, version: str = "") -> None:
        with suppress(NotFound):
            await self.client.delete(resource, key, uid=uid, version=version)

    async def resource(self, api_version: str, kind: str) -> Resource | None:
        """Return the resource of a kind, or None if the cluster certainly does not serve it."""
        known = self._cache.kinds
        if found := known.get((self._uid, api_version, kind)):
            return found
        found = await confirm_if_missing(self.client, lambda: self._discover(api_version, kind))
        return found and known.put((self._uid, api_version, kind), found)

    async def _discover(self, api_version: str, kind: str) -> Resource | None:
        try:
            served = await self.client.resources(api_version)
        except (NotFound, NotServed):
            if api_version in await self.client.api_versions():  # The 404 came from a proxy.
                raise
            return None
        return next((each for each in served if each.kind == kind), None)

    async def resource_in_any_version(self, api_version: str, kind: str) -> Resource | None:
        """Return the resource of a kind, in another version if this one is no longer served."""
        if found := await self.resource(api_version, kind):
            return found
        group = api_version.rpartition("/")[0]
        for other in await self.client.api_versions():
            if other.rpartition("/")[0] == group and (found := await self.resource(other, kind)):
                return found
        return None

    async def cluster_scoped(self) -> list[str]:
        """Return the kinds that have no namespace, each as GROUP/KIND."""
        await check_complete(self.client)
        found = set()
        for api_version in await self.client.api_versions():
            try:
                resources = await self.client.resources(api_version)
            except Unreachable:
                raise
            except ApiError:  # An aggregated API may be waiting for this very add-on.
                continue
            found |= {f"{each.group}/{each.kind}" for each in resources if not each.namespaced}
        return sorted(found)

    async def latest(self, place: ReleaseRef) -> HelmRevision | None:
        """Return a release's latest revision, or None if there is no such release."""
        # Each revision holds the whole chart, so the old ones are read only if there is no other.
        for selector in "status!=superseded", "status=superseded":
            query = {"labelSelector": f"owner=helm,name={place.name},{selector}"}
            items = self.client.items(SECRETS, namespace=place.namespace, query=query)
            try:
                revisions = [HelmRevision.from_json(SECRETS, raw) async for raw in items]
            except (LookupError, TypeError, ValueError):
                raise _unreadable(place.name, "is not in Helm's format") from None
            if revisions:
                return max(revisions, key=lambda revision: revision.number)
        return None

    async def contents(self, revision: HelmRevision) -> ReleaseContents:
        """Return a revision's chart, values and objects."""
        key = self._uid, revision.uid
        if found := self._cache.contents.get(key):
            return found
        try:
            found = await asyncio.to_thread(history.contents, revision)
        except Unreadable as error:
            raise _unreadable(revision.labels["name"], str(error)) from None
        return self._cache.contents.put(key, found)

    async def reinstate(self, revision: HelmRevision) -> None:
        """Put a revision's record back as it was when it was read."""
        if stored := await self.find(SECRETS, revision.key):
            patch = {"metadata": {"labels": revision.labels}, "data": {"release": revision.encoded}}
            version = stored["metadata"]["resourceVersion"]
            await self.client.patch(SECRETS, revision.key, patch, version=version)

    async def remove_records(self, place: ReleaseRef) -> None:
        """Delete every revision of a release. The latest goes last, as it names the owner."""
        query = {"labelSelector": f"owner=helm,name={place.name}"}
        items = self.client.items(SECRETS, namespace=place.namespace, query=query)
        revisions = [HelmRevision.from_json(SECRETS, raw) async for raw in items]
        for revision in sorted(revisions, key=lambda each: each.number):
            await self.remove(SECRETS, revision.key, revision.uid)

    @asynccontextmanager
    async def claiming_rollback(self, target: HelmRevision, number: int) -> AsyncIterator[None]:
        """Mark the revision `number` as the operator's, for a rollback that runs in the block.

        A rollback takes no labels of its own, but copies those of its target, so the mark is put
        on the target. If Helm is killed, the mark lets its pending revision be discarded at once.
        """

        async def label_as(revision: int) -> None:
            # The write has no version, as Helm rewrites the record meanwhile.
            with suppress(NotFound):
                patch = {"metadata": {"labels": {history.REVISION: str(revision)}}}
                await self.client.patch(SECRETS, target.key, patch, version="")

        await label_as(number)
        try:
            yield
        finally:
            # If this fails, the next reconcile compares the revision, and labels it again.
            with suppress(ApiError, TimeoutError):
                async with asyncio.timeout(_RELABEL_TIMEOUT):
                    await label_as(target.number)

    async def label(self, revision: HelmRevision, labels: Json) -> None:
        patch = {"metadata": {"labels": labels}}
        await self.client.patch(SECRETS, revision.key, patch, version=revision.resource_version)


def _unreadable(name: str, problem: str) -> Stalled:
    return Stalled("ReleaseUnreadable", f"Helm's record of the release {name} {problem}")
