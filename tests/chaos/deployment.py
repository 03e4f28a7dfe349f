"""What a campaign breaks: a project with four streams, its traffic, its registry and its workers."""

import signal
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.chaos.network import Network
from tests.chaos.parcels import parcel_schema
from tests.chaos.processes import Processes
from tests.chaos.traffic import PARTITIONS, Traffic, order_schema
from tests.support.ports import free_port
from tests.support.sinks import IcebergLanding
from tests.support.topics import LiveProject

VIEW_COLUMNS_A_DAY = 12
SESSION = {"session.timeout.ms": 1500, "heartbeat.interval.ms": 200}


class Deployment(ExitStack):
    """`disk` is a small file system to fill. Without one, the workers' file size limit stands in for it.

    A `gentle` one has fewer and smaller batches, so that several can share a machine. `operator` is the
    process of the last command, and `surprises` counts what should not have happened.
    """

    def __init__(
        self, sink, kafka, postgres, seed, disk=None, environment=None, gentle=False, call_seconds=3
    ):
        super().__init__()
        self.surprises = Counter()
        self.kafka, self.postgres, self.disk = kafka, postgres, disk
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="driftgate-chaos-")))
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=disk or self.scratch)))
        self._port = free_port()
        self.registry = self.operator = None

        self.project = project = LiveProject(folder, kafka, PARTITIONS)
        self.topics = {"s": project.topic} | {
            each: kafka.create_topic(each, PARTITIONS) for each in ("views", "parcels", "events")
        }
        orders = {
            "topic": project.topic,
            "contract": project.write("orders.avsc", order_schema()),
            "consumers": {"finance": {"reads": ["amount"]}},
        }
        views = {
            "topic": self.topics["views"],
            "contract": project.write(
                "views.yml", "{schema_id: v, version: v1, fields: {id: {type: integer}}}"
            ),
            "limits": {"new_columns_per_batch": 3, "new_columns_per_day": VIEW_COLUMNS_A_DAY},
        }
        parcels = {
            "topic": self.topics["parcels"],
            "contract": project.write("parcels.proto", parcel_schema()),
        }
        events = {
            "topic": self.topics["events"],
            "split_by": {"field": "kind"},
            "types": {"a": None, "b": None},
            "limits": {"types": 0},
        }
        streams = {"s": orders, "views": views, "parcels": parcels, "events": events}
        project.configure(streams=streams, batch={"seconds": 1 if gentle else 0.3})
        if sink != "duckdb":
            url = postgres.create_database()
            project.configure(
                ledger=url, landing=url if sink == "postgres" else IcebergLanding(folder).setting
            )
        # The batch that begins a table is exempt from the daily cap, so that one is a file.
        project.ask("ingest", "views", project.write("first.json", {"id": 0}))
        self.traffic = Traffic(project, self.topics, seed, 1 if gentle else 5)
        project.configure(registry={"url": f"http://127.0.0.1:{self._port}"})
        self.network = self.enter_context(Network(project, postgres, self._port))
        self.network.write_config(kafka=SESSION, timeouts={"call_seconds": call_seconds})
        self._processes = self.enter_context(Processes(self.scratch, environment or {}))
        self.trap, self.log = self._processes.trap, self._processes.log
        self.start_registry()
        self.probes = [free_port() for _ in range(1 if sink == "duckdb" else 3)]
        self.workers = [self.start("run", "--metrics-port", port) for port in self.probes]
        self.callback(self.traffic.finish)
        self.traffic.start()

    def __enter__(self):
        try:
            for stream in self.topics:
                self.project.wait_for(*((40, "events__a") if stream == "events" else (100, stream)))
        except BaseException:
            self.close()
            raise
        return self

    def start(self, *arguments):
        return self._processes.start(*arguments, "--config", self.network.config)

    def start_registry(self):
        self.registry = self._processes.start("serve", "--port", self._port, "--config", self.project.config)

    def run_until_idle(self):
        process = self._processes.start("run", "--until-idle", "--config", self.project.config)
        process.join(600)
        self.surprises[f"the last run ended with {process.exitcode}"] += process.exitcode != 0

    def replace_dead_workers(self):
        for index, worker in enumerate(self.workers):
            if not worker.is_alive():
                self.surprises[f"a worker exited with {worker.exitcode}"] += (
                    worker.exitcode != -signal.SIGKILL
                )
                self.workers[index] = self.start("run", "--metrics-port", self.probes[index])
