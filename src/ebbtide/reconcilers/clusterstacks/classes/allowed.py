"""This module lists the kinds that a class chart may create, and the label that they get."""

from ebbtide.reconcilers.clients.clusterapi import CLASSES
from ebbtide.watchers.resources import Resource

#: Every applied object has this label and value, as it does under cluster-stack-operator.
OWNED = ("clusterstack.x-k8s.io/instance", "owned")

_KINDS = {
    "bootstrap.cluster.x-k8s.io": ["KubeadmConfigTemplate"],
    "controlplane.cluster.x-k8s.io": ["KubeadmControlPlaneTemplate", "KamajiControlPlaneTemplate"],
    "infrastructure.cluster.x-k8s.io": [
        *("OpenStackClusterTemplate", "OpenStackMachineTemplate"),
        *("DockerClusterTemplate", "DockerMachineTemplate", "DockerMachinePoolTemplate"),
        *("Metal3ClusterTemplate", "Metal3MachineTemplate", "Metal3DataTemplate"),
    ],
    "openstack.k-orc.cloud": ["Image"],
}
#: A chart may create these kinds, in any version. Each is namespaced, and grants no permission.
ALLOWED = {
    (CLASSES.group, CLASSES.kind): CLASSES,
    **{(g, k): Resource(g, "", f"{k.lower()}s", k) for g, kinds in _KINDS.items() for k in kinds},
}
