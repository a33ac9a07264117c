"""This module creates, updates and deletes a HelmOp's AddonReleases."""

from contextlib import suppress

from ebbtide.reconcilers.addons.api.addonrelease import AddonReleaseSpec, as_json
from ebbtide.reconcilers.addons.api.objects import CachedAddonRelease, CachedHelmOp
from ebbtide.reconcilers.framework.api.metadata import RECONCILE_AT, SHARD
from ebbtide.reconcilers.framework.api.status import merge_patch
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.watchers.errors import Conflict, NotFound
from ebbtide.watchers.informer import Informer


async def write_release(
    informer: Informer[CachedAddonRelease],
    helm_op: CachedHelmOp,
    old: CachedAddonRelease | None,
    spec: AddonReleaseSpec,
) -> CachedAddonRelease:
    """Create or update an AddonRelease, and pass on the HelmOp's shard and request for a retry.

    It gets no owner reference, as a cascading deletion would remove it before it has uninstalled.
    """
    shard = helm_op.labels.get(SHARD)
    metadata = {"labels": {SHARD: shard}, "annotations": {RECONCILE_AT: helm_op.reconcile_at}}
    if old is None:
        name = addon_release_name(spec.helm_op, spec.cluster.name)
        given = {key: inner for key, inner in metadata.items() if None not in inner.values()}
        identity = {"name": name, "namespace": helm_op.key.namespace}
        return await informer.create({"metadata": identity | given, "spec": as_json(spec)})
    if helm_op.reconcile_at in (None, old.reconcile_at):
        del metadata["annotations"]
    if old.spec == spec and old.labels.get(SHARD) == shard and "annotations" not in metadata:
        return old
    # Its own controller may have written a status while this reconcile waited for a chart.
    latest = informer.store.get(old.key)
    if latest is None or (latest.uid, latest.generation) != (old.uid, old.generation):
        raise Conflict(f"{old} has changed")
    patch = merge_patch(latest.raw_spec, as_json(spec))
    await informer.patch(latest, {"metadata": metadata, "spec": patch})
    return informer.store.get(old.key) or old


async def delete_release(
    informer: Informer[CachedAddonRelease], release: CachedAddonRelease
) -> None:
    """Delete an AddonRelease, which uninstalls nothing."""
    with suppress(NotFound):
        await informer.delete(release)


def addon_release_name(helm_op: str, cluster: str) -> str:
    """Return a name that also fits a label's value. The digest tells a-b on c from a on b-c."""
    readable = f"{helm_op}-{cluster}".replace(".", "-")[:54].rstrip("-")
    return f"{readable}-{digest(helm_op, cluster, length=8)}"
