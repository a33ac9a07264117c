"""This module builds the watches that say which objects to reconcile when something changes.

The controller's own kind is its primary kind, and the kind that changes is the source. A `delay`
is in seconds, and lets a burst of changes cost one reconcile.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from ebbtide.reconcilers.framework.api.objects import AnyObject, is_edit
from ebbtide.reconcilers.framework.runtime.controller import Watch
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.namespaces import Namespace
from ebbtide.watchers.resources import Key, Resource
from ebbtide.watchers.store import T

#: This says whether an update, from the old version to the new, needs a reconcile. A creation or
#: a deletion always does.
Predicate = Callable[[Any, Any], bool]


def _always(old: object, new: object) -> bool:
    return True


def map_objects(
    source: Informer[T],
    map_func: Callable[[T], Iterable[Key]],
    *,
    when: Predicate = _always,
    delay: float = 0,
) -> Watch[T]:
    """Enqueue the keys that `map_func` returns for the old and the new version of an object."""

    def keys(old: T | None, new: T | None) -> Iterable[Key]:
        if old and new and not when(old, new):
            return ()
        return dict.fromkeys(key for obj in (old, new) if obj for key in map_func(obj))

    return Watch(source, keys, delay)


def for_self(primary: Informer[Any], *, delay: float = 0) -> Watch[Any]:
    """Enqueue an object when it is created, edited or deleted, but not when its status changes."""
    return map_objects(primary, lambda obj: [obj.key], when=is_edit, delay=delay)


def for_owner(children: Informer[Any], owners: Resource, *, delay: float = 0) -> Watch[Any]:
    """Enqueue the owners of an object when anything about it changes, its status included."""

    def owner_keys(child: AnyObject) -> list[Key]:
        return child.owner_keys(owners)

    return map_objects(children, owner_keys, delay=delay)


def for_references(
    source: Informer[T],
    primary: Informer[Any],
    index_values: Callable[[T], Iterable[Hashable]],
    *,
    when: Predicate = _always,
    delay: float = 0,
) -> Watch[T]:
    """Enqueue the primary objects that are indexed under one of the changed object's values."""

    def referrers(obj: T) -> Iterable[Key]:
        return (each.key for value in index_values(obj) for each in primary.store.indexed(value))

    return map_objects(source, referrers, when=when, delay=delay)


def for_namespace(namespaces: Informer[Namespace], primary: Informer[Any]) -> Watch[Namespace]:
    """Enqueue the primary objects in a namespace when that namespace changes."""
    return map_objects(
        namespaces,
        lambda changed: (obj.key for obj in primary.store.in_namespace(changed.key.name)),
    )


def for_all(
    source: Informer[T], primary: Informer[Any], *, when: Predicate = _always, delay: float = 0
) -> Watch[T]:
    """Enqueue every primary object when any object of the source changes."""
    return map_objects(source, lambda _: (obj.key for obj in primary.store), when=when, delay=delay)
