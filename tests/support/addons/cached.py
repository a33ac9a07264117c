"""Objects as the operator caches them, for the decisions that need no server."""

from ebbtide.reconcilers.addons.api.clustergroup import CLUSTER_GROUPS, ClusterGroup
from ebbtide.reconcilers.addons.api.clusters import Cluster
from ebbtide.reconcilers.addons.api.helmop import HelmOpSpec
from ebbtide.reconcilers.addons.api.objects import CachedClusterGroup
from ebbtide.reconcilers.clients.clusterapi import CLUSTERS


def stored(resource, name, labels, spec):
    metadata = {"namespace": "fleet", "name": name, "labels": labels or {}, "uid": name}
    metadata |= {
        "resourceVersion": "1",
        "generation": 1,
        "creationTimestamp": "2026-01-01T00:00:00Z",
    }
    head = {"apiVersion": resource.api_version, "kind": resource.kind}
    return head | {"metadata": metadata, "spec": spec}


def cluster(name="c1", labels=None, **spec):
    return Cluster.from_json(CLUSTERS, stored(CLUSTERS, name, labels, spec))


def group(name, labels=None, **spec):
    return CachedClusterGroup.from_json(ClusterGroup, stored(CLUSTER_GROUPS, name, labels, spec))


def spec(**fields):
    return HelmOpSpec.model_validate(fields)
