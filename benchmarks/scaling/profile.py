"""Where a worker's time goes: by step for each format, and under the stream's lock."""

import json
import sys
from collections.abc import Iterator
from itertools import cycle
from statistics import median

from benchmarks.landing import orders
from benchmarks.landing.processes import measure
from benchmarks.landing.results import TINY
from benchmarks.scaling import locked, timed
from benchmarks.scaling.rig import Line, Rig, Traffic, require_all
from gate.config.load import load_config
from gate.services import Services

_COMMAND = [sys.executable, "-m", timed.__name__, "run", "--until-idle"]
_REST = "The rest, with the Kafka client's own threads"
_FORMATS = ("Avro", "plain JSON", "JSON Schema")


def steps(rig: Rig) -> Iterator[Line]:
    count = rig.sized(1_000_000) + TINY
    runs = [[_seconds(rig, _traffic(rig, each, size)) for size in (TINY, count)] for each in _FORMATS]
    for step in runs[0][0]:
        micros = [(full[step] - tiny[step]) / (count - TINY) * 1e6 for tiny, full in runs]
        figure = ", ".join(f"{each:.2f} for {name}" for each, name in zip(micros, _FORMATS, strict=True))
        yield Line(f"{step}, CPU µs a message", figure)


def _traffic(rig: Rig, format: str, count: int) -> Traffic:
    if format == "Avro":
        return rig.clean(count)
    topic = rig.stage.topic()
    prefix = rig.stage.register(topic, orders.JSON_SCHEMA, "JSON") if format == "JSON Schema" else b""
    return rig.fill(topic, map(prefix.__add__, cycle(rig.json)), count)


def _seconds(rig: Rig, traffic: Traffic) -> dict[str, float]:
    runs = []
    for _ in range(rig.runs):
        with rig.stage.scratch() as folder:
            cost = rig.land_in(folder, traffic, command=_COMMAND)
            spent = json.loads((folder / timed.FILE).read_text())
        runs.append(spent | {_REST: cost.cpu - sum(spent.values()), "All": cost.cpu})
    return {step: median(run[step] for run in runs) for step in (*timed.STEPS, _REST, "All")}


def lock(rig: Rig) -> Iterator[Line]:
    """The serial share of a stream's work: time under its lock, over that time and all CPU outside it."""
    count = rig.sized(1_000_000) + TINY
    for format in _FORMATS[:2]:
        traffic = [_traffic(rig, format, size) for size in (TINY, count)]
        for sink in ("PostgreSQL", "Iceberg"):
            runs = [[_serial_and_parallel(rig, each, sink) for each in traffic] for _ in range(rig.runs)]
            serial, parallel = (median(full[at] - tiny[at] for tiny, full in runs) for at in (0, 1))
            share = serial / (serial + parallel)
            ceilings = ", ".join(f"{min(each, 1 / share):.1f} times with {each}" for each in (4, 16))
            figure = f"{share:.0%} of {(serial + parallel) / count * 1e6:.1f} µs: at most {ceilings}"
            yield Line(f"Under the lock, {format} to {sink}", figure, "under 25%", share < 0.25)


def _serial_and_parallel(rig: Rig, traffic: Traffic, sink: str) -> tuple[float, float]:
    stage = rig.stage
    with stage.scratch() as folder, stage.database() as ledger, stage.database() as landing:
        places = {"ledger": ledger, "landing": {"iceberg": {}} if sink == "Iceberg" else landing}
        config = stage.configure_gate(folder, streams={"s0": {"topic": traffic.topic}}, **places)
        cost = measure([sys.executable, "-m", locked.__name__, "run", "--until-idle"], folder)
        with Services(load_config(config)) as services:
            require_all(services, "s0", traffic)
        held = json.loads((folder / locked.FILE).read_text())
    return held["wall"], cost.cpu - held["cpu"]
