"""Whatever has a count of replicas or can be switched off, trimmed to one shape."""

import re
import sys
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple, Self

from ebbtide.reconcilers.clients.clusterapi import MACHINE_DEPLOYMENTS
from ebbtide.reconcilers.framework.api.metadata import is_true
from ebbtide.reconcilers.framework.formats.times import parse_time
from ebbtide.reconcilers.power.names import ALLOW_DATA_LOSS
from ebbtide.reconcilers.schedules.records import marks
from ebbtide.reconcilers.schedules.records.fieldowners import FieldOwners
from ebbtide.reconcilers.schedules.records.marks import SleepTarget, parse_claim
from ebbtide.reconcilers.schedules.targets.gitops import Tracking, tracking_of
from ebbtide.reconcilers.schedules.targets.workload_parts.switches import (
    CRON_JOBS,
    DAEMON_SETS,
    SCALED_JOBS,
    SWITCHES,
)
from ebbtide.watchers.managedfields import field_path
from ebbtide.watchers.quantities import thousandths
from ebbtide.watchers.resources import Json, Resource, identity

DEPLOYMENTS = Resource("apps", "v1", "deployments", "Deployment")
STATEFUL_SETS = Resource("apps", "v1", "statefulsets", "StatefulSet")
ROLLOUTS = Resource("argoproj.io", "v1alpha1", "rollouts", "Rollout")
LIGHTSOUT_KINDS = (DEPLOYMENTS, STATEFUL_SETS, CRON_JOBS)
#: In the order in which they are scaled.
WORKLOAD_KINDS = (*LIGHTSOUT_KINDS, DAEMON_SETS, ROLLOUTS, MACHINE_DEPLOYMENTS, SCALED_JOBS)

WAKE_ORDER = "ebbtide.io/wake-order"
SLEEP_REPLICAS = "ebbtide.io/sleep-replicas"
SYNC_WAVE = "argocd.argoproj.io/sync-wave"

_REPLICAS = field_path("spec", "replicas")


class ResourceRequests(NamedTuple):
    millicores: int = 0
    millibytes: int = 0


