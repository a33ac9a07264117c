"""This module prices one month of ledgers, for the commands and for the portal.

Released requests save money only if the cluster then shrinks, and its nodes may be among the
stopped machines. So the two amounts are never added up.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from decimal import ROUND_HALF_UP, Decimal, localcontext
from functools import cache
from typing import Annotated

from pydantic import Field, PlainSerializer, WithJsonSchema

from ebbtide.reconcilers.framework.api.models import OutputModel
from ebbtide.reconcilers.power.machines import split_machine
from ebbtide.reconcilers.schedules.api.ledgers import LedgerMonth
from ebbtide.reconcilers.schedules.api.prices import PriceListSpec
from ebbtide.reconcilers.schedules.savings.months import Month

#: The namespaces that lack the label are grouped under this name, which no label value can be.
NO_LABEL = "(none)"
#: Requests have these keys, in the form that machines have.
CPU, MEMORY = "cpu/", "memory_gib/"
MACHINES, REQUESTS = "machines", "requests"

Money = Annotated[
    Decimal,
    PlainSerializer(str, when_used="json"),
    WithJsonSchema({"type": "string", "examples": ["12.50"]}),
]


class Item(OutputModel):
    unit: str
    """This is `cpu` or `memory_gib` for requests, and a word such as `server` for machines."""
    type: str
    """This is the machines' instance type, class or flavor. It is empty if that is not known."""
    hours: float
    """This is the number of cores, GiB or machines, times the hours for which they slept."""
    price: Money | None
    """This is the price for one hour. It is null if the PriceList has none."""

    def __str__(self) -> str:
        if self.unit in ("cpu", "memory_gib"):
            return "CPU requests" if self.unit == "cpu" else "memory requests"
        return f"{self.unit.replace('_', ' ')} {self.type or 'of unknown type'}"


class Row(OutputModel):
    name: str
    """This is a namespace, or a value of the label by which the namespaces are grouped."""
    namespaces: int
    """The row adds up this many namespaces."""
    asleep_hours: float
    """This adds up the hours in which something was asleep in each of the namespaces."""
    machine_hours: float
    """This adds up the hours for which machines were stopped."""
    stopped_machines: Money | None
    """Those machines would have cost this much. It is null if none of them has a price."""
    cpu_hours: float
    """This adds up the hours of the CPU cores that sleeping workloads would have requested."""
    memory_gib_hours: float = Field(alias="memoryGiBHours")
    """This adds up the hours of the GiB of memory that they would have requested."""
    released_requests: Money | None
    """Those requests are worth this much. It is null if they have no price."""
    unpriced: list[str]
    """These things slept, but have no price, and so are missing from the amounts."""


class Statement(OutputModel):
    month: str
    """The statement is for this month in UTC, such as `2027-01`."""
    by: str | None
    """The rows are the values of this label. If it is null, they are namespaces."""
    currency: str | None
    """The amounts are in this currency. It is null if there is no PriceList."""
    rows: list[Row]
    """These are the rows, with the largest saving first."""
    total: Row
    """This adds up the rows."""
    items: list[Item]
    """This lists each thing that slept, with its price."""

    @property
    def unpriced(self) -> list[Item]:
        return [each for each in self.items if each.price is None]


class _Sum:
    """This adds up namespaces. Each is rounded to cents, so every grouping has the same total."""

    def __init__(self) -> None:
        self.namespaces = self.asleep_seconds = 0
        self.hours = defaultdict[str, Decimal](Decimal)
        #: These are the cents under MACHINES and under REQUESTS, if anything there has a price.
        self.money = Counter[str]()

    def add(self, month: LedgerMonth, hours: Mapping[str, Decimal], cents: Counter[str]) -> None:
        self.namespaces += 1
        self.asleep_seconds += month.asleep_seconds
        self.money.update(cents)
        for key, number in hours.items():
            self.hours[key] += number


def statement(
    month: Month,
    entries: Iterable[tuple[str, LedgerMonth]],
    prices: PriceListSpec | None,
    by: str | None = None,
) -> Statement:
    """Return the statement for each namespace's entry of one month."""

    @cache
    def price(key: str) -> Decimal | None:
        if prices is None:
            return None
        if key in (CPU, MEMORY):
            text = prices.cpu_hour if key == CPU else prices.memory_gib_hour
            return None if text is None else Decimal(text)
        return prices.price_of(split_machine(key)[1])

    def item(key: str, hours: Decimal) -> Item:
        unit, instance_type = split_machine(key)
        return Item(unit=unit, type=instance_type, hours=_rounded(hours), price=price(key))

    def row(name: str, own: _Sum) -> Row:
        machines, requests = (
            Decimal(own.money[each]).scaleb(-2) if each in own.money else None
            for each in (MACHINES, REQUESTS)
        )
        return Row(
            name=name,
            namespaces=own.namespaces,
            asleep_hours=round(own.asleep_seconds / 3600, 2),
            machine_hours=_rounded(sum(n for key, n in own.hours.items() if _is_machine(key))),
            stopped_machines=machines,
            cpu_hours=_rounded(own.hours.get(CPU, 0)),
            memory_gib_hours=_rounded(own.hours.get(MEMORY, 0)),
            released_requests=requests,
            unpriced=sorted(str(item(k, n)) for k, n in own.hours.items() if price(k) is None),
        )

    groups, total = defaultdict[str, _Sum](_Sum), _Sum()
    with localcontext(prec=50, rounding=ROUND_HALF_UP):
        for namespace, entry in entries:
            hours, amounts = _hours(entry), defaultdict[str, Decimal](Decimal)
            for key, number in hours.items():
                if (hourly := price(key)) is not None:
                    amounts[MACHINES if _is_machine(key) else REQUESTS] += hourly * number
            cents = Counter({k: int((100 * n).to_integral_value()) for k, n in amounts.items()})
            group = (entry.labels.get(by) or NO_LABEL) if by else namespace
            for each in groups[group], total:
                each.add(entry, hours, cents)
        ranked = sorted(
            groups.items(), key=lambda g: (-g[1].money.total(), -g[1].asleep_seconds, g[0])
        )
        return Statement(
            month=str(month),
            by=by,
            currency=prices.currency if prices else None,
            rows=[row(*each) for each in ranked],
            total=row("Total", total),
            items=[item(*each) for each in sorted(total.hours.items())],
        )


def _hours(month: LedgerMonth) -> dict[str, Decimal]:
    seconds = {key: Decimal(number) for key, number in month.machine_seconds.items()}
    seconds[CPU] = Decimal(month.millicore_seconds) / 1000
    seconds[MEMORY] = Decimal(month.mebibyte_seconds) / 1024
    return {key: number / 3600 for key, number in seconds.items() if number}


def _is_machine(key: str) -> bool:
    return key not in (CPU, MEMORY)


def _rounded(hours: Decimal | int) -> float:
    return round(float(hours), 2)
