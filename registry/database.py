"""Opens the SQL database behind the registry or the ledger, and runs transactions on it.

A migrations folder holds only `versions/`, with Alembic scripts named after their revision:
`0001_first_tables.py` has `revision = "0001"`.
"""

import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from registry import clock
from registry.errors import DriftgateError, InputError, UnavailableError
from registry.text import redacted
from registry.timeouts import CALL_SECONDS

LOCK_SECONDS = 30
# The `application_name` of a PostgreSQL transaction that writes.
WRITER = "driftgate writer"

_EXAMPLES = "Write sqlite:///path/to/file.db or postgresql://user@host/database."
_SQLITE_OUTAGES = ("BUSY", "LOCKED", "FULL", "IOERR", "CANTOPEN", "READONLY", "PROTOCOL", "NOMEM")
_SQLITE_DAMAGE = ("NOTADB", "CORRUPT")
# A server that became a standby, and a session that the server ended for idling in a transaction.
_POSTGRES_OUTAGES = ("25006", "25P03")
_POSTGRES_FORBIDDEN = "42501"
_POSTGRES_LOCKED = "55P03"
# Alembic hands scripts their `op` through a global.
_MIGRATING = threading.Lock()


class Locked(UnavailableError):
    """Another PostgreSQL session has kept a lock for too long."""


def open_database(
    url: str, migrations: Path, version_table: str, call_seconds: float = CALL_SECONDS
) -> sa.Engine:
    """Connect, and migrate the tables to this release. Any number of processes may do so at once."""
    engine = create_engine(url, call_seconds)
    try:
        with reading(engine) as connection:
            found = revision(connection, version_table)
        if found != newest_revision(migrations):
            _migrate(engine, migrations, version_table)
    except BaseException:
        engine.dispose()
        raise
    return engine


def create_engine(url: str, call_seconds: float) -> sa.Engine:
    """Return a pool of connections. It has no cap, since a thread may hold one while it asks for another."""
    address = parse_address(url)
    if address.get_backend_name() == "sqlite":
        return _sqlite(address)
    try:
        import_module("psycopg")
    except ImportError:
        raise InputError("PostgreSQL needs its driver. Run: pip install 'driftgate[postgres]'") from None
    from registry import postgres_engine

    return postgres_engine.create_engine(address, call_seconds)


@contextmanager
def reading(engine: sa.Engine) -> Iterator[sa.Connection]:
    """Open a transaction whose queries all see the same snapshot."""
    with _reporting_outages(engine), engine.connect() as connection:
        if engine.dialect.name == "postgresql":
            connection.execution_options(isolation_level="REPEATABLE READ")
        with connection.begin():
            _configure(connection, writes=False)
            yield connection


@contextmanager
def writing(engine: sa.Engine) -> Iterator[sa.Connection]:
    """Open a transaction that commits when the block ends. SQLite runs one at a time; PostgreSQL many."""
    with (
        _reporting_outages(engine),
        engine.connect() as connection,
        connection.execution_options(begin="BEGIN IMMEDIATE").begin(),
    ):
        _configure(connection, writes=True)
        yield connection


def _configure(connection: sa.Connection, *, writes: bool) -> None:
    if connection.dialect.name == "postgresql":
        from registry import postgres_engine

        postgres_engine.configure(connection, writes=writes)


def parse_address(url: str) -> sa.URL:
    try:
        address = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        # The text is not quoted, since there is no telling which part of it is a password.
        raise InputError(f"A database address is not a URL. {_EXAMPLES}") from None
    if address.get_backend_name() not in ("sqlite", "postgresql", "postgres"):
        raise InputError(f"`{address.drivername}` is not a supported database. {_EXAMPLES}")
    if "@" in (address.host or ""):
        raise InputError("A database address has an @ in its password. Write it as %40.")
    return address


def _sqlite(address: sa.URL) -> sa.Engine:
    if not address.database or address.database == ":memory:":
        raise InputError(f"A SQLite address needs a file. {_EXAMPLES}")
    try:
        Path(address.database).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder of {address.database}: {error.strerror}. Choose another place."
        ) from None
    # The driver would begin transactions only at the first write, so it is told to leave that to us.
    engine = sa.create_engine(
        address, connect_args={"timeout": LOCK_SECONDS, "isolation_level": None}, max_overflow=-1
    )
    sa.event.listen(engine, "connect", _prepare_sqlite)
    sa.event.listen(engine, "begin", _begin_sqlite)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _record: Any) -> None:
    # Changing the journal mode does not wait for other processes as all other statements do.
    deadline = clock.monotonic() + LOCK_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if _sqlite_cause(error) != "BUSY" or clock.monotonic() > deadline:
                raise
            time.sleep(0.01)
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")


