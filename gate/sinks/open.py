"""From the config's `landing` to a sink."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gate.sinks.base import Sink
from gate.urls import DUCKDB, POSTGRES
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
