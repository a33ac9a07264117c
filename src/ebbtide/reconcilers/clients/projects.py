"""This module says which project supplies a kind's CRD, for a message about a missing one."""

_INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io"
#: Each project is listed under an API group and the beginning of a kind's name. Providers of
#: Cluster API share their groups, so the first entry that fits counts.
_PROJECTS = {
    ("cluster.x-k8s.io", ""): "Cluster API",
    ("bootstrap.cluster.x-k8s.io", "Kubeadm"): "Cluster API's kubeadm bootstrap provider",
    ("controlplane.cluster.x-k8s.io", "Kubeadm"): "Cluster API's kubeadm control plane provider",
    ("controlplane.cluster.x-k8s.io", "Kamaji"): "the Kamaji control plane provider",
    (_INFRASTRUCTURE, "OpenStack"): "Cluster API Provider OpenStack (CAPO)",
    (_INFRASTRUCTURE, "Docker"): "Cluster API Provider Docker (CAPD)",
    (_INFRASTRUCTURE, "Metal3"): "Cluster API Provider Metal3 (CAPM3)",
    ("openstack.k-orc.cloud", ""): "the OpenStack Resource Controller (ORC)",
    ("cert-manager.io", ""): "cert-manager",
    ("cilium.io", ""): "Cilium",
    ("gateway.networking.k8s.io", ""): "the Gateway API",
    ("monitoring.coreos.com", ""): "the Prometheus Operator",
    ("snapshot.storage.k8s.io", ""): "the CSI external-snapshotter",
}


def not_served(api_version: str, kind: str) -> str:
    """Return a clause that says that a cluster lacks a kind, and whose CRD that is if known."""
    group = api_version.rpartition("/")[0]
    projects = (
        name for (g, start), name in _PROJECTS.items() if g == group and kind.startswith(start)
    )
    clause = f"the kind {kind} is not served in {api_version}"
    if project := next(projects, None):
        return f"{clause}: install {project}, which supplies its CRD"
    return clause
