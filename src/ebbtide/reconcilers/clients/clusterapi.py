"""This module names Cluster API's kinds, and reads them alike in v1beta2 and v1beta1."""

from ebbtide.watchers.resources import Json, Key, Resource


def _resource(plural: str, kind: str) -> Resource:
    return Resource("cluster.x-k8s.io", "v1beta2", plural, kind, older_versions=("v1beta1",))


CLUSTERS = _resource("clusters", "Cluster")
CLASSES = _resource("clusterclasses", "ClusterClass")
MACHINE_DEPLOYMENTS = _resource("machinedeployments", "MachineDeployment")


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
