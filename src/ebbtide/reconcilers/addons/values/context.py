"""This module builds what a template sees of its cluster."""

from collections.abc import Mapping

from ebbtide.reconcilers.addons.api.clusters import Cluster
from ebbtide.watchers.resources import Json


def context_of(cluster: Cluster, referenced: Mapping[str, Json]) -> Json:
    """Return the value of `.` in a template. `referenced` holds what the Cluster refers to."""
    annotations = cluster.document["metadata"].get("annotations") or {}
    return {
        "ClusterName": cluster.key.name,
        "ClusterNamespace": cluster.key.namespace,
        "ClusterLabels": visible(cluster.labels, labels=True),
        "ClusterAnnotations": visible(annotations, labels=False),
        "ClusterValues": {"Cluster": cluster.document, **referenced},
    }


def visible(mapping: Mapping[str, str], *, labels: bool) -> dict[str, str]:
    """Return the labels or annotations that Fleet shows to templates."""
    shown = ("fleet.cattle.io/", "management.cattle.io/") if labels else ()
    return {
        key: value
        for key, value in mapping.items()
        if key.startswith(shown)
        or not (key.startswith("kubectl.kubernetes.io/") or "cattle.io/" in key)
    }
