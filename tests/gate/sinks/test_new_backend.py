"""A new sink is one package and one entry in `BACKENDS`."""

from contextlib import closing

import pytest

from gate.model.table import AddColumn, TableColumn, TableName
from gate.sinks.base import Commit
from gate.sinks.open import BACKENDS, open_sink
from registry.model.types import INT32, INT64, String
from tests.support import toy_sink
from tests.support.project import optional, record

TABLE = TableName("landing", "s")


@pytest.fixture
def toy(project, monkeypatch, tmp_path_factory):
    """A project that has landed two versions of a schema in a toy sink, run from another folder."""
    monkeypatch.setitem(BACKENDS, "toy", toy_sink.BACKEND)
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    project.configure(landing="toy:///tables")
    project.feed(project.register(record(id="int"))(id=1))
    project.feed(project.register(record(id="long", city=optional("string")))(id=2**40, city="Oslo"))
    return project


@pytest.fixture
def sink(toy):
    with closing(open_sink(f"toy:///{toy.folder}/tables")) as opened:
        yield opened


def test_batches_land_and_columns_evolve(sink):
    state, rows = sink.load(TABLE)

    assert rows.select(["id", "city"]).to_pylist() == [{"id": 1, "city": None}, {"id": 2**40, "city": "Oslo"}]
    assert {each.name: each.type for each in state.columns if each.name[0] != "_"} == {
        "id": INT64,
        "city": String(),
    }


def test_the_change_log_has_ddl_in_the_backends_dialect(toy):
    statements = [statement for event in toy.events() for statement in event["ddl"]]
    assert "ALTER TABLE `landing`.`s` ALTER COLUMN `id` TYPE BIGINT" in statements


def test_status_counts_the_rows(toy):
    [stream] = toy.ask("status")
    assert stream["landed"] == 2


def test_the_monitor_reads_the_table_through_the_inspector(toy, sink):
    [first] = toy.ask("monitor")["tables"]
    state = sink.read(TABLE)
    sink.commit(Commit(TABLE, state, state.head, [AddColumn(TableColumn("stray", INT32))]))

    findings = toy.ask("monitor", status=1)["findings"]

    assert (first["database"], first["findings"]) == (f"toy:///{toy.folder}/tables", [])
    assert [(each["column"], each["class"]) for each in findings] == [("stray", "add")]


def test_db_takes_the_new_url_and_rows_reconcile_with_another_backend(toy):
    toy.configure(landing="duckdb:///other.duckdb", ledger="sqlite:///other.db", raw=False)
    toy.feed(toy.register(record(id="long", city=optional("string")))(id=1, city=None))

    report = toy.ask(
        "reconcile", "--source-db", f"toy:///{toy.folder}/tables", "--source", "landing.s", status=1
    )

    assert report["checks"][0]["summary"] == "The source has 2 rows and the target 1."


def test_a_wrong_landing_lists_the_new_form(toy):
    result = toy.configure(landing="mysql://host/db").cli("status")
    assert (result.status, "{iceberg: {...}} or toy:///FOLDER." in result.err) == (2, True)


def test_without_its_entry_the_landing_is_refused(project):
    result = project.configure(landing="toy:///tables").cli("status")
    assert (result.status, "landing: expected duckdb:///FILE" in result.err) == (2, True)
