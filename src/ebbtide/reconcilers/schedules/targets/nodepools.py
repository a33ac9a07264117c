"""This module keeps a Karpenter NodePool from having nodes while its namespace sleeps.

The pool is never deleted, as it owns its NodeClaims. Its CPU limit is set to zero, and Karpenter
removes the nodes as they become empty. It takes its turn among the namespace's cloud objects.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import msgspec

from ebbtide.reconcilers.framework.api.metadata import PAUSED, is_true
from ebbtide.reconcilers.framework.formats.times import format_time, parse_time
from ebbtide.reconcilers.power.machines import machine
from ebbtide.reconcilers.power.names import WAKE_ORDER
from ebbtide.reconcilers.power.requests import ASLEEP, PowerRequest
from ebbtide.reconcilers.power.stages import CloudStage
from ebbtide.reconcilers.schedules.planning.context import PlanContext
from ebbtide.reconcilers.schedules.planning.steps import Action, Step
from ebbtide.reconcilers.schedules.planning.target import (
    AssignedTo,
    Preview,
    StagePreview,
    TargetKind,
)
from ebbtide.reconcilers.schedules.records import marks
from ebbtide.reconcilers.schedules.records.fieldowners import FieldOwners
from ebbtide.reconcilers.schedules.records.marks import parse_claim
from ebbtide.reconcilers.schedules.settings import AllowedKind
from ebbtide.reconcilers.schedules.targets.cloud import CloudTarget
from ebbtide.reconcilers.schedules.targets.cloud_parts.contents import Contents
from ebbtide.watchers.formats.managedfields import field_path
from ebbtide.watchers.resources import Json, Resource, identity

NODE_POOLS = Resource("karpenter.sh", "v1", "nodepools", "NodePool", namespaced=False)
#: An administrator sets this label on a NodePool to the namespace with which it is to sleep.
NAMESPACE_LABEL = "ebbtide.io/namespace"

_NEVER_EMPTIED = "keeps its nodes at night, because its consolidateAfter is Never"


class SavedPool(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    """This is the value of the mark `saved-size`, as JSON. It is a stored format."""

    #: The pool was put to sleep with this namespace, even if its label has changed since.
    namespace: str
    since: str
    #: This was the pool's `replicas` if it is static, and otherwise its CPU limit, if it had one.
    value: int | str | None = None
    had_limits: bool = False
    undone: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class NodePool(CloudTarget):
    """This is a NodePool. It needs no answer from an area, because nodes follow Pods."""

    #: It has `replicas`, and refuses a CPU limit.
    is_static: bool
    #: This is the present value of the field that a sleep sets to zero.
    value: int | str | None
    #: It has this many limits, or no field `limits` if this is None.
    limits: int | None
    saved: SavedPool | None
    is_record_spoilt: bool

    @classmethod
    def kinds(cls, allowed: Sequence[AllowedKind]) -> Iterator[TargetKind]:
        yield TargetKind(NODE_POOLS, cls, cls.read)

    @classmethod
    def read(cls, resource: Resource, raw: Json) -> Self:
        metadata, spec = raw["metadata"], raw.get("spec", {})
        labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
        saved, is_static = _read_record(annotations), "replicas" in spec
        value = spec["replicas"] if is_static else spec.get("limits", {}).get("cpu")
        is_off, label = str(value) == "0", labels.get(NAMESPACE_LABEL)
        machines = {machine("node_pool", None): 1}
        contents = Contents.of_one_stage(
            CloudStage.NODES, "node_pool", 1, machines, is_asleep=is_off and saved is not None
        )
        if not is_static and spec.get("disruption", {}).get("consolidateAfter") == "Never":
            contents = contents._replace(
                warnings=(f"NodePool {metadata['name']} {_NEVER_EMPTIED}",)
            )
        is_record_spoilt = saved is None and marks.SAVED_SIZE in annotations
        return cls(
            **identity(resource, raw),
            claim=parse_claim(None, annotations.get(marks.OWNER)) if saved else None,
            field_owners=FieldOwners.of(
                raw, [field_path("spec", "replicas" if is_static else "limits")]
            ),
            labels=labels,
            # A pool that somebody else has set to zero stays so.
            may_sleep=label == saved.namespace if saved else not is_off or is_record_spoilt,
            is_paused=is_true(annotations.get(PAUSED)) or is_record_spoilt,
            is_deleting="deletionTimestamp" in metadata,
            written_order=annotations.get(WAKE_ORDER),
            request=PowerRequest(ASLEEP, parse_time(saved.since)) if saved else PowerRequest(""),
            has_arrived=True,
            contents=contents,
            is_static=is_static,
            value=value,
            limits=len(spec["limits"]) if "limits" in spec else None,
            saved=saved,
            is_record_spoilt=is_record_spoilt,
        )

    @property
    def namespace(self) -> str:
        return self.saved.namespace if self.saved else self.labels.get(NAMESPACE_LABEL, "")

    @property
    def node_label(self) -> str:
        return f"karpenter.sh/nodepool={self.key.name}"

    @property
    def mistake(self) -> str:
        if self.is_record_spoilt:
            return f"{marks.SAVED_SIZE} cannot be read, so nothing is changed"
        return super(NodePool, self).mistake

    @property
    def times_undone(self) -> int:
        return self.saved.undone + 1 if self.saved and str(self.value) != "0" else 0

    def index(self) -> Iterator[Hashable]:
        yield AssignedTo(self.namespace)
        if self.claim:
            yield self.claim.key

    @classmethod
    def decide_in(cls, ctx: PlanContext, namespace: str, steps: dict[str, Step]) -> None:
        """Do nothing, because `CloudTarget` has decided about the pools along with the rest."""

    @classmethod
    def preview_stages(cls, preview: Preview) -> Iterator[StagePreview]:
        return iter(())

    def patch(self, step: Step, now: datetime, by: str) -> Json:
        if step.action is Action.SLEEP:
            saved = SavedPool(
                self.namespace,
                format_time(now),
                self.value,
                had_limits=self.limits is not None,
                undone=self.times_undone,
            )
            record = {marks.SAVED_SIZE: msgspec.json.encode(saved).decode()}
            spec: Json = {"replicas": 0} if self.is_static else {"limits": {"cpu": "0"}}
            return marks.patch(annotations=step.owner_mark | record, spec=spec)
        if step.action is Action.WAKE:
            annotations = step.owner_mark | {marks.SAVED_SIZE: None}
            return marks.patch(annotations=annotations, spec=self._daytime_spec())
        return marks.patch(annotations=step.owner_mark)

    def _daytime_spec(self) -> Json | None:
        """Return the fields to put back. A value that somebody has set meanwhile stays."""
        if self.saved is None or self.times_undone:
            return None
        if self.is_static:
            return {"replicas": self.saved.value}
        has_only_ours = not self.saved.had_limits and self.limits == 1
        return {"limits": None if has_only_ours else {"cpu": self.saved.value}}


def _read_record(annotations: Json) -> SavedPool | None:
    try:
        saved = msgspec.json.decode(annotations.get(marks.SAVED_SIZE, ""), type=SavedPool)
    except msgspec.MsgspecError:
        return None
    return saved if parse_time(saved.since) else None
