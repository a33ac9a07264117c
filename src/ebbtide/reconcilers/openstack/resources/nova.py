"""This module describes Nova's servers."""

from collections.abc import Iterator

from ebbtide.reconcilers.openstack.resources.base import CloudRequest, ResourceType
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME, MarkedInMetadata
from ebbtide.reconcilers.openstack.resources.markers import RESERVED_PREFIX, MarkerLine, tag_of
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


class Servers(MarkedInMetadata):
    name = "server"
    service = "compute"
    path = "/servers"
    list_path = "/detail"
    field = "server"
    lost_if_replaced = "what is on its boot disk, but not its ports or data volumes"

    def owner_query(self, project: str, owner: str) -> Json:
        return {"tags": tag_of(owner)}

    def with_marker(self, wanted: Json, marker: MarkerLine) -> Json:
        return super().with_marker(wanted, marker) | {
            "tags": sorted({*wanted["tags"], tag_of(marker.owner)})
        }

    def is_gone(self, raw: Json) -> bool:
        return raw["status"] in ("DELETED", "SOFT_DELETED")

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


def _collection(type_: ResourceType) -> str:
    return "os-volume_attachments" if type_ is VOLUME else "os-interface"


SERVER = Servers()
