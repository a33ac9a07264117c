"""This module defines the context of one reconcile of an object with a stack."""

from ebbtide.reconcilers.aws.api.objects import AwsObject
from ebbtide.reconcilers.aws.api.status import StackRecord
from ebbtide.reconcilers.aws.cloudformation.inputs import require_settings
from ebbtide.reconcilers.aws.cloudformation.live_stacks import LiveStack
from ebbtide.reconcilers.aws.engine.caches import AwsCaches
from ebbtide.reconcilers.aws.settings import AwsSettings
from ebbtide.reconcilers.clients.aws import AwsClient
from ebbtide.reconcilers.framework.api.markers import Marker, Ownership
from ebbtide.reconcilers.framework.reconcile.context import ReconcileContext, ReconcilerOptions


class AwsContext(ReconcileContext[AwsObject]):
    """This adds the area's clients, settings and caches to the context of a reconcile."""

    def __init__(
        self,
        options: ReconcilerOptions,
        obj: AwsObject,
        *,
        aws: AwsClient,
        settings: AwsSettings,
        caches: AwsCaches,
    ) -> None:
        super().__init__(options, obj)
        self.aws = aws
        self.kubernetes = options.manager.client
        self.settings = settings
        self.caches = caches

    @property
    def marker(self) -> Marker:
        """Return the object's ownership marker, or raise `Stalled` if the cluster has no name."""
        installation = require_settings(self.settings, ["cluster_name"])["cluster_name"]
        return Marker(installation, self.obj.resource.kind, *self.obj.key, self.obj.uid)

    @property
    def record(self) -> StackRecord:
        """Return `status.stack`. Assign to its fields to change it."""
        return self.status.stack

    def owns(self, stack: LiveStack) -> bool:
        """Return whether the stack carries exactly this object's marker."""
        return self.marker.ownership_of(stack.tags) is Ownership.OURS

    def record_stack(self, stack: LiveStack) -> None:
        """Copy the stack's ID, name and status to the object's status."""
        self.record.id, self.record.name, self.record.status = stack.id, stack.name, stack.status
