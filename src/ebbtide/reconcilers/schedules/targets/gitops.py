"""Argo CD Applications, Flux Kustomizations and Flux HelmReleases, trimmed to one shape."""

import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

from ebbtide.reconcilers.framework.formats.times import parse_time
from ebbtide.reconcilers.schedules.records import marks
from ebbtide.reconcilers.schedules.records.fieldowners import FieldOwners
from ebbtide.reconcilers.schedules.records.marks import SleepTarget, parse_claim
from ebbtide.watchers.managedfields import field_path
from ebbtide.watchers.resources import Json, Resource, identity

APPLICATIONS = Resource("argoproj.io", "v1alpha1", "applications", "Application")
KUSTOMIZATIONS = Resource("kustomize.toolkit.fluxcd.io", "v1", "kustomizations", "Kustomization")
HELM_RELEASES = Resource("helm.toolkit.fluxcd.io", "v2", "helmreleases", "HelmRelease")
GITOPS_KINDS = (APPLICATIONS, KUSTOMIZATIONS, HELM_RELEASES)

_THIS_CLUSTER = re.compile(r"https://kubernetes\.default(\.svc(\.cluster\.local)?)?(:443)?/?")
# Argo CD's older way of tracking. Any Helm chart sets this label too, so it is weak evidence.
_INSTANCE = "app.kubernetes.io/instance"
_SUSPEND = field_path("spec", "suspend")
_SELF_HEAL = field_path("spec", "syncPolicy", "automated", "selfHeal")


class Tracking(NamedTuple):
    """How a workload's metadata names the GitOps object that deployed it."""

    kind: str
    namespace: str
    name: str


def tracking_of(labels: Mapping[str, str], annotations: Mapping[str, str]) -> tuple[Tracking, ...]:
    found = [
        Tracking(kind.kind, labels.get(f"{kind.group}/namespace", ""), name)
        for kind in (KUSTOMIZATIONS, HELM_RELEASES)
        if (name := labels.get(f"{kind.group}/name"))
    ]
    tracking_id = annotations.get("argocd.argoproj.io/tracking-id", "").partition(":")[0]
    if application := tracking_id or labels.get("argocd.argoproj.io/instance"):
        # An Application outside Argo CD's own namespace is written as `namespace_name`.
        namespace, _, name = application.rpartition("_")
        found.append(Tracking(APPLICATIONS.kind, namespace, name))
    elif name := labels.get(_INSTANCE):
        found.append(Tracking(_INSTANCE, "", name))
    return tuple(found)


@dataclass(frozen=True, slots=True, kw_only=True)
class GitOpsObject(SleepTarget):
    #: The namespace that its spec says it deploys into, or empty.
    destination: str
    #: The namespaces in its own record of what it applied, if it keeps one.
    deployed_into: frozenset[str] | None
    #: It deploys into this cluster.
    is_local: bool
    is_suspended: bool
    #: Its spec had no `suspend` before we set it, or has none now.
    is_suspend_unset: bool
    #: Flux removes what it deployed when it is deleted, unless it is suspended.
    cleans_up: bool
    #: The names of the workloads that slept tonight, with commas. None if they were not recorded.
    slept_workloads: str | None
    state: str | None
    warming_up_since: datetime | None
    #: An Application's. None if it is not synced automatically.
    self_heals: bool | None
    was_self_heal_paused: bool
    #: The ApplicationSet or the GitOps object that it comes from, if that shows.
    parent: str

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        metadata, spec = raw["metadata"], raw.get("spec", {})
        labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
        if resource == APPLICATIONS:
            target = spec.get("destination", {})
            destination, is_local = target.get("namespace", ""), _is_this_cluster(target)
        else:
            destination, is_local = spec.get("targetNamespace", ""), not spec.get("kubeConfig")
        managed_by = labels.get(marks.MANAGED_BY)
        automated = (spec.get("syncPolicy") or {}).get("automated")
        parents = [f"{o['kind']} {o['name']}" for o in metadata.get("ownerReferences", ())]
        tracking = (t for t in tracking_of(labels, annotations) if t.kind != _INSTANCE)
        parents += [f"{each.kind} {each.name}" for each in tracking]
        return cls(
            **identity(resource, raw),
            # Our annotation alone is a leftover, and no licence to resume anything.
            claim=parse_claim(managed_by, annotations.get(marks.OWNER)) if managed_by else None,
            field_owners=FieldOwners.of(
                raw, [_SELF_HEAL if resource == APPLICATIONS else _SUSPEND]
            ),
            destination=destination,
            deployed_into=_deployed_into(raw.get("status", {})),
            is_local=is_local,
            is_suspended=resource != APPLICATIONS and bool(spec.get("suspend")),
            is_suspend_unset=(
                marks.ORIGINAL_VALUE in annotations
                if spec.get("suspend")
                else "suspend" not in spec
            ),
            cleans_up=resource == HELM_RELEASES or _prunes(spec),
            slept_workloads=annotations.get(marks.SLEPT_WORKLOADS),
            state=labels.get(marks.STATE),
            warming_up_since=parse_time(annotations.get(marks.WARMING_UP_SINCE)),
            self_heals=None if automated is None else bool(automated.get("selfHeal")),
            was_self_heal_paused=marks.ORIGINAL_SELF_HEAL in annotations,
            parent=next(iter(parents), ""),
        )

    @property
    def is_flux(self) -> bool:
        return self.resource != APPLICATIONS

    @property
    def home(self) -> str:
        return self.destination or (self.key.namespace if self.is_flux else "")

    @property
    def tracked_as(self) -> list[Tracking]:
        names = [Tracking(self.resource.kind, *self.key)]
        if not self.is_flux:
            names.append(Tracking(self.resource.kind, "", self.key.name))
            if not self.destination:
                names.append(Tracking(_INSTANCE, "", self.key.name))
        return names

    def index(self) -> Iterator[Hashable]:
        yield self.home
        yield from self.tracked_as
        yield from SleepTarget.index(self)  # A dataclass with slots cannot use a bare super().


def _prunes(spec: Json) -> bool:
    policy = spec.get("deletionPolicy", "MirrorPrune")
    return bool(spec.get("prune")) if policy == "MirrorPrune" else policy != "Orphan"


def _deployed_into(status: Json) -> frozenset[str] | None:
    if "inventory" in status:  # Flux writes each entry as `namespace_name_group_kind`.
        entries = status["inventory"].get("entries") or ()
        return frozenset(entry["id"].partition("_")[0] for entry in entries)
    if "resources" in status:
        return frozenset(entry.get("namespace", "") for entry in status["resources"])
    return None


def _is_this_cluster(destination: Json) -> bool:
    if server := destination.get("server"):
        return _THIS_CLUSTER.fullmatch(server) is not None
    return destination.get("name") in (None, "", "in-cluster")
