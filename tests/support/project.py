"""The fixture `project`: a folder with a config, and what a user does in it."""

import io
import json
import struct
import subprocess
import sys
from contextlib import contextmanager, suppress
from decimal import Decimal

import duckdb
import fastavro
import pytest
import yaml

from gate.actions.apply import apply_once
from gate.config.load import load_config
from gate.model.messages import Batch, message_table
from gate.services import Services
from gate.sinks.duckdb.sink import DuckDBSink
from registry.store import Registry
from registry.store.records import Config, Submission
from registry.store.settings import update_config
from tests.support.in_process import driftgate
from tests.support.reuse import users_duckdb

GATE_COLUMNS = {"_partition", "_offset", "_timestamp", "_key", "_schema_id", "_tombstone"}


def record(name="R", /, **fields):
    """An Avro record. A field is its type, or a dict made by `field`."""
    listed = [
        {"name": key, **(each if isinstance(each, Attributes) else {"type": each})}
        for key, each in fields.items()
    ]
    return {"type": "record", "name": name, "fields": listed}


class Attributes(dict):
    pass


def field(type_, **attributes):
    return Attributes(type=type_, **attributes)


def optional(type_, **attributes):
    return field(["null", type_], default=None, **attributes)


def decimal(precision, scale):
    return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}


def logical(name, type_="long"):
    return {"type": type_, "logicalType": name}


class Version:
    """A registered schema. Calling it with a record's fields makes a message."""

    def __init__(self, id_, schema, kind, named=None):
        self.id = id_
        self.prefix = b"\x00" + struct.pack(">I", id_)
        self._parsed = fastavro.parse_schema(schema, named) if kind == "AVRO" else None

    def __call__(self, value=None, /, **fields):
        value = fields if value is None else value
        if self._parsed is None:
            return self.prefix + json.dumps(value).encode()
        out = io.BytesIO()
        fastavro.schemaless_writer(out, self._parsed, value)
        return self.prefix + out.getvalue()


class Project:
    """Its one stream is `s`, unless `configure` is given `streams`."""

    def __init__(self, folder, **settings):
        self.folder = folder
        self.config = folder / "driftgate.yml"
        self.settings = settings
        self._named = {}
        self.configure()

    def configure(self, stream=None, /, **settings):
        """`stream` is the settings of `s`. Other settings are kept from call to call."""
        self.settings |= settings
        if stream is not None or "streams" not in self.settings:
            self.settings["streams"] = {"s": stream or {}}
        self.config.write_text(yaml.safe_dump(self.settings))
        return self

    def write(self, name, content):
        path = self.folder / name
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return str(path)

    @contextmanager
    def services(self):
        with Services(load_config(self.config)) as services:
            yield services

    def register(self, schema, subject="s-value", kind="AVRO", references=()):
        """Whatever its compatibility: that is for the gate to judge."""
        with Registry.open(load_config(self.config).registry.store) as registry:
            with registry.writing() as tables:
                update_config(tables, subject, Config(compatibility="NONE"))
            body = {"schema": json.dumps(schema), "schemaType": kind, "references": list(references)}
            id_ = registry.register(subject, Submission.model_validate(body)).schema.id
        return Version(
            id_, schema, kind, self._named if references or not subject.endswith("-value") else None
        )

    def feed(self, *values, stream="s", partition=0, start=None, **columns):
        """Lands one batch in a process of its own, as it were, without a broker. Dicts are plain JSON."""
        values = [json.dumps(each).encode() if isinstance(each, dict | list) else each for each in values]
        with self.services() as services:
            target = services.stream(stream)
            apply_once(services, target)
            pipeline = services.pipeline(target)
            if start is None:
                start = pipeline.committer.settle().snapshot.progress.positions.get(partition, 0)
            pipeline.land(batch_of(values, start, partition, **columns))

    def cli(self, *arguments):
        return driftgate(*arguments, "--config", self.config)

    def ask(self, *arguments, status=0):
        result = self.cli(*arguments, "--format", "json")
        assert result.status == status, result
        return json.loads(result.out, parse_float=Decimal)

    def start(self, *arguments, **options):
        """The command as a process. What it prints goes to `output`."""
        command = [sys.executable, "-m", "gate", *map(str, arguments), "--config", str(self.config)]
        with (self.folder / "output.log").open("ab") as log:
            return subprocess.Popen(command, stdout=log, stderr=log, **options)

    @property
    def output(self):
        return (self.folder / "output.log").read_text()

    def query(self, sql):
        """On DuckDB it reuses an engine. A query that fails there is left to the sink, for its error."""
        with self.services() as services:
            if isinstance(services.sink, DuckDBSink) and services.landing.location.exists():
                with suppress(duckdb.Error), users_duckdb(services.landing.location, write=False) as own:
                    return own.sql(sql).to_arrow_table().to_pylist()
            with services.sink.query(sql) as reader:
                return reader.read_all().to_pylist()

    def rows(self, stream="s"):
        """Without the gate's own columns."""
        rows = self.query(f'SELECT * FROM landing."{stream}" ORDER BY _partition, _offset')
        return [{name: value for name, value in row.items() if name not in GATE_COLUMNS} for row in rows]

    def column(self, name, stream="s"):
        rows = self.query(f'SELECT "{name}" FROM landing."{stream}" ORDER BY _partition, _offset')
        return [row[name] for row in rows]

    def holds(self):
        return self.ask("holds")

    def held(self):
        return [(hold["cause"], hold["records"]) for hold in self.holds()]

    def events(self, *kinds):
        return [event for event in self.ask("log") if not kinds or event["event"] in kinds]

    def kinds(self):
        return [event["event"] for event in self.events()]


def batch_of(values, start=0, partition=0, **columns):
    count = len(values)
    defaults = {
        "partition": [partition] * count,
        "offset": range(start, start + count),
        "timestamp": [0] * count,
    }
    messages = message_table(count, value=values, **defaults | columns)
    return Batch(messages, {partition: start}, {partition: start + count}, "topic")


@pytest.fixture
def project(tmp_path):
    """On DuckDB."""
    return Project(tmp_path)


@pytest.fixture
def project_on(tmp_path, landing):
    """On each kind of warehouse in turn."""
    return Project(tmp_path, landing=landing.setting)
