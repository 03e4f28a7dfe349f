"""From `--db`, or a setting like `landing`, to a database."""

from pathlib import Path
from urllib.parse import parse_qsl

from gate.audit.databases.base import Database
from gate.audit.model import Engine
from gate.settings import IcebergLanding
from gate.sinks.open import needing_extra
from gate.urls import DUCKDB, POSTGRES
from registry.errors import InputError

_ICEBERG = "iceberg+"


def open_database(address: str | IcebergLanding, *, is_landing: bool = False) -> Database:
    """Touches nothing: a database connects when it is first read."""
    if isinstance(address, IcebergLanding) or engine_of(address) == "iceberg":
        with needing_extra("iceberg", "This database"):
            from gate.audit.databases.iceberg import IcebergDatabase
        return IcebergDatabase(_iceberg_properties(address), is_landing=is_landing)
    if engine_of(address) == "postgres":
        with needing_extra("postgres", "This database"):
            from gate.audit.databases.postgres import PostgresDatabase
        return PostgresDatabase("postgresql://" + address.partition("://")[2])
    from gate.audit.databases.duckdb import DuckDBDatabase

    return DuckDBDatabase(Path(address.removeprefix(DUCKDB)), is_landing=is_landing)


def engine_of(url: str) -> Engine:
    if url.startswith(_ICEBERG):
        return "iceberg"
    if url.startswith(POSTGRES):
        return "postgres"
    if url.startswith(DUCKDB) and url != DUCKDB:
        return "duckdb"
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
