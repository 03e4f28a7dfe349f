"""The fixture `landing`: an empty warehouse of each kind.

To run a test on one kind only: `@pytest.mark.parametrize("landing", ["duckdb"], indirect=True)`.
"""

from contextlib import closing
from functools import cached_property

import psycopg
import pytest
from psycopg import sql

from gate.sinks.open import open_sink
from tests.support.reuse import users_duckdb

KINDS = ("duckdb", "postgres", "iceberg")


class Landing:
    """`setting` is the value of the config's `landing` key."""

    def __init__(self, setting):
        self.setting = setting

    def query(self, statement):
        """The rows as dicts, as `driftgate query` reads them."""
        with closing(open_sink(self.setting)) as sink, sink.query(statement) as reader:
            return reader.read_all().to_pylist()


class DuckDBLanding(Landing):
    kind = "duckdb"

    def __init__(self, folder):
        self.path = folder / "warehouse.duckdb"
        super().__init__(f"duckdb:///{self.path}")

    def execute(self, statement):
        """Runs a user's own SQL, and returns its rows as tuples."""
        with users_duckdb(self.path, write=True) as connection:
            return connection.execute(statement).fetchall()


class PostgresLanding(Landing):
    kind = "postgres"

    def execute(self, statement):
        """Runs a user's own SQL, and returns its rows as tuples."""
        with psycopg.connect(self.setting, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def empty(self):
        """Much quicker than making a new database."""
        with psycopg.connect(self.setting, autocommit=True) as connection:
            connection.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database()"
                " AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
            )
            own = "SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)'"
            for (name,) in connection.execute(own).fetchall():
                connection.execute(sql.SQL("DROP SCHEMA {} CASCADE").format(sql.Identifier(name)))
            connection.execute("CREATE SCHEMA public")


class IcebergLanding(Landing):
    """On local disk, or in a bucket of the fixture `s3`."""

    kind = "iceberg"

    def __init__(self, folder, s3=None):
        properties = {"uri": f"sqlite:///{folder}/iceberg.db", "warehouse": str(folder / "warehouse")}
        if s3:
            properties |= {
                "warehouse": f"s3://{s3.bucket}/warehouse",
                "s3.endpoint": s3.endpoint,
                "s3.region": s3.region,
                "s3.access-key-id": s3.access_key,
                "s3.secret-access-key": s3.secret_key,
            }
        super().__init__({"iceberg": properties})

    @cached_property
    def catalog(self):
        """PyIceberg's own catalog, as a user would open it."""
        from pyiceberg.catalog.sql import SqlCatalog

        return SqlCatalog("default", **self.setting["iceberg"])


@pytest.fixture(scope="session")
def landing_database(postgres):
    postgres.start()
    return postgres.create_database()


@pytest.fixture(params=KINDS)
def landing(request, tmp_path):
    """A test may stop PostgreSQL: it is started again for the next one."""
    if request.param == "postgres":
        request.getfixturevalue("postgres").start()
        warehouse = PostgresLanding(request.getfixturevalue("landing_database"))
        warehouse.empty()
        return warehouse
    return {"duckdb": DuckDBLanding, "iceberg": IcebergLanding}[request.param](tmp_path)


@pytest.fixture
def sink(landing):
    with closing(open_sink(landing.setting)) as opened:
        yield opened
