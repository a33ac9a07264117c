"""The area's informers, and which objects each change concerns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from ebbtide.reconcilers.aws.api.models import AwsResource, SharedSpec
from ebbtide.reconcilers.aws.api.objects import AwsObject
from ebbtide.reconcilers.aws.grants.models import Grant, NamespaceGrant
from ebbtide.reconcilers.framework.api.objects import is_edit
from ebbtide.reconcilers.framework.reconcile.children import SECRETS, Children
from ebbtide.reconcilers.framework.runtime.controller import Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.namespaces import NAMESPACES, Namespace
from ebbtide.watchers.resources import Key, Resource
from ebbtide.watchers.store import Store

SERVICE_ACCOUNTS = Resource("", "v1", "serviceaccounts", "ServiceAccount")
SERVICE_ENTRIES = Resource("networking.istio.io", "v1", "serviceentries", "ServiceEntry")
CHILDREN = (SECRETS, SERVICE_ACCOUNTS, SERVICE_ENTRIES)

# Each kind has its own watch. This lets what was applied along with an object arrive too.
NEIGHBOUR_DELAY = 0.5

Objects = Store[AwsObject]


class AwsCaches:
    def __init__(self, manager: ManagerContext, models: Iterable[type[AwsResource]]) -> None:
        self.client = manager.client
        self.objects = {
            model.resource.kind: manager.informer(
                model.resource, partial(AwsObject.from_json, model)
            )
            for model in models
        }
        self.grants = manager.informer(NamespaceGrant.resource, Grant.from_json)
        self.namespaces = manager.informer(NAMESPACES, Namespace.from_json)
        self.children = Children(manager, CHILDREN)

    def neighbours(self, obj: AwsObject, *kinds: str) -> list[AwsObject]:
        stores = [self.objects[kind].store for kind in kinds]
        found = [other for store in stores for other in store.in_namespace(obj.key.namespace)]
        return sorted(found, key=str)

    def labels_of(self, namespace: str) -> Mapping[str, str] | None:
        found = self.namespaces.store.get(Key("", namespace))
        return found.labels if found else None

    def watches(self, kind: str, follows: Sequence[str]) -> list[Watch[Any]]:
        own = self.objects[kind]
        by_neighbour = partial(self._concerned_by_neighbour, own.store, follows)
        return [
            Watch(
                own, partial(_concerned_by_own, own.store), NEIGHBOUR_DELAY * (kind == "Principal")
            ),
            *(Watch(self.objects[other], by_neighbour, NEIGHBOUR_DELAY) for other in follows),
            Watch(self.grants, partial(self._concerned_by_grant, own.store)),
            Watch(self.namespaces, partial(_concerned_by_namespace, own.store)),
            *self.children.watches(own.resource),
        ]

    def _concerned_by_neighbour(
        self, own: Objects, follows: Sequence[str], old: AwsObject | None, new: AwsObject | None
    ) -> Iterator[Key]:
        if old and new and old.for_neighbours == new.for_neighbours:
            return
        for changed in filter(None, (old, new)):
            for obj in own.in_namespace(changed.key.namespace):
                if obj.is_related_to(changed) and not self._expects_more(obj, follows):
                    yield obj.key

    def _concerned_by_grant(
        self, own: Objects, old: Grant | None, new: Grant | None
    ) -> Iterator[Key]:
        specs = [grant.spec for grant in (old, new) if grant and grant.spec]
        if is_edit(old, new):
            for key in (obj.key for obj in own):
                if any(spec.covers(key.namespace, self.labels_of(key.namespace)) for spec in specs):
                    yield key

    def _expects_more(self, obj: AwsObject, follows: Sequence[str]) -> bool:
        """What was applied together reaches a Principal in one update, after the last."""
        return any(
            other.is_being_created and other.shard == obj.shard and other.is_related_to(obj)
            for other in self.neighbours(obj, *follows)
            if isinstance(other.spec, SharedSpec)
        )

    def grant_watches(self) -> list[Watch[Any]]:
        return [
            Watch(self.grants, lambda old, new: [new.key] if new and is_edit(old, new) else []),
            Watch(self.namespaces, lambda *_: [g.key for g in self.grants.store], NEIGHBOUR_DELAY),
        ]


def _concerned_by_own(own: Objects, old: AwsObject | None, new: AwsObject | None) -> Iterator[Key]:
    if new and is_edit(old, new):
        yield new.key
    if old and not new:
        yield old.key
        # It may have made room under a grant.
        yield from (obj.key for obj in own.in_namespace(old.key.namespace) if not obj.is_ready)


def _concerned_by_namespace(own: Objects, _: Namespace | None, new: Namespace | None) -> list[Key]:
    return [obj.key for obj in own.in_namespace(new.key.name)] if new else []
