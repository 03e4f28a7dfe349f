"""Ten times the messages, columns, streams and schema versions."""

import random
from collections.abc import Iterator
from itertools import cycle

from benchmarks.landing import orders
from benchmarks.landing.processes import Cost
from benchmarks.scaling.rig import Line, Rig, bounded
from tests.support.project import optional, record

# What may be put down to noise.
_TOLERANCE = 1.25


def messages(rig: Rig) -> Iterator[Line]:
    costs = {count: rig.clean_cost(count) for count in (rig.sized(500_000), rig.sized(5_000_000))}
    yield _level("a message", "messages", {count: rig.micros(cost, count) for count, cost in costs.items()})
    yield bounded("by messages", costs)
    few, many = (cost.peak_mb for cost in costs.values())
    yield Line("Its growth", f"{many / few:.2f} times", f"at most {_TOLERANCE}", many / few <= _TOLERANCE)


def columns(rig: Rig) -> Iterator[Line]:
    count, draws, costs = rig.sized(50_000), random.Random(orders.SEED), {}
    makers = {
        "long": lambda: draws.randrange(10**6),
        "double": draws.random,
        "string": lambda: f"code {draws.randrange(5000)}",
        "boolean": lambda: draws.random() < 0.5,
    }
    for width in (100, 1000):
        types = dict(zip((f"c{number}" for number in range(width)), cycle(makers)))
        rows = ({name: makers[type_]() for name, type_ in types.items()} for _ in range(rig.sized(5000)))
        schema = record(**types)
        costs[width] = rig.land(rig.traffic(schema, list(orders.encode(schema, rows)), count))
    yield _level(
        "a value", "columns", {width: rig.micros(cost, width * count) for width, cost in costs.items()}
    )
    yield bounded("by columns", costs)


def streams(rig: Rig) -> Iterator[Line]:
    count = rig.sized(2000)
    topics = [rig.traffic(orders.avro_schema(), rig.avro, count, partitions=1) for _ in range(200)]
    costs = {number: rig.land(*topics[:number]) for number in (20, 200)}
    micros = {number: rig.micros(cost, number * count) for number, cost in costs.items()}
    yield _level(f"a message, with {count:,} in each stream and its table to make", "streams", micros)
    yield bounded("by streams", costs)


def versions(rig: Rig) -> Iterator[Line]:
    count = rig.sized(500_000)
    costs = {number: _interleaved(rig, number, count) for number in (5, 50)}
    yield _level("a message", "versions", {number: rig.micros(cost, count) for number, cost in costs.items()})
    yield bounded("by versions", costs)


def _interleaved(rig: Rig, versions: int, count: int) -> Cost:
    """However many versions there are, together they add 50 fields."""
    topic, frames = rig.stage.topic(), []
    for added in range(50 // versions, 51, 50 // versions):
        extras = {f"extra_{number}": optional("int") for number in range(added)}
        prefix = rig.stage.register(topic, orders.avro_schema(**extras))
        frames.append((prefix, b"".join(orders.encode(record(**extras), [dict.fromkeys(extras, added)]))))
    values = (prefix + body + tail for body, (prefix, tail) in zip(cycle(rig.avro), cycle(frames)))
    return rig.land(rig.fill(topic, values, count), limits={"new_columns_per_batch": 50})


def _level(unit: str, grown: str, micros: dict[int, float]) -> Line:
    (few, before), (many, after) = micros.items()
    figure = f"{before:.2f} at {few:,} {grown}, {after:.2f} at {many:,}: {after / before:.2f} times"
    return Line(f"CPU µs {unit}", figure, f"at most {_TOLERANCE}", after / before <= _TOLERANCE)
