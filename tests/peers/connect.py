"""Kafka Connect standalone with Debezium's PostgreSQL connector. `make test-peers` fetches the jars."""

import subprocess

import httpx

from tests.peers.engines import BENCH
from tests.support.kafka import PATIENCE, wait_until
from tests.support.ports import free_port

JARS = BENCH / "debezium"
JAVA = ["java", "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
STANDALONE = [*JAVA, "-cp", f"{JARS}/*", "org.apache.kafka.connect.cli.ConnectStandalone"]
_JSON = "org.apache.kafka.connect.json.JsonConverter"


def converters(*, schemas):
    settings = {"": _JSON, ".schemas.enable": str(schemas).lower(), ".replace.null.with.default": "false"}
    return {f"{side}.converter{key}": value for side in ("key", "value") for key, value in settings.items()}


class Connect:
    """`connectors` has the settings of each by name, which is also its slot and its topics' prefix.

    Offsets are saved only by `save_offsets`, so what a connector sends again after `kill` is known.
    """

    def __init__(self, folder, kafka, postgres, database, connectors):
        self._folder, self._names, self._process = folder, list(connectors), None
        self._url = f"http://127.0.0.1:{free_port()}"
        worker = converters(schemas=True) | {
            "bootstrap.servers": kafka.bootstrap,
            "listeners": self._url,
            "rest.advertised.host.name": "127.0.0.1",
            "plugin.discovery": "service_load",
            "offset.storage.file.filename": folder / "offsets",
            "offset.flush.interval.ms": 3_600_000,
        }
        shared = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": "127.0.0.1",
            "database.port": postgres.port,
            "database.user": "postgres",
            "database.dbname": database,
            "publication.autocreate.mode": "disabled",
            "skipped.operations": "none",
            "poll.interval.ms": 50,
            "topic.creation.default.partitions": 3,
            "topic.creation.default.replication.factor": 1,
        }
        self._files = [self._write("worker", worker)]
        for name, settings in connectors.items():
            names = dict.fromkeys(("name", "slot.name", "topic.prefix"), name)
            self._files.append(self._write(name, shared | names | settings))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with (self._folder / "connect.log").open("w") as log:
            self._process = subprocess.Popen([*STANDALONE, *self._files], stdout=log, stderr=log)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def save_offsets(self):
        """A task saves its offsets when it stops."""
        for name in self._names:
            httpx.post(f"{self._url}/connectors/{name}/tasks/0/restart", timeout=PATIENCE).raise_for_status()

    def wait_until(self, condition, what):
        def is_met():
            assert self._process.poll() is None, self.log[-8000:]
            assert "unrecoverable exception" not in self.log, self.log[-8000:]
            return condition()

        wait_until(is_met, what)

    @property
    def log(self):
        return (self._folder / "connect.log").read_text()

    def _write(self, name, settings):
        path = self._folder / f"{name}.properties"
        path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        return path
