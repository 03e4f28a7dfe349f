"""The PostgreSQL backend: binary COPY, in the transaction that checks and moves the head."""

from gate.config.locations import POSTGRES
from gate.sinks.backend import Backend


def _parse_url(url: str) -> str | None:
    return "postgresql://" + url.partition("://")[2] if url.startswith(POSTGRES) else None


BACKEND = Backend(
    name="postgres",
    extra="postgres",
    dialect="postgres",
    default_schema="public",
    parse=lambda address, _: _parse_url(address) if isinstance(address, str) else None,
    parse_url=_parse_url,
    example="postgresql://HOST/DATABASE",
    url_examples=("postgresql://USER@HOST/DATABASE",),
    sink="gate.sinks.postgres.sink:PostgresSink",
    inspector="gate.sinks.postgres.inspection:PostgresInspector",
    is_remote=True,
    smallest_integer_bits=16,
    keeps_text_length=True,
    drops_binary_length=True,
)
