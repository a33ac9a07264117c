"""This module reads one object's resources, at a cost that does not grow with its project."""

import asyncio
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote

from ebbtide.reconcilers.clients.openstack.clouds import Cloud
from ebbtide.reconcilers.clients.openstack.errors import NotFound
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.reconcilers.openstack.engine.context import AnyOpenStackContext
from ebbtide.reconcilers.openstack.engine.index import ProjectIndex, ProjectIndexes
from ebbtide.reconcilers.openstack.engine.owned import OwnedResources
from ebbtide.reconcilers.openstack.resources.base import ResourceType
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME
from ebbtide.reconcilers.openstack.resources.markers import slot_of
from ebbtide.reconcilers.openstack.resources.neutron import FLOATING_IP
from ebbtide.reconcilers.openstack.resources.nova import SERVER
from ebbtide.reconcilers.openstack.resources.octavia import POOL
from ebbtide.watchers.resources import Json

#: A whole list is one request, so it is preferred while it has at most this many items for each
#: resource of the object.
ITEMS_PER_RESOURCE = 4
#: Proxies commonly refuse a URL of more than 8 KiB.
LONGEST_QUERY = 4000


class ResourceReader:
    """This makes the reads of one reconcile, and keeps what they have found."""

    def __init__(
        self,
        ctx: AnyOpenStackContext,
        cloud: Cloud,
        project: str,
        owned: OwnedResources,
        indexes: ProjectIndexes,
    ) -> None:
        self._ctx = ctx
        self._cloud = cloud
        self._project = project
        self._owned = owned
        self._indexes = indexes
        self._found: dict[ResourceType, dict[str, Json]] = {}
        #: For these types, `_found` has everything that is attached to the object's servers.
        self._has_attached: set[ResourceType] = set()
        self._reading_attached = asyncio.Lock()

    async def read(self, type_: ResourceType, id_: str) -> Json:
        reply = await self._cloud.request(type_.service, "GET", type_.url({"id": id_}))
        return type_.from_reply(reply[type_.field])

    async def volumes_of(self, server: Json) -> list[Json]:
        """Read the volumes that are attached to a server, whoever owns it."""
        return [await self.read(VOLUME, id_) for id_ in SERVER.volumes(server)]

    async def search(self, type_: ResourceType, **query: Any) -> list[Json]:
        """Return the resources that match a query, whoever owns them."""
        return await search(self._cloud, type_, query)

    async def matching(self, type_: ResourceType, **fields: str) -> list[Json]:
        """Return the resources that have these values. A cloud may be set up to ignore filters."""
        found = await self.search(type_, **fields)
        return [raw for raw in found if fields.items() <= raw.items()]

    async def find_marked(self, type_: ResourceType, planned: Mapping[str, str]) -> list[Json]:
        """Return at least the resources that have the owner's marker, or are in its status.

        `planned` has the name of each resource that the spec asks for, by its key.
        """
        found = self._found.setdefault(type_, {})
        if (query := type_.owner_query(self._project, self._owned.owner)) is not None:
            await self._list(type_, query)
        elif not await self._list_project(type_):
            await self._read_indexed(type_, planned)
        # A filter goes by a tag, which somebody may have removed. Only a 404 proves absence.
        await self._read_each(type_, self._owned.recorded(type_))
        return list(found.values())

    async def find_attached(self, type_: ResourceType) -> list[Json]:
        """Return the ports or volumes read so far, and all that are attached to the servers."""
        servers = self._owned.of_type(SERVER)
        async with self._reading_attached:
            if type_ not in self._found:
                self._found[type_] = {}
                await self._list_project(type_)
            if type_ not in self._has_attached:
                if type_ is VOLUME:
                    await self._read_each(type_, [v for s in servers for v in SERVER.volumes(s)])
                else:
                    await self._list_matching(type_, "device_id", [raw["id"] for raw in servers])
                self._has_attached.add(type_)
        return list(self._found[type_].values())

    @contextmanager
    def creating(self, type_: ResourceType) -> Iterator[None]:
        """Surround a creation, so that the resource is searched for if the result is unknown."""
        try:
            yield
        except (Progressing, Stalled):  # The cloud refused it.
            raise
        except BaseException:
            if self._is_indexed(type_):
                self._index(type_).record_unanswered(self._owned.owner, self._ctx.now)
            raise

    def record_created(self, type_: ResourceType, raw: Json) -> None:
        """Add a new resource to the index, if its type needs one."""
        if self._is_indexed(type_):
            self._index(type_).add(self._owned.owner, raw["id"])

    def _is_indexed(self, type_: ResourceType) -> bool:
        return type_.owner_query(self._project, self._owned.owner) is None

    def _index(self, type_: ResourceType) -> ProjectIndex:
        return self._indexes.get((self._cloud.location, self._project, type_), self._ctx.now)

    async def _list_project(self, type_: ResourceType) -> bool:
        """List the whole project if that is cheap or the index needs it. Return True if it did."""
        index, now = self._index(type_), self._ctx.now

        def is_due() -> bool:
            return (
                index.size <= ITEMS_PER_RESOURCE * (len(self._ctx.status.resources) + 1)
                or not index.is_recent(now, self._indexes.max_age)
                or not index.is_complete_for(self._owned.owner)
            )

        if not is_due():
            return False
        async with index.lock:
            if not is_due():
                return False
            known = index.all_ids()
            listed = await self._list(type_, type_.project_query(self._project))
            owners = {raw["id"]: marker.owner for raw in listed if (marker := type_.marker_of(raw))}
            index.refill(owners, size=len(listed), began=now, known_before=known)
        self._has_attached.add(type_)
        return True

    async def _read_indexed(self, type_: ResourceType, planned: Mapping[str, str]) -> None:
        """Read the resources that the index or the status knows, and search for the missing."""
        owned, index, found = self._owned, self._index(type_), self._found[type_]
        ids = index.ids_of(owned.owner) | owned.recorded(type_).keys()
        if type_ is VOLUME:  # Cinder has no filter for IDs.
            await self._read_each(type_, ids)
        else:
            await self._list_matching(type_, "id", ids)
        index.discard(owned.owner, ids - found.keys())

        # The index lacks what another process has made since the last list. So nothing is created,
        # and no deletion ends, before the cloud has been asked for it by name.
        markers = filter(None, (owned.marker_on(type_, raw) for raw in found.values()))
        filled = () if self._ctx.obj.is_deleting else {marker.slot for marker in markers}
        slots = {slot_of(type_.name, key): name for key, name in planned.items()}
        sought = {slot: name for slot, name in slots.items() if slot not in filled}
        if type_ is FLOATING_IP:  # It has no name, and its description is mostly the marker alone.
            descriptions = [str(owned.marker_for(slot)) for slot in sought]
            await self._list_matching(type_, "description", descriptions)
        elif type_ is VOLUME:  # Cinder takes one value for a filter.
            for name in sorted(set(sought.values())):
                await self._list(type_, {"name": name})
        else:
            await self._list_matching(type_, "name", sought.values())
        for raw in found.values():
            if marker := type_.marker_of(raw):
                index.add(marker.owner, raw["id"])

    async def _read_each(self, type_: ResourceType, ids: Collection[str]) -> None:
        """Read by ID those resources that have not been found yet."""
        found = self._found[type_]
        for id_ in sorted(set(ids) - found.keys()):
            with suppress(NotFound):
                found[id_] = await self.read(type_, id_)

    async def _list_matching(self, type_: ResourceType, field: str, values: Iterable[str]) -> None:
        """List those of Neutron's resources whose field has one of these values."""
        for batch in _batches(field, sorted(set(values))):
            await self._list(type_, type_.project_query(self._project) | {field: batch})

    async def _list(self, type_: ResourceType, query: Json) -> list[Json]:
        listed = await self.search(type_, **query)
        self._found[type_].update((raw["id"], raw) for raw in listed)
        return listed


async def search(cloud: Cloud, type_: ResourceType, query: Json) -> list[Json]:
    """Return the resources that match a query, without those that have been deleted."""
    path = type_.path + type_.list_path
    listed = await cloud.list(type_.service, path, f"{type_.field}s", **query)
    return [raw for item in listed if not type_.is_gone(raw := type_.from_reply(item))]


async def list_members(cloud: Cloud, pool: Json) -> list[Json]:
    """Return the members of a load balancer's pool."""
    return await cloud.list(POOL.service, POOL.url(pool, "members"), "members")


def _batches(field: str, values: Iterable[str]) -> Iterator[list[str]]:
    """Split a filter's values so that each batch fits in a URL."""
    batch: list[str] = []
    length = 0
    for value in values:
        more = len(f"&{field}={quote(value, safe='')}")
        if batch and length + more > LONGEST_QUERY:
            yield batch
            batch, length = [], 0
        batch.append(value)
        length += more
    if batch:
        yield batch
