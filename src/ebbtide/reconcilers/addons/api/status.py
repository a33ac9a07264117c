"""This module defines the statuses of HelmOp and ClusterGroup, in Fleet's shape."""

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

#: These are the states of one HelmOp on one cluster, the worst first.
ReleaseState = Literal[
    "ErrApplied", "WaitApplied", "Modified", "OutOfSync", "Pending", "NotReady", "Ready"
]

STATUS_COLUMN = Column("Status", '.status.conditions[?(@.type=="Ready")].message')


class FleetCondition(conditions.Condition):
    last_update_time: Time | None = None
    """The condition's status, reason or message last changed at this time."""

    @model_validator(mode="before")
    @classmethod
    def _filled_in(cls, data: Any) -> Any:
        """Add the fields that Fleet leaves out of its conditions when they are empty."""
        if not isinstance(data, dict) or "last_transition_time" in data:
            return data
        since = data.get("lastUpdateTime") or "1970-01-01T00:00:00Z"
        return {"reason": "", "message": "", "lastTransitionTime": since} | data


class NonReadyRelease(StatusModel):
    name: str = ""
    """The release is on this cluster, which is given as NAMESPACE/NAME."""
    bundle_state: str = ""
    """The release is in this state."""
    message: str = ""
    """This message says what keeps the release from being ready."""
    non_ready_status: list[UnreadyObject] = Field(default_factory=list)
    """These are the first 10 objects of the release that are not ready."""
    modified_status: list[ModifiedObject] = Field(default_factory=list)
    """These are the first 10 objects of the release that have drifted."""


class BundleSummary(StatusModel):
    desired_ready: int | None = None
    """There are this many releases in all."""
    ready: int | None = None
    """This many releases are ready."""
    not_ready: int = 0
    """This many releases have an object that is progressing or has failed."""
    pending: int = 0
    """This many releases are waiting for their first install to be started."""
    out_of_sync: int = 0
    """This many releases have a change that a pause or the rollout is delaying."""
    modified: int = 0
    """This many releases have drifted."""
    wait_applied: int = 0
    """This many releases are being installed or upgraded, or wait for a dependency."""
    err_applied: int = 0
    """This many releases have failed in a template, the chart, Helm or the connection."""
    non_ready_resources: list[NonReadyRelease] = Field(default_factory=list)
    """These are the first 10 releases that are not ready."""


class ResourceCounts(StatusModel):
    desired_ready: int = 0
    """There are this many objects in all."""
    ready: int = 0
    """This many objects are ready."""
    not_ready: int = 0
    """This many objects are progressing or have failed."""
    modified: int = 0
    """This many objects differ from their manifests."""
    missing: int = 0
    """This many objects are missing, or belong to somebody else."""
    wait_applied: int = 0
    """This many objects belong to a release that is about to change."""
    unknown: int = 0
    """This many objects belong to a release that has failed or cannot be reached."""


class ResourceState(ReleaseObject):
    id: str = ""
    """This identifies the object as NAMESPACE/NAME, or as NAME if it is cluster-scoped."""
    type: str = ""
    """This is the object's type as GROUP.KIND, in lower case."""
    state: str = ""
    """This is the worst state that the object has on any cluster."""
    per_cluster_state: dict[str, list[str]]
    """For each state, this lists the first 10 clusters on which the object has it."""
    incomplete_state: bool = False
    """This is true if a list in `perClusterState` leaves out some clusters."""


class FleetStatus(Status):
    prunable = frozenset([GENERATION])

    conditions: Annotated[list[FleetCondition], BY_TYPE] = Field(default_factory=list)  # type: ignore[assignment]
    """These conditions are the operator's latest observations of the object."""
    summary: BundleSummary = Field(default_factory=BundleSummary)
    """This summary counts the releases by their state."""
    resource_counts: ResourceCounts = Field(default_factory=ResourceCounts)
    """This summary counts the objects of all the releases by their state."""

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
    """This shows how many of the targeted clusters are ready, such as 1/2."""
    state: str = ""
    """This is the worst state of any cluster. It is empty if all are ready."""
    message: str = ""
    """This message says why the HelmOp is not ready, or that no cluster matches."""
    error: bool = False
    """This is true if somebody has to act."""


class HelmOpStatus(FleetStatus):
    version: str = ""
    """`spec.helm.version` has been resolved to this version."""
    last_polling_triggered: Time | None = None
    """The chart's source was last polled for a new version at this time."""
    ready_clusters: int | None = None
    """This many of the targeted clusters are ready."""
    desired_ready_clusters: int | None = None
    """This many clusters are targeted."""
    display: HelmOpDisplay = Field(default_factory=HelmOpDisplay)
    """These fields sum up the status for the columns of `kubectl get`."""
    per_cluster_resource_counts: dict[str, ResourceCounts] = Field(default_factory=dict)
    """This counts each cluster's objects by their state. Its keys are the clusters, as
    NAMESPACE/NAME."""
    resources: list[ResourceState] = Field(default_factory=list)
    """These are the first 200 objects of the releases, beginning with those that are not ready."""


class GroupDisplay(StatusModel):
    ready_clusters: str = ""
    """This shows how many members are ready, and names those that are not, such as 1/3 (b,c)."""
    ready_bundles: str = ""
    """This shows how many of the releases on the members are ready, such as 4/6."""
    state: str = ""
    """This is the worst state of any release on the members. It is empty if all are ready."""


class ClusterGroupStatus(FleetStatus):
    cluster_count: int | None = None
    """The group has this many members."""
    non_ready_cluster_count: int | None = None
    """This many members have a release that is not ready."""
    non_ready_clusters: list[str] = Field(default_factory=list)
    """These are the first 10 members that have a release that is not ready."""
    display: GroupDisplay = Field(default_factory=GroupDisplay)
    """These fields sum up the status for the columns of `kubectl get`."""
