"""This module reads from a workload's status whether its Pods have followed its spec."""

import sys

from ebbtide.reconcilers.framework.formats.numbers import parse_int32
from ebbtide.watchers.resources import Json

_FAULTS = {("ReplicaFailure", "True"), ("Progressing", "False")}


def of_daemon_set(raw: Json, *, is_on: bool) -> tuple[bool, str]:
    """Return whether a DaemonSet has Pods that it should not, and why it is not Ready."""
    status = raw.get("status", {})
    if not _is_observed(raw):
        return True, "its controller has yet to see the change" if is_on else ""
    ready, wanted = status.get("numberReady", 0), status.get("desiredNumberScheduled", 0)
    blocker = f"{ready} of {wanted} Pods are ready" if ready < wanted else ""
    return status.get("numberMisscheduled", 0) > 0, blocker


def has_surplus(raw: Json, replicas: int) -> bool:
    """Return whether a workload may still have more Pods than its count."""
    status = raw.get("status", {})
    pods = status.get("replicas", 0) + status.get("terminatingReplicas", 0)
    return pods > replicas or not _is_observed(raw)


def blocker(raw: Json, replicas: int) -> str:
    """Return why a workload with this count is not Ready, or an empty string if it is."""
    status = raw.get("status", {})
    # Just after a quick sleep and wake, readyReplicas may still count the old Pods.
    ready = status.get("readyReplicas", 0) if _is_observed(raw) else 0
    if ready >= replicas:
        return ""
    summary = f"{ready} of {replicas} replicas are ready"
    for condition in status.get("conditions", ()):
        if (condition["type"], condition["status"]) in _FAULTS and "message" in condition:
            return f"{summary} ({condition['message'][:300]})"
    return sys.intern(summary)


def _is_observed(raw: Json) -> bool:
    generation = raw["metadata"].get("generation", 0)
    observed = raw.get("status", {}).get("observedGeneration", generation)
    # A Rollout's is a string, and was a hash in its first releases.
    return bool(
        (parse_int32(observed) or generation if isinstance(observed, str) else observed)
        >= generation
    )
