"""Reads the rows of a stream's own table, for the commands that delete or carry over some of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from gate.config.streams import Stream
from gate.model.arrow import arrow_schema
from gate.model.current import Definition
from gate.model.table import TableColumn, TableName
from gate.services import Services
from gate.sinks.base import Sink
from gate.sinks.sql.quoting import qualified, quote

_PART_ROWS, _PART_BYTES = 125_000, 32 << 20


@contextmanager
def read_rows(
    sink: Sink, table: TableName, columns: Sequence[TableColumn], before: int | None = None
) -> Iterator[Iterator[pa.Table]]:
    """Read some columns as they are on entering, in parts. `before` is a Unix time in milliseconds."""
    names = ", ".join(quote("duckdb", each.name) for each in columns)
    with sink.query(f"SELECT {names} FROM {qualified('duckdb', table)}{_older(before)}") as reader:
        yield (part.cast(arrow_schema(columns)) for part in _parts(reader))


def count_rows(sink: Sink, table: TableName) -> int:
    with sink.query(f"SELECT count(*) FROM {qualified('duckdb', table)}") as result:
        return int(result.read_all()[0][0].as_py())


def purge(services: Services, stream: Stream) -> list[str]:
    """Remove what the warehouse keeps of a stream's deleted rows. Describe any that must stay."""
    current, sink, ledger = stream.rules.current, services.sink, services.ledger
    tables = [current.name, Definition(current.name).deletes] if current else []
    # Without the locks, a busy worker would overtake every attempt. It need not wait for a refill.
    with ledger.locked(f"current {stream.name}"):
        sink.refresh_current(stream.table)
        with ledger.locked(f"stream {stream.name}"):
            return sink.purge(stream.table, tables)


def _older(before: int | None) -> str:
    if before is None:
        return ""
    moment = pa.scalar(before, pa.timestamp("ms", "UTC")).as_py().isoformat()
    return f" WHERE _timestamp < TIMESTAMPTZ '{moment}'"


def _parts(reader: pa.RecordBatchReader) -> Iterator[pa.Table]:
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in reader:
        waiting.append(batch)
        if (rows := rows + len(batch)) >= _PART_ROWS or (size := size + batch.nbytes) >= _PART_BYTES:
            yield pa.Table.from_batches(waiting).combine_chunks()
            waiting, rows, size = [], 0, 0
    if rows:
        yield pa.Table.from_batches(waiting).combine_chunks()