def _begin_sqlite(connection: sa.Connection) -> None:
    connection.exec_driver_sql(connection.get_execution_options().get("begin", "BEGIN"))


def newest_revision(migrations: Path) -> str:
    """Return this release's revision. It reads only file names, because Alembic is slow to import."""
    return max(script.stem for script in (migrations / "versions").glob("[!_]*.py")).partition("_")[0]


def revision(connection: sa.Connection, version_table: str) -> str | None:
    if not sa.inspect(connection).has_table(version_table):
        return None
    column = sa.column("version_num", sa.Text)
    return connection.scalar(sa.select(column).select_from(sa.table(version_table)))


def _migrate(engine: sa.Engine, migrations: Path, version_table: str) -> None:
    from alembic.operations import Operations
    from alembic.runtime.migration import MigrationContext, MigrationStep
    from alembic.script import ScriptDirectory

    with _MIGRATING, writing(engine) as connection:
        if engine.dialect.name == "postgresql":
            lock = sa.func.pg_advisory_xact_lock(sa.cast(zlib.crc32(version_table.encode()), sa.BigInteger))
            connection.execute(sa.select(lock))
        directory = ScriptDirectory(migrations)
        scripts = list(directory.walk_revisions())[::-1]
        revisions = [None, *(script.revision for script in scripts)]
        found = revision(connection, version_table)
        if found not in revisions:
            raise InputError(
                f"{title(engine)} was written by a newer Driftgate: its format is {found}, and this one "
                f"knows up to {revisions[-1]}. Upgrade Driftgate. Nothing was changed."
            )
        due = scripts[revisions.index(found) :]
        steps = [MigrationStep.upgrade_from_script(directory.revision_map, script) for script in due]
        options = {"version_table": version_table, "fn": lambda *_: steps, "transactional_ddl": True}
        context = MigrationContext.configure(connection, opts=options)
        with Operations.context(context):
            context.run_migrations()


@contextmanager
def _reporting_outages(engine: sa.Engine) -> Iterator[None]:
    try:
        yield
    except sa.exc.DBAPIError as error:
        if expected := _expected(engine, error):
            raise expected from None
        raise


def _expected(engine: sa.Engine, error: sa.exc.DBAPIError) -> DriftgateError | None:
    """Translate a driver's error for the user. Return None if it is a bug, or for the caller to handle."""
    name = title(engine)
    cause = redacted(str(error.orig).strip().partition("\n")[0], [engine.url.password])
    if engine.dialect.name == "sqlite":
        if _sqlite_cause(error.orig) in _SQLITE_DAMAGE:
            return InputError(f"{name} cannot be read: {cause}. Check the path, or restore a backup.")
        outage = _sqlite_cause(error.orig) in _SQLITE_OUTAGES
    else:
        state = getattr(error.orig, "sqlstate", None)
        if state == _POSTGRES_FORBIDDEN or (state is None and "invalid connection option" in cause):
            return InputError(f"{name} refused: {cause}. Check its address and the user's grants.")
        if state == _POSTGRES_LOCKED:
            return Locked(f"{name} is unavailable: {cause}. Look for a long transaction in pg_stat_activity.")
        outage = isinstance(error, sa.exc.OperationalError) or state in _POSTGRES_OUTAGES
    if outage or error.connection_invalidated:
        return UnavailableError(f"{name} is unavailable: {cause}. Check the server and the URL.")
    return None


def _sqlite_cause(error: BaseException | None) -> str:
    """Return SQLite's primary error name: `BUSY` for both SQLITE_BUSY and SQLITE_BUSY_SNAPSHOT."""
    return str(getattr(error, "sqlite_errorname", "")).removeprefix("SQLITE_").partition("_")[0]


def title(engine: sa.Engine) -> str:
    # A password can be a query parameter too.
    return f"The database {engine.url.set(drivername=engine.dialect.name, query={}).render_as_string()}"
