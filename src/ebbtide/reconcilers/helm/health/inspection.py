"""Looks at each object of a release on its cluster."""

from collections.abc import Collection
from dataclasses import dataclass, field

from ebbtide.reconcilers.addons.api.addonrelease import ReleaseRef
from ebbtide.reconcilers.addons.api.options import LifecycleOptions
from ebbtide.reconcilers.addons.api.status import ModifiedObject, ReleaseObject, UnreadyObject
from ebbtide.reconcilers.helm.health import drift, readiness
from ebbtide.reconcilers.helm.releases.cluster import WorkloadCluster
from ebbtide.watchers.errors import ApiError, Throttled, Unauthorized, Unreachable
from ebbtide.watchers.resources import Json, Key, Resource

_NAME, _NAMESPACE = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"
_MANAGED = {"app.kubernetes.io/managed-by": "Helm"}


@dataclass
class ReleaseHealth:
    objects: list[ReleaseObject] = field(default_factory=list)
    unready: list[UnreadyObject] = field(default_factory=list)
    modified: list[ModifiedObject] = field(default_factory=list)


async def examine(
    workload: WorkloadCluster,
    place: ReleaseRef,
    manifests: list[Json],
    lifecycle: LifecycleOptions,
    secrets: Collection[str],
) -> ReleaseHealth:
    health = ReleaseHealth()
    for manifest in manifests:
        metadata = manifest["metadata"]
        resource = await workload.resource(manifest["apiVersion"], manifest["kind"])
        is_namespaced = resource is None or resource.namespaced
        namespace = str(metadata.get("namespace") or place.namespace) if is_namespaced else ""
        key = Key(namespace, metadata["name"])
        names = {"api_version": manifest["apiVersion"], "kind": manifest["kind"], **key._asdict()}
        health.objects.append(obj := ReleaseObject(**names))
        hidden = drift.hidden_fields(obj, lifecycle.diff.compare_patches)
        live = await workload.find(resource, key) if resource else None
        if resource is None or live is None:
            if hidden is not None:
                health.modified.append(ModifiedObject(**names, missing=True))
            continue
        if summary := readiness.unreadiness(live, lifecycle.ignore.conditions, secrets):
            health.unready.append(UnreadyObject(**names, summary=summary))
        if hidden is None:
            continue
        wanted = _as_helm_sends_it(manifest, key, place)
        if _owner(live) != _owner(wanted):
            health.modified.append(ModifiedObject(**names, missing=True, exist=True))
        elif patch := await _drift_patch(workload, resource, live, wanted, hidden, bool(secrets)):
            health.modified.append(ModifiedObject(**names, patch=patch))
    return health


def _owner(obj: Json) -> list[str | None]:
    return [(obj["metadata"].get("annotations") or {}).get(key) for key in (_NAME, _NAMESPACE)]


def _as_helm_sends_it(manifest: Json, key: Key, place: ReleaseRef) -> Json:
    old, ownership = manifest["metadata"], {_NAME: place.name, _NAMESPACE: place.namespace}
    metadata = old | {
        "namespace": key.namespace,
        "labels": (old.get("labels") or {}) | _MANAGED,
        "annotations": (old.get("annotations") or {}) | ownership,
    }
    return manifest | {"metadata": metadata}


async def _drift_patch(
    workload: WorkloadCluster,
    resource: Resource,
    live: Json,
    wanted: Json,
    hidden: list[str],
    has_secrets: bool,
) -> str:
    actual, expected = drift.comparable(live, hidden), drift.comparable(wanted, hidden)
    if drift.has_all_of(actual, expected):
        return ""
    try:
        tried = await workload.client.apply(resource, wanted, manager="helm", dry_run=True)
        if tried["metadata"]["resourceVersion"] != live["metadata"]["resourceVersion"]:
            # It has changed meanwhile, and that change would count as part of the repair.
            key = Key(wanted["metadata"]["namespace"], wanted["metadata"]["name"])
            actual = drift.comparable(await workload.find(resource, key) or live, hidden)
        repaired = drift.comparable(tried, hidden)
    except (Unreachable, Unauthorized, Throttled):
        raise
    except ApiError:
        repaired = drift.overlay(actual, expected)
    return drift.repair_patch(actual, repaired, is_secret=has_secrets or resource.kind == "Secret")
