"""This module registers a second control plane as a workload cluster, as Cluster API would."""

import base64
from pathlib import Path

from ebbtide.watchers.resources import Json

NAME = "docker-demo"
#: This patch gives the Cluster the status that Cluster API's controllers would report.
STATUS = {"status": {"initialization": {"controlPlaneInitialized": True}}}


def objects(kubeconfig: Path) -> list[Json]:
    """Return the Secret with the workload cluster's kubeconfig, and its Cluster object."""
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "namespace": "default",
            "name": f"{NAME}-kubeconfig",
            "labels": {"cluster.x-k8s.io/cluster-name": NAME},
        },
        "type": "cluster.x-k8s.io/secret",
        "data": {"value": base64.b64encode(kubeconfig.read_bytes()).decode()},
    }
    cluster = {
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "Cluster",
        "metadata": {"namespace": "default", "name": NAME},
        "spec": {
            "clusterNetwork": {
                "pods": {"cidrBlocks": ["10.1.0.0/16"]},
                "services": {"cidrBlocks": ["10.96.0.0/24"]},
            }
        },
    }
    return [secret, cluster]