#: Most workloads ask for the same few sizes, and so can share one tuple.
_shared_requests = lru_cache(maxsize=1024)(ResourceRequests)
_NOTHING = ResourceRequests()


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload(SleepTarget):
    """A kind without replicas counts as 1 while it is switched on, and as 0 while it is off."""

    labels: Mapping[str, str]
    pod_labels: Mapping[str, str]
    tracking: tuple[Tracking, ...]
    created: datetime
    is_controlled: bool
    owner_uids: tuple[str, ...]
    is_deleting: bool
    #: Its spec is as it was created.
    is_pristine: bool
    replicas: int
    #: The count to wake at, while our marks hold one.
    saved: int | None
    #: The count that we left it at.
    slept_at: int
    #: What `sleep-replicas` says. One that cannot be read keeps every replica.
    floor: int | None
    wake_order: int | None
    sync_wave: int
    #: What is wrong with its annotations.
    mistake: str
    awaited_since: datetime | None
    #: It is awaited, and has more Pods than its count.
    has_surplus: bool
    #: What the Pods that it is without would request. A CronJob holds nothing between runs.
    released: ResourceRequests
    #: A CronJob carries the mark that a person suspended it.
    is_suspended_by_user: bool
    awake_since: datetime | None
    times_undone: int
    #: What the mark `ORIGINAL_VALUE` holds, or would hold if it went to sleep now.
    original: str | None
    #: Scaling it down would delete its volume claims, and nobody has allowed that.
    would_lose_data: bool
    last_schedule_time: datetime | None
    suspended_at: datetime | None
    #: Why it is not Ready. Empty when it is.
    blocker: str

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        metadata, spec = raw["metadata"], raw["spec"]
        labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
        suspender = annotations.get(marks.ORIGINAL_SUSPEND) if resource == CRON_JOBS else None
        floor, wake_order, mistake = _floor_and_order(resource, annotations)
        slept_at, released = 0, _NOTHING
        awaited_since = parse_time(annotations.get(marks.AWAITED_SINCE))
        has_surplus, blocker = False, ""
        if switch := SWITCHES.get(resource):
            is_on, is_marked, original = switch.read(spec, annotations)
            replicas, saved = int(is_on), 1 if is_marked else None
            if resource != DAEMON_SETS:
                floor = None
            elif floor is not None:
                has_surplus, blocker = _daemons(raw, is_on=is_on)
        else:
            replicas = spec.get("replicas", 1)
            count = annotations.get(marks.ORIGINAL_REPLICAS)
            saved = None if count is None else _count(count, default=1)
            slept_at = _count(annotations.get(marks.SLEPT_AT, ""), default=0)
            original = None if "replicas" in spec else marks.UNSET
            if saved is not None and replicas <= slept_at:
                original = annotations.get(marks.ORIGINAL_VALUE)
            has_surplus, blocker = _has_surplus(raw, replicas), _blocker(raw, replicas)
            if saved and replicas <= slept_at:
                released = _requests(spec, max(0, saved - replicas))
        managed_by = annotations.get(marks.MANAGED_BY) or labels.get(marks.MANAGED_BY)
        labels = {sys.intern(key): value for key, value in labels.items()}
        owners = metadata.get("ownerReferences", ())
        return cls(
            **identity(resource, raw),
            claim=parse_claim(managed_by, annotations.get(marks.OWNER), metadata["namespace"]),
            field_owners=FieldOwners.of(raw, [switch.field if switch else _REPLICAS]),
            labels=labels,
            pod_labels=_pod_labels(spec, labels),
            tracking=tracking_of(labels, annotations),
            created=datetime.fromisoformat(metadata["creationTimestamp"]),
            is_controlled=any(ref.get("controller") for ref in owners),
            owner_uids=tuple(ref.get("uid", "") for ref in owners),
            is_deleting="deletionTimestamp" in metadata,
            is_pristine=metadata.get("generation") == 1,
            replicas=replicas,
            saved=saved,
            slept_at=slept_at,
            floor=floor,
            wake_order=wake_order,
            sync_wave=_number(annotations.get(SYNC_WAVE)) or 0,
            mistake=mistake,
            awaited_since=awaited_since,
            has_surplus=awaited_since is not None and has_surplus,
            released=released,
            is_suspended_by_user=suspender not in (None, marks.SUSPENDED_BY_US),
            awake_since=parse_time(annotations.get(marks.AWAKE_SINCE)),
            times_undone=_count(annotations.get(marks.SLEEP_UNDONE, ""), default=0),
            original=original,
            would_lose_data=_deletes_claims(spec) and not is_true(annotations.get(ALLOW_DATA_LOSS)),
            last_schedule_time=parse_time(raw.get("status", {}).get("lastScheduleTime")),
            suspended_at=parse_time(annotations.get(marks.SUSPENDED_AT)),
            blocker=blocker,
        )

    @property
    def is_marked(self) -> bool:
        return self.claim is not None or self.saved is not None

    @property
    def is_asleep(self) -> bool:
        return self.saved is not None and self.replicas <= self.slept_at

    @property
    def daytime_replicas(self) -> int:
        return self.saved if self.saved is not None and self.is_asleep else self.replicas

    @property
    def scaled_type(self) -> str:
        """As `workloadTypes` and `workloadStats` know it. lightsout has only three."""
        if self.resource in LIGHTSOUT_KINDS:
            return self.resource.kind
        return CRON_JOBS.kind if self.runs_jobs else DEPLOYMENTS.kind

    @property
    def is_switched(self) -> bool:
        """Whether it has no count of replicas, and is switched off instead."""
        return self.resource in SWITCHES

    @property
    def runs_jobs(self) -> bool:
        return self.resource in (CRON_JOBS, SCALED_JOBS)

    @property
    def has_opted_in(self) -> bool:
        """Machines and DaemonSets may serve a whole cluster, so each sleeps only if it asks to."""
        return self.floor is not None or not (self.is_machines or self.resource == DAEMON_SETS)

    @property
    def is_machines(self) -> bool:
        return self.resource.kind == MACHINE_DEPLOYMENTS.kind

    @property
    def has_pods(self) -> bool:
        """Whether it is known to have Pods for as long as its count is above zero."""
        return self.has_opted_in and not (self.runs_jobs or self.is_machines)

    def floor_under(self, hpa_minimum: int) -> int:
        """Return the count to sleep at. Above zero an HPA still enforces its minimum."""
        return max(self.floor, hpa_minimum) if self.floor else 0

    def index(self) -> Iterator[Hashable]:
        yield from self.tracking
        yield from SleepTarget.index(self)  # A dataclass with slots cannot use a bare super().


