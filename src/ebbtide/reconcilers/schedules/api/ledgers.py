"""This module defines the kind SleepLedger, whose fields are a stored format."""

from pydantic import Field

from ebbtide.reconcilers.framework.api.conditions import Time
from ebbtide.reconcilers.framework.api.models import Column, CustomResource, StatusModel
from ebbtide.reconcilers.framework.api.status import StoredStatus
from ebbtide.watchers.resources import Resource

#: The kind is cluster-scoped, so that a ledger outlasts its namespace and no team can edit one.
LEDGERS = Resource("ebbtide.io", "v1alpha1", "sleepledgers", "SleepLedger", namespaced=False)
#: A ledger keeps the present month, and this many before it.
PAST_MONTHS = 13
MOST_LABELS = 32
MOST_TYPES = 50


class Sleeping(StatusModel):
    millicores: int = 0
    """The sleeping workloads would request this much CPU."""
    mebibytes: int = 0
    """The sleeping workloads would request this much memory."""
    machines: dict[str, int] = Field(default_factory=dict)
    """This counts the machines that have stopped. Each key is a unit and an instance type, such as
    `server/m6i.large`."""


class LedgerMonth(StatusModel):
    labels: dict[str, str] = Field(default_factory=dict)
    """The namespace had these labels when the month's entry was last written."""
    asleep_seconds: int = 0
    """Something in the namespace was asleep for this many seconds."""
    millicore_seconds: int = 0
    """This is the CPU that the sleeping workloads would have requested, times the seconds."""
    mebibyte_seconds: int = 0
    """This is the memory that the sleeping workloads would have requested, times the seconds."""
    machine_seconds: dict[str, int] = Field(default_factory=dict)
    """This adds up the seconds for which machines were stopped, by unit and instance type."""


class LedgerStatus(StoredStatus):
    since: Time | None = None
    """The ledger last changed at this time. The field `months` counts up to it."""
    sleeping: Sleeping | None = None
    """This is what has been asleep from that time on. It is absent if nothing is."""
    labels: dict[str, str] = Field(default_factory=dict)
    """These are up to 32 of the namespace's labels."""
    months: dict[str, LedgerMonth] = Field(default_factory=dict)
    """These are the totals of the present month and of the 13 before it. Each key is a month in
    UTC, such as `2027-01`."""


class SleepLedger(CustomResource):
    """A SleepLedger adds up, month by month, what has slept in the namespace of the same name.

    The operator writes it, and `ebbtide report` prices it. It outlasts its namespace.
    """

    resource = LEDGERS
    guide = "savings.md"
    is_report = True
    columns = (
        Column("Since", ".status.since"),
        Column("Millicores asleep", ".status.sleeping.millicores", "integer"),
        Column("MiB asleep", ".status.sleeping.mebibytes", "integer"),
        Column("Age", ".metadata.creationTimestamp", "date"),
    )

    status: LedgerStatus = Field(default_factory=LedgerStatus)
    """The status holds the totals, and what is asleep now."""
