"""How far each notification receiver has got in the change log.

Events are numbered by stream, because on PostgreSQL those of different streams may settle out of order.
"""

from collections.abc import Collection, Mapping

import msgspec
import sqlalchemy as sa

from gate.ledger.records import to_json
from gate.ledger.tables import events, receivers, streams
from gate.ledger.upsert import upsert
from registry.model.types import Value

_LAST_NUMBER = sa.select(sa.func.max(events.c.number)).where(events.c.stream == streams.c.name)
_ENDS = sa.select(streams.c.name, _LAST_NUMBER.scalar_subquery())


class DeliveryCursor(Value, frozen=True):
    """One receiver's position in each stream's change log.

    `sent` has the number of the last event that was sent or skipped, and `digested` that of the last event in
    a weekly digest. `week` is the week in which the last digest went out.
    """

    sent: dict[str, int]
    digested: dict[str, int]
    week: int


def read(connection: sa.Connection) -> dict[str, DeliveryCursor]:
    found = connection.execute(sa.select(receivers.c.name, receivers.c.content))
    return {name: msgspec.json.decode(text, type=DeliveryCursor) for name, text in found}


def write(connection: sa.Connection, name: str, cursor: DeliveryCursor) -> None:
    connection.execute(sa.update(receivers).where(receivers.c.name == name).values(content=to_json(cursor)))


def register(connection: sa.Connection, names: Collection[str], week: int) -> None:
    """Give each new receiver a cursor at the end of the log."""
    ends = log_ends(connection)
    content = to_json(DeliveryCursor(ends, ends, week))
    upsert(connection, receivers, [{"name": name, "content": content} for name in names])


def log_ends(connection: sa.Connection) -> dict[str, int]:
    """Return the number of each stream's last event."""
    return {name: number for name, number in connection.execute(_ENDS) if number}


def behind(ends: Mapping[str, int], reached: Mapping[str, int]) -> int:
    """Count the events between a cursor's positions and the ends of the log."""
    return sum(max(0, end - reached.get(stream, 0)) for stream, end in ends.items())
