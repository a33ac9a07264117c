"""This module creates the area's informers, and says which objects each change affects."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from ebbtide.reconcilers.clients import clusterapi
from ebbtide.reconcilers.clusterstacks.api import provider_models, stack_models
from ebbtide.reconcilers.clusterstacks.api.addon_models import ClusterAddon, addon_key
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.api.objects import (
    CachedAddon,
    CachedNodeImage,
    CachedProviderRelease,
    CachedRelease,
    CachedStack,
    CachedTemplate,
    ClusterClassSummary,
    ClusterSummary,
)
from ebbtide.reconcilers.clusterstacks.api.provider_models import PROVIDER_RELEASES
from ebbtide.reconcilers.clusterstacks.api.stack_models import RELEASES, STACKS
from ebbtide.reconcilers.clusterstacks.classes.allowed import OWNED
from ebbtide.reconcilers.clusterstacks.reconcile import indexes
from ebbtide.reconcilers.clusterstacks.reconcile.owners import children_of
from ebbtide.reconcilers.clusterstacks.releases import retention
from ebbtide.reconcilers.framework.api.objects import AnyObject, is_edit
from ebbtide.reconcilers.framework.reconcile.credentials import CredentialSecrets
from ebbtide.reconcilers.framework.reconcile.predecessor import Predecessor
from ebbtide.reconcilers.framework.runtime import handlers
from ebbtide.reconcilers.framework.runtime.controller import Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key

#: The two operators that the area replaces hold these Leases while they run.
PROVIDER_LEASE = "26a5dd7c.clusterstack.x-k8s.io"
OPERATOR_LEASE = "clusterstack.x-k8s.io"


class ProviderCaches:
    """This holds the informers that the provider's kinds need, which run with --provider-only."""

    def __init__(self, manager: ManagerContext, *, deletes_images: bool) -> None:
        self.releases = manager.informer_for(
            provider_models.OpenStackClusterStackRelease,
            CachedProviderRelease,
            index=indexes.index_provider_release,
        )
        self.images = manager.informer_for(
            provider_models.OpenStackNodeImageRelease, CachedNodeImage, index=indexes.index_image
        )
        self.secrets = CredentialSecrets(
            manager,
            "clusterstacks",
            key="clouds.yaml",
            users=[self.images],
            secret_of=lambda image: image.secret,
            needs_finalizer=deletes_images,
        )
        self.predecessor = Predecessor(
            manager, name="cluster-stack-provider-openstack", lease=PROVIDER_LEASE
        )

    def release_watches(self) -> list[Watch[Any]]:
        """Return the watches that enqueue OpenStackClusterStackReleases."""

        def sharing_an_image(release: CachedProviderRelease) -> list[Key]:
            images = children_of(self.images, release)
            return [owner for image in images for owner in image.owner_keys(PROVIDER_RELEASES)]

        def in_conflict(obj: AnyObject) -> list[Hashable]:
            return [indexes.in_conflict(obj.key.namespace)]

        return [
            handlers.for_owner(self.images, PROVIDER_RELEASES),
            # Releases that share an image must agree on it, and any edit may start or end that.
            handlers.map_objects(self.releases, sharing_an_image, when=is_edit),
            handlers.for_references(self.releases, self.releases, in_conflict, when=is_edit),
            handlers.for_references(self.images, self.releases, in_conflict, when=is_edit),
        ]

    def image_watches(self) -> list[Watch[Any]]:
        """Return the watches that enqueue OpenStackNodeImageReleases."""
        return [
            handlers.for_references(self.releases, self.images, _children, when=is_edit),
            self.secrets.rotations(self.images),
        ]


