"""This module prints lines, tables and times. Other people's text cannot control the terminal."""

import re
import sys
from collections.abc import Sequence
from datetime import datetime, timedelta

from ebbtide.reconcilers.framework.formats.times import wall_clock, with_times_as

# This matches control characters, line separators, and the marks that reverse the direction of
# text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def escaped(text: str) -> str:
    """Return the text as one line, with each control character written as its escape."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(*lines: str) -> None:
    """Print each argument as exactly one line."""
    print(*map(escaped, lines), sep="\n", flush=True)


def warn(text: str) -> None:
    print(f"Warning: {escaped(text)}", file=sys.stderr)


def note(text: str) -> None:
    print(f"Note: {escaped(text)}", file=sys.stderr)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return one line for each row, with its columns lined up. No cell is cut or wrapped."""
    from rich.cells import cell_len, set_cell_size

    cells = [[escaped(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells]


def local_time(instant: datetime) -> str:
    """Return an instant in the user's time zone, which it names. A far date also has its year."""
    year = " %Y" if abs(instant - wall_clock()) > timedelta(days=90) else ""
    return f"{instant.astimezone():%a %d %b{year} %H:%M %Z}"


def with_local_times(message: str) -> str:
    """Return a message of the operator's, whose times are in UTC, with the user's times instead."""
    return with_times_as(local_time, message)
