"""dlt, fed pages of rows, or pages of Arrow if the second argument is `arrow`."""

import io
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache
from typing import Any
from urllib.request import urlopen

import dlt
import duckdb
import fastavro
import orjson

from benchmarks.landing.contestants.job import NO_DOWNLOADS, Job
from benchmarks.landing.contestants.tables import to_table


def decoder(job: Job) -> Callable[[bytes], Any]:
    """dlt leaves decoding to its user. These are the quick ways, and validate nothing."""

    @cache
    def schema(prefix: bytes) -> Any:
        with urlopen(f"{job.registry}/schemas/ids/{int.from_bytes(prefix)}") as answer:
            return fastavro.parse_schema(json.loads(json.load(answer)["schema"]))

    return {
        "avro": lambda value: fastavro.schemaless_reader(io.BytesIO(value[5:]), schema(value[:5])),
        "json-schema": lambda value: orjson.loads(value[5:]),
        "json": orjson.loads,
    }[job.format]


def main(job: Job, as_arrow: bool) -> None:
    dlt.config["runtime.dlthub_telemetry"] = False
    dlt.config["data_writer.buffer_max_items"] = 50_000
    dlt.config["data_writer.disable_compression"] = True
    decode = decoder(job)
    with (
        duckdb.connect(job.destination, config=NO_DOWNLOADS) as database,
        closing(job.consumer()) as consumer,
    ):

        @dlt.resource(columns={"tags": {"data_type": "json"}})  # or each tag is a row of a second table
        def orders() -> Iterator[Any]:
            for page in job.pages(consumer):
                rows = [decode(each.value()) for each in page]
                yield to_table(rows, job.format) if as_arrow else rows

        pipeline = dlt.pipeline(
            "orders",
            pipelines_dir="pipelines",
            destination=dlt.destinations.duckdb(database),
            dataset_name="landing",
        )
        pipeline.run(orders, loader_file_format="parquet")
        consumer.commit(asynchronous=True)


if __name__ == "__main__":
    main(Job.given(), sys.argv[2:] == ["arrow"])
