import sqlite3
import subprocess
import sys

import pytest
import sqlalchemy as sa

from registry import database
from registry.database import open_database, reading, writing
from registry.errors import InputError, UnavailableError
from tests.support.ports import free_port

COUNT = sa.text("SELECT count(*) FROM first")
INSERT = sa.text("INSERT INTO first VALUES (1)")


def add_script(folder, number, table, then="pass"):
    previous = repr(f"{number - 1:04}") if number > 1 else None
    (folder / "versions").mkdir(exist_ok=True)
    (folder / "versions" / f"{number:04}_{table}.py").write_text(
        f"from alembic import op\nrevision = '{number:04}'\ndown_revision = {previous}\n"
        f"def upgrade():\n    op.execute('CREATE TABLE {table} (n integer)')\n    {then}\n"
    )


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    add_script(tmp_path, 1, "first")
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return f"sqlite:///{tmp_path}/new/folder/test.db"


@pytest.fixture
def engine(url, tmp_path):
    engine = open_database(url, tmp_path, "format")
    yield engine
    engine.dispose()


def test_an_upgrade_keeps_the_data(engine, url, tmp_path):
    with writing(engine) as connection:
        connection.execute(INSERT)
    add_script(tmp_path, 2, "second")
    open_database(url, tmp_path, "format").dispose()
    assert set(sa.inspect(engine).get_table_names()) == {"first", "second", "format"}
    with reading(engine) as connection:
        assert connection.scalar(COUNT) == 1


def test_a_failed_upgrade_leaves_nothing_behind(engine, url, tmp_path):
    add_script(tmp_path, 2, "second", then="1 / 0")
    with pytest.raises(ZeroDivisionError):
        open_database(url, tmp_path, "format")
    assert set(sa.inspect(engine).get_table_names()) == {"first", "format"}


def test_a_newer_format_is_refused(engine, url, tmp_path):
    with writing(engine) as connection:
        connection.execute(sa.text("UPDATE format SET version_num = '0007'"))
    with pytest.raises(InputError, match="newer Driftgate: its format is 0007"):
        open_database(url, tmp_path, "format")


@pytest.mark.slow
def test_processes_start_at_once_and_a_later_one_skips_alembic(url, tmp_path):
    program = (
        "import pathlib, sys; from registry.database import open_database;"
        "print(flush=True); sys.stdin.read();"
        f"open_database({url!r}, pathlib.Path({str(tmp_path)!r}), 'format'); print('alembic' in sys.modules)"
    )
    command = [sys.executable, "-c", program]
    racers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(3)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    assert subprocess.check_output(command, input="", text=True).strip() == "False"


def test_reading_is_one_snapshot(engine):
    with reading(engine) as reader:
        assert reader.scalar(COUNT) == 0
        with writing(engine) as writer:
            writer.execute(INSERT)
        assert reader.scalar(COUNT) == 0
    with reading(engine) as reader:
        assert reader.scalar(COUNT) == 1


def test_a_bug_rolls_back_and_is_not_called_an_outage(engine):
    with pytest.raises(sa.exc.DBAPIError), writing(engine) as connection:  # noqa: PT012
        connection.execute(INSERT)
        connection.execute(sa.text("SELECT * FROM missing"))
    with reading(engine) as connection:
        assert connection.scalar(COUNT) == 0


def test_a_locked_or_full_sqlite_file_is_an_outage(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_SECONDS", 0.05)
    add_script(tmp_path, 1, "first")
    engine = open_database(f"sqlite:///{tmp_path}/test.db", tmp_path, "format")
    other = sqlite3.connect(tmp_path / "test.db")
    other.execute("BEGIN IMMEDIATE")
    with pytest.raises(UnavailableError, match="locked"), writing(engine):
        pass
    other.close()
    with pytest.raises(UnavailableError, match="full"), writing(engine) as connection:  # noqa: PT012
        connection.exec_driver_sql("PRAGMA max_page_count = 10")
        connection.exec_driver_sql("INSERT INTO first VALUES (zeroblob(1000000))")


def test_postgres_going_down_is_an_outage_that_ends(postgres, postgres_url, tmp_path):
    add_script(tmp_path, 1, "first")
    engine = open_database(postgres_url, tmp_path, "format")
    with pytest.raises(UnavailableError), writing(engine) as connection:  # noqa: PT012
        connection.execute(INSERT)
        postgres.stop()
    postgres.start()
    with reading(engine) as connection:
        assert connection.scalar(COUNT) == 0
    engine.dispose()


@pytest.mark.parametrize(
    ("address", "error"),
    [
        ("postgresql://me:hunter2@127.0.0.1:{port}/db", UnavailableError),
        ("postgresql://me@127.0.0.1:{port}/db?password=hunter2", UnavailableError),
        ("postgresql://me:a@hunter2@127.0.0.1:{port}/db", InputError),
        ("mysql://me:hunter2@127.0.0.1:{port}/db", InputError),
        ("me:hunter2", InputError),
        ("sqlite://", InputError),
    ],
)
def test_a_bad_address_is_one_error_without_the_password(address, error, tmp_path):
    add_script(tmp_path, 1, "first")
    with pytest.raises(error) as caught:
        open_database(address.format(port=free_port()), tmp_path, "format")
    assert "hunter2" not in str(caught.value)


def test_another_kind_of_file_is_left_alone(tmp_path):
    add_script(tmp_path, 1, "first")
    (tmp_path / "notes").write_text("notes " * 100)
    with pytest.raises(InputError, match="not a database"):
        open_database(f"sqlite:///{tmp_path}/notes", tmp_path, "format")
    assert (tmp_path / "notes").read_text() == "notes " * 100


def test_a_missing_driver_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(InputError, match=r"driftgate\[postgres\]"):
        open_database(f"postgresql://127.0.0.1:{free_port()}/db", tmp_path, "format")
