"""What the kinds that become a stack have in common."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ebbtide.reconcilers.framework.api.conditions import Time
from ebbtide.reconcilers.framework.api.metadata import ADOPT, APPROVE
from ebbtide.reconcilers.framework.api.models import (
    LAST_COLUMNS,
    READY_COLUMNS,
    Column,
    CustomResource,
    Model,
    ObjectName,
    StatusModel,
    keyed_by,
)
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.watchers.resources import Resource

GROUP = "aws.ebbtide.io"
#: Logical IDs, with commas, that a stuck deletion or rollback may pass over.
SKIP_RESOURCES = f"{GROUP}/skip-resources"
#: GSP's label. It gives the one Principal that has the same value ReadWrite access.
ACCESS_GROUP = "group.access.govsvc.uk"

DRIFTED = "Drifted"

Level = Literal["Read", "Write", "ReadWrite"]
_TIME = "([01][0-9]|2[0-3]):[0-5][0-9]"
_DAY = "(mon|tue|wed|thu|fri|sat|sun)"
DailyWindow = Annotated[str, Field(pattern=f"^{_TIME}-{_TIME}$")]
WeeklyWindow = Annotated[str, Field(pattern=f"^{_DAY}:{_TIME}-{_DAY}:{_TIME}$")]


def served(kind: str, plural: str, *, namespaced: bool = True) -> Resource:
    return Resource(GROUP, "v1alpha1", plural, kind, namespaced)


class AwsSpec(Model):
    #: The fields that have no bearing on the stack.
    outside_template: ClassVar[tuple[str, ...]] = ("secret", "deletion_policy")

    secret: ObjectName | None = None
    """The Secret that gets the outputs. By default the object's name."""
    deletion_policy: str

    def references(self) -> set[str]:
        """The names of the objects of this area that it refers to."""
        return set()


class Access(Model):
    principal: ObjectName
    """A Principal in this namespace."""
    level: Level
    """What it may do."""


class SharedSpec(AwsSpec):
    """Of a resource that Principals can be given access to."""

    outside_template: ClassVar[tuple[str, ...]] = (*AwsSpec.outside_template, "access")

    access: Annotated[list[Access], *keyed_by("principal")] = Field(
        default_factory=list, max_length=50
    )
    """Who may use it."""

    def references(self) -> set[str]:
        return {entry.principal for entry in self.access}


class ApplyAttempt(StatusModel):
    """An effort to apply one revision. It is stored before AWS hears of it."""

    revision: str
    """What it applies."""
    before: str = ""
    """The stack's ID and time of update when it began. Once they differ, it has run."""
    started: Time
    """When it began."""
    failures: int = 0
    """How many attempts at this revision failed before it."""
    reconcile_at: str | None = None
    """The annotation `ebbtide.io/reconcile-at` when it began."""
    refusal: str = ""
    """Why AWS did not even start it."""


class RepairAttempt(StatusModel):
    started: Time
    """When it was last tried."""
    tries: int
    """How often."""
    request: str = ""
    """A digest of the annotations that ask for it."""


class StackRecord(StatusModel):
    id: str = ""
    """The stack's ARN."""
    name: str = ""
    """Its name."""
    status: str = ""
    """Its status in CloudFormation."""
    owner: str = ""
    """The UID in its marker, once that has been this object's."""
    provisioned: bool = False
    """Whether it has ever been complete, and so may hold data."""
    inputs: str = ""
    """A digest of the spec and settings with which it was last up to date."""
    attempts: int = 0
    """A count that makes each client token new."""
    attempt: ApplyAttempt | None = None
    """The creation or update that is under way, or that failed."""
    repair: RepairAttempt | None = None
    """The tries at a deletion or rollback that failed."""
    deleted: bool = False
    """Whether Ebbtide has asked for its deletion, along with this object's."""
    unguarded: bool = False
    """Whether its stack policy is lifted, for an update that was approved."""
    stopped: bool = False
    """Whether Ebbtide stopped its database, and has yet to see it available."""
    retention: dict[str, int] = Field(default_factory=dict)
    """The applied value of each field that limits how much data is kept. -1 means no limit."""


class AwsStatus(Status):
    stack: StackRecord = Field(default_factory=StackRecord)
    """The CloudFormation stack."""
    outputs: dict[str, str] = Field(default_factory=dict)
    """Those outputs that are not secret."""


class PrincipalStatus(AwsStatus):
    access: list[str] = Field(default_factory=list)
    """What its role may use now, each as `Kind/name Level`."""


def columns(*own: Column) -> tuple[Column, ...]:
    return (*READY_COLUMNS, *own, Column("Stack", ".status.stack.status"), *LAST_COLUMNS)


class AwsResource(CustomResource):
    annotations: ClassVar[tuple[str, ...]] = (APPROVE, ADOPT)
    columns = columns()

    spec: AwsSpec
    status: AwsStatus = Field(default_factory=AwsStatus)
    """What the operator last saw."""
