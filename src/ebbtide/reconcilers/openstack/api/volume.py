"""This module defines the model of a Volume."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from ebbtide.reconcilers.framework.api.models import Column, Model, cel, unchanged
from ebbtide.reconcilers.openstack.api.common import (
    ID,
    FreeForm,
    Id,
    ImageLookup,
    Metadata,
    OpenStackResource,
    OpenStackSpec,
    OpenStackStatus,
    Text,
    columns,
    openstack_resource,
)

_SOURCES = ("image_id", "image", "snapshot_id", "source_vol_id", "backup_id")


class VolumeConfig(Model):
    at_most_one = (_SOURCES,)

    name: Text | None = None
    """By default that of its object or instance."""
    description: Annotated[str, Field(max_length=255)] | None = None
    """Its description."""
    size: int | None = Field(default=None, ge=1)
    """In GiB. It can grow, but not shrink."""
    volume_type: Text | None = None
    """A name or ID. A change retypes it."""
    availability_zone: Text | None = None
    """It cannot be changed."""
    metadata: Metadata | None = None
    """Ebbtide's marker is added to it."""
    image_id: Id | None = None
    """An image to fill it from. Like the other sources, it is read only at its creation."""
    image: ImageLookup | None = None
    """The same, by look-up."""
    snapshot_id: Id | None = None
    """A snapshot to fill it from."""
    source_vol_id: Id | None = None
    """A volume to copy."""
    backup_id: Id | None = None
    """A backup to restore."""
    consistency_group_id: Id | None = None
    """Set at its creation."""
    enable_online_resize: bool | None = None
    """Whether it may grow while it is attached. By default true."""
    volume_retype_policy: Literal["never", "on-demand"] | None = None
    """Whether a retype may move it to another back end. By default never."""
    scheduler_hints: FreeForm | None = None
    """For Cinder's scheduler, under its own names."""


class VolumeSpec(VolumeConfig, OpenStackSpec):
    model_config = ConfigDict(
        json_schema_extra=cel(
            *map(
                unchanged,
                ("availabilityZone", "imageId", "snapshotId", "sourceVolId", "backupId"),
            )
        )
    )

    size: int = Field(ge=1)
    """In GiB. It can grow, but not shrink."""
    deletion_policy: Literal["Retain", "Delete"] = "Retain"
    """What becomes of the volume when this object is deleted."""


class VolumeStatus(OpenStackStatus):
    size: int | None = None
    """In GiB."""
    state: str | None = None
    """Its status in Cinder, as of the last resync."""


class Volume(OpenStackResource):
    """A Cinder volume, for a disk that outlives its server."""

    resource = openstack_resource("Volume", "volumes")
    columns = columns(
        Column("GiB", ".status.size", "integer"), Column("State", ".status.state"), ID
    )

    spec: VolumeSpec
    """Its size and source."""
    status: VolumeStatus = Field(default_factory=VolumeStatus)
    """What the operator last saw."""
