"""The fixture `warehouse`: a loader's own connection to DuckDB, PostgreSQL or fakesnow."""

import os
from unittest import mock

import psycopg
import pytest

import gate
from gate.sinks.sql import duckdb_engine
from gate.sinks.sql.quoting import quote


class Warehouse:
    """`query` runs a statement, which commits at once, and returns its rows."""

    def __init__(self, dialect, query):
        self.dialect, self.query = dialect, query

    def quote(self, name):
        return quote(self.dialect, name)

    def table(self, name="s"):
        return f"{self.quote('landing')}.{self.quote(name)}"

    def columns(self, name="s"):
        return gate.read_columns(self.query, f"landing.{name}", dialect=self.dialect)

    def run(self, statements):
        for statement in statements:
            self.query(statement)

    def values(self, column, name="s"):
        return sorted(row[0] for row in self.query(f"SELECT {self.quote(column)} FROM {self.table(name)}"))

    def admit(self, asked, schema, **options):
        answer = asked.admit("s", schema, dialect=self.dialect, **{"columns": self.columns()} | options)
        assert answer.allowed, answer.summary
        return answer


def _fakesnow(folder):
    """No connection of Snowflake's own connector is made, so nothing reads credentials or sends telemetry."""
    with mock.patch.dict(os.environ, SNOWFLAKE_HOME=str(folder), SNOWFLAKE_DISABLE_MINICORE="true"):
        from fakesnow.instance import FakeSnow

    fake = FakeSnow()
    fake.duck_conn.execute("SET GLOBAL autoinstall_known_extensions = false; SET GLOBAL threads = 1")
    return fake.connect(database="db")


@pytest.fixture(params=["duckdb", "postgres", "snowflake"])
def warehouse(request, tmp_path):
    connect = {
        "duckdb": duckdb_engine.connect,
        "postgres": lambda: psycopg.connect(request.getfixturevalue("postgres_url"), autocommit=True),
        "snowflake": lambda: _fakesnow(tmp_path),
    }
    with connect[request.param]() as connection:
        cursor = connection.cursor()

        def query(statement):
            cursor.execute(statement)
            return [] if request.param == "postgres" and not cursor.description else cursor.fetchall()

        query('CREATE SCHEMA "landing"')
        yield Warehouse(request.param, query)
