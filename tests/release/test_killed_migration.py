"""A kill at any statement of a migration leaves what 0.1.0 stored, and the next start migrates all of it."""

import shutil
import subprocess
import sys

import pytest
import sqlalchemy as sa

from registry.database import open_database
from tests.release import ROOT
from tests.release.killed_migration import contents, engine_of
from tests.release.state import STATES, unpack

STORES = {"ledger": ("gate/ledger", "gate_format"), "registry": ("registry/store", "registry_format")}


def copy_to_postgres(kind, source, url, folder):
    """Make the tables of 0.1.0 with its own migration, and give them the rows that it stored in SQLite."""
    package, version_table = STORES[kind]
    (folder / "versions").mkdir()
    shutil.copy(ROOT / package / "migrations/versions/0001_first_tables.py", folder / "versions")
    open_database(url, folder, version_table).dispose()
    tables, stored = sa.MetaData(), contents(source)
    with engine_of(url).begin() as connection:
        tables.reflect(connection)
        for table in tables.sorted_tables:
            if table.name != version_table and (rows := stored[table.name][1]):
                connection.execute(table.delete())
                connection.execute(table.insert(), rows)


def check_killed_migration(kind, url):
    before = contents(url)
    command = [sys.executable, "-m", "tests.release.killed_migration", kind, url]
    killed_before = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    assert "CREATE TABLE" in killed_before
    assert killed_before[-1] == "COMMIT"
    after, version_table = contents(url), STORES[kind][1]
    assert after.pop(version_table)[1] != before.pop(version_table)[1] == [{"version_num": "0001"}]
    assert any(rows for _, rows in before.values())
    for name, (columns, rows) in before.items():
        assert [{key: row[key] for key in columns} for row in after[name][1]] == rows


@pytest.fixture(params=STORES)
def stored(request, tmp_path):
    unpack(STATES / "0.1.0.tar.xz", tmp_path)
    return request.param, f"sqlite:///{tmp_path}/.driftgate/{request.param}.db"


@pytest.mark.long
def test_on_sqlite(stored):
    check_killed_migration(*stored)


@pytest.mark.long
def test_on_postgres(stored, postgres_url, tmp_path):
    copy_to_postgres(*stored, postgres_url, tmp_path)
    check_killed_migration(stored[0], postgres_url)