def _number(text: str | None) -> int | None:
    is_int32 = text and re.fullmatch(r"[+-]?[0-9]{1,10}", text) and abs(int(text)) < 2**31
    return int(text) if text and is_int32 else None


def _count(text: str, *, default: int) -> int:
    number = _number(text)
    return default if number is None or number < 0 else number


def _floor_and_order(
    resource: Resource, annotations: Mapping[str, str]
) -> tuple[int | None, int | None, str]:
    """Its floor, its order, and what is wrong with them."""
    floor, order = _number(annotations.get(SLEEP_REPLICAS)), _number(annotations.get(WAKE_ORDER))
    if SLEEP_REPLICAS in annotations and (floor is None or floor < 0):
        return 2**31, order, f"{SLEEP_REPLICAS} is not a count, so it keeps all its replicas"
    if WAKE_ORDER in annotations and order is None:
        return floor, None, f"{WAKE_ORDER} is not a whole number, and has no effect"
    if floor and resource == DAEMON_SETS:
        return floor, order, f"{SLEEP_REPLICAS} must be 0 on a DaemonSet, so it stays awake"
    if annotations.get(ALLOW_DATA_LOSS, "false").lower() not in ("true", "false"):
        return floor, order, f"{ALLOW_DATA_LOSS} is neither true nor false, and has no effect"
    return floor, order, ""


def _requests(spec: Json, replicas: int) -> ResourceRequests:
    """A Rollout may borrow its template, a machine has no containers, and neither is checked."""
    try:
        pod = spec["template"]["spec"]
        cpu, memory = _pod_request(pod, "cpu"), _pod_request(pod, "memory")
    except (LookupError, TypeError, ValueError):
        return _NOTHING
    return _shared_requests(replicas * cpu, replicas * memory)


def _pod_request(pod: Json, name: str) -> int:
    """What the scheduler sets aside for one Pod, in thousandths."""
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
    """The API server copies a limit to a missing request in a Pod, but not in a template."""
    resources = holder.get("resources", {})
    quantity = resources.get("requests", {}).get(name) or resources.get("limits", {}).get(name)
    return thousandths(str(quantity)) if quantity else 0


def _pod_labels(spec: Json, own: Mapping[str, str]) -> Mapping[str, str]:
    labels = ((spec.get("template") or {}).get("metadata") or {}).get("labels") or {}
    return own if labels == own else {sys.intern(k): sys.intern(v) for k, v in labels.items()}


def _deletes_claims(spec: Json) -> bool:
    policy = spec.get("persistentVolumeClaimRetentionPolicy") or {}
    return policy.get("whenScaled") == "Delete" and bool(spec.get("volumeClaimTemplates"))


def _daemons(raw: Json, *, is_on: bool) -> tuple[bool, str]:
    """Return whether a DaemonSet has Pods that it should not, and why it is not Ready."""
    status = raw.get("status", {})
    if not _is_observed(raw):
        return True, "its controller has yet to see the change" if is_on else ""
    ready, wanted = status.get("numberReady", 0), status.get("desiredNumberScheduled", 0)
    blocker = f"{ready} of {wanted} Pods are ready" if ready < wanted else ""
    return status.get("numberMisscheduled", 0) > 0, blocker


def _is_observed(raw: Json) -> bool:
    generation = raw["metadata"].get("generation", 0)
    observed = raw.get("status", {}).get("observedGeneration", generation)
    # A Rollout's is a string, and was a hash in its first releases.
    return bool(
        (_number(observed) or generation if isinstance(observed, str) else observed) >= generation
    )


def _has_surplus(raw: Json, replicas: int) -> bool:
    status = raw.get("status", {})
    pods = status.get("replicas", 0) + status.get("terminatingReplicas", 0)
    return pods > replicas or not _is_observed(raw)


def _blocker(raw: Json, replicas: int) -> str:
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


_FAULTS = {("ReplicaFailure", "True"), ("Progressing", "False")}
