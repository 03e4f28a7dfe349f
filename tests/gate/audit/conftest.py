"""The fixture `db`: someone's own database of each kind, and a working folder apart from it."""

import json

import duckdb
import pyarrow as pa
import pytest

from gate.runtime import retry
from tests.support.in_process import driftgate


class Db:
    def __init__(self, landing):
        self.landing = landing
        self.kind = landing.kind
        self.url = landing.setting
        if self.kind == "iceberg":
            self.url = f"iceberg+{landing.setting['iceberg']['uri']}"

    def make(self, name, columns, rows=None, comments=None):
        """The table `shop.NAME` anew, from SQL's column definitions and VALUES. Comments are dicts."""
        statements = [
            "CREATE SCHEMA IF NOT EXISTS shop",
            f"DROP TABLE IF EXISTS shop.{name}",
            f"CREATE TABLE shop.{name} ({columns})",
            *([f"INSERT INTO shop.{name} VALUES {rows}"] if rows else ()),
            *(f"COMMENT ON COLUMN shop.{name}.{c} IS '{json.dumps(n)}'" for c, n in (comments or {}).items()),
        ]
        if self.kind != "iceberg":
            self.landing.execute(";".join(statements))
            return
        with duckdb.connect() as connection:
            connection.execute(";".join(["SET TimeZone = 'UTC'", *statements]))
            data = connection.sql(f"FROM shop.{name}").to_arrow_table()
            described = "SELECT is_nullable, comment FROM duckdb_columns() WHERE schema_name = 'shop'"
            notes = connection.execute(described).fetchall()
        schema = pa.schema(
            pa.field(field.name, field.type, nullable, comment and {"doc": comment})
            for field, (nullable, comment) in zip(data.schema, notes, strict=True)
        )
        self.drop(name)
        table = self.landing.catalog.create_table(("shop", name), schema)
        if rows:
            table.append(data.cast(schema))

    def drop(self, name):
        if self.kind != "iceberg":
            self.landing.execute(f"DROP TABLE shop.{name}")
            return
        self.landing.catalog.create_namespace_if_not_exists("shop")
        if self.landing.catalog.table_exists(("shop", name)):
            self.landing.catalog.drop_table(("shop", name))

    def add_column(self, table, name):
        """A column of text, by hand."""
        if self.kind != "iceberg":
            self.landing.execute(f"ALTER TABLE {table} ADD COLUMN {name} text")
            return
        from pyiceberg.types import StringType

        with self.landing.catalog.load_table(table).update_schema() as update:
            update.add_column(name, StringType())

    def drop_column(self, table, name):
        if self.kind != "iceberg":
            self.landing.execute(f"ALTER TABLE {table} DROP COLUMN {name}")
            return
        with self.landing.catalog.load_table(table).update_schema() as update:
            update.delete_column(name)

    def cli(self, command, *arguments, table="shop.t"):
        option = "--source" if command == "reconcile" else "--table"
        return driftgate(command, "--db", self.url, option, table, *arguments)

    def ask(self, command, *arguments, status=0, **options):
        result = self.cli(command, *arguments, "--format", "json", **options)
        assert result.status == status, result
        return json.loads(result.out)


@pytest.fixture
def db(landing):
    return Db(landing)


@pytest.fixture(autouse=True)
def here(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("here")
    monkeypatch.chdir(folder)
    monkeypatch.setattr(retry, "FIRST_SECONDS", 0.001)
    return folder


@pytest.fixture
def contract(here):
    """Writes a field list from its fields' lines."""

    def write(*lines, name="contract.yml"):
        (here / name).write_text("schema_id: t\nversion: v1\nfields:\n" + "".join(f"  {x}\n" for x in lines))
        return name

    return write
