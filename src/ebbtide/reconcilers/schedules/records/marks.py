"""This module names the labels and annotations that record a sleep, which are called marks.

They are a stored format, so only add to them. Those under lightsout's prefix mean exactly what they
mean to lightsout, so that either operator can wake what the other put to sleep.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from ebbtide.watchers.formats.selectors import DNS_LABEL, LABEL_NAME
from ebbtide.watchers.resources import Json, Key

_LIGHTSOUT = "lightsout.techsupport.mk/"

FINALIZER = _LIGHTSOUT + "cleanup"
MANAGED_BY = _LIGHTSOUT + "managed-by"
ORIGINAL_REPLICAS = _LIGHTSOUT + "original-replicas"
ORIGINAL_SUSPEND = _LIGHTSOUT + "original-suspend"
ORIGINAL_POLICY = _LIGHTSOUT + "original-hpa-scale-up-policy"
ORIGINAL_FIELDS = _LIGHTSOUT + "original-fields"
STATE = _LIGHTSOUT + "state"
WARMING_UP_SINCE = _LIGHTSOUT + "warming-up-since"

SUSPENDED_BY_US = "lightsout"
SUSPENDED_BY_USER = "user"
DOWN = "down"
WARMING_UP = "warming-up"

#: This names the schedule with its kind, namespace and UID, as `managed-by` has only its name.
OWNER = "ebbtide.io/owner"
#: A workload was found running at night at this time.
AWAKE_SINCE = "ebbtide.io/awake-since"
#: A workload had to be put back to sleep this many times tonight.
SLEEP_UNDONE = "ebbtide.io/sleep-undone"
#: A workload was left with this many replicas. The mark is absent for zero.
SLEPT_AT = "ebbtide.io/slept-at"
#: A workload that a later stage waits for was scaled at this time.
AWAITED_SINCE = "ebbtide.io/awaited-since"
#: KEDA's annotation had this value before, as JSON. It is `null` if the annotation was absent.
ORIGINAL_PAUSE = "ebbtide.io/original-paused-replicas"
#: An Application has this mark if its self-heal was on before.
ORIGINAL_SELF_HEAL = "ebbtide.io/original-self-heal"
#: The paths in `original-fields` are those of this API version.
FIELDS_VERSION = "ebbtide.io/fields-version"
#: The field that a sleep sets had this value before, as JSON. It is used where no other mark tells.
ORIGINAL_VALUE = "ebbtide.io/original-value"
UNSET = "null"
#: A NodePool had this size before, as JSON.
SAVED_SIZE = "ebbtide.io/saved-size"
#: A schedule that skips missed Jobs suspended a CronJob at this time.
SUSPENDED_AT = "ebbtide.io/suspended-at"
#: A custom resource has this mark if it owned Pods when it was switched off.
HAD_PODS = "ebbtide.io/had-pods"
#: This lists, on a GitOps object, the workloads that slept tonight and that its warm-up waits for.
SLEPT_WORKLOADS = "ebbtide.io/slept-workloads"


class PolicyKey(Key):
    """This names a policy. It differs from the key of a lightsout schedule of the same name."""

    __slots__ = ()
    __hash__ = Key.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PolicyKey) and super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __str__(self) -> str:
        return f"{'SleepPolicy' if self.namespace else 'ClusterSleepPolicy'}/{super().__str__()}"


class Claim(NamedTuple):
    """This is the schedule that an object's marks name. lightsout records only the name."""

    name: str
    namespace: str = ""
    uid: str = ""
    is_policy: bool = False

    @property
    def key(self) -> Key:
        return (PolicyKey if self.is_policy else Key)(self.namespace, self.name)

    @property
    def governs_alone(self) -> bool:
        """Return whether the schedule is of a kind that never shares a namespace with another."""
        return self.is_policy or bool(self.namespace)

    @property
    def annotation(self) -> str | None:
        if not self.uid:
            return None
        if self.is_policy:
            return f"{self.key}/{self.uid}"
        if self.namespace:
            return f"LightsOutNamespaceSchedule/{self.namespace}/{self.name}/{self.uid}"
        return f"LightsOutSchedule/{self.name}/{self.uid}"


_OWNER = re.compile(
    r"(?P<kind>ClusterSleepPolicy|LightsOutSchedule"
    rf"|(SleepPolicy|LightsOutNamespaceSchedule)/(?P<namespace>{DNS_LABEL}))"
    rf"/(?P<name>{LABEL_NAME})/(?P<uid>[^/]+)"
)


@lru_cache(maxsize=4096)  # Thousands of objects carry the same claim, and can share one copy.
def parse_claim(managed_by: str | None, owner: str | None, home: str = "") -> Claim | None:
    """Return the schedule that an object's marks name, or None if they name none.

    `home` is given for an object that only its own namespace's schedule can claim. Such an object
    names another namespace if somebody has copied it from there while it slept.
    """
    recorded = None
    if match := _OWNER.fullmatch(owner or ""):
        namespace = match["namespace"] and (home or match["namespace"])
        is_policy = not match["kind"].startswith("LightsOut")
        recorded = Claim(match["name"], namespace or "", match["uid"], is_policy)
    # lightsout leaves Ebbtide's annotation behind when it rewrites its own marks.
    if managed_by and (recorded is None or recorded.name != managed_by):
        return Claim(managed_by)
    return recorded


def patch(*, labels: Json | None = None, annotations: Json, spec: Json | None = None) -> Json:
    """Return a merge patch that changes an object's marks, and its spec along with them."""
    metadata = {"annotations": annotations} | ({"labels": labels} if labels else {})
    return {"metadata": metadata} | ({"spec": spec} if spec else {})
