"""A split stream is several chains of commits. Wherever it crashes, each message must end in one place."""

import json
import os
import random
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import count
from unittest import mock

import pytest

from gate.actions import rebuild, replay, status
from gate.actions.apply import apply
from gate.actions.held_records import held_records
from gate.actions.ingest import Ingester
from gate.config.load import load_config
from gate.ledger import entries
from gate.ledger.receipts import Source
from gate.services import Services
from gate.sources.files import open_file
from tests.support.project import batch_of, record
from tests.support.quick_gate import ACTOR, MemorySink

HISTORIES = int(os.environ.get("DRIFTGATE_TEST_HISTORIES", 6))
SEED = int(os.environ.get("DRIFTGATE_TEST_SEED", 0))
SPLITS = [None, {"field": "kind"}, {"field": "kind"}, {"field": "other"}]


class Crash(BaseException):
    pass


@contextmanager
def crashing(after):
    """Ends the work after so many steps of the commit protocol, which are each stage and each settle."""
    steps = count()

    def counted(step):
        def call(*arguments):
            if next(steps) == after:
                raise Crash
            return step(*arguments)

        return call

    with (
        mock.patch.multiple(entries, stage=counted(entries.stage), settle=counted(entries.settle)),
        suppress(Crash),
    ):
        yield


class History:
    """Two partitions of numbered messages, and a stream that reads them, crashes and is reconfigured."""

    def __init__(self, project, seed):
        self.project, self.random, self.name = project, random.Random(seed), f"s{seed}"
        self.sink, self.services = MemorySink(project.folder), None
        self.log = {each: [self.message(100 * each + n) for n in range(40)] for each in (0, 1)}
        self.configure()

    def message(self, number):
        choice = self.random.choice
        fields = {"n": number, "kind": choice("abcd"), "other": choice(["x", "y", None])}
        return choice([json.dumps(fields).encode()] * 8 + [b"{", None])

    def configure(self):
        limits = {"types": self.random.randint(1, 6)}
        self.project.configure(
            streams={self.name: {"split_by": self.random.choice(SPLITS), "limits": limits}}
        )
        if self.services:
            self.services.ledger.close()
        self.services = Services(load_config(self.project.config))
        self.services.sink, self.stream = self.sink, self.services.stream(self.name)
        apply(self.services, self.stream, ACTOR)

    def read(self, size=None):
        """Reads on from the ledger's position or, like a worker that was frozen, from an earlier one."""
        pipeline = self.services.pipeline(self.stream)
        positions = pipeline.committer.settle().snapshot.progress.positions
        for partition in self.random.sample([0, 1], 2 if size else 1):
            start = max(0, positions.get(partition, 0) - self.random.choice([0, 0, 3]))
            values = self.log[partition][start : start + (size or self.random.randint(1, 12))]
            pipeline.land(batch_of(values, start, partition))

    def replay(self):
        for hold in self.services.committer(self.stream).settle().snapshot.holds.values():
            replay.replay(self.services, hold.id, ACTOR)

    def run(self):
        for step in self.random.choices([self.read, self.replay, self.configure], [5, 2, 1], k=10):
            with crashing(None if step == self.configure else self.random.randrange(10)):
                step()
        self.read(size=100)
        self.replay()
        rebuild.rebuild(self.services, self.stream, rebuild.Options(), ACTOR)

    def places(self):
        """How often each offset is a row or a dead letter."""
        found = Counter()
        for table in self.sink.tables("landing"):
            with self.sink.query(f'SELECT _partition, _offset FROM landing."{table.name}"') as rows:
                found.update(tuple(row.values()) for row in rows.read_all().to_pylist())
        for hold in (each for each in status.holds(self.services) if each.stream.split("__")[0] == self.name):
            found.update((each["partition"], each["offset"]) for each in held_records(self.services, hold))
        return found


def misplaced(project, seed):
    history = History(project, seed)
    with history.services:
        history.run()
        expected, found = Counter((each, n) for each in (0, 1) for n in range(40)), history.places()
    history.services.ledger.close()
    return (found - expected) + (expected - found)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEED, SEED + HISTORIES))
def test_every_message_ends_in_one_place(project, seed):
    assert not misplaced(project, seed)


@pytest.mark.slow
def test_without_receipts_messages_land_twice(project):
    with mock.patch.object(Source, "with_messages", return_value=()):
        assert any(misplaced(project, seed) for seed in range(10))


def test_a_schema_that_is_registered_after_a_crash_loses_no_message(project):
    project.configure({"split_by": "record"})
    known = project.register(record("A", n="long"))
    values = [b"\x00\x00\x00\x00\x02\x02", known(n=2)]
    project.feed(known(n=0))
    with crashing(after=2):
        project.feed(*values)
    assert project.column("n", "s__a") == [0, 2]

    project.register(record("A", n="long") | {"doc": "the schema with the id 2"})
    project.feed(*values)
    assert project.column("n", "s__a") == [0, 1, 2]


def test_a_file_that_was_cut_short_keeps_its_partition(project):
    project.configure({"split_by": {"field": "kind"}}).ask("apply")
    first, second = (project.write(f"{n}.json", {"kind": "a", "n": n}) for n in (1, 2))
    with crashing(after=4), project.services() as services:
        list(Ingester(services, services.stream("s")).ingest(open_file(project.folder / "1.json")))
    assert project.column("n", "s__a") == [1]

    project.ask("ingest", "s", second, first)
    assert project.column("n", "s__a") == [2, 1]
