"""This module implements `ebbtide report`."""

import asyncio
import sys
from datetime import datetime
from pathlib import Path

from ebbtide.reconcilers.framework.commands.cluster import connect
from ebbtide.reconcilers.framework.commands.failure import Failure, missing_crd
from ebbtide.reconcilers.framework.commands.terminal import say
from ebbtide.reconcilers.framework.formats.times import wall_clock
from ebbtide.reconcilers.schedules.api.ledgers import LEDGERS, LedgerStatus
from ebbtide.reconcilers.schedules.commands.savings import statements
from ebbtide.reconcilers.schedules.savings.ledger import totals
from ebbtide.reconcilers.schedules.savings.months import Month, kept_month
from ebbtide.reconcilers.schedules.savings.spreadsheet import to_csv
from ebbtide.reconcilers.schedules.savings.statement import Statement, statement
from ebbtide.watchers.errors import NotServed


def report(
    kubeconfig: Path | None, month: str | None, by: str | None, prices: str | None, output: str
) -> None:
    now = wall_clock()
    statements.check_label(by)
    try:
        wanted = Month.of(now) if month is None else kept_month(month, now)
    except ValueError as error:
        raise Failure(f"--month: {error}.") from None
    found = asyncio.run(_read(kubeconfig, wanted, by, prices, now))
    statements.warn_of_missing_label(found)
    if output == "json":
        print(found.model_dump_json(by_alias=True, indent=2))
    elif output == "csv":
        sys.stdout.write(to_csv(found))
        statements.warn_of_unpriced(found)
    elif found.rows:
        say(f"Savings in {wanted}{' so far' if wanted == Month.of(now) else ''} (UTC)", "")
        statements.print_statement(found)
    else:
        say(f"No ledger records any sleep in {wanted}.")


async def _read(
    kubeconfig: Path | None, month: Month, by: str | None, prices: str | None, now: datetime
) -> Statement:
    async with connect(kubeconfig) as client:
        entries = []
        try:
            async for raw in client.items(LEDGERS):
                if entry := totals(LedgerStatus.read(raw), now).get(str(month)):
                    entries.append((raw["metadata"]["name"], entry))
        except NotServed:
            raise Failure(missing_crd(LEDGERS)) from None
        return statement(month, entries, await statements.read_prices(client, prices), by)
