"""Other areas' objects that can sleep. We ask with an annotation, and they answer in the status."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from ebbtide.reconcilers.framework.api.metadata import PAUSED, is_true
from ebbtide.reconcilers.framework.formats.times import format_time, parse_time
from ebbtide.reconcilers.power.kinds import SleepingKind
from ebbtide.reconcilers.power.names import POWER
from ebbtide.reconcilers.schedules.records import marks
from ebbtide.reconcilers.schedules.records.fieldowners import FieldOwners
from ebbtide.reconcilers.schedules.records.marks import SleepTarget, parse_claim
from ebbtide.watchers.managedfields import field_path
from ebbtide.watchers.resources import Json, Resource, identity

ASLEEP, AWAKE = "asleep", "awake"


def request(word: str, by: str, now: datetime) -> str:
    return f"{word} {by} {format_time(now)}"


@dataclass(frozen=True, slots=True, kw_only=True)
class CloudTarget(SleepTarget):
    labels: Mapping[str, str]
    may_sleep: bool
    is_paused: bool
    is_deleting: bool
    #: The first word of the latest request, or empty.
    word: str
    #: None if a person wrote the bare word.
    asked_at: datetime | None
    #: Its area has echoed that request.
    has_arrived: bool
    #: Why it is not Ready. Empty when it is.
    trouble: str
    #: What its savings are counted in, and how many of those it stands for.
    unit: str
    size: int

    @classmethod
    def from_json(cls, kind: SleepingKind, resource: Resource, raw: Json) -> Self:
        metadata, status = raw["metadata"], raw.get("status", {})
        annotations = metadata.get("annotations", {})
        power = annotations.get(POWER, "")
        faults = (
            c.get("message", "")[:300].rstrip(".")
            for c in status.get("conditions", ())
            if (c["type"], c["status"]) == ("Ready", "False")
        )
        return cls(
            **identity(resource, raw),
            claim=parse_claim(None, annotations.get(marks.OWNER), metadata["namespace"]),
            field_owners=FieldOwners.of(raw, [field_path("metadata", "annotations", POWER)]),
            labels=metadata.get("labels", {}),
            may_sleep=bool(raw["spec"].get("sleep")),
            is_paused=is_true(annotations.get(PAUSED)),
            is_deleting="deletionTimestamp" in metadata,
            word=power.partition(" ")[0],
            asked_at=parse_time(power.rpartition(" ")[2]),
            has_arrived=status.get("power") == power,
            trouble=next(faults, ""),
            unit=kind.unit,
            size=len(status.get(kind.listed_in, ())) if kind.listed_in else 1,
        )

    @property
    def is_asleep_by_schedule(self) -> bool:
        """By a schedule. What a person put to sleep is not ours to wake."""
        return self.word == ASLEEP and self.asked_at is not None

    @property
    def is_waking(self) -> bool:
        is_asked = self.word == AWAKE and self.asked_at is not None
        return is_asked and self.may_sleep and not (self.has_arrived or self.is_deleting)

    def pending(self, what: str) -> str:
        return f"{self} is {what}" + (f" ({self.trouble})" if self.trouble else "")
