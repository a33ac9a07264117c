"""Conditions, following kstatus: `Ready` always; `Reconciling` and `Stalled` only while true."""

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

LONGEST_MESSAGE = 4096


def _in_utc(instant: datetime) -> datetime:
    try:
        return instant.astimezone(UTC)
    except OverflowError:
        raise ValueError("is outside the years 1 to 9999") from None


Time = Annotated[AwareDatetime, AfterValidator(_in_utc), PlainSerializer(format_time)]


class Condition(StatusModel):
    type: str
    """What the condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """Why, as one CamelCase word for programs."""
    message: str
    """Why, for people."""
    last_transition_time: Time
    """When `status` last changed."""
    observed_generation: int | None = None
    """The generation of the object that this was judged from."""


BY_TYPE = Field(
    json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
)
Conditions = Annotated[list[Condition], BY_TYPE]


class ConditionUpdate(NamedTuple):
    """A condition as a reconciler states it, without the bookkeeping."""

    type: str
    is_true: bool
    reason: str
    message: str


def find_condition(conditions: Iterable[Condition], type_: str) -> Condition | None:
    return next((condition for condition in conditions if condition.type == type_), None)


def conditions_from(
    findings: Iterable[ConditionUpdate],
    *,
    previous: Sequence[Condition],
    generation: int,
    now: datetime,
) -> list[Condition]:
    """The conditions to store. A transition time moves only when the status does."""
    conditions = []
    for finding in findings:
        status: Literal["True", "False"] = "True" if finding.is_true else "False"
        old = find_condition(previous, finding.type)
        since = old.last_transition_time if old and old.status == status else now
        conditions.append(
            Condition(
                type=finding.type,
                status=status,
                reason=finding.reason,
                message=finding.message[:LONGEST_MESSAGE],
                last_transition_time=since,
                observed_generation=generation,
            )
        )
    return conditions
