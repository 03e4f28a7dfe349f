"""Measures what a batch of random updates costs a worker as its current table grows.

The first rows come through the gate. The rest are copies of them under new keys, written straight into the
current table. Each batch is one Kafka transaction, timed from its commit.
"""

import argparse
import random
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import duckdb
import pyarrow as pa

from benchmarks.landing import orders, report
from benchmarks.landing.changes import FIRST_ID, Change, Connector
from benchmarks.landing.contestants.job import NO_DOWNLOADS
from benchmarks.landing.contestants.tables import flat
from benchmarks.landing.processes import PATIENCE_SECONDS, Failure, Process, cpu_seconds, measure, peak_mb
from benchmarks.landing.results import commit, machine
from benchmarks.landing.stage import DRIFTGATE, Stage
from benchmarks.scaling.rig import consumed, query
from gate.config.load import load_config
from gate.services import Services
from tests.support.sinks import KINDS, DuckDBLanding, IcebergLanding, PostgresLanding

_TABLE = '"current".orders'
_HEADER = ("Sink", "Live rows", "Landed after s", "Current after s", "CPU s", "Peak MB")


@dataclass(frozen=True)
class BatchCost:
    """Seconds until the landing table had the batch, and the current one. `cpu` includes a server's."""

    landed: float
    current: float
    cpu: float


class Table(ExitStack):
    """A stream of orders on one sink, with `rows` live rows."""

    def __init__(self, stage: Stage, sink: str, values: pa.Table, batch: int) -> None:
        super().__init__()
        self._stage, self._values, self._batch = stage, values, batch
        self._folder = self.enter_context(stage.scratch())
        self._landing = self._open(sink, self._folder)
        self._connector, self._random = Connector(stage, as_avro=True), random.Random(orders.SEED)
        self._updated: set[int] = set()
        self.rows = self._sent = len(values)
        streams = {"orders": {"topic": self._connector.topic, "envelope": "debezium"}}
        self._settings = {"streams": streams, "landing": self._landing.setting}
        self._connector.send([Change("c", FIRST_ID + each) for each in range(self.rows)], values)
        config = stage.configure_gate(self._folder, **self._settings)
        measure([DRIFTGATE, "run", "--until-idle"], self._folder)
        self._services = self.enter_context(Services(load_config(config)))
        self._first = query(self._services, f"SELECT * FROM {_TABLE}")

    def grow(self, rows: int) -> None:
        shifts = range(self.rows, rows, len(self._values))
        landing, self.rows = self._landing, rows
        if isinstance(landing, IcebergLanding):
            table = landing.catalog.load_table("current.orders")
            with duckdb.connect(config=NO_DOWNLOADS) as database:
                database.register("first", self._first)
                for at in range(0, len(shifts), 10):
                    copies = database.sql(self._copies("first", shifts[at : at + 10])).to_arrow_table()
                    names = table.schema().as_arrow().names
                    table.append(copies.rename_columns(names).cast(table.schema().as_arrow()))
            return
        first = f"(SELECT * FROM {_TABLE} WHERE order_id < {FIRST_ID + len(self._values)})"
        landing.execute(f"INSERT INTO {_TABLE} {self._copies(first, shifts)}")
        if isinstance(landing, PostgresLanding):
            landing.execute(f"VACUUM ANALYZE {_TABLE}")
        landing.execute("CHECKPOINT")

    def measure(self, batches: int) -> tuple[list[BatchCost], float]:
        """With a new worker, whose first batch does not count. Also returns its peak memory."""
        self._stage.configure_gate(
            self._folder, **self._settings, batch={"records": self._batch, "seconds": 30}
        )
        with Process([DRIFTGATE, "run"], self._folder) as worker:
            costs = [self._update(worker) for _ in range(1 + batches)]
            peak = peak_mb(worker.pid)
        counts = f"SELECT count(*) AS live, count(*) FILTER (WHERE _op = 'u') AS updated FROM {_TABLE}"
        (found,) = query(self._services, counts).to_pylist()
        if (found["live"], found["updated"]) != (self.rows, len(self._updated)):
            raise Failure(f"It has {found}, and not {self.rows} live and {len(self._updated)} updated.")
        return costs[1:], peak

    def _update(self, worker: Process) -> BatchCost:
        keys = self._random.sample(range(FIRST_ID, FIRST_ID + self.rows), self._batch)
        values = self._values.slice(self._random.randrange(len(self._values) - self._batch + 1), self._batch)
        producer = self._connector.send(
            [Change("u", key) for key in keys], values, **{"transactional.id": self._connector.topic}
        )
        self._updated.update(keys)
        self._sent += self._batch
        snapshot, cpu, started = self._snapshot(), self._cpu(worker), time.perf_counter()
        producer.commit_transaction()
        _wait(worker, lambda: consumed(self._services, "orders") >= self._sent, 0.02)
        landed = time.perf_counter() - started
        _wait(worker, lambda: snapshot is None or self._snapshot() != snapshot, 0.25)
        return BatchCost(landed, time.perf_counter() - started, self._cpu(worker) - cpu)

    def _snapshot(self) -> int | None:
        """Only on Iceberg does the current table commit by itself."""
        if isinstance(self._landing, IcebergLanding):
            return self._landing.catalog.load_table("current.orders").metadata.current_snapshot_id
        return None

    def _cpu(self, worker: Process) -> float:
        server = self._stage.postgres_cpu() if isinstance(self._landing, PostgresLanding) else 0
        return cpu_seconds(worker.pid) + server

    def _copies(self, first: str, shifts: range) -> str:
        key = "replace(_key, order_id::text, (order_id + shift)::text)"
        as_bytes = f"convert_to({key}, 'UTF8')" if self._landing.kind == "postgres" else f"encode({key})"
        changed = {"order_id": "order_id + shift", "_key": key, "_op": "'c'", "_row_key": as_bytes}
        columns = ", ".join(changed.get(name, name) for name in self._first.column_names)
        series = f"generate_series({shifts.start}, {shifts.stop - 1}, {shifts.step})"
        return f"SELECT {columns} FROM {series} AS shifts (shift), {first} AS first"

    def _open(self, sink: str, folder: Path) -> DuckDBLanding | IcebergLanding | PostgresLanding:
        if sink == "postgres":
            return PostgresLanding(self.enter_context(self._stage.database()))
        return DuckDBLanding(folder) if sink == "duckdb" else IcebergLanding(folder)


