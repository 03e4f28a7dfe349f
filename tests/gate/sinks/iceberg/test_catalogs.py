"""Catalogs that refuse things, played by stand-ins, and the views that a catalog keeps."""

import uuid
from contextlib import closing

import boto3
import pytest
from botocore.exceptions import ClientError
from pyiceberg.catalog.rest import RestCatalog

from gate.model.columns import list_of
from gate.model.table import (
    AddColumn,
    CommitConflict,
    Head,
    TableColumn,
    TableName,
    ViewColumn,
    WidenColumn,
    write_comment,
)
from gate.sinks.base import TableState
from gate.sinks.iceberg import errors, transaction
from gate.sinks.iceberg.sink import IcebergSink
from registry.errors import InputError, UnavailableError
from registry.model.types import INT32, Json, String
from tests.support.commits import ASIDE, ORDERS, commit, create, numbered, published, stored, view
from tests.support.iceberg_java import rest_catalog
from tests.support.project import Project, record

pytestmark = pytest.mark.service


@pytest.fixture(scope="module")
def uri(tmp_path_factory):
    with rest_catalog(tmp_path_factory.mktemp("warehouse")) as address:
        yield address


@pytest.fixture
def schema():
    return f"n{uuid.uuid4().hex[:8]}"


def project_like(service, folder, uri, schema):
    names = {"landing": schema, "published": f"{schema}_views"}
    return Project(folder, landing={"iceberg": {"uri": uri, "warehouse": service}}, names=names)


def test_a_rest_catalog_takes_and_fences_every_kind_of_commit(uri, monkeypatch):
    with closing(IcebergSink({"uri": uri})) as sink:
        state = create(sink, {"tags": list_of(INT32), "doc": Json(), "n": INT32}, rows=numbered(n=[0]))
        assert (sink.read(ORDERS), state.columns[1].type) == (state, Json())
        for n in range(1, 40):
            state = commit(sink, rows=numbered(n, n=[n]))
        sink.maintain(ORDERS)
        assert (sink.read(ORDERS), stored(sink, "n")) == (state, list(range(40)))

        views = [view(ViewColumn("n", String(), INT32))]
        commit(sink, WidenColumn(TableColumn("n", String()), INT32), views=views)
        assert sorted(row["n"] for row in published(sink)) == list(range(40))

        real = transaction._swap

        def overtaken(*arguments, **more):
            monkeypatch.undo()
            with closing(IcebergSink({"uri": uri})) as rival:
                create(rival, {"n": INT32}, table=ASIDE, rows={"n": [7]})
                commit(rival, replacement=ASIDE)
            return real(*arguments, **more)

        monkeypatch.setattr(transaction, "_swap", overtaken)
        with pytest.raises(CommitConflict):
            commit(sink, rows={"n": ["late"]})
        assert (stored(sink, "n"), sink.tables("landing")) == ([7], [ORDERS])


@pytest.mark.parametrize("service", ["glue", "s3tables", "polaris"])
def test_a_stream_lands_and_is_rebuilt_twice(service, uri, schema, tmp_path):
    catalog = RestCatalog("test", uri=uri)
    catalog.create_namespace(schema, {"location": str(tmp_path / "lake")})
    project = project_like(service, tmp_path, uri, schema)
    project.feed({"n": 1})
    for _ in range(2):
        project.ask("rebuild", "s")
    assert project.query(f"SELECT n FROM {schema}.s") == [{"n": 1}]
    assert catalog.list_tables(schema) == [(schema, "s")]
    assert str(catalog.load_table((schema, "s")).spec().fields[0].transform) == "day"
    assert not list(tmp_path.glob("lake/_rebuild*/**/*.*"))


def test_a_creation_that_cannot_be_staged_is_still_all_or_nothing(uri, schema, monkeypatch):
    def die(*_, **__):
        raise UnavailableError

    table = TableName(schema, "orders")
    with closing(IcebergSink({"uri": uri, "warehouse": "s3tables"})) as sink:
        with monkeypatch.context() as patch:
            patch.setattr(transaction, "_swap", die)
            with pytest.raises(UnavailableError):
                create(sink, {"n": INT32}, table=table)
        assert sink.read(table) == TableState(Head(), None)
        create(sink, {"n": String()}, table=table, rows=numbered(n=["a"]))
        assert stored(sink, "n", table) == ["a"]


