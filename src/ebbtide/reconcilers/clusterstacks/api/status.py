"""This module defines the status of the area's kinds, whose conditions follow Cluster API v1beta1.

That shape adds a severity to each condition, and lets a True one go without a reason.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from pydantic import Field

from ebbtide.reconcilers.framework.api.conditions import (
    BY_TYPE,
    HOLDING_OFF,
    READY,
    Condition,
    ConditionUpdate,
    conditions_from,
    find_condition,
    is_condition_true,
)
from ebbtide.reconcilers.framework.api.models import Column
from ebbtide.reconcilers.framework.api.status import GENERATION, Status

ONGOING = "ProcessOngoing"
NOT_IMPORTED = "OpenStackImageNotImportedYet"
CONTROL_PLANE_NOT_READY = "ControlPlaneNotReady"
ADDONS_NOT_READY = "AddonsNotReady"
ADDONS_OFF = "ClusterAddonsSwitchedOff"
_INFO_REASONS = (ONGOING, NOT_IMPORTED, CONTROL_PLANE_NOT_READY, ADDONS_NOT_READY, ADDONS_OFF)

#: This condition of a release says whether its Clusters get its add-ons.
ADDONS_AVAILABLE = "ClusterAddonsAvailable"

READY_COLUMN = Column("Ready", ".status.ready", "boolean")
LAST_COLUMNS = (
    Column("Age", ".metadata.creationTimestamp", "date"),
    Column("Reason", '.status.conditions[?(@.type=="Ready")].reason'),
    Column("Message", '.status.conditions[?(@.type=="Ready")].message'),
)


class CapiCondition(Condition):
    reason: str = ""
    """The reason explains the condition's status in one CamelCase word, for programs."""
    message: str = ""
    """The message explains the condition's status to people."""
    severity: str = ""
    """A False condition has the severity `Info` while it waits for another object, an import
    or a workload cluster, and `Error` otherwise. A True condition has none."""


class CapiStatus(Status):
    prunable = frozenset([GENERATION, "imageID"])

    conditions: Annotated[list[CapiCondition], BY_TYPE] = Field(default_factory=list)  # type: ignore[assignment]
    """The conditions say whether the object is Ready, and how each step towards that went."""

    def set_conditions(
        self, updates: Iterable[ConditionUpdate], *, generation: int, now: datetime
    ) -> None:
        """Replace all conditions, and give each one its severity."""
        plain = conditions_from(updates, previous=self.conditions, generation=generation, now=now)
        self.conditions = [CapiCondition(**dict(each), severity=_severity(each)) for each in plain]


class CapiReadyStatus(CapiStatus):
    ready: bool | None = None
    """This field is true exactly when the condition Ready is True."""

    def set_conditions(
        self, updates: Iterable[ConditionUpdate], *, generation: int, now: datetime
    ) -> None:
        """Replace all conditions, and make `ready` agree with them."""
        super().set_conditions(updates, generation=generation, now=now)
        # While Ebbtide holds off, `ready` is the other operator's to write.
        if find_condition(self.conditions, HOLDING_OFF) is None:
            self.ready = is_condition_true(self.conditions, READY)


def _severity(condition: Condition) -> str:
    if condition.status != "False":
        return ""
    return "Info" if condition.reason in _INFO_REASONS else "Error"
