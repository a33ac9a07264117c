"""This module builds the fields that Nova is sent for an instance."""

import base64
import json
from collections.abc import Sequence
from uuid import UUID

from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.openstack.api.common import (
    ImageLookup,
    ResourceReference,
)
from ebbtide.reconcilers.openstack.api.instance_set import (
    LARGEST_USER_DATA,
    BlockDevice,
    InstanceConfig,
    SchedulerHint,
)
from ebbtide.reconcilers.openstack.engine.lookups import Lookups
from ebbtide.reconcilers.openstack.resources.base import omit_none
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME
from ebbtide.reconcilers.openstack.resources.nova import IMAGE_KEY, SHAPE_KEY
from ebbtide.reconcilers.openstack.resources.nova_immutable import KEY_PAIR, SERVER_GROUP
from ebbtide.watchers.resources import Json

#: Nova cannot change these fields, so a change replaces the server. Their digests are stored.
_IMMUTABLE = (
    *("image_name", "image_id", "image", "block_devices", "network_mode", "key_pair"),
    *("user_data", "user_data_from", "config_drive", "availability_zone"),
    *("hypervisor_hostname", "scheduler_hints", "key_pair_ref", "server_group"),
)
#: Nova has other names for these scheduler hints.
_HINTS = {
    "same_hosts": "same_host",
    "different_hosts": "different_host",
    "queries": "query",
    "different_cells": "different_cell",
}


def wanted(config: InstanceConfig) -> Json:
    """Return the fields that are compared with the server on every reconcile."""
    metadata = (config.metadata or {}) | {SHAPE_KEY: _shape(config)}
    return {"name": config.name, "metadata": metadata, "tags": config.tags or []}


def _shape(config: InstanceConfig) -> str:
    """Return a digest of each immutable field that is set.

    It goes by the spec's text and not by what a look-up finds, so a newer image is no change.
    """
    # If the server has no ports of its own, Nova is given the groups, and only at creation.
    fields = {*_IMMUTABLE, *(() if config.boot_ports() else ["security_groups"])}
    fixed = config.model_dump(mode="json", by_alias=True, include=fields, exclude_none=True)
    for device, dumped in zip(
        config.block_devices or (), fixed.get("blockDevices", ()), strict=True
    ):
        if device is config.boot_volume():
            dumped.pop("volumeSize", None)
    return " ".join(f"{name}={digest(value, length=6)}" for name, value in sorted(fixed.items()))


async def at_creation(config: InstanceConfig, ports: Sequence[str], look_up: Lookups) -> Json:
    """Return the fields that only a creation needs, with their look-ups resolved."""
    named = omit_none(id=config.image_id, name=config.image_name)
    image = (
        await look_up.image(config.image or ImageLookup(**named)) if config.image or named else None
    )
    devices = [await _device(each, n, look_up) for n, each in enumerate(config.block_devices or ())]
    if image and devices and all(each["boot_index"] for each in devices):
        # Once it is given any device, Nova wants one that boots.
        local = {"source_type": "image", "uuid": image, "destination_type": "local"}
        devices.insert(0, local | {"boot_index": 0, "delete_on_termination": True})
    source = next((d["uuid"] for d in devices if d["source_type"] == "image"), image)
    groups = None if ports else await look_up.groups(None, config.security_groups)
    data = (
        await look_up.secret(config.user_data_from)
        if config.user_data_from
        else (config.user_data or "").encode()
    )
    if len(data) > LARGEST_USER_DATA:
        raise Stalled(
            "InvalidSpec", f"The user data of {config.name} is over {LARGEST_USER_DATA:,} bytes."
        )
    password = config.admin_pass
    if config.admin_pass_from:
        password = (await look_up.secret(config.admin_pass_from)).decode(errors="replace")
    return omit_none(
        flavorRef=(await look_up.flavor(config.flavor_id, config.flavor_name))["id"],
        imageRef=None if config.boot_volume() else image,
        block_device_mapping_v2=devices or None,
        networks=[{"port": id_} for id_ in ports] or config.network_mode or "auto",
        security_groups=groups and [{"name": id_} for id_ in groups],
        key_name=key_name(config, look_up),
        user_data=base64.b64encode(data).decode() or None,
        adminPass=password,
        config_drive=config.config_drive,
        availability_zone=config.availability_zone or config.availability_zone_hints,
        hypervisor_hostname=config.hypervisor_hostname,
        hints=_hints(config.scheduler_hints or ())
        | omit_none(group=await server_group(config, look_up)),
        metadata={IMAGE_KEY: source} if source else None,
    )


def key_name(config: InstanceConfig, look_up: Lookups) -> str | None:
    return look_up.id_of(KEY_PAIR, config.key_pair_ref) if config.key_pair_ref else config.key_pair


async def server_group(config: InstanceConfig, look_up: Lookups) -> str | None:
    """Return the ID of the instance's server group. Nova takes no name in a scheduler hint."""
    reference = config.server_group
    if hint := _hints(config.scheduler_hints or ()).get("group"):
        reference = ResourceReference(id=hint) if _is_uuid(hint) else ResourceReference(name=hint)
    return await look_up.reference(SERVER_GROUP, reference) if reference else None


def _is_uuid(text: str) -> bool:
    try:
        UUID(text)
    except ValueError:
        return False
    return True


async def _device(device: BlockDevice, number: int, look_up: Lookups) -> Json:
    uuid = device.uuid
    if device.source == "image":
        uuid = await look_up.image(device.image or ImageLookup(id=uuid))
    elif device.volume:
        uuid = await look_up.reference(VOLUME, device.volume)
    same = {"volume_size", "volume_type", "device_type", "disk_bus", "guest_format"}
    return device.model_dump(include=same, exclude_none=True) | omit_none(
        source_type=device.source,
        uuid=uuid,
        destination_type=device.destination_type or "volume",
        boot_index=(-1 if number else 0) if device.boot_index is None else device.boot_index,
        delete_on_termination=bool(device.delete_on_termination),
    )


def _hints(hints: Sequence[SchedulerHint]) -> Json:
    merged: Json = {}
    for hint in hints:
        fields = hint.model_dump(exclude_none=True)
        merged |= fields.pop("additional_properties", {})
        merged |= {_HINTS.get(name, name): value for name, value in fields.items()}
    if "query" in merged:
        merged["query"] = json.dumps(merged["query"])
    if "/" in merged.get("build_near_host_ip", ""):
        merged["build_near_host_ip"], bits = merged["build_near_host_ip"].split("/", 1)
        merged["cidr"] = f"/{bits}"
    return merged
