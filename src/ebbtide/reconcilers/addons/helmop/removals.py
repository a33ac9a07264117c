"""This module asks for consent before an edit uninstalls from many clusters, as a typo would."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ebbtide.reconcilers.addons.api.addonrelease import AddonReleaseSpec
from ebbtide.reconcilers.addons.api.objects import (
    CachedAddonRelease,
    CachedClusterGroup,
    CachedHelmOp,
)
from ebbtide.reconcilers.addons.api.options import AddonOptions
from ebbtide.reconcilers.addons.helmop.assignments import DesiredRelease, marked_for_uninstall
from ebbtide.reconcilers.framework.formats.wording import counted, listing
from ebbtide.reconcilers.framework.reconcile import consent
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing


class Removals(NamedTuple):
    #: These releases are on clusters that no longer match, and may be uninstalled now.
    allowed: list[CachedAddonRelease]
    #: The clusters with these names keep their present release for now.
    blocked: set[str]
    #: These outcomes say why.
    outcomes: list[NotReady]


def decide(
    helm_op: CachedHelmOp,
    plan: Sequence[DesiredRelease],
    releases: Mapping[str, CachedAddonRelease],
    groups: Sequence[CachedClusterGroup],
    limit: int,
) -> Removals:
    """Decide which uninstalls and moves may go ahead. More than `limit` of them need consent."""
    by_name = {desired.cluster_name: desired for desired in plan}
    unwanted = [release for name, release in releases.items() if name not in by_name]
    leaving = [
        each
        for each in unwanted
        if each.spec.deployment and not each.spec.uninstall
        if not marked_for_uninstall(helm_op, each, None).keep_resources
    ]
    moving = [each for name, each in releases.items() if _moves(each, by_name.get(name))]
    # An approval serves once: an AddonRelease's UID is new after an uninstall. A rollout moves
    # a few clusters at a time, so that approval is for the edit and not for the clusters.
    edit = helm_op.generation, sorted((g.uid, g.generation) for g in groups) if moving else []
    steps = [
        (leaving, "that no longer match", [each.uid for each in leaving]),
        (moving, "for another namespace or release name", edit),
    ]
    blocked: set[str] = set()
    outcomes: list[NotReady] = []
    for affected, why, step in (each for each in steps if each[0]):
        names = [each.cluster.name for each in affected]
        effect = f"uninstall from {counted(len(names), 'cluster')} {why}"
        effect += f": {listing(names, limit=10, separator=', ')}"
        try:
            if helm_op.is_frozen:
                raise Progressing("RemovalPaused", f"Once it is not paused, it will {effect}.")
            if len(leaving) + len(moving) > limit:
                consent.require_approval(helm_op, [step], f"This would {effect}.")
        except NotReady as outcome:
            outcomes.append(outcome)
            blocked.update(names)
    allowed = [each for each in unwanted if each.cluster.name not in blocked]
    return Removals(allowed, blocked, outcomes)


def uninstalls(
    plan: Sequence[DesiredRelease],
    releases: Mapping[str, CachedAddonRelease],
    assigned: Mapping[str, AddonReleaseSpec],
    allowed: Sequence[CachedAddonRelease],
) -> list[tuple[CachedAddonRelease, AddonOptions | None]]:
    """Return the releases that are about to be uninstalled or moved, with their new options."""
    found: list[tuple[CachedAddonRelease, AddonOptions | None]] = [
        (r, None) for r in allowed if not r.spec.uninstall
    ]
    for desired in plan:
        if release := releases.get(name := desired.cluster_name):
            old, new = release.spec.deployment, assigned[name].deployment
            if old and new and old.release != new.release:
                found.append((release, desired.options))
    return found


def _moves(release: CachedAddonRelease, desired: DesiredRelease | None) -> bool:
    """Return whether a release would be uninstalled in favour of another name or namespace."""
    old = release.spec.deployment
    if not (old and desired and desired.deployment) or desired.options.keep_resources:
        return False
    return desired.deployment.release not in (old.release, release.status.release)
