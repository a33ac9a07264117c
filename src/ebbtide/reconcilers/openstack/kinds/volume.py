"""A volume, on its own or as a part of an instance."""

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
    Spec,
    Text,
    columns,
    served,
)
from ebbtide.reconcilers.openstack.engine.kind import Kind
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.manager import BeforeOutage, Estate, Plan
from ebbtide.reconcilers.openstack.resources.base import given
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME
from ebbtide.watchers.resources import Json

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


async def ensure_volume(
    config: VolumeConfig,
    key: str,
    name: str,
    estate: Estate,
    look_up: Lookups,
    before_outage: BeforeOutage | None = None,
) -> Json:
    wanted = given(
        name=config.name or name,
        description=config.description,
        size=config.size,
        volume_type=config.volume_type and await look_up.volume_type(config.volume_type),
        availability_zone=config.availability_zone,
        metadata=config.metadata,
        options={
            "online": config.enable_online_resize is not False,
            "retype_policy": config.volume_retype_policy or "never",
        },
    )

    async def at_creation() -> Json:
        return given(
            imageRef=await look_up.image(config.image) if config.image else config.image_id,
            snapshot_id=config.snapshot_id,
            source_volid=config.source_vol_id,
            backup_id=config.backup_id,
            consistencygroup_id=config.consistency_group_id,
            hints=config.scheduler_hints,
        )

    return await estate.ensure(VOLUME, key, wanted, at_creation, before_outage=before_outage)


class VolumeSpec(VolumeConfig, Spec):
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

    resource = served("Volume", "volumes")
    columns = columns(
        Column("GiB", ".status.size", "integer"), Column("State", ".status.state"), ID
    )

    spec: VolumeSpec
    """Its size and source."""
    status: VolumeStatus = Field(default_factory=VolumeStatus)
    """What the operator last saw."""


class VolumeKind(Kind[VolumeSpec]):
    model = Volume
    types = (VOLUME,)

    def plan(self, name: str, spec: VolumeSpec) -> Plan:
        return {VOLUME: {"": spec.name or name}}

    async def converge(self, spec: VolumeSpec, estate: Estate, look_up: Lookups) -> str:
        volume = await ensure_volume(spec, "", estate.ctx.obj.key.name, estate, look_up)
        estate.ctx.note(id=volume["id"], size=volume["size"], state=volume["status"])
        return "The volume is ready."
