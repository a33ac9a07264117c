"""This module checks each object of a release on its cluster."""

from collections.abc import Callable, Collection, Mapping, Sequence

from ebbtide.reconcilers.helm.health import drift, readiness
from ebbtide.reconcilers.helm.health.report import (
    ModifiedObject,
    ReleaseHealth,
    ReleaseObject,
    UnreadyObject,
)
from ebbtide.reconcilers.helm.releases.cluster import WorkloadCluster
from ebbtide.reconcilers.helm.releases.history import RELEASE_NAME, RELEASE_NAMESPACE, release_of
from ebbtide.reconcilers.helm.releases.names import ReleaseRef
from ebbtide.watchers.errors import ApiError, Throttled, Unauthorized, Unreachable
from ebbtide.watchers.resources import Json, Key, Resource

_MANAGED = {"app.kubernetes.io/managed-by": "Helm"}


async def examine(
    workload: WorkloadCluster,
    release: ReleaseRef,
    manifests: list[Json],
    *,
    hidden_fields: Callable[[ReleaseObject], list[str] | None] = lambda _: [],
    ignored_conditions: Sequence[Mapping[str, str]] = (),
    secrets: Collection[str] = (),
) -> ReleaseHealth:
    """Read each object of a release, and report those that are not ready or have drifted.

    `hidden_fields` returns the JSON Pointers of an object's fields that do not count as drift, or
    None to hide the whole object. None of the `secrets` appears in the report.
    """
    health = ReleaseHealth()
    for manifest in manifests:
        resource = await workload.resource(manifest["apiVersion"], manifest["kind"])
        key = release.key_of(manifest, is_namespaced=resource is None or resource.namespaced)
        names = {"api_version": manifest["apiVersion"], "kind": manifest["kind"], **key._asdict()}
        health.objects.append(obj := ReleaseObject(**names))
        hidden = hidden_fields(obj)
        live = await workload.find(resource, key) if resource else None
        if resource is None or live is None:
            if hidden is not None:
                health.modified.append(ModifiedObject(**names, missing=True))
            continue
        if summary := readiness.unreadiness(live, ignored_conditions, secrets):
            health.unready.append(UnreadyObject(**names, summary=summary))
        if hidden is None:
            continue
        wanted = _as_helm_sends_it(manifest, key, release)
        if release_of(live) != release_of(wanted):
            health.modified.append(ModifiedObject(**names, missing=True, exist=True))
        elif patch := await _drift_patch(workload, resource, live, wanted, hidden, bool(secrets)):
            health.modified.append(ModifiedObject(**names, patch=patch))
    return health


def _as_helm_sends_it(manifest: Json, key: Key, release: ReleaseRef) -> Json:
    """Return a manifest with the namespace, the label and the annotations that Helm adds."""
    old = manifest["metadata"]
    ownership = {RELEASE_NAME: release.name, RELEASE_NAMESPACE: release.namespace}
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
    """Return the patch that would repair an object, or nothing if it has not drifted."""
    actual, expected = drift.comparable(live, hidden), drift.comparable(wanted, hidden)
    if drift.is_in_sync(actual, expected):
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
