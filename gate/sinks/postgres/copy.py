"""Inserts Arrow rows by binary COPY, and finds those that PostgreSQL refuses."""

from collections.abc import Sequence

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from pgpq import ArrowToPostgresBinaryEncoder

from gate.model.table import TableName
from gate.sinks import row_checks
from gate.sinks.base import RowsRefused
from gate.sinks.postgres.catalog import LiveColumn
from gate.sinks.postgres.connections import error_message
from gate.sinks.sql.quoting import qualified, quote
from registry.model.types import Json, String, Type
from registry.postgres import Connection

# Each COPY is kept short, so a long wait for its client shows that the worker is frozen.
_STATEMENT_BYTES = 8 << 20
_MESSAGE_BYTES = 128 << 10
_HEADER_BYTES = 19
# SQLSTATE classes: a bad value, a constraint, a row that is too big, a trigger's exception.
_BAD_ROW = ("22", "23", "54", "P0")
_IN_RANGE = row_checks.dates_within(
    days=(-2_440_588, 2_145_042_905), microseconds=(-210_866_803_200_000_000, 2**63 - 1)
)


def append(connection: Connection, table: TableName, rows: pa.Table, live: Sequence[LiveColumn]) -> None:
    """Insert the rows, or raise `RowsRefused`, after which the transaction must be rolled back."""
    columns = [each.column for each in live]
    # Without this, a deferred constraint would fail only at the commit, and name no row.
    connection.execute("SET CONSTRAINTS ALL IMMEDIATE; SAVEPOINT no_rows")
    refused = row_checks.invalid_rows(rows, columns, _IN_RANGE)
    if not refused and copy_rows(connection, table, rows, live) is None:
        return

    def attempt(some: pa.Table) -> str | None:
        connection.execute("ROLLBACK TO no_rows")
        return copy_rows(connection, table, some, live)

    with_nul = row_checks.invalid_rows(rows, columns, _has_nul)
    raise RowsRefused(row_checks.bisect(rows, attempt, with_nul | refused))


def copy_rows(
    connection: Connection, table: TableName, rows: pa.Table, live: Sequence[LiveColumn]
) -> str | None:
    """Send the rows. Return the server's error message if it refused one."""
    names = ", ".join(quote("postgres", name) for name in rows.column_names)
    statement = f"COPY {qualified('postgres', table)} ({names}) FROM STDIN (FORMAT binary)"
    by_name = {each.column.name: each for each in live}
    wire = pa.table({name: _for_copy(rows[name], by_name[name]) for name in rows.column_names})
    row_bytes = wire.nbytes // wire.num_rows + 4 * wire.num_columns
    step = max(1, _STATEMENT_BYTES // row_bytes)
    try:
        for start in range(0, wire.num_rows, step):
            encoder = ArrowToPostgresBinaryEncoder(wire.schema)
            with connection.cursor().copy(statement) as copy:
                copy.write(encoder.write_header())
                for batch in wire.slice(start, step).to_batches(max(1, _MESSAGE_BYTES // row_bytes)):
                    copy.write(encoder.write_batch(batch))
                copy.write(encoder.finish())
    except psycopg.Error as error:
        if not (error.sqlstate or "").startswith(_BAD_ROW):
            raise
        return error_message(error)
    return None


def _for_copy(values: pa.ChunkedArray, column: LiveColumn) -> pa.ChunkedArray:
    """Convert values to the column's exact type, because binary COPY converts nothing."""
    if column.sql_type == "jsonb":
        return pc.binary_join_element_wise("\x01", values, "")  # the format's version
    if column.sql_type.startswith("smallint"):
        return values.cast(pa.list_(pa.int16()) if column.item_oid else pa.int16())
    if column.item_oid and column.sql_type.startswith(("timestamp", "character varying")):
        return _encoded_arrays(values, column.item_oid)
    return values


def _encoded_arrays(values: pa.ChunkedArray, item_oid: int) -> pa.ChunkedArray:
    """Encode arrays with the OID of their items, which pgpq gets wrong for timestamptz and varchar."""
    alone = pa.table({"values": values})
    encoder = ArrowToPostgresBinaryEncoder(alone.schema)
    data = b"".join([encoder.write_header(), *map(encoder.write_batch, alone.to_batches()), encoder.finish()])
    position = _HEADER_BYTES
    arrays: list[bytes | None] = []
    for _ in range(len(values)):
        # A row is a count of fields (2 bytes), a length (4), then dimensions (4), flags (4) and the type (4).
        start = position + 6
        length = int.from_bytes(data[position + 2 : start], signed=True)
        position = start + max(length, 0)
        array = data[start:position]
        arrays.append(array[:8] + item_oid.to_bytes(4) + array[12:] if array else None)
    return pa.chunked_array([pa.array(arrays, pa.binary())])


def _has_nul(values: pa.ChunkedArray, type_: Type) -> row_checks.Refusals:
    """Yield the values with a NUL. The server refuses them too, but each would cost a bisection."""
    problem = "has a NUL character, which PostgreSQL cannot store"
    if isinstance(type_, String):
        yield pc.match_substring(values, "\0"), problem
    elif isinstance(type_, Json):
        yield pc.match_substring_regex(values, r"[^\\](\\\\)*\\u0000"), problem
