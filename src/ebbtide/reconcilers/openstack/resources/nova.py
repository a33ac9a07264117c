"""This module describes Nova's servers."""

from collections.abc import Iterator

from ebbtide.reconcilers.openstack.resources.base import CloudRequest, ResourceType
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME, MarkedInMetadata
from ebbtide.reconcilers.openstack.resources.markers import (
    RESERVED_PREFIX,
    MarkerLine,
    is_own_tag,
    tag_of,
)
from ebbtide.watchers.resources import Json

#: This metadata has a digest of each immutable field of the spec, as Nova shows few of them.
SHAPE_KEY = RESERVED_PREFIX + "shape"
#: This metadata has the image's ID, which Nova omits for a server that boots from a volume.
IMAGE_KEY = RESERVED_PREFIX + "image"
#: This metadata says that Ebbtide put the server to sleep while it ran, and so must wake it.
ASLEEP_KEY = RESERVED_PREFIX + "slept"

_SETTLED = (
    *("ACTIVE", "SHUTOFF", "PAUSED", "SUSPENDED", "SHELVED", "SHELVED_OFFLOADED"),
    *("VERIFY_RESIZE", "ERROR"),
)
#: These actions interrupt a server.
_OUTAGES = frozenset(["resize", "confirmResize", "os-stop", "pause", "shelve"])


class Servers(MarkedInMetadata):
    name = "server"
    service = "compute"
    path = "/servers"
    list_path = "/detail"
    field = "server"
    lost_if_replaced = "what is on its boot disk, but not its ports or data volumes"

    def owner_query(self, project: str, owner: str) -> Json:
        return {"tags": tag_of(owner)}

    def project_query(self, project: str) -> Json:
        return {}  # Nova goes by the token.

    def with_marker(self, wanted: Json, marker: MarkerLine) -> Json:
        return super().with_marker(wanted, marker) | {
            "tags": sorted({*wanted["tags"], tag_of(marker.owner)})
        }

    def without_marker(self, raw: Json) -> Json:
        tags = [tag for tag in raw["tags"] if not is_own_tag(tag)]
        return super().without_marker(raw) | {"tags": tags}

    def unmarking(self, raw: Json) -> list[CloudRequest]:
        tags = self.without_marker(raw)["tags"]
        untag = self.request("tag", "PUT", raw, "tags", body={"tags": tags})
        return [*([untag] if tags != raw["tags"] else []), *super().unmarking(raw)]

    def takes_metadata(self, raw: Json) -> bool:
        """Return whether Nova lets the server's metadata change in its present status."""
        return raw["status"] in ("ACTIVE", "SHUTOFF", "PAUSED", "SUSPENDED")

    def import_obstacle(self, raw: Json) -> str | None:
        if raw.get("locked"):
            return "it is locked, so Nova takes no marker for it. Unlock it first"
        if self.takes_metadata(raw):
            return None
        return f"Nova takes no marker for a server that is {raw['status']}"

    def is_gone(self, raw: Json) -> bool:
        return bool(raw["status"] == "DELETED")

    def is_soft_deleted(self, raw: Json) -> bool:
        """Return whether Nova keeps the deleted server for a while, with its ports and volumes."""
        return bool(raw["status"] == "SOFT_DELETED")

    def busy(self, raw: Json) -> str | None:
        task: str | None = raw.get("OS-EXT-STS:task_state")
        return task or (None if raw["status"] in _SETTLED else raw["status"])

    def can_delete_while_busy(self, raw: Json) -> bool:
        return raw.get("OS-EXT-STS:task_state") not in ("deleting", "soft-deleting")

    def fault(self, raw: Json) -> str | None:
        if raw["status"] != "ERROR":
            return None
        return str(raw.get("fault", {}).get("message") or "Nova reports ERROR")

    def never_ready(self, raw: Json) -> bool:
        return not raw.get("OS-SRV-USG:launched_at")

    def immutable_changes(self, wanted: Json, raw: Json) -> list[str]:
        def parts(metadata: Json) -> set[str]:
            return set(metadata.get(SHAPE_KEY, "").split())

        if SHAPE_KEY not in raw["metadata"]:
            return []  # Somebody removed the key, which says nothing about the server.
        differing = parts(wanted["metadata"]) ^ parts(raw["metadata"])
        return sorted({part.partition("=")[0] for part in differing})

    def loss(self, raw: Json) -> str:
        if volumes := ", ".join(self.volumes_deleted_with(raw)):
            return f"what is on its boot disk, and the volumes that go with it ({volumes})"
        return self.lost_if_replaced

    def immutable_values(self, wanted: Json) -> object:
        return wanted["metadata"][SHAPE_KEY]

    def creation(self, wanted: Json) -> CloudRequest:
        body = {name: value for name, value in wanted.items() if name != "hints"}
        hints = {"os:scheduler_hints": wanted["hints"]} if wanted.get("hints") else {}
        version = "2.74" if "hypervisor_hostname" in body else None
        return self._create_request({"server": body} | hints)._replace(microversion=version)

    def changes(self, wanted: Json, raw: Json) -> Iterator[CloudRequest]:
        if raw["status"] == "VERIFY_RESIZE":
            return
        metadata = {
            key: value for key, value in raw["metadata"].items() if key in (IMAGE_KEY, ASLEEP_KEY)
        }
        if raw["metadata"] != (metadata := metadata | wanted["metadata"]):
            yield self.request("update", "PUT", raw, "metadata", body={"metadata": metadata})
        if sorted(raw["tags"]) != wanted["tags"]:
            yield self.request("tag", "PUT", raw, "tags", body={"tags": wanted["tags"]})
        yield from self._update_requests({"name": wanted["name"]}, raw)

    def disrupts(self, request: CloudRequest) -> bool:
        return request.method == "DELETE" or not _OUTAGES.isdisjoint(request.body or ())

    def action(
        self, verb: str, raw: Json, name: str, arguments: Json | None = None
    ) -> CloudRequest:
        """Return the request for one of Nova's actions, such as `resize`."""
        return self.request(verb, "POST", raw, "action", body={name: arguments})

    def attachment(self, raw: Json, type_: ResourceType, part: Json) -> CloudRequest:
        """Return the request that attaches a port or a volume to the server."""
        body = {"volumeAttachment": {"volumeId": part["id"]}}
        if type_ is not VOLUME:
            body = {"interfaceAttachment": {"port_id": part["id"]}}
        verb = f"attach {type_.describe(part)} to"
        return self.request(verb, "POST", raw, _collection(type_), body=body)

    def detachment(self, raw: Json, type_: ResourceType, id_: str) -> CloudRequest:
        """Return the request that detaches a port or a volume from the server."""
        verb = f"detach the {type_.name} {id_} from"
        return self.request(verb, "DELETE", raw, _collection(type_), id_)

    def volumes(self, raw: Json) -> list[str]:
        """Return the IDs of the volumes that Nova shows as attached to the server."""
        return [volume["id"] for volume in raw.get("os-extended-volumes:volumes_attached", ())]

    def volumes_deleted_with(self, raw: Json) -> list[str]:
        """Return the IDs of the volumes that Nova deletes when it deletes the server."""
        attached = raw.get("os-extended-volumes:volumes_attached", ())
        return sorted(volume["id"] for volume in attached if volume["delete_on_termination"])


def _collection(type_: ResourceType) -> str:
    return "os-volume_attachments" if type_ is VOLUME else "os-interface"


SERVER = Servers()
