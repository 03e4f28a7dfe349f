"""Fills the topics, and runs one contestant on one of them."""

import json
import sys
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import cycle
from pathlib import Path

import pyarrow as pa

from benchmarks.landing import changes, checking, connect, orders
from benchmarks.landing.contestants.job import Job
from benchmarks.landing.contestants.tables import flat
from benchmarks.landing.lineup import CHANGE_FORMATS, CHANGES_AS_AVRO, CONTESTANTS, TEN_TYPES, Workload
from benchmarks.landing.processes import ROOT, Cost, measure
from benchmarks.landing.stage import DRIFTGATE, Stage, new_group

PEERS_PYTHON = ROOT / ".bench" / "peers" / "bin" / "python"


class Course:
    """The same orders in one topic for each format, or changes that have their values."""

    def __init__(self, stage: Stage, messages: int, formats: set[str]) -> None:
        self._stage = stage
        made = orders.generate(messages)
        self._produced = flat(made)
        self._ready_made = stage.folder / f"{messages}.arrow"
        with pa.ipc.new_file(self._ready_made, self._produced.schema) as file:
            file.write(self._produced)
        self._changes = changes.mixed(messages)
        self._topics = {each: self._fill(each, made) for each in sorted(formats)}

    def run(self, workload: Workload, name: str, messages: int) -> Cost:
        """In a new process, into a new destination. Raises `Failure` unless the rows are right."""
        stage = self._stage
        with ExitStack() as stack:
            folder = stack.enter_context(stage.scratch())
            on_server = workload.sink == "postgres"
            local = folder / ("warehouse.duckdb" if workload.sink == "duckdb" else "warehouse")
            job = Job(
                bootstrap=stage.kafka.bootstrap,
                registry=stage.registry,
                topic=self._topics[workload.format],
                format=workload.format,
                messages=messages,
                group=new_group(),
                destination=stack.enter_context(stage.database()) if on_server else str(local),
                ready_made=str(self._ready_made),
            )
            before = stage.postgres_cpu() if on_server else 0
            cost = self._measure(name, workload.sink, job, folder)
            cost = replace(cost, server_cpu=stage.postgres_cpu() - before if on_server else 0)
            has_changes = workload.format in CHANGE_FORMATS
            landed = checking.read(workload.sink, job.destination, "current" if has_changes else "landing")
        expected = changes.outcome(self._changes, self._produced) if has_changes else self._produced
        checking.check(
            landed, expected, len(expected) if has_changes else messages, CONTESTANTS[name].spelled
        )
        return cost

    def _measure(self, name: str, sink: str, job: Job, folder: Path) -> Cost:
        if name == "connect":
            return connect.run(self._stage, job, folder)
        if name == "gate":
            landing = {"duckdb": f"duckdb:///{job.destination}", "iceberg": {"iceberg": {}}}
            envelope = {"envelope": "debezium"} if job.format in CHANGE_FORMATS else {}
            split = {"split_by": "record"} if job.format == TEN_TYPES else {}
            streams = {"orders": {"topic": job.topic} | envelope | split}
            self._stage.configure_gate(folder, streams=streams, landing=landing.get(sink, job.destination))
            return measure([DRIFTGATE, "run", "--until-idle"], folder)
        module, *arguments = CONTESTANTS[name].program
        python = PEERS_PYTHON if CONTESTANTS[name].in_peers_environment else sys.executable
        program = f"benchmarks.landing.contestants.{module}"
        return measure([python, "-m", program, json.dumps(asdict(job)), *arguments], folder)

    def _fill(self, format: str, made: pa.Table) -> str:
        if format in CHANGE_FORMATS:
            connector = changes.Connector(self._stage, as_avro=format == CHANGES_AS_AVRO)
            connector.send(self._changes, self._produced)
            return connector.topic
        topic = self._stage.topic()
        if format == TEN_TYPES:
            types = (orders.avro_schema() | {"name": f"Order{number}"} for number in range(10))
            prefixes = cycle([self._stage.register(topic, each) for each in types])
            prefix, bodies = b"", (next(prefixes) + body for body in orders.as_avro(made))
        elif format == "avro":
            prefix, bodies = self._stage.register(topic, orders.avro_schema()), orders.as_avro(made)
        elif format == "protobuf":
            prefix, bodies = self._stage.register(topic, orders.PROTO, "PROTOBUF"), orders.as_protobuf(made)
        else:
            # Plain JSON names no schema. Its subject is there for the loop to validate against.
            prefix, bodies = self._stage.register(topic, orders.JSON_SCHEMA, "JSON"), orders.as_json(made)
        values = bodies if format == "json" else (prefix + body for body in bodies)
        self._stage.produce(topic, zip(made["customer"].to_pylist(), values, strict=True))
        return topic
