"""This module creates the area's informers, and says which objects a change concerns."""

from collections.abc import Hashable, Iterable
from typing import Any

from ebbtide.reconcilers.framework.reconcile.credentials import CredentialSecrets
from ebbtide.reconcilers.framework.runtime import handlers
from ebbtide.reconcilers.framework.runtime.controller import Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.openstack.api.common import OpenStackResource
from ebbtide.reconcilers.openstack.api.objects import AnyOpenStackObject, OpenStackObject, secret_of
from ebbtide.watchers.informer import Informer


class OpenStackCaches:
    """This holds an informer for each of the area's kinds, and the Secrets that they name."""

    def __init__(
        self,
        manager: ManagerContext,
        models: Iterable[type[OpenStackResource]],
        sleep_targets: Informer[Any],
    ) -> None:
        """The sleep targets use Secrets too, so their informer must be indexed by `secret_of`."""
        self.client = manager.client
        #: This maps the name of each kind to its informer.
        self.informers: dict[str, Informer[AnyOpenStackObject]] = {
            model.resource.kind: manager.informer_for(
                model, OpenStackObject, index=_index_values, optional=model.is_optional
            )
            for model in models
        }
        self.secrets = CredentialSecrets(
            manager,
            "openstack",
            key="clouds.yaml",
            users=[*self.informers.values(), sleep_targets],
            secret_of=secret_of,
        )

    def watches(self, kind: str, referenced_kinds: Iterable[str]) -> list[Watch[Any]]:
        """Return the watches of the objects and the Secrets that a kind refers to."""
        primary = self.informers[kind]
        references = [
            handlers.for_references(
                self.informers[referenced],
                primary,
                lambda changed: [("reference", *changed.key)],
                when=_matters_to_referrers,
            )
            for referenced in referenced_kinds
        ]
        return [*references, self.secrets.rotations(primary)]


def _index_values(obj: AnyOpenStackObject) -> list[Hashable]:
    return [obj.secret, *(("reference", obj.key.namespace, name) for name in obj.references)]


def _matters_to_referrers(old: AnyOpenStackObject, new: AnyOpenStackObject) -> bool:
    return (
        old.spec != new.spec
        or old.status.visible_to_referrers() != new.status.visible_to_referrers()
    )
