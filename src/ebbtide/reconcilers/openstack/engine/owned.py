"""Which of a project's resources are one object's, by their markers and its status. No I/O."""

from collections.abc import Collection, Iterable, Iterator
from datetime import timedelta
from typing import Any

from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.api.metadata import ADOPT
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.openstack.api.common import ResourceRecord, SentRequest
from ebbtide.reconcilers.openstack.engine.context import OpenStackContext
from ebbtide.reconcilers.openstack.resources.base import ResourceType, creation_time
from ebbtide.reconcilers.openstack.resources.markers import MarkerLine, owner_of, slot_of
from ebbtide.watchers.resources import Json

LATE_CREATION_WINDOW = timedelta(minutes=5)


class OwnedResources:
    def __init__(self, ctx: OpenStackContext, project: str, marker: Marker) -> None:
        self._ctx = ctx
        self._project = project
        #: Stands for the last edit or request for a retry.
        self.asked = digest(ctx.obj.generation, ctx.obj.reconcile_at, length=8)
        self.owner = owner_of(marker)
        self._listed: dict[ResourceType, list[Json]] = {}
        self._ours: dict[ResourceType, dict[str, Json]] = {}
        #: Second resources in a slot: a creation that timed out can land after its repeat.
        self._twins: list[tuple[ResourceType, Json]] = []
        #: What we recorded, and no longer has our marker.
        self.strays: dict[str, Json] = {}
        self._records = dict(ctx.status.resources)
        self._sent = {slot: record.sent for slot, record in self._records.items()}

    # What is there

    def sort(self, type_: ResourceType, listed: Iterable[Json]) -> None:
        """Into ours, twins, strays and the rest."""
        self._listed[type_] = [
            raw
            for raw in listed
            # An administrator's credentials list every project.
            if raw.get("tenant_id", self._project) == self._project and not type_.is_gone(raw)
        ]
        recorded = self.recorded(type_)
        ours = self._ours[type_] = {}
        for raw in sorted(
            self._listed[type_], key=lambda r: (r["id"] not in recorded, creation_time(r))
        ):
            if (mark := type_.marker_of(raw)) is None or mark.owner != self.owner:
                self.strays |= {recorded[raw["id"]]: raw} if raw["id"] in recorded else {}
            elif mark.slot not in ours:
                # It may be somebody's copy: a volume's metadata goes along into its backups.
                record = self._records.get(mark.slot) if type_.stores_data else None
                if not (record and record.owner == self._ctx.obj.uid and record.id != raw["id"]):
                    ours[mark.slot] = raw
            elif abs(creation_time(raw) - creation_time(ours[mark.slot])) < LATE_CREATION_WINDOW:
                self._twins.append((type_, raw))

    def claim(self) -> None:
        """Returns only if all that was observed is ours to write to."""
        obj = self._ctx.obj
        for type_, slot, raw, uid in self._marked():
            if uid == obj.uid:
                continue
            what = type_.subject(raw)
            if (record := self._records.get(slot)) and (record.id, record.owner) == (
                raw["id"],
                obj.uid,
            ):
                message = f"{what} was adopted by an object in another cluster."
                raise Stalled(
                    "AdoptedElsewhere", f"{message} Delete this one, which leaves it alone."
                )
            if not obj.adopts:
                raise Stalled(
                    "AdoptionRequired",
                    f"{what} is that of an earlier object of this name. "
                    f"To take it over, set the annotation {ADOPT}=true",
                )
        for type_, slot, raw, uid in self._marked():
            sent = self._sent.get(slot) if type_.busy(raw) else None
            self.note(type_, slot, raw, owner=uid if uid == obj.uid else "", sent=sent)

    def disown_namesakes(self) -> None:
        """For a deletion, which takes only what has this object's own UID, or is being adopted."""
        obj = self._ctx.obj
        for type_, slot, _, uid in list(self._marked()):
            record = self._records.get(slot)
            is_adopted = obj.adopts and record is not None and record.owner != obj.uid
            if uid != obj.uid and not is_adopted:
                del self._ours[type_][slot]

    def _marked(self) -> Iterator[tuple[ResourceType, str, Json, str]]:
        for type_, slots in self._ours.items():
            for slot, raw in slots.items():
                yield type_, slot, raw, (type_.marker_of(raw) or MarkerLine("", "", "")).uid

    def get(self, type_: ResourceType, key: str) -> Json | None:
        return self._ours.get(type_, {}).get(slot_of(type_.name, key))

    def in_slot(self, type_: ResourceType, slot: str) -> Json | None:
        """Unlike `get`, it fails for a type that was not listed, where None would prove nothing."""
        return self._ours[type_].get(slot)

    def of_type(self, type_: ResourceType) -> list[Json]:
        return list(self._ours.get(type_, {}).values())

    def listed(self, type_: ResourceType) -> list[Json]:
        """Ours, the ports and volumes that are attached to our servers, and perhaps others."""
        return self._listed.get(type_, [])

    def surplus(self, type_: ResourceType, keys: Collection[str]) -> list[Json]:
        """What is ours, and has none of these keys. They must come from the spec alone."""
        slots = {slot_of(type_.name, key) for key in keys}
        ours = self._ours.get(type_, {})
        for slot, record in list(self._records.items()):
            if record.type == type_.name and slot not in slots and slot not in ours:
                self.forget(slot)
        return [raw for slot, raw in ours.items() if slot not in slots]

    def twins(self) -> list[tuple[ResourceType, Json]]:
        uid = self._ctx.obj.uid
        return [
            (t, raw) for t, raw in self._twins if (mark := t.marker_of(raw)) and mark.uid == uid
        ]

    def is_twin(self, type_: ResourceType, raw: Json) -> bool:
        return self.in_slot(type_, self._slot(type_, raw)) is not raw

    def mark(self, slot: str) -> MarkerLine:
        return MarkerLine(self.owner, self._ctx.obj.uid, slot)

    def put(self, type_: ResourceType, slot: str, raw: Json) -> None:
        self._ours[type_][slot] = raw

    def drop(self, type_: ResourceType, raw: Json) -> None:
        if not self.is_twin(type_, raw):
            del self._ours[type_][self._slot(type_, raw)]

    # What the status records

    def recorded(self, type_: ResourceType) -> dict[str, str]:
        """The slot of each ID."""
        return {r.id: slot for slot, r in self._records.items() if r.type == type_.name}

    def misses_all_recorded(self) -> bool:
        """Whether the status records resources that should exist, and none was found."""
        expected = {record.id for record in self._records.values() if not record.doomed}
        return bool(expected) and expected.isdisjoint(raw["id"] for _, _, raw, _ in self._marked())

    def record_in(self, slot: str) -> ResourceRecord | None:
        return self._records.get(slot)

    def is_new(self, type_: ResourceType, key: str) -> bool:
        """Whether nothing has been made yet for this key of the spec."""
        return self.get(type_, key) is None and slot_of(type_.name, key) not in self._records

    def last_sent(self, type_: ResourceType, raw: Json) -> SentRequest | None:
        """Before this pass."""
        return self._sent.get(self._slot(type_, raw))

    def forget(self, slot: str) -> ResourceRecord | None:
        if record := self._records.pop(slot, None):
            self._ctx.note(resources=dict(self._records))
        return record

    def record(self, type_: ResourceType, raw: Json) -> ResourceRecord:
        return self._records[self._slot(type_, raw)]

    def is_from_current_request(self, type_: ResourceType, raw: Json) -> bool:
        """Whether it was made since the last edit or request for a retry."""
        return self.record(type_, raw).asked == self.asked

    def remember(self, type_: ResourceType, raw: Json, **fields: Any) -> None:
        self.note(type_, self._slot(type_, raw), raw, **fields)

    def note(self, type_: ResourceType, slot: str, raw: Json, **fields: Any) -> None:
        record = self._records.get(slot)
        if record is None or record.id != raw["id"]:
            record = ResourceRecord(type=type_.name, id=raw["id"], asked=self.asked)
        self._records[slot] = record.model_copy(update=fields)
        self._ctx.note(resources=dict(self._records))

    def _slot(self, type_: ResourceType, raw: Json) -> str:
        mark = type_.marker_of(raw)
        if mark is None or mark.owner != self.owner:
            raise AssertionError(f"{type_.describe(raw)} is not ours to write to")
        return mark.slot
