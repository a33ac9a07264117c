"""This module names Cluster API's kinds, and reads them alike in v1beta2 and v1beta1."""

from typing import NamedTuple

from ebbtide.reconcilers.framework.api.permissions import Permission
from ebbtide.watchers.client import Client
from ebbtide.watchers.resources import CRDS, Json, Key, Resource

#: RBAC has no rule for "whatever a Cluster refers to", so the chart's role lists these kinds. For
#: any other, the administrator has to add a role.
_KNOWN = {
    "controlplane.cluster.x-k8s.io": (
        "KubeadmControlPlane RKE2ControlPlane KThreesControlPlane K0sControlPlane "
        "KamajiControlPlane TalosControlPlane AWSManagedControlPlane AzureManagedControlPlane"
    ),
    "infrastructure.cluster.x-k8s.io": (
        "DockerCluster DevCluster OpenStackCluster AWSCluster AWSManagedCluster AzureCluster "
        "GCPCluster VSphereCluster HetznerCluster Metal3Cluster ProxmoxCluster KubevirtCluster"
    ),
}
PAUSED = "cluster.x-k8s.io/paused"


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


def is_initialized(cluster: Json) -> bool:
    """Return whether a Cluster's API server has come up, so that add-ons can be installed."""
    # Available or Ready would not do: nodes stay unready until an add-on brings their CNI.
    status = cluster.get("status") or {}
    return bool((status.get("initialization") or {}).get("controlPlaneInitialized")) or any(
        (each.get("type"), each.get("status")) == ("ControlPlaneInitialized", "True")
        for each in status.get("conditions") or ()
    )


def is_paused(cluster: Json) -> bool:
    annotations = cluster["metadata"].get("annotations") or {}
    return bool((cluster.get("spec") or {}).get("paused")) or PAUSED in annotations


def without_volatile(obj: Json) -> Json:
    """Return an object without the metadata that changes with every write."""
    volatile = "managedFields", "resourceVersion"
    return obj | {"metadata": {k: v for k, v in obj["metadata"].items() if k not in volatile}}


class Reference(NamedTuple):
    """This names the control plane or the infrastructure cluster of a Cluster."""

    #: The resource has no version if the Cluster is of v1beta2, which names only the group.
    resource: Resource
    key: Key


def reference(cluster: Json, field: str) -> Reference | None:
    """Return what a field of a Cluster's spec refers to, which is in the Cluster's namespace."""
    match (cluster.get("spec") or {}).get(field):
        case {"kind": str(kind), "name": str(name), "apiGroup": str(api)} | {
            "kind": str(kind),
            "name": str(name),
            "apiVersion": str(api),
        }:
            group, _, version = api.partition("/")
            key = Key(cluster["metadata"]["namespace"], name)
            return Reference(_referenced(group, version, kind), key)
    return None


async def storage_version(client: Client, resource: Resource) -> str:
    """Return the version in which a CRD stores its objects, or raise `ApiError`."""
    crd = await client.get(CRDS, Key("", str(resource)))
    return str(next(each["name"] for each in crd["spec"]["versions"] if each["storage"]))


def _referenced(group: str, version: str, kind: str) -> Resource:
    """Return the resource of a kind. Cluster API's contract has a CRD named after its kind."""
    return Resource(group, version, kind.lower() + ("es" if kind.endswith("s") else "s"), kind)


REFERENCE_PERMISSIONS = [
    Permission(CRDS, ("get",)),
    *(
        Permission(_referenced(group, "", kind), ("get",))
        for group, kinds in _KNOWN.items()
        for kind in kinds.split()
    ),
]
