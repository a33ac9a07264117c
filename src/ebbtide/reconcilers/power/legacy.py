"""The annotation that puts a cloud object to sleep.

Its value is `asleep` or `awake`. After a space it may say who asked and when, which makes each
request distinct. The object's area copies the value to `status.power` once the cloud is there.
"""

from typing import Any

from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.power.legacy_objects import CloudVisit
from ebbtide.reconcilers.power.names import ASLEEP, POWER


def should_sleep(ctx: CloudVisit[Any, Any], *, may_sleep: bool, is_asleep: bool) -> bool:
    """A value that cannot be read changes nothing."""
    if not may_sleep or ctx.obj.is_deleting:
        return False
    if (word := _word(ctx)) in ("", "asleep", "awake"):
        return word == "asleep"
    message = f"The annotation {POWER} must be asleep or awake, not {word[:64]!r}."
    ctx.defer_error(Stalled("InvalidPower", message))
    return is_asleep


def echo(ctx: CloudVisit[Any, Any]) -> None:
    """The cloud has got there."""
    ctx.note(power=ctx.obj.power if _word(ctx) in ("asleep", "awake") else None)


def ignore(ctx: CloudVisit[Any, Any]) -> None:
    """For an object that has not opted in."""
    ctx.note(power=None)
    ctx.remove_condition(ASLEEP)
    if _word(ctx) == "asleep":
        message = f"The annotation {POWER} has no effect without spec.sleep."
        ctx.set_condition(ConditionUpdate(ASLEEP, False, "SleepNotEnabled", message))


def _word(ctx: CloudVisit[Any, Any]) -> str:
    word: str = ctx.obj.power.partition(" ")[0]
    return word
