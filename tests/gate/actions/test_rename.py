"""`renamed_from` keeps all that a stream has, and ends its old name."""

import pytest

from gate.actions.status import known_streams
from gate.commit.committer import Stopped
from gate.ledger import renames
from tests.support.markers import MARKER, files_with
from tests.support.project import batch_of

SETTINGS = {"current": True, "consumers": {"crm": {"reads": ["id"]}}}
RENAMED = {"topic": "s", "renamed_from": "s"}


def test_a_renamed_stream_goes_on_where_it_was(project_on, monkeypatch):
    project = project_on.configure(SETTINGS)
    rows = [
        {"id": 1, "fax": 1, "email": "ann"},
        {"id": 2, "fax": 2, "email": MARKER},
        {"id": 3, "email": "cy"},
    ]
    project.feed(*rows, b"{broken", key=[b"1", b"2", b"3", b"4"])
    project.ask("rebuild", "s", "--without", "fax")
    project.ask("erase", "s", "--where", "email=cy", "--reason", "Asked")
    logged = project.kinds()

    with project.services() as old_worker:
        pipeline = old_worker.pipeline(old_worker.stream("s"))
        project.configure(streams={"t": SETTINGS | RENAMED})
        assert project.ask("apply", "--dry-run")[0]["summary"] == "It would be renamed from s."
        with monkeypatch.context() as patch:  # The tables are renamed, and then the process dies.
            patch.setattr(renames, "rename", lambda *_: pytest.fail("killed"))
            with pytest.raises(pytest.fail.Exception):
                project.feed(stream="t")
        for _ in range(2):
            with pytest.raises(Stopped, match="it has been renamed to t"):
                pipeline.land(batch_of([b'{"id": 9}'], 4, key=[b"9"]))
            project.ask("apply")
    project.feed(*rows, b"{broken", *rows[::2], key=[b"1", b"2", b"3", b"4", b"1", b"3"], stream="t", start=0)

    assert project.rows("t") == [
        {"id": id_, "email": email, "_old_key": None} for id_, email in ((1, "ann"), (2, MARKER), (1, "ann"))
    ]
    assert project.query("SELECT * FROM published.crm__t ORDER BY id") == [{"id": 1}, {"id": 2}]
    assert [(each["id"], each["stream"]) for each in project.holds()] == [(1, "t")]
    assert [each["event"] for each in project.ask("log", "t")][: len(logged) + 1] == [*logged, "renamed"]
    assert project.cli("log", "--verify").status == 0
    with project.services() as services:
        assert [each.name for schema in ("landing", "current") for each in services.sink.tables(schema)] == [
            "t",
            "_deletes_t",
            "t",
        ]
    assert project.ask("erase", "t", "--where", f"email={MARKER}", "--reason", "Asked")["archived"] == 1
    assert project.ask("rebuild", "t")["landed"] == 2
    assert files_with(MARKER, project.folder, but=(".duckdb", ".wal")) == set()


def test_a_split_streams_types_are_renamed_with_it(project):
    split = {"split_by": {"field": "kind"}}
    project.configure(split).feed({"kind": "a", "id": 1})
    project.configure(streams={"t": split | RENAMED}).feed(
        {"kind": "a", "id": 1}, {"kind": "a", "id": 2}, stream="t", start=0
    )
    assert project.column("id", "t__a") == [1, 2]
    with project.services() as services:
        assert [each.name for each in known_streams(services)] == ["t", "t__a"]


def test_a_rename_that_would_mix_or_miss_messages_is_refused(project):
    project.configure(streams={"s": {}, "t": {}}).feed({"id": 1})
    project.feed({"id": 2}, stream="t")
    assert "two streams cannot become one" in project.configure(streams={"t": RENAMED}).cli("apply").err
    assert "Add `topic: s`" in project.configure(streams={"u": {"renamed_from": "s"}}).cli("apply").err
    assert "which exists" in project.configure(streams={"u": RENAMED | {"table": "t"}}).cli("apply").err
    assert (
        "still has `s`" in project.configure(streams={"s": {}, "u": {"renamed_from": "s"}}).cli("apply").err
    )
    project.configure(streams={"u": RENAMED | {"table": "s"}}).feed({"id": 3}, stream="u")
    assert project.column("id") == [1, 3]


def test_no_command_takes_a_stream_that_awaits_its_rename_for_an_empty_one(project):
    project.configure(SETTINGS).feed({"id": 1}, key=[b"1"])
    project.configure(streams={"t": SETTINGS | RENAMED})

    assert "gives it whatever the stream s has" in project.cli("status").out
    assert "not renamed to t yet" in project.cli("erase", "t", "--where", "id=1", "--dry-run").err
    assert "are still stored" in project.cli("erase", "s", "--where", "id=1", "--dry-run").err
    assert project.ask("rebuild", "t")["landed"] == 1
    assert project.query("SELECT * FROM published.crm__t") == [{"id": 1}]
