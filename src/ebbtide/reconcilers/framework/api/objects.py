"""What is cached of any object that we reconcile."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypedDict

from ebbtide.reconcilers.framework.api.metadata import (
    DEFAULT_SHARD,
    PAUSED,
    RECONCILE_AT,
    SHARD,
    is_true,
)
from ebbtide.reconcilers.framework.api.models import CustomResource, parse
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.watchers.resources import Identity, Json, Object, Resource, identity


@dataclass(frozen=True, slots=True, kw_only=True)
class Reconciled(Object):
    generation: int
    created: datetime
    finalizers: tuple[str, ...]
    is_deleting: bool
    is_paused: bool
    #: Any new value asks for a retry now.
    reconcile_at: str | None
    shard: str
    status: Status

    @property
    def is_urgent(self) -> bool:
        """Whether its reconciles go ahead of other objects' in the work queue."""
        return False


def is_edit(old: Reconciled | None, new: Reconciled | None) -> bool:
    """Return whether a change needs a reconcile. A status write does only if it is invalid."""
    if old is None or new is None:
        return True
    return replace(old, status=new.status) != new or bool(new.status.unreadable)


class Lifecycle(Identity):
    generation: int
    created: datetime
    finalizers: tuple[str, ...]
    is_deleting: bool
    is_paused: bool
    reconcile_at: str | None
    shard: str


def lifecycle(resource: Resource, raw: Json) -> Lifecycle:
    """The fields of `Reconciled` but its status, for a subclass's constructor."""
    metadata = raw["metadata"]
    annotations = metadata.get("annotations", {})
    return {
        **identity(resource, raw),
        "generation": metadata["generation"],
        "created": datetime.fromisoformat(metadata["creationTimestamp"]),
        "finalizers": tuple(metadata.get("finalizers", ())),
        "is_deleting": "deletionTimestamp" in metadata,
        "is_paused": is_true(annotations.get(PAUSED)),
        "reconcile_at": annotations.get(RECONCILE_AT),
        "shard": metadata.get("labels", {}).get(SHARD) or DEFAULT_SHARD,
    }


class Contents(TypedDict):
    #: None when it is invalid.
    spec: Any
    problem: str
    status: Any


def contents(
    model: type[CustomResource], raw: Json, *, otherwise: type[Status] = Status
) -> Contents:
    """More fields for such a constructor. `otherwise` is for a kind that has no status."""
    parsed, problem = parse(model, raw)
    declared = model.model_fields.get("status")
    status: Any = declared.annotation if declared else otherwise
    return {"spec": getattr(parsed, "spec", None), "problem": problem, "status": status.read(raw)}
