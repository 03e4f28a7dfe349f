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
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np

from gate.ledger import entries
from gate.model.messages import Batch, message_table
from gate.pipeline.value_checks import ValueChecks
from gate.pipeline.value_pacing import STEADY_BATCHES, WINDOW_RECORDS
from registry import clock
from tests.support.project import Project, record

MOST_SHARE = 0.1
# Columns, records in a batch, and batches. A worker that is behind fills a batch to its default limits.
FULL = None
CASES = (
    (20, FULL, 8),
    (100, FULL, 4),
    (300, FULL, 4),
    (1000, FULL, 4),
    (20, 10_000, 20),
    (20, 2000, 60),
    (100, 2000, 20),
    (300, 2000, 10),
    (1000, 2000, 6),
    (20, 1000, 40),
    (20, 500, 60),
    (300, 500, 20),
    (20, 20, 100),
)
# A new stream's first windows cost more: its first batch is cut finely, and is searched for relations.
_WARM_UP, _WARM_UP_RECORDS = 6, 2000
_PARTITIONS = 4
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


def _seconds(count: int, size: int | None, batches: int) -> tuple[int, float, float]:
    """Return the records of a batch, the CPU seconds of landing it, and the watch's part of them."""
    columns, random = _columns(count), np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        limits = {"new_columns_per_batch": 1000, "new_columns_per_day": 1000}
        streams = {name: {"checks": mode, "limits": limits} for name, mode in (("s", "notify"), ("t", "off"))}
        project = Project(Path(folder)).configure(streams=streams)
        version = project.register(record(**{name: type_ for name, (type_, _) in columns.items()}))
        rows = zip(*(values for _, values in columns.values()), strict=True)
        messages = [version(**dict(zip(columns, row, strict=True))) for row in rows]
        spent = Counter[tuple[str, str]]()
        passed = Counter[str]()  # By default a worker commits once a second.
        paced = SimpleNamespace(time=time.time, monotonic=lambda: time.monotonic() + passed["seconds"])
        with project.services() as services, mock.patch.object(clock, "source", paced):
            pipelines = {name: services.pipeline(services.stream(name)) for name in streams}
            limit, start = services.config.batch, 0
            size = size or min(limit.records, int(limit.megabytes * 2**20 / np.mean([*map(len, messages)])))
            warm_up = _WARM_UP + STEADY_BATCHES * (size < WINDOW_RECORDS)
            for number in range(warm_up + batches):
                each_has = (min(size, _WARM_UP_RECORDS) if number < warm_up else size) // _PARTITIONS
                chosen = random.integers(_DISTINCT, size=each_has * _PARTITIONS)
                batch, start = _batch([messages[each] for each in chosen], start), start + each_has
                passed["seconds"] += limit.seconds
                if number == warm_up:
                    spent.clear()
                for name in sorted(streams, reverse=bool(number % 2)):
                    with ExitStack() as timers:
                        for owner, function in _TIMED:
                            timed = _timed(
                                getattr(owner, function), spent, (name, "watch"), time.process_time
                            )
                            timers.enter_context(mock.patch.object(owner, function, timed))
                        _timed(pipelines[name].land, spent, (name, "all"), time.process_time)(batch)
    return len(chosen), spent["s", "all"] / batches, (spent["s", "watch"] - spent["t", "watch"]) / batches


def _batch(values: list[bytes], start: int) -> Batch:
    """Deal the messages out to the partitions, which are all at the offset `start`."""
    offsets, partitions = np.divmod(np.arange(len(values)), _PARTITIONS)
    places = {"partition": partitions.tolist(), "offset": (start + offsets).tolist()}
    messages = message_table(len(values), value=values, timestamp=[0] * len(values), **places)
    ends = (dict.fromkeys(range(_PARTITIONS), each) for each in (start, start + len(values) // _PARTITIONS))
    return Batch(messages, *ends, "topic")


def _timed(
    function: Callable[..., Any], spent: Any, key: object, read: Callable[[], float]
) -> Callable[..., Any]:
    def timed(*arguments: Any) -> Any:
        start = read()
        try:
            return function(*arguments)
        finally:
            spent[key] += read() - start

    return timed


def cost() -> bool:
    print(
        "| Columns | Records in a batch | Landing, ms | The watch, ms | Share | µs a column |\n"
        + "|---" * 6
        + "|"
    )
    shares = []
    for count, size, batches in CASES:
        records, landing, watch = _seconds(count, size, batches)
        shares.append(watch / landing)
        spent = f"{landing * 1e3:.0f} | {watch * 1e3:.1f} | {watch / landing:.1%} | {watch / count * 1e6:.0f}"
        print(f"| {count:,} | {records:,}{' (full)' * (size is FULL)} | {spent} |", flush=True)
    return max(shares) < MOST_SHARE