def test_a_refused_column_is_held_and_a_missing_grant_is_a_stop(uri, schema, tmp_path):
    project = project_like("plain", tmp_path, uri, schema)
    project.feed({"n": 1})
    project.feed({"n": 2, "fine": 1, "unwelcome": 1}, {"n": 3})
    assert project.held() == [("table", 1)]
    with pytest.raises(InputError, match=r"denies access: .* may only read"):
        project_like("readonly", tmp_path, uri, schema).feed({"n": 4})
    project_like("plain", tmp_path, uri, schema).feed({"n": 4})
    assert project.query(f"SELECT list(n ORDER BY n) AS n FROM {schema}.s") == [{"n": [1, 3, 4]}]


def test_the_catalogs_views_follow_the_consumers(uri, schema, tmp_path):
    def applied(consumers):
        project.configure({"contract": contract, "consumers": consumers}).ask("apply")
        return {name: catalog.load_view((views, name)).metadata for _, name in catalog.list_views(views)}

    catalog, views = RestCatalog("test", uri=uri), f"{schema}_views"
    project = project_like("plain", tmp_path, uri, schema)
    contract = project.write("s.avsc", record(id="long", _pos="int"))
    first = applied({"a": {"reads": ["id"]}, "b": {}})
    second = applied({"a": {}})

    assert (sorted(first), list(second)) == (["a__s", "b__s"], ["a__s"])
    assert second["a__s"].view_uuid == first["a__s"].view_uuid
    assert [field.name for field in second["a__s"].schemas[-1].fields] == ["id", "_pos"]
    trino = (
        f'SELECT CAST("id" AS BIGINT) AS "id", CAST("_pos_" AS INTEGER) AS "_pos" FROM "{schema}"."s"'
        ' WHERE NOT coalesce("_tombstone", false)'
    )
    texts = {each.root.dialect: each.root.sql for each in second["a__s"].versions[-1].representations}
    assert (list(texts), texts["trino"]) == (["spark", "trino"], trino)
    printed = project.cli("views", "s", "--dialect", "trino").out
    assert printed == f'CREATE OR REPLACE VIEW "{views}"."a__s" AS {trino};\n'


def test_glue_takes_a_long_meaning_and_a_rebuild(s3):
    keys = {"region": s3.region, "access-key-id": s3.access_key, "secret-access-key": s3.secret_key}
    properties = {"type": "glue", "warehouse": f"s3://{s3.bucket}", "glue.endpoint": s3.endpoint}
    properties |= {"s3.endpoint": s3.endpoint} | {f"client.{key}": value for key, value in keys.items()}
    glue = boto3.client(
        "glue", s3.region, endpoint_url=s3.endpoint, aws_access_key_id="test", aws_secret_access_key="test"
    )
    # The stand-in takes any length, so the limit comes from the service's own description.
    limit = glue.meta.service_model.shape_for("Column").members["Comment"].metadata["max"]
    long = TableColumn("m", INT32, write_comment(None, "gross of tax, " * 40))
    with closing(IcebergSink(properties)) as sink:
        create(sink, {"n": INT32})
        create(sink, {"n": INT32}, table=ASIDE, rows=numbered(n=[1]))
        commit(sink, AddColumn(long), replacement=ASIDE)
        assert (sink.read(ORDERS).columns[-1], stored(sink, "n"), sink.tables("landing")) == (
            long,
            [1],
            [ORDERS],
        )
    columns = glue.get_table(DatabaseName="landing", Name="orders")["Table"]["StorageDescriptor"]["Columns"]
    assert [each["Comment"] for each in columns if "Comment" in each] == [long.comment[:limit]]


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("ValidationException", errors.Refused),
        ("AccessDeniedException", errors.Denied),
        ("ThrottlingException", UnavailableError),
    ],
)
def test_glues_refusals_are_told_from_its_outages(code, kind):
    assert (
        type(errors.translated(ClientError({"Error": {"Code": code}}, "UpdateTable"), "catalog", [])) is kind
    )
