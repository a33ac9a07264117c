"""Cluster API's kinds, which are read alike in v1beta2 and v1beta1."""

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


def class_of(cluster: Json) -> Key | None:
    """Return the key of a Cluster's ClusterClass, or None if it names none."""
    match cluster:
        case {"spec": {"topology": {"classRef": {"name": str(name)} as reference}}} if name:
            namespace = reference.get("namespace")
        case {"spec": {"topology": {"class": str(name)} as topology}} if name:
            namespace = topology.get("classNamespace")
        case _:
            return None
    return Key(str(namespace or cluster["metadata"]["namespace"]), name)
