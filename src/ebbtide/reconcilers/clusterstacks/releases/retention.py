"""This module decides which releases a ClusterStack keeps, and sums them up. It does no I/O."""

from collections.abc import Collection, Iterable, Mapping

from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName
from ebbtide.reconcilers.clusterstacks.api.objects import CachedRelease, ClusterSummary
from ebbtide.reconcilers.clusterstacks.api.stack_models import (
    ClusterStackSpec,
    ClusterStackStatus,
    ReleaseSummary,
)
from ebbtide.reconcilers.framework.api.conditions import find_condition

DOWNLOADED = "ClusterStackReleaseDownloaded"
PROVIDER_READY = "ProviderClusterStackReleaseReady"
APPLIED = "HelmChartApplied"
SYNCED, NOT_SYNCED = "synced", "not-synced"

_PHASES = {
    DOWNLOADED: "downloading release assets",
    PROVIDER_READY: "provider-specific work",
    APPLIED: "applying objects",
}

Releases = Mapping[ReleaseName, CachedRelease]


def subscribed(spec: ClusterStackSpec, published: Iterable[ReleaseName]) -> set[ReleaseName]:
    """Return the newest release of each channel that the stack follows, such as alpha and beta."""
    ordered = sorted((r for r in published if spec.follows(r) and r.is_ordered), key=_rank)
    return set({release.channel: release for release in ordered}.values())


def newest(releases: Releases) -> ReleaseName | None:
    """Return the highest version, or the last one created if the versions cannot be compared."""
    if len({r.channel for r in releases}) == 1 and all(r.is_ordered for r in releases):
        return max(releases, key=_rank)
    return max(releases, key=lambda r: (releases[r].created, r.rank), default=None)


def users(release: CachedRelease, clusters: Iterable[ClusterSummary]) -> list[ClusterSummary]:
    """Return the Clusters whose class is named after the release, or was applied by it."""
    own = ReleaseName.parse(release.key.name)
    return [
        cluster
        for cluster in clusters
        if (key := cluster.cluster_class)
        and key.namespace == release.key.namespace
        and (key.name in release.class_names or (own and ReleaseName.parse(key.name) == own))
    ]


def needed(
    spec: ClusterStackSpec, namespace: str, clusters: Iterable[ClusterSummary]
) -> set[ReleaseName]:
    """Return the releases to create because Clusters of the stack's namespace name their classes.

    A Cluster of another namespace keeps a release that exists, but cannot have one created.
    """
    classes = (c.cluster_class for c in clusters if c.key.namespace == namespace)
    releases = (
        ReleaseName.parse(key.name) for key in classes if key and key.namespace == namespace
    )
    return {release for release in releases if release and spec.follows(release)}


def worth_keeping(releases: Releases, clusters: Collection[ClusterSummary]) -> set[ReleaseName]:
    """Return the releases that stay although the spec may not ask for them.

    These are the ones in use, the newest that is ready, and the newest that has been applied. The
    last rule keeps a release during an outage that leaves none of them ready.
    """
    live = {name: release for name, release in releases.items() if not release.is_deleting}
    ready = {name: release for name, release in live.items() if release.is_ready}
    applied = {
        name: release
        for name, release in live.items()
        if release.status.resources and all(r.status == SYNCED for r in release.status.resources)
    }
    used = {name for name, release in live.items() if users(release, clusters)}
    return used | set(filter(None, (newest(ready), newest(applied))))


def summarize(releases: Releases, status: ClusterStackStatus) -> None:
    """Set the fields of a ClusterStack's status that describe its releases."""
    ordered = {name: releases[name] for name in sorted(releases, key=_rank)}
    ready = {name: release for name, release in ordered.items() if release.is_ready}
    status.summary = [_summary(name, release) for name, release in ordered.items()]
    status.usable_versions = ", ".join(name.version for name in ready)
    status.latest_release = ""
    if latest := newest(ready):
        status.latest_release = f"{latest.dotted} | {ready[latest].status.kubernetes_version}"


def _summary(name: ReleaseName, release: CachedRelease) -> ReleaseSummary:
    conditions = (find_condition(release.status.conditions, type_) for type_ in _PHASES)
    failing = (_PHASES[c.type] for c in conditions if c and c.status != "True")
    ready = release.ready_condition
    return ReleaseSummary(
        name=name.version.replace(".", "-"),
        ready=release.is_ready,
        phase="done" if release.is_ready else next(failing, ""),
        message=ready.reason if ready and ready.status != "True" else "",
    )


def _rank(release: ReleaseName) -> tuple[int, str, int, str]:
    return release.rank
