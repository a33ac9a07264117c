"""This module says which objects to reconcile when something else changes."""

from collections.abc import Iterator
from typing import Any

from ebbtide.reconcilers.aws.api.models import SharedSpec
from ebbtide.reconcilers.aws.api.objects import AwsObject
from ebbtide.reconcilers.aws.engine.caches import AwsCaches
from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.aws.grants.admission import GrantAdmission
from ebbtide.reconcilers.aws.grants.models import GrantObject
from ebbtide.reconcilers.framework.runtime import handlers
from ebbtide.reconcilers.framework.runtime.controller import Watch
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key


def watches_for(
    kind: AwsKind[Any], caches: AwsCaches, admission: GrantAdmission, *, delay: float
) -> list[Watch[Any]]:
    """Return a kind's watches. A change of a related object waits for `delay` seconds."""
    primary = caches.objects[kind.name]

    def map_related(changed: AwsObject) -> Iterator[Key]:
        for obj in primary.store.in_namespace(changed.key.namespace):
            if obj.is_related_to(changed) and not _expects_more(obj, kind, caches):
                yield obj.key

    def map_deleted(old: AwsObject | None, new: AwsObject | None) -> list[Key]:
        # A deletion may have made room under a grant's `maxCount`.
        siblings = primary.store.in_namespace(old.key.namespace) if old and not new else ()
        return [obj.key for obj in siblings if not obj.is_ready]

    return [
        *(
            handlers.map_objects(caches.objects[other], map_related, when=_is_visible, delay=delay)
            for other in kind.watched_kinds
        ),
        Watch(primary, map_deleted),
        *grant_watches(admission, primary),
        *caches.children.watches(primary.resource),
    ]


def grant_watches(admission: GrantAdmission, primary: Informer[Any]) -> list[Watch[Any]]:
    """Return the watches of what decides whether a kind's objects are granted."""

    def map_covered(grant: GrantObject) -> Iterator[Key]:
        return (obj.key for obj in primary.store if admission.covers(grant, obj.key.namespace))

    return [
        handlers.map_objects(admission.grants, map_covered, when=_changes_what_is_granted),
        handlers.for_namespace(admission.namespaces, primary),
    ]


def _changes_what_is_granted(old: GrantObject, new: GrantObject) -> bool:
    """Return whether a grant's update may matter to the objects that it covers."""
    return (old.spec, old.is_deleting, old.is_paused) != (new.spec, new.is_deleting, new.is_paused)


def _is_visible(old: AwsObject, new: AwsObject) -> bool:
    """Return whether related objects can see an update. Any other costs them no call to AWS."""
    return _visible_part(old) != _visible_part(new)


def _visible_part(obj: AwsObject) -> object:
    record = obj.status.stack
    status = obj.status.model_dump(exclude={"conditions", "observed_generation", "stack"})
    lifecycle = obj.is_being_created, obj.is_deleting
    return obj.spec, obj.access_group, lifecycle, record.id, record.inputs, status


def _expects_more(obj: AwsObject, kind: AwsKind[Any], caches: AwsCaches) -> bool:
    """Return whether a related resource is still being created.

    Resources that were applied together then reach their Principal in one update, after the last.
    """
    return any(
        other.is_being_created and other.shard == obj.shard and other.is_related_to(obj)
        for other in caches.neighbours(obj, *kind.watched_kinds)
        if isinstance(other.spec, SharedSpec)
    )
