"""The PostgreSQL backend: binary COPY, in the transaction that checks and moves the head."""

from typing import TYPE_CHECKING

from gate.config.locations import POSTGRES
from gate.sinks.backend import Backend

if TYPE_CHECKING:
    from gate.sinks.base import Sink
    from gate.sinks.inspection import Inspector


def _parse_url(url: str) -> str | None:
    return "postgresql://" + url.partition("://")[2] if url.startswith(POSTGRES) else None


def _sink(url: str) -> "Sink":
    from gate.sinks.postgres.sink import PostgresSink

    return PostgresSink(url)


def _inspector(url: str, _is_landing: bool) -> "Inspector":
    from gate.sinks.postgres.inspection import PostgresInspector

    return PostgresInspector(url)


BACKEND = Backend(
    name="postgres",
    extra="postgres",
    dialect="postgres",
    default_schema="public",
    parse=lambda address, _: _parse_url(address) if isinstance(address, str) else None,
    parse_url=_parse_url,
    example="postgresql://HOST/DATABASE",
    url_examples=("postgresql://USER@HOST/DATABASE",),
    sink=_sink,
    inspector=_inspector,
    smallest_integer_bits=16,
    keeps_text_length=True,
    drops_binary_length=True,
)
