"""This module defines the kinds SleepPolicy and ClusterSleepPolicy."""

from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field, StrictBool, StrictInt

from ebbtide.reconcilers.framework.api.models import (
    LAST_COLUMNS,
    READY_COLUMNS,
    Column,
    Duration,
    NamespaceName,
    ObjectName,
    cel,
    matches,
)
from ebbtide.reconcilers.framework.formats.times import parse_duration
from ebbtide.reconcilers.schedules.api.channels import Notify
from ebbtide.reconcilers.schedules.api.common import (
    NAMES_SOME_NAMESPACE,
    ArgoCD,
    NamespaceFields,
    ScheduleResource,
    SleepSpec,
)
from ebbtide.reconcilers.schedules.api.ondemand import SleepWhenIdle, WakeOnRequest
from ebbtide.reconcilers.schedules.api.options import (
    MOST_CALENDARS,
    MOST_DEPENDENCIES,
    ScheduleOptions,
)
from ebbtide.reconcilers.schedules.api.status import ClusterScheduleStatus, ScheduleStatus
from ebbtide.reconcilers.schedules.timetable import weekly
from ebbtide.reconcilers.schedules.timetable.periods import Timetable
from ebbtide.reconcilers.schedules.timetable.wallclock import parse_zone
from ebbtide.watchers.resources import Resource

POLICIES = Resource("ebbtide.io", "v1alpha1", "sleeppolicies", "SleepPolicy")
CLUSTER_POLICIES = Resource(
    "ebbtide.io", "v1alpha1", "clustersleeppolicies", "ClusterSleepPolicy", False
)
MOST_WINDOWS = 100


def _check_window(text: str) -> str:
    weekly.parse_window(text)
    return text


_HAS_TWO_TIMES = (
    "size(self) < 11 || !self.endsWith('-' + self.substring(size(self) - 11, size(self) - 6))"
)
WindowText = Annotated[
    str,
    Field(
        max_length=64,
        json_schema_extra=cel(
            (matches(weekly.PATTERN), weekly.FORMAT), (_HAS_TWO_TIMES, weekly.SAME_TIMES)
        ),
    ),
    AfterValidator(_check_window),
]


class PolicyArgoCD(ArgoCD):
    pause_self_heal: StrictBool = False
    """If this is true, each Application's self-heal is switched off for the night."""


class PolicySpec(SleepSpec):
    awake: list[WindowText] = Field(max_length=MOST_WINDOWS)
    """The namespace is awake in these windows, such as `Mon-Fri 08:00-19:00`. A window that ends
    before it starts runs into the next day. With an empty list, the namespace wakes only for an
    override, a request or a namespace that depends on it."""
    auto_wake: StrictBool = True
    """If this is false, the start of a window wakes nothing. Whatever somebody wakes or scales up
    inside a window stays up until that window ends."""
    priority: StrictInt = Field(0, ge=-(2**31), le=2**31 - 1)
    """If a namespace has several SleepPolicies, the one with the highest priority governs it, and
    then the oldest. Several ClusterSleepPolicies that choose one namespace rank in the same way."""
    holidays: list[ObjectName] = Field(default_factory=list, max_length=MOST_CALENDARS)
    """The namespace stays asleep on the holidays of the HolidayCalendars with these names."""
    depends_on: list[NamespaceName] = Field(default_factory=list, max_length=MOST_DEPENDENCIES)
    """These namespaces are Ready before this one's workloads start, and sleep only after its last
    Pod has gone. A SleepPolicy may name only namespaces with the label `ebbtide.io/shared: "true"`.
    """
    lead_time: Duration = "0s"
    """Cloud resources, and the namespaces in `dependsOn`, start this long before the namespace is
    due awake."""
    wake_timeout: Duration = "30m"
    """Workloads wait at most this long for cloud resources, for the namespaces in `dependsOn`, and
    for the workloads of each earlier wake order."""
    grace_period: Duration = "15m"
    """A workload that is created or scaled up at night runs for this long before it is put to
    sleep."""
    missed_jobs: Literal["Skip", "Run"] = "Skip"
    """With `Run`, a CronJob starts the latest Job that it has missed as soon as it wakes. With
    `Skip`, it waits for its next time."""
    ignore_remaining_pods: StrictBool = False
    """If this is true, the namespace's cloud resources and its dependencies go to sleep even while
    some of its Pods still run."""
    wake_on_request: WakeOnRequest | None = None
    """If this is set, even to `{}`, a request to a sleeping Service gets a page from which the
    namespace can be woken. An administrator must have enabled the waker."""
    sleep_when_idle: SleepWhenIdle | None = None
    """If this is set, even to `{}`, the namespace also sleeps inside its hours once nobody uses it.
    An administrator must have given the operator a Prometheus."""
    notify: Notify | None = None
    """If this is set, a channel is warned before the namespace sleeps, and told of a late wake."""
    argo_cd: PolicyArgoCD | None = Field(None, alias="argoCD")
    """If this is set, even to `{}`, the Argo CD Applications of sleeping workloads are labelled."""

    @property
    def timetable(self) -> Timetable:
        awake = weekly.Week.union(map(weekly.parse_window, self.awake))
        return Timetable.weekly(awake, parse_zone(self.timezone))


