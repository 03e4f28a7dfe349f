"""Each stream's value statistics, stored in named parts that a settling entry replaces whole."""

from collections.abc import Mapping

import sqlalchemy as sa

from gate.ledger.tables import value_profiles
from gate.ledger.upsert import upsert

_READ = sa.select(value_profiles).where(value_profiles.c.stream == sa.bindparam("stream"))


def write(connection: sa.Connection, stream: str, parts: Mapping[str, bytes]) -> None:
    rows = [{"stream": stream, "part": part, "content": content} for part, content in parts.items()]
    upsert(connection, value_profiles, rows, replace=("content",))


def read(connection: sa.Connection, stream: str) -> dict[str, bytes]:
    return {row.part: row.content for row in connection.execute(_READ, {"stream": stream})}
