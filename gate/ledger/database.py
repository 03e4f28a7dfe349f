"""Opens the ledger."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import TypeAlias

import sqlalchemy as sa

from gate.ledger.locks import WAIT_SECONDS, end_frozen_writers, locked
from gate.ledger.tables import metadata
from registry.database import Locked, open_database, reading, writing
from registry.diagnosis import check_database
from registry.errors import UnavailableError
from registry.timeouts import CALL_SECONDS

# For annotations outside this package, which pass a connection on and run no SQL themselves.
Connection: TypeAlias = sa.Connection

_MIGRATIONS = Path(__file__).parent / "migrations"
_VERSION_TABLE = "gate_format"


def check_ledger(url: str, call_seconds: float) -> None:
    """Raise what would keep the ledger from being used. This neither creates nor migrates it."""
    check_database(url, _MIGRATIONS, _VERSION_TABLE, metadata.tables, call_seconds)


class Ledger:
    """The open ledger, shared between threads. Pass its connections to the other modules of this package."""

    def __init__(self, url: str, call_seconds: float = CALL_SECONDS) -> None:
        self._engine = open_database(url, _MIGRATIONS, _VERSION_TABLE, call_seconds)

    def reading(self) -> AbstractContextManager[sa.Connection]:
        return reading(self._engine)

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        try:
            with writing(self._engine) as connection:
                yield connection
        except Locked:
            end_frozen_writers(self._engine)
            raise

    def locked(self, name: str, seconds: float = WAIT_SECONDS) -> AbstractContextManager[bool]:
        return locked(self._engine, name, seconds)

    def compact(self) -> None:
        """Leave nothing that was deleted in a SQLite ledger's free pages, or in its write-ahead log.

        In PostgreSQL, leave nothing in its statistics.
        """
        if self._engine.dialect.name != "sqlite":
            with self.writing() as connection:
                connection.exec_driver_sql(f"ANALYZE {', '.join(metadata.tables)}")
            return
        try:
            with closing(self._engine.raw_connection()) as connection:
                (cursor := connection.cursor()).execute("VACUUM")
                cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                problem = "another program keeps reading it" if cursor.fetchall()[0][0] else None
        except sqlite3.Error as error:
            problem = str(error)
        if problem:
            raise UnavailableError(f"The ledger cannot be compacted: {problem}. Try again.")

    def close(self) -> None:
        self._engine.dispose()
