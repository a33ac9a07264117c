"""This module turns look-ups and references into IDs."""

import asyncio
import base64
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import re2

from ebbtide.reconcilers.clients.openstack.errors import NotFound
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.reconcilers.openstack.api.common import (
    ImageLookup,
    Lookup,
    NetworkLookup,
    ResourceReference,
    SecretKey,
    SubnetLookup,
)
from ebbtide.reconcilers.openstack.api.objects import AnyOpenStackObject
from ebbtide.reconcilers.openstack.engine.caches import OpenStackCaches
from ebbtide.reconcilers.openstack.engine.resource_manager import ResourceManager
from ebbtide.reconcilers.openstack.resources.base import ResourceType, omit_none
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME
from ebbtide.reconcilers.openstack.resources.neutron import NETWORK, PORT, SECURITY_GROUP
from ebbtide.reconcilers.openstack.resources.nova_immutable import KEY_PAIR, SERVER_GROUP
from ebbtide.watchers import errors as kubernetes
from ebbtide.watchers.kinds import SECRETS
from ebbtide.watchers.resources import Json, Key

#: A reference to a resource of each of these types names an object of this kind.
_KINDS: dict[ResourceType, str] = {
    NETWORK: "Network",
    SECURITY_GROUP: "SecurityGroup",
    PORT: "Port",
    VOLUME: "Volume",
    KEY_PAIR: "KeyPair",
    SERVER_GROUP: "ServerGroup",
}


