"""This module asks the API server before an AddonRelease is deleted or a release is uninstalled.

Either decision may follow from a Cluster, ClusterGroup or ClusterClass that is only missing from a
cache.
"""

from collections.abc import Sequence

from ebbtide.reconcilers.addons.api.clusters import Cluster
from ebbtide.reconcilers.addons.api.helmop import HELM_OPS
from ebbtide.reconcilers.addons.api.objects import CachedAddonRelease, CachedHelmOp
from ebbtide.reconcilers.addons.api.options import AddonOptions
from ebbtide.reconcilers.addons.cache.caches import AddonCaches
from ebbtide.reconcilers.addons.targeting import targets
from ebbtide.reconcilers.addons.targeting.options import options_for
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.watchers.client import Client
from ebbtide.watchers.resources import Key


class Unconfirmed(Exception):
    """The API server contradicts a cache. The message is a clause that says about what."""


async def confirm_clusters_gone(
    client: Client, caches: AddonCaches, releases: Sequence[CachedAddonRelease]
) -> None:
    """Raise `Unconfirmed` unless each release's Cluster is gone or being deleted.

    All the releases must be of one namespace.
    """
    if not releases:
        return
    clusters = await _clusters_of(client, caches, releases)
    for release in releases:
        if release.is_for(clusters.get(release.cluster)):
            raise Unconfirmed(_is_outdated(f"the Cluster {release.cluster.name}"))


async def confirm_options(
    client: Client,
    caches: AddonCaches,
    helm_op: CachedHelmOp,
    decided: Sequence[tuple[CachedAddonRelease, AddonOptions | None]],
) -> None:
    """Raise `Unconfirmed` unless the HelmOp gives each release's cluster these options.

    None in place of the options means that the cluster does not match.
    """
    if not decided or helm_op.spec is None:
        return
    metadata = (await client.get(HELM_OPS, helm_op.key))["metadata"]
    if (metadata["uid"], metadata["generation"]) != (helm_op.uid, helm_op.generation):
        raise Unconfirmed(_is_outdated("this HelmOp"))
    namespace = helm_op.key.namespace
    groups = await live.objects(client, caches.groups, namespace)
    classes = {c.key: c.labels for c in await live.objects(client, caches.classes, namespace)}
    clusters = await _clusters_of(client, caches, [release for release, _ in decided])
    for release, options in decided:
        name, cluster = release.cluster.name, clusters.get(release.cluster)
        if cluster is None or not release.is_for(cluster):
            raise Unconfirmed(_is_outdated(f"the Cluster {name}"))
        labels = classes.get(cluster.cluster_class, {}) if cluster.cluster_class else {}
        if options_for(helm_op.spec, targets.candidate(cluster, groups, labels)) != options:
            raise Unconfirmed(_is_outdated(f"the Cluster {name}, its groups or its class"))


async def _clusters_of(
    client: Client, caches: AddonCaches, releases: Sequence[CachedAddonRelease]
) -> dict[Key, Cluster]:
    namespace, name = releases[0].cluster
    found = await live.objects(client, caches.clusters, namespace, "" if releases[1:] else name)
    return {cluster.key: cluster for cluster in found}


def _is_outdated(what: str) -> str:
    return f"the operator's cache of {what} is out of date"
