"""Runs users' queries, and returns their results as Arrow."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import psycopg
import pyarrow as pa
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types.string import TextLoader

from gate.model.arrow import arrow_type
from gate.sinks.postgres.connections import error_message, is_outage
from gate.sinks.sql.types import read_type
from registry.errors import InputError
from registry.postgres import Connection

_PAGE_ROWS = 10_000
_WIDEST_DECIMAL = pa.decimal256(76, 38)


class _TimestampLoader(Loader):
    """Loads a timestamp as a count from 1970, since Python's own dates end with the year 9999."""

    unit = "us"

    def load(self, data: Buffer) -> int:
        text = bytes(data).decode()
        if text.endswith(" BC"):
            year, _, rest = text.removesuffix(" BC").partition("-")
            text = f"{1 - int(year):05}-{rest}"
        return int(np.array(text.removesuffix("+00"), f"datetime64[{self.unit}]").astype(np.int64))


class _DateLoader(_TimestampLoader):
    unit = "D"


_LOADERS: dict[str, type[Loader]] = {
    "date": _DateLoader,
    "timestamp": _TimestampLoader,
    "timestamptz": _TimestampLoader,
}


def load_as_counts(cursor: psycopg.Cursor[Any]) -> None:
    """Make a cursor give dates and timestamps as the counts that Arrow stores."""
    for name, loader in _LOADERS.items():
        cursor.adapters.register_loader(name, loader)


@contextmanager
def select(connection: Connection, sql: str) -> Iterator[pa.RecordBatchReader]:
    """Run a query through a cursor, which accepts only one SELECT. The transaction must be read-only."""
    if "\0" in sql:
        raise InputError("A query cannot hold a NUL character.")
    try:
        with connection.cursor("result") as cursor:
            load_as_counts(cursor)
            cursor.execute(sql)
            yield _reader(cursor, _arrow_types(connection, cursor))
    except psycopg.Error as error:
        if is_outage(error) and not isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
            raise
        advice = "It must be one statement that only reads, such as SELECT."
        raise InputError(f"The query failed: {error_message(error)}. {advice}") from None
    except (ValueError, OverflowError, pa.ArrowException) as error:
        raise InputError(f"The result has a value that cannot be read ({error}). Cast it to text.") from None


def _arrow_types(connection: Connection, cursor: psycopg.ServerCursor[Any]) -> list[pa.DataType | None]:
    """Return each result column's type: None for an unbounded `numeric`, and text for an unknown type."""
    result = cursor.pgresult
    assert result is not None
    oids = [result.ftype(index) for index in range(result.nfields)]
    names = connection.execute(
        "SELECT format_type(id, size) FROM unnest(%s::oid[], %s::int[]) WITH ORDINALITY AS t(id, size, n)"
        " ORDER BY n",
        [oids, [result.fmod(index) for index in range(result.nfields)]],
    )
    types = []
    for oid, (name,) in zip(oids, names, strict=True):
        type_ = read_type("postgres", name)
        if name.startswith("numeric") and type_ is None:
            types.append(pa.list_(_WIDEST_DECIMAL) if name.endswith("[]") else None)
        elif type_ is None or name.startswith("json"):
            cursor.adapters.register_loader(oid, TextLoader)
            types.append(pa.string())
        else:
            types.append(arrow_type(type_))
    return types


def _reader(cursor: psycopg.ServerCursor[Any], types: Sequence[pa.DataType | None]) -> pa.RecordBatchReader:
    names = [column.name for column in cursor.description or ()]
    first = cursor.fetchmany(_PAGE_ROWS)
    schema = pa.schema(
        (name, _decimal_for([row[index] for row in first]) if type_ is None else type_)
        for index, (name, type_) in enumerate(zip(names, types, strict=True))
    )
    pages = itertools.chain([first] if first else [], iter(lambda: cursor.fetchmany(_PAGE_ROWS), []))
    batches = (pa.record_batch(list(zip(*page, strict=True)), schema=schema) for page in pages)
    return pa.RecordBatchReader.from_batches(schema, batches)


def _decimal_for(values: Sequence[Any]) -> pa.DataType:
    """Choose the type of an unbounded `numeric`: from its values if all are in one page, or the widest."""
    is_all = len(values) < _PAGE_ROWS and any(value is not None for value in values)
    return pa.array(values).type if is_all else _WIDEST_DECIMAL
