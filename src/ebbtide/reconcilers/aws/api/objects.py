"""This module defines the cached form of an object with a stack."""

from ebbtide.reconcilers.aws.api.models import ACCESS_GROUP, SKIP_RESOURCES, AwsSpec
from ebbtide.reconcilers.aws.api.status import AwsStatus
from ebbtide.reconcilers.framework.api.conditions import READY, find_condition
from ebbtide.reconcilers.framework.api.settings import words
from ebbtide.reconcilers.power.objects import CloudObject


class AwsObject(CloudObject[AwsSpec, AwsStatus]):
    """This is an object of any kind that becomes a stack."""

    @property
    def access_group(self) -> str | None:
        """Return the value of the label that pairs a resource with a Principal."""
        return self.labels.get(ACCESS_GROUP)

    @property
    def resources_to_skip(self) -> list[str]:
        """Return the logical IDs that a failed deletion or rollback may leave behind."""
        return words(self.annotations.get(SKIP_RESOURCES, ""))

    @property
    def adopts_without_stack(self) -> bool:
        """Return whether the object is to adopt a stack, and has never had one."""
        return self.adopts and not self.may_have_stack

    @property
    def may_have_stack(self) -> bool:
        """Return whether the status records a stack, or an attempt to create one."""
        return bool(self.status.stack.id or self.status.stack.attempt)

    @property
    def is_being_created(self) -> bool:
        """Return whether the object is new, or CloudFormation is creating its stack."""
        ready = find_condition(self.status.conditions, READY)
        return not self.is_deleting and (ready is None or ready.reason == "Creating")

    def is_related_to(self, other: "AwsObject") -> bool:
        """Return whether either object may refer to the other. It compares names, and not kinds."""
        return other.uid != self.uid and (
            bool(self.spec and other.key.name in self.spec.references())
            or bool(other.spec and self.key.name in other.spec.references())
            or (self.access_group is not None and self.access_group == other.access_group)
        )
