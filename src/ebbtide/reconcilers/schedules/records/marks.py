"""The labels and annotations that record a sleep. They are a stored format: only add to them.

Those under lightsout's prefix mean exactly what they mean to lightsout, so that either operator
can wake what the other put to sleep.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from ebbtide.watchers.resources import Json, Key
from ebbtide.watchers.selectors import DNS_LABEL, LABEL_NAME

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

#: `managed-by` holds a bare name. This adds the kind, the namespace and the UID.
OWNER = "ebbtide.io/owner"
#: When a workload was found running at night.
AWAKE_SINCE = "ebbtide.io/awake-since"
#: How often tonight a workload had to be put back to sleep.
SLEEP_UNDONE = "ebbtide.io/sleep-undone"
#: The count that a workload was left at, if that is not zero.
SLEPT_AT = "ebbtide.io/slept-at"
#: When a workload that a later stage waits for was scaled.
AWAITED_SINCE = "ebbtide.io/awaited-since"
#: What KEDA's annotation held before, as JSON: `null` if it was absent.
ORIGINAL_PAUSE = "ebbtide.io/original-paused-replicas"
#: On an Application whose self-heal was on.
ORIGINAL_SELF_HEAL = "ebbtide.io/original-self-heal"
#: The API version in which the paths of `original-fields` hold.
FIELDS_VERSION = "ebbtide.io/fields-version"
#: What the field that the night sets held before, as JSON, where no other mark tells.
ORIGINAL_VALUE = "ebbtide.io/original-value"
UNSET = "null"
#: When a CronJob was suspended by a schedule that skips missed Jobs.
SUSPENDED_AT = "ebbtide.io/suspended-at"
#: On a custom resource that owned Pods when it was switched off.
HAD_PODS = "ebbtide.io/had-pods"
#: On a GitOps object, the workloads that slept tonight and that its warm-up waits for.
SLEPT_WORKLOADS = "ebbtide.io/slept-workloads"


class Claim(NamedTuple):
    """The schedule that an object's marks name. lightsout records only the name."""

    name: str
    namespace: str = ""
    uid: str = ""

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)

    @property
    def annotation(self) -> str | None:
        if not self.uid:
            return None
        if self.namespace:
            return f"LightsOutNamespaceSchedule/{self.namespace}/{self.name}/{self.uid}"
        return f"LightsOutSchedule/{self.name}/{self.uid}"


_OWNER = re.compile(
    rf"(LightsOutSchedule|LightsOutNamespaceSchedule/(?P<namespace>{DNS_LABEL}))"
    rf"/(?P<name>{LABEL_NAME})/(?P<uid>[^/]+)"
)


@lru_cache(maxsize=4096)  # Thousands of objects carry the same claim, and can share one copy.
def parse_claim(managed_by: str | None, owner: str | None, home: str = "") -> Claim | None:
    """`home` is given for an object that only its own namespace's schedule can hold.

    It carries another namespace's name when somebody has copied it from there while it slept.
    """
    recorded = None
    if match := _OWNER.fullmatch(owner or ""):
        namespace = match["namespace"] and (home or match["namespace"])
        recorded = Claim(match["name"], namespace or "", match["uid"])
    # lightsout leaves our annotation behind when it rewrites its own marks.
    if managed_by and (recorded is None or recorded.name != managed_by):
        return Claim(managed_by)
    return recorded


def patch(*, labels: Json | None = None, annotations: Json, spec: Json | None = None) -> Json:
    """Return a merge patch that changes an object's marks, and its spec along with them."""
    metadata = {"annotations": annotations} | ({"labels": labels} if labels else {})
    return {"metadata": metadata} | ({"spec": spec} if spec else {})
