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
    OpenStackStatus,
    SingleResourceSpec,
    Text,
    columns,
    openstack_resource,
)

_SOURCES = ("image_id", "image", "snapshot_id", "source_vol_id", "backup_id")


class VolumeConfig(Model):
    at_most_one = (_SOURCES,)

    name: Text | None = None
    """The volume gets this name, or by default that of its object or its instance. A new data
    volume gets its instance's name in front, unless the name already contains the instance's.
    """
    description: Annotated[str, Field(max_length=255)] | None = None
    """The volume gets this description."""
    size: int | None = Field(default=None, ge=1)
    """The volume has this size in GiB. It can grow, but not shrink."""
    volume_type: Text | None = None
    """The volume has the type with this name or ID. A change retypes the volume."""
    availability_zone: Text | None = None
    """The volume is made in this availability zone, and cannot move to another."""
    metadata: Metadata | None = None
    """The volume gets this metadata, and Ebbtide's marker besides."""
    image_id: Id | None = None
    """The volume is filled from the image with this ID. This is used only when the volume is
    created.
    """
    image: ImageLookup | None = None
    """The volume is filled from the image that this look-up finds. This is used only when the
    volume is created.
    """
    snapshot_id: Id | None = None
    """The volume is filled from the snapshot with this ID when it is created."""
    source_vol_id: Id | None = None
    """The volume is created as a copy of the volume with this ID."""
    backup_id: Id | None = None
    """The volume is restored from the backup with this ID when it is created."""
    consistency_group_id: Id | None = None
    """The volume joins the consistency group with this ID when it is created."""
    enable_online_resize: bool | None = None
    """The volume may grow while it is attached, unless this is false."""
    volume_retype_policy: Literal["never", "on-demand"] | None = None
    """A retype may move the volume to another back end if this is `on-demand`. The default is
    `never`.
    """
    scheduler_hints: FreeForm | None = None
    """These hints are passed to Cinder's scheduler, under the names that Cinder uses."""


class VolumeSpec(VolumeConfig, SingleResourceSpec):
    model_config = ConfigDict(
        json_schema_extra=cel(
            *map(
                unchanged,
                ("availabilityZone", "imageId", "snapshotId", "sourceVolId", "backupId"),
            )
        )
    )

    size: int = Field(ge=1)
    """The volume has this size in GiB. It can grow, but not shrink."""
    deletion_policy: Literal["Retain", "Delete"] = "Retain"
    """This says whether the volume is retained or deleted when the object is deleted."""


class VolumeStatus(OpenStackStatus):
    size: int | None = None
    """This is the volume's size in GiB."""
    state: str | None = None
    """This is the volume's status in Cinder, as of the last resync."""


class Volume(OpenStackResource):
    """A Volume is a Cinder volume, for a disk that outlives its server."""

    resource = openstack_resource("Volume", "volumes")
    columns = columns(
        Column("GiB", ".status.size", "integer"), Column("State", ".status.state"), ID
    )

    spec: VolumeSpec
    """The spec gives the volume's size and source."""
    status: VolumeStatus = Field(default_factory=VolumeStatus)
    """The status reports what the operator last saw."""
