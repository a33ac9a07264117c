"""Cluster API's kinds, which are read alike in v1beta2 and v1beta1."""

from ebbtide.watchers.client import Client
from ebbtide.watchers.discovery import means_not_installed
from ebbtide.watchers.errors import NotServed
from ebbtide.watchers.resources import Json, Key, Resource

CLUSTERS = Resource("cluster.x-k8s.io", "v1beta2", "clusters", "Cluster")
CLASSES = Resource("cluster.x-k8s.io", "v1beta2", "clusterclasses", "ClusterClass")
MACHINE_DEPLOYMENTS = Resource(
    "cluster.x-k8s.io", "v1beta2", "machinedeployments", "MachineDeployment"
)
_OLDER = "v1beta1"


def versions(resource: Resource) -> list[Resource]:
    """Those to try in turn. Any other project's kind has only the one."""
    is_ours = resource in (CLUSTERS, CLASSES, MACHINE_DEPLOYMENTS)
    return [resource, resource._replace(version=_OLDER)] if is_ours else [resource]


async def live_clusters(client: Client) -> list[Json]:
    """List every Cluster from the API server, for a decision that a cache must not make."""
    for resource in versions(CLUSTERS):
        try:
            return [raw async for raw in client.items(resource)]
        except NotServed as error:
            if not await means_not_installed(client, error, resource):
                raise
    return []


def class_of(cluster: Json) -> Key | None:
    topology = (cluster.get("spec") or {}).get("topology") or {}
    reference = topology.get("classRef") or {}
    name = reference.get("name") or topology.get("class")
    namespace = reference.get("namespace") or topology.get("classNamespace")
    return Key(namespace or cluster["metadata"]["namespace"], name) if name else None
