"""Where a worker's CPU time goes, for each format."""

import json
import sys
from collections.abc import Iterator
from itertools import cycle
from statistics import median

from benchmarks.landing import orders
from benchmarks.landing.results import TINY
from benchmarks.scaling import timed
from benchmarks.scaling.rig import Line, Rig, Traffic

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