class StackCaches:
    """This holds the informers that ClusterStacks and ClusterStackReleases need."""

    def __init__(
        self, manager: ManagerContext, provider: ProviderCaches, *, with_addons: bool = False
    ) -> None:
        self.stacks = manager.informer_for(
            stack_models.ClusterStack, CachedStack, index=indexes.index_stack
        )
        self.releases = manager.informer_for(
            stack_models.ClusterStackRelease, CachedRelease, index=indexes.index_release
        )
        self.templates = manager.informer_for(
            provider_models.OpenStackClusterStackReleaseTemplate, CachedTemplate
        )
        self.provider_releases = provider.releases
        self.addons = (
            manager.informer_for(ClusterAddon, CachedAddon, optional=True) if with_addons else None
        )
        #: Clusters are indexed by the namespace of their class.
        self.clusters = manager.informer(
            clusterapi.CLUSTERS,
            ClusterSummary.from_json,
            index=lambda cluster: [key.namespace] if (key := cluster.cluster_class) else [],
            optional=True,
        )
        self._classes = manager.informer(
            clusterapi.CLASSES,
            ClusterClassSummary.from_json,
            query={"labelSelector": "=".join(OWNED)},
            optional=True,
        )
        self.predecessor = Predecessor(manager, name="cluster-stack-operator", lease=OPERATOR_LEASE)

    def stack_watches(self) -> list[Watch[Any]]:
        """Return the watches that enqueue ClusterStacks."""

        def owners_of(releases: Iterable[Key]) -> list[Key]:
            found = filter(None, map(self.releases.store.get, releases))
            return [owner for release in found for owner in release.owner_keys(STACKS)]

        def sharing_a_release(stack: CachedStack) -> list[Key]:
            return owners_of(release.key for release in children_of(self.releases, stack))

        def of_family(key: Key) -> list[Key]:
            if (release := ReleaseName.parse(key.name)) is None:
                return []
            stacks = self.stacks.store.indexed(indexes.of_family(key.namespace, release.family))
            return [stack.key for stack in stacks]

        def of_class(key: Key) -> list[Key]:
            return [*of_family(key), *owners_of(self._releases_with(key))]

        return [
            handlers.for_owner(self.releases, STACKS),
            handlers.for_references(self.templates, self.stacks, _referrers, when=is_edit),
            # The first owner of a shared release sets its spec, and the next may have to take over.
            handlers.map_objects(self.stacks, sharing_a_release, when=is_edit),
            # A provider's release has the name of the ClusterStackRelease that it serves.
            handlers.map_objects(
                self.provider_releases, lambda release: owners_of([release.key]), when=is_edit
            ),
            # A stack that wants a release cannot own it until its deletion has finished.
            Watch(self.releases, lambda old, new: of_family(old.key) if old and not new else []),
            self._for_clusters(of_class),
        ]

    def release_watches(self) -> list[Watch[Any]]:
        """Return the watches that enqueue ClusterStackReleases."""
        return [
            handlers.for_references(self.stacks, self.releases, _children, when=is_edit),
            handlers.for_references(self.provider_releases, self.releases, _referrers),
            handlers.for_owner(self.provider_releases, RELEASES),
            # A new class enqueues nothing, because its release's reconcile has just applied it.
            Watch(self._classes, lambda old, _: self._releases_with(old.key) if old else []),
            self._for_clusters(self._releases_with),
        ]

    def release_of(self, cluster: ClusterSummary) -> CachedRelease | None:
        """Return the ClusterStackRelease behind a Cluster's class, or None if there is none."""
        keys = self._releases_with(cluster.cluster_class) if cluster.cluster_class else []
        return next(filter(None, map(self.releases.store.get, keys)), None)

    def _releases_with(self, cluster_class: Key) -> list[Key]:
        """Return the release that a ClusterClass is named after, and those that have applied it."""
        name = ReleaseName.parse(cluster_class.name)
        keys = [Key(cluster_class.namespace, str(name))] if name else []
        applying = self.releases.store.indexed(indexes.with_class(cluster_class))
        return [*keys, *(release.key for release in applying)]

    def _for_clusters(self, map_class: Callable[[Key], list[Key]]) -> Watch[ClusterSummary]:
        """Enqueue the keys that `map_class` returns for a class that gains or loses a Cluster."""
        return handlers.map_objects(
            self.clusters,
            lambda cluster: map_class(key) if (key := cluster.cluster_class) else [],
            when=lambda old, new: old.cluster_class != new.cluster_class,
        )


@dataclass(frozen=True)
class AddonCaches:
    """This says which ClusterAddons and Clusters a change affects, with --cluster-addons."""

    addons: Informer[CachedAddon]
    stacks: StackCaches

    def addon_watches(self) -> list[Watch[Any]]:
        """Return the watches that enqueue ClusterAddons."""
        return [
            handlers.map_objects(self.stacks.clusters, lambda cluster: [addon_key(cluster.key)]),
            self._for_releases(addon_key),
        ]

    def cluster_watches(self) -> list[Watch[Any]]:
        """Return the watches that enqueue the Clusters which may need a ClusterAddon."""
        return [
            handlers.map_objects(self.stacks.clusters, lambda cluster: [cluster.key]),
            handlers.map_objects(self.addons, lambda addon: [addon.cluster], when=is_edit),
            self._for_releases(lambda cluster: cluster),
            self.stacks.predecessor.handover(self.stacks.clusters),
        ]

    def _for_releases(self, map_cluster: Callable[[Key], Key]) -> Watch[CachedRelease]:
        """Enqueue a key for each Cluster of a release that comes, goes or changes its state."""

        def keys(release: CachedRelease) -> list[Key]:
            clusters = self.stacks.clusters.store.indexed(release.key.namespace)
            return [map_cluster(each.key) for each in retention.users(release, clusters)]

        def state(release: CachedRelease) -> object:
            return release.shard, release.class_names, release.is_ready

        return handlers.map_objects(
            self.stacks.releases, keys, when=lambda old, new: state(old) != state(new)
        )


def _children(owner: AnyObject) -> list[Hashable]:
    return [indexes.owned_by(owner)]


def _referrers(target: AnyObject) -> list[Hashable]:
    return [indexes.referring_to(target.key)]
