"""Opens an in-memory DuckDB that stays off the network, and runs users' queries on it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from gate.sinks.row_checks import dates_within
from registry.errors import InputError, UnavailableError

_BATCH_ROWS = 65_536
_TURNED_OFF = ("autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements")

# Beyond these, DuckDB reads a value as infinity or cannot print it.
IN_RANGE = dates_within(days=(-(2**31) + 2, 2**31 - 2), microseconds=(-9_223_372_022_400_000_000, 2**63 - 2))


def connect(**settings: str) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={**dict.fromkeys(_TURNED_OFF, False), **settings})
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


@contextmanager
def scratch_connection() -> Iterator[duckdb.DuckDBPyConnection]:
    """Open a connection for one query. It spills to a folder that is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="driftgate-") as path, connect(temp_directory=path) as connection:
        yield connection


@contextmanager
def select(connection: duckdb.DuckDBPyConnection, sql: str) -> Iterator[pa.RecordBatchReader]:
    try:
        statements = connection.extract_statements(sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise InputError("A query must be one statement that only reads, such as SELECT.")
        connection.execute("SET enable_external_access = false")
        yield connection.sql(statements[0]).to_arrow_reader(_BATCH_ROWS)
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise UnavailableError(f"The query could not be run: {error}") from error
    except (duckdb.Error, pa.ArrowException, OSError) as error:  # Arrow reports a late failure as its own.
        raise InputError(f"The query failed: {error}") from error
