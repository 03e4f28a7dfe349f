"""Kafka Connect in standalone mode, with the Apache Iceberg sink."""

import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.landing.contestants.job import TUNING, Job
from benchmarks.landing.processes import ROOT, Cost, Failure, Process, thread_seconds
from benchmarks.landing.stage import PARTITIONS, Stage
from tests.support.ports import free_port

BUILT = ROOT / ".bench" / "connect"
# The default is five minutes.
COMMIT_SECONDS = 3
# What Kafka's own start scripts pass.
_JVM = (
    "-Xms256M -Xmx2G -server -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35"
    " -XX:+ExplicitGCInvokesConcurrent -XX:MaxInlineLevel=15 -Djava.awt.headless=true"
)
_MEASURING = (
    "-XX:-UseDynamicNumberOfCompilerThreads",  # or they end, and take their CPU times with them
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
)
_CONVERTERS = {
    "json": {"": "org.apache.kafka.connect.json.JsonConverter", ".schemas.enable": "false"},
    "avro": {
        "": "io.apicurio.registry.utils.converter.AvroConverter",
        ".apicurio.registry.schema-resolver": "ConfluentResolver",
        ".apicurio.registry.as-confluent": "true",
        ".apicurio.registry.headers.enabled": "false",
    },
}


def run(stage: Stage, job: Job, folder: Path) -> Cost:
    """Until the table has all the rows."""
    classpath = f"{BUILT}{os.pathsep}{(BUILT / 'classpath').read_text()}"
    files = [
        _write(folder / "worker.properties", _worker(job)),
        _write(folder / "sink.properties", _sink(job, stage.kafka.create_topic("control"))),
    ]
    main = "org.apache.kafka.connect.cli.ConnectStandalone"

    def is_done() -> bool:
        if "unrecoverable exception" in (log := (folder / "output.log").read_text()):
            raise Failure(f"A task failed:\n{log[:4000]}")
        return _rows(Path(job.destination)) >= job.messages

    with Process(["java", *_JVM.split(), *_MEASURING, "-cp", classpath, main, *files], folder) as process:
        cost, compiling = process.measure(is_done), thread_seconds(process.pid, "CompilerThre")
    return replace(cost, cpu=cost.cpu - compiling, compiling=compiling)


def _worker(job: Job) -> dict[str, Any]:
    converter = _CONVERTERS[job.format] | {".apicurio.registry.url": job.registry}
    return {
        "bootstrap.servers": job.bootstrap,
        "listeners": f"http://127.0.0.1:{free_port()}",
        "offset.storage.file.filename": "offsets",
        # With no new messages, a task looks for the call to commit only this often. The default is a minute.
        "offset.flush.interval.ms": 250,
        "plugin.discovery": "service_load",
        "key.converter": "org.apache.kafka.connect.storage.StringConverter",
        **{f"value.converter{key}": value for key, value in converter.items()},
        "consumer.max.poll.records": 5000,
        "consumer.fetch.max.bytes": TUNING["fetch.max.bytes"],
        "consumer.fetch.max.wait.ms": TUNING["fetch.wait.max.ms"],
    }


def _sink(job: Job, control_topic: str) -> dict[str, Any]:
    return {
        "name": job.group,
        "connector.class": "org.apache.iceberg.connect.IcebergSinkConnector",
        "tasks.max": min(PARTITIONS, len(os.sched_getaffinity(0))),
        "topics": job.topic,
        "iceberg.tables": "landing.orders",
        "iceberg.tables.auto-create-enabled": "true",
        "iceberg.tables.evolve-schema-enabled": "true",
        "iceberg.catalog.type": "hadoop",
        "iceberg.catalog.warehouse": job.destination,
        "iceberg.kafka.bootstrap.servers": job.bootstrap,
        # Or a task can miss the first call to commit, and the coordinator waits out its time limit.
        "iceberg.kafka.auto.offset.reset": "earliest",
        "iceberg.control.topic": control_topic,
        "iceberg.control.commit.interval-ms": COMMIT_SECONDS * 1000,
    }


def metadata_file(warehouse: Path) -> Path:
    folder = warehouse / "landing" / "orders" / "metadata"
    return folder / f"v{int((folder / 'version-hint.text').read_text())}.metadata.json"


def _rows(warehouse: Path) -> int:
    with suppress(OSError, ValueError):
        snapshots = json.loads(metadata_file(warehouse).read_text()).get("snapshots", [])
        return max(int(each["summary"]["total-records"]) for each in snapshots)
    return 0


def _write(path: Path, properties: dict[str, Any]) -> Path:
    path.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
    return path
