"""Holds an edit that would uninstall from many clusters, as a typo in a selector would."""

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
from ebbtide.reconcilers.framework.reconcile.consent import how_to_approve, step_hash
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled


class Removals(NamedTuple):
    #: The releases of clusters that no longer match, and that may go now.
    going: list[CachedAddonRelease]
    #: The names of the clusters that keep the release which they have.
    blocked: set[str]
    holds: list[NotReady]


def decide(
    helm_op: CachedHelmOp,
    plan: Sequence[DesiredRelease],
    releases: Mapping[str, CachedAddonRelease],
    groups: Sequence[CachedClusterGroup],
    limit: int,
) -> Removals:
    by_name = {desired.candidate.cluster.key.name: desired for desired in plan}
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
        (leaving, "that no longer match", step_hash(helm_op.uid, [each.uid for each in leaving])),
        (moving, "for another namespace or release name", step_hash(helm_op.uid, edit)),
    ]
    blocked: set[str] = set()
    holds: list[NotReady] = []
    for at_stake, why, hash_ in (step for step in steps if step[0]):
        names = [each.cluster.name for each in at_stake]
        step = f"uninstall from {counted(len(names), 'cluster')} {why}"
        step += f": {listing(names, limit=10, separator=', ')}"
        if helm_op.is_frozen:
            holds.append(Progressing("RemovalPaused", f"Once it is not paused, it will {step}."))
        elif len(leaving) + len(moving) > limit and hash_ not in helm_op.approvals:
            holds.append(Stalled("ConsentRequired", f"This would {step}. {how_to_approve(hash_)}"))
        else:
            continue
        blocked.update(names)
    return Removals([each for each in unwanted if each.cluster.name not in blocked], blocked, holds)


def uninstalls(
    plan: Sequence[DesiredRelease],
    releases: Mapping[str, CachedAddonRelease],
    assigned: Mapping[str, AddonReleaseSpec],
    going: Sequence[CachedAddonRelease],
) -> list[tuple[CachedAddonRelease, AddonOptions | None]]:
    """Return the releases that are about to be told to go or to move, with their new options."""
    found: list[tuple[CachedAddonRelease, AddonOptions | None]] = [
        (r, None) for r in going if not r.spec.uninstall
    ]
    for desired in plan:
        if release := releases.get(name := desired.candidate.cluster.key.name):
            old, new = release.spec.deployment, assigned[name].deployment
            if old and new and old.release != new.release:
                found.append((release, desired.options))
    return found


def _moves(release: CachedAddonRelease, desired: DesiredRelease | None) -> bool:
    old = release.spec.deployment
    if not (old and desired and desired.deployment) or desired.options.keep_resources:
        return False
    return desired.deployment.release not in (old.release, release.status.release)
