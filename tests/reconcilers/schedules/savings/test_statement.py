"""Prices, statements and their CSV."""

import csv
import io
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.reconcilers.schedules.api.ledgers import LedgerMonth
from ebbtide.reconcilers.schedules.api.prices import PriceListSpec
from ebbtide.reconcilers.schedules.savings.months import Month
from ebbtide.reconcilers.schedules.savings.spreadsheet import text_cell, to_csv
from ebbtide.reconcilers.schedules.savings.statement import statement

MAY = Month(2099, 5)
MACHINES = {"m6i.large": "0.1", "m6i.*": "1", "db.*": "2", "db.r6g.*": "0.29", "free": "0"}


def prices(**fields):
    return PriceListSpec.model_validate({"currency": "EUR", "resourceHour": MACHINES} | fields)


@pytest.mark.parametrize(
    ("instance_type", "price"),
    [
        ("m6i.large", "0.1"),
        ("m6i.xlarge", "1"),
        ("db.r6g.large", "0.29"),
        ("db.t3.micro", "2"),
        ("free", "0"),
        ("m6i", None),
        ("M6I.large", None),
    ],
)
def test_an_exact_key_wins_and_then_the_longest_pattern(instance_type, price):
    assert prices().price_of(instance_type) == (price and Decimal(price))


def test_not_even_a_star_prices_a_machine_of_unknown_type():
    everything = prices(resourceHour={"*": "1"})
    assert (everything.price_of("a"), everything.price_of("")) == (1, None)


def test_machines_and_requests_stay_apart_and_what_has_no_price_is_listed():
    hours = {"database/db.r6g.large": 20, "server/free": 5, "server/c7g.large": 3, "task/": 4}
    month = LedgerMonth(
        labels={"team": "a"},
        asleep_seconds=36_000,
        millicore_seconds=1500 * 36_000,
        mebibyte_seconds=2048 * 36_000,
        machine_seconds={key: 3600 * n for key, n in hours.items()},
    )
    only_unpriced = LedgerMonth(asleep_seconds=1, machine_seconds={"server/c7g.large": 3600})
    found = statement(MAY, [("x", month), ("y", only_unpriced)], prices(cpuHour="0.035"), "team")

    one, other = found.rows
    assert (one.name, one.machine_hours, one.cpu_hours, one.memory_gib_hours) == ("a", 32, 15, 20)
    assert (one.stopped_machines, one.released_requests) == (Decimal("5.80"), Decimal("0.53"))
    assert (other.name, other.stopped_machines, other.released_requests) == ("(none)", None, None)
    assert {str(each): each.hours for each in found.unpriced} == {
        "memory requests": 20,
        "server c7g.large": 4,
        "task of unknown type": 4,
    }
    without = statement(MAY, [("x", month)], None)
    assert (without.currency, without.total.stopped_machines, len(without.unpriced)) == (
        None,
        None,
        6,
    )


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 2**62)), min_size=1, max_size=8))
def test_every_grouping_adds_up_to_the_same_total(namespaces):
    entries = [
        (f"n{number}", LedgerMonth(labels={"team": team}, millicore_seconds=seconds))
        for number, (team, seconds) in enumerate(namespaces)
    ]
    found = [statement(MAY, entries, prices(cpuHour="0.0351"), by) for by in (None, "team", "x")]
    sums = {sum(row.released_requests for row in each.rows) for each in found}
    assert sums == {each.total.released_requests for each in found}
    assert len(sums) == 1


@pytest.mark.parametrize(
    "text",
    ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "007", "1e5", "1-2", "TRUE", "mar-1", "sept2", "(1)"],
)
def test_a_cell_that_a_spreadsheet_would_interpret_is_marked_as_text(text):
    assert text_cell(text) == f"'{text}"


@pytest.mark.parametrize("text", ["payments", "marketing", "true-north", "(none)", "e2e", ""])
def test_an_ordinary_cell_stays_as_it_is(text):
    assert text_cell(text) == text


def test_a_flavors_name_cannot_begin_a_cell_with_any_separator():
    month = LedgerMonth(machine_seconds={'server/a;=1\t=2\n=3",=4': 1})
    text = to_csv(statement(MAY, [("x", month)], prices()))
    for separator in ",;\t":
        cells = [c for row in csv.reader(io.StringIO(text), delimiter=separator) for c in row]
        assert [cell for cell in cells if cell.startswith("=")] == []
