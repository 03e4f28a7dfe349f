"""What a read and a commit of 20 columns cost, one straight after another.

python -m benchmarks.sink_commits [--rows 250000] [--commits 8] [--postgres URL]

The PostgreSQL database must be a scratch one. Its server's CPU shows only in the wall time.
"""

import argparse
import tempfile
import time
import uuid
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.model.arrow import arrow_type
from gate.model.columns import list_of
from gate.model.shape import GATE_COLUMNS
from gate.model.table import CreateTable, Head, TableColumn, TableName
from gate.sinks.base import Commit, Sink
from gate.sinks.open import open_sink
from registry.model.types import FLOAT64, INT32, INT64, Boolean, Decimal, String, Timestamp

TABLE = TableName("benchmark", "orders")
# How many different values each has.
TEXTS = {
    "customer": 10**5,
    "email": 10**7,
    "status": 4,
    "currency": 3,
    "city": 500,
    "zip": 10**5,
    "sku": 10**4,
}
COLUMNS = (
    *(TableColumn(name, String()) for name in TEXTS),
    TableColumn("order_id", INT64),
    TableColumn("amount", Decimal(12, 2)),
    TableColumn("quantity", INT32),
    TableColumn("weight", FLOAT64),
    TableColumn("gift", Boolean()),
    TableColumn("placed_at", Timestamp(6, zoned=True)),
    TableColumn("tags", list_of(String())),
    *GATE_COLUMNS,
)


def batch(start: int, count: int) -> pa.Table:
    random = np.random.default_rng(start)

    def texts(prefix: str, kinds: int) -> pa.Array:
        return pc.binary_join_element_wise(
            prefix, pa.array(random.integers(0, kinds, count)).cast("str"), "-"
        )

    offsets = np.arange(start, start + count)
    values = {
        **{name: texts(name, kinds) for name, kinds in TEXTS.items()},
        **dict.fromkeys(("order_id", "_offset"), offsets),
        **dict.fromkeys(("placed_at", "_timestamp"), 1_767_225_600_000_000 + offsets * 1000),
        **dict.fromkeys(("_partition", "_schema_id", "_tombstone"), np.zeros(count, np.int32)),
        "amount": random.integers(0, 10**5, count, np.int32),
        "quantity": random.integers(1, 9, count),
        "weight": random.random(count),
        "gift": random.random(count) < 0.1,
        "tags": pa.ListArray.from_arrays(np.arange(count + 1, dtype=np.int32), texts("tag", 9)),
        "_key": texts("key", 10**9),
    }
    return pa.table({c.name: pa.array(values[c.name]).cast(arrow_type(c.type)) for c in COLUMNS if c.type})


def create(sink: Sink) -> None:
    sink.commit(Commit(TABLE, sink.read(TABLE), Head(1, uuid.uuid4().hex), [CreateTable(COLUMNS)]))


def append(sink: Sink, rows: pa.Table) -> None:
    state = sink.read(TABLE)
    sink.commit(Commit(TABLE, state, Head(state.head.number + 1, uuid.uuid4().hex), rows=rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=250_000)
    parser.add_argument("--commits", type=int, default=8)
    parser.add_argument("--postgres", metavar="URL")
    options = parser.parse_args()
    batches = [batch(number * options.rows, options.rows) for number in range(options.commits)]
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "duckdb": f"duckdb:///{folder}/warehouse.duckdb",
            "iceberg": {"iceberg": {"uri": f"sqlite:///{folder}/catalog.db", "warehouse": folder}},
            **({"postgres": options.postgres} if options.postgres else {}),
        }
        for kind, setting in settings.items():
            with closing(open_sink(setting)) as sink:
                create(sink)
                wall, cpu = time.perf_counter(), time.process_time()
                for rows in batches:
                    append(sink, rows)
                sink.close()  # DuckDB's last checkpoint counts.
                wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
                sink.drop(TABLE)
            micros = 1e6 / (options.commits * options.rows)
            print(
                f"{kind:8} {wall / options.commits * 1000:7.1f} ms a commit;"
                f" a row takes {wall * micros:.2f} µs, of which {cpu * micros:.2f} µs is this process's CPU"
            )


if __name__ == "__main__":
    main()
