"""The DuckDB backend: one file, which one process at a time may write."""

from pathlib import Path
from typing import TYPE_CHECKING

from gate.config.settings import Address
from gate.sinks.backend import Backend

if TYPE_CHECKING:
    from gate.sinks.base import Sink
    from gate.sinks.inspection import Inspector

_PREFIX = "duckdb:///"


def _parse(address: Address, folder: Path) -> Path | None:
    path = _parse_url(address) if isinstance(address, str) else None
    return None if path is None or folder / path == Path(":memory:") else (folder / path).absolute()


def _parse_url(url: str) -> Path | None:
    return Path(url.removeprefix(_PREFIX)) if url.startswith(_PREFIX) and url != _PREFIX else None


def _sink(path: Path) -> "Sink":
    from gate.sinks.duckdb.sink import DuckDBSink

    return DuckDBSink(path)


def _inspector(path: Path, is_landing: bool) -> "Inspector":
    from gate.sinks.duckdb.inspection import DuckDBInspector

    return DuckDBInspector(path, is_landing=is_landing)


BACKEND = Backend(
    name="duckdb",
    dialect="duckdb",
    default_schema="main",
    parse=_parse,
    parse_url=_parse_url,
    example="duckdb:///FILE",
    url_examples=("duckdb:///FILE",),
    sink=_sink,
    inspector=_inspector,
    smallest_integer_bits=8,
)
