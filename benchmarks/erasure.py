"""Measures an erasure beside a rebuild, and what `protect` and erasures in force add to landing's CPU.

Batches of orders go straight to the pipeline, so Kafka's share of the CPU is left out.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import pyarrow as pa

from benchmarks.landing import orders, report
from benchmarks.landing.processes import Failure, measure
from benchmarks.landing.results import commit, machine
from gate.actions.apply import apply_once
from tests.support.project import Project, batch_of
from tests.support.sinks import DuckDBLanding, IcebergLanding
from tests.support.statuses import status_of

_BATCH = 125_000
_LANDINGS = {"duckdb": DuckDBLanding, "iceberg": IcebergLanding}
_GATE = [sys.executable, "-m", "gate"]
_SETTINGS: dict[str, dict[str, Any]] = {
    "Nothing": {},
    "One field hashed": {"protect": {"email": "hash"}},
    "100,000 erasures in force": {},
}


def _messages(project: Project, values: pa.Table, format_: str) -> list[bytes]:
    if format_ == "json":
        return orders.as_json(values)
    prefix = project.register(orders.avro_schema()).prefix
    return [prefix + each for each in orders.as_avro(values)]


def _land(project: Project, messages: list[bytes], count: int) -> float:
    """Land `count` messages, going round the given ones. Return the median CPU seconds for each message."""
    with project.services() as services:
        apply_once(services, stream := services.stream("s"))
        pipeline, first, costs = services.pipeline(stream), services.snapshot(stream).progress.consumed, []
        for done in range(0, count, _BATCH):
            batch = batch_of(messages[done % len(messages) :][: min(_BATCH, count - done)], first + done)
            began = time.process_time()
            pipeline.land(batch)
            costs.append((time.process_time() - began) / len(batch.messages))
    return median(costs)


def _people(project: Project, emails: list[str]) -> str:
    return str(project.write("people.txt", "".join(f"email={each}\n" for each in emails)))


def landing(rounds: int) -> None:
    print(report.table(("Format", "With", "CPU µs a message", "More"), []))
    values = orders.generate(_BATCH)
    for format_ in ("avro", "json"):
        with tempfile.TemporaryDirectory() as folder:
            projects = {}
            for number, (name, settings) in enumerate(_SETTINGS.items()):
                (own := Path(folder, str(number))).mkdir()
                projects[name] = project = Project(own, protect_key="a benchmark's").configure(settings)
                messages = _messages(project, values, format_)
                _land(project, messages, 1000)
            gone = _people(project, [f"gone{each}@example.com" for each in range(100_000)])
            project.ask("erase", "s", "--from", gone, "--reason", "A benchmark")
            costs = [
                {name: _land(each, messages, 3 * _BATCH) for name, each in projects.items()}
                for _ in range(rounds)
            ]
        for name in _SETTINGS:
            cost, more = (
                median(each[name] for each in costs),
                median(each[name] / each["Nothing"] for each in costs),
            )
            print(f"| {format_} | {name} | {cost * 1e6:.2f} | {more - 1:.0%} |", flush=True)


def erasing(rows: int, sink: str) -> None:
    values = orders.generate(min(rows, 1_000_000))
    with tempfile.TemporaryDirectory() as temporary:
        project = Project(folder := Path(temporary), landing=_LANDINGS[sink](folder).setting)
        _land(project, _messages(project, values, "avro"), rows)
        emails = sorted(values["email"].unique().to_pylist())
        people = emails[:: max(1, len(emails) // 1000)][:1000]
        theirs = f"SELECT count(*) AS n FROM landing.s WHERE email IN ({json.dumps(people)[1:-1]})".replace(
            '"', "'"
        )
        expected = project.query(theirs)[0]["n"]
        commands = {"rebuild": [], "erase": ["--from", _people(project, people), "--reason", "A benchmark"]}
        for name, options in commands.items():
            usage = measure([*_GATE, name, "s", *options], folder)
            print(
                f"| {sink} | {rows:,} | {name} | {usage.wall:.1f} | {usage.cpu:.1f} | {usage.peak_mb:,.0f} |",
                flush=True,
            )
        status = status_of(project)
        if (status["erased"], status["landed"], project.query(theirs)[0]["n"]) != (
            expected,
            rows - expected,
            0,
        ):
            raise Failure(f"It should have erased {expected} rows, and has {status}.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.erasure", description=__doc__)
    parser.add_argument("part", choices=("erase", "landing"))
    parser.add_argument("--rows", type=int, default=10_000_000, help="to erase 1,000 people from")
    parser.add_argument("--sinks", nargs="+", choices=_LANDINGS, default=_LANDINGS)
    parser.add_argument("--rounds", type=int, default=5, help="of landing (default: %(default)s)")
    options = parser.parse_args()
    print(f"Machine: {machine()}. Commit: {commit()}.\n")
    if options.part == "landing":
        landing(options.rounds)
        return
    print(report.table(("Sink", "Rows", "Command", "Seconds", "CPU s", "Peak MB"), []))
    for sink in options.sinks:
        erasing(options.rows, sink)


if __name__ == "__main__":
    main()
