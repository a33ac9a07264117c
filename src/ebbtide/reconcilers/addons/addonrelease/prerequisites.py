"""This module keeps a release's namespace and its downstream resources on the workload cluster."""

from collections.abc import Collection

from ebbtide.reconcilers.addons.addonrelease.inputs import ReleaseInputs, content_of
from ebbtide.reconcilers.addons.api.addonrelease import HelmReleaseSpec
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.reconcilers.helm.releases.cluster import WorkloadCluster
from ebbtide.reconcilers.helm.releases.history import OWNER
from ebbtide.watchers.kinds import CONFIG_MAPS, SECRETS
from ebbtide.watchers.namespaces import NAMESPACES
from ebbtide.watchers.resources import Json, Key, Resource


async def ensure_namespace(workload: WorkloadCluster, owner: str, wanted: HelmReleaseSpec) -> None:
    """Check or create the release's namespace, and set its labels and annotations."""
    name, selector = wanted.release.namespace, wanted.allowed_target_namespace_selector
    live = await workload.find(NAMESPACES, Key("", name))
    if live is None and (selector or wanted.create_namespace is False):
        raise Stalled("NamespaceRefused", f"there is no namespace {name}, and none may be created")
    metadata = live["metadata"] if live else {}
    if selector and not selector.compile().matches(metadata.get("labels", {})):
        message = f"the namespace {name} does not match allowedTargetNamespaceSelector"
        raise Stalled("NamespaceRefused", message)
    if "deletionTimestamp" in metadata:
        raise Progressing("NamespaceTerminating", f"the namespace {name} is being deleted")
    # With a field manager for each release, the server removes only that release's old keys.
    manager = f"ebbtide-{owner}"
    ours = {"labels": wanted.namespace_labels, "annotations": wanted.namespace_annotations}
    is_settled = all(
        pairs.items() <= metadata.get(part, {}).items()
        and _managed(metadata, manager, part) <= pairs.keys()
        for part, pairs in ours.items()
    )
    if live is None or not is_settled:
        parts = {part: pairs for part, pairs in ours.items() if pairs}
        body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, **parts}}
        await workload.client.apply(NAMESPACES, body, manager=manager)


def _managed(metadata: Json, manager: str, part: str) -> set[str]:
    """Return the keys of the labels or annotations that a field manager has set."""
    return {
        key.removeprefix("f:")
        for entry in metadata.get("managedFields", ())
        if entry["manager"] == manager
        for key in entry.get("fieldsV1", {}).get("f:metadata", {}).get(f"f:{part}", ())
        if key != "."
    }


async def remove_namespace(workload: WorkloadCluster, name: str) -> None:
    """Delete a namespace, unless it is one of Kubernetes' own."""
    if name != "default" and not name.startswith("kube-"):
        live = await workload.find(NAMESPACES, key := Key("", name))
        if live and "deletionTimestamp" not in live["metadata"]:
            await workload.remove(NAMESPACES, key, live["metadata"]["uid"])


async def ensure_copies(workload: WorkloadCluster, owner: str, inputs: ReleaseInputs) -> None:
    """Copy the downstream resources into the release's namespace."""
    namespace = inputs.deployment.release.namespace
    for (resource, name), content in inputs.copies.items():
        live = await workload.find(resource, key := Key(namespace, name))
        holder = live and live["metadata"].get("labels", {}).get(OWNER)
        is_same = live is not None and content_of(live) == content
        if is_same and holder:
            continue
        if live and holder != owner and not (is_same or inputs.deployment.take_ownership):
            message = f"downstreamResources: the {resource.kind} {key} belongs to somebody else"
            raise Stalled("NotOwned", f"{message}: delete it, or set helm.takeOwnership")
        metadata = {"name": name, "namespace": namespace, "labels": {OWNER: owner}}
        head = {"apiVersion": "v1", "kind": resource.kind, "metadata": metadata}
        await workload.client.apply(resource, head | content)


async def remove_copies(
    workload: WorkloadCluster,
    owner: str,
    namespace: str,
    *,
    but: Collection[tuple[Resource, str]] = (),
) -> None:
    """Delete an AddonRelease's copies in a namespace, except those in `but`."""
    query = {"labelSelector": f"{OWNER}={owner},owner!=helm"}
    for resource in SECRETS, CONFIG_MAPS:
        async for raw in workload.client.items(resource, namespace=namespace, query=query):
            if (resource, name := raw["metadata"]["name"]) not in but:
                await workload.remove(resource, Key(namespace, name), raw["metadata"]["uid"])
