"""The index values by which the caches find the few objects that a change concerns."""

from collections.abc import Hashable, Iterator
from typing import Any

from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.api.objects import (
    CachedNodeImage,
    CachedProviderRelease,
    CachedRelease,
    CachedStack,
    ClusterStackObject,
    secret_of,
)
from ebbtide.watchers.resources import Key, Resource


def owned_by(resource: Resource, owner: Key) -> Hashable:
    return "owned by", resource.kind, owner


def referring_to(key: Key) -> Hashable:
    """Return the value of the objects whose `providerRef` names this one."""
    return "referring to", key


def with_class(key: Key) -> Hashable:
    """Return the value of the ClusterStackReleases that have applied this ClusterClass."""
    return "with the class", key


def of_family(namespace: str, family: str) -> Hashable:
    return "of the family", namespace, family


def in_conflict(namespace: str) -> Hashable:
    """Return the value of the releases that disagree with another one on a shared image."""
    return "in conflict", namespace


def of_stack(stack: CachedStack) -> Iterator[Hashable]:
    yield from _reference(stack)
    if stack.spec:
        yield of_family(stack.key.namespace, stack.spec.family)


def of_release(release: CachedRelease) -> Iterator[Hashable]:
    yield from _owners(release)
    yield from _reference(release)
    for each in release.status.resources:
        if each.kind == "ClusterClass":
            yield with_class(Key(release.key.namespace, each.name))


def of_provider_release(release: CachedProviderRelease) -> Iterator[Hashable]:
    yield from _owners(release)
    if release.readiness and release.readiness.reason in ("ImageConflict", "IdentityConflict"):
        yield in_conflict(release.key.namespace)


def of_image(image: CachedNodeImage) -> Iterator[Hashable]:
    yield from _owners(image)
    yield secret_of(image)


def release_named_by(cluster_class: Key) -> Key | None:
    """Return the key of the release after which a ClusterClass is named."""
    release = ReleaseName.parse(cluster_class.name)
    return Key(cluster_class.namespace, str(release)) if release else None


def _owners(obj: ClusterStackObject[Any, Any]) -> Iterator[Hashable]:
    for owner in obj.owners:
        yield "owned by", owner["kind"], Key(obj.key.namespace, owner["name"])


def _reference(obj: CachedStack | CachedRelease) -> Iterator[Hashable]:
    if obj.spec and (ref := obj.spec.provider_ref) and ref.name:
        yield referring_to(Key(obj.key.namespace, ref.name))
