"""The kind, and how it is cached."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from ebbtide.reconcilers.framework.api.conditions import Time
from ebbtide.reconcilers.framework.api.models import (
    LAST_COLUMNS,
    READY_COLUMNS,
    Column,
    CustomResource,
    Model,
    cel,
)
from ebbtide.reconcilers.framework.api.objects import CachedObject
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.reconcilers.framework.formats.times import parse_time
from ebbtide.reconcilers.schedules.timetable.windows import DueState, Reason, Window
from ebbtide.watchers.resources import Resource

OVERRIDES = Resource("ebbtide.io", "v1alpha1", "sleepoverrides", "SleepOverride")

_BACKWARDS = "until must be after from"


def _instant(value: object) -> datetime:
    instant = parse_time(value) if isinstance(value, str) else None
    # The timetable looks for firings on both sides of it.
    if instant is None or not 1970 <= instant.year < 9000:
        raise ValueError("must be a time with its offset, like 2027-01-14T18:00:00Z")
    return instant.replace(microsecond=0)


Instant = Annotated[datetime, BeforeValidator(_instant)]


class OverrideSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=cel(("!has(self.from) || self.until > self.from", _BACKWARDS))
    )

    state: Literal["Up", "Down"]
    """What the namespace is meanwhile, whatever its schedule and the holidays say."""
    start: Instant | None = Field(None, alias="from")
    """When it begins, such as `2027-01-14T18:00:00Z`. By default when it is created."""
    until: Instant
    """When it ends. An administrator's limit may end it sooner."""
    reason: str = Field("", max_length=500)
    """For your colleagues."""

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.start and self.until <= self.start:
            raise ValueError(_BACKWARDS)
        return self

    def window(self, name: str, created: datetime, longest: timedelta | None = None) -> Window:
        start = self.start or created
        # Counted from its creation at the earliest, so that an old `from` does not use it up.
        counted_from = max(start, created)
        is_cut = longest and self.until - counted_from > longest
        end = counted_from + longest if longest and is_cut else self.until
        return Window(DueState(self.state), start, end, Reason.OVERRIDE, name)


def ranked(windows: Iterable[Window]) -> tuple[Window, ...]:
    """The one that began last wins. Of two that began together, the one that wakes."""
    return tuple(
        sorted(windows, key=lambda w: (w.start, w.state is DueState.UP, w.name), reverse=True)
    )


class OverrideStatus(Status):
    phase: Literal["Pending", "Active", "Superseded", "Expired"] | None = None
    """`Superseded` while an override that began later is active."""
    until: Time | None = None
    """When it ends, within the administrator's limit."""


class SleepOverride(CustomResource):
    """Keeps its namespace up or down for a while, whichever schedule covers it."""

    resource = OVERRIDES
    columns = (
        Column("State", ".spec.state"),
        Column("Until", ".status.until"),
        Column("Phase", ".status.phase"),
        *READY_COLUMNS,
        *LAST_COLUMNS,
    )

    spec: OverrideSpec
    """What, and for how long."""
    status: OverrideStatus = Field(default_factory=OverrideStatus)
    """What the operator last saw."""


class Override(CachedObject[OverrideSpec, OverrideStatus]):
    """This is a SleepOverride as an informer keeps it."""

    def window(self, longest: timedelta | None) -> Window | None:
        """None if it has no effect at any time."""
        if self.spec is None or self.is_paused or self.is_deleting:
            return None
        return self.spec.window(self.key.name, self.created, longest)
