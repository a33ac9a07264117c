"""This module applies a volume, for a Volume object or for an instance."""

from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.openstack.api.volume import Volume, VolumeConfig, VolumeSpec, VolumeStatus
from ebbtide.reconcilers.openstack.engine.context import OpenStackContext
from ebbtide.reconcilers.openstack.engine.imports import Import
from ebbtide.reconcilers.openstack.engine.kind import OpenStackKind
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.engine.resource_manager import (
    BeforeOutage,
    ResourceManager,
    ResourcePlan,
)
from ebbtide.reconcilers.openstack.kinds.instance_set.attachments import made_boot_volume
from ebbtide.reconcilers.openstack.resources.base import omit_none
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME
from ebbtide.reconcilers.openstack.resources.nova import SERVER
from ebbtide.watchers.resources import Json


async def ensure_volume(
    config: VolumeConfig,
    key: str,
    name: str,
    resources: ResourceManager,
    look_up: Lookups,
    before_outage: BeforeOutage | None = None,
) -> Json:
    """Ensure a volume, and return it. A new one gets `name`."""
    # A volume that already has the spec's own name keeps it, even if a new one would get another.
    has_own_name = config.name and config.name == (resources.owned.get(VOLUME, key) or {}).get(
        "name"
    )
    given = config.name if has_own_name else config.name and name
    wanted = omit_none(
        name=resources.owned.name_for(VOLUME, key, given, name),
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
    main_type = VOLUME

    def plan(self, name: str, spec: VolumeSpec) -> ResourcePlan:
        return {VOLUME: {"": spec.name or name}}

    async def include_parts(self, spec: VolumeSpec, raw: Json, importing: Import) -> None:
        """Refuse a boot volume that Nova made for an instance, which has no marker of its own."""
        ctx, reader = importing.preview.ctx, importing.reader
        for id_ in filter(None, (each["server_id"] for each in raw["attachments"])):
            server = await reader.read(SERVER, id_)
            made = made_boot_volume(server, await reader.volumes_of(server))
            if made and made["id"] == raw["id"]:
                owner = ctx.with_owner(SERVER.describe(server), id_)
                message = f"{VOLUME.subject(raw)} is the boot volume of {owner}, and is left alone."
                raise Stalled("OwnedElsewhere", message, after=ctx.slow_poll)

    async def apply(
        self,
        ctx: OpenStackContext[VolumeSpec, VolumeStatus],
        resources: ResourceManager,
        look_up: Lookups,
    ) -> str:
        volume = await ensure_volume(
            ctx.spec, "", ctx.spec.name or ctx.obj.key.name, resources, look_up
        )
        ctx.status.id = volume["id"]
        ctx.status.size = volume["size"]
        ctx.status.state = volume["status"]
        return "The volume is ready."
