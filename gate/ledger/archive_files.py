"""Queries on archive files that have been retired: merged into another file, expired or never committed."""

from collections.abc import Iterable

import sqlalchemy as sa

from gate.ledger.tables import archive


def names(connection: sa.Connection, stream: str, retired_before: float | None = None) -> list[str]:
    """Return the names of all the stream's files, or of those that were retired before a Unix time."""
    query = sa.select(archive.c.name).where(archive.c.stream == stream)
    return list(
        connection.scalars(query.where(archive.c.retired_at < retired_before) if retired_before else query)
    )


def forget(connection: sa.Connection, stream: str, retired_before: float) -> None:
    connection.execute(
        sa.delete(archive).where(archive.c.stream == stream, archive.c.retired_at < retired_before)
    )


def forget_named(connection: sa.Connection, names: Iterable[str]) -> None:
    for name in names:
        connection.execute(sa.delete(archive).where(archive.c.name == name))
