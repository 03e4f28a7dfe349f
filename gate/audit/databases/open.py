"""From `--db`, or a setting like `landing`, to a database."""

from pathlib import Path
from urllib.parse import parse_qsl

from gate.audit.databases.base import Database
from gate.settings import IcebergLanding
from gate.sinks.open import needing_extra
from registry.errors import InputError

_DUCKDB = "duckdb:///"
_ICEBERG = "iceberg+"


def open_database(address: str | IcebergLanding, *, is_landing: bool = False) -> Database:
    """Touches nothing: a database connects when it is first read."""
    if isinstance(address, IcebergLanding) or address.startswith(_ICEBERG):
        with needing_extra("iceberg", "This database"):
            from gate.audit.databases.iceberg import IcebergDatabase
        return IcebergDatabase(_iceberg_properties(address), is_landing=is_landing)
    if address.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        with needing_extra("postgres", "This database"):
            from gate.audit.databases.postgres import PostgresDatabase
        return PostgresDatabase("postgresql://" + address.partition("://")[2])
    if address.startswith(_DUCKDB) and address != _DUCKDB:
        from gate.audit.databases.duckdb import DuckDBDatabase

        return DuckDBDatabase(Path(address.removeprefix(_DUCKDB)), is_landing=is_landing)
    # The value is not repeated, as it may hold a password.
    raise InputError(
        "That is not a database's URL. Write duckdb:///FILE, postgresql://USER@HOST/DATABASE,"
        " iceberg+sqlite:///FILE or iceberg+https://HOST?warehouse=NAME."
    )


def _iceberg_properties(address: str | IcebergLanding) -> dict[str, object]:
    if isinstance(address, IcebergLanding):
        return dict(address.iceberg)
    uri, _, query = address.removeprefix(_ICEBERG).partition("?")
    return {"uri": uri, **dict(parse_qsl(query))}
