"""This module defines the index values by which a cache finds what a change may concern.

A Cluster is indexed by everything that can select it. A HelmOp or a ClusterGroup is indexed by one
thing that each Cluster which it selects must have. A lookup may find too much, but misses nothing.
"""

from collections.abc import Iterator

from ebbtide.reconcilers.addons.api.clusters import Cluster
from ebbtide.reconcilers.addons.api.objects import (
    CachedAddonRelease,
    CachedClusterGroup,
    CachedHelmOp,
)
from ebbtide.reconcilers.addons.targeting import targets
from ebbtide.reconcilers.framework.api.conditions import READY, find_condition
from ebbtide.reconcilers.framework.api.models import LabelSelector
from ebbtide.reconcilers.framework.reconcile.consent import CONSENT_REQUIRED

#: An index value is a namespace, one of the constants below, and that constant's arguments.
IndexValue = tuple[str, ...]

ALL = "all Clusters"
NAME = "the Cluster of this name"
LABEL = "the Clusters with this label"
GROUP = "the Clusters in this group"

INVALID = "invalid ClusterGroups"
READS_GROUP = "HelmOps that name this group"
READS_ANY_GROUP = "HelmOps that any group may concern"
DEPENDS_ON = "HelmOps that depend on this one"
DEPENDS_ON_ANY = "HelmOps that depend on a selector"

OF_HELM_OP = "AddonReleases of this HelmOp"
ON_CLUSTER = "AddonReleases on this Cluster"
OF_AND_ON = "the AddonRelease of this HelmOp on this Cluster"
RELEASE_NAME = "AddonReleases that name this Helm release on this Cluster"


def of_cluster(cluster: Cluster) -> Iterator[IndexValue]:
    namespace = cluster.key.namespace
    yield namespace, ALL
    yield namespace, NAME, cluster.key.name
    yield namespace, NAME, cluster.labels.get(targets.DISPLAY_NAME, cluster.key.name)
    yield from ((namespace, LABEL, *label) for label in cluster.labels.items())
    for membership in targets.candidate(cluster, (), {}).memberships:
        yield namespace, GROUP, membership.group


def of_group(group: CachedClusterGroup) -> Iterator[IndexValue]:
    if group.spec is None:
        yield group.key.namespace, INVALID
    elif group.spec.selector:
        yield _of_selector(group.key.namespace, group.spec.selector)


def of_targets(helm_op: CachedHelmOp) -> Iterator[IndexValue]:
    namespace = helm_op.key.namespace
    for target in targets.listed(helm_op.spec) if helm_op.spec else ():
        if target.cluster_name:
            yield namespace, NAME, target.cluster_name
        elif target.cluster_group:
            yield namespace, GROUP, target.cluster_group
        else:
            yield _of_selector(namespace, target.cluster_selector)


def of_helm_op(helm_op: CachedHelmOp) -> Iterator[IndexValue]:
    if (spec := helm_op.spec) is None:
        return
    namespace = helm_op.key.namespace
    yield from of_targets(helm_op)
    for criteria in *targets.listed(spec), *spec.rollout_strategy.partitions:
        if criteria.cluster_group:
            yield namespace, READS_GROUP, criteria.cluster_group
        if criteria.cluster_group_selector:
            yield namespace, READS_ANY_GROUP
    ready = find_condition(helm_op.status.conditions, READY)
    if ready and ready.reason == CONSENT_REQUIRED:  # The hash to approve covers every group.
        yield namespace, READS_ANY_GROUP
    for each in spec.depends_on:
        yield (namespace, DEPENDS_ON, each.name) if each.name else (namespace, DEPENDS_ON_ANY)


def of_release(release: CachedAddonRelease) -> Iterator[tuple[object, ...]]:
    yield OF_HELM_OP, release.helm_op
    yield ON_CLUSTER, release.cluster
    yield OF_AND_ON, release.helm_op, release.cluster
    yield from of_release_names(release)


def of_release_names(release: CachedAddonRelease) -> Iterator[tuple[object, ...]]:
    """Yield values for the Helm release that an AddonRelease has, and for the one it wants."""
    wanted = release.spec.deployment
    for place in filter(None, (release.status.release, wanted and wanted.release)):
        yield RELEASE_NAME, release.cluster, str(place)


def _of_selector(namespace: str, selector: LabelSelector | None) -> IndexValue:
    label = next(iter(selector.match_labels.items()), None) if selector else None
    return (namespace, LABEL, *label) if label else (namespace, ALL)
