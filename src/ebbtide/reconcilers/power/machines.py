"""This module names machines, by which the ledger counts what has really stopped."""

from collections import Counter
from collections.abc import Iterable, Mapping

#: Each key is UNIT/TYPE, such as `server/m6i.large`, and each value is a number of machines.
Machines = Mapping[str, int]
NO_MACHINES: Machines = {}


def machine(unit: str, instance_type: str | None) -> str:
    """Return the key of a machine. One whose type is not known has nothing after the slash."""
    return f"{unit}/{(instance_type or '')[:100]}"


def count_machines(unit: str, instance_types: Iterable[str | None]) -> Machines:
    return Counter(machine(unit, each) for each in instance_types)


def split_machine(key: str) -> tuple[str, str]:
    """Return the unit and the type in a machine's key."""
    unit, _, instance_type = key.partition("/")
    return unit, instance_type
