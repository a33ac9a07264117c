"""The area's informers, and which objects each change concerns."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from ebbtide.reconcilers.framework.api.objects import is_edit
from ebbtide.reconcilers.framework.reconcile.credentials import CredentialSecrets
from ebbtide.reconcilers.framework.runtime.controller import Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.openstack.api.common import OpenStackResource
from ebbtide.reconcilers.openstack.api.objects import OpenStackObject
from ebbtide.watchers.resources import Key
from ebbtide.watchers.store import Store

Objects = Store[OpenStackObject]


class OpenStackCaches:
    def __init__(self, manager: ManagerContext, models: Iterable[type[OpenStackResource]]) -> None:
        self.client = manager.client
        self.objects = {
            model.resource.kind: manager.informer(
                model.resource,
                partial(OpenStackObject.from_json, model),
                index=lambda obj: [obj.secret],
            )
            for model in models
        }
        self.secrets = CredentialSecrets(
            manager,
            "openstack",
            key="clouds.yaml",
            users=list(self.objects.values()),
            secret_of=lambda obj: obj.secret,
        )

    def watches(self, kind: str, follows: Iterable[str]) -> list[Watch[Any]]:
        own = self.objects[kind]
        return [
            Watch(own, lambda old, new: [new.key] if new and is_edit(old, new) else []),
            *(Watch(self.objects[k], partial(_concerned_by_neighbour, own.store)) for k in follows),
            self.secrets.rotations(own),
        ]


def _concerned_by_neighbour(
    own: Objects, old: OpenStackObject | None, new: OpenStackObject | None
) -> Iterator[Key]:
    if (
        old
        and new
        and (old.spec, old.status.visible_to_referrers())
        == (new.spec, new.status.visible_to_referrers())
    ):
        return
    for last_update_time in filter(None, (old, new)):
        for obj in own.in_namespace(last_update_time.key.namespace):
            if last_update_time.key.name in obj.references:
                yield obj.key
