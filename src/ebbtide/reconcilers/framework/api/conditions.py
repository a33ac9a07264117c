"""This module defines conditions as kstatus reads them.

`Ready` is always present. `Reconciling` and `Stalled` are present only while they are true.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, AwareDatetime, Field, PlainSerializer

from ebbtide.reconcilers.framework.api.models import StatusModel
from ebbtide.reconcilers.framework.formats.times import format_time

READY = "Ready"
RECONCILING = "Reconciling"
STALLED = "Stalled"
HOLDING_OFF = "HoldingOff"
#: This condition says whether the object's resources were changed outside Ebbtide.
DRIFTED = "Drifted"
#: This condition says why an update is waiting, on an object that is Ready all the same.
UPDATE_HELD = "UpdateHeld"
#: This condition is present from a reconcile that ran past its deadline until one that reports.
TIMED_OUT = "TimedOut"

LONGEST_MESSAGE = 4096


def _in_utc(instant: datetime) -> datetime:
    try:
        return instant.astimezone(UTC)
    except OverflowError:
        raise ValueError("is outside the years 1 to 9999") from None


Time = Annotated[AwareDatetime, AfterValidator(_in_utc), PlainSerializer(format_time)]


class Condition(StatusModel):
    type: str
    """The type names what the condition is about, such as Ready."""
    status: Literal["True", "False", "Unknown"]
    """The status says whether the condition is true."""
    reason: str
    """The reason gives the cause of the condition's status as one CamelCase word, for programs."""
    message: str
    """The message explains the condition's status to people."""
    last_transition_time: Time
    """The condition's status last changed at this time."""
    observed_generation: int | None = None
    """The condition was worked out from this generation of the object."""


BY_TYPE = Field(
    json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
)
Conditions = Annotated[list[Condition], BY_TYPE]


class ConditionUpdate(NamedTuple):
    """A ConditionUpdate is a condition as a reconciler sets it, with no time or generation."""

    type: str
    is_true: bool
    reason: str
    message: str


def find_condition(conditions: Iterable[Condition], type_: str) -> Condition | None:
    return next((condition for condition in conditions if condition.type == type_), None)


def is_condition_true(conditions: Iterable[Condition], type_: str) -> bool:
    condition = find_condition(conditions, type_)
    return condition is not None and condition.status == "True"


def conditions_from(
    updates: Iterable[ConditionUpdate],
    *,
    previous: Sequence[Condition],
    generation: int,
    now: datetime,
) -> list[Condition]:
    """Return the conditions to store. A transition time moves only when the status does."""
    conditions = []
    for update in updates:
        status: Literal["True", "False"] = "True" if update.is_true else "False"
        old = find_condition(previous, update.type)
        since = old.last_transition_time if old and old.status == status else now
        conditions.append(
            Condition(
                type=update.type,
                status=status,
                reason=update.reason,
                message=update.message[:LONGEST_MESSAGE],
                last_transition_time=since,
                observed_generation=generation,
            )
        )
    return conditions
