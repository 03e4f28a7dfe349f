"""Times the whole watch, with its reads and writes in the ledger, beside the landing of the same batches.

Two streams land the same Avro messages in DuckDB by turns, one with the watch and one without. The watch's
cost is the difference in the CPU time of its step and of the ledger's writes. Avro is the cheapest format to
land, and Kafka's client is left out, so a worker's share is smaller than this one.
"""

import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from gate.ledger import entries
from gate.pipeline.value_checks import ValueChecks
from tests.support.project import Project, batch_of, record

MOST_SHARE = 0.1
# Columns, records in a batch, and batches.
CASES = (
    (20, 10, 400),
    (20, 500, 200),
    (20, 2000, 150),
    (20, 10_000, 60),
    (20, 125_000, 12),
    (100, 2000, 40),
    (300, 2000, 24),
    (1000, 2000, 16),
)
_WARM_UP = 4
_DISTINCT = 2000
_TIMED = ((ValueChecks, "check"), (entries, "stage"), (entries, "settle"))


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


def _seconds(count: int, size: int, batches: int) -> tuple[float, float]:
    """Return the CPU seconds of landing a batch, and the watch's part of them."""
    columns, random = _columns(count), np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        limits = {"new_columns_per_batch": 1000, "new_columns_per_day": 1000}
        streams = {name: {"checks": mode, "limits": limits} for name, mode in (("s", "notify"), ("t", "off"))}
        project = Project(Path(folder)).configure(streams=streams)
        version = project.register(record(**{name: type_ for name, (type_, _) in columns.items()}))
        rows = zip(*(values for _, values in columns.values()), strict=True)
        messages = [version(**dict(zip(columns, row, strict=True))) for row in rows]
        spent = Counter[tuple[str, str]]()
        with project.services() as services:
            pipelines = {name: services.pipeline(services.stream(name)) for name in streams}
            for number in range(_WARM_UP + batches):
                batch = batch_of(
                    [messages[each] for each in random.integers(_DISTINCT, size=size)], number * size
                )
                if number == _WARM_UP:
                    spent.clear()
                for name in sorted(streams, reverse=bool(number % 2)):
                    with ExitStack() as timers:
                        for owner, function in _TIMED:
                            timed = _timed(getattr(owner, function), spent, (name, "watch"), time.thread_time)
                            timers.enter_context(mock.patch.object(owner, function, timed))
                        _timed(pipelines[name].land, spent, (name, "all"), time.process_time)(batch)
    return spent["s", "all"] / batches, (spent["s", "watch"] - spent["t", "watch"]) / batches


def _timed(
    function: Callable[..., Any], spent: Any, key: object, clock: Callable[[], float]
) -> Callable[..., Any]:
    def timed(*arguments: Any) -> Any:
        start = clock()
        try:
            return function(*arguments)
        finally:
            spent[key] += clock() - start

    return timed


def cost() -> bool:
    print(
        "| Columns | Records in a batch | Landing, ms | The watch, ms | Share | µs a column |\n"
        + "|---" * 6
        + "|"
    )
    shares = []
    for count, size, batches in CASES:
        landing, watch = _seconds(count, size, batches)
        shares.append(watch / landing)
        spent = f"{landing * 1e3:.1f} | {watch * 1e3:.1f} | {shares[-1]:.1%} | {watch / count * 1e6:.0f}"
        print(f"| {count:,} | {size:,} | {spent} |", flush=True)
    return max(shares) < MOST_SHARE
