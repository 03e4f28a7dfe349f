"""Measures how long each page of the console takes, and exits with 1 if any load takes over 300 ms.

python -m benchmarks.console [--postgres]

The ledger has 300 streams, each with a worker's report, a day of traffic and 20 columns, and 10,000 events.
One stream has 1,000 columns and a hold. Kafka is librdkafka's mock broker, in this process. The server is
`driftgate serve`, and a page's first load is the first that it serves of that page.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import httpx
import sqlalchemy as sa
from confluent_kafka import Producer
from prometheus_client import CollectorRegistry, ProcessCollector

from gate.changelog.events import Event
from gate.ledger import tables
from gate.ledger.traffic import Span
from tests.support.console import FINANCE, Page, report_states
from tests.support.postgres import Postgres
from tests.support.project import Project, field, optional, record
from tests.support.registries import server_process

STREAMS, COLUMNS, EVENTS = 300, 1000, 10_000
LIMIT_MS, LOADS, STARTING_SECONDS = 300, 5, 2
NAMES = [f"s{number:03}" for number in range(STREAMS - 1)]
ADDRESSES = [
    *("", "?period=hour", "?find=s29", "streams/s000", "streams/wide", "streams/wide?find=fee+999"),
    *("holds", "holds?closed=1", "holds/1", "holds/1/records", "holds/1/preview?way.0=convert"),
    *("log", "log?stream=wide", "log?find=no+such+text", "log?find=fingerprint", "log?column=status"),
    *("log?stream=wide&column=fee_999", "log/1", "versions", "versions?subject=wide-value"),
    *("policies", "policies?stream=wide"),
]


def fill(project: Project) -> None:
    """Land two streams through the gate, and copy the narrow one's rows of the ledger for all others."""
    wide = {"consumers": FINANCE, "limits": {"columns": 2 * COLUMNS}}
    project.configure(streams={"wide": wide} | {name: {"consumers": FINANCE} for name in NAMES})
    fees = {f"fee_{n}": field("long", unit="USD", meaning=f"Fee {n}", doc="Net") for n in range(1, COLUMNS)}
    for unit, count in (("USD", 1), ("USD cents", 100)):
        version = project.register(record(amount=field("long", unit=unit), **fees), "wide-value")
        project.feed(*[version(dict.fromkeys(fees, 1) | {"amount": 100})] * count, stream="wide")
    for width in (16, 19):
        schema = record(amount="long", **{f"field_{n}": optional("string") for n in range(width)})
        project.feed(project.register(schema, "s000-value")(amount=1), stream="s000")
    with project.services() as services, services.ledger.writing() as connection:
        narrow = connection.execute(sa.select(tables.streams).where(tables.streams.c.name == "s000")).one()
        connection.execute(sa.insert(tables.streams), [narrow._asdict() | {"name": n} for n in NAMES[1:]])
        bodies = connection.scalars(sa.select(tables.events.c.body).order_by(tables.events.c.position)).all()
        connection.execute(sa.insert(tables.events), list(events(bodies[-1], EVENTS - len(bodies))))
        connection.execute(sa.delete(tables.series))
        connection.execute(sa.insert(tables.series), list(points()))
    report_states(project, **dict.fromkeys(["wide", *NAMES], "landing"))


def events(body: str, count: int) -> Iterator[dict[str, object]]:
    evolved = Event.model_validate_json(body)
    for number in range(count):
        stream = NAMES[number % len(NAMES)]
        text = evolved.model_copy(update={"stream": stream}).model_dump_json()
        yield {"stream": stream, "number": 10 + number, "body": text, "hash": "", "published": True}


def points() -> Iterator[dict[str, object]]:
    for span, count in ((Span.MINUTE, 120), (Span.HOUR, 48)):
        last = int(time.time()) // span * span
        for name in ("wide", *NAMES):
            for at in range(count):
                counts = {"landed": 100 + at, "dead_lettered": 0, "width": 20}
                yield {"stream": name, "span": int(span), "start": last - at * span} | counts


def cpu_seconds(pid: int) -> float:
    registry = CollectorRegistry()
    ProcessCollector(pid=lambda: pid, registry=registry)
    return registry.get_sample_value("process_cpu_seconds_total") or float("nan")


def main(on_postgres: bool) -> int:
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    broker = next(iter(host.list_topics(timeout=10).brokers.values()))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        project = Project(folder, kafka={"bootstrap.servers": f"{broker.host}:{broker.port}"})
        if on_postgres:
            project.configure(ledger=stack.enter_context(Postgres()).url())
        fill(project)
        process, url = stack.enter_context(server_process(project.config))
        client = stack.enter_context(httpx.Client(base_url=f"{url}/console/", timeout=60))
        time.sleep(STARTING_SECONDS)
        print(f"{'ms':>34} {'first':>7} {'median':>7} {'worst':>7} {'CPU':>7}")
        worst = 0.0
        for address in ADDRESSES:
            walls, cpu = [], cpu_seconds(process.pid)
            for _ in range(LOADS):
                began = time.perf_counter()
                response = client.get(address)
                walls.append(1000 * (time.perf_counter() - began))
            Page(response)
            mean_cpu = 1000 * (cpu_seconds(process.pid) - cpu) / LOADS
            figures = walls[0], statistics.median(walls), max(walls), mean_cpu
            print(f"{'/' + address:34}", *(f"{each:7.0f}" for each in figures))
            worst = max(worst, *walls)
    return int(worst > LIMIT_MS)


if __name__ == "__main__":
    sys.exit(main("--postgres" in sys.argv))
