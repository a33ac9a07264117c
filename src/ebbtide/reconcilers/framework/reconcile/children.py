"""This module creates, updates and deletes the Kubernetes objects that an object controls.

An object of the same name that has another controller, or none, is never changed.
"""

import base64
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from ebbtide.reconcilers.framework.api.metadata import SHARD
from ebbtide.reconcilers.framework.api.objects import AnyObject
from ebbtide.reconcilers.framework.api.permissions import WATCH_AND_PATCH, Permission
from ebbtide.reconcilers.framework.api.status import merge_patch
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.runtime.controller import Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.errors import NotFound
from ebbtide.watchers.informer import CacheState, Informer
from ebbtide.watchers.kinds import SECRETS
from ebbtide.watchers.resources import Json, Key, Object, Resource, identity

#: Only objects with this label are watched, so no other Secret is ever cached.
MANAGED_BY = "app.kubernetes.io/managed-by"
#: These are the only fields of a child that are set, besides its metadata.
_CONTENT = ("type", "data", "spec")


def child_permission(resource: Resource) -> Permission:
    """Return the permission that `Children` needs for one kind of child."""
    return Permission(resource, (*WATCH_AND_PATCH, "create", "delete"))


def owner_reference(owner: Object, *, controller: bool = True) -> Json:
    """Return the entry of `ownerReferences` that names the owner. A child has one controller."""
    return {
        "apiVersion": owner.resource.api_version,
        "kind": owner.resource.kind,
        "name": owner.key.name,
        "uid": owner.uid,
        **({"controller": True} if controller else {}),
    }


@dataclass(frozen=True)
class Wanted:
    """Wanted describes a child as its owner wants it."""

    resource: Resource
    name: str
    #: These are the child's fields besides its metadata. None keeps the child as it is.
    content: Json | None = field(repr=False)
    #: A value of None removes the annotation. The child's other annotations are left alone.
    annotations: Mapping[str, str | None] = field(default_factory=dict)


def secret(name: str, values: Mapping[str, str], *, type_: str = "Opaque") -> Wanted:
    """Return a child Secret that holds these values."""
    data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
    return Wanted(SECRETS, name, {"type": type_, "data": data})


class Taken(Exception):
    """An object has the name of a wanted child, and the owner is not its controller."""

    def __init__(self, child: "Child") -> None:
        whose = " ".join(child.owner[1:]) if child.owner else "somebody else"
        super().__init__(f"{child} belongs to {whose}, and is left alone.")
        self.child = child


@dataclass(frozen=True, slots=True, kw_only=True)
class Child(Object):
    """A Child is a child as an informer keeps it."""

    #: These are the apiVersion, kind and name of the child's controller.
    owner: tuple[str, str, str] | None
    owner_uid: str
    shard: str | None
    annotations: Mapping[str, str]
    #: The content is kept as a digest, so that no secret stays in memory.
    content: str

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        metadata = raw["metadata"]
        ref = next((r for r in metadata.get("ownerReferences", ()) if r.get("controller")), None)
        return cls(
            **identity(resource, raw),
            owner=ref and (ref["apiVersion"], ref["kind"], ref["name"]),
            owner_uid=ref["uid"] if ref else "",
            shard=metadata.get("labels", {}).get(SHARD),
            annotations={
                name: value
                for name, value in metadata.get("annotations", {}).items()
                if not name.startswith("kubectl.")  # Its last-applied-configuration has the data.
            },
            content=digest(_content(raw)),
        )


class Children:
    """Children watches some kinds of children, and makes them match what their owners want."""

    def __init__(self, manager: ManagerContext, resources: Iterable[Resource]) -> None:
        self._client = manager.client
        self._informers: dict[Resource, Informer[Child]] = {
            resource: manager.informer(
                resource,
                Child.from_json,
                index=lambda child: [child.owner_uid],
                query={"labelSelector": f"{MANAGED_BY}=ebbtide"},
                optional=resource.is_custom,
            )
            for resource in resources
        }

    def watches(self, owners: Resource) -> list[Watch[Child]]:
        """Return the watches that enqueue an owner when its child is changed or deleted."""

        def map_to_owner(old: Child | None, new: Child | None) -> list[Key]:
            # A new child enqueues nothing, because its owner's reconcile has just created it.
            if old and old.owner and old.owner[:2] == (owners.api_version, owners.kind):
                return [Key(old.key.namespace, old.owner[2])]
            return []

        return [Watch(informer, map_to_owner) for informer in self._informers.values()]

    def is_served(self, resource: Resource) -> bool:
        """Return whether the kind may be installed, which it is unless known to be absent."""
        return self._informers[resource].cache_state is not CacheState.ABSENT

    async def find(self, owner: AnyObject, resource: Resource, name: str) -> Child | None:
        """Return the owner's child of this kind and name, or None if it has none."""
        key = Key(owner.key.namespace, name)
        child = self._informers[resource].store.get(key)
        with suppress(NotFound):  # A child that was just created may not be in the cache yet.
            child = child or Child.from_json(resource, await self._client.get(resource, key))
        return child if child and child.owner_uid == owner.uid else None

    async def keep(self, owner: AnyObject, wanted: Wanted) -> None:
        """Create or update a child. Raise `Taken` if somebody else's object has its name."""
        key, metadata = Key(owner.key.namespace, wanted.name), _metadata(owner, wanted)
        cached = self._informers[wanted.resource].store.get(key)
        if wanted.content is None or (cached and _matches(cached, owner, wanted)):
            return
        try:
            raw = await self._client.get(wanted.resource, key)
        except NotFound:
            head = {"apiVersion": wanted.resource.api_version, "kind": wanted.resource.kind}
            given = {name: value for name, value in wanted.annotations.items() if value}
            body = (
                head
                | {"metadata": metadata | key._asdict() | {"annotations": given}}
                | wanted.content
            )
            await self._client.create(wanted.resource, body)
            return
        live = Child.from_json(wanted.resource, raw)
        # The UID is not compared, because a backup restores a child with its owner's old UID.
        if live.owner != (owner.resource.api_version, owner.resource.kind, owner.key.name):
            raise Taken(live)
        is_watched = raw["metadata"].get("labels", {}).get(MANAGED_BY) == "ebbtide"
        if not (is_watched and _matches(live, owner, wanted)):
            patch = merge_patch(_content(raw), wanted.content) | {"metadata": metadata}
            await self._client.patch(wanted.resource, key, patch, version=live.resource_version)

    async def prune(self, owner: AnyObject, wanted: Iterable[Wanted]) -> None:
        """Delete the owner's unwanted children. Raise `Conflict` if one has changed unseen."""
        names = {(each.resource, each.name) for each in wanted}
        for resource, informer in self._informers.items():
            for child in informer.store.indexed(owner.uid):
                is_ours = child.key.namespace == owner.key.namespace
                if is_ours and (resource, child.key.name) not in names:
                    with suppress(NotFound):
                        await informer.delete(child)


def _content(raw: Json) -> Json:
    return {name: raw[name] for name in _CONTENT if name in raw}


def _matches(child: Child, owner: AnyObject, wanted: Wanted) -> bool:
    return (
        (child.owner_uid, child.shard) == (owner.uid, owner.shard)
        and child.content == digest(wanted.content)
        and all(child.annotations.get(name) == value for name, value in wanted.annotations.items())
    )


def _metadata(owner: AnyObject, wanted: Wanted) -> Json:
    return {
        "labels": {MANAGED_BY: "ebbtide", SHARD: owner.shard},
        "annotations": dict(wanted.annotations),
        "ownerReferences": [owner_reference(owner)],
    }
