"""Opens the sink or the database that a config or `--db` names."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from gate.config.settings import IcebergLanding
from gate.config.urls import DUCKDB, POSTGRES
from gate.model.live_table import Engine
from gate.sinks.base import Sink
from gate.sinks.inspection import Database
from registry.errors import InputError


def open_sink(landing: str | Mapping[str, Any]) -> Sink:
    """Touches nothing: a sink connects when it is first used."""
    if not isinstance(landing, str):
        if set(landing) == {"iceberg"} and isinstance(landing["iceberg"], Mapping | None):
            with needing_extra("iceberg", "This `landing`"):
                from gate.sinks.iceberg.sink import IcebergSink
            return IcebergSink(landing["iceberg"] or {})
    elif landing.startswith(DUCKDB) and landing.removeprefix(DUCKDB) not in ("", ":memory:"):
        from gate.sinks.duckdb.sink import DuckDBSink

        return DuckDBSink(Path(landing.removeprefix(DUCKDB)).absolute())
    elif landing.startswith(POSTGRES):
        with needing_extra("postgres", "This `landing`"):
            from gate.sinks.postgres.sink import PostgresSink
        return PostgresSink("postgresql://" + landing.partition("://")[2])
    # The value is not repeated, as it may hold a password.
    raise InputError(
        "`landing` does not name a warehouse. Write duckdb:///warehouse.duckdb,"
        " postgresql://user@host/database, or {iceberg: {catalog properties}}."
    )


@contextmanager
def needing_extra(name: str, who: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{who} needs a package that is missing ({error}). Run: pip install 'driftgate[{name}]'"
        ) from error


_ICEBERG = "iceberg+"


def open_database(address: str | IcebergLanding, *, is_landing: bool = False) -> Database:
    """Touches nothing: a database connects when it is first read."""
    if isinstance(address, IcebergLanding) or engine_of(address) == "iceberg":
        with needing_extra("iceberg", "This database"):
            from gate.sinks.iceberg.inspection import IcebergDatabase
        return IcebergDatabase(_iceberg_properties(address), is_landing=is_landing)
    if engine_of(address) == "postgres":
        with needing_extra("postgres", "This database"):
            from gate.sinks.postgres.inspection import PostgresDatabase
        return PostgresDatabase("postgresql://" + address.partition("://")[2])
    from gate.sinks.duckdb.inspection import DuckDBDatabase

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
