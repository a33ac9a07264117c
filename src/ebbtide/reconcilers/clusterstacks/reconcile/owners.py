"""Makes the next level's objects, some of which several owners share."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ebbtide.reconcilers.clusterstacks.api.objects import ClusterStackObject
from ebbtide.reconcilers.clusterstacks.reconcile import indexes
from ebbtide.reconcilers.framework.api.metadata import SHARD
from ebbtide.reconcilers.framework.api.status import merge_patch
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import NotFound
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Json, Key

AnyObject = ClusterStackObject[Any, Any]


async def keep(
    informer: Informer[Any],
    owner: AnyObject,
    name: str,
    spec: Json | None,
    *,
    controller: bool = False,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
) -> AnyObject:
    """Creates or adopts it. A `spec` of None leaves what other owners may have a say in."""
    child: AnyObject | None = informer.store.get(Key(owner.key.namespace, name))
    reference: Json = {
        "apiVersion": owner.resource.api_version,
        "kind": owner.resource.kind,
        "name": owner.key.name,
        "uid": owner.uid,
        **({"controller": True} if controller else {}),
    }
    labels = {} if spec is None else {**(labels or {}), SHARD: owner.shard}
    if child is None:
        metadata: Json = {
            "namespace": owner.key.namespace,
            "name": name,
            "ownerReferences": [reference],
        }
        metadata |= {"labels": labels, "annotations": annotations or {}}
        created: AnyObject = await informer.create({"metadata": metadata, "spec": spec})
        return created

    present = {**child.labels, SHARD: child.shard}
    patch: Json = {
        "labels": {k: v for k, v in labels.items() if present.get(k) != v},
        "annotations": {
            k: v for k, v in (annotations or {}).items() if child.annotations.get(k) != v
        },
    }
    if not any(reference.items() <= each.items() for each in child.owners):
        patch["ownerReferences"] = [*_other_owners(child, owner), reference]
    changes = {"metadata": {k: v for k, v in patch.items() if v}}
    if spec is not None:
        changes["spec"] = merge_patch(child.raw_spec, spec)
    if any(changes.values()) and not (child.is_deleting or child.is_paused):
        await informer.patch(child, {k: v for k, v in changes.items() if v})
    return informer.store.get(child.key) or child


async def let_go(
    client: Client, informer: Informer[Any], owner: AnyObject, child: AnyObject
) -> None:
    """It goes with its last owner."""
    with suppress(NotFound):
        if others := _other_owners(child, owner):
            await informer.patch(child, {"metadata": {"ownerReferences": others}})
        elif not (child.is_deleting or child.is_paused):
            version = child.resource_version  # Another owner may just have joined.
            await client.delete(child.resource, child.key, uid=child.uid, version=version)


def owned_by(informer: Informer[Any], owner: AnyObject) -> list[Any]:
    children = informer.store.indexed(indexes.owned_by(owner.resource, owner.key))
    return sorted(children, key=lambda child: child.key)


def _other_owners(child: AnyObject, owner: AnyObject) -> list[Json]:
    return [
        o for o in child.owners if (o["kind"], o["name"]) != (owner.resource.kind, owner.key.name)
    ]
