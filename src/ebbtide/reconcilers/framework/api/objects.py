"""This module defines the form in which an informer keeps an object of Ebbtide's kinds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Generic, Self, TypeVar

from ebbtide.reconcilers.framework.api.conditions import (
    READY,
    STALLED,
    find_condition,
    is_condition_true,
)
from ebbtide.reconcilers.framework.api.metadata import (
    ADOPT,
    APPROVE,
    DEFAULT_SHARD,
    PAUSED,
    RECONCILE_AT,
    SHARD,
    is_true,
)
from ebbtide.reconcilers.framework.api.models import CustomResource, Model, parse
from ebbtide.reconcilers.framework.api.settings import words
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.watchers.resources import Json, Key, Object, Resource, identity

Spec_co = TypeVar("Spec_co", bound=Model, covariant=True)
Status_co = TypeVar("Status_co", bound=Status, covariant=True)


@dataclass(frozen=True, kw_only=True)
class CachedObject(Object, Generic[Spec_co, Status_co]):
    """A CachedObject is an object of one of Ebbtide's kinds, as an informer keeps it.

    A subclass adds no fields. It derives what it needs in a `property` or a `cached_property`.
    """

    generation: int
    created: datetime
    finalizers: tuple[str, ...]
    is_deleting: bool
    labels: Mapping[str, str]
    #: These are the annotations that `keeps_annotation` accepts.
    annotations: Mapping[str, str]
    owner_references: tuple[Json, ...]
    #: This is None if the object is invalid, and `problem` then says why.
    spec: Spec_co | None
    problem: str
    #: An invalid object must still be able to clean up, so the spec is also kept as it is stored.
    raw_spec: Json = field(compare=False, repr=False)
    status: Status_co

    @classmethod
    def from_json(cls, model: type[CustomResource], raw: Json) -> Self:
        """Validate a stored object with its model. An invalid one is kept with its `problem`."""
        metadata = raw["metadata"]
        annotations = (metadata.get("annotations") or {}).items()
        parsed, problem = parse(model, raw)
        status: Any = model.model_fields["status"].annotation if model.is_reconciled() else Status
        return cls(
            **identity(model.resource, raw),
            generation=metadata["generation"],
            created=datetime.fromisoformat(metadata["creationTimestamp"]),
            finalizers=tuple(metadata.get("finalizers", ())),
            is_deleting="deletionTimestamp" in metadata,
            labels=metadata.get("labels") or {},
            annotations={key: value for key, value in annotations if cls.keeps_annotation(key)},
            owner_references=tuple(metadata.get("ownerReferences", ())),
            spec=getattr(parsed, "spec", None),
            problem=problem,
            raw_spec=raw.get("spec") or {},
            status=status.read(raw),
        )

    @staticmethod
    def keeps_annotation(key: str) -> bool:
        """Return whether an annotation is cached. A change of any other starts no reconcile."""
        return key.partition("/")[0].endswith("ebbtide.io")

    @property
    def shard(self) -> str:
        return self.labels.get(SHARD) or DEFAULT_SHARD

    @property
    def is_paused(self) -> bool:
        return is_true(self.annotations.get(PAUSED))

    @property
    def reconcile_at(self) -> str | None:
        """Return the value of `ebbtide.io/reconcile-at`. Any new value asks for a retry now."""
        return self.annotations.get(RECONCILE_AT)

    @property
    def is_urgent(self) -> bool:
        """Return whether its reconciles go ahead of other objects' in the work queue."""
        return False

    @property
    def approvals(self) -> list[str]:
        """Return the hashes of the steps that somebody has approved."""
        return words(self.annotations.get(APPROVE, ""))

    @property
    def adopts(self) -> bool:
        """Return whether the object may take over what an earlier object of its name left."""
        return is_true(self.annotations.get(ADOPT))

    @property
    def is_ready(self) -> bool:
        return is_condition_true(self.status.conditions, READY)

    @property
    def is_stalled(self) -> bool:
        return find_condition(self.status.conditions, STALLED) is not None

    def owner_keys(self, resource: Resource) -> list[Key]:
        """Return the keys of the object's owners of one kind."""
        # The UID is not compared, because a backup restores a child with its owner's old UID.
        names = (each["name"] for each in self.owner_references if each["kind"] == resource.kind)
        return [Key(self.key.namespace, name) for name in names]


AnyObject = CachedObject[Any, Any]


def is_edit(old: AnyObject | None, new: AnyObject | None) -> bool:
    """Return whether a change needs a reconcile.

    A change of the status alone needs one only if the new status is invalid.
    """
    if old is None or new is None:
        return True
    return replace(old, status=new.status) != new or bool(new.status.unreadable)
