"""This module writes a statement as CSV, in which other people's text stays text."""

import csv
import io
import re

from ebbtide.reconcilers.schedules.savings.statement import Statement

#: A spreadsheet reads a cell that matches this as a formula, a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"[^a-z(]|\(\W*\d|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d",
    re.IGNORECASE,
)
#: A spreadsheet with another separator would begin a new cell after one of these.
_SEPARATORS = re.compile(r"[;\x00-\x1f\x7f-\x9f\u2028\u2029]")


def text_cell(text: str) -> str:
    text = _SEPARATORS.sub(" ", text)
    return f"'{text}" if _NOT_TEXT.match(text) else text


def to_csv(statement: Statement) -> str:
    """Return one line for each row. The total has no line, so each column can be summed."""
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(
        [
            *("month", text_cell(statement.by or "namespace"), "namespaces", "asleep_hours"),
            *("machine_hours", "stopped_machines", "cpu_hours", "memory_gib_hours"),
            *("released_requests", "currency", "unpriced"),
        ]
    )
    for row in statement.rows:
        writer.writerow(
            [
                *(statement.month, text_cell(row.name), row.namespaces, row.asleep_hours),
                *(row.machine_hours, row.stopped_machines, row.cpu_hours, row.memory_gib_hours),
                *(row.released_requests, statement.currency, text_cell(", ".join(row.unpriced))),
            ]
        )
    return output.getvalue()
