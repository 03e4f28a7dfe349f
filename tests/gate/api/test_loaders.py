"""Loaders that own their tables, through `Gate` and `Client`."""

import copy
import json
import pickle
import subprocess
import sys
from pathlib import Path

import duckdb
import httpx
import pyarrow as pa
import pytest
from msgspec.structs import replace

import gate
import registry
from gate.config.load import load_config
from gate.web.server import serving
from tests.support.project import field, optional, record

V1 = record(id="int", amount=field("long", unit="USD"))
V2 = record(id="long", amount=field("long", unit="USD"), note=optional("string"))
CENTS = record(id="int", amount=field("long", unit="USD cents"))
FINANCE = {"finance": {"reads": ["amount"]}}


@pytest.fixture(params=["in process", "over HTTP"])
def asked(project, request):
    project.configure({"managed": False, "consumers": FINANCE})
    if request.param == "in process":
        with gate.Gate.open(project.config) as opened:
            yield opened
    else:
        with serving(load_config(project.config)) as url, gate.Client(url) as client:
            yield client


def test_a_loader_follows_the_ddl_and_may_ask_again(project, asked):
    table = duckdb.connect()
    table.execute("CREATE SCHEMA landing")

    def present():
        return dict(table.execute("SELECT column_name, data_type FROM information_schema.columns").fetchall())

    for statement in asked.admit("s", json.dumps(V1)).ddl:
        table.execute(statement)
    assert present() == {"id": "INTEGER", "amount": "BIGINT"}
    assert asked.check("s", V2).status == "non_breaking"
    assert project.kinds() == ["created"]

    first = asked.admit("s", project.register(V2).id)
    retry = asked.admit("s", V2, columns=present())
    assert (first.plan["projections"], retry.ddl, retry.columns) == (["note"], first.ddl, first.columns)
    for statement in retry.ddl:
        table.execute(statement)
    assert (
        present()
        == {each.name: each.type for each in retry.columns}
        == {"id": "BIGINT", "amount": "BIGINT", "note": "VARCHAR"}
    )
    assert asked.admit("s", V2, columns=present()).ddl == []
    assert project.kinds() == ["created", "evolved"]
    assert not (project.folder / "warehouse.duckdb").exists()


def test_a_loaded_schema_is_judged_as_its_file_is(project, asked):
    asked.admit("s", registry.load_schema(project.write("v1.avsc", V1)))
    cents = registry.load_schema(project.write("cents.avsc", CENTS))
    for each in (cents, copy.copy(cents), pickle.loads(pickle.dumps(cents))):
        assert asked.check("s", each) == asked.check("s", CENTS)
    assert [each["kind"] for each in asked.check("s", cents).changes] == ["unit_changed"]
    with pytest.raises(registry.InputError, match="built or edited in code"):
        asked.check("s", replace(cents, complete=False))


def test_a_refusal_opens_a_hold_whose_approval_the_loader_is_told_of(project, asked):
    asked.admit("s", V1)
    refused, again = asked.admit("s", CENTS), asked.admit("s", CENTS)
    assert (refused.allowed, refused.consumers, refused.ddl, refused.plan) == (
        False,
        {"finance": "breaking"},
        [],
        None,
    )
    assert (refused.hold, again.hold, project.kinds()) == (1, 1, ["created", "held"])
    project.ask("approve", 1, "--convert", "amount", "--reason", "ok")
    answer = asked.admit("s", CENTS)
    assert answer.allowed
    assert [(each["mapping"], each["path"], each["factor"]) for each in answer.mappings] == [
        ("convert", "amount", "1/100")
    ]


@pytest.mark.parametrize(
    ("dialect", "type_"),
    [
        ("duckdb", "VARCHAR"),
        ("postgres", "text"),
        ("spark", "STRING"),
        ("snowflake", "VARCHAR"),
        ("bigquery", "STRING"),
    ],
)
def test_an_arrow_schema_gets_ddl_in_the_loaders_dialect(project, dialect, type_):
    with gate.Gate.open(project.configure({"managed": False}).config) as opened:
        opened.admit("s", pa.schema({"id": pa.int64()}))
        (statement,) = opened.check(
            "s", pa.schema({"id": pa.int64(), "note": pa.string()}), dialect=dialect
        ).ddl
    assert "ADD COLUMN" in statement
    assert type_.lower() in statement.lower()


def test_an_older_config_does_not_undo_one_that_was_applied_since(project, asked):
    project.configure(
        {"managed": False, "contract": project.write("c.avsc", V1), "consumers": {"new": {}}}
    ).ask("apply")
    assert list(asked.admit("s", V1).consumers) == ["new"]


def test_bad_questions_are_errors_and_not_refusals(asked):
    for stream, schema, options, message in [
        ("t", V1, {}, "no stream `t`"),
        ("s", V1, {}, "nothing to compare"),
        ("s", 99, {}, "no schema with id 99"),
        ("s", record(n="lnog"), {}, "lnog"),
        ("s", V1, {"dialect": "oracle"}, "dialect"),
        ("s", 1.5, {}, "not a schema"),
        ("s", {"type": object()}, {}, "not JSON"),
        ("s", V1, {"table": "orders"}, "like landing.orders"),
    ]:
        with pytest.raises(gate.InputError, match=message):
            asked.check(stream, schema, **options)


def test_an_unreachable_gate_is_an_outage_or_a_marked_stale_answer(project):
    with serving(load_config(project.configure({"managed": False}).config)) as url:
        firm, lenient = gate.Client(url, attempts=2), gate.Client(url, attempts=1, allow_stale=True)
        assert [each.admit("s", V1).freshness for each in (firm, lenient)] == ["FRESH", "FRESH"]
    assert lenient.admit("s", V1).freshness == "CACHE_STALE"
    for client, schema in ((firm, V1), (lenient, V2)):
        with pytest.raises(gate.UnavailableError):
            client.admit("s", schema)


def test_admitting_needs_the_write_role(project):
    project.configure(
        {"contract": project.write("c.avsc", V1)}, server={"tokens": [{"name": "ci", "token": "t"}]}
    )
    with serving(load_config(project.config)) as url, gate.Client(url, token="t") as client:
        assert client.check("s", V1).allowed
        with pytest.raises(gate.InputError, match="lacks the role"):
            client.admit("s", V1)
        assert httpx.post(f"{url}/gate/v1/streams/s/check", json={"schema_id": 1}).status_code == 401


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["duckdb", "postgres"])
def test_the_example_loader_runs(tmp_path, request, kind):
    example = Path(__file__).parents[3] / "docs" / "examples" / "loader.py"
    url = [request.getfixturevalue("postgres_url")] if kind == "postgres" else []
    output = subprocess.run(
        [sys.executable, example, *url], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    assert [line.split(":")[0] for line in output.splitlines()][:3] == ["loaded", "loaded", "refused"]
    assert output.endswith("taxes: 1.6000 0.4125\nrows: [(1, 19.99, None), (2, 5.0, 'SPRING')]\n")
