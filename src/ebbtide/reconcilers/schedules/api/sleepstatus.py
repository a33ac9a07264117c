"""This module defines the kind SleepStatus, from which people and programs read a namespace."""

from typing import Literal

from pydantic import Field

from ebbtide.reconcilers.framework.api.conditions import Time
from ebbtide.reconcilers.framework.api.models import Column, CustomResource, StatusModel
from ebbtide.reconcilers.framework.api.status import StoredStatus
from ebbtide.reconcilers.schedules.api.ondemand import WakeMode
from ebbtide.watchers.resources import Resource

SLEEP_STATUSES = Resource("ebbtide.io", "v1alpha1", "sleepstatuses", "SleepStatus")
#: Each covered namespace has one SleepStatus, of this name.
NAME = "current"
MOST_TRANSITIONS = 30
MOST_BLOCKERS = 5
MOST_UNCOVERED = 20
MOST_LISTED = 20
MOST_LATER_CHANGES = 40

Goal = Literal["Awake", "Asleep"]
State = Literal["Awake", "Waking", "GoingToSleep", "Asleep"]
Inactivity = Literal["Suspended", "Paused", "InvalidSpec"]
Refusal = Literal["Override", "NightLimit", "ClusterLimit"]
Traffic = Literal["Measured", "NoSeries", "QueryFailed"]
UncoveredReason = Literal[
    "NotFound",
    "NoSuchPort",
    "ExternalName",
    "NoSelector",
    "Headless",
    "NotPlainHTTP",
    "HasReadyPods",
    "NoWaker",
    "NoFreePort",
    "WriteFailed",
]
StageName = Literal[
    "Caches",
    "GitOps",
    "Dependants",
    "Dependencies",
    "CustomResources",
    "Workloads",
    "Servers",
    "Nodes",
    "Databases",
]


class PolicyReference(StatusModel):
    kind: str
    """The schedule is of this kind, such as `ClusterSleepPolicy`."""
    name: str
    """The schedule has this name."""


class Cause(StatusModel):
    reason: Literal["Schedule", "Holiday", "Override", "Dependant", "Request", "Idleness", "Manual"]
    """The state follows from the schedule's hours, from a holiday, from a SleepOverride, from a
    namespace that depends on this one, from a request to the waker, from idleness, or from somebody
    who scaled workloads by hand."""
    name: str = ""
    """This is the name of the holiday, the SleepOverride or the dependant."""
    user: str = ""
    """The SleepOverride says that this user made it. Nothing verifies that."""
    note: str = ""
    """The SleepOverride gives this reason."""


class NextChange(StatusModel):
    state: Goal
    """The namespace is next due to be in this state."""
    time: Time
    """The change is due at this time."""


class StageProgress(StatusModel):
    name: StageName
    """This is the stage's name. In `Caches`, the operator waits until it can read the kinds that
    it decides by."""
    state: Literal["Pending", "InProgress", "Done"]
    """This says how far the stage has got."""


class Blocker(StatusModel):
    stage: StageName
    """The wait is part of this stage."""
    kind: str = ""
    """This is the kind of the awaited object, if there is one."""
    name: str = ""
    """This is the name of the awaited object, if there is one."""
    message: str
    """This explains the wait to people."""
    since: Time
    """The wait began at this time."""
    duration_seconds: int | None = None
    """The wait took this long. The field is present only in the history."""


class Transition(StatusModel):
    state: Goal
    """The transition was to this state."""
    policy: PolicyReference
    """This schedule governed the namespace."""
    cause: Cause
    """This caused the transition."""
    due_time: Time
    """The transition was due at this time."""
    start_time: Time
    """The operator began the transition at this time."""
    end_time: Time | None = None
    """The transition ended at this time. The field is absent while it is under way."""
    duration_seconds: int | None = None
    """This many seconds passed from `dueTime` to `endTime`."""
    interrupted: bool = False
    """This is true if the opposite state became due before the transition had finished."""
    held_up_by: list[Blocker] = Field(default_factory=list)
    """These were the five longest waits, with the longest first."""


class CloudObjectCounts(StatusModel):
    kind: str
    """The object is of this kind, such as `Postgres` or `AWSSleepTarget`."""
    name: str
    """The object has this name."""
    total: int
    """The object stands for this many resources."""
    asleep: int = 0
    """This many of them are asleep."""
    skipped: int = 0
    """This many of them are neither stopped nor started."""
    machines: dict[str, int] = Field(default_factory=dict)
    """This counts up to 20 types of machine that stop at night, such as `server/m6i.large`."""


class CloudResourceCounts(StatusModel):
    total: int
    """This many databases, servers, groups, services and node pools follow the schedule."""
    asleep: int
    """This many of them are asleep."""
    skipped: int
    """This many of them are neither stopped nor started. Their sleep target says why."""
    objects: list[CloudObjectCounts] = Field(default_factory=list)
    """These are up to 20 of the objects that stand for those resources."""


