"""This module works out which ports and volumes a server has. It does no I/O."""

from collections.abc import Iterable

from ebbtide.reconcilers.openstack.resources.base import ResourceType
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME
from ebbtide.reconcilers.openstack.resources.nova import IMAGE_KEY, SERVER
from ebbtide.watchers.resources import Json


def attached_to(server: Json, type_: ResourceType, listed: Iterable[Json]) -> list[Json]:
    """Return those of the ports or volumes that are attached to a server, the oldest first."""
    found = (raw for raw in listed if server["id"] in type_.users(raw))
    return sorted(found, key=lambda raw: (raw["created_at"], raw["name"] or "", raw["id"]))


def root_volume(server: Json, volumes: Iterable[Json]) -> Json | None:
    """Return the volume that a server boots from, or None if it boots from an image."""
    disks = [raw for raw in attached_to(server, VOLUME, volumes) if raw["bootable"] == "true"]
    disks.sort(key=lambda raw: raw["attachments"][0]["device"] or "~")
    return disks[0] if disks and not server["image"] else None


def made_boot_volume(server: Json, volumes: Iterable[Json]) -> Json | None:
    """Return the boot volume that Nova made for a server which Ebbtide created, if it made one."""
    return root_volume(server, volumes) if IMAGE_KEY in server["metadata"] else None


def is_deleted_with(server: Json, volume: Json) -> bool:
    """Return whether Nova deletes a volume when it deletes the server."""
    return volume["id"] in SERVER.volumes_deleted_with(server)


def data_volumes(server: Json, volumes: Iterable[Json]) -> list[Json]:
    """Return the volumes that a server does not boot from, and that would outlive it."""
    attached = attached_to(server, VOLUME, volumes)
    root = root_volume(server, attached)
    return [raw for raw in attached if raw is not root and not is_deleted_with(server, raw)]


def entry_key(raw: Json) -> str:
    """Return the key that an export gives a port or volume, and by which an import finds it."""
    return str(raw["id"][:8])
