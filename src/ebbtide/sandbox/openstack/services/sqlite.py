"""Lets services that were written for a database server share SQLite between threads."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import event
from sqlalchemy.engine import Engine


def allow_threads(program: str) -> None:
    for path in Path().glob(f"{program}*.db"):
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA journal_mode = WAL")
    event.listen(Engine, "connect", _be_patient)
    event.listen(Engine, "before_cursor_execute", _begin_at_first_write, retval=True)


def _be_patient(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA busy_timeout = 300000")
    connection.execute("PRAGMA synchronous = OFF")


def _begin_at_first_write(
    _: object, cursor: sqlite3.Cursor, text: str, parameters: object, context: Any, many: bool
) -> tuple[str, object]:
    """A transaction that has read cannot wait for the write lock: SQLite fails it at once."""
    if text == "BEGIN":
        return "SELECT 1", parameters
    if not cursor.connection.in_transaction and _needs_lock(text, context):
        cursor.execute("BEGIN IMMEDIATE")
    return text, parameters


def _needs_lock(text: str, context: Any) -> bool:
    if not text.lstrip().upper().startswith(("SELECT", "WITH", "PRAGMA")):
        return True
    # SQLite's dialect leaves FOR UPDATE out of the text.
    statement = getattr(getattr(context, "compiled", None), "statement", None)
    return getattr(statement, "_for_update_arg", None) is not None