class NotifyStatus(StatusModel):
    channel: str
    """The messages go to the NotificationChannel of this name."""
    before_seconds: int
    """A warning is sent this many seconds before a sleep. With 0, none is sent."""
    late_after_seconds: int
    """A wake is reported once it has taken this many seconds. With 0, none is reported."""


class WakeOnRequestStatus(StatusModel):
    mode: WakeMode
    """With `Button` only the page's button wakes the namespace, and with `Any` most requests do."""
    duration_seconds: int
    """A wake lasts at least this many seconds."""
    timeout_seconds: int
    """A wake is overdue after this many seconds at the latest."""
    timezone: str
    """Without JavaScript, the page shows times in this time zone."""
    show_details: bool = False
    """If this is true, the page shows the names of objects and their error messages."""
    ignore_user_agents: list[str] = Field(default_factory=list)
    """A request counts as a probe if its User-Agent contains one of these texts."""
    probe_status: int = 503
    """An uptime probe is answered with this status while the namespace is asleep."""
    refusal: Refusal | None = None
    """A request does not wake the namespace at present, because a person's SleepOverride keeps it
    asleep, or because the limit for one night or for the cluster has been reached."""


class UncoveredService(StatusModel):
    name: str
    """The Service has this name."""
    reason: UncoveredReason
    """This says why the waker does not answer for it, or for one of its ports."""
    message: str
    """This explains the reason to people."""


class NamespaceStatus(StoredStatus):
    state: State | None = None
    """The namespace is in this state. It is `Waking` until everything in it has been Ready."""
    policy: PolicyReference | None = None
    """This schedule governs the namespace."""
    inactive_reason: Inactivity | None = None
    """This says why the schedule changes nothing. It is absent while the schedule is active."""
    cause: Cause | None = None
    """This says why the namespace is in its state."""
    next_change: NextChange | None = None
    """This is the next planned change. It is absent if none is planned."""
    later_changes: list[NextChange] = Field(default_factory=list)
    """These are up to 40 changes that are planned for the week after the next one."""
    timezone: str = ""
    """The schedule's hours are in this time zone. It is absent while the schedule is inactive."""
    depends_on: list[str] = Field(default_factory=list)
    """These are up to 20 namespaces that are Ready before this one's workloads start."""
    notify: NotifyStatus | None = None
    """This says which messages are sent about the namespace. It is absent if none is."""
    stages: list[StageProgress] = Field(default_factory=list)
    """These are the stages that lead to the present state, in their order."""
    cloud_resources: CloudResourceCounts | None = None
    """This counts the namespace's cloud resources. It is absent if there are none."""
    waiting_for: list[Blocker] = Field(default_factory=list)
    """These are up to five things that have not reached the state that is due."""
    warnings: list[str] = Field(default_factory=list)
    """These are up to five remarks about the namespace's objects, for its team to act on."""
    wake_on_request: WakeOnRequestStatus | None = None
    """This says how a request wakes the namespace. It is absent if none can."""
    uncovered_services: list[UncoveredService] = Field(default_factory=list)
    """These are up to 20 exposed Services for which the waker does not answer."""
    traffic: Traffic | None = None
    """This says whether the operator can count the namespace's requests. Unless it is `Measured`,
    the namespace counts as busy. It is present only while idleness could put it to sleep."""
    history: list[Transition] = Field(default_factory=list)
    """These are the last 30 transitions, with the newest first."""

    @property
    def goal(self) -> Goal | None:
        """Return the state that the namespace is in or is on its way to."""
        if self.state is None:
            return None
        return "Awake" if self.state in ("Awake", "Waking") else "Asleep"

    @property
    def planned_changes(self) -> list[NextChange]:
        return [self.next_change, *self.later_changes] if self.next_change else []


class SleepStatus(CustomResource):
    """A SleepStatus says whether its namespace is awake, why, and how its last transitions went.

    The operator keeps one, named `current`, in each namespace that a schedule covers. Editing it
    has no effect on any workload.
    """

    resource = SLEEP_STATUSES
    is_report = True
    columns = (
        Column("State", ".status.state"),
        Column("Policy", ".status.policy.name"),
        Column("Cause", ".status.cause.reason"),
        Column("Next change", ".status.nextChange.time"),
        Column("Waiting for", ".status.waitingFor[0].name"),
        Column("Inactive", ".status.inactiveReason", priority=1),
        Column("Message", ".status.waitingFor[0].message", priority=1),
    )

    status: NamespaceStatus = Field(default_factory=NamespaceStatus)
    """The status holds everything that the operator reports about the namespace."""
