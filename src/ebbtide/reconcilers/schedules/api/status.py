"""A schedule's status: lightsout's fields, and the few that we add."""

from typing import Literal

from pydantic import Field

from ebbtide.reconcilers.framework.api.conditions import Time
from ebbtide.reconcilers.framework.api.models import StatusModel
from ebbtide.reconcilers.framework.api.status import Status

WORKLOADS_READY = "WorkloadsReady"
GITOPS_BLOCKED = "GitOpsBlocked"
OVERLAPPING = "Overlapping"
WRITE_FAILED = "WriteFailed"
OVERRIDDEN = "Overridden"
SLEEP_SKIPPED = "SleepSkipped"
DATA_LOSS = "DataLoss"

#: Of the namespaces that `status.outlook` lists, to keep a status small.
MOST_EXCEPTIONS = 500


class WorkloadStats(StatusModel):
    deployments_managed: int = 0
    """Deployments, DaemonSets, Rollouts and MachineDeployments that the schedule covers."""
    deployments_scaled: int = 0
    """Those of them that this schedule holds at zero."""
    statefulsets_managed: int = 0
    """StatefulSets that pass the schedule's filters."""
    statefulsets_scaled: int = 0
    """Those of them that this schedule holds at zero."""
    cronjobs_managed: int = 0
    """CronJobs and ScaledJobs that pass the schedule's filters."""
    cronjobs_suspended: int = 0
    """Those of them that this schedule holds suspended."""


class ScalingProgress(StatusModel):
    total: int
    """Workloads that pass the schedule's filters."""
    completed: int
    """Those that need no further change."""
    failed: int
    """Those whose change failed and will be tried again."""
    in_progress: bool
    """Always true."""


class WaveProgress(StatusModel):
    wave: int
    """The wake order or sync wave that some namespace is waiting for."""
    since: Time
    """When that wait began."""


class NamespaceOutlook(StatusModel):
    name: str
    """The namespace."""
    state: Literal["Up", "Down"]
    """What it is due to be."""
    reason: Literal["Schedule", "Holiday", "Override"]
    """What decides that."""
    cause: str = ""
    """The name of the holiday or the SleepOverride."""
    next_change_time: Time
    """When its state next changes."""
    waiting_for: str = ""
    """What has yet to follow."""


class Outlook(StatusModel):
    holiday: str = ""
    """The holiday that keeps the schedule Down."""
    exceptions: list[NamespaceOutlook] = Field(default_factory=list)
    """Up to 500 namespaces that an override affects, or that are waiting for something."""


class ScheduleStatus(Status):
    state: Literal["Up", "Down", "Unknown"] | None = None
    """What the clock and the holidays say. The conditions say whether the rest has followed."""
    next_upscale_time: Time | None = None
    """When `upscale` next fires."""
    next_downscale_time: Time | None = None
    """When `downscale` next fires."""
    last_upscale_time: Time | None = None
    """When the state last became Up."""
    last_downscale_time: Time | None = None
    """When the state last became Down."""
    workload_stats: WorkloadStats | None = None
    """Counts of workloads. A zero is left out."""
    scaling_progress: ScalingProgress | None = None
    """Present only while a transition is under way."""
    wave_progress: WaveProgress | None = None
    """Present only while workloads wait for others."""
    stuck_terminating_pods: int = 0
    """Pods in sleeping namespaces that should have ended minutes ago."""
    outlook: Outlook | None = None
    """Why, and which namespaces differ. `ebbtide status` shows it."""


class ClusterScheduleStatus(ScheduleStatus):
    prunable = frozenset({"takenOverNamespaces", "waveProgress", "stuckTerminatingPods", "outlook"})

    namespaces: list[str] = Field(default_factory=list)
    """The namespaces that this schedule covers."""
    taken_over_namespaces: list[str] = Field(default_factory=list)
    """The namespaces that it would cover, but which have a LightsOutNamespaceSchedule."""
