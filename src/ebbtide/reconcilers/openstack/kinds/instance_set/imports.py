"""This module imports servers, and pairs their ports and volumes with the entries of the spec."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn, TypeVar, cast

from ebbtide.reconcilers.clients.openstack.errors import NotFound
from ebbtide.reconcilers.openstack.api.common import ResourceReference
from ebbtide.reconcilers.openstack.api.instance_set import (
    BlockDevice,
    InstanceConfig,
    InstanceSetSpec,
    InstanceSetStatus,
    PortEntry,
)
from ebbtide.reconcilers.openstack.engine.context import OpenStackContext
from ebbtide.reconcilers.openstack.engine.imports import Import
from ebbtide.reconcilers.openstack.engine.resource_manager import ResourcePlan
from ebbtide.reconcilers.openstack.kinds.instance_set import server_bodies
from ebbtide.reconcilers.openstack.kinds.instance_set.attachments import (
    attached_to,
    data_volumes,
    entry_key,
    is_deleted_with,
    root_volume,
)
from ebbtide.reconcilers.openstack.kinds.instance_set.instance import Instance
from ebbtide.reconcilers.openstack.kinds.instance_set.rollout import Rollout
from ebbtide.reconcilers.openstack.kinds.instance_set.shelving import ShelvingConsent
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME
from ebbtide.reconcilers.openstack.resources.neutron import PORT
from ebbtide.reconcilers.openstack.resources.nova import SERVER
from ebbtide.reconcilers.openstack.resources.nova_immutable import SERVER_GROUP
from ebbtide.watchers.resources import Json

Entry = TypeVar("Entry")


async def import_instances(
    configs: Sequence[InstanceConfig],
    planned: ResourcePlan,
    importing: Import,
    *,
    should_sleep: bool,
) -> NoReturn:
    """Preview the import of these instances, and claim their resources if it is approved."""
    preview = importing.preview
    included = [await _include(config, importing) for config in configs]
    await preview.observe(planned, planned)
    ctx = cast(OpenStackContext[InstanceSetSpec, InstanceSetStatus], preview.ctx)
    limit = len(ctx.spec.instance_config) + 1  # In a preview, no instance waits for another.
    rollout = Rollout(ctx, preview.owned, (), should_sleep=False, limit=limit)
    for config, (server, of_volumes) in zip(configs, included, strict=True):
        of_server = [name async for name in _fixed_differences(config, server, importing)]
        if fields := of_server + of_volumes:
            preview.record_replacement(SERVER, server, fields)
        if should_sleep and server["status"] == "ACTIVE":
            preview.harmful.append(f"stop {SERVER.describe(server)}, as the set is due asleep now")
        await Instance(
            config,
            server,
            preview,
            importing.look_up,
            sleep=None,
            rollout=rollout,
            shelving=ShelvingConsent(ctx, ()),
        ).apply()
    await importing.finish()


async def _include(config: InstanceConfig, importing: Import) -> tuple[Json, list[str]]:
    """Add a server to an import, with those of its parts that the spec has too.

    Return the server, and the fields in which its volumes differ from the spec.
    """
    server = await importing.include_by_id(SERVER, config.name, config.import_id or "")
    ports = await _pair_ports(config, server, importing)
    named = {key for key, (_, entry) in config.ports().items() if entry.port}
    for key, raw in ports.items():
        if key not in named:
            importing.include(PORT, key, raw)
    if config.floating_ip and (access := ports.get(config.access_port() or "")):
        await importing.include_floating_ip(config.name, access["id"])
    devices = await _named_volumes(config, importing)
    attached = await importing.reader.volumes_of(server)
    unnamed = [raw for raw in data_volumes(server, attached) if raw["id"] not in devices]
    for key, raw in _pair_volumes(config, unnamed).items():
        importing.include(VOLUME, key, raw)
    return server, list(_volume_differences(config, server, attached, devices))


async def _pair_ports(config: InstanceConfig, server: Json, importing: Import) -> dict[str, Json]:
    """Return the attached port that each entry stands for, by the entry's key."""
    look_up = importing.look_up
    listed = await importing.reader.matching(PORT, device_id=server["id"])
    # Each entry comes with the ID of the port that it names, or else with that of its network.
    entries: dict[str, tuple[str | None, PortEntry]] = {}
    for key, (_, entry) in config.ports().items():
        if entry.port:
            entries[key] = await look_up.reference(PORT, entry.port), entry
        else:
            entries[key] = await look_up.network(entry.network_id, entry.network), entry

    def on_network(test: Callable[[PortEntry, Json], object]) -> Callable[..., object]:
        return lambda wanted, raw: wanted[0] == raw["network_id"] and test(wanted[1], raw)

    def has_address(entry: PortEntry, raw: Json) -> bool:
        addresses = {ip["ip_address"] for ip in raw["fixed_ips"]}
        return any(ip.ip_address in addresses for ip in entry.fixed_ips or ())

    return pair(
        entries,
        attached_to(server, PORT, listed),
        lambda wanted, raw: wanted[0] == raw["id"],
        on_network(lambda entry, raw: entry.key == entry_key(raw)),
        on_network(lambda entry, raw: entry.mac_address == raw["mac_address"]),
        on_network(has_address),
        on_network(lambda entry, raw: entry.name == raw["name"]),
        on_network(lambda entry, raw: True),
    )


