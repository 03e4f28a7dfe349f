"""Measures how long readers wait while the gate's ALTER is stuck behind a long transaction.

python -m benchmarks.postgres_readers [SECONDS]
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psycopg

from gate.model.table import AddColumn, TableColumn, ViewColumn
from gate.sinks.postgres.sink import PostgresSink
from registry.errors import UnavailableError
from registry.model.types import INT32
from tests.support.commits import FINANCE, ORDERS, commit, create, view
from tests.support.postgres import Postgres

VIEWS = [view(ViewColumn("n", INT32, INT32))]


def read_until(end: float, url: str, relation: object) -> list[float]:
    waits = []
    with psycopg.connect(url, autocommit=True) as connection:
        while (began := time.monotonic()) < end:
            connection.execute(f"SELECT count(*) FROM {relation}")
            waits.append(time.monotonic() - began)
            time.sleep(0.005)
    return sorted(waits)


def main(seconds: float) -> None:
    with Postgres() as server, closing(PostgresSink(server.url())) as sink:
        create(sink, {"n": INT32}, rows={"n": [1]}, views=VIEWS)
        with ThreadPoolExecutor() as pool, psycopg.connect(server.url()) as long_transaction:
            long_transaction.execute(f"SELECT * FROM {ORDERS}")
            end = time.monotonic() + seconds
            readers = {each: pool.submit(read_until, end, server.url(), each) for each in (ORDERS, FINANCE)}
            while time.monotonic() < end:
                with suppress(UnavailableError):
                    commit(sink, AddColumn(TableColumn("m", INT32)), views=VIEWS)
        for relation, reader in readers.items():
            waits = reader.result()
            median, longest = 1000 * waits[len(waits) // 2], 1000 * waits[-1]
            print(f"{relation}: {len(waits):,} reads, median {median:.1f} ms, longest {longest:.0f} ms")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 15)
