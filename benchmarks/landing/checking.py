"""Reads a contestant's table back, and compares it with what was produced."""

from collections.abc import Mapping
from pathlib import Path

import duckdb
import psycopg
import pyarrow as pa
import pyarrow.csv
from pyiceberg.table import StaticTable

from benchmarks.landing.connect import metadata_file
from benchmarks.landing.contestants.job import NO_DOWNLOADS
from benchmarks.landing.processes import Failure

# Contestants choose different types for the same value, so each column is compared as this one.
COMPARED = {
    "customer": "VARCHAR",
    "email": "VARCHAR",
    "status": "VARCHAR",
    "amount": "DECIMAL(18, 6)",
    "currency": "VARCHAR",
    "quantity": "BIGINT",
    "weight": "DOUBLE",
    "gift": "BOOLEAN",
    "coupon": "VARCHAR",
    "placed_at": "TIMESTAMPTZ",
    "ship__city": "VARCHAR",
    "ship__zip": "VARCHAR",
}


def read(sink: str, destination: str, schema: str) -> pa.Table:
    readers = {"duckdb": _read_duckdb, "postgres": _read_postgres, "iceberg": _read_iceberg}
    return readers[sink](destination, schema)


def check(landed: pa.Table, produced: pa.Table, count: int, spelled: Mapping[str, str]) -> None:
    """There must be `count` different orders, each as produced. `spelled` has SQL for odd columns."""
    with duckdb.connect(config=NO_DOWNLOADS) as database:
        database.execute("SET TimeZone = 'UTC'")
        database.register("landed", landed)
        database.register("produced", produced)
        different = database.execute("SELECT count(DISTINCT order_id) FROM landed").fetchone()[0]
        if not len(landed) == different == count:
            raise Failure(f"It landed {len(landed):,} rows of {different:,} orders, and not {count:,}.")
        try:
            found = _checksums(database, "landed", spelled)
        except duckdb.Error as error:
            raise Failure(f"Its table cannot be compared: {error}") from None
        expected = _checksums(database, "produced SEMI JOIN landed USING (order_id)", {})
    if wrong := [name for name in COMPARED if found[name] != expected[name]]:
        raise Failure(f"These columns differ from what was produced: {', '.join(wrong)}.")


def _checksums(database: duckdb.DuckDBPyConnection, rows: str, spelled: Mapping[str, str]) -> dict[str, int]:
    values = [f"({spelled.get(name, name)})::{type_}" for name, type_ in COMPARED.items()]
    sums = ", ".join(f"sum(hash(hash(order_id::BIGINT, {value})))" for value in values)
    return dict(zip(COMPARED, database.execute(f"SELECT {sums} FROM {rows}").fetchone(), strict=True))


def _read_duckdb(path: str, schema: str) -> pa.Table:
    with duckdb.connect(path, read_only=True, config=NO_DOWNLOADS) as database:
        listed = "SELECT table_name FROM duckdb_tables() WHERE schema_name = ? AND table_name ~ ?"
        tables = [
            f'FROM "{schema}".{name}'
            for (name,) in database.execute(listed, [schema, "orders(__order.)?"]).fetchall()
        ]
        return database.sql(
            " UNION ALL BY NAME ".join(tables or [f'FROM "{schema}".orders'])
        ).to_arrow_table()


def _read_postgres(url: str, schema: str) -> pa.Table:
    statement = f'COPY (TABLE "{schema}".orders) TO STDOUT (FORMAT csv, HEADER)'
    with psycopg.connect(url) as connection, connection.cursor().copy(statement) as copy:
        text = b"".join(map(bytes, copy))
    nulls = pyarrow.csv.ConvertOptions(strings_can_be_null=True, quoted_strings_can_be_null=False)
    return pyarrow.csv.read_csv(pa.BufferReader(text), convert_options=nulls)


def _read_iceberg(warehouse: str, schema: str) -> pa.Table:
    """PyIceberg numbers its metadata files, and a Hadoop catalog leaves a hint."""
    numbered = Path(warehouse).glob(f"{schema}*/orders/metadata/[0-9]*.metadata.json")
    newest = max(numbered, default=None) or metadata_file(Path(warehouse))
    return StaticTable.from_metadata(str(newest)).scan().to_arrow()
