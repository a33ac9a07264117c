"""This module turns a schedule of any kind into the form that decisions use."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta, tzinfo
from functools import cached_property
from typing import Any, NamedTuple, Self

from ebbtide.reconcilers.framework.api.models import CustomResource, LabelSelector, Metadata
from ebbtide.reconcilers.framework.api.objects import CachedObject
from ebbtide.reconcilers.framework.formats.times import parse_duration
from ebbtide.reconcilers.schedules.api.common import (
    ArgoCD,
    CustomResourceEntry,
    FieldValue,
    FluxCD,
    NamespaceFields,
    RateLimit,
    ScheduleResource,
    SleepSpec,
)
from ebbtide.reconcilers.schedules.api.kinds import SCHEDULE_KINDS
from ebbtide.reconcilers.schedules.api.options import ANNOTATIONS, ScheduleOptions
from ebbtide.reconcilers.schedules.api.policies import CLUSTER_POLICIES, POLICIES, Policy
from ebbtide.reconcilers.schedules.api.schedules import CLUSTER_SCHEDULES, NAMESPACE_SCHEDULES
from ebbtide.reconcilers.schedules.api.status import ClusterScheduleStatus
from ebbtide.reconcilers.schedules.records.fields import FieldSetting, parse_pointer
from ebbtide.reconcilers.schedules.records.marks import Claim, PolicyKey
from ebbtide.reconcilers.schedules.timetable.periods import Timetable
from ebbtide.reconcilers.schedules.timetable.wallclock import parse_zone
from ebbtide.reconcilers.schedules.timetable.windows import DueState
from ebbtide.watchers.formats.selectors import Selector
from ebbtide.watchers.resources import Json, Key, Resource

_MODELS = {model.resource: model for model in SCHEDULE_KINDS}


def resource_of(key: Key) -> Resource:
    """Return the kind of the schedule that a key names."""
    if isinstance(key, PolicyKey):
        return POLICIES if key.namespace else CLUSTER_POLICIES
    return NAMESPACE_SCHEDULES if key.namespace else CLUSTER_SCHEDULES


class Batches(NamedTuple):
    """A transition scales `size` workloads at a time, and then pauses for `delay` seconds."""

    size: int
    delay: float


class Integration(NamedTuple):
    """This is the block `argoCD` or `fluxCD` of a spec."""

    namespace: str
    warmup_timeout: timedelta


class NamespaceChoice(NamedTuple):
    """This says which namespaces a schedule chooses, before any other schedule is considered."""

    listed: frozenset[str]
    selector: Selector | None = None
    excluded: frozenset[str] = frozenset()

    def includes(self, name: str, labels: Mapping[str, str] | None) -> bool:
        """Return whether a namespace is chosen. `labels` is None for one that does not exist."""
        is_selected = self.selector and labels is not None and self.selector.matches(labels)
        return name not in self.excluded and (name in self.listed or bool(is_selected))


class CustomResourceRule(NamedTuple):
    """This is one entry of a schedule's `customResources`."""

    position: int
    group: str
    version: str
    kind: str
    name: str
    labels: Mapping[str, str]
    settings: tuple[FieldSetting, ...]
    ready_when: tuple[FieldSetting, ...]
    deletes: bool

    def names(self, resource: Resource) -> bool:
        """Return whether the entry is about this kind, in this version."""
        return (self.group, self.version, self.kind) == (
            resource.group,
            resource.version,
            resource.kind,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class ScheduleRules:
    """This is a valid spec with its options, in the form that decisions use."""

    is_policy: bool
    timetable: Timetable
    zone: tzinfo
    zone_name: str
    is_suspended: bool
    namespaces: NamespaceChoice
    kinds: frozenset[str]
    exclusion: Selector | None
    includes_owned: bool
    options: ScheduleOptions
    batches: dict[DueState, Batches | None]
    argo_cd: Integration | None
    flux_cd: Integration | None
    follows_sync_waves: bool
    entries: tuple[CustomResourceRule, ...]
    custom_timeout: timedelta
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, resource: ScheduleResource) -> Self:
        spec = resource.spec
        if isinstance(spec, NamespaceFields):
            namespaces = NamespaceChoice(
                frozenset(spec.namespaces),
                _selector(spec.namespace_selector),
                frozenset(spec.exclude_namespaces),
            )
        else:
            namespaces = NamespaceChoice(frozenset([resource.metadata.namespace or ""]))
        return cls(
            is_policy=isinstance(resource, Policy),
            timetable=spec.timetable,
            zone=parse_zone(spec.timezone),
            zone_name=spec.timezone or "UTC",
            is_suspended=spec.suspend,
            namespaces=namespaces,
            kinds=frozenset(spec.workload_types),
            exclusion=_selector(spec.exclude_labels),
            includes_owned=spec.include_owned_workloads,
            options=resource.options,
            batches={
                DueState.UP: _batches(spec.upscale_rate_limit),
                DueState.DOWN: _batches(spec.downscale_rate_limit),
            },
            argo_cd=_integration(spec.argo_cd),
            flux_cd=_integration(spec.flux_cd),
            follows_sync_waves=bool(spec.argo_cd and spec.argo_cd.sync_waves),
            entries=tuple(_entry(*each) for each in enumerate(spec.custom_resources)),
            custom_timeout=parse_duration(spec.custom_resource_warmup_timeout),
            warnings=tuple(resource.warnings()),
        )

    def excludes(self, labels: Mapping[str, str]) -> bool:
        return self.exclusion is not None and self.exclusion.matches(labels)


