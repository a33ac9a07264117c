"""This module defines a schedule's status: lightsout's fields, and the few that Ebbtide adds."""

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
NEEDED = "NeededByDependants"
DEPENDENCY_NOT_READY = "DependencyNotReady"
SLEEP_SKIPPED = "SleepSkipped"
ON_DEMAND_UNAVAILABLE = "OnDemandUnavailable"
NOTIFICATIONS_UNAVAILABLE = "NotificationsUnavailable"
DATA_LOSS = "DataLoss"

#: `status.outlook` lists at most this many namespaces, to keep the status small.
MOST_EXCEPTIONS = 500


class WorkloadStats(StatusModel):
    deployments_managed: int = 0
    """The schedule covers this many Deployments, DaemonSets, Rollouts and MachineDeployments."""
    deployments_scaled: int = 0
    """This many of the covered Deployments, DaemonSets, Rollouts and MachineDeployments are
    asleep."""
    statefulsets_managed: int = 0
    """The schedule covers this many StatefulSets."""
    statefulsets_scaled: int = 0
    """This many of the covered StatefulSets are asleep."""
    cronjobs_managed: int = 0
    """The schedule covers this many CronJobs and ScaledJobs."""
    cronjobs_suspended: int = 0
    """The schedule has suspended this many of the covered CronJobs and ScaledJobs."""


class ScalingProgress(StatusModel):
    total: int
    """The schedule covers this many workloads."""
    completed: int
    """This many workloads need no further change."""
    failed: int
    """This many workloads could not be changed, and will be tried again."""
    in_progress: bool
    """This is always true, because `scalingProgress` is removed when the transition ends."""


class WaveProgress(StatusModel):
    wave: int
    """A namespace is waiting for the workloads of this wake order or sync wave."""
    since: Time
    """The wait for the wave began at this time."""


class NamespaceOutlook(StatusModel):
    name: str
    """The entry is about the namespace of this name."""
    state: Literal["Up", "Down"]
    """The namespace is due to be in this state."""
    reason: Literal["Schedule", "Holiday", "Override", "Dependant", "Request", "Idleness"]
    """This says whether the schedule's hours, a holiday, an override, a namespace that depends on
    this one, a request or idleness decides its state."""
    cause: str = ""
    """This is the name of the holiday, the SleepOverride or the dependant that decides the
    namespace's state."""
    next_change_time: Time | None = None
    """The namespace's state next changes at this time. It is absent if no change is planned."""
    waiting_for: str = ""
    """This names the objects in the namespace that have not yet reached the state that is due."""


class Outlook(StatusModel):
    holiday: str = ""
    """The holiday of this name keeps the schedule Down."""
    exceptions: list[NamespaceOutlook] = Field(default_factory=list)
    """This lists up to 500 namespaces that an override or a dependant affects, or that are
    waiting for something."""


class ScheduleStatus(Status):
    state: Literal["Up", "Down", "Unknown"] | None = None
    """This state is due by the clock and the holidays. The conditions say whether the workloads
    have followed."""
    next_upscale_time: Time | None = None
    """The schedule next wakes its namespaces at this time. It is absent if it never does."""
    next_downscale_time: Time | None = None
    """The schedule next puts its namespaces to sleep at this time. It is absent if it never
    does."""
    last_upscale_time: Time | None = None
    """The schedule's state last became Up at this time."""
    last_downscale_time: Time | None = None
    """The schedule's state last became Down at this time."""
    workload_stats: WorkloadStats | None = None
    """This counts the workloads that are covered and that are asleep. A count of zero is left
    out."""
    scaling_progress: ScalingProgress | None = None
    """This shows how far a transition has got. It is present only while one is under way."""
    wave_progress: WaveProgress | None = None
    """This shows which workloads are being awaited. It is present only while others wait for
    them."""
    stuck_terminating_pods: int = 0
    """This many Pods in sleeping namespaces should have ended minutes ago, and have not."""
    outlook: Outlook | None = None
    """This says why the schedule is in its state, and which namespaces differ from it. `ebbtide
    status` shows it."""


class ClusterScheduleStatus(ScheduleStatus):
    prunable = frozenset({"takenOverNamespaces", "waveProgress", "stuckTerminatingPods", "outlook"})

    namespaces: list[str] = Field(default_factory=list)
    """The schedule covers these namespaces."""
    taken_over_namespaces: list[str] = Field(default_factory=list)
    """The schedule would cover these namespaces, but another schedule governs each of them."""
