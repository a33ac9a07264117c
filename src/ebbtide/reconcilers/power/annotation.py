"""This module follows the annotation that puts a cloud object to sleep.

The object's area copies the value to `status.power` once the cloud has reached that state.
"""

from typing import Any

from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.reconcile.context import ReconcileContext
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.power.names import ASLEEP, POWER
from ebbtide.reconcilers.power.objects import CloudObject

CloudContext = ReconcileContext[CloudObject[Any, Any]]


def should_sleep(ctx: CloudContext, *, may_sleep: bool, is_asleep: bool) -> bool:
    """Return whether the resource should be asleep. An invalid value leaves it as it is."""
    if not may_sleep or ctx.obj.is_deleting:
        return False
    if (state := ctx.obj.request.word) in ("", "asleep", "awake"):
        return state == "asleep"
    message = f"The annotation {POWER} must be asleep or awake, not {state[:64]!r}."
    ctx.defer_error(Stalled("InvalidPower", message))
    return is_asleep


def echo_power(ctx: CloudContext) -> None:
    """Copy the power annotation to `status.power`, because the cloud has reached that state."""
    ctx.status.power = ctx.obj.power if ctx.obj.request.word in ("asleep", "awake") else None


def ignore_power(ctx: CloudContext) -> None:
    """Report that the annotation has no effect, because the object has no `spec.sleep`."""
    ctx.status.power = None
    ctx.remove_condition(ASLEEP)
    if ctx.obj.request.word == "asleep":
        message = f"The annotation {POWER} has no effect without spec.sleep."
        ctx.set_condition(ConditionUpdate(ASLEEP, False, "SleepNotEnabled", message))
