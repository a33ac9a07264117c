"""This module defines the status of an object with a stack, which is all that Ebbtide remembers."""

from pydantic import Field

from ebbtide.reconcilers.framework.api.conditions import Time
from ebbtide.reconcilers.framework.api.models import EditableStatusModel, StatusModel
from ebbtide.reconcilers.framework.api.status import Status


class ApplyAttempt(EditableStatusModel):
    """This records one attempt to apply a revision. It is stored before AWS is asked."""

    revision: str
    """The attempt applies this revision of the spec and the template."""
    before: str = ""
    """The stack had this ID and update time when the attempt began. They change once it has run."""
    started: Time
    """The attempt began at this time."""
    failures: int = 0
    """This many earlier attempts at the same revision have failed."""
    reconcile_at: str | None = None
    """The annotation `ebbtide.io/reconcile-at` had this value when the attempt began."""
    refusal: str = ""
    """AWS refused to start the attempt for this reason."""
    retries_conflicts: bool = False
    """If this is true, the attempt is retried when it fails because a resource is busy.

    Earlier versions of Ebbtide did not retry such a failure, and did not set this field. Their
    failed attempts are left alone, so that an upgrade of Ebbtide does not start an update.
    """


class RepairAttempt(StatusModel):
    """This records the tries at finishing a deletion or a rollback that has failed."""

    started: Time
    """The repair was last tried at this time."""
    tries: int
    """The repair has been tried this many times."""
    request: str = ""
    """This is a digest of the stack's status and of the annotations that ask for another try."""


class StackRecord(EditableStatusModel):
    """This records what Ebbtide knows about an object's stack, and what it is doing to it."""

    id: str = ""
    """This is the stack's ARN."""
    name: str = ""
    """This is the stack's name."""
    status: str = ""
    """This is the stack's status in CloudFormation."""
    owner: str = ""
    """This is the object's UID. It is set once Ebbtide has seen that UID in the stack's ownership
    marker."""
    provisioned: bool = False
    """This is true if the stack has ever been complete, and so may hold data."""
    inputs: str = ""
    """This is a digest of the spec and the settings with which the stack was last up to date."""
    attempts: int = 0
    """This counts the attempts, so that each one gets a new client token."""
    attempt: ApplyAttempt | None = None
    """This describes the creation or update that is under way, or that has failed."""
    repair: RepairAttempt | None = None
    """This records Ebbtide's attempts to finish a failed deletion or rollback."""
    deleted: bool = False
    """This is true once Ebbtide has asked AWS to delete the stack along with the object."""
    unguarded: bool = False
    """This is true while the stack policy is lifted for an update that somebody has approved."""
    stopped: bool = False
    """This is true from when Ebbtide stops the database until it sees it available again."""
    retention: dict[str, int] = Field(default_factory=dict)
    """This holds the applied value of each field that limits how much data is kept.

    The value -1 means that there is no limit.
    """


class AwsStatus(Status):
    """Every kind with a stack has these fields in its status."""

    stack: StackRecord = Field(default_factory=StackRecord)
    """This describes the object's CloudFormation stack."""
    outputs: dict[str, str] = Field(default_factory=dict)
    """These are the outputs of the stack that are not secret."""


class PrincipalStatus(AwsStatus):
    """A resource reads this status to learn whether a Principal has got its access."""

    access: list[str] = Field(default_factory=list)
    """The role may use these resources now. Each is written as `Kind/name Level`."""
