"""This module holds the state of one reconcile, and turns OpenStack's errors into outcomes."""

from collections.abc import Collection
from typing import Any

from ebbtide.reconcilers.clients.openstack import errors
from ebbtide.reconcilers.framework.api.objects import Spec_co, Status_co
from ebbtide.reconcilers.framework.reconcile import consent
from ebbtide.reconcilers.framework.reconcile.consent import ApprovalRequired, ApprovalStep
from ebbtide.reconcilers.framework.reconcile.context import ReconcileContext, ReconcilerOptions
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled
from ebbtide.reconcilers.framework.runtime.errors import ClientError, PermanentError
from ebbtide.reconcilers.openstack.api.common import OpenStackSpec, OpenStackStatus
from ebbtide.reconcilers.openstack.api.objects import AnyOpenStackObject, OpenStackObject
from ebbtide.watchers.informer import Informer

#: A request that the cloud has refused is sent again after this many slow polls.
SLOW_POLLS_AFTER_REFUSAL = 6


class CloudWorking(Progressing):
    """The cloud is working on a resource. Any problem with another resource is reported first."""

    severity = Progressing.severity - 1


class Queued(Progressing):
    """An instance waits for another. It ranks last, so that the other's outcome is reported."""

    severity = CloudWorking.severity - 1


class OpenStackContext(ReconcileContext[OpenStackObject[Spec_co, Status_co]]):
    """This is the state of one reconcile of an object of any of the area's kinds."""

    def __init__(
        self,
        options: ReconcilerOptions,
        obj: OpenStackObject[Spec_co, Status_co],
        informers: Collection[Informer[AnyOpenStackObject]],
    ) -> None:
        super().__init__(options, obj)
        self._informers = informers

    def with_owner(self, label: str, *ids: str) -> str:
        """Add to a label the object in this namespace that records one of these IDs, if any."""
        for informer in self._informers:
            for other in informer.store.in_namespace(self.obj.key.namespace):
                if any(record.id in ids for record in other.status.resources.values()):
                    return f"{label} of the {other.resource.kind} {other.key.name}"
        return label

    def is_claimed_by_another(self: "AnyOpenStackContext", type_name: str, id_: str) -> bool:
        """Return whether another object of any namespace has claimed a resource of this project."""
        for informer in self._informers:
            for other in informer.store:
                if other.uid != self.obj.uid and other.status.project == self.status.project:
                    records = other.status.resources.values()
                    if any(r.claimed and (r.type, r.id) == (type_name, id_) for r in records):
                        return True
        return False

    def for_preview(self: "AnyOpenStackContext") -> "AnyOpenStackContext":
        """Return a context of the same object whose status is never written."""
        preview = _PreviewContext(self._options, self.obj, self._informers)
        preview.status.project = self.status.project
        return preview

    def in_progress(self, message: str, *, age: float = 0) -> CloudWorking:
        """Return the outcome for work of the cloud's. `age` slows the polling, as in `poll`."""
        return CloudWorking("InProgress", message, after=self.poll(age))

    def missing_approval(self, step: ApprovalStep, message: str) -> ApprovalRequired | None:
        """Return what `require_approval` would raise, for a step that must not block the rest."""
        try:
            consent.require_approval(self.obj, step, message)
        except ApprovalRequired as outcome:
            return outcome
        return None

    def outcome_of(self, error: ClientError, prefix: str = "") -> NotReady:
        outcome = super().outcome_of(error, prefix)
        match error:
            case errors.BadLogin():
                message = f"The Secret {self.obj.secret.name} does not work: {error}."
                return Stalled(outcome.reason, message)
            case errors.OverQuota():
                return Progressing("QuotaExceeded", outcome.message, after=self.slow_poll)
            case errors.Conflict() | errors.NotFound():
                return Progressing("Conflict", outcome.message, after=self.slow_poll)
            case PermanentError():
                after = SLOW_POLLS_AFTER_REFUSAL * self.slow_poll
                return Stalled(outcome.reason, outcome.message, after=after)
        return outcome


class _PreviewContext(OpenStackContext[Any, Any]):
    async def patch_status(self) -> None:
        pass


AnyOpenStackContext = OpenStackContext[OpenStackSpec, OpenStackStatus]