class ClusterPolicySpec(NamespaceFields, PolicySpec):
    model_config = ConfigDict(json_schema_extra=cel(NAMES_SOME_NAMESPACE))


class Policy(ScheduleResource):
    columns = (
        Column("State", ".status.state"),
        Column("Awake", ".spec.awake"),
        Column("Timezone", ".spec.timezone"),
        *READY_COLUMNS,
        Column("Priority", ".spec.priority", "integer", priority=1),
        Column("Suspended", ".spec.suspend", "boolean", priority=1),
        *LAST_COLUMNS,
    )

    spec: PolicySpec
    """The spec says when the namespace is awake, what it depends on, and what in it sleeps."""
    status: ScheduleStatus = Field(default_factory=ScheduleStatus)
    """The status says which state is due, and how far the workloads have followed."""

    @property
    def options(self) -> ScheduleOptions:
        spec = self.spec
        return ScheduleOptions(
            grace_period=parse_duration(spec.grace_period),
            lead_time=parse_duration(spec.lead_time),
            wake_timeout=parse_duration(spec.wake_timeout),
            calendars=tuple(dict.fromkeys(spec.holidays)),
            depends_on=tuple(dict.fromkeys(spec.depends_on)),
            ignores_pods=spec.ignore_remaining_pods,
            pauses_self_heal=bool(spec.argo_cd and spec.argo_cd.pause_self_heal),
            skips_missed_jobs=spec.missed_jobs == "Skip",
            wakes_by_hours=spec.auto_wake,
            priority=spec.priority,
            wake_on_request=spec.wake_on_request,
            sleep_when_idle=spec.sleep_when_idle,
            notify=spec.notify,
        )

    def warnings(self) -> list[str]:
        warnings = super().warnings()
        if self.spec.is_awake_only_at_night:
            warnings.append(
                "spec.awake: is awake at night and asleep at noon, so a window's two times may be "
                "swapped"
            )
        if self.spec.sleep_when_idle and not self.spec.wake_on_request:
            warnings.append(
                "spec.sleepWhenIdle: without wakeOnRequest, a visitor cannot wake an idle namespace"
            )
        warnings += (
            f"spec.awake: {text!r} runs into the next day. The afternoon's hours are 13 to 23"
            for text in self.spec.awake
            if weekly.looks_like_twelve_hour_clock(text)
        )
        return warnings


class SleepPolicy(Policy):
    """A SleepPolicy says when its own namespace is awake, and puts it to sleep at other times.

    It takes that namespace over from every other kind of schedule.
    """

    resource = POLICIES


class ClusterSleepPolicy(Policy):
    """A ClusterSleepPolicy says when many namespaces are awake. At other times they sleep."""

    resource = CLUSTER_POLICIES

    spec: ClusterPolicySpec
    """The spec says which namespaces sleep, when they are awake, and what they depend on."""
    status: ClusterScheduleStatus = Field(default_factory=ClusterScheduleStatus)
    """The status says which state is due, and how far the workloads have followed."""