def _selector(selector: LabelSelector | None) -> Selector | None:
    return None if selector is None else selector.compile()


def _batches(limit: RateLimit | None) -> Batches | None:
    if limit is None or limit.batch_size is None:
        return None
    delay = parse_duration(limit.delay_between_batches or "0")
    return Batches(limit.batch_size, delay.total_seconds())


def _integration(block: ArgoCD | FluxCD | None) -> Integration | None:
    if block is None:
        return None
    return Integration(block.namespace, parse_duration(block.warmup_timeout))


def _entry(position: int, entry: CustomResourceEntry) -> CustomResourceRule:
    def settings(values: list[FieldValue]) -> tuple[FieldSetting, ...]:
        return tuple(FieldSetting(parse_pointer(each.path), each.value) for each in values)

    return CustomResourceRule(
        position=position,
        group=entry.group or "",
        version=entry.version,
        kind=entry.kind,
        name=entry.name or "",
        labels=entry.match_labels,
        settings=settings(entry.set_fields),
        ready_when=settings(entry.ready_when),
        deletes=bool(entry.delete),
    )


class Schedule(CachedObject[SleepSpec, ClusterScheduleStatus]):
    """This is a schedule of any kind as an informer keeps it."""

    @classmethod
    def from_json(cls, model: type[CustomResource], raw: Json) -> Self:
        # A mistake in an option is reported, but does not make the schedule invalid.
        annotations = raw["metadata"].get("annotations") or {}
        others = {key: value for key, value in annotations.items() if key not in ANNOTATIONS}
        metadata = raw["metadata"] | {"annotations": others}
        changes: dict[str, Any] = {
            "annotations": {k: text for k, text in annotations.items() if cls.keeps_annotation(k)},
            # The cluster kind's status has every field of the other's.
            "status": ClusterScheduleStatus.read(raw),
        }
        parsed = super().from_json(model, raw | {"metadata": metadata, "status": None})
        schedule = replace(parsed, **changes)
        _ = schedule.rules  # An error here costs only this object. Later it would fail its rivals.
        return schedule

    @cached_property
    def rules(self) -> ScheduleRules | None:
        """Return the spec in the form that decisions use, or None if it is invalid."""
        if self.spec is None:
            return None
        metadata = Metadata.model_construct(
            name=self.key.name, namespace=self.key.namespace, annotations=dict(self.annotations)
        )
        resource = _MODELS[self.resource].model_construct(
            api_version=self.resource.api_version,
            kind=self.resource.kind,
            metadata=metadata,
            spec=self.spec,
        )
        return ScheduleRules.of(resource)

    @property
    def is_policy(self) -> bool:
        return self.resource in (POLICIES, CLUSTER_POLICIES)

    @cached_property
    def claim(self) -> Claim:
        return Claim(self.key.name, self.key.namespace, self.uid, self.is_policy)

    @cached_property
    def id(self) -> Key:
        """Return the key that names the schedule among those of all four kinds."""
        return self.claim.key

    @property
    def depends_on(self) -> tuple[str, ...]:
        return self.rules.options.depends_on if self.rules else ()

    def index(self) -> Iterator[str]:
        """Yield the values under which the store indexes the schedule."""
        yield from self.depends_on
