"""What the cases share: traffic, a measured and checked run of the gate, and a line of the report."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import pyarrow as pa

from benchmarks.landing import orders
from benchmarks.landing.processes import Cost, Failure, measure
from benchmarks.landing.results import TINY
from benchmarks.landing.stage import DRIFTGATE, PARTITIONS, Stage
from gate.config.load import load_config
from gate.services import Services

RUN = [DRIFTGATE, "run", "--until-idle"]
MEMORY_MB = 700
# More than a row group of DuckDB's, so that repeating them does not make them easier to compress.
_DIFFERENT_ORDERS = 125_000


@dataclass(frozen=True)
class Line:
    """`met` is None where there is no target."""

    what: str
    figure: str
    target: str = ""
    met: bool | None = None


@dataclass(frozen=True)
class Traffic:
    """A topic of `count` messages, of which `landing` must land and the rest be dead-lettered."""

    topic: str
    count: int
    landing: int | None


class Rig:
    def __init__(self, stage: Stage, scale: float, runs: int) -> None:
        self.stage = stage
        self.scale = scale
        self.runs = runs
        self._clean: dict[int, Traffic] = {}
        self._costs: dict[int, Cost] = {}

    def sized(self, count: int) -> int:
        return max(100, round(count * self.scale))

    @cached_property
    def orders(self) -> pa.Table:
        return orders.generate(max(TINY, self.sized(_DIFFERENT_ORDERS)))

    @cached_property
    def avro(self) -> list[bytes]:
        return orders.as_avro(self.orders)

    @cached_property
    def json(self) -> list[bytes]:
        return orders.as_json(self.orders)

    @cached_property
    def keys(self) -> list[str]:
        return self.orders["customer"].to_pylist()

    @cached_property
    def startup(self) -> Cost:
        return self.land(self.clean(TINY), runs=3)

    def fill(self, topic: str, values: Iterable[bytes], count: int) -> Traffic:
        """With the first `count` of the values, all of which must land."""
        self.stage.produce(topic, zip(cycle(self.keys), islice(values, count)))
        return Traffic(topic, count, count)

    def framed(self, topic: str, schema: dict[str, Any], bodies: Sequence[bytes]) -> Iterator[bytes]:
        """Registers the schema, and repeats its messages without end."""
        return map(self.stage.register(topic, schema).__add__, cycle(bodies))

    def traffic(
        self, schema: dict[str, Any], bodies: Sequence[bytes], count: int, partitions: int = PARTITIONS
    ) -> Traffic:
        topic = self.stage.topic(partitions)
        return self.fill(topic, self.framed(topic, schema, bodies), count)

    def clean(self, count: int) -> Traffic:
        """Avro orders."""
        if count not in self._clean:
            self._clean[count] = self.traffic(orders.avro_schema(), self.avro, count)
        return self._clean[count]

    def clean_cost(self, count: int) -> Cost:
        if count not in self._costs:
            self._costs[count] = self.land(self.clean(count))
        return self._costs[count]

    def land(self, *traffic: Traffic, runs: int = 0, **stream: Any) -> Cost:
        """The median of runs into a new DuckDB. `stream` has the settings that are not the default."""
        costs = []
        for _ in range(runs or self.runs):
            with self.stage.scratch() as folder:
                costs.append(self.land_in(folder, *traffic, **stream))
        return Cost(*(median(getattr(each, name) for each in costs) for name in ("wall", "cpu", "peak_mb")))

    def land_in(
        self, folder: Path, *traffic: Traffic, command: Sequence[object] = RUN, **stream: Any
    ) -> Cost:
        streams = {f"s{number}": {"topic": each.topic, **stream} for number, each in enumerate(traffic)}
        config = self.stage.configure_gate(folder, streams=streams)
        cost = measure(command, folder)
        with Services(load_config(config)) as services:
            for name, each in zip(streams, traffic, strict=True):
                require_all(services, name, each)
        return cost

    def micros(self, cost: Cost, units: int, kind: str = "cpu") -> float:
        """For each unit of work, without the start-up of a gate that has one stream of orders."""
        seconds = getattr(cost, kind) - getattr(self.startup, kind)
        if seconds <= 0:
            raise Failure("The run was too short to tell from start-up. Raise --scale.")
        return seconds / units * 1e6


def query(services: Services, sql: str) -> pa.Table:
    with services.sink.query(sql) as reader:
        return reader.read_all()


def consumed(services: Services, stream: str = "s0") -> int:
    return services.snapshot(services.stream(stream)).progress.consumed


def require_all(services: Services, stream: str, traffic: Traffic) -> None:
    """Each message is a row or a dead letter, and no row is there twice."""
    progress = services.snapshot(services.stream(stream)).progress
    counts = f"SELECT count(*) AS every, count(DISTINCT (_partition, _offset)) AS own FROM landing.{stream}"
    rows, different = query(services, counts).to_pylist()[0].values() if progress.landed else (0, 0)
    if (
        rows != different
        or rows + progress.dead_lettered != traffic.count
        or traffic.landing not in (rows, None)
    ):
        raise Failure(
            f"Of {traffic.count:,} messages, {different:,} landed in {rows:,} rows"
            f" and {progress.dead_lettered:,} were dead-lettered."
        )


def bounded(what: str, peaks: dict[int, Cost]) -> Line:
    """`peaks` is by the number of messages."""
    figure = ", ".join(f"{cost.peak_mb:,.0f} MB at {count:,}" for count, cost in peaks.items())
    met = max(cost.peak_mb for cost in peaks.values()) < MEMORY_MB
    return Line(f"Peak memory {what}", figure, f"under {MEMORY_MB} MB", met)
