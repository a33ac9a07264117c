"""This module sums up AddonReleases in Fleet's words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import get_args

from pydantic.alias_generators import to_snake

from ebbtide.reconcilers.addons.api.objects import CachedAddonRelease
from ebbtide.reconcilers.addons.api.status import (
    BundleSummary,
    NonReadyRelease,
    ReleaseState,
    ResourceCounts,
    ResourceState,
)
from ebbtide.reconcilers.helm.health.report import ReleaseObject

MOST_LISTED = 10
MOST_NAMED = 4
MOST_RESOURCES = 200

_STATES: tuple[ReleaseState, ...] = get_args(ReleaseState)
#: These are the states of one object, the worst first.
_OBJECT_STATES = ("Unknown", "WaitApplied", "Missing", "Modified", "NotReady", "Ready")


def worst_state(releases: Sequence[CachedAddonRelease]) -> str:
    """Return the worst state of any release, or nothing if all are Ready."""
    states = {release.state[0] for release in releases}
    return next((state for state in _STATES[:-1] if state in states), "")


def message(releases: Sequence[CachedAddonRelease]) -> str:
    """Describe each state but Ready by its first release. Return nothing if all are Ready."""
    by_state = defaultdict(list)
    for release in releases:
        by_state[release.state[0]].append(release)
    by_state.pop("Ready", None)
    parts = set()
    for state, (first, *others) in by_state.items():
        detail = first.state[1]
        bundle = f"{first.spec.helm_op}: {detail}" if detail else first.spec.helm_op
        parts.add(f"{state}({1 + len(others)}) [Bundle {bundle}]")
        if first.status.assignment == first.assignment:
            parts |= set(map(str, first.status.unready[:MOST_NAMED]))
            parts |= set(map(str, first.status.modified[:MOST_NAMED]))
    return "; ".join(sorted(parts))


def summary(releases: Sequence[CachedAddonRelease]) -> BundleSummary:
    """Count the releases by their state, and list the first that are not Ready."""
    counts = Counter(to_snake(release.state[0]) for release in releases)
    behind = [release for release in releases if release.state[0] != "Ready"]
    listed = [
        NonReadyRelease(
            name=str(release.cluster),
            bundle_state=release.state[0],
            message=release.state[1],
            non_ready_status=release.status.unready[:MOST_LISTED],
            modified_status=release.status.modified[:MOST_LISTED],
        )
        for release in behind[:MOST_LISTED]
    ]
    totals = {"desired_ready": len(releases), "ready": 0, "non_ready_resources": listed}
    return BundleSummary.model_validate(totals | counts)


def counts(releases: Sequence[CachedAddonRelease]) -> ResourceCounts:
    """Count the objects of the releases by their state."""
    states = Counter(state for release in releases for _, state in _objects(release))
    totals = {to_snake(state): count for state, count in states.items()}
    return ResourceCounts.model_validate(totals | {"desired_ready": states.total()})


def resources(releases: Sequence[CachedAddonRelease]) -> list[ResourceState]:
    """List the objects with their state on each cluster, the worst first."""
    clusters: defaultdict[ReleaseObject, defaultdict[str, list[str]]]
    clusters = defaultdict(lambda: defaultdict(list))
    for release in releases:
        for obj, state in _objects(release):
            clusters[obj][state].append(str(release.cluster))
    worst_first = sorted(
        (min(map(_OBJECT_STATES.index, states)), obj.title, index, obj)
        for index, (obj, states) in enumerate(clusters.items())
    )
    return [
        ResourceState(
            **dict(obj),
            id=obj.path,
            type=f"{obj.api_version.rpartition('/')[0]}.{obj.kind.lower()}".lstrip("."),
            state=_OBJECT_STATES[rank],
            per_cluster_state={
                state[0].lower() + state[1:]: names[:MOST_LISTED]
                for state, names in clusters[obj].items()
            },
            incomplete_state=any(len(names) > MOST_LISTED for names in clusters[obj].values()),
        )
        for rank, _, _, obj in worst_first[:MOST_RESOURCES]
    ]


def _objects(release: CachedAddonRelease) -> Iterator[tuple[ReleaseObject, str]]:
    """Yield each object of a release with its state."""
    status = release.status
    unseen = {"ErrApplied": "Unknown", "WaitApplied": "WaitApplied"}.get(release.own_state[0])
    states = {each.title: "NotReady" for each in status.unready}
    states |= {each.title: "Missing" if each.missing else "Modified" for each in status.modified}
    for obj in status.objects:
        yield obj, unseen or states.get(obj.title, "Ready")
