"""This module lets services that were written for a database server run well on SQLite."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy import Connection, Engine, QueuePool, event
from sqlalchemy.pool import ConnectionPoolEntry

_create_engine = sqlalchemy.create_engine


def configure(program: str) -> None:
    """Prepare the program's databases, and the engines that it will create, for many threads."""
    for path in Path().glob(f"{program}*.db"):
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA journal_mode = WAL")
    sqlalchemy.create_engine = _create_pooled_engine


def _create_pooled_engine(url: object, **options: Any) -> Engine:
    """Create an engine that keeps its connections and its compiled statements.

    oslo.db has no option for this. It opens a connection for each transaction, and SQLite then
    parses the whole schema and every statement again.
    """
    options |= {
        "poolclass": QueuePool,
        "pool_size": 16,
        "max_overflow": -1,
        "pool_use_lifo": True,
        "pool_pre_ping": False,
        "pool_recycle": -1,
        "query_cache_size": 5000,
        "connect_args": {"timeout": 300, "check_same_thread": False, "cached_statements": 1000},
    }
    engine = _create_engine(url, **options)
    event.listen(engine, "connect", _skip_syncing)
    event.listen(engine, "begin", _postpone_begin)
    event.listen(engine, "before_cursor_execute", _begin_at_first_write)
    event.listen(engine, "before_cursor_execute", _remember_cursor)
    event.listen(engine, "checkin", _close_cursors)
    return engine


def _skip_syncing(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA synchronous = OFF")


def _postpone_begin(connection: Connection) -> None:
    """Keep oslo.db from sending BEGIN, by setting the flag that says that it has done so."""
    connection.info["in_transaction"] = True


def _begin_at_first_write(
    _: object, cursor: sqlite3.Cursor, text: str, parameters: object, context: Any, many: bool
) -> None:
    """Begin the transaction just before the first statement that needs the write lock.

    A transaction that has already read cannot wait for that lock: SQLite fails it at once.
    """
    if not cursor.connection.in_transaction and _needs_write_lock(text, context):
        cursor.execute("BEGIN IMMEDIATE")


def _needs_write_lock(text: str, context: Any) -> bool:
    if not text.lstrip()[:6].upper().startswith(("SELECT", "WITH", "PRAGMA")):
        return True
    # SQLite's dialect leaves FOR UPDATE out of the text.
    statement = getattr(getattr(context, "compiled", None), "statement", None)
    return getattr(statement, "_for_update_arg", None) is not None


def _remember_cursor(connection: Connection, cursor: sqlite3.Cursor, *_: object) -> None:
    connection.info.setdefault("cursors", []).append(cursor)


def _close_cursors(connection: sqlite3.Connection | None, entry: ConnectionPoolEntry) -> None:
    """Close the cursors of a connection that returns to the pool.

    A cursor with unread rows would make the next user see the database as it was back then.
    """
    cursors = entry.info.pop("cursors", ())
    if connection is not None:
        for cursor in cursors:
            cursor.close()
