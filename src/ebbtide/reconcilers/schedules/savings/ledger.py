"""This module keeps a ledger's totals.

A ledger stores what is asleep and since when. The time that has passed is added to the totals only
when that changes, so a night costs no write between its start and its end.
"""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from ebbtide.reconcilers.power.machines import Machines, machine, split_machine
from ebbtide.reconcilers.schedules.api.ledgers import (
    MOST_LABELS,
    MOST_TYPES,
    LedgerMonth,
    LedgerStatus,
    Sleeping,
)
from ebbtide.reconcilers.schedules.savings.months import Month, kept_months, seconds_by_month

#: A team may write any request into its workloads, and a month of it must fit into 64 bits.
LARGEST_AMOUNT = 10**12


class Reading(NamedTuple):
    """A Reading is what has been asleep in a namespace from one instant on."""

    time: datetime
    sleeping: Sleeping | None
    #: This is None if the namespace is gone, and the ledger then keeps the labels that it has.
    labels: Mapping[str, str] | None = None


def sleeping_of(millicores: int, millibytes: int, machines: Machines) -> Sleeping:
    return Sleeping(
        millicores=min(millicores, LARGEST_AMOUNT),
        mebibytes=min(round(millibytes / 1000 / 2**20), LARGEST_AMOUNT),
        machines=_within_limit({key: min(n, LARGEST_AMOUNT) for key, n in machines.items()}),
    )


def recorded(ledger: LedgerStatus, reading: Reading) -> LedgerStatus:
    """Return the ledger after a reading. It is the same ledger if nothing has changed."""
    labels = ledger.labels if reading.labels is None else _kept_labels(reading.labels)
    is_empty = ledger.since is None and reading.sleeping is None
    if is_empty or (reading.sleeping, labels) == (ledger.sleeping, ledger.labels):
        return ledger
    # The clock of a new leader may be behind. No second may count twice.
    time = max(reading.time, ledger.since or reading.time).replace(microsecond=0)
    months, present = totals(ledger, time), str(Month.of(time))
    if present in months:
        months[present] = months[present].model_copy(update={"labels": labels})
    return LedgerStatus(since=time, sleeping=reading.sleeping, labels=labels, months=months)


def totals(ledger: LedgerStatus, now: datetime) -> dict[str, LedgerMonth]:
    """Return the months that are still kept, with the time since the last change added."""
    oldest = kept_months(now)[0]
    months = {name: each for name, each in ledger.months.items() if name >= str(oldest)}
    if ledger.sleeping and ledger.since:
        for month, seconds in seconds_by_month(max(ledger.since, oldest.start), now):
            before = months.get(str(month), LedgerMonth())
            months[str(month)] = plus(before, ledger.sleeping, seconds, ledger.labels)
    return months


def plus(
    month: LedgerMonth, sleeping: Sleeping, seconds: int, labels: Mapping[str, str]
) -> LedgerMonth:
    """Return a month's totals after this much more sleep."""
    machines = Counter(month.machine_seconds)
    machines.update({key: number * seconds for key, number in sleeping.machines.items()})
    return LedgerMonth(
        labels=dict(labels),
        asleep_seconds=month.asleep_seconds + seconds,
        millicore_seconds=month.millicore_seconds + sleeping.millicores * seconds,
        mebibyte_seconds=month.mebibyte_seconds + sleeping.mebibytes * seconds,
        machine_seconds=_within_limit(machines),
    )


def _within_limit(machines: Machines) -> dict[str, int]:
    """Keep the first types apart, and count any further one as being of unknown type."""
    found, types = Counter[str](), 0
    for key, number in machines.items():
        unit, instance_type = split_machine(key)
        types += bool(instance_type)
        found[key if types <= MOST_TYPES else machine(unit, None)] += number
    return dict(+found)


def _kept_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """Return the labels to group by. People choose short keys, and tools add long ones."""
    keys = sorted(labels.keys() - {"kubernetes.io/metadata.name"}, key=lambda key: (len(key), key))
    return {key: labels[key] for key in keys[:MOST_LABELS]}
