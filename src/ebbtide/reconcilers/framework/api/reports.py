"""This module caches and writes the objects that have a status and no spec."""

import zlib
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import msgspec

from ebbtide.reconcilers.framework.api.metadata import DEFAULT_SHARD, SHARD
from ebbtide.reconcilers.framework.api.status import StoredStatus, merge_patch
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Json, Key, Object, Resource, identity

StatusT = TypeVar("StatusT", bound=StoredStatus)


@dataclass(frozen=True, slots=True, kw_only=True)
class CachedReport(Object):
    """This is an object of a kind that only reports, as an informer keeps it."""

    shard: str
    #: This is the status as compressed JSON. A full history is 30 kB of JSON, and ten times as much
    #: as models. But it repeats itself, so it compresses to about 1 kB.
    compressed: bytes

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        return cls(
            **identity(resource, raw),
            shard=raw["metadata"].get("labels", {}).get(SHARD) or DEFAULT_SHARD,
            compressed=zlib.compress(msgspec.json.encode(raw.get("status") or {})),
            **cls.uncompressed_fields(raw),
        )

    @classmethod
    def uncompressed_fields(cls, raw: Json) -> dict[str, Any]:
        """Return the fields that a subclass adds, because it reads them for all objects at once."""
        return {}

    def stored(self) -> Json:
        return msgspec.json.decode(zlib.decompress(self.compressed), type=dict)

    def read(self, model: type[StatusT]) -> StatusT:
        return model.read({"metadata": self.key._asdict(), "status": self.stored()})


async def write_report(
    informer: Informer[Any], key: Key, cached: CachedReport | None, status: StoredStatus, shard: str
) -> None:
    """Create the object, or patch the cached version of it if anything differs."""
    labels: Json = {SHARD: None if shard == DEFAULT_SHARD else shard}
    if cached is None:
        metadata = key._asdict() | {"labels": merge_patch({}, labels)}
        await informer.create({"metadata": metadata, "status": status.to_json()})
    elif (patch := merge_patch(cached.stored(), status.to_json())) or cached.shard != shard:
        await informer.patch(cached, {"metadata": {"labels": labels}, "status": patch})
