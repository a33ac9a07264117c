"""A change enqueues only the objects that it can affect, as a release's reconcile runs Helm."""

from ebbtide.reconcilers.clusterstacks.controllers.caches import ProviderCaches, StackCaches
from tests.support import unwatched
from tests.support.addons.cached import stored
from tests.support.unwatched import enqueued


def put(informer, name, owner=None, /, **spec):
    raw = stored(informer.resource, name, None, spec)
    if owner:
        raw["metadata"]["ownerReferences"] = [{"kind": owner.resource.kind, "name": owner.key.name}]
    return unwatched.put(informer, raw)


def test_a_change_among_a_hundred_stacks_enqueues_one_of_each_kind():
    context = unwatched.context()
    provider = ProviderCaches(context, deletes_images=False)
    caches = StackCaches(context, provider)
    for i in range(100):
        name, spec = f"openstack-s{i}-1-33-v1", {"provider": "openstack", "noProvider": True}
        stack = put(caches.stacks, f"s{i}", name=f"s{i}", kubernetesVersion="1.33", **spec)
        release = put(caches.releases, name, stack, providerRef={"name": name})
        of_provider = put(provider.releases, name, release)
        put(provider.images, f"image-{i}", of_provider)
        cluster = put(caches.clusters, f"c{i}", topology={"class": name})

    for informer, obj in (
        (caches.stacks, stack),
        (provider.releases, of_provider),
        (caches.clusters, cluster),
    ):
        assert enqueued(caches.stack_watches(), informer, None, obj) == {"s99"}
        assert enqueued(caches.release_watches(), informer, None, obj) == {name}
    assert enqueued(provider.release_watches(), provider.releases, None, of_provider) == {name}
    assert enqueued(provider.image_watches(), provider.releases, None, of_provider) == {"image-99"}
