"""This module reads the objects that a conversion needs, from a cluster or from manifests."""

from collections.abc import Iterable

from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.schedules.migration.downscalers import installation, records
from ebbtide.reconcilers.schedules.migration.kubegreen import SECRET_SELECTOR, SLEEP_INFOS
from ebbtide.reconcilers.schedules.migration.objects import WORKLOAD_TYPES, Found, Snapshot
from ebbtide.reconcilers.schedules.migration.tools import KUBE_GREEN, Tool
from ebbtide.reconcilers.schedules.planning.pods import UNFINISHED
from ebbtide.reconcilers.schedules.targets.workload_parts.downscalers import PREFIX
from ebbtide.watchers.client import Client
from ebbtide.watchers.discovery import means_not_installed
from ebbtide.watchers.errors import ApiError
from ebbtide.watchers.kinds import CONFIG_MAPS, PODS, SECRETS
from ebbtide.watchers.namespaces import NAMESPACES
from ebbtide.watchers.resources import Json, Resource

_KINDS = (
    NAMESPACES,
    PODS,
    SECRETS,
    CONFIG_MAPS,
    SLEEP_INFOS,
    *WORKLOAD_TYPES,
    *records.READERS,
    *records.FOREIGN_KINDS,
)


def from_manifests(manifests: Iterable[Json]) -> Snapshot:
    kinds, snapshot = {(each.group, each.kind): each for each in _KINDS}, Snapshot()
    for raw in manifests:
        if kind := kinds.get((raw["apiVersion"].rpartition("/")[0], raw["kind"])):
            if not (raw.get("metadata") or {}).get("name"):
                raise Failure(f"A {kind.kind} in the files has no name.")
            snapshot.add(Found.of(kind, raw))
    return snapshot


async def from_cluster(client: Client, tool: Tool) -> Snapshot:
    """Read all that the tool may have touched. A list that fails must not pass for an empty one."""
    snapshot = Snapshot()

    async def add(kind: Resource, *, namespace: str = "", **query: str) -> None:
        for served in kind.versions():
            try:
                async for raw in client.items(served, namespace=namespace, query=query):
                    if _matters(found := Found.of(kind, raw), tool):
                        snapshot.add(found)
                return
            except ApiError as error:
                if not await means_not_installed(client, error, served):
                    raise

    for kind in WORKLOAD_TYPES:
        await add(kind)
    await add(PODS, **UNFINISHED)
    if tool is KUBE_GREEN:
        await add(SLEEP_INFOS)
        await add(SECRETS, labelSelector=SECRET_SELECTOR)
        return snapshot
    for kind in NAMESPACES, *records.READERS.keys() - WORKLOAD_TYPES.keys(), *records.FOREIGN_KINDS:
        await add(kind)
    for owner, _ in installation.owners(tool, snapshot):
        await add(CONFIG_MAPS, namespace=owner.key.namespace)
    return snapshot


def _matters(found: Found, tool: Tool) -> bool:
    if found.resource != PODS and found.resource not in records.FOREIGN_KINDS:
        return True
    is_annotated = any(key.startswith(PREFIX) for key in found.annotations)
    return is_annotated or (found.resource == PODS and tool.container_in(found) is not None)
