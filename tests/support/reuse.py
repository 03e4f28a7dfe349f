"""Keeps what a process of the gate makes once, since a test acts out many processes in one.

Those are a DuckDB engine, compiled SQL and an empty ledger. None holds a test's data. Child processes, and
the tests in `FROM_SCRATCH`, make their own.
"""

import os
import shutil
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from gate.ledger import database as ledger_database
from gate.sinks.duckdb import file, lease
from gate.sinks.sql import duckdb_engine
from gate.sinks.sql.quoting import literal
from registry import database

# These are about opening, migrating and closing the databases.
FROM_SCRATCH = (
    "tests/gate/ledger/",
    "tests/gate/sinks/duckdb/",
    "tests/registry/test_database.py",
    "tests/release/",
)

_SQLITE = "sqlite:///"
_lease_engines, _users_engines, _compiled = [], [], {}


@contextmanager
def users_duckdb(path, *, write):
    """Yield a user's own connection to a DuckDB file, which is attached until the block ends."""
    try:
        engine = _users_engines.pop()
    except IndexError:
        engine = duckdb_engine.connect()
    with engine.cursor() as connection, file.attached(connection, path, write=write):
        yield connection
    _users_engines.append(engine)


def _lease_engine(**settings):
    try:
        engine = _lease_engines.pop()
    except IndexError:
        return duckdb_engine.connect(**settings)
    return engine.execute(
        ";".join(f"SET {name} = {literal('duckdb', value)}" for name, value in settings.items())
    )


def _close_lease(self):
    """Detach the file, and keep the engine. After any failure, the lease has dropped its engine itself."""
    with self._lock:
        self._let_go()
        engine, self._engine = self._engine, None
    if engine:
        _lease_engines.append(engine)


class _CompiledForSQLite:
    """SQLAlchemy's key for a statement starts with the dialect, of which each engine has its own."""

    def get(self, key):
        return _compiled.get(key[1:])

    def __setitem__(self, key, compiled):
        _compiled[key[1:]] = compiled


def _create_engine(*arguments, create=database.create_engine):
    engine = create(*arguments)
    if engine.dialect.name == "sqlite":
        engine.update_execution_options(compiled_cache=_CompiledForSQLite())
    return engine


def _starting_from(empty):
    def open_database(url, *arguments):
        path = Path(url.removeprefix(_SQLITE))
        if url.startswith(_SQLITE) and not any(os.path.lexists(f"{path}{end}") for end in ("", "-wal")):
            # A link appears whole, and fails if another process has made the ledger meanwhile.
            with suppress(OSError), tempfile.TemporaryDirectory(dir=path.parent) as folder:
                os.link(shutil.copy(empty, folder), path)
        return database.open_database(url, *arguments)

    return open_database


@pytest.fixture(scope="session")
def empty_ledger(tmp_path_factory):
    path = tmp_path_factory.mktemp("ledger") / "empty.db"
    ledger_database.Ledger(f"{_SQLITE}{path}").close()
    return path


@pytest.fixture(autouse=True)
def reuse(request, empty_ledger):
    with pytest.MonkeyPatch.context() as patch:
        if not request.node.nodeid.startswith(FROM_SCRATCH):
            patch.setattr(lease, "duckdb_engine", SimpleNamespace(connect=_lease_engine))
            patch.setattr(lease.Lease, "close", _close_lease)
            patch.setattr(database, "create_engine", _create_engine)
            patch.setattr(ledger_database, "open_database", _starting_from(empty_ledger))
        yield
