"""This module holds the state of one reconcile."""

from collections.abc import Collection

from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.openstack.api.common import (
    OpenStackStatus,
)
from ebbtide.reconcilers.openstack.api.objects import OpenStackObject
from ebbtide.reconcilers.openstack.settings import OpenStackSettings
from ebbtide.reconcilers.power.legacy_objects import CloudVisit
from ebbtide.watchers.informer import Informer


class CloudWorking(Progressing):
    """The cloud is at work on it."""


class Queued(Progressing):
    """It waits for another instance. It ranks last, so that the other's verdict is reported."""


class OpenStackContext(CloudVisit[OpenStackObject, OpenStackStatus]):
    def __init__(
        self,
        manager: ManagerContext,
        informer: Informer[OpenStackObject],
        obj: OpenStackObject,
        settings: OpenStackSettings,
        area: Collection[Informer[OpenStackObject]],
    ) -> None:
        super().__init__(manager, informer, obj, obj.status)
        self.settings = settings
        self.poll_period = settings.openstack_poll_period
        self._area = area

    def with_owner(self, label: str, *ids: str) -> str:
        """Adds the object that has one of these resources, if it is in this namespace."""
        for informer in self._area:
            for other in informer.store.in_namespace(self.obj.key.namespace):
                if any(record.id in ids for record in other.status.resources.values()):
                    return f"{label} of the {other.resource.kind} {other.key.name}"
        return label

    def progress(self, reason: str, message: str, *, age: float = 0) -> CloudWorking:
        return CloudWorking(reason, message, after=self.poll(age))
