"""The statuses of HelmOp and ClusterGroup, in Fleet's shape."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from ebbtide.reconcilers.framework.api import conditions
from ebbtide.reconcilers.framework.api.conditions import (
    BY_TYPE,
    ConditionUpdate,
    Time,
    conditions_from,
)
from ebbtide.reconcilers.framework.api.models import Column, EditableStatusModel, StatusModel
from ebbtide.reconcilers.framework.api.status import GENERATION, Status
from ebbtide.reconcilers.helm.health.report import ModifiedObject, ReleaseObject, UnreadyObject

#: Of one HelmOp on one cluster, the worst first.
ReleaseState = Literal[
    "ErrApplied", "WaitApplied", "Modified", "OutOfSync", "Pending", "NotReady", "Ready"
]

STATUS_COLUMN = Column("Status", '.status.conditions[?(@.type=="Ready")].message')


class FleetCondition(conditions.Condition):
    last_update_time: Time | None = None
    """When its status, reason or message last changed."""

    @model_validator(mode="before")
    @classmethod
    def _filled_in(cls, data: Any) -> Any:
        """Fleet leaves out what is empty."""
        if not isinstance(data, dict) or "last_transition_time" in data:
            return data
        since = data.get("lastUpdateTime") or "1970-01-01T00:00:00Z"
        return {"reason": "", "message": "", "lastTransitionTime": since} | data


class NonReadyRelease(StatusModel):
    name: str = ""
    """The cluster, as NAMESPACE/NAME."""
    bundle_state: str = ""
    """Its state."""
    message: str = ""
    """What is in the way."""
    non_ready_status: list[UnreadyObject] = Field(default_factory=list)
    """The first objects that are not ready."""
    modified_status: list[ModifiedObject] = Field(default_factory=list)
    """The first objects that have drifted."""


class ReleaseSummary(StatusModel):
    desired_ready: int | None = None
    """Releases in all."""
    ready: int | None = None
    """Those in this state."""
    not_ready: int = 0
    """Likewise."""
    pending: int = 0
    """Likewise."""
    out_of_sync: int = 0
    """Likewise."""
    modified: int = 0
    """Likewise."""
    wait_applied: int = 0
    """Likewise."""
    err_applied: int = 0
    """Likewise."""
    non_ready_resources: list[NonReadyRelease] = Field(default_factory=list)
    """The first 10 that are not Ready."""


class ResourceCounts(StatusModel):
    desired_ready: int = 0
    """Objects in all."""
    ready: int = 0
    """Those in this state."""
    not_ready: int = 0
    """Likewise."""
    modified: int = 0
    """Likewise."""
    missing: int = 0
    """Likewise."""
    wait_applied: int = 0
    """Those of a release that is about to change."""
    unknown: int = 0
    """Those of a release that failed, or is out of reach."""


class ResourceState(ReleaseObject):
    id: str = ""
    """NAMESPACE/NAME."""
    type: str = ""
    """GROUP.KIND, in lower case."""
    state: str = ""
    """Its worst on any cluster."""
    per_cluster_state: dict[str, list[str]]
    """For each state, the first 10 clusters."""
    incomplete_state: bool = False
    """There are more."""


class FleetStatus(Status):
    prunable = frozenset([GENERATION])

    conditions: Annotated[list[FleetCondition], BY_TYPE] = Field(default_factory=list)  # type: ignore[assignment]
    """The latest observations."""
    summary: ReleaseSummary = Field(default_factory=ReleaseSummary)
    """The releases, by state."""
    resource_counts: ResourceCounts = Field(default_factory=ResourceCounts)
    """The objects of all those releases."""

    def set_conditions(
        self, updates: Iterable[ConditionUpdate], *, generation: int, now: datetime
    ) -> None:
        """Replace all conditions, and give each the `lastUpdateTime` that Fleet's have."""
        times = {_content(old): old.last_update_time for old in self.conditions}
        plain = conditions_from(updates, previous=self.conditions, generation=generation, now=now)
        self.conditions = [
            FleetCondition(**dict(new), last_update_time=times.get(_content(new)) or now)
            for new in plain
        ]


def _content(condition: conditions.Condition) -> tuple[str, ...]:
    return condition.type, condition.status, condition.reason, condition.message


class HelmOpDisplay(EditableStatusModel):
    ready_bundle_deployments: str = ""
    """Such as 1/2."""
    state: str = ""
    """The worst of any cluster, or nothing if all are Ready."""
    message: str = ""
    """Why it is not Ready, or that no cluster matches."""
    error: bool = False
    """Somebody has to act."""


class HelmOpStatus(FleetStatus):
    version: str = ""
    """What `spec.helm.version` has been resolved to."""
    last_polling_triggered: Time | None = None
    """When it was last resolved again."""
    ready_clusters: int | None = None
    """Those that are Ready."""
    desired_ready_clusters: int | None = None
    """Those that are targeted."""
    display: HelmOpDisplay = Field(default_factory=HelmOpDisplay)
    """For kubectl's columns."""
    per_cluster_resource_counts: dict[str, ResourceCounts] = Field(default_factory=dict)
    """As resourceCounts, by NAMESPACE/NAME of the cluster."""
    resources: list[ResourceState] = Field(default_factory=list)
    """The first 200 objects, those that are not Ready first."""


class GroupDisplay(StatusModel):
    ready_clusters: str = ""
    """Such as 1/3 (b,c)."""
    ready_bundles: str = ""
    """Of the releases on those clusters."""
    state: str = ""
    """The worst of any release, or nothing if all are Ready."""


class ClusterGroupStatus(FleetStatus):
    cluster_count: int | None = None
    """Its members."""
    non_ready_cluster_count: int | None = None
    """Those with a release that is not Ready."""
    non_ready_clusters: list[str] = Field(default_factory=list)
    """The first 10 of them."""
    display: GroupDisplay = Field(default_factory=GroupDisplay)
    """For kubectl's columns."""