def _wait(worker: Process, condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        worker.require_alive()
        if time.monotonic() > deadline:
            raise Failure(f"A batch took over {PATIENCE_SECONDS} seconds.")
        time.sleep(seconds)


def _spread(values: list[float]) -> str:
    return f"{median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.current", description=__doc__)
    parser.add_argument("--sinks", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--rows", type=int, default=1_000_000, help="then ten times as many")
    parser.add_argument("--batch", type=int, default=10_000, help="updates in each (default: %(default)s)")
    parser.add_argument("--batches", type=int, default=5, help="at each size (default: %(default)s)")
    options = parser.parse_args()
    if options.rows % 10 or not 0 < options.batch <= options.rows // 10:
        parser.error("--rows must be a multiple of 10, and at least ten times --batch.")
    values = flat(orders.generate(options.rows // 10))
    print(f"Batches of {options.batch:,} updates. Median (lowest to highest) of {options.batches}.")
    print(f"Machine: {machine()}. Commit: {commit()}.\n\n{report.table(_HEADER, [])}")
    with Stage() as stage:
        for sink in options.sinks:
            with Table(stage, sink, values, options.batch) as table:
                for rows in (options.rows, 10 * options.rows):
                    table.grow(rows)
                    costs, peak = table.measure(options.batches)
                    cells = (_spread([getattr(each, name) for each in costs]) for name in vars(costs[0]))
                    print(f"| {sink} | {rows:,} | {' | '.join(cells)} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
