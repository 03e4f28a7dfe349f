"""Each stream's value statistics, stored in named parts that a settling entry replaces whole."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa

from gate.ledger.tables import value_profiles
from gate.ledger.upsert import upsert

_OF_STREAM = value_profiles.c.stream == sa.bindparam("stream")
_NAMED = value_profiles.c.part.in_(sa.bindparam("parts", expanding=True))
_READ = sa.select(value_profiles.c.part, value_profiles.c.content).where(_OF_STREAM)
_READ_SOME = _READ.where(_NAMED)
_DELETE = sa.delete(value_profiles).where(_OF_STREAM, _NAMED)


def write(connection: sa.Connection, stream: str, parts: Mapping[str, bytes]) -> None:
    """Replace some parts. An empty one is deleted."""
    rows = [
        {"stream": stream, "part": part, "content": content} for part, content in parts.items() if content
    ]
    upsert(connection, value_profiles, rows, replace=("content",))
    if gone := [part for part, content in parts.items() if not content]:
        connection.execute(_DELETE, {"stream": stream, "parts": gone})


def read(connection: sa.Connection, stream: str, parts: Collection[str] | None = None) -> dict[str, bytes]:
    """Return these parts, or all."""
    if parts is None:
        found = connection.execute(_READ, {"stream": stream})
    else:
        found = connection.execute(_READ_SOME, {"stream": stream, "parts": list(parts)})
    return {part: content for part, content in found}  # noqa: C416  (A result has `keys`, which misleads `dict`.)
