"""Reads PostgreSQL's catalog, and reads and writes the heads that the gate keeps in the database."""

from collections.abc import Iterable
from typing import NamedTuple

from gate.model.columns import list_of
from gate.model.table import Head, TableColumn, TableName
from gate.sinks.base import TableState
from gate.sinks.sql.types import read_type
from registry.model.types import Json
from registry.postgres import Connection

HEADS = TableName("_driftgate", "heads")
CREATE_HEADS = (
    "CREATE TABLE IF NOT EXISTS _driftgate.heads (table_schema text, table_name text,"
    " number bigint NOT NULL, id text NOT NULL, PRIMARY KEY (table_schema, table_name))"
)
_HEAD_ROW = "_driftgate.heads WHERE table_schema = %s AND table_name = %s"

# The catalog's tables obey the transaction's snapshot, which `to_regclass` and its like do not.
_RELATIONS = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"


class Relation(NamedTuple):
    oid: int
    is_table: bool


class LiveColumn(NamedTuple):
    """A column with PostgreSQL's name for its type. `item_oid` is the type of an array's items."""

    column: TableColumn
    sql_type: str
    item_oid: int


def find(connection: Connection, name: TableName) -> Relation | None:
    row = connection.execute(
        f"SELECT c.oid, c.relkind FROM {_RELATIONS} WHERE n.nspname = %s AND c.relname = %s", _key(name)
    ).fetchone()
    return Relation(row[0], is_table=row[1] in ("r", "p")) if row else None


def read_state(connection: Connection, table: TableName) -> TableState:
    return TableState(read_head(connection, table), table_columns(live_columns(connection, table)))


def table_columns(live: list[LiveColumn] | None) -> tuple[TableColumn, ...] | None:
    return None if live is None else tuple(each.column for each in live)


def live_columns(connection: Connection, name: TableName) -> list[LiveColumn] | None:
    relation = find(connection, name)
    if relation is None:
        return None
    rows = connection.execute(
        "SELECT a.attname, format_type(a.atttypid, a.atttypmod), t.typelem,"
        " a.attgenerated = '' AND t.typtype = 'b',"
        " d.description, NOT a.attnotnull, a.atthasdef OR a.attidentity <> ''"
        " FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_description d"
        " ON (d.objoid, d.classoid, d.objsubid) = (a.attrelid, 'pg_class'::regclass, a.attnum)"
        " WHERE a.attrelid = %s AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum",
        [relation.oid],
    )
    found = []
    for column, sql_type, item_oid, writable, *rest in rows:
        type_ = read_type("postgres", sql_type) if writable else None
        type_ = None if type_ == list_of(Json()) else type_
        found.append(LiveColumn(TableColumn(column, type_, *rest), sql_type, item_oid))
    return found


def read_head(connection: Connection, table: TableName) -> Head:
    if find(connection, HEADS) is None:
        return Head()
    row = connection.execute(f"SELECT number, id FROM {_HEAD_ROW}", _key(table)).fetchone()
    return Head(*row) if row else Head()


def write_head(connection: Connection, table: TableName, head: Head) -> None:
    connection.execute(
        "INSERT INTO _driftgate.heads VALUES (%s, %s, %s, %s) ON CONFLICT (table_schema, table_name)"
        " DO UPDATE SET number = excluded.number, id = excluded.id",
        [*_key(table), head.number, head.id],
    )


def delete_head(connection: Connection, table: TableName) -> None:
    if find(connection, HEADS):
        connection.execute(f"DELETE FROM {_HEAD_ROW}", _key(table))


def list_tables(connection: Connection, schema: str) -> list[TableName]:
    rows = connection.execute(
        f"SELECT c.relname FROM {_RELATIONS} WHERE n.nspname = %s AND c.relkind IN ('r', 'p')"
        " AND NOT c.relispartition ORDER BY 1",
        [schema],
    )
    return [TableName(schema, name) for (name,) in rows]


def missing_schemas(connection: Connection, schemas: Iterable[str]) -> list[str]:
    wanted = sorted(set(schemas))
    rows = connection.execute("SELECT nspname FROM pg_namespace WHERE nspname = ANY(%s)", [wanted])
    present = {name for (name,) in rows}
    return [name for name in wanted if name not in present]


def _key(name: TableName) -> list[str]:
    return [name.schema, name.name]
