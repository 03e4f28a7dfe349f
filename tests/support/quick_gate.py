"""The real gate with the least overhead, for tests that try thousands of histories.

One process, ledger and registry serve many streams. The warehouse is DuckDB in memory, with the sink's own
transactions, DDL and views.
"""

import itertools
import json
from contextlib import contextmanager

from gate.actions import apply, approve, rebuild, replay, status
from gate.actions.actor import Actor
from gate.config.load import load_config
from gate.decide.approval_request import parse_request
from gate.services import Services
from gate.sinks.duckdb.file import CATALOG
from gate.sinks.duckdb.lease import Attachment
from gate.sinks.duckdb.sink import DuckDBSink
from gate.sinks.sql import duckdb_engine
from registry.errors import InputError
from registry.store import Registry
from registry.store.deletion import delete_subject
from registry.store.records import Config, Submission
from registry.store.settings import update_config
from tests.support.project import Project, Version, batch_of

ACTOR = Actor("a test", "tester")


class MemorySink(DuckDBSink):
    def __init__(self, folder):
        self._path, self._lease = folder, self
        self.connection = duckdb_engine.connect(threads="1")
        self.empty()

    def empty(self):
        self.connection.execute(f"USE memory; DETACH DATABASE IF EXISTS {CATALOG}")
        self.connection.execute(f"ATTACH ':memory:' AS {CATALOG}; USE {CATALOG}")
        self._attachment = Attachment(self.connection, None)

    @contextmanager
    def reading(self, *_):
        yield self._attachment

    writing = reading

    @contextmanager
    def query(self, sql):
        yield self.connection.sql(sql).to_arrow_table().to_reader()

    def close(self):
        self.connection.close()


class QuickGate:
    """Every stream has the same `settings`, and the contract that was written last."""

    def __init__(self, folder, **settings):
        self._project = Project(folder, streams={"any": {"topic": "^s", "contract": "c.avsc"} | settings})
        self._project.write("c.avsc", '"long"')
        self._services = Services(load_config(self._project.config))
        self._services.sink = self.sink = MemorySink(folder)
        self._registry = Registry.open(self._services.config.registry.store)
        self._numbers = itertools.count()

    def close(self):
        self._registry.close()
        self._services.close()

    def new_stream(self):
        self.sink.empty()
        self.stream, self._offset = self._services.stream(f"s{next(self._numbers)}"), 0
        self._without_compatibility()

    def register(self, schema, kind="AVRO"):
        """The stream's name is in the schema, so that no two streams share an id."""
        schema = schema | {"doc": self.stream.name}
        submission = Submission.model_validate({"schema": json.dumps(schema), "schemaType": kind})
        return Version(self._registry.register(self.stream.subject, submission).schema.id, schema, kind)

    def delete_subject(self):
        for permanent in (False, True):
            with self._registry.writing() as tables:
                delete_subject(tables, self.stream.subject, permanent=permanent)
        self._without_compatibility()

    def feed(self, *values):
        self._services.pipeline(self.stream).land(batch_of(values, self._offset))
        self._offset += len(values)

    def holds(self):
        holds = self._services.snapshot(self.stream).holds.values()
        return sorted(map(status.hold_json, holds), key=lambda hold: hold["id"])

    def apply(self, contract):
        self._project.write("c.avsc", contract)
        return self._done(apply.apply, self.stream, ACTOR)

    def approve(self, hold, **options):
        return self._done(approve.approve, hold, parse_request(**options), ACTOR)

    def revoke(self, hold):
        return self._done(approve.revoke, hold, ACTOR)

    def replay(self, hold):
        return self._done(replay.replay, hold, ACTOR)

    def rebuild(self, **options):
        return self._done(rebuild.rebuild, self.stream, rebuild.Options(**options), ACTOR)

    def _done(self, action, *arguments):
        """An action may be refused, but must not crash."""
        try:
            action(self._services, *arguments)
        except InputError:
            return False
        return True

    def _without_compatibility(self):
        with self._registry.writing() as tables:
            update_config(tables, self.stream.subject, Config(compatibility="NONE"))
