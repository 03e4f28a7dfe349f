"""INSERT ... ON CONFLICT, for SQLite and PostgreSQL alike."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import sqlalchemy as sa


def upsert(
    connection: sa.Connection,
    table: sa.Table,
    rows: Sequence[Mapping[str, Any]],
    *,
    replace: tuple[str, ...] = (),
    add: tuple[str, ...] = (),
) -> None:
    """Insert rows. Where a primary key exists, update only the columns named in `replace` and `add`."""
    if rows:
        connection.execute(_statement(connection.dialect.name, table, replace, add), rows)


@cache
def _statement(dialect: str, table: sa.Table, replace: tuple[str, ...], add: tuple[str, ...]) -> Any:
    # The other dialect stays unloaded.
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    updates = {name: insert.excluded[name] for name in replace}
    updates |= {name: table.c[name] + insert.excluded[name] for name in add}
    if not updates:
        return insert.on_conflict_do_nothing()
    return insert.on_conflict_do_update(index_elements=table.primary_key, set_=updates)
