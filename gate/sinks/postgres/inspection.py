"""The inspector of a PostgreSQL database, which uses only read-only transactions."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import psycopg

from gate.model.live_table import CatalogColumn, LiveTable
from gate.model.table import TableName
from gate.sinks.inspection import Inspector, ScratchTable, live_column
from gate.sinks.postgres import catalog
from gate.sinks.postgres.connections import SNAPSHOT, Server, Timeouts, error_message, is_outage
from gate.sinks.postgres.user_types import UserTypes
from gate.sinks.scratch_copy import copied_type
from gate.sinks.sql.quoting import literal, qualified, quote
from gate.sinks.sql.types import write_type
from registry.errors import InputError, UnavailableError
from registry.model.types import Binary, Date, Decimal, Field, Json, List, String, Timestamp, Type
from registry.postgres import Connection
from registry.timeouts import CALL_SECONDS

# The driver gives no SQLSTATE for a refused login. Trying one again could lock the account.
_REFUSED = re.compile(
    r'authentication failed|no password supplied|no pg_hba\.conf entry|(role|database) ".*" does not exist'
    r"|permission denied for database|not permitted to log in"
)
# A domain is spelled as its base type, and an enum as text.
_COLUMNS = """
SELECT w.at, a.attname, a.atttypid,
  CASE t.typtype WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod) WHEN 'e' THEN 'text'
    ELSE CASE WHEN t.typelem IN (SELECT enumtypid FROM pg_enum) THEN 'text[]'
      ELSE format_type(a.atttypid, a.atttypmod) END END,
  CASE WHEN c.relkind IN ('r', 'p', 'f') THEN NOT (a.attnotnull OR t.typnotnull) END,
  d.description, has_column_privilege(c.oid, a.attnum, 'SELECT')
