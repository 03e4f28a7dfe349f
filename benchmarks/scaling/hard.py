"""Traffic that is corrupt, held, full of new keys or nested, and the cost of the value watch."""

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from benchmarks.landing import orders
from benchmarks.landing.processes import Cost, Failure, measure
from benchmarks.landing.stage import DRIFTGATE
from benchmarks.scaling.rig import Line, Rig, Traffic, bounded, query
from gate.config.load import load_config
from gate.services import Services
from tests.support.project import decimal, field, optional, record


def corrupt(rig: Rig) -> Iterator[Line]:
    count, topic = rig.sized(500_000), rig.stage.topic()
    spoiled = _spoiled(rig, topic, rig.framed(topic, orders.avro_schema(), rig.avro), count)
    yield _kept(rig, "Avro", count, rig.clean_cost(count), rig.land(spoiled))
    count = rig.sized(250_000)
    clean = rig.fill(rig.stage.topic(), cycle(rig.json), count)
    spoiled = _spoiled(rig, rig.stage.topic(), cycle(rig.json), count)
    yield _kept(rig, "plain JSON", count, rig.land(clean), rig.land(spoiled))


def _spoiled(rig: Rig, topic: str, values: Iterator[bytes], count: int) -> Traffic:
    """One in a hundred is cut short."""
    draws = random.Random(orders.SEED)
    bad = set(draws.sample(range(count), count // 100))
    cut = (value[: draws.randrange(6, len(value))] if at in bad else value for at, value in enumerate(values))
    return replace(rig.fill(topic, cut, count), landing=count - len(bad))


def _kept(rig: Rig, format: str, count: int, clean: Cost, spoiled: Cost) -> Line:
    before, after = (1e6 / rig.micros(each, count, "wall") for each in (clean, spoiled))
    figure = f"{after:,.0f} against {before:,.0f} clean: {after / before:.2f}"
    return Line(f"Messages a second, {format} with 1% corrupt", figure, "at least 1/3", after >= before / 3)


def hold(rig: Rig) -> Iterator[Line]:
    few, many = rig.sized(250_000), rig.sized(1_000_000)
    with rig.stage.scratch() as small, rig.stage.scratch() as folder:
        floods = {few: _flood(rig, small, few), many: _flood(rig, folder, many)}
        yield bounded("by held records", floods)
        yield Line("Records held a second, with start-up", f"{many / floods[many].wall:,.0f}")
        replay = measure([DRIFTGATE, "approve", 1, "--convert", "amount", "--reason", "a benchmark"], folder)
        with Services(load_config(folder / "driftgate.yml")) as services:
            found = query(services, "SELECT count(*) AS n, sum(amount) AS total FROM landing.s0").to_pylist()
    expected = [{"n": many, "total": sum(islice(cycle(rig.orders["amount"].to_pylist()), many))}]
    if found != expected:
        raise Failure(f"The replay landed {found}, and not {expected}.")
    replayed, live = many / replay.wall, many / rig.clean_cost(many).wall
    figure = f"{replayed:,.0f} against {live:,.0f} live: {replayed / live:.2f}"
    yield Line("Records replayed a second, with start-up", figure, "at least 1/2", replayed >= live / 2)
    yield bounded("of the replay", {many: replay})


def _flood(rig: Rig, folder: Path, count: int) -> Cost:
    """Dollars to two places and whole cents have the same bytes."""
    topic = rig.stage.topic()
    rig.stage.register(topic, orders.avro_schema())
    cents = rig.framed(topic, orders.avro_schema(amount=field(decimal(12, 0), unit="USD cents")), rig.avro)
    held = replace(rig.fill(topic, cents, count), landing=0)
    return rig.land_in(folder, held, contract={"subject": f"{topic}-value", "version": 1})


def keys(rig: Rig) -> Iterator[Line]:
    costs = {}
    for count in (rig.sized(25_000), rig.sized(250_000)):
        values = (b'%s,"tenant_%d":1}' % (body[:-1], at) for at, body in enumerate(cycle(rig.json)))
        costs[count] = rig.land(replace(rig.fill(rig.stage.topic(), values, count), landing=None))
    yield bounded("by messages that each have a new key", costs)
    yield Line(f"CPU µs a message, at {count:,}", f"{rig.micros(costs[count], count):.1f}")


def nested(rig: Rig) -> Iterator[Line]:
    """A recursive field, always null here, takes a schema off the batch path and changes nothing else."""
    line = record("Line", sku="string", units="int", discounts={"type": "array", "items": "double"})
    card, transfer = record("Card", last4="string"), record("Transfer", bank="string", days="int")
    fields = {"lines": {"type": "array", "items": line}, "payment": ["null", card, transfer, "long"]}
    draws = random.Random(orders.SEED)
    tails = orders.encode(record(**fields), (_nested_values(draws) for _ in rig.avro))
    bodies = [body + tail for body, tail in zip(rig.avro, tails, strict=True)]
    count = rig.sized(250_000)
    batched = rig.micros(rig.land(rig.traffic(orders.avro_schema(**fields), bodies, count)), count)
    count, recursive = rig.sized(100_000), orders.avro_schema(**fields, replaces=optional("Order"))
    single = rig.micros(rig.land(rig.traffic(recursive, [body + b"\0" for body in bodies], count)), count)
    figure = f"{batched:.1f} against {single:.1f} one at a time: {batched / single:.2f}"
    yield Line("CPU µs a message with nested lists and a union", figure, "under 1/2", batched < single / 2)


def _nested_values(draws: random.Random) -> dict[str, object]:
    lines = [
        {
            "sku": f"SKU-{draws.randrange(10_000)}",
            "units": draws.randint(1, 5),
            "discounts": draws.sample([0.05, 0.1, 0.25], draws.randrange(3)),
        }
        for _ in range(draws.randint(1, 5))
    ]
    card = ("Card", {"last4": f"{draws.randrange(10_000):04}"})
    payments = [None, card, ("Transfer", {"bank": "First", "days": 2}), draws.randrange(10**9)]
    return {"lines": lines, "payment": draws.choice(payments)}


def watch(rig: Rig) -> Iterator[Line]:
    """The difference is small, so the runs take turns."""
    traffic = rig.clean(rig.sized(500_000))
    pairs = [
        (rig.land(traffic, runs=1), rig.land(traffic, runs=1, checks="off")) for _ in range(max(3, rig.runs))
    ]
    on, off = (median(rig.micros(each, traffic.count) for each in side) for side in zip(*pairs, strict=True))
    yield Line("CPU µs a message", f"{on:.2f} with the value watch, {off:.2f} without: {on / off - 1:+.0%}")
