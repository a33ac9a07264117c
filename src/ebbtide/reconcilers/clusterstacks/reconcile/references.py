"""This module checks a `providerRef`, and finds the object that it names."""

from ebbtide.reconcilers.clusterstacks.api.stack_models import ProviderRef
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key
from ebbtide.watchers.store import T


def resolve_provider_ref(ref: ProviderRef, namespace: str, informer: Informer[T]) -> T | None:
    """Return the object, or None if there is none. Raise `Stalled` for an invalid reference."""
    resource = informer.resource
    mistakes = {
        "apiVersion": ref.api_version != resource.api_version and f"must be {resource.api_version}",
        "kind": ref.kind != resource.kind and f"must be {resource.kind}: no other is supported",
        "name": not ref.name and "is required",
        "namespace": ref.namespace not in (None, "", namespace) and f"must be {namespace}",
        "resourceVersion": ref.resource_version and "is not supported",
        "fieldPath": ref.field_path and "is not supported",
    }
    found = informer.store.get(Key(namespace, ref.name or ""))
    mistakes["uid"] = (
        found is not None and ref.uid not in (None, "", found.uid) and "is another object's"
    )
    for field, mistake in mistakes.items():
        if mistake:
            raise Stalled("InvalidSpec", f"spec.providerRef.{field}: {mistake}")
    return found
