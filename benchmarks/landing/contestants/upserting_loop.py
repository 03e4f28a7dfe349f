"""A plain loop over Connect's JSON that keeps the newest row of each key in DuckDB. It keeps no history."""

import base64
import json
from contextlib import closing
from datetime import datetime
from decimal import Decimal
from typing import Any

import duckdb
import pyarrow as pa

from benchmarks.landing.contestants.job import NO_DOWNLOADS, Job
from benchmarks.landing.contestants.tables import AS_AVRO, flat

COMMIT_MESSAGES = 50_000
SCHEMA = flat(AS_AVRO.empty_table()).schema


def typed(row: dict[str, Any]) -> dict[str, Any]:
    cents = int.from_bytes(base64.b64decode(row["amount"]), signed=True)
    return row | {"amount": Decimal(cents).scaleb(-2), "placed_at": datetime.fromisoformat(row["placed_at"])}


def upsert(database: duckdb.DuckDBPyConnection, newest: dict[int, dict[str, Any] | None]) -> None:
    database.register("changed", pa.table({"order_id": list(newest)}))
    database.register("batch", pa.Table.from_pylist([typed(row) for row in newest.values() if row], SCHEMA))
    database.execute(
        'BEGIN; CREATE TABLE IF NOT EXISTS "current".orders AS FROM batch LIMIT 0;'
        ' DELETE FROM "current".orders WHERE order_id IN (FROM changed);'
        ' INSERT INTO "current".orders FROM batch; COMMIT'
    )


def main(job: Job) -> None:
    with (
        duckdb.connect(job.destination, config=NO_DOWNLOADS) as database,
        closing(job.consumer()) as consumer,
    ):
        database.execute('CREATE SCHEMA "current"')
        newest, read, written = {}, 0, 0
        for page in job.pages(consumer):
            for message in page:
                if value := message.value():
                    event = json.loads(value)["payload"]
                    newest[(event["after"] or event["before"])["order_id"]] = event["after"]
            read += len(page)
            if newest and (read - written >= COMMIT_MESSAGES or read == job.messages):
                upsert(database, newest)
                consumer.commit(asynchronous=True)
                newest, written = {}, read


if __name__ == "__main__":
    main(Job.given())
