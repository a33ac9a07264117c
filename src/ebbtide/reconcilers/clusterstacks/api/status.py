"""A status with conditions in Cluster API's older shape."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import Field

from ebbtide.reconcilers.framework.api import conditions
from ebbtide.reconcilers.framework.api.conditions import (
    BY_TYPE,
    READY,
    ConditionUpdate,
    find_condition,
)
from ebbtide.reconcilers.framework.api.models import Column
from ebbtide.reconcilers.framework.api.status import GENERATION, Status

ONGOING = "ProcessOngoing"
NOT_IMPORTED = "OpenStackImageNotImportedYet"
_PROGRESS = (ONGOING, NOT_IMPORTED)

READY_COLUMN = Column("Ready", ".status.ready", "boolean")
LAST_COLUMNS = (
    Column("Age", ".metadata.creationTimestamp", "date"),
    Column("Reason", '.status.conditions[?(@.type=="Ready")].reason'),
    Column("Message", '.status.conditions[?(@.type=="Ready")].message'),
)


class Condition(conditions.Condition):
    reason: str = ""
    """Why, as one CamelCase word for programs."""
    message: str = ""
    """Why, for people."""
    severity: str = ""
    """Of one that is False: Info while it gets there by itself, and otherwise Error."""


class CapiStatus(Status):
    prunable = frozenset([GENERATION, "imageID"])

    conditions: Annotated[list[Condition], BY_TYPE] = Field(default_factory=list)  # type: ignore[assignment]
    """The latest observations."""

    def with_conditions(
        self, findings: Iterable[ConditionUpdate], *, generation: int, now: datetime, **fields: Any
    ) -> Self:
        status = super().with_conditions(findings, generation=generation, now=now, **fields)
        graded = [Condition(**dict(c), severity=_severity(c)) for c in status.conditions]
        return status.model_copy(update={"conditions": graded})


class CapiReadyStatus(CapiStatus):
    ready: bool | None = None
    """Always the same as the condition Ready."""

    def with_conditions(
        self, findings: Iterable[ConditionUpdate], *, generation: int, now: datetime, **fields: Any
    ) -> Self:
        status = super().with_conditions(findings, generation=generation, now=now, **fields)
        ready = find_condition(status.conditions, READY)
        return status.model_copy(update={"ready": ready is not None and ready.status == "True"})


def _severity(condition: conditions.Condition) -> str:
    if condition.status != "False":
        return ""
    return "Info" if condition.reason in _PROGRESS else "Error"
