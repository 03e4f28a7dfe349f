"""SQLAlchemy's pool of `registry.postgres` connections. Importing this needs the PostgreSQL driver."""

import math
from contextlib import suppress
from typing import Any, cast

import psycopg
import sqlalchemy as sa

from registry.database import WRITER
from registry.postgres import Connection

# PostgreSQL ends a writer that has been silent for this long, which frees its locks.
_IDLE_SECONDS = 60


def create_engine(address: sa.URL, call_seconds: float) -> sa.Engine:
    def connect(_dialect: Any, _record: Any, _arguments: Any, settings: dict[str, Any]) -> Connection:
        return Connection.open(call_seconds, **settings)

    url = address.set(drivername="postgresql+psycopg")
    engine = sa.create_engine(url, isolation_level="READ COMMITTED", max_overflow=-1)
    sa.event.listen(engine, "do_connect", connect)
    sa.event.listen(engine, "checkout", _check_pooled)
    return engine


def configure(connection: sa.Connection, *, writes: bool) -> None:
    """Give a new transaction its settings. A wait for a lock counts as silence."""
    driver = cast(Connection, connection.connection.driver_connection)
    settings = [f"SET LOCAL lock_timeout = {math.ceil(driver.call_seconds * 1000)}"]
    if writes:
        settings.append(f"SET LOCAL idle_in_transaction_session_timeout = '{_IDLE_SECONDS}s'")
        settings.append(f"SET LOCAL application_name = '{WRITER}'")
    try:
        driver.configure(*settings)
    except psycopg.Error as error:
        connection.invalidate()
        raise sa.exc.OperationalError(None, None, error) from None


def _check_pooled(connection: Connection, record: sa.pool.ConnectionPoolEntry, _proxy: Any) -> None:
    """Replace all the pool's connections if their server is gone, or is a standby after a failover."""
    was_pooled, record.info["pooled"] = "pooled" in record.info, True
    with suppress(psycopg.Error):
        if not was_pooled or connection.takes_writes():
            return
    raise sa.exc.InvalidatePoolError
