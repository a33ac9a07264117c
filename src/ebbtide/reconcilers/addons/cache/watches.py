"""This module says which objects to reconcile when an object of another kind changes.

A `delay` is in seconds. With it, a wave of installs costs a few writes of a HelmOp's or a
ClusterGroup's status instead of one for each cluster.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from ebbtide.reconcilers.addons.api.clusters import Cluster, ClusterClass
from ebbtide.reconcilers.addons.api.objects import (
    CachedAddonRelease,
    CachedClusterGroup,
    CachedHelmOp,
)
from ebbtide.reconcilers.addons.cache import indexing
from ebbtide.reconcilers.addons.cache.caches import AddonCaches, lookup
from ebbtide.reconcilers.framework.api.objects import is_edit
from ebbtide.reconcilers.framework.runtime import handlers
from ebbtide.reconcilers.framework.runtime.controller import Watch
from ebbtide.watchers.resources import Key, Object


def for_helm_ops(caches: AddonCaches, *, delay: float) -> list[Watch[Any]]:
    def map_group(group: CachedClusterGroup) -> list[Key]:
        namespace, name = group.key
        if group.spec is None:  # An invalid group stalls every HelmOp of its namespace.
            return _keys(caches.helm_ops.store.in_namespace(namespace))
        values = (namespace, indexing.READS_GROUP, name), (namespace, indexing.READS_ANY_GROUP)
        return _keys(lookup(caches.helm_ops, values))

    def map_cluster(cluster: Cluster) -> Iterator[Key]:
        groups = caches.possible_groups(cluster)
        values = [(group.key.namespace, indexing.GROUP, group.key.name) for group in groups]
        yield from _keys(lookup(caches.helm_ops, [*indexing.of_cluster(cluster), *values]))
        yield from (release.helm_op for release in caches.releases_on(cluster.key))

    def map_class(cluster_class: ClusterClass) -> list[Key]:
        # Its labels are the labels of a group, which only a selector of groups reads.
        value = cluster_class.key.namespace, indexing.READS_ANY_GROUP
        return _keys(lookup(caches.helm_ops, [value]))

    return [
        handlers.map_objects(caches.groups, map_group, when=is_edit),
        handlers.map_objects(caches.clusters, map_cluster, delay=delay),
        handlers.map_objects(caches.classes, map_class, delay=delay),
        handlers.map_objects(caches.releases, lambda release: [release.helm_op], delay=delay),
    ]


def for_cluster_groups(caches: AddonCaches, *, delay: float) -> list[Watch[Any]]:
    def map_release(release: CachedAddonRelease) -> list[Key]:
        cluster = caches.clusters.store.get(release.cluster)
        return _keys(caches.possible_groups(cluster)) if cluster else []

    return [
        handlers.for_references(caches.clusters, caches.groups, indexing.of_cluster, delay=delay),
        handlers.map_objects(caches.releases, map_release, delay=delay),
    ]


def for_addon_releases(caches: AddonCaches) -> list[Watch[Any]]:
    def map_waiting(changed: CachedAddonRelease) -> list[Key]:
        """Return the AddonReleases that may wait for this dependency, or for its release's name."""
        namespace, name = changed.helm_op
        needing = (namespace, indexing.DEPENDS_ON, name), (namespace, indexing.DEPENDS_ON_ANY)
        dependants = lookup(caches.helm_ops, needing)
        values = [
            *((indexing.OF_AND_ON, helm_op.key, changed.cluster) for helm_op in dependants),
            *indexing.of_release_names(changed),
        ]
        others = (each for each in lookup(caches.releases, values) if each.key != changed.key)
        return [other.key for other in others if other.own_state[0] != "Ready"]

    def map_helm_op(helm_op: CachedHelmOp) -> list[Key]:
        return _keys(caches.releases_of(helm_op.key))

    return [
        handlers.map_objects(
            caches.releases, map_waiting, when=lambda old, new: old.state != new.state
        ),
        handlers.map_objects(caches.helm_ops, map_helm_op, when=is_edit),
        handlers.map_objects(caches.clusters, lambda c: _keys(caches.releases_on(c.key))),
        caches.predecessor.handover(caches.releases),
    ]


def _keys(objects: Iterable[Object]) -> list[Key]:
    return [obj.key for obj in objects]
