"""This module works out which of a project's resources belong to one object. It does no I/O.

It goes by the markers on the resources and by the records in the object's status. Each resource
that a spec asks for has a slot, which is the last word of its marker and the key of its record.

A record can also claim a resource, which then counts as if it carried the marker. That is how an
approved import begins, and how an object holds a resource that takes no update.
"""

from collections.abc import Collection, Iterable, Iterator
from datetime import timedelta

from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.reconcile import consent
from ebbtide.reconcilers.openstack.api.common import ResourceRecord, SentRequest
from ebbtide.reconcilers.openstack.engine.context import AnyOpenStackContext
from ebbtide.reconcilers.openstack.resources.base import ResourceType, creation_time
from ebbtide.reconcilers.openstack.resources.markers import MarkerLine, owner_of, slot_of
from ebbtide.watchers.resources import Json

#: A creation that got no answer may still take effect for this long.
LATE_CREATION_WINDOW = timedelta(minutes=5)


class OwnedResources:
    """This holds one object's resources during a reconcile, and keeps their records up to date."""

    def __init__(self, ctx: AnyOpenStackContext, project: str, marker: Marker) -> None:
        self._ctx = ctx
        self._project = project
        #: This digest changes whenever somebody edits the spec or asks for a retry.
        self.revision = digest(ctx.obj.generation, ctx.obj.reconcile_at, length=8)
        #: This is the digest in the markers that stands for the object's name.
        self.owner = owner_of(marker)
        #: These resources are recorded in a slot, but no longer carry the object's marker.
        self.unmarked: dict[str, Json] = {}
        self._listed: dict[ResourceType, list[Json]] = {}
        self._ours: dict[ResourceType, dict[str, Json]] = {}
        #: These are second resources in a slot. A creation can time out and land after its repeat.
        self._duplicates: list[tuple[ResourceType, Json]] = []
        for slot, record in list(self._records.items()):
            if record.claimed and record.owner != ctx.obj.uid:  # It is from a restored backup.
                self.forget(slot)
        #: This has the slot of each claimed resource, by its type and ID.
        self._claims = {(r.type, r.id): slot for slot, r in self._records.items() if r.claimed}
        self._sent_before = {slot: record.sent for slot, record in self._records.items()}

    # What exists in the cloud

    def classify(self, type_: ResourceType, listed: Iterable[Json]) -> None:
        """Divide a list into the object's own resources, duplicates, unmarked ones and the rest."""
        # An administrator's credentials list every project.
        self._listed[type_] = [raw for raw in listed if type_.is_in_project(raw, self._project)]
        recorded = self.recorded(type_)
        ours = self._ours[type_] = {}
        named = self._ctx.obj.import_ids
        for raw in sorted(
            self._listed[type_],
            key=lambda raw: (raw["id"] not in recorded, raw["id"] not in named, creation_time(raw)),
        ):
            if (marker := self.marker_on(type_, raw)) is None:
                self.unmarked |= {recorded[raw["id"]]: raw} if raw["id"] in recorded else {}
            elif marker.slot not in ours:
                # It may be somebody's copy, because a volume's backups keep its metadata.
                record = self._records.get(marker.slot) if type_.stores_data else None
                if not (record and record.owner == self._ctx.obj.uid and record.id != raw["id"]):
                    ours[marker.slot] = raw
            elif marker.is_imported:
                continue  # No creation writes such a marker, so this is somebody's copy.
            elif abs(creation_time(raw) - creation_time(ours[marker.slot])) < LATE_CREATION_WINDOW:
                self._duplicates.append((type_, raw))

    def take_ownership(self) -> None:
        """Record all that was found, or raise `Stalled` if the object may not write to all."""
        obj = self._ctx.obj
        for type_, raw, marker in self._marked():
            if marker.uid != obj.uid:
                record = self._records.get(marker.slot)
                was_ours = record is not None and (record.id, record.owner) == (raw["id"], obj.uid)
                consent.require_adoption(obj, type_.subject(raw), was_ours=was_ours)
        for type_, raw, marker in list(self._marked()):
            record = self.track(type_, marker.slot, raw)
            record.owner = obj.uid if marker.uid == obj.uid else ""
            record.imported = marker.is_imported
            record.sent = self._sent_before.get(marker.slot) if type_.busy(raw) else None
            if record.claimed and type_.marker_of(raw) == marker:
                record.claimed = False
            elif marker.uid != obj.uid and not type_.can_be_updated:
                self.claim(type_, marker.slot, raw["id"], is_imported=marker.is_imported)
        status = self._ctx.status
        held = {record.id for record in self._records.values()}
        status.imported = sorted(obj.import_ids & {*status.imported, *held})

    def claim(self, type_: ResourceType, slot: str, id_: str, *, is_imported: bool) -> None:
        """Record that a resource is the object's, though it does not carry the object's marker."""
        record = self.track(type_, slot, {"id": id_})
        record.owner, record.claimed, record.imported = self._ctx.obj.uid, True, is_imported
        self._claims[type_.name, id_] = slot

    def exclude_previous_owners(self) -> None:
        """Keep for deletion only what carries this object's UID, or what it was adopting."""
        obj = self._ctx.obj
        for type_, _, marker in list(self._marked()):
            record = self._records.get(marker.slot)
            is_adopted = obj.adopts and record is not None and record.owner != obj.uid
            if marker.uid != obj.uid and not is_adopted:
                del self._ours[type_][marker.slot]

    def get(self, type_: ResourceType, key: str) -> Json | None:
        """Return the resource for a key of the spec, if one was found."""
        return self._ours.get(type_, {}).get(slot_of(type_.name, key))

    def in_slot(self, type_: ResourceType, slot: str) -> Json | None:
        """Return the resource in a slot, or None if there is none.

        Unlike `get`, it fails for a type that was not listed, where None would prove nothing.
        """
        return self._ours[type_].get(slot)

    def of_type(self, type_: ResourceType) -> list[Json]:
        return list(self._ours.get(type_, {}).values())

    def listed(self, type_: ResourceType) -> list[Json]:
        """Return at least the object's resources and what is attached to its servers."""
        return self._listed.get(type_, [])

    def surplus(self, type_: ResourceType, keys: Collection[str]) -> list[Json]:
        """Return the resources that have none of these keys. Records of deleted ones are dropped.

        The keys must come from the spec alone, and never from a look-up that could fail.
        """
        slots = {slot_of(type_.name, key) for key in keys}
        ours = self._ours.get(type_, {})
        for slot, record in list(self._records.items()):
            if record.type == type_.name and slot not in slots and slot not in ours:
                self.forget(slot)
        return [raw for slot, raw in ours.items() if slot not in slots]

    def duplicates(self) -> list[tuple[ResourceType, Json]]:
        """Return the second resources in a slot that carry this object's UID."""
        return [
            (type_, raw)
            for type_, raw in self._duplicates
            if (marker := type_.marker_of(raw)) and marker.uid == self._ctx.obj.uid
        ]

    def is_duplicate(self, type_: ResourceType, raw: Json) -> bool:
        return self.in_slot(type_, self._slot(type_, raw)) is not raw

    def marker_for(self, slot: str, *, is_imported: bool = False) -> MarkerLine:
        return MarkerLine(self.owner, self._ctx.obj.uid, slot, is_imported)

    def marker_on(self, type_: ResourceType, raw: Json) -> MarkerLine | None:
        """Return the marker of the object's name that a resource carries, or that a claim gives."""
        marker = type_.marker_of(raw)
        if marker and marker.owner != self.owner:
            # Of two objects that import a resource at once, the one that marks it last keeps it.
            return None
        slot = self._claims.get((type_.name, raw["id"]), "")
        if (record := self._records.get(slot)) and not (marker and type_.can_be_updated):
            return self.marker_for(slot, is_imported=record.imported)
        return marker

    def with_marker(self, type_: ResourceType, key: str, wanted: Json) -> Json:
        """Return the wanted fields with the marker that the resource for this key should carry."""
        is_imported = self.is_imported(type_, self.get(type_, key))
        marker = self.marker_for(slot_of(type_.name, key), is_imported=is_imported)
        return type_.with_marker(wanted, marker)

    def name_for(self, type_: ResourceType, key: str, given: str | None, default: str) -> str:
        """Return the name that a resource should have. An imported one gets no default name."""
        raw = self.get(type_, key)
        if raw and not given and self.is_imported(type_, raw):
            return type_.without_marker(raw)["name"] or ""
        return given or default

    def is_imported(self, type_: ResourceType, raw: Json | None) -> bool:
        marker = self.marker_on(type_, raw) if raw else None
        return marker is not None and marker.is_imported

    def is_retained(self, type_: ResourceType, raw: Json) -> bool:
        """Return whether the resource was imported, and the spec does not allow its deletion."""
        return self._ctx.obj.retains_imported and self.is_imported(type_, raw)

    def put(self, type_: ResourceType, slot: str, raw: Json) -> None:
        """Take in a resource that this reconcile has created or changed."""
        self._ours[type_][slot] = raw

    def let_go(self, type_: ResourceType, raw: Json) -> None:
        """Leave out a resource that is no longer the object's, and forget its record."""
        slot = self._slot(type_, raw)
        del self._ours[type_][slot]
        self.forget(slot)

    def drop(self, type_: ResourceType, raw: Json) -> None:
        """Leave out a resource that this reconcile has deleted."""
        if not self.is_duplicate(type_, raw):
            del self._ours[type_][self._slot(type_, raw)]

    def _marked(self) -> Iterator[tuple[ResourceType, Json, MarkerLine]]:
        """Yield each resource with its type and its marker."""
        for type_, slots in self._ours.items():
            for raw in slots.values():
                if marker := self.marker_on(type_, raw):
                    yield type_, raw, marker

    def _slot(self, type_: ResourceType, raw: Json) -> str:
        if (marker := self.marker_on(type_, raw)) is None:
            raise AssertionError(f"{type_.describe(raw)} is not ours to write to")
        return marker.slot

    # What the status records

    def record(self, type_: ResourceType, raw: Json) -> ResourceRecord:
        """Return the record of one of the object's resources. Assigning to it edits the status."""
        return self.track(type_, self._slot(type_, raw), raw)

    def track(self, type_: ResourceType, slot: str, raw: Json) -> ResourceRecord:
        """Return the record in a slot, after making a new one unless it is of this resource."""
        record = self._records.get(slot)
        if record is None or record.id != raw["id"]:
            record = ResourceRecord(type=type_.name, id=raw["id"], asked=self.revision)
            self._records[slot] = record
        return record

    def record_in(self, slot: str) -> ResourceRecord | None:
        return self._records.get(slot)

    def forget(self, slot: str) -> ResourceRecord | None:
        """Remove the record in a slot from the status. Return it, if there was one."""
        return self._records.pop(slot, None)

    def recorded(self, type_: ResourceType) -> dict[str, str]:
        """Return the slot of each recorded ID of a type."""
        return {r.id: slot for slot, r in self._records.items() if r.type == type_.name}

    def misses_all_recorded(self) -> bool:
        """Return whether the status records resources that should exist, and none was found."""
        expected = {record.id for record in self._records.values() if not record.doomed}
        return bool(expected) and expected.isdisjoint(raw["id"] for _, raw, _ in self._marked())

    def is_new(self, type_: ResourceType, key: str) -> bool:
        """Return whether nothing has been made yet for this key of the spec."""
        return self.get(type_, key) is None and slot_of(type_.name, key) not in self._records

    def is_of_this_revision(self, type_: ResourceType, raw: Json) -> bool:
        """Return whether the resource was made since the last edit or request for a retry."""
        return self.record(type_, raw).asked == self.revision

    def last_sent(self, type_: ResourceType, raw: Json) -> SentRequest | None:
        """Return the request whose effect was still awaited when this reconcile began."""
        return self._sent_before.get(self._slot(type_, raw))

    @property
    def _records(self) -> dict[str, ResourceRecord]:
        # This is edited in place, because an assignment would validate every record again.
        return self._ctx.status.resources