def _pair_volumes(config: InstanceConfig, volumes: Sequence[Json]) -> dict[str, Json]:
    """Return the volume that each entry with a size stands for, by the entry's key."""
    entries = {key: (name, e) for key, (name, e) in config.volumes().items() if not e.volume}
    return pair(
        entries,
        volumes,
        lambda wanted, raw: wanted[1].key == entry_key(raw),
        lambda wanted, raw: raw["name"] and raw["name"] in (wanted[0], wanted[1].name),
        lambda wanted, raw: wanted[1].size == raw["size"],
        lambda wanted, raw: True,
    )


async def _named_volumes(
    config: InstanceConfig, importing: Import
) -> dict[str, BlockDevice | None]:
    """Return the IDs of the existing volumes that the spec names, each with its block device."""
    look_up = importing.look_up
    named: dict[str, BlockDevice | None] = {}
    for device in config.block_devices or ():
        if device.source == "volume":
            reference = device.volume or ResourceReference(id=device.uuid)
            named[await look_up.reference(VOLUME, reference)] = device
    for _, entry in config.volumes().values():
        if entry.volume:
            named[await look_up.reference(VOLUME, entry.volume)] = None
    return named


def pair(
    entries: Mapping[str, Entry], present: Sequence[Json], *tests: Callable[[Entry, Json], object]
) -> dict[str, Json]:
    """Give each entry the first free resource that passes a test. Earlier tests go first."""
    paired: dict[str, Json] = {}
    for test in tests:
        for key, entry in entries.items():
            free = (raw for raw in present if raw not in paired.values() and test(entry, raw))
            if key not in paired and (raw := next(free, None)):
                paired[key] = raw
    return paired


async def _fixed_differences(
    config: InstanceConfig, server: Json, importing: Import
) -> AsyncIterator[str]:
    """Yield the fields that only a new server could have as the spec says, as far as Nova shows."""
    look_up = importing.look_up
    if server_bodies.key_name(config, look_up) not in (None, server.get("key_name")):
        yield "key pair"
    if config.availability_zone not in (None, server["OS-EXT-AZ:availability_zone"]):
        yield "availability zone"
    if config.config_drive and not server["config_drive"]:
        yield "config drive"
    if group := await server_bodies.server_group(config, look_up):
        members = (await importing.reader.read(SERVER_GROUP, group))["members"]
        if server["id"] not in members:
            yield "server group"
    if config.boots_from_volume() == bool(server["image"]):
        yield "boot disk"
    elif server["image"] and await _has_other_image(config, server["image"]["id"], importing):
        yield "image"


def _volume_differences(
    config: InstanceConfig,
    server: Json,
    attached: Sequence[Json],
    named: Mapping[str, BlockDevice | None],
) -> Iterator[str]:
    """Yield how the server's volumes differ from the block devices and references of the spec."""
    if any(device and id_ not in SERVER.volumes(server) for id_, device in named.items()):
        yield "block devices"
    if config.boots_from_volume() and (root := root_volume(server, attached)):
        if made := config.boot_volume():
            named = {**named, root["id"]: made}
        elif named.get(root["id"]) is not config.boot_device():
            yield "boot disk"
    # Nova goes by its own flag, so it would delete a volume that the spec promises to keep.
    for raw in attached:
        device, is_deleted = named.get(raw["id"]), is_deleted_with(server, raw)
        if raw["id"] in named and is_deleted != bool(device and device.delete_on_termination):
            yield f"deleteOnTermination (now {str(is_deleted).lower()}) of the volume {raw['id']}"


async def _has_other_image(config: InstanceConfig, id_: str, importing: Import) -> bool:
    """Return whether the spec names another image. A search may rightly find a newer one."""
    if wanted := config.image_id or (config.image and config.image.id):
        return wanted != id_
    if name := config.image_name or (config.image and config.image.name):
        with suppress(NotFound):
            image = await importing.preview.cloud.request("image", "GET", f"/images/{id_}")
            return bool(image["name"] != name)
    return False
