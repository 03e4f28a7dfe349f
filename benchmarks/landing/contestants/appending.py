"""The half of a consumer loop that writes to DuckDB."""

from collections.abc import Callable
from contextlib import closing

import duckdb
import pyarrow as pa
from confluent_kafka import Message

from benchmarks.landing.contestants.job import NO_DOWNLOADS, Job

# Two of DuckDB's row groups, which it writes straight to the file and not to its log first.
COMMIT_ROWS = 2 * 122_880


def land(job: Job, decode: Callable[[list[Message]], pa.Table]) -> None:
    """At least once: rows first, then offsets."""
    with (
        duckdb.connect(job.destination, config=NO_DOWNLOADS) as database,
        closing(job.consumer()) as consumer,
    ):
        database.execute("CREATE SCHEMA landing")
        tables, read, written = [], 0, 0
        for page in job.pages(consumer):
            tables.append(decode(page))
            read += len(page)
            if read - written >= COMMIT_ROWS or read == job.messages:
                database.register("batch", pa.concat_tables(tables))
                verb = "INSERT INTO landing.orders" if written else "CREATE TABLE landing.orders AS"
                database.execute(f"{verb} FROM batch")
                consumer.commit(asynchronous=True)
                tables, written = [], read
