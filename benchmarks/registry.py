"""Measures a `driftgate serve` process: reads by id against an empty route, and registering as it fills up.

Exits 1 if reads by id reach less than 70% of the empty route's rate, or if registering in the full store
takes more than twice as long as with 100 versions. Half of the stored versions are in one subject.
"""

import argparse
import asyncio
import itertools
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import httpx

from registry.formats.base import find_format
from registry.store import Registry
from registry.store.identity import confluent_guid
from registry.store.records import Content, StoredSchema, Version
from tests.support.postgres import Postgres
from tests.support.registries import body, order, server_process, write_config

LEAST_READ_SHARE = 0.7
MOST_SLOWDOWN = 2.0
SMALL = 100
CONNECTIONS = 16
ROUNDS = 5
LONG_SUBJECT = "long"


def schema(label: str) -> dict[str, str]:
    return body(order(*(f"field_{number}" for number in range(13)), unit="USD", doc=label))


def fill(url: str, count: int) -> None:
    """Writes the rows that registering would, in one transaction."""
    with Registry.open(url) as registry, registry.writing() as tables:
        for index in range(count):
            text = find_format("AVRO").canonical(schema(f"stored {index}")["schema"], normalize=False)
            content = Content(schema_type="AVRO", text=text)
            stored = StoredSchema(index + 1, confluent_guid(content), content)
            turn = index // 2
            subject, number = (LONG_SUBJECT, turn) if index % 2 else (f"short-{turn // 10}", turn % 10)
            tables.add_schema(stored)
            tables.add_version(Version(subject, number + 1, stored, 0))


async def request_rate(url: httpx.URL, paths: Iterator[str], seconds: float) -> float:
    """Speaks HTTP by hand, since a client library would be slower than the server that it measures."""
    started = time.perf_counter()

    async def connection() -> int:
        reader, writer = await asyncio.open_connection(url.host, url.port)
        count = 0
        while time.perf_counter() < started + seconds:
            writer.write(f"GET {next(paths)} HTTP/1.1\r\nHost: {url.host}\r\n\r\n".encode())
            head = await reader.readuntil(b"\r\n\r\n")
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(head.decode())
            await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
            count += 1
        writer.close()
        return count

    counts = await asyncio.gather(*(connection() for _ in range(CONNECTIONS)))
    return sum(counts) / (time.perf_counter() - started)


def reads(url: str, ids: int, seconds: float) -> bool:
    def rate(paths: Iterator[str]) -> float:
        return asyncio.run(request_rate(httpx.URL(url), paths, seconds))

    by_id = itertools.cycle(f"/schemas/ids/{id}?subject=orders-value" for id in range(1, ids + 1))
    with httpx.Client(base_url=url) as client:
        started = time.perf_counter()
        for path in itertools.islice(by_id, ids):
            client.get(path).raise_for_status()
        milliseconds = (time.perf_counter() - started) / ids * 1000
    print(f"The first read of an id, from the database: {milliseconds:.1f} ms.")
    rounds = [(rate(itertools.repeat("/healthz")), rate(by_id)) for _ in range(ROUNDS)]
    empty, fetch = map(median, zip(*rounds, strict=True))
    print(f"Empty route: {empty:,.0f}/s. By id, over {ids:,} ids: {fetch:,.0f}/s ({fetch / empty:.0%}).")
    return fetch / empty >= LEAST_READ_SHARE


def registrations(urls: list[str], versions: int, count: int) -> bool:
    """The stores take turns, so that a busy moment slows both."""
    slowdowns = []
    with httpx.Client() as client:
        for name, subject in (("a new subject", "new-{}"), ("the long subject", LONG_SUBJECT)):
            times: dict[str, list[float]] = {url: [] for url in urls}
            for turn, url in itertools.product(range(count), urls):
                sent, started = schema(f"{name} {turn}"), time.perf_counter()
                client.post(f"{url}/subjects/{subject.format(turn)}/versions", json=sent).raise_for_status()
                times[url].append(time.perf_counter() - started)
            small, large = (median(times[url]) * 1000 for url in urls)
            slowdowns.append(large / small)
            print(
                f"Registering in {name}: {small:.1f} ms with {SMALL} versions, "
                f"{large:.1f} ms with {versions:,} ({large / small:.2f}x)."
            )
    return max(slowdowns) <= MOST_SLOWDOWN


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument("--versions", type=int, default=100_000, help="in the full store")
    parser.add_argument("--ids", type=int, default=1000, help="distinct ids that are read")
    parser.add_argument("--seconds", type=float, default=3, help="of each round of reads")
    parser.add_argument("--registrations", type=int, default=25, help="of each kind, in each store")
    options = parser.parse_args()
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(durable=True)) if options.store == "postgres" else None
        urls = []
        for count in (SMALL, options.versions):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            store = postgres.create_database() if postgres else f"sqlite:///{folder}/registry.db"
            fill(store, count)
            urls.append(
                stack.enter_context(server_process(write_config(folder, registry={"store": store})))[1]
            )
        fast_reads = reads(urls[1], min(options.ids, options.versions), options.seconds)
        fast_writes = registrations(urls, options.versions, options.registrations)
    return int(not (fast_reads and fast_writes))


if __name__ == "__main__":
    sys.exit(main())
