"""This module defines what the API takes and returns. The pages show the same values."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ebbtide.reconcilers.framework.api.conditions import Time
from ebbtide.reconcilers.framework.api.models import LabelKey, Model, OutputModel
from ebbtide.reconcilers.framework.formats.times import parse_long_duration
from ebbtide.reconcilers.schedules.api.overrides import Instant
from ebbtide.reconcilers.schedules.api.sleepstatus import (
    Cause,
    Inactivity,
    NamespaceStatus,
    NextChange,
    PolicyReference,
    State,
)

LONGEST_OVERRIDE = timedelta(days=31)
LONGEST_WAIT = 3600


def _check_length(text: str) -> str:
    parse_long_duration(text)
    return text


class Parameters(Model):
    """These are the parameters of a query string."""


class OverviewQuery(Parameters):
    search: str = Field("", max_length=100)
    """List only the namespaces that have each of these words in their name, team or policy."""
    state: State | None = None
    """List only the namespaces in this state."""
    team: str = Field("", max_length=63)
    """List only the namespaces of this team."""
    after: str = Field("", max_length=63)
    """List only the namespaces whose names sort after this one. Give an earlier reply's `next`."""


class SavingsQuery(Parameters):
    month: str = Field("", max_length=64)
    """Report on this month in UTC, such as `2027-01`. By default it is the present one."""
    by: LabelKey | None = None
    """Add up the namespaces by this label. By default each namespace has a row."""


class WaitQuery(Parameters):
    wait: int = Field(0, ge=0, le=LONGEST_WAIT)
    """Wait up to this many seconds until the namespace is awake, or asleep, as requested."""


class Reason(Model):
    reason: str = Field("", max_length=500)
    """This tells your colleagues why."""


class WakeRequest(Reason):
    exactly_one = (("length", "until"),)

    length: Annotated[str, AfterValidator(_check_length)] | None = Field(None, alias="for")
    """The namespace stays awake for this long, such as `90m`, `2h` or `3d`."""
    until: Instant | None = None
    """The namespace stays awake until this time, such as `2027-01-14T22:00:00+01:00`."""


class Identity(OutputModel):
    name: str
    """Access is reviewed for the user of this name."""
    groups: list[str]
    """The user is in these groups. The list is empty if the portal uses a kubeconfig."""


class Summary(OutputModel):
    name: str
    """This is the namespace's name."""
    team: str = ""
    """This is the value of the label that the portal shows as a namespace's team."""
    state: State | None = None
    """The namespace is in this state. It is `Waking` until everything in it has been Ready."""
    policy: PolicyReference | None = None
    """This schedule governs the namespace."""
    cause: Cause | None = None
    """This says why the namespace is in its state."""
    inactive_reason: Inactivity | None = None
    """This says why the schedule changes nothing. It is null while the schedule is active."""
    next_change: NextChange | None = None
    """This is the next planned change. It is null if none is planned."""
    waiting_for: str = ""
    """This describes the first thing that has not reached the state that is due."""


class Overview(OutputModel):
    items: list[Summary]
    """These are up to 100 namespaces, sorted by name."""
    next: str | None
    """Give this as `after` to get the following namespaces. It is null after the last."""
    counts: dict[State, int] | None
    """This counts the namespaces in each state that match `search` and `team`. It is null for a
    user who has been given access to over 100 namespaces one by one."""
    teams: list[str]
    """These are the teams of the namespaces that were counted, or else of those that are listed."""


class OverrideInfo(OutputModel):
    name: str
    """The SleepOverride has this name."""
    state: Literal["Up", "Down"]
    """The override keeps the namespace in this state."""
    start: Time | None = Field(alias="from")
    """The override begins at this time. It is null if it began when it was created."""
    until: Time
    """The override ends at this time."""
    user: str
    """The override says that this user made it."""
    reason: str
    """The override gives this reason."""
    progress: Literal["Pending", "InProgress", "Done", "NoEffect"]
    """This says whether the override has yet to begin, whether the namespace is on its way to the
    requested state or has reached it, or whether the override has no effect."""
    message: str
    """This explains the progress to people. It is empty until the operator has answered."""


class Dependency(OutputModel):
    name: str
    """The namespace of this name is Ready before this one's workloads start."""
    state: State | None
    """That namespace is in this state. It is null if you may not see it, or if it never sleeps."""


class Detail(OutputModel):
    name: str
    """This is the namespace's name."""
    team: str
    """This is the value of the label that the portal shows as a namespace's team."""
    status: NamespaceStatus
    """This is the status of the namespace's SleepStatus."""
    dependencies: list[Dependency]
    """The namespace depends on these namespaces."""
    overrides: list[OverrideInfo] | None
    """These are up to 50 overrides that have not ended. It is null if you may not list them."""
    may_create_overrides: bool
    """This says whether you may wake the namespace and put it to sleep."""
    may_delete_overrides: bool
    """This says whether you may cancel its overrides."""


class Error(OutputModel):
    status: int
    """This repeats the reply's HTTP status."""
    title: str
    """This sums up the error."""
    detail: str
    """This says what went wrong, and what to do about it."""
