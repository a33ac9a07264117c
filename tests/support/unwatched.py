"""An area's caches with no API server, for counting what a change enqueues."""

from types import SimpleNamespace

from ebbtide.watchers.informer import Informer


def context():
    def informer(resource, transform, *, index=None, **_):
        return Informer(None, resource, transform, index=index)

    def informer_for(model, cached_as, **options):
        return informer(model.resource, lambda _, raw: cached_as.from_json(model, raw), **options)

    return SimpleNamespace(
        area="test",
        informer=informer,
        informer_for=informer_for,
        informers=[],
        client=None,
        predecessor_namespaces=(),
    )


def put(informer, raw):
    informer.store.put(obj := informer.transform(informer.resource, raw))
    return obj


def enqueued(watches, informer, old, new):
    """The names of the objects that this change enqueues."""
    concerned = (watch for watch in watches if watch.informer is informer)
    return {key.name for watch in concerned for key in watch.map_func(old, new)}
