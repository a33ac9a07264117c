"""This module reads from an object's metadata which Argo CD or Flux object deployed it."""

from collections.abc import Mapping
from typing import NamedTuple

from ebbtide.watchers.resources import Resource

APPLICATIONS = Resource("argoproj.io", "v1alpha1", "applications", "Application")
KUSTOMIZATIONS = Resource("kustomize.toolkit.fluxcd.io", "v1", "kustomizations", "Kustomization")
HELM_RELEASES = Resource("helm.toolkit.fluxcd.io", "v2", "helmreleases", "HelmRelease")
#: Argo CD used to track by this label. Any Helm chart sets it too, so it is weak evidence.
INSTANCE_LABEL = "app.kubernetes.io/instance"


class Tracking(NamedTuple):
    """This is how a workload's metadata names the GitOps object that deployed it."""

    kind: str
    namespace: str
    name: str


def tracking_of(labels: Mapping[str, str], annotations: Mapping[str, str]) -> tuple[Tracking, ...]:
    found = [
        Tracking(kind.kind, labels.get(f"{kind.group}/namespace", ""), name)
        for kind in (KUSTOMIZATIONS, HELM_RELEASES)
        if (name := labels.get(f"{kind.group}/name"))
    ]
    tracking_id = annotations.get("argocd.argoproj.io/tracking-id", "").partition(":")[0]
    if application := tracking_id or labels.get("argocd.argoproj.io/instance"):
        # An Application outside Argo CD's own namespace is written as `namespace_name`.
        namespace, _, name = application.rpartition("_")
        found.append(Tracking(APPLICATIONS.kind, namespace, name))
    elif name := labels.get(INSTANCE_LABEL):
        found.append(Tracking(INSTANCE_LABEL, "", name))
    return tuple(found)
