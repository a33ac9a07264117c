"""This module describes Cinder's volumes."""

from collections.abc import Iterator

from ebbtide.reconcilers.openstack.resources.base import CloudRequest, ResourceType, Unchangeable
from ebbtide.reconcilers.openstack.resources.markers import RESERVED_PREFIX, MarkerLine
from ebbtide.watchers.resources import Json

MARKER_KEY = RESERVED_PREFIX + "marker"
#: A volume in these states takes a write. The volumes of a shelved server are reserved.
_SETTLED = ("available", "in-use", "reserved")
#: Cinder adds these keys to the metadata that the owner has set.
CINDERS_KEYS = ("readonly", "attached_mode", "src_backup_id")


class MarkedInMetadata(ResourceType):
    """This type of resource carries its marker in its metadata."""

    is_asynchronous = True
    stores_data = True

    def with_marker(self, wanted: Json, marker: MarkerLine) -> Json:
        return wanted | {"metadata": wanted.get("metadata", {}) | {MARKER_KEY: str(marker)}}

    def marker_of(self, raw: Json) -> MarkerLine | None:
        return MarkerLine.read(raw.get("metadata", {}).get(MARKER_KEY))

    def describe_marker(self, marker: MarkerLine) -> str:
        return f"each key of its metadata that begins with '{RESERVED_PREFIX}'"

    def without_marker(self, raw: Json) -> Json:
        items = raw["metadata"].items()
        return raw | {"metadata": {k: v for k, v in items if not k.startswith(RESERVED_PREFIX)}}

    def unmarking(self, raw: Json) -> list[CloudRequest]:
        body = {"metadata": self.without_marker(raw)["metadata"]}
        return [self.request("remove the marker from", "PUT", raw, "metadata", body=body)]


class Volumes(MarkedInMetadata):
    name = "volume"
    service = "block-storage"
    path = "/volumes"
    list_path = "/detail"
    field = "volume"
    lost_if_replaced = "its data"
    resets = {"description": ""}
    placeholder = {"status": "available", "attachments": []}

    def project_of(self, raw: Json) -> str | None:
        return raw.get("os-vol-tenant-attr:tenant_id")

    def project_query(self, project: str) -> Json:
        return {}  # Cinder goes by the token, and refuses this filter.

    def busy(self, raw: Json) -> str | None:
        return None if raw["status"] in _SETTLED or self.fault(raw) else raw["status"]

    def fault(self, raw: Json) -> str | None:
        return f"Cinder reports {raw['status']}" if raw["status"].startswith("error") else None

    def users(self, raw: Json) -> list[str]:
        # An attachment that Nova did not make may name no server.
        return [
            each["server_id"] or f"of the attachment {each['attachment_id']}"
            for each in raw["attachments"]
        ]

    def creation(self, wanted: Json) -> CloudRequest:
        body = {name: value for name, value in wanted.items() if name not in ("options", "hints")}
        hints = {"OS-SCH-HNT:scheduler_hints": wanted["hints"]} if wanted.get("hints") else {}
        return self._create_request({"volume": body} | hints)

    def changes(self, wanted: Json, raw: Json) -> Iterator[CloudRequest]:
        options = wanted["options"]
        cinders = {key: value for key, value in raw["metadata"].items() if key in CINDERS_KEYS}
        if raw["metadata"] != (metadata := cinders | wanted["metadata"]):
            yield self.request("update", "PUT", raw, "metadata", body={"metadata": metadata})
        yield from self._update_requests(
            {k: wanted[k] for k in ("name", "description") if k in wanted}, raw
        )
        if wanted.get("availability_zone", raw["availability_zone"]) != raw["availability_zone"]:
            raise Unchangeable(f"is in the zone {raw['availability_zone']}, and cannot move")
        yield from self.extension(wanted["size"], raw, online=options["online"])
        if (type_ := wanted.get("volume_type", raw["volume_type"])) != raw["volume_type"]:
            retype = {"new_type": type_, "migration_policy": options["retype_policy"]}
            yield self.request("retype", "POST", raw, "action", body={"os-retype": retype})

    def extension(self, size: int, raw: Json, *, online: bool = True) -> Iterator[CloudRequest]:
        """Yield the request that grows a volume to this size, if it is smaller."""
        if size < raw["size"]:
            raise Unchangeable(f"has {raw['size']} GiB, and cannot shrink")
        if size > raw["size"] and raw["attachments"] and not online:
            raise Unchangeable("is attached, and enableOnlineResize is false")
        if size > raw["size"]:
            yield self.request(
                "extend", "POST", raw, "action", body={"os-extend": {"new_size": size}}
            )


VOLUME = Volumes()
