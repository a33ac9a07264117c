"""This module sums up the Pods of a namespace, as far as its sleep or waking waits for them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from types import MappingProxyType
from typing import NamedTuple, Self

from ebbtide.watchers.resources import Json, Object

UNFINISHED = {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}
#: A Pod is stuck this long after its deletion timestamp and one more grace period, as in lightsout.
STUCK_AFTER = timedelta(minutes=2)


#: A list of Pods may be this many seconds old. The first is for while the last Pods end and just
#: before a stop. The second is for while Pods of no known workload keep the cloud resources up.
CLOSE_POLL, OPEN_POLL, IDLE_POLL = 2.0, 15.0, 60.0

_REPLICA_SET = "ReplicaSet"
#: These kinds own their Pods themselves, and not through a ReplicaSet.
_DIRECT_OWNERS = ("StatefulSet", "DaemonSet")
_KEPT = ("name", "deletionTimestamp", "deletionGracePeriodSeconds", "ownerReferences")


class OwnedPod(NamedTuple):
    """An OwnedPod is a Pod whose owner is not a workload."""

    name: str
    is_ready: bool


class PodSummary(NamedTuple):
    """A PodSummary is what one list has shown of a namespace's unfinished Pods."""

    running: tuple[str, ...] = ()
    #: These Pods are terminating, and each counts as stuck from the time that is given.
    ending: tuple[tuple[str, datetime], ...] = ()
    #: This counts each workload's Pods, by the kind of their owner and the workload's name.
    counts: Mapping[tuple[str, str], int] = MappingProxyType({})
    #: These Pods are not terminating. They are listed by the UID of each owner that is no workload.
    by_owner: Mapping[str, list[OwnedPod]] = MappingProxyType({})
    #: This says why the Pods could not be listed.
    error: str = ""
    is_forbidden: bool = False

    @classmethod
    def of(cls, pods: Iterable[Json]) -> Self:
        """Count Pods, each given by what `transform` keeps of it."""
        running, ending = [], []
        counts, by_owner = Counter[tuple[str, str]](), dict[str, list[OwnedPod]]()
        for pod in pods:
            name = pod["name"]
            if deleted := pod.get("deletionTimestamp"):
                grace = timedelta(seconds=min(pod.get("deletionGracePeriodSeconds", 0), 2**31))
                ending.append((name, datetime.fromisoformat(deleted) + grace + STUCK_AFTER))
            else:
                running.append(name)
            for owner in pod.get("ownerReferences", ()):
                if owner["kind"] in _DIRECT_OWNERS:
                    counts[owner["kind"], owner["name"]] += 1
                elif owner["kind"] == _REPLICA_SET:  # Its name ends in the template's hash.
                    counts[_REPLICA_SET, owner["name"].rpartition("-")[0]] += 1
                elif not deleted:
                    by_owner.setdefault(owner["uid"], []).append(OwnedPod(name, pod["ready"]))
        return cls(tuple(running), tuple(ending), counts, by_owner)

    def stuck(self, now: datetime) -> list[str]:
        return [name for name, at in self.ending if at <= now]

    def pods_of(self, workload: Object) -> int:
        """Return how many Pods a workload has, with those that are terminating."""
        kind = workload.resource.kind
        owner = kind if kind in _DIRECT_OWNERS else _REPLICA_SET
        return self.counts.get((owner, workload.key.name), 0)


def transform(raw: Json) -> Json:
    """Return the few fields of a Pod's metadata that a summary reads, and its readiness."""
    conditions = raw.get("status", {}).get("conditions", ())
    is_ready = any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)
    return {key: raw["metadata"][key] for key in _KEPT if key in raw["metadata"]} | {
        "ready": is_ready
    }
