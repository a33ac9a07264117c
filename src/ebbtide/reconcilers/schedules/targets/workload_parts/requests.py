"""This module works out the CPU and memory that a workload's Pods request."""

from functools import lru_cache
from typing import NamedTuple

from ebbtide.watchers.formats.quantities import thousandths
from ebbtide.watchers.resources import Json


class ResourceRequests(NamedTuple):
    """This is an amount of CPU and of memory, each in thousandths of its unit."""

    millicores: int = 0
    millibytes: int = 0


#: Most workloads ask for the same few sizes, and so can share one tuple.
_shared_requests = lru_cache(maxsize=1024)(ResourceRequests)
NO_REQUESTS = ResourceRequests()


def requests_of(spec: Json, replicas: int) -> ResourceRequests:
    """Return what this many of a workload's Pods request, or nothing if its spec does not say.

    A Rollout may borrow its template, a machine has no containers, and no schema checks either.
    """
    try:
        pod = spec["template"]["spec"]
        cpu, memory = _pod_request(pod, "cpu"), _pod_request(pod, "memory")
    except (LookupError, TypeError, ValueError):
        return NO_REQUESTS
    return _shared_requests(replicas * cpu, replicas * memory)


def _pod_request(pod: Json, name: str) -> int:
    """Return how much of a resource the scheduler sets aside for one Pod, in thousandths."""
    sidecars = starting = 0
    for container in pod.get("initContainers", ()):
        request = _request(container, name)
        # It runs beside the sidecars that are listed before it.
        starting = max(starting, sidecars + request)
        if container.get("restartPolicy") == "Always":
            sidecars += request
    total = max(starting, sidecars + sum(_request(c, name) for c in pod["containers"]))
    # A request of the whole Pod wins, but its limit stands in only where no container asks.
    if "resources" in pod and (name in pod["resources"].get("requests", ()) or not total):
        return _request(pod, name)
    return total


def _request(holder: Json, name: str) -> int:
    """Return the request of a container or a Pod, or else its limit.

    The API server copies a limit to a missing request in a Pod, but not in a template.
    """
    resources = holder.get("resources", {})
    quantity = resources.get("requests", {}).get(name) or resources.get("limits", {}).get(name)
    return thousandths(str(quantity)) if quantity else 0