class Lookups:
    """This answers the look-ups of one reconcile. Each list is read once, however many need it.

    A look-up raises `Progressing` if nothing matches, and `Stalled` if several resources do.
    """

    def __init__(self, resources: ResourceManager, caches: OpenStackCaches) -> None:
        self._resources = resources
        self._ctx = resources.ctx
        self._caches = caches
        #: This has the kind and name of each object that a preview has assumed to be imported.
        self.pending_imports: set[tuple[str, str]] = set()
        self._answers: dict[str, list[Json]] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def on(self, resources: ResourceManager) -> "Lookups":
        """Return the look-ups of another resource manager, such as a preview."""
        return Lookups(resources, self._caches)

    def cached_objects(self, kind: str) -> list[AnyOpenStackObject]:
        """Return the objects of one of the area's kinds in the same namespace, from the cache."""
        return self._caches.informers[kind].store.in_namespace(self._ctx.obj.key.namespace)

    def cached_object(self, kind: str, name: str) -> AnyOpenStackObject | None:
        """Return another of the area's objects in the same namespace, from the cache."""
        return self._caches.informers[kind].store.get(Key(self._ctx.obj.key.namespace, name))

    async def reference(self, type_: ResourceType, reference: ResourceReference) -> str:
        """Return the ID of a resource that is given by ID, by name or by its object."""
        if reference.ref:
            return self.id_of(type_, reference.ref)
        if reference.id:
            return reference.id
        where = type_.service, type_.path, f"{type_.field}s"
        if type_ is SERVER_GROUP:  # Nova has no filter for these names, which may end in a marker.
            listed = await self._list(*where)
            found = [raw for raw in listed if type_.without_marker(raw)["name"] == reference.name]
        else:
            found = await self._list(*where, name=reference.name)
        # Every project has a group named default, and an administrator sees them all.
        own = [raw for raw in found if raw.get("project_id") == self._resources.project]
        return self._one(type_.name, reference, own or found)

    async def groups(
        self, ids: Sequence[str] | None, references: Sequence[ResourceReference] | None
    ) -> list[str] | None:
        """Return the IDs of all these security groups, or None if neither list is set."""
        if ids is None and references is None:
            return None
        found = [await self.reference(SECURITY_GROUP, each) for each in references or ()]
        return sorted({*(ids or ()), *found})

    async def network(self, id_: str | None, lookup: NetworkLookup | None) -> str | None:
        """Return the ID of a network that is given by ID or by look-up, or None for neither."""
        if lookup is None or lookup.id:
            return lookup.id if lookup else id_
        if lookup.ref:
            return self.id_of(NETWORK, lookup.ref)
        query = omit_none(
            name=lookup.name, tags=_joined(lookup.tags), **{"router:external": lookup.external}
        )
        found = await self._list("network", "/networks", "networks", **query)
        if cidr := lookup.matching_subnet_cidr:
            subnets = await self._list("network", "/subnets", "subnets", cidr=cidr)
            found = [raw for raw in found if raw["id"] in {each["network_id"] for each in subnets}]
        return self._one("network", lookup, found)

    async def external_network(self, lookup: NetworkLookup) -> str | None:
        return await self.network(None, lookup.model_copy(update={"external": True}))

    async def subnet(
        self, id_: str | None, lookup: SubnetLookup | None, network: str | None
    ) -> str | None:
        """Return the ID of a subnet that is given by ID or by look-up, or None for neither."""
        if lookup is None or lookup.id:
            return lookup.id if lookup else id_
        query = lookup.model_dump(exclude={"network"}, exclude_none=True) | omit_none(
            network_id=network or await self.network(None, lookup.network),
            tags=_joined(lookup.tags),
        )
        return self._one(
            "subnet", lookup, await self._list("network", "/subnets", "subnets", **query)
        )

    async def image(self, lookup: ImageLookup) -> str:
        """Return the ID of the active image that matches."""
        if lookup.id:  # Clouds retire images, and that must show before an old server is deleted.
            return self._one("active image", lookup, await self._active_image(lookup.id))
        ours = {"name", "name_regex", "most_recent", "properties", "tags", "hidden"}
        query = lookup.model_dump(exclude_none=True, exclude=ours)
        query |= omit_none(tag=lookup.tags, os_hidden=lookup.hidden, status="active", limit=200)
        if lookup.name:  # Without an operator, Glance takes all before a colon for one.
            query["name"] = f"eq:{lookup.name}"
        # RE2 matches in linear time, whatever pattern a tenant writes.
        pattern = re2.compile(lookup.name_regex or "")
        found = [
            raw
            for raw in await self._list("image", "/images", "images", **query)
            if pattern.search(raw.get("name") or "")
            and lookup.name in (None, raw.get("name"))
            and (lookup.properties or {}).items() <= raw.items()
        ]
        if lookup.most_recent:
            found = sorted(found, key=lambda raw: (raw["created_at"], raw["name"] or ""))[-1:]
        return self._one("active image", lookup, found)

    async def _active_image(self, id_: str) -> list[Json]:
        """Return the image with this ID if it is active. A list would omit a hidden one."""
        async with self._locks[id_]:
            if id_ not in self._answers:
                image: Json = {}
                with self._ctx.translate_errors("Cannot read the image"), suppress(NotFound):
                    image = await self._resources.cloud.request("image", "GET", f"/images/{id_}")
                self._answers[id_] = [image] if image.get("status") == "active" else []
        return self._answers[id_]

    async def flavor(self, id_: str | None, name: str | None) -> Json:
        """Return the whole flavor, because a creation needs its ID and a server shows its name."""
        flavors = await self._list("compute", "/flavors", "flavors")
        found = [raw for raw in flavors if raw["id"] == id_ or raw["name"] == name]
        if id_ and not found:  # A disabled flavor is not listed, but servers may still have it.
            with suppress(NotFound):
                reply = await self._resources.cloud.request("compute", "GET", f"/flavors/{id_}")
                found = [reply["flavor"]]
        self._one("flavor", Lookup(**omit_none(id=id_, name=name)), found)
        return found[0]

    async def volume_type(self, name_or_id: str) -> str:
        """Return the name of a volume type, because a volume shows the name and not the ID."""
        types = await self._list("block-storage", "/types", "volume_types")
        found = [raw for raw in types if name_or_id in (raw["id"], raw["name"])]
        self._one("volume type", Lookup(name=name_or_id), found)
        return str(found[0]["name"])

    async def secret(self, ref: SecretKey) -> bytes:
        """Return one value of a Secret in the object's namespace."""
        with suppress(kubernetes.NotFound, KeyError):
            raw = await self._caches.client.get(SECRETS, Key(self._ctx.obj.key.namespace, ref.name))
            return base64.b64decode(raw["data"][ref.key])
        message = f"There is no Secret {ref.name} with the key {ref.key}."
        raise Progressing("ReferenceNotFound", message, after=self._ctx.slow_poll)

    def id_of(self, type_: ResourceType, name: str) -> str:
        """Return the ID of the resource of another object in the namespace."""
        kind = _KINDS[type_]
        if (other := self.cached_object(kind, name)) is None:
            raise Progressing("ReferenceNotFound", f"There is no {kind} {name} in this namespace.")
        # Objects that are imported together show their changes before any of them is approved.
        if other.status.id is None and other.import_id and self._resources.is_preview:
            self.pending_imports.add((kind, name))
            return other.import_id
        if other.status.id is None:
            verb = "imported" if other.import_id else "made"
            raise Progressing("ReferenceNotReady", f"The {kind} {name} has yet to be {verb}.")
        return other.status.id

    async def _list(self, service: str, path: str, field: str, **query: Any) -> list[Json]:
        query_id = digest(path, query)
        async with self._locks[query_id]:
            if query_id not in self._answers:
                with self._ctx.translate_errors(f"Cannot list {field.replace('_', ' ')}"):
                    self._answers[query_id] = await self._resources.cloud.list(
                        service, path, field, **query
                    )
        return self._answers[query_id]

    def _one(self, noun: str, lookup: Lookup, found: list[Json]) -> str:
        """Return the ID of the only match, or raise `NotReady` with what was asked for."""
        asked = lookup.model_dump(by_alias=True, exclude_none=True).items()
        what = ", ".join(f"{name} {value}" for name, value in asked) or "anything"
        if not found:
            message = f"No {noun} matches {what}."
            raise Progressing("LookupFailed", message, after=self._ctx.slow_poll)
        if len(found) > 1:
            candidates = sorted(f"{raw.get('name') or 'unnamed'} ({raw['id']})" for raw in found)
            raise Stalled(
                "LookupAmbiguous",
                f"More than one {noun} matches {what}: {listing(candidates, limit=10)}. "
                "Narrow it, or give an ID.",
                after=self._ctx.slow_poll,
            )
        return str(found[0]["id"])


def _joined(tags: list[str] | None) -> str | None:
    return ",".join(tags) if tags else None
