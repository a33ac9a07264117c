"""This module defines the models that every kind with a stack builds on."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ebbtide.reconcilers.aws.api.status import AwsStatus
from ebbtide.reconcilers.framework.api.metadata import ADOPT, APPROVE
from ebbtide.reconcilers.framework.api.models import (
    LAST_COLUMNS,
    READY_COLUMNS,
    Column,
    CustomResource,
    Like,
    Model,
    ObjectName,
    keyed_by,
)
from ebbtide.watchers.resources import Resource

GROUP = "aws.ebbtide.io"
#: This annotation lists, with commas, the logical IDs that a failed deletion or rollback may skip.
SKIP_RESOURCES = f"{GROUP}/skip-resources"
#: This label comes from GSP. It gives ReadWrite access to the one Principal with the same value.
ACCESS_GROUP = "group.access.govsvc.uk"

AccessLevel = Literal["Read", "Write", "ReadWrite"]
_TIME = "([01][0-9]|2[0-3]):[0-5][0-9]"
_DAY = "(mon|tue|wed|thu|fri|sat|sun)"
DailyWindow = Annotated[
    str, Field(max_length=64), Like(f"{_TIME}-{_TIME}", "a range of times in UTC, like 03:00-04:00")
]
WeeklyWindow = Annotated[
    str,
    Field(max_length=64),
    Like(f"{_DAY}:{_TIME}-{_DAY}:{_TIME}", "a range in UTC, like sun:03:00-sun:04:00"),
]


def api_resource(kind: str, plural: str, *, namespaced: bool = True) -> Resource:
    """Return the API resource of a kind in this area's group."""
    return Resource(GROUP, "v1alpha1", plural, kind, namespaced)


def columns(*own: Column) -> tuple[Column, ...]:
    """Return the columns of `kubectl get`, with a kind's own among those that all kinds have."""
    return (*READY_COLUMNS, *own, Column("Stack", ".status.stack.status"), *LAST_COLUMNS)


class AwsSpec(Model):
    """Every kind with a stack has these fields in its spec."""

    #: These fields do not affect the stack, so they are left out of its revision.
    outside_template: ClassVar[tuple[str, ...]] = ("secret", "deletion_policy")

    secret: ObjectName | None = None
    """The stack's outputs are written to this Secret. By default it has the object's name."""
    deletion_policy: str

    def references(self) -> set[str]:
        """Return the names of the area's other objects that this spec refers to."""
        return set()

    def mistakes(self) -> list[str]:
        """Return a line for each thing that AWS would refuse, beginning with the field's path.

        Unlike a validator's error, these only keep the stack from being created or updated. So a
        database that was stored with such a mistake keeps its Secret, and still wakes.
        """
        return []


class AccessEntry(Model):
    """This entry lets one Principal use the resource."""

    principal: ObjectName
    """The Principal of this name, in the same namespace, gets the access."""
    level: AccessLevel
    """This says whether the Principal may read, write, or do both."""


class SharedSpec(AwsSpec):
    """This is the spec of a resource to which Principals can be given access."""

    outside_template: ClassVar[tuple[str, ...]] = (*AwsSpec.outside_template, "access")

    access: Annotated[list[AccessEntry], *keyed_by("principal")] = Field(
        default_factory=list, max_length=50
    )
    """These Principals may use the resource."""

    def references(self) -> set[str]:
        return {entry.principal for entry in self.access}


class AwsResource(CustomResource):
    """An object of this kind becomes one CloudFormation stack."""

    annotations: ClassVar[tuple[str, ...]] = (APPROVE, ADOPT)
    columns = columns()

    spec: AwsSpec
    status: AwsStatus = Field(default_factory=AwsStatus)
    """The status holds what the operator last saw in AWS."""
