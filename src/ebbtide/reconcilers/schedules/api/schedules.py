"""The two kinds, field for field as lightsout defines them."""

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
    """How many workloads to change in one batch. Without it, all change at once."""
    delay_between_batches: Duration | None = None
    """The pause after each batch, such as `5s`. Without it there is none."""


class ArgoCD(Model):
    namespace: NamespaceName = "argocd"
    """The namespace that holds the Applications."""
    warmup_timeout: Timeout = "10m"
    """The longest that an Application stays labelled `warming-up`, or a wave is awaited."""
    sync_waves: StrictBool = False
    """Wake in the order of `argocd.argoproj.io/sync-wave`, and sleep in the reverse."""


class FluxCD(Model):
    namespace: NamespaceName = "flux-system"
    """Flux's own namespace. An object there is not taken to deploy into that namespace."""
    warmup_timeout: Timeout = "10m"
    """The longest that a Flux object stays suspended after its workloads woke."""


def _check_pointer(text: str) -> str:
    fields.parse_pointer(text)
    return text


class FieldValue(Model):
    path: Annotated[
        str, Field(min_length=2, max_length=512, pattern="^/.*$"), AfterValidator(_check_pointer)
    ]
    """A JSON Pointer such as `/spec/replicas`. `~1` stands for a slash, and `*` for every child."""
    value: Any
    """Any JSON value but null."""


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
    """The API group. An administrator must allow the kind, in this version."""
    version: str = Field(min_length=1, max_length=63)
    """The API version, such as `v1`."""
    kind: str = Field(min_length=1, max_length=63)
    """The kind, such as `Cluster`."""
    name: str | None = Field(None, max_length=253)
    """Only the object with this name."""
    match_labels: dict[str, str] = Field(default_factory=dict, max_length=100)
    """Only the objects with these labels."""
    set_fields: list[FieldValue] = Field(default_factory=list, max_length=32)
    """Set at night, and put back exactly in the morning."""
    ready_when: list[FieldValue] = Field(default_factory=list, max_length=32)
    """What shows that it is back. By default its Ready condition and `observedGeneration`."""
    delete: StrictBool | None = None
    """Delete the objects at night. Only their own operator brings them back."""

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
    """The IANA time zone of both cron expressions."""
    upscale: CronText
    """When workloads wake, as five cron fields."""
    downscale: CronText
    """When workloads go to sleep, as five cron fields."""
    suspend: StrictBool = False
    """Leave every workload as it is, asleep or awake. Deleting the schedule still wakes them."""
    workload_types: list[WorkloadType] = Field(default_factory=list)
    """The kinds that sleep. Absent or empty means all. Rollouts count as Deployments."""
    exclude_labels: LabelSelector | None = None
    """Workloads whose own labels match never sleep. An empty selector excludes them all."""
    # lightsout's older CRD has no such field, and with that CRD owned workloads slept.
    include_owned_workloads: StrictBool = Field(True, json_schema_extra={"default": False})
    """Also put to sleep workloads that another controller owns, which may scale them back."""
    upscale_rate_limit: RateLimit | None = None
    """Wake in batches."""
    downscale_rate_limit: RateLimit | None = None
    """Go to sleep in batches."""
    argo_cd: ArgoCD | None = Field(None, alias="argoCD")
    """Label the Argo CD Applications of sleeping workloads. `{}` switches it on."""
    flux_cd: FluxCD | None = Field(None, alias="fluxCD")
    """Suspend the Kustomizations and HelmReleases of sleeping workloads. `{}` switches it on."""
    custom_resources: list[CustomResourceEntry] = Field(default_factory=list, max_length=64)
    """Other operators' objects to switch off, in this order, before the workloads sleep."""
    custom_resource_warmup_timeout: Timeout = "10m"
    """The longest that workloads wait in the morning for `customResources` to be ready."""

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
    """Cover the namespaces whose labels match. An empty selector matches them all."""
    namespaces: list[NamespaceName] = Field(default_factory=list)
    """Cover these namespaces too. Names are literal."""
    exclude_namespaces: list[NamespaceName] = Field(default_factory=list)
    """Never cover these namespaces. Names are literal."""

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
    """When to sleep, and what."""
    status: ScheduleStatus = Field(default_factory=ScheduleStatus)
    """What the operator last saw."""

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
    """Puts the workloads of many namespaces to sleep out of hours, and wakes them."""

    resource = CLUSTER_SCHEDULES

    spec: ClusterScheduleSpec
    """When to sleep, and what."""
    status: ClusterScheduleStatus = Field(default_factory=ClusterScheduleStatus)
    """What the operator last saw."""


class LightsOutNamespaceSchedule(ScheduleResource):
    """Puts its own namespace to sleep out of hours, in place of any LightsOutSchedule."""

    resource = NAMESPACE_SCHEDULES
