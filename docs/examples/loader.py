"""A loader that owns its DuckDB table and asks the gate before each write. Run: python loader.py

Against a running server, use `gate.Client("http://localhost:8081")` in place of `gate.Gate.open(config)`.
"""

import tempfile
from pathlib import Path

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


def load(asked: gate.Gate, warehouse: duckdb.DuckDBPyConnection, batch: pa.Table) -> str:
    # With the table's present columns, the DDL is right even after a crash between asking and altering.
    present = warehouse.execute(
        "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 'orders'"
    )
    answer = asked.admit("orders", batch.schema, dialect="duckdb", columns=dict(present.fetchall()))
    if not answer.allowed:
        return f"refused: {answer.summary}"
    if answer.mappings:
        return "refused: an approval asks for a mapping, and this loader does not apply any."
    warehouse.begin()
    for statement in answer.ddl:
        warehouse.execute(statement)
    names = {column.path: column.name for column in answer.columns}
    warehouse.register("batch", batch.rename_columns([names[path] for path in batch.column_names]))
    warehouse.execute("INSERT INTO landing.orders BY NAME FROM batch")
    warehouse.commit()
    return f"loaded: {answer.summary}"


def orders(unit: str, **columns: list[object]) -> pa.Table:
    table = pa.table(columns)
    amount = table.schema.field("amount").with_metadata({"unit": unit})
    return table.cast(table.schema.set(table.schema.get_field_index("amount"), amount))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as warehouse:
        config = Path(folder, "driftgate.yml")
        config.write_text(CONFIG)
        warehouse.execute("CREATE SCHEMA landing")
        with gate.Gate.open(config) as asked:
            print(load(asked, warehouse, orders("USD", id=[1], amount=[19.99])))
            print(load(asked, warehouse, orders("USD", id=[2], amount=[5.0], coupon=["SPRING"])))
            print(load(asked, warehouse, orders("USD cents", id=[3], amount=[700.0], coupon=["SPRING"])))
        print("rows:", warehouse.execute("FROM landing.orders ORDER BY id").fetchall())


if __name__ == "__main__":
    main()
