"""This module defines the kind SleepOverride."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from ebbtide.reconcilers.framework.api.conditions import Time
from ebbtide.reconcilers.framework.api.models import (
    LAST_COLUMNS,
    READY_COLUMNS,
    Column,
    CustomResource,
    Model,
    StatusModel,
    cel,
)
from ebbtide.reconcilers.framework.api.objects import CachedObject
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.reconcilers.framework.formats.times import format_time, parse_time
from ebbtide.reconcilers.schedules.timetable.wallclock import NEVER
from ebbtide.reconcilers.schedules.timetable.windows import DueState, Reason, Window
from ebbtide.watchers.resources import Json, Resource

OVERRIDES = Resource("ebbtide.io", "v1alpha1", "sleepoverrides", "SleepOverride")

#: The commands and the portal give their overrides this label and this annotation.
MADE_BY, COMMAND, PORTAL = "app.kubernetes.io/managed-by", "ebbtide-cli", "ebbtide-portal"
CREATED_BY = "ebbtide.io/created-by"
#: The waker asks for a wake by writing the override of this name. It has no effect until the
#: operator records a wake in its status, so the waker cannot get round a policy or a limit.
ON_REQUEST = "wake-on-request.ebbtide.io"
#: The operator puts an idle namespace to sleep with the override of this name.
WHEN_IDLE = "sleep-when-idle.ebbtide.io"
#: An idle namespace whose hours never end sleeps until this time, which stands for never.
NO_END = datetime(8999, 12, 31, tzinfo=UTC)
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
    """The namespace is kept in this state, whatever its schedule and the holidays say."""
    start: Instant | None = Field(None, alias="from")
    """The override begins at this time, such as `2027-01-14T18:00:00Z`. By default it begins when
    it is created."""
    until: Instant
    """The override ends at this time, unless an administrator's limit ends it sooner."""
    reason: str = Field("", max_length=500)
    """This note tells your colleagues why the override exists. `ebbtide status` shows it."""

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.start and self.until <= self.start:
            raise ValueError(_BACKWARDS)
        return self

    def window(self, name: str, created: datetime, longest: timedelta | None = None) -> Window:
        """Return the time in which the override counts, cut to the `longest` that is allowed."""
        start = self.start or created
        # Counted from its creation at the earliest, so that an old `from` does not use it up.
        counted_from = max(start, created)
        is_cut = longest and self.until - counted_from > longest
        end = counted_from + longest if longest and is_cut else self.until
        return Window(DueState(self.state), start, end, Reason.OVERRIDE, name)


def ranked(windows: Iterable[Window]) -> tuple[Window, ...]:
    """Sort overrides with the winner first.

    A person's wins over Ebbtide's own. Then the one that began last wins, and then one that wakes.
    """

    def rank(window: Window) -> tuple[bool, datetime, bool, str]:
        is_by_hand = window.reason is Reason.OVERRIDE
        return is_by_hand, window.start, window.state is DueState.UP, window.name

    return tuple(sorted(windows, key=rank, reverse=True))


def new_override(
    namespace: str, state: DueState, until: datetime, reason: str, *, user: str, made_by: str
) -> Json:
    """Return the manifest of an override that a person has asked for."""
    return {
        "apiVersion": OVERRIDES.api_version,
        "kind": OVERRIDES.kind,
        "metadata": {
            "namespace": namespace,
            "generateName": "wake-" if state is DueState.UP else "sleep-",
            "labels": {MADE_BY: made_by},
            "annotations": {CREATED_BY: user},
        },
        "spec": {"state": state, "until": format_time(until), "reason": reason},
    }


class Wake(StatusModel):
    start_time: Time
    """The wake began at this time."""
    end_time: Time
    """The wake ends at this time. Activity in the namespace postpones it."""
    count_tonight: int = 0
    """This counts the namespace's wakes outside its hours, up to this one. The count starts again
    at noon."""
    limited: bool = False
    """If this is true, the wake counts towards the operator's `--max-awake-on-request`."""


class OverrideStatus(Status):
    phase: Literal["Pending", "Active", "Superseded", "Expired"] | None = None
    """The override is `Pending` before it begins, `Active` while the namespace is due in its
    state, `Superseded` while a later override or a dependant asks for the other state, and
    `Expired` once it has ended."""
    until: Time | None = None
    """The override ends at this time, with the administrator's limit taken into account."""
    wake: Wake | None = None
    """This is the latest wake that the operator has allowed. Only the override
    `wake-on-request.ebbtide.io` has it."""


class SleepOverride(CustomResource):
    """A SleepOverride keeps its namespace Up or Down for a while, whichever schedule covers it."""

    resource = OVERRIDES
    annotations = (CREATED_BY,)
    columns = (
        Column("State", ".spec.state"),
        Column("Until", ".status.until"),
        Column("Phase", ".status.phase"),
        *READY_COLUMNS,
        *LAST_COLUMNS,
    )

    spec: OverrideSpec
    """The spec says which state the namespace is kept in, and for how long."""
    status: OverrideStatus = Field(default_factory=OverrideStatus)
    """The status says whether the override is in force, and whether the namespace has followed."""


class Override(CachedObject[OverrideSpec, OverrideStatus]):
    """This is a SleepOverride as an informer keeps it."""

    @property
    def is_from_command(self) -> bool:
        """Return whether a command or the portal has made it, and not somebody's manifest."""
        return self.labels.get(MADE_BY) in (COMMAND, PORTAL)

    def is_from(self, user: str) -> bool:
        """Return whether this user has made it, so that their next override replaces it."""
        return self.is_from_command and self.user == user[:253]

    @property
    def has_no_effect(self) -> bool:
        """Return whether waiting for the namespace to follow the override would be in vain."""
        return self.is_stalled or self.status.phase in ("Superseded", "Expired")

    def is_unexpired(self, now: datetime) -> bool:
        window = self.window(None)
        return window is not None and (self.status.until or window.end) > now

    @property
    def is_automatic(self) -> bool:
        """Return whether it stands for a request or for idleness, and not for a person."""
        return self.key.name in (ON_REQUEST, WHEN_IDLE)

    @property
    def user(self) -> str:
        return self.annotations.get(CREATED_BY, "")[:253]

    def window(self, longest: timedelta | None) -> Window | None:
        """Return the time in which the override counts, or None if it never has an effect."""
        if self.spec is None or self.is_paused or self.is_deleting:
            return None
        if self.key.name == ON_REQUEST:
            if (wake := self.status.wake) is None:
                return None
            return Window(DueState.UP, wake.start_time, wake.end_time, Reason.REQUEST, ON_REQUEST)
        if self.key.name == WHEN_IDLE:
            end = NEVER if self.spec.until >= NO_END else self.spec.until
            start = self.spec.start or self.created
            return Window(DueState.DOWN, start, end, Reason.IDLENESS, WHEN_IDLE)
        return self.spec.window(self.key.name, self.created, longest)
