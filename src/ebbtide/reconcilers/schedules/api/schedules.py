"""This module defines lightsout's two kinds of schedule, field for field as lightsout does."""

from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ebbtide.reconcilers.framework.api.models import (
    LAST_COLUMNS,
    Column,
    cel,
    matches,
)
from ebbtide.reconcilers.schedules.api.common import (
    NAMES_SOME_NAMESPACE,
    NamespaceFields,
    ScheduleResource,
    SleepSpec,
)
from ebbtide.reconcilers.schedules.api.options import ANNOTATIONS, PAUSE_SELF_HEAL, ScheduleOptions
from ebbtide.reconcilers.schedules.api.status import ClusterScheduleStatus, ScheduleStatus
from ebbtide.reconcilers.schedules.timetable.cron import PATTERN, Cron, parse_cron
from ebbtide.reconcilers.schedules.timetable.periods import Timetable
from ebbtide.reconcilers.schedules.timetable.wallclock import parse_zone
from ebbtide.watchers.resources import Resource

GROUP = "lightsout.techsupport.mk"
CLUSTER_SCHEDULES = Resource(GROUP, "v1alpha1", "lightsoutschedules", "LightsOutSchedule", False)
NAMESPACE_SCHEDULES = Resource(
    GROUP, "v1alpha1", "lightsoutnamespaceschedules", "LightsOutNamespaceSchedule"
)

#: lightsout holds the Lease of this name for as long as it runs.
LIGHTSOUT_LEASE = "249a88bc.techsupport.mk"


_SAME_TIMES = "fires at the same times as upscale, so nothing would ever wake"


def _check_cron(text: str) -> str:
    parse_cron(text)
    return text


CronText = Annotated[
    str,
    Field(
        min_length=1,
        max_length=512,
        json_schema_extra=cel(
            (
                matches(PATTERN),
                "must be five cron fields, like '0 7 * * 1-5': "
                "minute 0-59, hour 0-23, day 1-31, month 1-12, weekday 0-6",
            )
        ),
    ),
    AfterValidator(_check_cron),
]
_DIFFERENT_TIMES = ("self.upscale != self.downscale", f"downscale {_SAME_TIMES}")


class ScheduleSpec(SleepSpec):
    model_config = ConfigDict(json_schema_extra=cel(_DIFFERENT_TIMES))

    upscale: CronText
    """The workloads wake at the times of this cron expression, which has five fields."""
    downscale: CronText
    """The workloads go to sleep at the times of this cron expression, which has five fields."""
    # lightsout's older CRD has no such field, and with that CRD owned workloads slept.
    include_owned_workloads: StrictBool = Field(True, json_schema_extra={"default": False})
    """If this is true, workloads that another controller owns sleep too, although that controller
    may scale them back up."""

    @field_validator("downscale")
    @classmethod
    def _differs_from_upscale(cls, downscale: str, info: ValidationInfo) -> str:
        if upscale := info.data.get("upscale"):
            zone = parse_zone(info.data.get("timezone", "UTC"))
            up, down = parse_cron(upscale, zone), parse_cron(downscale, zone)
            if up.is_within(down) and down.is_within(up):
                raise ValueError(_SAME_TIMES)
        return downscale

    @property
    def timetable(self) -> Timetable:
        return Timetable(self.cron(self.upscale), self.cron(self.downscale))

    def cron(self, text: str) -> Cron:
        return parse_cron(text, parse_zone(self.timezone))


class ClusterScheduleSpec(NamespaceFields, ScheduleSpec):
    model_config = ConfigDict(json_schema_extra=cel(_DIFFERENT_TIMES, NAMES_SOME_NAMESPACE))


class LightsOutResource(ScheduleResource):
    annotations = ANNOTATIONS
    columns = (
        Column("State", ".status.state"),
        Column("Upscale", ".spec.upscale"),
        Column("Downscale", ".spec.downscale"),
        Column("Suspended", ".spec.suspend", "boolean"),
        Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
        *LAST_COLUMNS,
    )

    spec: ScheduleSpec
    """The spec says when the namespace sleeps, and what in it does."""
    status: ScheduleStatus = Field(default_factory=ScheduleStatus)
    """The status says which state is due, and how far the workloads have followed."""

    @property
    def options(self) -> ScheduleOptions:
        return ScheduleOptions.read(self.metadata.annotations)

    @model_validator(mode="after")
    def _options_are_valid(self) -> Self:
        if mistakes := self.options.mistakes:
            raise ValueError("; ".join(mistake.text for mistake in mistakes))
        return self

    def warnings(self) -> list[str]:
        warnings, spec = super().warnings(), self.spec
        if self.options.pauses_self_heal and spec.argo_cd is None:
            warnings.append(f"metadata.annotations[{PAUSE_SELF_HEAL}]: needs spec.argoCD")
        if spec.cron(spec.upscale).is_within(spec.cron(spec.downscale)):
            warnings.append("spec.upscale: never wakes anything, as downscale fires then too")
        if spec.is_awake_only_at_night:
            warnings.append(
                "spec: is awake at night and asleep at noon: upscale and downscale may be swapped"
            )
        for field, text in ("upscale", spec.upscale), ("downscale", spec.downscale):
            cron = spec.cron(text)
            if cron.hours == {0} and len(cron.minutes) == 1 and 0 < (n := min(cron.minutes)) < 24:
                warnings.append(
                    f"spec.{field}: fires at 00:{n:02} and not at {n:02}:00, because the minute "
                    "comes first"
                )
        return warnings


class LightsOutSchedule(LightsOutResource):
    """A LightsOutSchedule puts the workloads of many namespaces to sleep out of hours."""

    resource = CLUSTER_SCHEDULES

    spec: ClusterScheduleSpec
    """The spec says which namespaces sleep, when they do, and what in them does."""
    status: ClusterScheduleStatus = Field(default_factory=ClusterScheduleStatus)
    """The status says which state is due, and how far the workloads have followed."""


class LightsOutNamespaceSchedule(LightsOutResource):
    """A LightsOutNamespaceSchedule puts its own namespace to sleep out of hours.

    It takes that namespace over from every cluster schedule.
    """

    resource = NAMESPACE_SCHEDULES
