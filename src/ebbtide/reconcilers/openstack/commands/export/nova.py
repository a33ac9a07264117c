"""This module writes the specs of servers, with their volumes, key pairs and server groups."""

from collections import Counter
from collections.abc import Callable

from ebbtide.reconcilers.openstack.commands.export import neutron
from ebbtide.reconcilers.openstack.commands.export.export import Export, fields
from ebbtide.reconcilers.openstack.commands.export.project import Project
from ebbtide.reconcilers.openstack.kinds.instance_set.attachments import (
    attached_to,
    data_volumes,
    entry_key,
    is_deleted_with,
    made_boot_volume,
    root_volume,
)
from ebbtide.reconcilers.openstack.resources.cinder import CINDERS_KEYS, VOLUME
from ebbtide.reconcilers.openstack.resources.neutron import PORT
from ebbtide.reconcilers.openstack.resources.nova import SERVER
from ebbtide.reconcilers.openstack.resources.nova_immutable import KEY_PAIR, SERVER_GROUP
from ebbtide.watchers.resources import Json


def key_pair(raw: Json, export: Export) -> Json:
    return {"importId": raw["name"], "publicKey": raw["public_key"].strip()}


def server_group(raw: Json, export: Export) -> Json:
    limit = raw["rules"].get("max_server_per_host")
    return fields(
        importId=raw["id"], name=raw["name"], policy=raw["policy"], maxServersPerHost=limit
    )


def stands_alone(raw: Json, project: Project) -> bool:
    """Return whether a volume gets an object of its own, and is not a part of its server."""
    servers = [project.get(SERVER, id_) for id_ in VOLUME.users(raw)]
    if any(server and is_deleted_with(server, raw) for server in servers):
        return False
    if len(servers) != 1 or (server := servers[0]) is None or raw["multiattach"]:
        return True
    # A boot volume that outlives its server is referred to, so that a new server boots from it too.
    volumes = _volumes_of(server, project)
    return raw is root_volume(server, volumes) and not made_boot_volume(server, volumes)


def volume(raw: Json, export: Export) -> Json:
    return {"importId": raw["id"]} | _volume_config(raw)


def _volume_config(raw: Json) -> Json:
    return fields(
        name=raw["name"],
        description=raw["description"],
        size=raw["size"],
        volumeType=raw["volume_type"],
        metadata={key: value for key, value in raw["metadata"].items() if key not in CINDERS_KEYS},
    )


def instance_set(raw: Json, export: Export) -> Json:
    """Return the spec of a set with this server as its only instance."""
    project = export.project
    groups = [each["id"] for each in project.all(SERVER_GROUP) if raw["id"] in each["members"]]
    key = raw.get("key_name")
    ports = attached_to(raw, PORT, export.ports[raw["id"]])
    ports.sort(key=lambda port: not export.floating_ip(port["id"]))  # It goes on the first port.
    floating = export.floating_ip(ports[0]["id"]) if ports else None
    volumes = _volumes_of(raw, project)
    instance = fields(
        name=raw["name"],
        importId=raw["id"],
        flavorName=raw["flavor"]["original_name"],
        imageId=raw["image"] and raw["image"]["id"],
        blockDevices=_block_devices(raw, volumes, export),
        portConfig=_entries(ports, _port_entry, export),
        networkMode=None if ports else "none",
        floatingIP=floating,
        dataVolumesConfig=_entries(data_volumes(raw, volumes), _volume_entry, export),
        keyPairRef=export.reference(KEY_PAIR, key or "").get("ref"),
        keyPair=None if export.has(KEY_PAIR, key) else key,
        serverGroup=groups and export.reference(SERVER_GROUP, groups[0]),
        configDrive=True if raw["config_drive"] else None,
        availabilityZoneHints=raw["OS-EXT-AZ:availability_zone"],
        metadata=raw["metadata"],
        tags=SERVER.without_marker(raw)["tags"],
    )
    return {"instanceConfig": [instance]}


def _volumes_of(server: Json, project: Project) -> list[Json]:
    return [raw for id_ in SERVER.volumes(server) if (raw := project.get(VOLUME, id_))]


def _block_devices(server: Json, volumes: list[Json], export: Export) -> list[Json]:
    """Describe the boot volume, and the volumes that Nova would delete with the server."""
    root = root_volume(server, volumes)
    devices = []
    for raw in sorted(volumes, key=lambda each: each is not root):
        place = {} if raw is root else {"bootIndex": -1}
        if is_deleted_with(server, raw):
            # The volume would not outlive the server, so a new server needs one of its own.
            image = raw.get("volume_image_metadata", {}).get("image_id")
            source = {"sourceType": "image", "uuid": image} if image else {"sourceType": "blank"}
            made = fields(volumeSize=raw["size"], volumeType=raw["volume_type"])
            devices.append(source | made | place | {"deleteOnTermination": True})
        elif raw is root:
            devices.append({"volume": export.reference(VOLUME, raw["id"])})
    return devices


def _port_entry(raw: Json, export: Export) -> Json:
    return {"port": {"id": raw["id"]}} if PORT.marker_of(raw) else neutron.port_config(raw, export)


def _volume_entry(raw: Json, export: Export) -> Json:
    if VOLUME.marker_of(raw) or stands_alone(raw, export.project):
        return {"volume": export.reference(VOLUME, raw["id"])}
    return _volume_config(raw)


def _entries(
    resources: list[Json], entry_of: Callable[[Json, Export], Json], export: Export
) -> list[Json]:
    """Return an entry for each port or volume, which its position in the list does not identify."""
    counts = Counter(raw["name"] for raw in resources)
    entries = [entry_of(raw, export) for raw in resources]
    return [
        entry
        if entry.keys() & {"port", "volume"} or (raw["name"] and counts[raw["name"]] == 1)
        else {"key": entry_key(raw)} | entry
        for raw, entry in zip(resources, entries, strict=True)
    ]
