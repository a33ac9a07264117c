"""This module defines what the sleep targets of all clouds have in their spec and status."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ebbtide.reconcilers.framework.api.conditions import Time
from ebbtide.reconcilers.framework.api.metadata import APPROVE
from ebbtide.reconcilers.framework.api.models import (
    LAST_COLUMNS,
    READY_COLUMNS,
    Column,
    CustomResource,
    Model,
    StatusModel,
)
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.reconcilers.power.drivers.base import CloudResource
from ebbtide.reconcilers.power.names import ALLOW_DATA_LOSS, POWER, WAKE_ORDER
from ebbtide.reconcilers.power.objects import CloudObject
from ebbtide.reconcilers.power.stages import CloudStage

#: A target that matches more resources than this stops none of them.
MOST_RESOURCES = 1000

ResourceState = Literal["Awake", "Stopping", "Asleep", "Starting", "Skipped"]


class TargetSpec(Model):
    """These fields can only narrow what the opt-in tag has chosen."""

    # An empty list or map is refused, because a template that renders one by mistake would
    # otherwise widen the target to everything.
    tags: dict[str, Annotated[str, Field(max_length=256)]] | None = Field(
        default=None, min_length=1, max_length=50
    )
    """A resource must also have all of these tags, with exactly these values. On OpenStack they
    are metadata items."""
    ids: list[Annotated[str, Field(min_length=1, max_length=512)]] | None = Field(
        default=None, min_length=1, max_length=MOST_RESOURCES
    )
    """A resource must also have one of these as its ID, its name or its ARN."""
    dry_run: bool = False
    """If this is true, the status lists the resources, and none of them is stopped."""

    def selects(self, resource: CloudResource) -> bool:
        """Return whether the spec matches a resource that has the opt-in tag."""
        is_named = not self.ids or any(
            each in self.ids for each in (resource.id, resource.name, resource.arn)
        )
        return is_named and (self.tags or {}).items() <= resource.tags.items()

    @property
    def stages(self) -> set[CloudStage]:
        """Return the stages that the resources may have, as far as the spec alone tells."""
        return {CloudStage.SERVERS}

    @property
    def wakes_for_maintenance(self) -> bool:
        return False


class ResourceStatus(StatusModel):
    type: str
    """The resource is of this type."""
    id: str
    """The cloud knows the resource by this ID."""
    name: str = ""
    """The resource has this name, if it has one besides its ID."""
    stage: CloudStage
    """The resource stops and starts in this stage."""
    state: ResourceState
    """The resource is in this state. One that is `Skipped` is neither stopped nor started."""
    cloud_state: str = ""
    """This is the state in the cloud's own words."""
    saved_size: dict[str, int] = Field(default_factory=dict)
    """The resource wakes at this size. This is a copy from the sleep record, and editing it has no
    effect."""
    machines: dict[str, int] = Field(default_factory=dict)
    """This counts the machines that the resource has by day. Each key is a unit and an instance
    type, such as `server/m6i.large`."""
    reason: str = ""
    """This word says why the resource is skipped, or what it waits for."""
    message: str = ""
    """This explains the reason to people."""
    warnings: list[str] = Field(default_factory=list)
    """These are side effects of the resource's sleep that its owner should know of."""
    restarts_at: Time | None = None
    """The cloud will start the resource by itself at this time. Ebbtide then stops it again."""
    maintenance_window: str = ""
    """The cloud maintains the resource in this weekly window, in UTC, but only if it is running.
    The field is absent if the target wakes the resource for it."""
    backup_window: str = ""
    """The cloud backs the resource up in this daily window, in UTC, but only if it is running."""


class TargetStatus(Status):
    power: str | None = None
    """This repeats the annotation `ebbtide.io/power` once the resources have reached that state."""
    opt_in_tag: str = ""
    """A resource must have this tag to be chosen. It is written as KEY=VALUE."""
    matched: int | None = None
    """The target has this many resources."""
    asleep: int | None = None
    """Ebbtide has put this many of them to sleep."""
    skipped: int | None = None
    """Ebbtide leaves this many of them as they are."""
    savings: dict[str, int] = Field(default_factory=dict)
    """This counts what is asleep by its unit: `database`, `server`, `node` or `task`."""
    resources: list[ResourceStatus] = Field(default_factory=list)
    """These are the target's resources, sorted by type and ID."""


class TargetResource(CustomResource):
    """This is the base of the models of the sleep targets."""

    annotations: ClassVar[tuple[str, ...]] = (POWER, WAKE_ORDER, APPROVE, ALLOW_DATA_LOSS)
    columns = (
        *READY_COLUMNS,
        Column("Matched", ".status.matched", "integer"),
        Column("Asleep", ".status.asleep", "integer"),
        Column("Skipped", ".status.skipped", "integer"),
        *LAST_COLUMNS,
    )

    spec: TargetSpec
    status: TargetStatus = Field(default_factory=TargetStatus)
    """The status lists each resource with its state."""


class TargetObject(CloudObject[TargetSpec, TargetStatus]):
    """This is a sleep target as an informer keeps it."""
