"""This module defines the two kinds of schedule, field for field as lightsout does."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ebbtide.reconcilers.framework.api.models import (
    LAST_COLUMNS,
    Column,
    CustomResource,
    Duration,
    LabelSelector,
    Model,
    NamespaceName,
    Timeout,
    cel,
    matches,
)
from ebbtide.reconcilers.schedules.api.options import ANNOTATIONS, PAUSE_SELF_HEAL, ScheduleOptions
from ebbtide.reconcilers.schedules.api.status import ClusterScheduleStatus, ScheduleStatus
from ebbtide.reconcilers.schedules.records import fields
from ebbtide.reconcilers.schedules.timetable.cron import PATTERN, parse_cron, parse_zone
from ebbtide.reconcilers.schedules.timetable.periods import Timetable
from ebbtide.watchers.resources import Resource

GROUP = "lightsout.techsupport.mk"
CLUSTER_SCHEDULES = Resource(GROUP, "v1alpha1", "lightsoutschedules", "LightsOutSchedule", False)
NAMESPACE_SCHEDULES = Resource(
    GROUP, "v1alpha1", "lightsoutnamespaceschedules", "LightsOutNamespaceSchedule"
)

#: lightsout holds the Lease of this name for as long as it runs.
LIGHTSOUT_LEASE = "249a88bc.techsupport.mk"


_SAME_TIMES = "fires at the same times as upscale, so nothing would ever wake"
_NO_NAMESPACES = "give a namespaceSelector or at least one entry in namespaces"
_LONG_NAME = "metadata.name: must be at most 63 characters, because it becomes a label value"


def _check_cron(text: str) -> str:
    parse_cron(text)
    return text


def _check_zone(name: str) -> str:
    parse_zone(name)
    return name


def _timetable(upscale: str, downscale: str, timezone: str) -> Timetable:
    zone = parse_zone(timezone)
    return Timetable(parse_cron(upscale, zone), parse_cron(downscale, zone))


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
ZoneName = Annotated[
    str,
    Field(
        max_length=64,
        # An unknown zone makes getHours fail, and a rule that fails refuses the object.
        json_schema_extra=cel(
            (
                "!self.contains(':') && timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0",
                "must be an IANA time zone such as Europe/Berlin",
            )
        ),
    ),
    AfterValidator(_check_zone),
]
WorkloadType = Literal["Deployment", "StatefulSet", "CronJob"]


class RateLimit(Model):
    batch_size: StrictInt | None = Field(None, ge=1)
    """This many workloads are scaled in one batch. By default all are scaled at once."""
    delay_between_batches: Duration | None = None
    """The next batch starts after a pause of this length, such as `5s`. By default there is no
    pause."""


class ArgoCD(Model):
    namespace: NamespaceName = "argocd"
    """The Argo CD Applications are in this namespace."""
    warmup_timeout: Timeout = "10m"
    """An Application keeps the label `warming-up` for at most this long. With `syncWaves`, each
    wave is also awaited for at most this long."""
    sync_waves: StrictBool = False
    """If this is true, workloads wake in the order of their annotation
    `argocd.argoproj.io/sync-wave`, and go to sleep in the reverse order."""


class FluxCD(Model):
    namespace: NamespaceName = "flux-system"
    """Flux itself runs in this namespace. A Flux object there is not assumed to deploy into its own
    namespace."""
    warmup_timeout: Timeout = "10m"
    """A Flux object stays suspended for at most this long after its workloads have been woken."""


def _check_pointer(text: str) -> str:
    fields.parse_pointer(text)
    return text


class FieldValue(Model):
    path: Annotated[
        str, Field(min_length=2, max_length=512, pattern="^/.*$"), AfterValidator(_check_pointer)
    ]
    """This JSON Pointer names the field, such as `/spec/replicas`. In it, `~1` stands for a slash
    and `*` for every child."""
    value: Any
    """The field is set to this value, or in `readyWhen` compared with it. It may be any JSON value
    except null."""


_ONE_WAY = "give either setFields or delete, and readyWhen only with setFields"


class CustomResourceEntry(Model):
    model_config = ConfigDict(
        json_schema_extra=cel(
            (
                "has(self.delete) && self.delete"
                " ? !(has(self.setFields) && size(self.setFields) > 0)"
                " && !(has(self.readyWhen) && size(self.readyWhen) > 0)"
                " : has(self.setFields) && size(self.setFields) > 0",
                _ONE_WAY,
            )
        )
    )

    group: str | None = Field(None, max_length=253)
    """The objects are in this API group. An administrator must allow their kind and version with
    `--custom-resources`."""
    version: str = Field(min_length=1, max_length=63)
    """The objects are read and changed in this API version, such as `v1`."""
    kind: str = Field(min_length=1, max_length=63)
    """The objects are of this kind, such as `Cluster`."""
    name: str | None = Field(None, max_length=253)
    """The entry selects only the object with this name. By default it selects any name."""
    match_labels: dict[str, str] = Field(default_factory=dict, max_length=100)
    """The entry selects only the objects that have all of these labels."""
    set_fields: list[FieldValue] = Field(default_factory=list, max_length=32)
    """These fields are set at night, and get their exact former values back in the morning."""
    ready_when: list[FieldValue] = Field(default_factory=list, max_length=32)
    """An object is ready in the morning once these fields have these values. By default its Ready
    condition and its `observedGeneration` decide."""
    delete: StrictBool | None = None
    """If this is true, the objects are deleted at night. Only their own operator can create them
    again."""

    @field_validator("set_fields")
    @classmethod
    def _may_be_set(cls, values: list[FieldValue]) -> list[FieldValue]:
        for each in values:
            if not fields.is_settable(fields.parse_pointer(each.path)):
                raise ValueError(
                    f"{each.path} cannot be set: nor can the status, Ebbtide's own marks, or any "
                    "metadata but a label or an annotation"
                )
        return values

    @model_validator(mode="after")
    def _goes_one_way(self) -> Self:
        if (self.set_fields or self.ready_when) if self.delete else not self.set_fields:
            raise ValueError(_ONE_WAY)
        return self


_DIFFERENT_TIMES = ("self.upscale != self.downscale", f"downscale {_SAME_TIMES}")


class ScheduleSpec(Model):
    model_config = ConfigDict(json_schema_extra=cel(_DIFFERENT_TIMES))

    timezone: ZoneName = "UTC"
    """Both cron expressions are read in this IANA time zone."""
    upscale: CronText
    """The workloads wake at the times of this cron expression, which has five fields."""
    downscale: CronText
    """The workloads go to sleep at the times of this cron expression, which has five fields."""
    suspend: StrictBool = False
    """If this is true, every workload stays as it is, asleep or awake. Deleting the schedule still
    wakes them."""
    workload_types: list[WorkloadType] = Field(default_factory=list)
    """Only workloads of these kinds sleep. If the list is absent or empty, all kinds do. Rollouts
    count as Deployments."""
    exclude_labels: LabelSelector | None = None
    """A workload never sleeps if its own labels match this selector. An empty selector excludes
    every workload."""
    # lightsout's older CRD has no such field, and with that CRD owned workloads slept.
    include_owned_workloads: StrictBool = Field(True, json_schema_extra={"default": False})
    """If this is true, workloads that another controller owns sleep too, although that controller
    may scale them back up."""
    upscale_rate_limit: RateLimit | None = None
    """The workloads wake in batches if this is set."""
    downscale_rate_limit: RateLimit | None = None
    """The workloads go to sleep in batches if this is set."""
    argo_cd: ArgoCD | None = Field(None, alias="argoCD")
    """If this is set, even to `{}`, the Argo CD Applications of sleeping workloads are labelled."""
    flux_cd: FluxCD | None = Field(None, alias="fluxCD")
    """If this is set, even to `{}`, the Flux Kustomizations and HelmReleases of sleeping workloads
    are suspended."""
    custom_resources: list[CustomResourceEntry] = Field(default_factory=list, max_length=64)
    """These objects of other operators are switched off in this order, before the workloads go to
    sleep."""
    custom_resource_warmup_timeout: Timeout = "10m"
    """In the morning, workloads wait at most this long for the objects of `customResources` to be
    ready."""

    @field_validator("downscale")
    @classmethod
    def _differs_from_upscale(cls, downscale: str, info: ValidationInfo) -> str:
        upscale, timezone = info.data.get("upscale"), info.data.get("timezone", "UTC")
        if upscale and _timetable(upscale, downscale, timezone).is_one_expression_twice:
            raise ValueError(_SAME_TIMES)
        return downscale

    @property
    def timetable(self) -> Timetable:
        return _timetable(self.upscale, self.downscale, self.timezone)


class ClusterScheduleSpec(ScheduleSpec):
    model_config = ConfigDict(
        json_schema_extra=cel(
            _DIFFERENT_TIMES,
            (
                "has(self.namespaceSelector) || has(self.namespaces) && size(self.namespaces) > 0",
                _NO_NAMESPACES,
            ),
        )
    )

    namespace_selector: LabelSelector | None = None
    """The schedule covers the namespaces whose labels match this selector. An empty selector
    matches every namespace."""
    namespaces: list[NamespaceName] = Field(default_factory=list)
    """The schedule covers these namespaces, as well as those of `namespaceSelector`. A name cannot
    be a pattern."""
    exclude_namespaces: list[NamespaceName] = Field(default_factory=list)
    """The schedule never covers these namespaces. A name cannot be a pattern."""

    @model_validator(mode="after")
    def _names_some_namespace(self) -> Self:
        if self.namespace_selector is None and not self.namespaces:
            raise ValueError(_NO_NAMESPACES)
        return self


class ScheduleResource(CustomResource):
    model_config = ConfigDict(
        json_schema_extra={
            "x-kubernetes-validations": [
                {
                    # Only on creation: one that an older CRD admitted must remain deletable.
                    "rule": "oldSelf.hasValue() || size(self.metadata.name) <= 63",
                    "optionalOldSelf": True,
                    "message": _LONG_NAME,
                }
            ]
        }
    )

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
    def _metadata_is_usable(self) -> Self:
        if len(self.metadata.name) > 63:
            raise ValueError(_LONG_NAME)
        if mistakes := self.options.mistakes:
            raise ValueError("; ".join(mistake.text for mistake in mistakes))
        return self

    def warnings(self) -> list[str]:
        warnings = super().warnings()
        if self.options.pauses_self_heal and self.spec.argo_cd is None:
            warnings.append(f"metadata.annotations[{PAUSE_SELF_HEAL}]: needs spec.argoCD")
        if self.spec.timetable.never_wakes:
            warnings.append("spec.upscale: never wakes anything, as downscale fires then too")
        return warnings


class LightsOutSchedule(ScheduleResource):
    """A LightsOutSchedule puts the workloads of many namespaces to sleep out of hours."""

    resource = CLUSTER_SCHEDULES

    spec: ClusterScheduleSpec
    """The spec says which namespaces sleep, when they do, and what in them does."""
    status: ClusterScheduleStatus = Field(default_factory=ClusterScheduleStatus)
    """The status says which state is due, and how far the workloads have followed."""


class LightsOutNamespaceSchedule(ScheduleResource):
    """A LightsOutNamespaceSchedule puts its own namespace to sleep out of hours.

    It takes that namespace over from any LightsOutSchedule.
    """

    resource = NAMESPACE_SCHEDULES
