"""The area's informers, and which objects each change concerns."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any

from ebbtide.reconcilers.clients import clusterapi
from ebbtide.reconcilers.clusterstacks.api import provider_models, stack_models
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.api.objects import (
    CachedNodeImage,
    CachedProviderRelease,
    CachedRelease,
    CachedStack,
    CachedTemplate,
    Cluster,
    ClusterClass,
    ClusterStackObject,
    secret_of,
)
from ebbtide.reconcilers.clusterstacks.api.provider_models import PROVIDER_RELEASES
from ebbtide.reconcilers.clusterstacks.api.stack_models import STACKS
from ebbtide.reconcilers.clusterstacks.classes.applying import OWNED
from ebbtide.reconcilers.clusterstacks.reconcile import indexes
from ebbtide.reconcilers.framework.api.models import CustomResource
from ebbtide.reconcilers.framework.api.objects import is_edit
from ebbtide.reconcilers.framework.reconcile.credentials import CredentialSecrets
from ebbtide.reconcilers.framework.reconcile.legacy import edits
from ebbtide.reconcilers.framework.reconcile.predecessor import Predecessor
from ebbtide.reconcilers.framework.runtime.controller import Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key, Resource

PROVIDER_LEASE = "26a5dd7c.clusterstack.x-k8s.io"
OPERATOR_LEASE = "clusterstack.x-k8s.io"


class ProviderCaches:
    def __init__(self, manager: ManagerContext, *, holds_secrets: bool) -> None:
        self.releases: Informer[CachedProviderRelease] = _informer(
            manager, provider_models.OpenStackClusterStackRelease, indexes.of_provider_release
        )
        self.images: Informer[CachedNodeImage] = _informer(
            manager, provider_models.OpenStackNodeImageRelease, indexes.of_image
        )
        self.secrets = CredentialSecrets(
            manager,
            "clusterstacks",
            key="clouds.yaml",
            users=[self.images],
            secret_of=secret_of,
            needs_finalizer=holds_secrets,
        )
        self.predecessor = Predecessor(
            manager, name="cluster-stack-provider-openstack", lease=PROVIDER_LEASE
        )

    def release_watches(self) -> list[Watch[Any]]:
        own = self.releases

        def of_release(key: Key) -> list[Key]:
            """Releases that share an image have to agree on it."""
            images = self.images.store.indexed(indexes.owned_by(PROVIDER_RELEASES, key))
            sharing = [owner for each in images for owner in each.owner_keys(PROVIDER_RELEASES)]
            return [key, *sharing, *_keys(own, indexes.in_conflict(key.namespace))]

        def of_image(key: Key) -> list[Key]:
            return _keys(own, indexes.in_conflict(key.namespace))

        return [
            _edits(own, of_release),
            _edits(self.images, of_image),
            _owners(self.images, PROVIDER_RELEASES),
            self.predecessor.handover(own),
        ]

    def image_watches(self) -> list[Watch[Any]]:
        own = self.images
        return [
            edits(own),
            _edits(self.releases, lambda key: _keys(own, indexes.owned_by(PROVIDER_RELEASES, key))),
            self.secrets.rotations(own),
            self.predecessor.handover(own),
        ]


class StackCaches:
    def __init__(self, manager: ManagerContext, provider: ProviderCaches) -> None:
        self.stacks: Informer[CachedStack] = _informer(
            manager, stack_models.ClusterStack, indexes.of_stack
        )
        self.releases: Informer[CachedRelease] = _informer(
            manager, stack_models.ClusterStackRelease, indexes.of_release
        )
        self.templates: Informer[CachedTemplate] = _informer(
            manager, provider_models.OpenStackClusterStackReleaseTemplate
        )
        self.provider_releases = provider.releases
        #: Indexed by the namespace of their class.
        self.clusters = manager.informer(
            clusterapi.CLUSTERS,
            Cluster.from_json,
            index=lambda cluster: [key.namespace] if (key := cluster.cluster_class) else [],
            optional=True,
        )
        self._classes = manager.informer(
            clusterapi.CLASSES,
            ClusterClass.from_json,
            query={"labelSelector": "=".join(OWNED)},
            optional=True,
        )
        self.predecessor = Predecessor(manager, name="cluster-stack-operator", lease=OPERATOR_LEASE)

    def stack_watches(self) -> list[Watch[Any]]:
        own = self.stacks

        def owners_of(releases: Iterable[Key]) -> list[Key]:
            found = filter(None, map(self.releases.store.get, releases))
            return [owner for release in found for owner in release.owner_keys(STACKS)]

        def of_stack(key: Key) -> list[Key]:
            """Of two stacks that share a release, the first has the say."""
            return [key, *owners_of(_keys(self.releases, indexes.owned_by(STACKS, key)))]

        def of_family(key: Key) -> list[Key]:
            release = ReleaseName.parse(key.name)
            return _keys(own, indexes.of_family(key.namespace, release.family)) if release else []

        def of_class(key: Key) -> list[Key]:
            return [*of_family(key), *owners_of(self._releases_with(key))]

        return [
            _edits(own, of_stack),
            _edits(self.templates, lambda key: _keys(own, indexes.referring_to(key))),
            _edits(self.provider_releases, lambda key: owners_of([key])),
            _owners(self.releases, STACKS),
            # A stack that wants a release cannot own it while it is being deleted.
            Watch(self.releases, lambda old, new: of_family(old.key) if old and not new else []),
            self._users(of_class),
            self.predecessor.handover(own),
        ]

    def release_watches(self) -> list[Watch[Any]]:
        own = self.releases

        def of_provider(*versions: CachedProviderRelease | None) -> list[Key]:
            keys = {each.key for each in filter(None, versions)}
            return [found for key in keys for found in _keys(own, indexes.referring_to(key))]

        return [
            edits(own),
            _edits(self.stacks, lambda key: _keys(own, indexes.owned_by(STACKS, key))),
            Watch(self.provider_releases, of_provider),
            _owners(self.provider_releases, own.resource),
            # One that is new was made by the pass that it would wake.
            Watch(self._classes, lambda old, _: self._releases_with(old.key) if old else []),
            self._users(self._releases_with),
            self.predecessor.handover(own),
        ]

    def _releases_with(self, cluster_class: Key) -> list[Key]:
        named = filter(None, [indexes.release_named_by(cluster_class)])
        return [*named, *_keys(self.releases, indexes.with_class(cluster_class))]

    def _users(self, of_class: Callable[[Key], list[Key]]) -> Watch[Cluster]:
        def concerned(old: Cluster | None, new: Cluster | None) -> list[Key]:
            classes = (cluster.cluster_class for cluster in filter(None, (old, new)))
            return [key for each in filter(None, classes) for key in of_class(each)]

        return Watch(self.clusters, concerned)


def _informer(
    manager: ManagerContext,
    model: type[CustomResource],
    index: Callable[[Any], Iterable[Hashable]] | None = None,
) -> Informer[Any]:
    return manager.informer(
        model.resource, partial(ClusterStackObject.from_json, model), index=index
    )


def _keys(informer: Informer[Any], value: Hashable) -> list[Key]:
    return [obj.key for obj in informer.store.indexed(value)]


def _edits(informer: Informer[Any], concerned: Callable[[Key], list[Key]]) -> Watch[Any]:
    def keys(old: Any, new: Any) -> list[Key]:
        return concerned((new or old).key) if is_edit(old, new) else []

    return Watch(informer, keys)


def _owners(children: Informer[Any], owners: Resource) -> Watch[Any]:
    def concerned(*versions: ClusterStackObject[Any, Any] | None) -> list[Key]:
        return [key for child in filter(None, versions) for key in child.owner_keys(owners)]

    return Watch(children, concerned)
