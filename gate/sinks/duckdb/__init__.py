"""The DuckDB backend: one file, which one process at a time may write."""

from pathlib import Path

from gate.config.settings import Address
from gate.sinks.backend import Backend

_PREFIX = "duckdb:///"


def _parse(address: Address, folder: Path) -> Path | None:
    path = _parse_url(address) if isinstance(address, str) else None
    return None if path is None or str(path).startswith(":memory:") else (folder / path).absolute()


def _parse_url(url: str) -> Path | None:
    return Path(url.removeprefix(_PREFIX)) if url.startswith(_PREFIX) and url != _PREFIX else None


BACKEND = Backend(
    name="duckdb",
    dialect="duckdb",
    default_schema="main",
    parse=_parse,
    parse_url=_parse_url,
    example="duckdb:///FILE",
    url_examples=("duckdb:///FILE",),
    sink="gate.sinks.duckdb.sink:DuckDBSink",
    inspector="gate.sinks.duckdb.inspection:DuckDBInspector",
    is_remote=True,  # It waits for other programs that have the file.
    smallest_integer_bits=8,
)
