"""This module defines the fields that policies and lightsout's schedules have in common."""

from abc import abstractmethod
from datetime import date, datetime, time
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    field_validator,
    model_validator,
)

from ebbtide.reconcilers.framework.api.models import (
    CustomResource,
    Duration,
    LabelSelector,
    Like,
    Model,
    NamespaceName,
    Timeout,
    cel,
)
from ebbtide.reconcilers.schedules.api.options import ScheduleOptions
from ebbtide.reconcilers.schedules.records import fields
from ebbtide.reconcilers.schedules.timetable.periods import Timetable
from ebbtide.reconcilers.schedules.timetable.wallclock import parse_zone

_NO_NAMESPACES = "give a namespaceSelector or at least one entry in namespaces"
_LONG_NAME = "metadata.name: must be at most 63 characters, because it becomes a label value"
NAMES_SOME_NAMESPACE = (
    "has(self.namespaceSelector) || has(self.namespaces) && size(self.namespaces) > 0",
    _NO_NAMESPACES,
)
#: People mean a region by these names, but each is a fixed offset.
_REGIONS = {"EST": "America/New_York", "MST": "America/Denver"}
_SOME_WEDNESDAY = date(2027, 1, 13)


def _check_zone(name: str) -> str:
    parse_zone(name)
    return name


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
        str,
        Field(min_length=2, max_length=512),
        Like("/.*", "a JSON Pointer, like /spec/replicas"),
        AfterValidator(_check_pointer),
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


class SleepSpec(Model):
    """Every kind of schedule has these fields, which say what sleeps and how."""

    timezone: ZoneName = "UTC"
    """The schedule's hours and holidays are read in this IANA time zone."""
    suspend: StrictBool = False
    """If this is true, every workload stays as it is, asleep or awake. Deleting the schedule still
    wakes them."""
    workload_types: list[WorkloadType] = Field(default_factory=list)
    """Only workloads of these kinds sleep. If the list is absent or empty, all kinds do. Rollouts
    count as Deployments."""
    exclude_labels: LabelSelector | None = None
    """A workload never sleeps if its own labels match this selector. An empty selector excludes
    every workload."""
    include_owned_workloads: StrictBool = False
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

    @property
    @abstractmethod
    def timetable(self) -> Timetable:
        """Return the regular hours, without holidays."""

    @property
    def is_awake_only_at_night(self) -> bool:
        """Return whether a weekday's early and late hours are Up, and its noon is Down."""
        zone, timetable = parse_zone(self.timezone), self.timetable
        times = (datetime.combine(_SOME_WEDNESDAY, time(hour), zone) for hour in (4, 12, 23))
        return [timetable.state(each) for each in times] == ["Up", "Down", "Up"]


class NamespaceFields(Model):
    """A cluster schedule chooses its namespaces with these fields."""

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
    """This is a schedule of any kind."""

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

    spec: SleepSpec

    @property
    @abstractmethod
    def options(self) -> ScheduleOptions:
        """Return the settings that a policy has as fields, and lightsout's kinds as annotations."""

    @model_validator(mode="after")
    def _name_is_a_label_value(self) -> Self:
        if len(self.metadata.name) > 63:
            raise ValueError(_LONG_NAME)
        return self

    def warnings(self) -> list[str]:
        warnings, zone = super().warnings(), self.spec.timezone
        if zone in _REGIONS:
            warnings.append(
                f"spec.timezone: {zone} has no daylight saving time: you may mean {_REGIONS[zone]}"
            )
        elif zone.startswith(("Etc/GMT+", "Etc/GMT-")) and zone[8:] != "0":
            meant = f"UTC{'-' if '+' in zone else '+'}{zone[8:]}"
            warnings.append(f"spec.timezone: {zone} means {meant}, because its sign is reversed")
        if self.resource.namespaced and self.metadata.namespace in self.options.depends_on:
            warnings.append("a dependency on the schedule's own namespace has no effect")
        return warnings
