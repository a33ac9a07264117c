"""This module decides whether a live object is ready, by kstatus's rules and Fleet's additions."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ebbtide.reconcilers.helm.health.report import Readiness
from ebbtide.reconcilers.helm.releases.redaction import redact
from ebbtide.watchers.resources import Json

LONGEST_MESSAGE = 300

#: These conditions, by type and status, mean that an object is not ready. True stands for a
#: failure, and False for progress.
_CONDITIONS = {
    ("Stalled", "True"): True,
    ("Failed", "True"): True,
    ("ReplicaFailure", "True"): True,
    **{(type_, "False"): True for type_ in ("Installed", "Deployed", "Reconciled")},
    ("NamesAccepted", "False"): True,
    ("Reconciling", "True"): False,
    **{(t, s): False for t in ("Ready", "Available", "Established") for s in ("False", "Unknown")},
}


class _Problem(NamedTuple):
    message: str
    is_error: bool = False


def unreadiness(
    live: Json, ignored: Sequence[Mapping[str, str]], secrets: Collection[str] = ()
) -> Readiness | None:
    """Return why an object is not ready, or None if it is. An object without a status is ready."""
    status = live["status"] if isinstance(live.get("status"), dict) else {}
    listed = status["conditions"] if isinstance(status.get("conditions"), list) else []
    conditions = [
        each
        for each in listed
        if isinstance(each, dict)
        and not any(rule and rule.items() <= each.items() for rule in ignored)
    ]
    kind = f"{live['apiVersion'].rpartition('/')[0]}/{live['kind']}"
    if (kind, status.get("phase")) == ("/Pod", "Succeeded"):
        return None
    problems = [
        *_of_any(live["metadata"], status),
        *_of_conditions(kind, conditions),
        *_of_kind(kind, live.get("spec") or {}, status),
    ]
    if not problems:
        return None
    is_error = any(each.is_error for each in problems)
    messages = dict.fromkeys(
        redact(secrets, each.message)[:LONGEST_MESSAGE] for each in problems if each.message
    )
    return Readiness(error=is_error, transitioning=not is_error, message=list(messages)[:3])


def _of_any(metadata: Json, status: Json) -> Iterator[_Problem]:
    if "deletionTimestamp" in metadata:
        yield _Problem("It is being deleted")
    observed = status.get("observedGeneration")
    if isinstance(observed, int) and observed < metadata.get("generation", observed):
        yield _Problem("Its controller has not seen its latest spec")


def _of_conditions(kind: str, conditions: list[Json]) -> Iterator[_Problem]:
    for each in conditions:
        state = str(each.get("type")), str(each.get("status"))
        is_error = _CONDITIONS.get(state)
        if each.get("reason") == "Error" or (kind, *state) == _DEADLINE_EXCEEDED:
            is_error = True
        if is_error is not None:
            yield _Problem(str(each.get("message") or ""), is_error)


_DEADLINE_EXCEEDED = "apps/Deployment", "Progressing", "False"


def _of_kind(kind: str, spec: Json, status: Json) -> Iterator[_Problem]:
    if kind.startswith("apps/") and kind != "apps/ControllerRevision":
        if "observedGeneration" not in status:
            yield _Problem("Its controller has not seen it yet")
            return
        for word, count, wanted in _replicas(kind, spec, status):
            if status.get(count, 0) < wanted:
                yield _Problem(f"{word}: {status.get(count, 0)}/{wanted}")
                return
        if (surplus := status.get("replicas", 0) - spec.get("replicas", 1)) > 0:
            yield _Problem(f"Pending termination: {surplus}")
    elif kind == "batch/Job" and not (status.get("completionTime") or spec.get("suspend")):
        yield _Problem("It has not completed")
    elif kind == "/Pod" and status.get("phase") != "Running":
        yield _Problem(f"Its phase is {status.get('phase')}", status.get("phase") == "Failed")
    elif kind == "/PersistentVolumeClaim" and status.get("phase") != "Bound":
        yield _Problem("It is not bound")
    elif kind == "/Service" and spec.get("type") == "LoadBalancer" and not _has_address(status):
        yield _Problem("Its load balancer has no address")


def _has_address(status: Json) -> bool:
    return bool(status.get("loadBalancer", {}).get("ingress"))


def _replicas(kind: str, spec: Json, status: Json) -> Iterator[tuple[str, str, int]]:
    """Yield each count of a workload: its word, its field in the status, and its target."""
    strategy = spec.get("updateStrategy", {})
    rolls = kind != "apps/ReplicaSet" and strategy.get("type") != "OnDelete"
    if kind == "apps/DaemonSet":
        wanted = status.get("desiredNumberScheduled", 0)
        yield "Updated", "updatedNumberScheduled", wanted if rolls else 0
        yield "Available", "numberAvailable", wanted
        return
    wanted, partition = spec.get("replicas", 1), strategy.get("rollingUpdate", {}).get("partition")
    yield "Updated", "updatedReplicas", wanted - (partition or 0) if rolls else 0
    yield "Available", "availableReplicas", wanted
