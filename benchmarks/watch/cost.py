"""Times the whole watch, with its reads and writes in the ledger, inside a running worker.

Two workers land the same Avro topic in DuckDB at once, one with the watch and one without. The watch's cost
is the difference in the CPU time of its step and of the ledger's writes. Avro is the cheapest format to land.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.landing.orders import encode
from benchmarks.landing.processes import Process, wait_until
from benchmarks.landing.stage import Keyed, Stage, new_group, paced
from benchmarks.watch import timed
from gate.pipeline.value_pacing import STEADY_BATCHES
from tests.support.project import record

MOST_SHARE = 0.1
# Columns, and messages a second. By default a worker commits once a second.
FLOWS = ((5, 2000), (20, 20), (20, 100), (20, 500), (20, 2000), (20, 10_000), (100, 2000), (300, 500))
# Columns, and messages that wait. A worker that is behind fills each batch to its default limits.
BACKLOGS = ((20, 1_000_000), (100, 300_000), (300, 100_000), (1000, 60_000))

_SECONDS = 40
# A new stream's first windows cost more: its first batch is cut finely, and is searched for relations.
_WARM_UP_SECONDS, _WARM_UP_RATE = 6 + STEADY_BATCHES, 500
_DISTINCT = 2000
_LIMITS = {"new_columns_per_batch": 1000, "new_columns_per_day": 1000}
_HEADINGS = ("Columns", "Records in a batch", "The worker, ms", "The watch, ms", "Share", "Of the pipeline")

Totals = dict[str, float]


def _columns(count: int) -> dict[str, tuple[str, list[Any]]]:
    """Return each column's type and values. Every five are a quantity, a price, their total and two texts."""
    random, columns = np.random.default_rng(0), {}
    for group in range(count // 5):
        quantity, price = random.integers(1, 9, _DISTINCT), random.lognormal(3, 1, _DISTINCT).round(2)
        columns |= {
            f"quantity{group}": ("long", quantity.tolist()),
            f"price{group}": ("double", price.tolist()),
            f"total{group}": ("double", (quantity * price).round(2).tolist()),
            f"state{group}": ("string", random.choice(["new", "paid", "sent"], _DISTINCT).tolist()),
            f"name{group}": ("string", [f"c-{each}" for each in random.integers(1, 10**9, _DISTINCT)]),
        }
    return columns


def _messages(stage: Stage, topic: str, count: int) -> Iterator[Keyed]:
    """Register a schema of so many columns, and yield its messages at random, without end."""
    columns, random = _columns(count), np.random.default_rng(1)
    schema = record(**{name: type_ for name, (type_, _) in columns.items()})
    rows = zip(*(values for _, values in columns.values()), strict=True)
    bodies = encode(schema, (dict(zip(columns, row, strict=True)) for row in rows))
    values = [*map(stage.register(topic, schema).__add__, bodies)]
    while True:
        for key, chosen in random.integers(_DISTINCT, size=(_DISTINCT, 2)).tolist():
            yield str(key), values[chosen]


def _totals(folder: Path) -> list[Totals]:
    """Return a worker's totals after each batch. It may be writing a last line."""
    return [json.loads(line) for line in (folder / timed.FILE).read_text().split("\n")[:-1]]


def _per_batch(totals: Sequence[Totals], skipped: int) -> Totals:
    """Return the means after so many records, without the first and the last batch, which may be short."""
    first, last = next(each for each in totals if each["records"] > skipped), totals[-2]
    return {name: (last[name] - first[name]) / (last["batches"] - first["batches"]) for name in last}


def _measure(stage: Stage, columns: int, *, rate: int = 0, backlog: int = 0) -> Totals:
    """Return the records of a batch, and its CPU seconds in the worker, the pipeline and the watch."""
    topic, warm_up = stage.topic(), (rate or _WARM_UP_RATE) * _WARM_UP_SECONDS
    messages = _messages(stage, topic, columns)
    with ExitStack() as stack:
        folders, workers = [stack.enter_context(stage.scratch()) for _ in range(2)], []
        for folder, checks in zip(folders, ("notify", "off"), strict=True):
            (folder / timed.FILE).touch()
            stage.configure_gate(folder, streams={"s": {"topic": topic, "checks": checks, "limits": _LIMITS}})
            workers.append(
                stack.enter_context(Process([sys.executable, "-m", timed.__name__, "run"], folder))
            )

        def wait_for(records: int) -> None:
            wait_until(
                workers, lambda: all(any(each["records"] >= records for each in _totals(f)) for f in folders)
            )

        stage.produce(topic, islice(messages, 1))
        wait_for(1)
        if rate:
            stage.produce(topic, paced(islice(messages, warm_up + rate * _SECONDS), rate))
        else:  # The backlog is one transaction, so that it comes at once.
            stage.produce(topic, paced(islice(messages, warm_up), _WARM_UP_RATE))
            settings = {"transactional.id": new_group(), "transaction.timeout.ms": 600_000}
            stage.produce(topic, islice(messages, backlog), **settings).commit_transaction()
        wait_for(1 + warm_up + rate * _SECONDS + backlog)
        watched, unwatched = (_per_batch(_totals(each), 1 + warm_up) for each in folders)
    return watched | {"watch": watched["watch"] - unwatched["watch"]}


def cost() -> bool:
    print(f"| {' | '.join(_HEADINGS)} |\n" + "|---" * len(_HEADINGS) + "|")
    cases = [(columns, {"backlog": count}) for columns, count in BACKLOGS]
    cases += [(columns, {"rate": rate}) for columns, rate in FLOWS]
    shares = []
    with Stage() as stage:
        for columns, traffic in cases:
            batch = _measure(stage, columns, **traffic)
            shares.append(batch["watch"] / batch["worker"])
            cells = (
                f"{columns:,}",
                f"{batch['records']:,.0f}{' (full)' * ('backlog' in traffic)}",
                f"{batch['worker'] * 1e3:,.0f}",
                f"{batch['watch'] * 1e3:.1f}",
                f"{shares[-1]:.1%}",
                f"{batch['watch'] / batch['pipeline']:.1%}",
            )
            print(f"| {' | '.join(cells)} |", flush=True)
    return max(shares) < MOST_SHARE
