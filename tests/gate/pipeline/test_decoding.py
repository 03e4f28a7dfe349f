"""A batch is decoded once, however often it is routed or its commit is retried."""

import json
from contextlib import nullcontext

import pytest

from gate.decode.avro.decoder import AvroDecoder
from gate.decode.json.decoder import JsonDecoder
from gate.ledger.database import Ledger
from gate.model.table import CommitConflict
from gate.sinks.base import AlterationRefused, RowsRefused
from gate.sinks.duckdb.sink import DuckDBSink
from tests.support.project import field, optional, record

FAILURES = {
    "a conflict": (CommitConflict("overtaken"), [1, 2, 3]),
    "a refused row": (RowsRefused({0: "no room"}), [1, 3]),
    "refused DDL": (AlterationRefused("new", "locked"), [1, 2]),
}


@pytest.fixture
def decoded(monkeypatch):
    """The payloads that any decoder has been given. JSON is decoded one record at a time."""
    payloads = []
    for decoder in (AvroDecoder, JsonDecoder):

        def counting(self, some, *options, decode=decoder.decode):
            payloads.extend(some.to_pylist())
            return decode(self, some, *options)

        monkeypatch.setattr(decoder, "decode", counting)
    monkeypatch.setattr(JsonDecoder, "chunk_size", 1)
    return payloads


def before_next_commit(monkeypatch, action):
    commit = DuckDBSink.commit

    def once(self, what):
        monkeypatch.setattr(DuckDBSink, "commit", commit)
        action()
        return commit(self, what)

    monkeypatch.setattr(DuckDBSink, "commit", once)


def fail_next_commit(monkeypatch, error):
    def fail():
        raise error

    before_next_commit(monkeypatch, fail)


def producers(project, kind):
    """Makes messages with the field `n`, and messages with `n` and `new`."""
    if kind == "plain":
        return dict, dict
    if kind == "AVRO":
        return project.register(record(n="long")), project.register(record(n="long", new=optional("long")))
    n, new = ({name: {"type": "integer"}} for name in ("n", "new"))
    return [project.register({"type": "object", "properties": each}, kind=kind) for each in (n, n | new)]


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("kind", ["plain", "JSON", "AVRO"])
def test_a_failed_commit_decodes_nothing_again(project, decoded, monkeypatch, kind, failure):
    old, new = producers(project, kind)
    project.feed(old(n=1))
    error, landed = FAILURES[failure]
    fail_next_commit(monkeypatch, error)
    project.feed(old(n=2), new(n=3, new=1))
    assert (len(decoded), project.column("n")) == (3, landed)


def test_a_batch_that_another_worker_partly_landed_is_not_decoded_again(project, decoded, monkeypatch):
    monkeypatch.setattr(Ledger, "locked", lambda *_: nullcontext(False))
    project.feed({"n": 1})
    before_next_commit(monkeypatch, lambda: project.feed({"n": 2}, start=1))
    project.feed({"n": 2}, b"junk", {"n": 3}, start=1)
    assert (len(decoded), project.column("n"), project.held()) == (5, [1, 2, 3], [("record", 1)])


def test_what_follows_a_pause_is_decoded_once_and_adds_no_column(project, decoded):
    project.configure({"on_hold": "pause"}).feed({"n": 1}, b"junk", {"n": 3, "late": 1})
    assert (len(decoded), project.rows()) == (3, [{"n": 1}])


def test_a_file_and_a_replay_are_decoded_once_too(project, decoded, monkeypatch):
    project.feed({"n": 1})
    fail_next_commit(monkeypatch, CommitConflict("overtaken"))
    project.ask("ingest", "s", project.write("rows.jsonl", '{"n": 2}\n{"n": [3]}\n'), status=1)
    assert len(decoded) == 3
    fail_next_commit(monkeypatch, CommitConflict("overtaken"))
    project.cli("replay", 1)
    assert (len(decoded), project.kinds()[-1]) == (4, "replayed")


def test_records_of_a_held_schema_are_not_decoded(project, decoded):
    dollars, cents = (project.register(record(a=field("long", unit=unit))) for unit in ("USD", "USD cents"))
    project.feed(dollars(a=1), cents(a=100))
    project.feed(cents(a=200))
    assert (len(decoded), project.held()) == (1, [("schema", 2)])


def test_values_that_fit_no_column_are_kept_for_a_retry_only_up_to_a_limit(project, decoded, monkeypatch):
    project.configure({"policy": "frozen"}).feed({"n": 1})
    fail_next_commit(monkeypatch, CommitConflict("overtaken"))
    project.feed({"n": 2}, *[{"new": "x" * 600_000}] * 3)
    assert (len(decoded), project.held()) == (1 + 4 + 1, [("schema", 3)])


def test_an_approval_between_two_attempts_is_obeyed(project, monkeypatch):
    """This is the one case in which what was decoded is out of date."""
    monkeypatch.setattr(Ledger, "locked", lambda *_: nullcontext(False))
    project.feed({"n": 1})
    project.feed(*({"seen": {f"user_{number}": 1}} for number in range(30)))
    before_next_commit(monkeypatch, lambda: project.ask("approve", 1, "--as-json", "seen", "--reason", "ids"))
    project.feed({"n": 2, "seen": {"user_99": 1}})
    assert (json.loads(project.column("seen")[-1]), project.held()) == ({"user_99": 1}, [])