FROM unnest(%s::text[], %s::text[]) WITH ORDINALITY w(schema, name, at)
JOIN pg_namespace n ON n.nspname = w.schema::name
JOIN pg_class c ON (c.relnamespace, c.relname) = (n.oid, w.name::name)
  AND c.relkind IN ('r', 'p', 'f', 'v', 'm')
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_description d ON (d.objoid, d.classoid, d.objsubid) = (c.oid, 'pg_class'::regclass, a.attnum)
ORDER BY w.at, a.attnum
"""
_LINE_BYTES = 2 * 2**20


class PostgresInspector(Inspector):
    engine = "postgres"

    def __init__(self, url: str, *, is_landing: bool, call_seconds: float = CALL_SECONDS) -> None:
        try:
            self._server = Server(url, Timeouts(), call_seconds)
        except InputError as error:
            raise InputError(str(error).replace("`landing`", "The database's URL")) from None
        self.location = f"postgresql://{self._server.address}"

    def read(self, tables: Collection[TableName]) -> dict[TableName, LiveTable]:
        wanted = list(tables)
        with self._reading() as connection:
            names = [[each.schema for each in wanted], [each.name for each in wanted]]
            rows = connection.execute(_COLUMNS, names).fetchall()
            value_in = cache(UserTypes(connection).value)
        columns: defaultdict[int, list[CatalogColumn]] = defaultdict(list)
        hidden: defaultdict[int, list[str]] = defaultdict(list)
        for at, name, oid, sql_type, nullable, comment, readable in rows:
            type_, enum = (value.type, value.enum) if (value := value_in(oid, sql_type)) else (None, None)
            columns[at].append(live_column(name, type_, sql_type, nullable, comment, enum))
            if not readable:
                hidden[at].append(name)
        return {
            wanted[at - 1]: LiveTable(self.engine, tuple(columns[at]), tuple(hidden[at])) for at in columns
        }

    def tables(self, schema: str) -> list[TableName]:
        with self._reading() as connection:
            return catalog.list_tables(connection, schema)

    def primary_key(self, table: TableName) -> list[str]:
        with self._reading() as connection:
            relation = catalog.find(connection, table)
            rows = connection.execute(
                "SELECT attname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid"
                " AND attnum = ANY(conkey) WHERE conrelid = %s AND contype = 'p'"
                " ORDER BY array_position(conkey, attnum)",
                [relation and relation.oid],
            )
            return [name for (name,) in rows]

    def copy(self, table: TableName, columns: Sequence[CatalogColumn], into: ScratchTable) -> None:
        """Copy the rows through a CSV file, which avoids making a Python object of each value."""
        select = f"SELECT 0, {', '.join(map(_exported, columns))} FROM {qualified('postgres', table)}"
        file, longest = into.folder / "rows.csv", 0
        with self._reading() as connection, file.open("wb") as out:
            # With `row_security` off, a policy that would hide rows fails the query instead.
            connection.execute("SET LOCAL bytea_output = hex; SET LOCAL row_security = off")
            connection.execute("SET LOCAL IntervalStyle = postgres")
            with connection.cursor().copy(f"COPY ({select}) TO STDOUT (FORMAT csv)") as rows:
                for row in rows:
                    longest = max(longest, out.write(row))
        texts = ", ".join(f"t{at}: 'VARCHAR'" for at in range(len(columns)))
        source = (
            f"read_csv({literal('duckdb', str(file))},"
            f" columns = {{zero: 'VARCHAR', {texts}}}, auto_detect = false, header = false, new_line = '\\n',"
            f" quote = '\"', escape = '\"', allow_quoted_nulls = false, parallel = false,"
            f" max_line_size = {longest + _LINE_BYTES}, buffer_size = {2 * (longest + _LINE_BYTES)})"
        )
        parsed, kept = [], []
        for at, type_ in enumerate(map(copied_type, columns)):
            value = _parsed(f"t{at}", type_)
            kept.append(f"c{at}")
            if isinstance(type_, Decimal | Timestamp | List | Json):  # DuckDB's hold fewer values.
                value = f"TRY({value})"
                kept.append(f"CASE WHEN c{at} IS NULL THEN t{at} END AS c{at}_text")
            parsed.append(f"{value} AS c{at}")
        into.create(", ".join(kept), f"(SELECT *, {', '.join(parsed)} FROM {source})")
        file.unlink()

    def close(self) -> None:
        self._server.close()

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        try:
            with self._server.transaction(SNAPSHOT) as connection:
                try:
                    yield connection
                except psycopg.Error as error:
                    if is_outage(error):
                        raise
                    raise InputError(f"{self.location} cannot be read: {error_message(error)}.") from None
        except UnavailableError as error:
            if refusal := _REFUSED.search(str(error)):
                raise InputError(
                    f"{self.location} refused the login: {refusal[0]}. Check the user, password and database."
                ) from None
            raise


def _exported(column: CatalogColumn) -> str:
    name = quote("postgres", column.name)
    match column.type, copied_type(column):
        case Decimal(), String():
            return f"trim_scale({name})"
        case List(Field(type=Decimal())), List():
            return _array(name, f"ARRAY(SELECT trim_scale(item)::text FROM unnest({name}) item)")
        case String(), _:
            return f"{name}::text"  # The cast drops the padding of char(n).
        case _, List():
            return _array(name, f"{name}::text[]")
        case List(), _:
            return _array(name, name)
        case _, Json():
            return f"to_json({name})"
        case _:
            return name


def _array(name: str, items: str) -> str:
    """Export an array as JSON. One with more dimensions, or other bounds, keeps PostgreSQL's spelling."""
    is_odd = f"array_ndims({name}) > 1 OR array_lower({name}, 1) <> 1"
    return f"CASE WHEN {is_odd} THEN {name}::text WHEN {name} IS NOT NULL THEN to_json({items})::text END"


def _parsed(text: str, type_: Type) -> str:
    match type_:
        case List(item):
            items = f"from_json({text}, '[\"VARCHAR\"]')"
            return f"list_transform({items}, lambda item: {_parsed('item', item.type)})"
        case Binary():
            return f"unhex(substr({text}, 3))"
        case Date() | Timestamp():
            moved = f"regexp_replace({text}, '^(\\S+)(.*) BC$', '\\1 (BC)\\2')"
            text = f"CASE WHEN ends_with({text}, ' BC') THEN {moved} ELSE {text} END"
    return f"CAST({text} AS {write_type('duckdb', type_)})"
