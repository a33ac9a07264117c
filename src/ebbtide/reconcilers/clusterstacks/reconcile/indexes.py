"""This module indexes the caches, so that a change finds the few objects that it affects."""

from collections.abc import Hashable, Iterator

from ebbtide.reconcilers.clusterstacks.api.objects import (
    CachedNodeImage,
    CachedProviderRelease,
    CachedRelease,
    CachedStack,
)
from ebbtide.reconcilers.framework.api.objects import AnyObject
from ebbtide.watchers.resources import Key, Object

# The values to look up


def owned_by(owner: Object) -> Hashable:
    """Return the index value of the owner's children."""
    return "owned by", owner.resource.kind, owner.key


def referring_to(target: Key) -> Hashable:
    """Return the index value of the objects whose `providerRef` names the target."""
    return "referring to", target


def with_class(cluster_class: Key) -> Hashable:
    """Return the index value of the ClusterStackReleases that have applied a ClusterClass."""
    return "with the class", cluster_class


def of_family(namespace: str, family: str) -> Hashable:
    """Return the index value of a namespace's ClusterStacks of one family of releases."""
    return "of the family", namespace, family


def in_conflict(namespace: str) -> Hashable:
    """Return the index value of the provider's releases that disagree about a shared image."""
    return "in conflict", namespace


# The values under which each kind is indexed


def index_stack(stack: CachedStack) -> Iterator[Hashable]:
    yield from _provider_ref(stack)
    if stack.spec:
        yield of_family(stack.key.namespace, stack.spec.family)


def index_release(release: CachedRelease) -> Iterator[Hashable]:
    yield from _owners(release)
    yield from _provider_ref(release)
    for name in release.class_names:
        yield with_class(Key(release.key.namespace, name))


def index_provider_release(release: CachedProviderRelease) -> Iterator[Hashable]:
    yield from _owners(release)
    ready = release.ready_condition
    if ready and ready.reason in ("ImageConflict", "IdentityConflict"):
        yield in_conflict(release.key.namespace)


def index_image(image: CachedNodeImage) -> Iterator[Hashable]:
    yield from _owners(image)
    yield image.secret


def _owners(obj: AnyObject) -> Iterator[Hashable]:
    for owner in obj.owner_references:
        yield "owned by", owner["kind"], Key(obj.key.namespace, owner["name"])


def _provider_ref(obj: CachedStack | CachedRelease) -> Iterator[Hashable]:
    if obj.spec and (ref := obj.spec.provider_ref) and ref.name:
        yield referring_to(Key(obj.key.namespace, ref.name))
