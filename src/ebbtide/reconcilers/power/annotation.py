"""The annotation that puts a cloud object to sleep.

Its value is `asleep` or `awake`. After a space it may say who asked and when, which makes each
request distinct. The object's area copies the value to `status.power` once the cloud is there.
"""

from typing import Any

from ebbtide.reconcilers.framework.api.conditions import ASLEEP, Finding
from ebbtide.reconcilers.framework.api.metadata import POWER
from ebbtide.reconcilers.framework.reconcile.outcomes import Blocked
from ebbtide.reconcilers.power.objects import CloudVisit


def should_sleep(visit: CloudVisit[Any, Any], *, may_sleep: bool, is_asleep: bool) -> bool:
    """A value that cannot be read changes nothing."""
    if not may_sleep or visit.obj.is_deleting:
        return False
    if (word := _word(visit)) in ("", "asleep", "awake"):
        return word == "asleep"
    message = f"The annotation {POWER} must be asleep or awake, not {word[:64]!r}."
    visit.put_off(Blocked("InvalidPower", message))
    return is_asleep


def echo(visit: CloudVisit[Any, Any]) -> None:
    """The cloud has got there."""
    visit.note(power=visit.obj.power if _word(visit) in ("asleep", "awake") else None)


def ignore(visit: CloudVisit[Any, Any]) -> None:
    """For an object that has not opted in."""
    visit.note(power=None)
    visit.retract(ASLEEP)
    if _word(visit) == "asleep":
        message = f"The annotation {POWER} has no effect without spec.sleep."
        visit.state(Finding(ASLEEP, False, "SleepNotEnabled", message))


def _word(visit: CloudVisit[Any, Any]) -> str:
    word: str = visit.obj.power.partition(" ")[0]
    return word
