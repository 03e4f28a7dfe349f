"""A loader that owns its table and asks the gate before each write. Run: python loader.py [POSTGRES_URL]

Without a URL, the table is in an in-memory DuckDB. Against a running server, use
`gate.Client("http://localhost:8081")` in place of `gate.Gate.open(config)`.
"""

import sys
import tempfile
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

import gate

CONFIG = """
streams:
  orders:
    managed: false
    consumers:
      finance: {reads: [amount]}
"""


def load(asked: gate.Gate, warehouse: Any, dialect: str, batch: pa.Table) -> str:
    # With the table's present columns, the DDL is right even after a crash between asking and altering.
    present = gate.read_columns(
        lambda sql: warehouse.execute(sql).fetchall(), "landing.orders", dialect=dialect
    )
    answer = asked.admit("orders", batch.schema, dialect=dialect, columns=present)
    if not answer.allowed:
        return f"refused: {answer.summary}"
    if answer.mappings:
        return "refused: an approval asks for a mapping, and this loader does not apply any."
    names = {column.path: column.name for column in answer.columns}
    columns = ", ".join('"' + names[path].replace('"', '""') + '"' for path in batch.column_names)
    values = ", ".join(f"${n}" for n in range(1, batch.num_columns + 1))
    warehouse.execute("BEGIN")
    for statement in answer.ddl:
        warehouse.execute(statement)
    rows = [list(row.values()) for row in batch.to_pylist()]
    warehouse.executemany(f"INSERT INTO landing.orders ({columns}) VALUES ({values})", rows)
    warehouse.execute("COMMIT")
    return f"loaded: {answer.summary}"


def order(number: int, amount: float, unit: str, **more: object) -> pa.Table:
    table = pa.Table.from_pylist([{"id": number, "amount": amount, **more}])
    return table.cast(table.schema.set(1, table.schema.field("amount").with_metadata({"unit": unit})))


def connect(url: str | None) -> Any:
    if url is None:
        return duckdb.connect()
    import psycopg

    return psycopg.connect(url, autocommit=True, cursor_factory=psycopg.RawCursor)


def main(url: str | None = None) -> None:
    batches = [
        order(1, 19.99, "USD", tax=Decimal("1.60")),
        order(2, 5.0, "USD", tax=Decimal("0.4125"), coupon="SPRING"),
        order(3, 700.0, "USD cents", tax=Decimal("0.5775"), coupon="SPRING"),
    ]
    with tempfile.TemporaryDirectory() as folder, connect(url) as connection:
        config = Path(folder, "driftgate.yml")
        config.write_text(CONFIG)
        warehouse = connection.cursor()
        warehouse.execute("CREATE SCHEMA IF NOT EXISTS landing")
        with gate.Gate.open(config) as asked:
            for batch in batches:
                print(load(asked, warehouse, "postgres" if url else "duckdb", batch))
        print(
            "taxes:",
            *(tax for (tax,) in warehouse.execute("SELECT tax FROM landing.orders ORDER BY id").fetchall()),
        )
        print(
            "rows:", warehouse.execute("SELECT id, amount, coupon FROM landing.orders ORDER BY id").fetchall()
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
