"""These tests cover when an object counts as ready."""

import pytest

from ebbtide.reconcilers.helm.health import readiness


def having(type_, status, **more):
    return {"conditions": [{"type": type_, "status": status} | more]}


ROLLED = {"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}
NODES = {"observedGeneration": 2, "desiredNumberScheduled": 3, "updatedNumberScheduled": 3}
TWO, CANARIES = (
    {"replicas": 2},
    {"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": 1}}},
)


@pytest.mark.parametrize(
    ("kind", "wanted", "status", "expected"),
    [
        ("x.io/v1/Thing", "odd", None, "ready"),
        ("x.io/v1/Thing", {}, {"conditions": "odd", "observedGeneration": "odd"}, "ready"),
        ("x.io/v1/Thing", {}, {"observedGeneration": 1}, "progressing"),
        ("x.io/v1/Thing", {}, having("Ready", "False"), "progressing"),
        ("x.io/v1/Thing", {}, having("Ready", "False", reason="Ignored"), "ready"),
        ("x.io/v1/Thing", {}, having("Progressing", "False"), "ready"),
        ("x.io/v1/Thing", {}, having("Any", "True", reason="Error"), "error"),
        ("x.io/v1/Thing", {}, having("Installed", "False"), "error"),
        ("apps/v1/Deployment", TWO, {}, "progressing"),
        ("apps/v1/Deployment", TWO, ROLLED, "ready"),
        ("apps/v1/Deployment", TWO, ROLLED | {"replicas": 3}, "progressing"),
        ("apps/v1/Deployment", TWO, ROLLED | having("Progressing", "False"), "error"),
        ("apps/v1/StatefulSet", TWO, ROLLED | {"updatedReplicas": 1}, "progressing"),
        ("apps/v1/StatefulSet", CANARIES, ROLLED | {"updatedReplicas": 1}, "ready"),
        ("apps/v1/DaemonSet", {}, NODES | {"numberAvailable": 2}, "progressing"),
        ("apps/v1/DaemonSet", {}, NODES | {"numberAvailable": 3}, "ready"),
        ("batch/v1/Job", {}, {"completionTime": "now"}, "ready"),
        ("batch/v1/Job", {}, having("Failed", "True"), "error"),
        ("v1/Pod", {}, {"phase": "Succeeded"} | having("Ready", "False"), "ready"),
        ("v1/PersistentVolumeClaim", {}, {"phase": "Pending"}, "progressing"),
        ("v1/Service", {"type": "LoadBalancer"}, {"loadBalancer": {}}, "progressing"),
    ],
)
def test_readiness(kind, wanted, status, expected):
    version, _, kind = kind.rpartition("/")
    live = {"apiVersion": version, "kind": kind, "metadata": {"generation": 2}}
    found = readiness.unreadiness(
        live | {"spec": wanted, "status": status}, [{"reason": "Ignored"}]
    )
    assert ("ready" if not found else "error" if found.error else "progressing") == expected
