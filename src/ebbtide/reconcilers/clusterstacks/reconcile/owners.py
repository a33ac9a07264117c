"""This module creates and releases the children of the area's objects, and waits for them.

Unlike the framework's `Children`, these are of the area's own kinds, may have several owners, and
are adopted if they exist, because the operators that Ebbtide replaces may have created them.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TypeVar

from ebbtide.reconcilers.clusterstacks.api.objects import AnyClusterStackObject
from ebbtide.reconcilers.clusterstacks.api.status import ONGOING
from ebbtide.reconcilers.clusterstacks.reconcile import indexes
from ebbtide.reconcilers.framework.api.metadata import SHARD
from ebbtide.reconcilers.framework.api.objects import AnyObject
from ebbtide.reconcilers.framework.api.status import merge_patch
from ebbtide.reconcilers.framework.reconcile.children import owner_reference
from ebbtide.reconcilers.framework.reconcile.outcomes import (
    NotReady,
    Progressing,
    Stalled,
    Transient,
)
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import ApiError, Conflict, NotFound
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Json, Key

ChildT = TypeVar("ChildT", bound=AnyObject)


async def ensure_child(
    informer: Informer[ChildT],
    owner: AnyObject,
    name: str,
    spec: Json | None,
    *,
    controller: bool = False,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
) -> ChildT:
    """Create a child, or add the owner to an existing one and update it. Return the child.

    If `spec` is None, the child's spec and labels are left to its other owners. A child that is
    paused or being deleted is not changed.
    """
    key = Key(owner.key.namespace, name)
    reference = owner_reference(owner, controller=controller)
    labels = {} if spec is None else {**(labels or {}), SHARD: owner.shard}
    annotations = annotations or {}
    if (child := informer.store.get(key)) is None:
        metadata = {"ownerReferences": [reference], "labels": labels, "annotations": annotations}
        return await informer.create({"metadata": key._asdict() | metadata, "spec": spec})

    changed: Json = {
        "labels": _differing(labels, {**child.labels, SHARD: child.shard}),
        "annotations": _differing(annotations, child.annotations),
    }
    if not any(reference.items() <= each.items() for each in child.owner_references):
        changed["ownerReferences"] = [*_other_owners(child, owner), reference]
    spec_patch = {} if spec is None else merge_patch(child.raw_spec, spec)
    patch = _without_empty({"metadata": _without_empty(changed), "spec": spec_patch})
    if patch and not (child.is_deleting or child.is_paused):
        await informer.patch(child, patch)
    return informer.store.get(key) or child


async def disown(
    client: Client, informer: Informer[ChildT], owner: AnyObject, child: ChildT
) -> None:
    """Remove the owner from a child, or delete the child if it has no other owner."""
    with suppress(NotFound):
        if others := _other_owners(child, owner):
            await informer.patch(child, {"metadata": {"ownerReferences": others}})
        elif not (child.is_deleting or child.is_paused):
            version = child.resource_version  # Another owner may just have been added.
            await client.delete(child.resource, child.key, uid=child.uid, version=version)


def children_of(informer: Informer[ChildT], owner: AnyObject) -> list[ChildT]:
    """Return the informer's objects that the owner owns, in the order of their names."""
    return sorted(informer.store.indexed(indexes.owned_by(owner)), key=lambda child: child.key)


@contextmanager
def writing_children() -> Iterator[None]:
    """Raise an `ApiError` of the block, such as a quota's or a webhook's, as `Transient`."""
    try:
        yield
    except Conflict:
        raise
    except ApiError as error:
        raise Transient("FailedToCreateOrUpdate", str(error)) from None


def waiting_for(child: AnyClusterStackObject) -> NotReady:
    """Return the outcome for the owner of a child that is not ready."""
    name, ready = f"{child.resource.kind} {child.key.name}", child.ready_condition
    if ready is None or ready.status == "True":
        state = "being deleted" if child.is_deleting else "not ready yet"
        return Progressing(ONGOING, f"{name} is {state}.")
    outcome = Stalled if child.is_stalled else Progressing
    # Only the object with the cause is named, however many owners repeat its message.
    is_repeated = ready.reason == ONGOING
    return outcome(ONGOING, ready.message if is_repeated else f"{name}: {ready.message}")


def _other_owners(child: AnyObject, owner: AnyObject) -> list[Json]:
    own = owner.resource.kind, owner.key.name
    return [each for each in child.owner_references if (each["kind"], each["name"]) != own]


def _differing(wanted: Mapping[str, str], present: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in wanted.items() if present.get(name) != value}


def _without_empty(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}
