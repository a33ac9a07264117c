"""Objects of the kinds that the administrator allows in `customResources`."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

from ebbtide.reconcilers.framework.api.metadata import is_true
from ebbtide.reconcilers.framework.formats.times import parse_time
from ebbtide.reconcilers.power.names import ALLOW_DATA_LOSS
from ebbtide.reconcilers.schedules.records import fields, marks
from ebbtide.reconcilers.schedules.records.fieldowners import FieldOwners
from ebbtide.reconcilers.schedules.records.fields import FieldSetting
from ebbtide.reconcilers.schedules.records.marks import SleepTarget, parse_claim
from ebbtide.watchers.resources import Json, Resource, identity

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@dataclass(frozen=True, slots=True, kw_only=True)
class CustomObject(SleepTarget):
    #: All of it but the bookkeeping in its metadata, as a schedule may name any field.
    document: Json
    generation: int
    is_deleting: bool
    state: str | None
    warming_up_since: datetime | None
    #: What its fields held before. None if somebody has spoilt the annotation.
    record: Json | None
    #: It owned Pods when it was switched off.
    had_pods: bool

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        metadata = raw["metadata"]
        labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
        # It is a second copy of the whole object.
        annotations = {key: value for key, value in annotations.items() if key != _LAST_APPLIED}
        managed_by, owner = labels.get(marks.MANAGED_BY), annotations.get(marks.OWNER)
        return cls(
            **identity(resource, raw),
            claim=parse_claim(managed_by, owner, metadata["namespace"]),
            field_owners=FieldOwners.of(raw, [()]),
            document=raw | {"metadata": {"labels": labels, "annotations": annotations}},
            generation=metadata.get("generation", 0),
            is_deleting="deletionTimestamp" in metadata,
            state=labels.get(marks.STATE),
            warming_up_since=parse_time(annotations.get(marks.WARMING_UP_SINCE)),
            record=fields.read_record(annotations.get(marks.ORIGINAL_FIELDS)),
            had_pods=marks.HAD_PODS in annotations,
        )

    @property
    def is_marked(self) -> bool:
        """Its own operator may rewrite its labels, and the record is what matters."""
        return self.claim is not None or self.record != {}

    @property
    def labels(self) -> Mapping[str, str]:
        labels: Mapping[str, str] = self.document["metadata"]["labels"]
        return labels

    @property
    def allows_data_loss(self) -> bool:
        return is_true(self.document["metadata"]["annotations"].get(ALLOW_DATA_LOSS))

    def blocker(self) -> str:
        """Why it is not ready by the usual conventions. Empty too if it follows neither."""
        status = self.document.get("status")
        status = status if isinstance(status, dict) else {}
        observed, listed = status.get("observedGeneration"), status.get("conditions")
        conditions = [c for c in listed if isinstance(c, dict)] if isinstance(listed, list) else []
        match [c for c in conditions if c.get("type") == "Ready"]:
            case [ready, *_] if ready.get("status") != "True":
                return str(ready.get("message") or "it is not Ready")[:300]
            case [ready, *_]:
                observed = ready.get("observedGeneration", observed) or self.generation
        is_behind = isinstance(observed, int) and observed < self.generation
        return "its operator has yet to see the change" if is_behind else ""


class CustomResourceRule(NamedTuple):
    """One of a schedule's `customResources`."""

    position: int
    group: str
    version: str
    kind: str
    name: str
    labels: Mapping[str, str]
    settings: tuple[FieldSetting, ...]
    ready_when: tuple[FieldSetting, ...]
    deletes: bool

    def names(self, resource: Resource) -> bool:
        return (self.group, self.version, self.kind) == (
            resource.group,
            resource.version,
            resource.kind,
        )

    def selects(self, obj: CustomObject) -> bool:
        return (
            self.names(obj.resource)
            and self.name in ("", obj.key.name)
            and self.labels.items() <= obj.labels.items()
        )
