"""This module applies a volume, for a Volume object or for an instance."""

from ebbtide.reconcilers.openstack.api.volume import Volume, VolumeConfig, VolumeSpec, VolumeStatus
from ebbtide.reconcilers.openstack.engine.context import OpenStackContext
from ebbtide.reconcilers.openstack.engine.kind import OpenStackKind
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.resource_manager import (
    BeforeOutage,
    ResourceManager,
    ResourcePlan,
)
from ebbtide.reconcilers.openstack.resources.base import omit_none
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME
from ebbtide.watchers.resources import Json


async def ensure_volume(
    config: VolumeConfig,
    key: str,
    name: str,
    resources: ResourceManager,
    look_up: Lookups,
    before_outage: BeforeOutage | None = None,
) -> Json:
    """Ensure a volume, and return it. It gets `name` unless it has its own."""
    wanted = omit_none(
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
        return omit_none(
            imageRef=await look_up.image(config.image) if config.image else config.image_id,
            snapshot_id=config.snapshot_id,
            source_volid=config.source_vol_id,
            backup_id=config.backup_id,
            consistencygroup_id=config.consistency_group_id,
            hints=config.scheduler_hints,
        )

    return await resources.ensure(VOLUME, key, wanted, at_creation, before_outage=before_outage)


class VolumeKind(OpenStackKind[VolumeSpec, VolumeStatus]):
    model = Volume
    types = (VOLUME,)

    def plan(self, name: str, spec: VolumeSpec) -> ResourcePlan:
        return {VOLUME: {"": spec.name or name}}

    async def apply(
        self,
        ctx: OpenStackContext[VolumeSpec, VolumeStatus],
        resources: ResourceManager,
        look_up: Lookups,
    ) -> str:
        volume = await ensure_volume(ctx.spec, "", ctx.obj.key.name, resources, look_up)
        ctx.status.id = volume["id"]
        ctx.status.size = volume["size"]
        ctx.status.state = volume["status"]
        return "The volume is ready."
