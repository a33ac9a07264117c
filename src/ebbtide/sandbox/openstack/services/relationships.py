"""This module makes SQLAlchemy load the same related objects with less work."""

from typing import Any

from sqlalchemy import Integer, String, Table
from sqlalchemy.orm import RelationshipProperty
from sqlalchemy.orm.strategies import _SelectInLoader

_load = _SelectInLoader._load_for_path


def load_cheaply() -> None:
    """Load related rows with SELECT IN in place of subqueries, and only if there are any."""
    # SQLAlchemy builds the subqueries anew for every query, even if it finds no rows.
    strategies = RelationshipProperty._all_strategies[RelationshipProperty]
    strategies[(("lazy", "subquery"),)] = _SelectInLoader
    _SelectInLoader._load_for_path = _load_unless_empty


def _load_unless_empty(
    loader: Any, context: Any, path: object, parents: Any, load_only: object, *more: object
) -> None:
    """Load one relationship of the parents, but ask SQLite directly first whether it is empty.

    Most are empty, because they belong to features that are not in use. The direct query costs far
    less than one that goes through the ORM.
    """
    if load_only or _may_have_children(loader, context.session, parents):
        _load(loader, context, path, parents, load_only, *more)
        return
    empty = () if loader.uselist else None
    for state, overwrite in parents:
        if overwrite or loader.key not in state.dict:
            state.get_impl(loader.key).set_committed_value(state, state.dict, empty)


def _may_have_children(loader: Any, session: Any, parents: Any) -> bool:
    column = _foreign_key(loader)
    # The ORM's query would first write the session's pending changes.
    if column is None or not session._is_clean():
        return True
    keys = [state.key[1][0] for state, _ in parents]
    marks = ", ".join("?" * len(keys))
    query = f'SELECT 1 FROM "{column.table.name}" WHERE "{column.name}" IN ({marks}) LIMIT 1'
    database = session.connection().connection.driver_connection
    return bool(database.execute(query, keys).fetchall())


def _foreign_key(loader: Any) -> Any:
    """Return the column by which children name their parent, or None if it is not that simple."""
    query = loader._query_info
    if query.load_only_child or query.load_with_join or not query.zero_idx:
        return None
    column = query.in_expr
    is_plain = isinstance(getattr(column, "table", None), Table) and type(column.type) in (
        String,
        Integer,
    )
    return column if is_plain else None
