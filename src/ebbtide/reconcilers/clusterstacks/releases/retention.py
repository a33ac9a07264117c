"""Decides which releases a ClusterStack has, and what it says about them."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.api.objects import CachedRelease, Cluster
from ebbtide.reconcilers.clusterstacks.api.stack_models import ClusterStackSpec, ReleaseSummary
from ebbtide.reconcilers.framework.api.conditions import find_condition

DOWNLOADED = "ClusterStackReleaseDownloaded"
PROVIDER_READY = "ProviderClusterStackReleaseReady"
APPLIED = "HelmChartApplied"
SYNCED = "synced"

_PHASES = {
    DOWNLOADED: "downloading release assets",
    PROVIDER_READY: "provider-specific work",
    APPLIED: "applying objects",
}

Releases = Mapping[ReleaseName, CachedRelease]


def subscribed(spec: ClusterStackSpec, published: Iterable[ReleaseName]) -> set[ReleaseName]:
    """The newest of each channel, as those of different channels do not compare."""
    ordered = sorted((r for r in published if spec.follows(r) and r.is_ordered), key=_rank)
    return set({release.channel: release for release in ordered}.values())


def newest(releases: Releases) -> ReleaseName | None:
    """By version where that has an order, and otherwise the one that was asked for last."""
    if len({r.channel for r in releases}) == 1 and all(r.is_ordered for r in releases):
        return max(releases, key=_rank)
    return max(releases, key=lambda r: (releases[r].created, r.rank), default=None)


def users(release: CachedRelease, clusters: Iterable[Cluster]) -> list[Cluster]:
    """A chart may give its ClusterClass any name."""
    own = ReleaseName.parse(release.key.name)
    classes = {each.name for each in release.status.resources if each.kind == "ClusterClass"}
    return [
        cluster
        for cluster in clusters
        if (key := cluster.cluster_class)
        and key.namespace == release.key.namespace
        and (key.name in classes or (own and ReleaseName.parse(key.name) == own))
    ]


def needed(spec: ClusterStackSpec, namespace: str, clusters: Iterable[Cluster]) -> set[ReleaseName]:
    """A Cluster of another namespace may keep a release, but cannot have one made."""
    classes = (c.cluster_class for c in clusters if c.key.namespace == namespace)
    releases = (
        ReleaseName.parse(key.name) for key in classes if key and key.namespace == namespace
    )
    return {release for release in releases if release and spec.follows(release)}


def worth_keeping(releases: Releases, clusters: Collection[Cluster]) -> set[ReleaseName]:
    """Besides what is asked for. An outage that makes all unready must not cost the newest."""
    live = {name: release for name, release in releases.items() if not release.is_deleting}
    ready = {name: release for name, release in live.items() if release.is_ready}
    applied = {
        name: release
        for name, release in live.items()
        if release.status.resources and all(r.status == SYNCED for r in release.status.resources)
    }
    used = {name for name, release in live.items() if users(release, clusters)}
    return used | set(filter(None, (newest(ready), newest(applied))))


def overview(releases: Releases) -> dict[str, Any]:
    """The fields of a ClusterStack's status."""
    ordered = {name: releases[name] for name in sorted(releases, key=_rank)}
    ready = {name: release for name, release in ordered.items() if release.is_ready}
    latest = newest(ready)
    return {
        "summary": [_summary(name, release) for name, release in ordered.items()],
        "usable_versions": ", ".join(name.version for name in ready),
        "latest_release": f"{latest.dotted} | {ready[latest].status.kubernetes_version}"
        if latest
        else "",
    }


def _summary(name: ReleaseName, release: CachedRelease) -> ReleaseSummary:
    conditions = (find_condition(release.status.conditions, type_) for type_ in _PHASES)
    failing = (_PHASES[c.type] for c in conditions if c and c.status != "True")
    ready = release.readiness
    return ReleaseSummary(
        name=name.version.replace(".", "-"),
        ready=release.is_ready,
        phase="done" if release.is_ready else next(failing, ""),
        message=ready.reason if ready and ready.status != "True" else "",
    )


def _rank(release: ReleaseName) -> tuple[int, str, int, str]:
    return release.rank
