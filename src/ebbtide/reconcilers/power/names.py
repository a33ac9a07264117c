"""This module names the annotations, the tags and the conditions through which things sleep."""

POWER = "ebbtide.io/power"
ALLOW_DATA_LOSS = "ebbtide.io/allow-data-loss"
WAKE_ORDER = "ebbtide.io/wake-order"

#: A resource opts in with this tag, whose value is CLUSTER/NAMESPACE. Ebbtide never writes it.
OPT_IN_TAG = "ebbtide:namespace"
#: A cloud resource with this tag stays awake, whatever the tag's value.
OPT_OUT_TAG = "ebbtide:keep-awake"

ASLEEP = "Asleep"
START_FAILED = "StartFailed"
