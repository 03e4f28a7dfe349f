"""The keyed hashes of the values that have been erased from each stream."""

import json
from collections.abc import Iterable

import sqlalchemy as sa

from gate.ledger.records import ErasedHashes
from gate.ledger.tables import erasures


def write(connection: sa.Connection, stream: str, added: Iterable[ErasedHashes]) -> None:
    for each in added:
        row = {"number": each.number, "paths": json.dumps(each.paths), "content": each.content}
        connection.execute(sa.insert(erasures), row | {"stream": stream})


def read(connection: sa.Connection, stream: str, count: int) -> list[ErasedHashes]:
    """Return the stream's first `count` records of hashes."""
    query = sa.select(erasures).where(erasures.c.stream == stream, erasures.c.number < count)
    return [
        ErasedHashes(row.number, tuple(json.loads(row.paths)), row.content)
        for row in connection.execute(query.order_by(erasures.c.number))
    ]
