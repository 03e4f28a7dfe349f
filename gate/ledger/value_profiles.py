"""What the value watch remembers of each stream, in parts that are replaced whole as entries settle."""

from collections.abc import Mapping

import sqlalchemy as sa

from gate.ledger.tables import memory

_REPLACE = sa.text(
    "INSERT INTO gate_memory (stream, part, content) VALUES (:stream, :part, :content)"
    " ON CONFLICT (stream, part) DO UPDATE SET content = excluded.content"
)
_READ = sa.select(memory.c.part, memory.c.content).where(memory.c.stream == sa.bindparam("stream"))


def write(connection: sa.Connection, stream: str, parts: Mapping[str, bytes]) -> None:
    if parts:
        rows = [{"stream": stream, "part": part, "content": content} for part, content in parts.items()]
        connection.execute(_REPLACE, rows)


def read(connection: sa.Connection, stream: str) -> dict[str, bytes]:
    return {row.part: row.content for row in connection.execute(_READ, {"stream": stream})}
