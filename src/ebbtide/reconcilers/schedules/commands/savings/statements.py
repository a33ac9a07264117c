"""This module holds what `ebbtide report` and `ebbtide estimate` share."""

from collections.abc import Iterator
from decimal import Decimal

from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.terminal import say, table, warn
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.runtime import live
from ebbtide.reconcilers.schedules.api.prices import (
    PRICE_LISTS,
    PriceList,
    PriceListSpec,
    Prices,
)
from ebbtide.reconcilers.schedules.savings.statement import NO_LABEL, Row, Statement
from ebbtide.reconcilers.schedules.settings import DEFAULT_PRICES
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Forbidden
from ebbtide.watchers.formats.selectors import is_label_key
from ebbtide.watchers.resources import Key

_HEADINGS = "HOURS ASLEEP", "MACHINE HOURS", "STOPPED MACHINES", "CPU HOURS", "GIB HOURS"


def check_label(by: str | None) -> None:
    if by is not None and not is_label_key(by):
        raise Failure(f"--by: {by[:100]!r} is not a label key: write it like team.")


async def read_prices(client: Client, name: str | None) -> PriceListSpec | None:
    """Return the cluster's PriceList. Only one that the user has named must be there."""
    try:
        raw = await live.find(client, PRICE_LISTS, Key("", name or DEFAULT_PRICES))
    except Forbidden:
        if name:
            raise
        warn(f"you may not read the PriceList {DEFAULT_PRICES}, so nothing has a price.")
        return None
    if raw is None:
        if name:
            raise Failure(f"--price-list: there is no PriceList {name}.")
        warn(f"there is no PriceList {DEFAULT_PRICES}, so nothing has a price.")
        return None
    if (prices := Prices.from_json(PriceList, raw)).spec is None:
        raise Failure(f"{prices} is invalid: {prices.problem}.")
    return prices.spec


def print_statement(statement: Statement) -> None:
    headings = (statement.by or "namespace").upper(), *_HEADINGS, "RELEASED REQUESTS"
    rows = [_cells(row, statement.currency) for row in (*statement.rows, statement.total)]
    say(*table([headings, *rows]), "", *_notes(statement))


def warn_of_missing_label(statement: Statement) -> None:
    if statement.by and [row.name for row in statement.rows] == [NO_LABEL]:
        warn(f"no namespace in this month's savings has the label {statement.by}.")


def warn_of_unpriced(statement: Statement) -> None:
    if statement.currency and statement.unpriced:
        warn(f"the amounts leave out what has no price: {listing(statement.unpriced, limit=20)}.")


def _cells(row: Row, currency: str | None) -> list[str]:
    def money(amount: Decimal | None, hours: float) -> str:
        if amount is None:
            return "no price" if hours else "-"
        return f"{amount:,} {currency}"

    return [
        row.name,
        f"{row.asleep_hours:,.1f}",
        f"{row.machine_hours:,.1f}",
        money(row.stopped_machines, row.machine_hours),
        f"{row.cpu_hours:,.1f}",
        f"{row.memory_gib_hours:,.1f}",
        money(row.released_requests, row.cpu_hours or row.memory_gib_hours),
    ]


def _notes(statement: Statement) -> Iterator[str]:
    yield "Released requests save money only if the cluster shrinks, so the amounts are kept apart."
    if statement.currency and statement.unpriced:
        yield from ("", "These have no price, and are missing from the amounts:")
        yield from (f"  {each}: {each.hours:,.1f} hours" for each in statement.unpriced)
