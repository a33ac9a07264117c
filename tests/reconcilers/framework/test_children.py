from types import SimpleNamespace

import pytest

from ebbtide.reconcilers.framework.reconcile.children import Children
from ebbtide.watchers.errors import Conflict
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.kinds import SECRETS
from ebbtide.watchers.resources import Key
from tests.support import objects as o
from tests.support import unwatched


async def test_a_child_that_has_changed_hands_unseen_is_not_pruned(cluster, ns, client):
    uid = (await cluster.create(o.manifest("v1", "ConfigMap", ns, "owner")))["metadata"]["uid"]
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid}
    secret = o.manifest("v1", "Secret", ns, "child")
    secret["metadata"]["ownerReferences"] = [reference | {"controller": True}]
    informers = []

    def informer(resource, transform, *, index, **_):
        informers.append(Informer(client, resource, transform, index=index))
        return informers[-1]

    children = Children(SimpleNamespace(client=client, informer=informer), [SECRETS])
    unwatched.put(informers[0], await cluster.create(secret))
    await cluster.patch(secret, metadata={"ownerReferences": None})
    owner = SimpleNamespace(uid=uid, key=Key(ns, "owner"))
    with pytest.raises(Conflict):
        await children.prune(owner, [])
    await children.prune(owner, [])
    assert await cluster.get(secret)
