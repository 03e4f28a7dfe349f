"""The topics that each of the config's streams and patterns matched when a worker first ran it."""

import json

import sqlalchemy as sa

from gate.ledger.tables import first_runs
from gate.ledger.upsert import upsert


def read(connection: sa.Connection, name: str) -> list[str] | None:
    text = connection.scalar(sa.select(first_runs.c.topics).where(first_runs.c.name == name))
    return json.loads(text) if text else None


def record(connection: sa.Connection, name: str, topics: list[str]) -> None:
    """Store the topics, unless another worker has stored its list first."""
    upsert(connection, first_runs, [{"name": name, "topics": json.dumps(topics)}])
