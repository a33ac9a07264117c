"""This module builds stand-ins for Cluster API's CRDs."""

from ebbtide.watchers.resources import CRDS, Json

_KINDS = {
    "cluster.x-k8s.io": ["Cluster", "ClusterClass"],
    "bootstrap.cluster.x-k8s.io": ["KubeadmConfigTemplate"],
    "controlplane.cluster.x-k8s.io": ["KubeadmControlPlane", "KubeadmControlPlaneTemplate"],
    "infrastructure.cluster.x-k8s.io": [
        *("DockerCluster", "DockerClusterTemplate", "DockerMachineTemplate"),
        *("OpenStackClusterTemplate", "OpenStackMachineTemplate"),
    ],
}


def stand_ins(versions: tuple[str, ...] = ("v1beta2", "v1beta1")) -> list[Json]:
    """Return CRDs that accept any fields. No controller acts on their objects.

    The first of the versions is the one that is stored.
    """
    return [_crd(group, kind, versions) for group, kinds in _KINDS.items() for kind in kinds]


def _crd(group: str, kind: str, versions: tuple[str, ...]) -> Json:
    plural = kind.lower() + ("es" if kind.endswith("s") else "s")
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = {
        "served": True,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": anything},
    }
    return {
        "apiVersion": CRDS.api_version,
        "kind": CRDS.kind,
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [served | {"name": v, "storage": v == versions[0]} for v in versions],
        },
    }
